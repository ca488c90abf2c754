#include "engine/plan/scaling/scaling.h"
#include "kernels/work.h"

#include <math.h>
#include <stdlib.h>

#define NODE_HOP_SECONDS 1e-6

/* Round figures: for a data-centre GPU with NVLink and InfiniBand, and for cores with Ethernet. */
static void assume(scaling_estimate *e)
{
    static const scaling_inputs gpu = {0, 100e9 / 8, 200e9, 10e-6, 8},
                                cpu = {0, 10e9 / 8, 5e9, 50e-6, 1};
    const job *j = e->job;
    const scaling_inputs *usual = j->device.is_gpu ? &gpu : &cpu, *given = &e->given;
    double threads = j->plan->options.threads;
    e->rates = j->device.is_gpu ? (scaling_rates){100e12, 1.5e12}
                                : (scaling_rates){100e9 * threads, 20e9 * threads};
    e->used = (scaling_inputs){
        .link_speed = given->link_speed > 0 ? given->link_speed : usual->link_speed,
        .node_link_speed =
            given->node_link_speed > 0 ? given->node_link_speed : usual->node_link_speed,
        .latency_seconds =
            given->latency_seconds > 0 ? given->latency_seconds : usual->latency_seconds,
        .node_ranks = given->node_ranks > 0 ? given->node_ranks : usual->node_ranks};
}

/* Of the first `count` instructions, if each is bound by its arithmetic or by its bytes. */
static double code_seconds(const code *c, int count, scaling_rates rates)
{
    double seconds = 0;
    for (int i = 0; i < count; i++) {
        kernel_call call = code_bind(c, i, NULL);
        seconds +=
            fmax(call_flops(&call) / rates.flops, call_bytes(&call) / rates.bytes_per_second);
    }
    return seconds;
}

/* A step time that is given stretches all kernels alike. */
static void time_buckets(scaling_estimate *e, const bucket_list *list)
{
    const plan *p = e->job->plan;
    const code *pass = &p->programs[PROGRAM_PASS], *update = &p->programs[PROGRAM_UPDATE];
    double pass_seconds = code_seconds(pass, pass->count, e->rates);
    double update_seconds = code_seconds(update, update->count, e->rates);
    double step_seconds = (double)e->passes * pass_seconds + update_seconds;
    e->used.step_seconds = e->given.step_seconds > 0 ? e->given.step_seconds : step_seconds;
    double stretch = e->used.step_seconds / step_seconds;
    e->update_seconds = stretch * update_seconds;
    for (int i = 0; i < e->bucket_count; i++)
        e->buckets[i].ready_seconds = stretch * ((double)(e->passes - 1) * pass_seconds +
                                                 code_seconds(pass, list->ready[i], e->rates));
}

static size_t bucket_bytes(const scaling_estimate *e, const bucket_list *list, int index, bool bf16)
{
    const memory_layout *m = &e->job->plan->layout;
    int64_t rest = index + 1 == e->bucket_count ? m->sum_count - m->parameter_end : 0;
    return (size_t)list->gradients[index].count * dtype_bytes(bf16 ? DTYPE_BF16 : m->sum_type) +
           (size_t)rest * dtype_bytes(m->sum_type);
}

/* A ring, or where NCCL would be faster with one, a tree. */
static double allreduce_seconds(const scaling_estimate *e, const scaling_row *row,
                                size_t size_bytes)
{
    const scaling_inputs *in = &e->used;
    double ranks = row->ranks, nodes = row->nodes, bytes = (double)size_bytes;
    double speed = nodes == 1       ? in->node_link_speed
                   : nodes == ranks ? in->link_speed
                                    : fmin(in->link_speed, in->node_link_speed);
    double crossings = nodes > 1 ? nodes : 0;
    double lap = crossings * in->latency_seconds + (ranks - crossings) * NODE_HOP_SECONDS;
    double ring = 2 * (ranks - 1) / ranks * (bytes / speed + lap);
    if (!e->job->device.is_gpu || nodes == 1)
        return ring;
    double climb =
        ceil(log2(nodes)) * in->latency_seconds + (in->node_ranks - 1) * NODE_HOP_SECONDS;
    return fmin(ring, 2 * (bytes / speed + climb));
}

typedef struct {
    double all, exposed;
} bucket_seconds;

/* A bucket starts when it is ready and the one before it has ended. */
static bucket_seconds run_buckets(const scaling_estimate *e, const bucket_list *list,
                                  const scaling_row *row, bool bf16)
{
    overlap_choice choice = e->job->cfg->run.overlap;
    bool overlaps =
        choice == OVERLAP_AUTO ? e->job->device.is_gpu || row->nodes > 1 : choice == OVERLAP_ON;
    double all = 0, end = 0;
    for (int i = 0; i < e->bucket_count; i++) {
        double seconds = allreduce_seconds(e, row, bucket_bytes(e, list, i, bf16));
        all += seconds;
        end = fmax(end, e->buckets[i].ready_seconds) + seconds;
    }
    return (bucket_seconds){all,
                            overlaps ? end - e->buckets[e->bucket_count - 1].ready_seconds : all};
}

static void add_row(scaling_estimate *e, const bucket_list *list, int ranks)
{
    scaling_row *row = &e->rows[e->row_count++];
    *row = (scaling_row){.ranks = ranks, .nodes = (int)ceil_div(ranks, e->used.node_ranks)};
    double step = e->used.step_seconds;
    bucket_seconds own = run_buckets(e, list, row, e->wire == COMM_BF16);
    row->allreduce_seconds = own.all;
    row->exposed_seconds = own.exposed;
    row->efficiency = step / (step + own.exposed);
    row->efficiency_without_overlap = step / (step + own.all);
    row->efficiency_in_bf16 =
        e->wire == COMM_I64 ? NAN : step / (step + run_buckets(e, list, row, true).exposed);
}

static status fill(scaling_estimate *e, const bucket_list *list)
{
    e->buckets = calloc((size_t)list->reductions.count, sizeof *e->buckets);
    if (!e->buckets)
        return fail_memory();
    e->bucket_count = list->reductions.count;
    time_buckets(e, list);
    for (int i = 0; i < e->bucket_count; i++)
        e->wire_bytes += e->buckets[i].size_bytes = bucket_bytes(e, list, i, e->wire == COMM_BF16);
    int own = e->job->rank_count, before = 1;
    for (int ranks = 8; ranks <= 1024; before = ranks, ranks *= 2) {
        if (before < own && own < ranks)
            add_row(e, list, own);
        add_row(e, list, ranks);
    }
    if (own > before)
        add_row(e, list, own);
    return OK;
}

status scaling_estimate_job(scaling_estimate *out, const job *j, scaling_inputs given)
{
    const plan *p = j->plan;
    *out = (scaling_estimate){
        .job = j,
        .given = given,
        .passes = ceil_div(batching_pass_count(&j->batching, 0, 0), p->options.lanes),
        .wire = j->batching.exact      ? COMM_I64
                : p->options.bf16_wire ? COMM_BF16
                                       : COMM_F32};
    assume(out);
    /* The plan of a single rank has none. */
    bucket_list list = {0};
    status st =
        buckets_make(&list, &p->layout, &p->programs[PROGRAM_PASS], j->cfg->run.bucket_size);
    if (st == OK)
        st = fill(out, &list);
    buckets_release(&list);
    return st;
}

void scaling_release(scaling_estimate *e)
{
    free(e->buckets);
    e->buckets = NULL;
}

#include "engine/device/reducer.h"

#include "base/rng.h"
#include "engine/device/host_sums.h"

#include <stdlib.h>
#include <string.h>

struct reducer {
    reducer_options with;
    reducer_facts facts;
    host_sums *host;       /* unless NCCL adds */
    void *pinned;          /* REDUCE_SHARED_GPU: a copy of the sums */
    device_stream *stream; /* for buckets that run beside the backward pass */
    device_event *reduced;
    int mark_count;
    device_event **marks; /* REDUCE_MPI: where each lane was last done with each bucket */
    /* REDUCE_NCCL: */
    device_event *complete;
    int bucket_count, next_bucket;
    device_program *buckets[];
};

static char *first_lane(const reducer *r)
{
    return r->with.arena + plan_lane_offset(r->with.plan, 0);
}

static char *sums_address(const reducer *r)
{
    return first_lane(r) + r->with.plan->layout.sums_at;
}

static size_t sums_bytes(const reducer *r)
{
    const memory_layout *m = &r->with.plan->layout;
    return (size_t)m->sum_count * dtype_bytes(m->sum_type);
}

typedef struct {
    char identity[sizeof((backend){0}.identity)];
    uint64_t model;
} card_note;

static status survey_cards(reducer_facts *facts, const backend *be, comm *ranks)
{
    card_note own = {.model = rng_derive_name(0, be->description)};
    memcpy(own.identity, be->identity, sizeof own.identity);
    card_note *all = calloc((size_t)comm_size(ranks), sizeof *all);
    status st = all ? comm_share(ranks, all, &own, sizeof own) : fail_memory();
    for (int i = 0; st == OK && i < comm_size(ranks); i++) {
        int first = 0;
        while (memcmp(all[first].identity, all[i].identity, sizeof own.identity) != 0)
            first++;
        facts->cards += first == i;
        facts->cards_differ |= all[i].model != own.model;
    }
    free(all);
    return st;
}

static status join_group(backend *be, comm *ranks)
{
    device_group group = {0};
    TRY(comm_agree(ranks, comm_rank(ranks) == 0 ? be->group_create(&group, be) : OK));
    TRY(comm_broadcast(ranks, &group, sizeof group));
    return be->connect(be, &group, comm_rank(ranks), comm_size(ranks));
}

static tensor sums_tensor(const reducer *r, int64_t start, int64_t count)
{
    return (tensor){.data = (float *)sums_address(r) + start,
                    .shape = shape_vector(DTYPE_F32, count)};
}

/* The buckets share one bf16 buffer, since one stream runs them in turn. */
static status bind_bf16_bucket(device_program **out, const reducer *r, int index)
{
    const plan *p = r->with.plan;
    const memory_layout *m = &p->layout;
    sum_range range = p->buckets.gradients[index];
    tensor sums = sums_tensor(r, range.start, range.count);
    tensor wire = {.data = r->with.arena + plan_measure(p).total - p->wire_bytes,
                   .shape = shape_vector(DTYPE_BF16, range.count)};
    kernel_call calls[] = {{.kind = KERNEL_CONVERT, .in = {sums}, .out = {wire}},
                           {.kind = KERNEL_ALL_REDUCE, .out = {wire}},
                           {.kind = KERNEL_CONVERT, .in = {wire}, .out = {sums}}};
    if (index + 1 == r->bucket_count)
        calls[1].out[1] = sums_tensor(r, m->parameter_end, m->sum_count - m->parameter_end);
    return r->with.be->program_create(out, r->with.be, calls, COUNT_OF(calls), 1);
}

static status bind_bucket(device_program **out, const reducer *r, int index)
{
    if (r->with.plan->wire_bytes > 0)
        return bind_bf16_bucket(out, r, index);
    char *const bases[SPACE_COUNT] = {[SPACE_LANE] = first_lane(r)};
    kernel_call call = code_bind(&r->with.plan->buckets.reductions, index, bases);
    return r->with.be->program_create(out, r->with.be, &call, 1, 1);
}

/* Each bucket is a program of its own, so a rank with no pass in some step still launches the very
 * graphs that the others launch, as NCCL requires. */
static status start_nccl(reducer *r)
{
    backend *be = r->with.be;
    TRY(join_group(be, r->with.ranks));
    TRY(be->stream_create(&r->stream, be, true));
    TRY(be->event_create(&r->complete, be));
    TRY(be->event_create(&r->reduced, be));
    r->facts.overlaps = r->with.overlap != OVERLAP_OFF && r->bucket_count > 1;
    for (int i = 0; i < r->bucket_count; i++) {
        TRY(bind_bucket(&r->buckets[i], r, i));
        /* Peers connect when a size is first used. */
        TRY(be->launch(r->stream, r->buckets[i]));
    }
    TRY(be->stream_wait_idle(r->stream));
    for (int i = 0; r->with.capture && i < r->bucket_count; i++)
        TRY(be->program_capture(r->stream, r->buckets[i]));
    return OK;
}

static status start_mpi(reducer *r)
{
    backend *be = r->with.be;
    r->facts.method = REDUCE_MPI;
    TRY(host_sums_create(&r->host, r->with.plan, r->with.ranks, sums_address(r), r->with.overlap));
    r->facts.overlaps = host_sums_overlap(r->host);
    if (!r->facts.overlaps)
        return OK;
    TRY(be->stream_create(&r->stream, be, true));
    TRY(be->event_create(&r->reduced, be));
    int count = r->with.plan->options.lanes * r->bucket_count;
    r->marks = calloc((size_t)count, sizeof(device_event *));
    if (!r->marks)
        return fail_memory();
    for (; r->mark_count < count; r->mark_count++)
        TRY(be->event_create(&r->marks[r->mark_count], be));
    return OK;
}

static status start(reducer *r)
{
    backend *be = r->with.be;
    int ranks = comm_size(r->with.ranks);
    if (!be->is_gpu)
        return ranks > 1 ? start_mpi(r) : OK;
    TRY(survey_cards(&r->facts, be, r->with.ranks));
    if (r->facts.cards == ranks && r->bucket_count > 0) {
        r->facts.method = REDUCE_NCCL;
        return start_nccl(r);
    }
    if (ranks == 1)
        return OK;
    r->facts.method = REDUCE_SHARED_GPU;
    TRY(be->allocate_pinned(&r->pinned, be, sums_bytes(r)));
    return host_sums_create(&r->host, r->with.plan, r->with.ranks, r->pinned, OVERLAP_OFF);
}

status reducer_create(reducer **out, const reducer_options *options)
{
    *out = NULL;
    int count = options->plan->buckets.reductions.count;
    reducer *r = calloc(1, sizeof *r + (size_t)count * sizeof(device_program *));
    if (!r)
        return fail_memory();
    r->with = *options;
    r->bucket_count = count;
    status st = start(r);
    if (st == OK)
        *out = r;
    else
        reducer_destroy(r);
    return st;
}

void reducer_destroy(reducer *r)
{
    if (!r)
        return;
    backend *be = r->with.be;
    be->stream_destroy(r->stream);
    for (int i = 0; i < r->bucket_count; i++)
        be->program_destroy(r->buckets[i]);
    be->event_destroy(r->complete);
    be->event_destroy(r->reduced);
    for (int i = 0; i < r->mark_count; i++)
        be->event_destroy(r->marks[i]);
    free(r->marks);
    host_sums_destroy(r->host);
    be->release_pinned(be, r->pinned);
    free(r);
}

const reducer_facts *reducer_describe(const reducer *r)
{
    return &r->facts;
}

static status launch_buckets(reducer *r, int end)
{
    backend *be = r->with.be;
    TRY(be->event_record(r->with.stream, r->complete));
    TRY(be->stream_wait_event(r->stream, r->complete));
    while (r->next_bucket < end)
        TRY(be->launch(r->stream, r->buckets[r->next_bucket++]));
    return OK;
}

static device_event *mark_of(const reducer *r, int lane, int bucket)
{
    return r->marks[lane * r->bucket_count + bucket];
}

/* Every other pass of the step is enqueued before the last, so each lane's mark is its final one.
 */
static status start_host_bucket(reducer *r, int bucket)
{
    backend *be = r->with.be;
    for (int i = 0; i < r->with.plan->options.lanes; i++)
        TRY(be->stream_wait_event(r->stream, mark_of(r, i, bucket)));
    return be->call_host(r->stream, host_sums_add_next, r->host);
}

status reducer_pass_bucket(reducer *r, int lane, device_stream *stream, int bucket, bool last)
{
    if (!r->facts.overlaps)
        return OK;
    if (r->facts.method == REDUCE_NCCL)
        return last ? launch_buckets(r, bucket + 1) : OK;
    TRY(r->with.be->event_record(stream, mark_of(r, lane, bucket)));
    return last ? start_host_bucket(r, bucket) : OK;
}

static status finish_nccl(reducer *r)
{
    backend *be = r->with.be;
    TRY(launch_buckets(r, r->bucket_count));
    r->next_bucket = 0;
    TRY(be->event_record(r->stream, r->reduced));
    return be->stream_wait_event(r->with.stream, r->reduced);
}

/* The thread that has computed adds the rest itself, which spares waking another and then itself.
 */
static status finish_mpi(reducer *r)
{
    backend *be = r->with.be;
    if (r->facts.overlaps) {
        TRY(be->call_host(r->with.stream, host_sums_hurry, r->host));
        TRY(be->event_record(r->stream, r->reduced));
        TRY(be->stream_wait_event(r->with.stream, r->reduced));
    }
    return be->call_host(r->with.stream, host_sums_add_rest, r->host);
}

/* Not from a stream's callback: an MPI that knows CUDA calls it, which a callback may not. */
static status sum_through_host(reducer *r)
{
    backend *be = r->with.be;
    TRY(be->download(r->with.stream, r->pinned, sums_address(r), sums_bytes(r)));
    TRY(be->stream_wait_idle(r->with.stream));
    TRY(host_sums_add_rest(r->host));
    return be->upload(r->with.stream, sums_address(r), r->pinned, sums_bytes(r));
}

status reducer_finish(reducer *r)
{
    r->facts.steps++;
    switch (r->facts.method) {
    case REDUCE_MPI:
        return finish_mpi(r);
    case REDUCE_NCCL:
        return finish_nccl(r);
    case REDUCE_SHARED_GPU:
        return sum_through_host(r);
    default:
        return OK;
    }
}

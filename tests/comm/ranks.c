/* Checks that need several ranks, for test_sums.py to launch. The argument is `cpu` or `cuda`. A
 * failure ends the job. */
#include "base/rng.h"
#include "comm/ring/ring.h"
#include "engine/device/device.h"
#include "engine/device/executor_parts.h"
#include "engine/selftest/steps/training.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

__attribute__((noreturn)) static void give_up(const char *condition, int line)
{
    fprintf(stderr, "line %d: %s; %s\n", line, condition, status_message());
    comm_abort_job(1);
    exit(1);
}

/* 24 random bits and a random size, so that fp32 sums round. */
static float value_of(int rank, int64_t index)
{
    uint32_t bits = rng_bits((uint64_t)rank + 1, (uint32_t)index);
    return ((float)(bits >> 8) - 0x1p23F) / (float)(1 << (bits & 7));
}

static int64_t fixed_of(int rank, int64_t index)
{
    return (int64_t)(value_of(rank, index) * 0x1p37F) + index;
}

/* Each rank rounds once, by at most half a unit in the last place of a partial sum. */
static void check_totals(const void *totals, int64_t count, comm_type wire, int ranks)
{
    double unit = wire == COMM_BF16 ? 0x1p-8 + 0x1p-14 : 0x1p-24;
    for (int64_t i = 0; i < count; i++) {
        int64_t fixed = 0;
        double sum = 0, size = 0;
        for (int rank = 0; rank < ranks; rank++) {
            fixed += fixed_of(rank, i);
            sum += value_of(rank, i);
            size += fabsf(value_of(rank, i));
        }
        if (wire == COMM_I64)
            EXPECT(((const int64_t *)totals)[i] == fixed);
        else
            EXPECT(fabs(((const float *)totals)[i] - sum) <= ranks * unit * size);
    }
}

enum { LINK_KINDS = 3 };

/* The totals must have the same bits on every rank, and over every kind of link. */
static void check_sum(ring_links **links, comm *ranks, int64_t count, comm_type wire)
{
    size_t size_bytes = (size_t)count * (wire == COMM_I64 ? sizeof(int64_t) : sizeof(float));
    char *values = malloc(size_bytes + 1), *first = malloc(size_bytes + 1);
    EXPECT(values && first);
    values[size_bytes] = first[size_bytes] = 77;
    for (int kind = 0; kind < LINK_KINDS; kind++) {
        for (int64_t i = 0; i < count; i++)
            if (wire == COMM_I64)
                ((int64_t *)values)[i] = fixed_of(comm_rank(ranks), i);
            else
                ((float *)values)[i] = value_of(comm_rank(ranks), i);
        EXPECT(ring_sum(links[kind], ranks, values, count, wire) == OK);
        if (kind == 0)
            EXPECT(comm_broadcast(ranks, memcpy(first, values, size_bytes), (int)size_bytes) == OK);
        EXPECT(memcmp(first, values, size_bytes + 1) == 0);
    }
    if (comm_rank(ranks) == 0)
        check_totals(values, count, wire, comm_size(ranks));
    free(values);
    free(first);
}

/* Only one rank has each value, so the total is that value as bf16's definition rounds it. */
static void check_rounding(ring_links *links, comm *ranks)
{
    const float tie = 0x1p-8F, largest = 0x1.fep127F;
    float given[] = {1 + tie, 1 + 3 * tie, -1 - 1.01F * tie, largest, 0x1.ffp127F, -INFINITY, 0};
    const float wanted[] = {1, 1 + 4 * tie, -1 - 2 * tie, largest, INFINITY, -INFINITY};
    memcpy(&given[COUNT_OF(wanted)], &(uint32_t){0x7fffffff}, sizeof(float));
    for (int owner = 0; owner < comm_size(ranks); owner++) {
        float values[COUNT_OF(given)] = {0};
        if (owner == comm_rank(ranks))
            memcpy(values, given, sizeof values);
        EXPECT(ring_sum(links, ranks, values, COUNT_OF(values), COMM_BF16) == OK);
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            EXPECT(values[i] == wanted[i]);
        EXPECT(isnan(values[COUNT_OF(wanted)]));
    }
}

static void check_ring(comm *ranks)
{
    ring_links *links[LINK_KINDS];
    const bool shares[LINK_KINDS] = {true, false, comm_rank(ranks) != 1};
    for (int kind = 0; kind < LINK_KINDS; kind++) {
        EXPECT(links_create(&links[kind], ranks, shares[kind]) == OK);
        EXPECT(links_are_all_shared(links[kind]) == (kind == 0));
        links_set_patient(links[kind], comm_rank(ranks) > 0);
    }
    /* The last has more rounds than are under way at once, in each type. */
    int64_t round = (int64_t)comm_size(ranks) * MESSAGE_BYTES / 4;
    const int64_t counts[] = {0, 1, 2, 7, round, round + 1, round * MESSAGE_SLOTS + 5};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        check_sum(links, ranks, counts[i], COMM_F32);
        check_sum(links, ranks, counts[i] / 2, COMM_I64);
        check_sum(links, ranks, counts[i], COMM_BF16);
    }
    check_rounding(links[0], ranks);
    for (int kind = 0; kind < LINK_KINDS; kind++)
        links_destroy(links[kind]);
}

/* Stands between the executor and a back end. It holds back the end of each pass until the buckets
 * that were started have been summed, which they can be only if they do not wait for that end. */
static struct {
    backend real;
    const lane *lane;
    device_stream *side;
    int started; /* buckets on that stream since the pass began */
    int most_early;
} spy;

static status spy_launch(device_stream *stream, device_program *program)
{
    if (program == spy.lane->programs[PROGRAM_COUNT])
        spy.started = 0;
    if (program == spy.lane->programs[spy.lane->program_count - 1] && spy.started > 0) {
        TRY(spy.real.stream_wait_idle(spy.side));
        spy.most_early = (int)max_i64(spy.most_early, spy.started);
    }
    spy.started += stream == spy.side;
    return spy.real.launch(stream, program);
}

static status spy_call_host(device_stream *stream, status (*function)(void *), void *argument)
{
    spy.started += stream == spy.side;
    return spy.real.call_host(stream, function, argument);
}

static status spy_stream_create(device_stream **out, backend *be, bool urgent)
{
    TRY(spy.real.stream_create(out, be, urgent));
    spy.side = urgent ? *out : spy.side;
    return OK;
}

/* Gives the most buckets that were summed before the end of a backward pass. */
static int train_spied_on(training *t, backend *be, comm *ranks, overlap_choice overlap)
{
    training_options options = {.be = be,
                                .ranks = ranks,
                                .precision = PRECISION_FP32,
                                .threads = 1,
                                .spread = comm_size(ranks),
                                .capture = true,
                                .buckets = true};
    /* Or so small a network would add all its gradients to the sums at once, at the end. */
    be->batches = false;
    EXPECT(training_open(t, &options) == OK);
    executor_choose_overlap(t->executor, overlap);
    memset(&spy, 0, sizeof spy);
    spy.real = *be;
    spy.lane = t->executor->lanes;
    be->launch = spy_launch;
    be->call_host = spy_call_host;
    be->stream_create = spy_stream_create;
    EXPECT(training_run(t) == OK);
    *be = spy.real;
    return spy.most_early;
}

static bool has_product(const code *pass, int first)
{
    while (first < pass->count && pass->instructions[first].kind != KERNEL_CONV_WEIGHTS)
        first++;
    return first < pass->count;
}

/* These steps have idle ranks, and end in a stop. */
static void check_overlap(comm *ranks, device_choice device)
{
    training runs[2];
    backend devices[COUNT_OF(runs)] = {0};
    gpu_census census;
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        EXPECT(device_open(&devices[i], &census, device, "the test", ranks) == OK);
        int early = train_spied_on(&runs[i], &devices[i], ranks, i ? OVERLAP_OFF : OVERLAP_ON);
        const plan *p = runs[i].plan;
        int buckets = p->buckets.reductions.count;
        EXPECT(buckets >= 2 &&
               has_product(&p->programs[PROGRAM_PASS], p->buckets.ready[buckets - 2]));
        EXPECT(early == (i ? 0 : buckets - 1));
        EXPECT(runs[i].rows[TRAINING_STEPS - 1].halt == HALT_REQUESTED);
    }
    size_t size_bytes = (size_t)runs->plan->layout.weight_count * sizeof(float);
    EXPECT(memcmp(runs[0].weights, runs[0].start, size_bytes) != 0);
    EXPECT(memcmp(runs[0].weights, runs[1].weights, size_bytes) == 0);
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        training_close(&runs[i]);
        device_close(&devices[i]);
    }
}

int main(int argc, char **argv)
{
    comm *ranks;
    EXPECT(argc == 2 && comm_create(&ranks, NULL) == OK && comm_size(ranks) > 1);
    bool gpu = strcmp(argv[1], "cuda") == 0;
    if (!gpu)
        check_ring(ranks);
    check_overlap(ranks, gpu ? DEVICE_CUDA : DEVICE_CPU);
    printf("rank %d passed\n", comm_rank(ranks));
    comm_destroy(ranks);
    return 0;
}

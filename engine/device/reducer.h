/* Adds a step's sums over all ranks, by the best way that the ranks have. */
#ifndef ENGINE_DEVICE_REDUCER_H
#define ENGINE_DEVICE_REDUCER_H

#include "comm/comm.h"
#include "engine/compile/plan.h"
#include "engine/config/config.h"

typedef enum {
    REDUCE_ALONE,
    REDUCE_MPI,        /* on the CPU: shared memory within a machine, and MPI between them */
    REDUCE_NCCL,       /* whenever the plan has buckets and each rank has a card of its own */
    REDUCE_SHARED_GPU, /* through the host and MPI, which waits for the device at every step */
} reduce_method;

typedef struct {
    reduce_method method;
    int cards;         /* that the job's ranks use */
    bool cards_differ; /* in model or library versions */
    bool overlaps;     /* whether buckets start during the backward pass */
    int64_t steps;     /* reduced so far */
} reducer_facts;

typedef struct reducer reducer;

/* What it borrows. The first lane's memory holds the totals. */
typedef struct {
    const plan *plan;
    backend *be;
    comm *ranks;
    char *arena;
    device_stream *stream; /* the first lane's */
    bool capture;
    overlap_choice overlap;
} reducer_options;

/* Collective. The sums must be zeros, and the stream idle. */
status reducer_create(reducer **out, const reducer_options *options);
void reducer_destroy(reducer *r);

const reducer_facts *reducer_describe(const reducer *r);

/* Says that the work so far on a lane's `stream` is done with this bucket in the current pass. It
 * is needed for all buckets but the last, in order. In the step's `last` pass, that starts the
 * bucket.
 */
status reducer_pass_bucket(reducer *r, int lane, device_stream *stream, int bucket, bool last);

/* Reduces whatever is left of the step, on the first lane's stream. That must have waited for the
 * other lanes, and unless the reducer `overlaps`, merged them. Later work on it sees the totals. */
status reducer_finish(reducer *r);

#endif

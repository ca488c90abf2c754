/* What every check works with: the device, the reference, and host memory that both can read. */
#ifndef ENGINE_SELFTEST_BENCH_H
#define ENGINE_SELFTEST_BENCH_H

#include "comm/comm.h"
#include "engine/selftest/outcome.h"
#include "kernels/backend.h"
#include "kernels/slices.h"

typedef struct {
    backend *device, reference;
    device_stream *reference_stream;
    comm *ranks, *solo; /* the job, and this process by itself */
    int threads;
    bool quick, large;
    char *pool; /* pinned */
    size_t pool_used;

    /* Of the cell that is being checked: */
    kernel_kind kind;
    precision precision;
    dtype storage;
    outcome *cell;
    uint64_t key; /* of the next random draw */
} bench;

/* With `device` set. bench_close is needed after a failure too. */
status bench_open(bench *b);
void bench_close(bench *b);

/* Memory that lasts until bench_clear. The cases are fixed, and so is the room that they need. */
void *bench_take(bench *b, size_t size_bytes);
void bench_clear(bench *b);

/* Bytes that are NaN in every floating-point type. */
enum { POISON = 0xff };

/* A call whose operands are all in the pool. Both wait. */
status bench_run_reference(bench *b, kernel_call call);

/* Where a call's operands go on the device, and where they come back to. The slots are the inputs,
 * then the outputs. */
enum { SLOT_OUT = CALL_MAX_INPUTS, SLOT_COUNT = SLOT_OUT + CALL_MAX_OUTPUTS };

typedef struct {
    size_t offsets[SLOT_COUNT]; /* from the start of the slot's allocation, in bytes */
    bool in_place;              /* out[0] is in[0] */
    bool replay;                /* run it a second time from the same start, captured if possible */
} placement;

static inline const tensor *call_slot(const kernel_call *call, int slot)
{
    return slot < SLOT_OUT ? &call->in[slot] : &call->out[slot - SLOT_OUT];
}

/* Leaves the call's operands alone, and gives what each slot held afterwards. Every operand and the
 * workspace has an allocation that ends where it does, for the tools that detect overruns. It is a
 * failure to write before an operand or between a slice's pixels, or to give other bits in a
 * replay. */
status bench_run_device(void *after[SLOT_COUNT], bench *b, const kernel_call *call,
                        const placement *where);

#endif

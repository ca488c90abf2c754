/* The inside of an executor, for its own two files. */
#ifndef ENGINE_DEVICE_EXECUTOR_PARTS_H
#define ENGINE_DEVICE_EXECUTOR_PARTS_H

#include "engine/device/executor.h"
#include "engine/device/lane.h"

/* Pinned memory for what the host sends and reads, apart from input and metrics. */
typedef struct {
    stream_clock clock;
    char parcel[WEIGHTS_PIECE_VALUES * sizeof(float)];
} mailbox;

/* On a GPU the next pass's input crosses the bus on a stream of its own while this pass runs. */
typedef struct {
    device_stream *stream;
    device_event *filled, *emptied;
} staging;

typedef struct {
    device_event *arrived;
    const step_state *row;
} step_probe;

struct executor {
    const plan *plan;
    backend *be;
    comm *ranks;
    bool capture;
    overlap_choice overlap;
    char *arena;
    size_t arena_bytes;
    mailbox *mail;
    staging input;
    reducer *reducer;
    device_event *updated;
    step_probe probes[EXECUTOR_STEPS_AHEAD]; /* the trip's step n is at n % their count */
    int64_t enqueued_steps, finished_steps;
    bool halted; /* as of the finished steps */
    int lane_count;
    lane lanes[];
};

/* Copies between the device and ordinary memory. Waits. */
status executor_transfer(executor *ex, void *to, const void *from, size_t size_bytes, bool upload);

static inline char *executor_step_address(const executor *ex)
{
    return ex->arena + ex->plan->layout.step_state_at;
}

#endif

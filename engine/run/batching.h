/* Which samples make each step, and which of them each rank takes in each pass. */
#ifndef ENGINE_RUN_BATCHING_H
#define ENGINE_RUN_BATCHING_H

#include "data/loading/loader.h"
#include "engine/config/config.h"

typedef struct {
    int64_t samples;      /* in an epoch */
    int64_t global_batch; /* in a full step */
    int64_t steps_per_epoch, total_steps;
    bool wraps; /* no step is short, so reading runs ahead of the epochs that steps count */
    int ranks;
    bool exact;
    int micro_batch; /* exact: a grain, for one rank; else one pass, divided among the ranks */
    int pass_size;   /* the most samples in one pass on one rank */
} batching;

/* Unless it wraps, nothing is made larger than the data set can fill. Under run.pass_size, a step
 * has the fewest passes that keep to it, as even as they can be. */
batching batching_make(const config *cfg, int64_t samples, int ranks);

/* All of one step's samples. Steps count from 0. Like a pass, it starts inside its epoch's order,
 * and if it wraps it may end in a later one. */
pass_request batching_step(const batching *b, int64_t step);

/* The steps after which that many epochs' orders have been read to their end. */
int64_t batching_steps_to_read(const batching *b, int64_t epochs);

/* May be 0: a rank can have nothing to do in a step. */
int64_t batching_pass_count(const batching *b, int64_t step, int rank);
pass_request batching_pass(const batching *b, int64_t step, int rank, int64_t index);

/* Walks through one rank's passes; batching_next is a pass_source over it. */
typedef struct {
    const batching *batching;
    int rank;
    int64_t step, index;
} batching_cursor;

bool batching_next(pass_request *out, void *cursor);

#endif

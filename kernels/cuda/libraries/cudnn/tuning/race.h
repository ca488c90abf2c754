/* Times several ways to do one piece of work on the device, between events. */
#ifndef KERNELS_CUDA_LIBRARIES_CUDNN_TUNING_RACE_H
#define KERNELS_CUDA_LIBRARIES_CUDNN_TUNING_RACE_H

#include "kernels/engines.h"

#include <cuda_runtime_api.h>

enum { RACE_MAX_RUNNERS = 16 };

typedef struct {
    int count;
    /* Enqueues one runner's work. It can be captured. */
    status (*launch)(void *context, int runner, void *memory, cudaStream_t stream);
    void *context;
    size_t memory_bytes; /* which start as zeros */
    race_limits limits;
} race_entries;

typedef struct {
    int winner;
    double seconds[RACE_MAX_RUNNERS]; /* infinite for one that failed or was not reached */
    double spent_seconds;
} race_times;

/* Runners are tried in order. The first one wins unless another is clearly faster. One that cannot
 * be launched or captured drops out; only a failure of the device is an error. */
status race_run(race_times *out, const race_entries *entries);

#endif

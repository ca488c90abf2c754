/* Neighbouring small calls of one kind share a launch. Each gives the bits that it would alone. */
#ifndef KERNELS_CUDA_RUNTIME_BATCHES_H
#define KERNELS_CUDA_RUNTIME_BATCHES_H

#include "kernels/cuda/launchers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The calls are a kernel's arguments, which may take 4 KiB. */
enum { MOST_ACCUMULATES = 32, MOST_COPIES = 8, MOST_RUNNING_NORMS = 64 };

/* For calls that batch_at has joined. */
typedef cudaError_t cuda_batch_launcher(const kernel_call *calls, int count, cuda_target on);
cuda_batch_launcher cuda_accumulate_batch, cuda_copy_batch, cuda_norm_running_batch;

typedef struct {
    cuda_batch_launcher *launch; /* NULL if the first call runs alone */
    int count;
} call_batch;

/* As many of the first calls as can run at once, in any order. */
call_batch batch_at(const kernel_call *calls, int count);

#ifdef __cplusplus
}
#endif

#endif

/* Our own CUDA kernels, as C functions. Each launcher puts one call of kernels/call.h on a stream,
 * and may be captured: it allocates nothing, waits for nothing and reads no device memory. The
 * order of its additions depends on the call's shapes and the card's size alone, given operands on
 * 16-byte boundaries, as every pixel of a slice must then be. Others are allowed, and take a slower
 * path with an order of its own. */
#ifndef KERNELS_CUDA_LAUNCHERS_H
#define KERNELS_CUDA_LAUNCHERS_H

#include "kernels/call.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where a kernel runs. Workspace functions get no stream. */
typedef struct {
    cudaStream_t stream;
    int processors; /* SMs */
    int *counter;   /* if set, launches are added to it instead of being made */
} cuda_target;

/* A launcher gives cudaErrorNotSupported for types that it has no kernel for. */
typedef cudaError_t cuda_launcher(const kernel_call *call, cuda_target on);
typedef size_t cuda_workspace(const kernel_call *call, cuda_target on);

cuda_launcher cuda_activation, cuda_activation_backward, cuda_relu_mask;
cuda_launcher cuda_normalize, cuda_normalize_by_image, cuda_convert, cuda_dropout, cuda_binary,
    cuda_spatial_sum, cuda_copy_channels;
cuda_launcher cuda_map, cuda_max_backward, cuda_softmax, cuda_reshape;
cuda_launcher cuda_norm_statistics, cuda_norm, cuda_norm_backward, cuda_norm_running;
cuda_launcher cuda_norm_with_averages, cuda_excite_backward, cuda_squeeze_backward;
cuda_launcher cuda_max_pool, cuda_avg_pool, cuda_avg_pool_backward;
cuda_launcher cuda_lrn, cuda_lrn_backward;
cuda_launcher cuda_cross_entropy, cuda_elementwise_loss, cuda_tally;
cuda_launcher cuda_accumulate, cuda_merge, cuda_fill, cuda_squared_norm, cuda_begin_update,
    cuda_update, cuda_clock;

cuda_workspace cuda_norm_workspace, cuda_excite_backward_workspace;
cuda_workspace cuda_norm_statistics_workspace, cuda_norm_backward_workspace,
    cuda_avg_pool_workspace, cuda_spatial_sum_workspace, cuda_elementwise_loss_workspace,
    cuda_squared_norm_workspace;

/* For every kind of call that no library computes; `launch` is NULL for the others. */
typedef struct {
    cuda_launcher *launch;
    cuda_workspace *workspace; /* or NULL */
} cuda_kernel;

cuda_kernel cuda_kernel_for(kernel_kind kind);

/* Parts of the calls that libraries compute. Both see their tensor as rows of its last axis. */

/* y = y + bias, then a ReLU if asked. y may be a slice. `bias` has y's type, and may be absent. */
cudaError_t cuda_add_bias(const tensor *y, const tensor *bias, bool relu, cuda_target on);

/* sums (fp32) = the sum of dy's rows. */
cudaError_t cuda_sum_rows(const tensor *sums, const tensor *dy, void *workspace, cuda_target on);
/* Likewise, but sums += that. */
cudaError_t cuda_add_rows(const tensor *sums, const tensor *dy, void *workspace, cuda_target on);
size_t cuda_sum_rows_workspace(const tensor *dy, cuda_target on);

/* Launches nothing. Fails if this build has no code for the current device. */
cudaError_t cuda_check_kernels(void);

#ifdef __cplusplus
}
#endif

#endif

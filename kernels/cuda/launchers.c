#include "kernels/cuda/launchers.h"

cuda_kernel cuda_kernel_for(kernel_kind kind)
{
    static const cuda_kernel kernels[KERNEL_COUNT] = {
        [KERNEL_NORMALIZE] = {cuda_normalize, NULL},
        [KERNEL_NORM_STATISTICS] = {cuda_norm_statistics, cuda_norm_statistics_workspace},
        [KERNEL_NORM] = {cuda_norm, NULL},
        [KERNEL_NORM_BACKWARD] = {cuda_norm_backward, cuda_norm_backward_workspace},
        [KERNEL_ACTIVATION] = {cuda_activation, NULL},
        [KERNEL_ACTIVATION_BACKWARD] = {cuda_activation_backward, NULL},
        [KERNEL_RELU_MASK] = {cuda_relu_mask, NULL},
        [KERNEL_MAX_POOL] = {cuda_max_pool, NULL},
        [KERNEL_MAX_POOL_BACKWARD] = {cuda_max_pool_backward, NULL},
        [KERNEL_AVG_POOL] = {cuda_avg_pool, cuda_avg_pool_workspace},
        [KERNEL_AVG_POOL_BACKWARD] = {cuda_avg_pool_backward, NULL},
        [KERNEL_LRN] = {cuda_lrn, NULL},
        [KERNEL_LRN_BACKWARD] = {cuda_lrn_backward, NULL},
        [KERNEL_DROPOUT] = {cuda_dropout, NULL},
        [KERNEL_ADD] = {cuda_binary, NULL},
        [KERNEL_MUL] = {cuda_binary, NULL},
        [KERNEL_SPATIAL_SUM] = {cuda_spatial_sum, cuda_spatial_sum_workspace},
        [KERNEL_COPY_CHANNELS] = {cuda_copy_channels, NULL},
        [KERNEL_CROSS_ENTROPY] = {cuda_cross_entropy, NULL},
        [KERNEL_COVERAGE_LOSS] = {cuda_detection_loss, cuda_detection_loss_workspace},
        [KERNEL_BOX_LOSS] = {cuda_detection_loss, cuda_detection_loss_workspace},
        [KERNEL_TALLY] = {cuda_tally, NULL},
        [KERNEL_ACCUMULATE] = {cuda_accumulate, NULL},
        [KERNEL_MERGE] = {cuda_merge, NULL},
        [KERNEL_FILL] = {cuda_fill, NULL},
        [KERNEL_SQUARED_NORM] = {cuda_squared_norm, cuda_squared_norm_workspace},
        [KERNEL_BEGIN_UPDATE] = {cuda_begin_update, NULL},
        [KERNEL_UPDATE] = {cuda_update, NULL},
        [KERNEL_NORM_RUNNING] = {cuda_norm_running, NULL},
        [KERNEL_CLOCK] = {cuda_clock, NULL},
        [KERNEL_CONVERT] = {cuda_convert, NULL},
    };
    return kernels[kind];
}

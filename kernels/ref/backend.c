#include "kernels/host/host.h"
#include "kernels/ref/ref.h"

#include <stdio.h>

size_t ref_sums_workspace(const kernel_call *call, int threads)
{
    (void)threads;
    return (size_t)count_of(&call->out[0]) * sizeof(double);
}

double *ref_sums_begin(const kernel_call *call)
{
    return memset(call->workspace, 0, ref_sums_workspace(call, 1));
}

void ref_sums_end(const kernel_call *call)
{
    const double *sums = call->workspace;
    for (int64_t i = 0; i < count_of(&call->out[0]); i++)
        element_set(&call->out[0], i, sums[i]);
}

static const host_kernel_table table = {
    .takes_any_type = true,
    .takes_any_slices = true,
    .kernels = {
        [KERNEL_NORMALIZE] = {.run = ref_normalize},
        [KERNEL_CONV] = {.run = ref_conv, .workspace = ref_sums_workspace},
        [KERNEL_CONV_DATA] = {.run = ref_conv_data, .workspace = ref_sums_workspace},
        [KERNEL_CONV_WEIGHTS] = {.run = ref_conv_weights, .workspace = ref_sums_workspace},
        [KERNEL_LINEAR] = {.run = ref_conv, .workspace = ref_sums_workspace},
        [KERNEL_LINEAR_DATA] = {.run = ref_conv_data, .workspace = ref_sums_workspace},
        [KERNEL_LINEAR_WEIGHTS] = {.run = ref_conv_weights, .workspace = ref_sums_workspace},
        [KERNEL_NORM_STATISTICS] = {.run = ref_norm_statistics},
        [KERNEL_NORM] = {.run = ref_norm},
        [KERNEL_NORM_BACKWARD] = {.run = ref_norm_backward},
        [KERNEL_EXCITE_BACKWARD] = {.run = ref_excite_backward},
        [KERNEL_SQUEEZE_BACKWARD] = {.run = ref_squeeze_backward},
        [KERNEL_NORM_POOL_BACKWARD] = {.run = ref_norm_pool_backward,
                                       .workspace = ref_sums_workspace},
        [KERNEL_ACTIVATION] = {.run = ref_activation},
        [KERNEL_ACTIVATION_BACKWARD] = {.run = ref_activation_backward},
        [KERNEL_RELU_MASK] = {.run = ref_relu_mask},
        [KERNEL_MAP] = {.run = ref_map},
        [KERNEL_MAP_BACKWARD] = {.run = ref_map_backward},
        [KERNEL_SOFTMAX] = {.run = ref_softmax},
        [KERNEL_SOFTMAX_BACKWARD] = {.run = ref_softmax_backward},
        [KERNEL_MAX_POOL] = {.run = ref_max_pool},
        [KERNEL_MAX_POOL_BACKWARD] = {.run = ref_max_pool_backward,
                                      .workspace = ref_sums_workspace},
        [KERNEL_AVG_POOL] = {.run = ref_avg_pool},
        [KERNEL_AVG_POOL_BACKWARD] = {.run = ref_avg_pool_backward,
                                      .workspace = ref_sums_workspace},
        [KERNEL_LRN] = {.run = ref_lrn},
        [KERNEL_LRN_BACKWARD] = {.run = ref_lrn_backward, .workspace = ref_sums_workspace},
        [KERNEL_DROPOUT] = {.run = ref_dropout},
        [KERNEL_ADD] = {.run = ref_binary},
        [KERNEL_MUL] = {.run = ref_binary},
        [KERNEL_MAX] = {.run = ref_binary},
        [KERNEL_MAX_BACKWARD] = {.run = ref_max_backward},
        [KERNEL_SPATIAL_SUM] = {.run = ref_spatial_sum, .workspace = ref_sums_workspace},
        [KERNEL_COPY_CHANNELS] = {.run = ref_copy_channels},
        [KERNEL_RESHAPE] = {.run = ref_reshape},
        [KERNEL_CROSS_ENTROPY] = {.run = ref_cross_entropy},
        [KERNEL_COVERAGE_LOSS] = {.run = ref_elementwise_loss},
        [KERNEL_BOX_LOSS] = {.run = ref_elementwise_loss},
        [KERNEL_SQUARED_LOSS] = {.run = ref_elementwise_loss},
        [KERNEL_ABSOLUTE_LOSS] = {.run = ref_elementwise_loss},
        [KERNEL_ACCUMULATE] = {.run = ref_accumulate},
        [KERNEL_MERGE] = {.run = ref_merge},
        [KERNEL_SQUARED_NORM] = {.run = ref_squared_norm},
        [KERNEL_UPDATE] = {.run = ref_update},
        [KERNEL_CONVERT] = {.run = ref_convert},
        HOST_BOOKKEEPING_KERNELS,
    }};

static status takes_fusion(bool *out, backend *be, const kernel_call *call)
{
    (void)be;
    (void)call;
    *out = true;
    return OK;
}

void backend_init_reference(backend *be)
{
    host_backend_init(be, &table);
    be->name = "reference";
    be->takes_fusion = takes_fusion;
    be->precisions |= precision_bit(PRECISION_BF16) | precision_bit(PRECISION_FP16);
    snprintf(be->description, sizeof be->description, "plain loops for checking; very slow");
}

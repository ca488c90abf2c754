/* Convolutions in cuDNN. The gradient of the bias is left to the caller. */
#ifndef KERNELS_CUDA_LIBRARIES_CUDNN_CONV_H
#define KERNELS_CUDA_LIBRARIES_CUDNN_CONV_H

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/libraries/cudnn/descriptor.h"

/* A list of the plans made so far. NULL is the empty one. */
typedef struct conv_plan conv_plan;

/* *out borrows the call's plan from the list, to which it is added if it is new. */
status conv_find_plan(conv_plan **out, conv_plan **list, const cudnn_device *device,
                      const kernel_call *call);
/* Whether a KERNEL_CONV can write its slice as well as it would write a dense y. It adds the plans
 * that it compares to the list. */
status conv_takes_slice(bool *out, conv_plan **list, const cudnn_device *device,
                        const kernel_call *call);
/* Likewise, whether a gradient that call_is_fused runs as well as a plain one. */
status conv_takes_fusion(bool *out, conv_plan **list, const cudnn_device *device,
                         const kernel_call *call);
void conv_destroy_plans(conv_plan *list);

size_t conv_workspace_bytes(const conv_plan *plan);
/* Whether the bias and the ReLU take a pass of their own over y. */
bool conv_adds_bias_apart(const conv_plan *plan);
/* With on.counter it needs no handle. */
status conv_launch(const conv_plan *plan, cudnnHandle_t handle, const kernel_call *call,
                   cuda_target on);

#endif

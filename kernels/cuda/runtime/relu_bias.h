/* KERNEL_ACTIVATION_BACKWARD with its dbias. Any image may be a slice. */
#ifndef KERNELS_CUDA_RUNTIME_RELU_BIAS_H
#define KERNELS_CUDA_RUNTIME_RELU_BIAS_H

#include "kernels/cuda/launchers.h"

#ifdef __cplusplus
extern "C" {
#endif

cuda_launcher cuda_relu_bias_backward;
cuda_workspace cuda_relu_bias_backward_workspace;

#ifdef __cplusplus
}
#endif

#endif

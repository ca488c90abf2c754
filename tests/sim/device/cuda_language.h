/* Included ahead of each .cu file, this lets a host compiler build it for the simulated GPU.
 * __CUDACC__ and __CUDA_ARCH__ stay undefined, so NVIDIA's headers take their host paths. */
#ifndef TESTS_SIM_DEVICE_CUDA_LANGUAGE_H
#define TESTS_SIM_DEVICE_CUDA_LANGUAGE_H

#include <cuda_runtime.h>

#include "tests/sim/device/intrinsics.h"
#include "tests/sim/device/launch.h"

#define cudaLaunchKernelEx sim::launch_kernel

/* The runtime's header offers this overload only to nvcc. */
template <typename... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*kernel)(Parameters...))
{
    return cudaFuncGetAttributes(attributes, reinterpret_cast<const void *>(kernel));
}

/* NOLINTBEGIN(*-reserved-*): the names are CUDA's. */

/* One block runs at a time, so one copy serves all. shared_memory.ld explains the attribute. */
#undef __shared__
#if __has_attribute(noinit)
#define SIM_POISONS_SHARED_MEMORY 1
#define __shared__ static __attribute__((noinit))
#else
#define __shared__ static
#endif

/* Writes the bound into the code, as that many no-ops before the entry, for the launch to count.
 * GCC 12 needs the sum to fold a named constant. */
#if defined(__x86_64__) && !defined(__clang__)
#define SIM_CHECKS_LAUNCH_BOUNDS 1
#define __launch_bounds__(threads, ...)                                                            \
    __attribute__((patchable_function_entry((threads) + 0, (threads) + 0)))
#else
#define __launch_bounds__(...)
#endif

/* NOLINTEND(*-reserved-*) */

static constexpr const uint3 &threadIdx = sim::position.thread;
static constexpr const uint3 &blockIdx = sim::position.block;
static constexpr const dim3 &blockDim = sim::position.block_size;
static constexpr const dim3 &gridDim = sim::position.grid_size;
static constexpr int warpSize = sim::warp_lanes;

#endif

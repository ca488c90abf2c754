/* What every kernel needs: a launch, a loop that keeps loads in flight, and cheap division. */
#ifndef KERNELS_CUDA_DEVICE_COMMON_LAUNCH_CUH
#define KERNELS_CUDA_DEVICE_COMMON_LAUNCH_CUH

#include "kernels/cuda/launchers.h"

#include <cuda_runtime.h>

#include <type_traits>

#define DEVICE __device__ __forceinline__

constexpr int WARP = 32, BLOCK = 256;
constexpr unsigned WHOLE_WARP = 0xffffffffU;

/* A grid without blocks is no work, and no error. */
template <class... Parameters, class... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), dim3 grid, int threads, cuda_target on,
                   const Arguments &...arguments)
{
    if (grid.x == 0)
        return cudaSuccess;
    if (on.counter) {
        ++*on.counter;
        return cudaSuccess;
    }
    cudaLaunchConfig_t config = {};
    config.gridDim = grid;
    config.blockDim = dim3(threads);
    config.stream = on.stream;
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

#define TRY_LAUNCH(call)                                                                           \
    do {                                                                                           \
        cudaError_t launch_error = (call);                                                         \
        if (launch_error != cudaSuccess)                                                           \
            return launch_error;                                                                   \
    } while (0)

/* A block's size: whole warps, and no more of them than `items` can occupy. */
inline int threads_for(int64_t items)
{
    return (int)min_i64(ceil_div(max_i64(items, 1), WARP) * WARP, BLOCK);
}

/* At least `threads` threads, which find their numbers with thread_in_grid. */
template <class Kernel, class... Arguments>
cudaError_t launch_threads(Kernel kernel, int64_t threads, cuda_target on,
                           const Arguments &...arguments)
{
    return launch(kernel, (unsigned)ceil_div(threads, BLOCK), threads_for(threads), on,
                  arguments...);
}

DEVICE int64_t thread_in_grid()
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* Calls use(i, read(i)) for i = first, first + stride, ... below end, in that order. Reads are
 * issued DEPTH at a time: with one load in flight for each thread a large card waits on latency,
 * and the compiler cannot hoist a load over a store that may alias it. */
template <int DEPTH, class Index, class Read, class Use>
DEVICE void walk(Index first, Index stride, Index end, Read read, Use use)
{
#pragma unroll 1
    for (Index i = first; i < end; i += DEPTH * stride) {
        decltype(read(i)) loaded[DEPTH] = {};
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            if (i + k * stride < end)
                loaded[k] = read(i + k * stride);
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            if (i + k * stride < end)
                use(i + k * stride, loaded[k]);
    }
}

/* Division by a number that the host knows, as a multiplication and a shift (Granlund and
 * Montgomery's round-up method). Exact for every Int that is not negative. */
template <class Int> struct divider {
    using word = std::make_unsigned_t<Int>;
    using product = std::conditional_t<sizeof(Int) == 4, uint64_t, __uint128_t>;
    static constexpr int BITS = 8 * sizeof(Int);

    Int divisor;
    word multiplier; /* less its leading one, which does not fit */
    int shift;

    static divider by(int64_t divisor)
    {
        word d = (word)max_i64(divisor, 1);
        int shift = 0;
        while ((word)1 << shift < d)
            shift++;
        return {(Int)d, (word)(((product)(((word)1 << shift) - d) << BITS) / d + 1), shift};
    }

    DEVICE Int quotient(Int n) const
    {
        return (Int)(((word)((product)(word)n * multiplier >> BITS) + (word)n) >> shift);
    }

    DEVICE Int quotient_up(Int n) const
    {
        return quotient(n + divisor - 1);
    }

    DEVICE Int remainder(Int n) const
    {
        return n - quotient(n) * divisor;
    }
};

#endif

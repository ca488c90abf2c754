/* Kernels that touch a few numbers each. They exist so that the host need not wait for them. */
#include "kernels/cuda/device/common/reduce.cuh"
#include "kernels/cuda/runtime/batches.h"
#include "kernels/math/fixed.h"
#include "kernels/math/step.h"

#include <cuda/std/chrono>

namespace
{

struct sums_view {
    const void *data;
    bool is_fixed;

    DEVICE double at(int64_t i) const
    {
        return is_fixed ? fixed_to_double(static_cast<const int64_t *>(data)[i])
                        : static_cast<const float *>(data)[i];
    }
};

bool holds_sums(const tensor &t)
{
    return t.shape.type == DTYPE_F32 || t.shape.type == DTYPE_FIXED64;
}

sums_view view_of(const tensor &sums)
{
    return {sums.data, sums.shape.type == DTYPE_FIXED64};
}

/* A warp for each column. A sample's place decides when it is added, so padding changes nothing. */
__global__ void tally_kernel(float *totals, const float *losses, int64_t samples)
{
    int column = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    double sum = 0;
    walk<4, int64_t>(
        lane, WARP, samples, [&](int64_t n) { return losses[2 * n + column]; },
        [&](int64_t, float loss) { sum += loss; });
    sum = warp_reduce(sum);
    if (lane == 0)
        totals[column] = (float)sum;
}

/* One thread. Its arrays are indexed by loops, so they are put in shared memory, not on a stack. */
__global__ void begin_update_kernel(step_state *state, begin_update_params params, sums_view sums,
                                    const double *squared_norm)
{
    __shared__ begin_update_params p;
    __shared__ double tail[TAIL_COUNT];
    p = params;
    for_lanes<TAIL_COUNT>(
        [&](int i) { tail[i] = i < tail_count(params.loss_count) ? sums.at(i) : 0; });
    step_begin_update(state, &p, tail, *squared_norm);
}

struct running_norm {
    float *means, *variances;
    float *history; /* NULL unless the average is debiased */
    const step_state *state;
    const void *moments;
    double momentum;
    int channels;
    bool is_fixed;
};

struct running_norms {
    running_norm of[MOST_RUNNING_NORMS];
};

/* A block for each layer: the means, then the variances, and the history once all have read it. */
__global__ void __launch_bounds__(BLOCK) norm_running_kernel(const running_norms layers)
{
    const running_norm n = layers.of[blockIdx.x];
    if (!step_applies(n.state))
        return;
    sums_view moments = {n.moments, n.is_fixed};
    double history = n.history ? running_history(*n.history, n.momentum) : 0;
    double momentum = n.history ? 1 / history : n.momentum;
#pragma unroll 1
    for (int64_t i = threadIdx.x; i < (int64_t)2 * n.channels; i += blockDim.x) {
        bool is_variance = i >= n.channels;
        float *running = is_variance ? n.variances + (i - n.channels) : n.means + i;
        *running = (float)running_statistic(
            *running, moments.at(i), moments.at((int64_t)2 * n.channels + is_variance), momentum);
    }
    __syncthreads();
    if (n.history && threadIdx.x == 0)
        *n.history = (float)history;
}

__global__ void clock_kernel(stream_clock *reading, clock_phase phase)
{
    namespace chrono = cuda::std::chrono;
    auto time = chrono::system_clock::now().time_since_epoch();
    int64_t now = chrono::duration_cast<chrono::nanoseconds>(time).count();
    if (reading->last_ns)
        reading->phase_ns[phase] += now - reading->last_ns;
    reading->last_ns = now;
}

} // namespace

cudaError_t cuda_tally(const kernel_call *call, cuda_target on)
{
    const tensor &losses = call->in[0];
    if (losses.shape.type != DTYPE_F32 || call->out[0].shape.type != DTYPE_F32)
        return cudaErrorNotSupported;
    return launch(tally_kernel, 1, 2 * WARP, on, (float *)call->out[0].data,
                  (const float *)losses.data, losses.shape.dims[0]);
}

cudaError_t cuda_begin_update(const kernel_call *call, cuda_target on)
{
    if (!holds_sums(call->in[1]))
        return cudaErrorNotSupported;
    return launch(begin_update_kernel, 1, 1, on, (step_state *)call->out[0].data,
                  call->params.begin_update, view_of(call->in[1]),
                  (const double *)call->in[0].data);
}

cudaError_t cuda_norm_running_batch(const kernel_call *calls, int count, cuda_target on)
{
    running_norms layers = {};
    int64_t most_channels = 0;
    for (int i = 0; i < count; i++) {
        const tensor *in = calls[i].in, *out = calls[i].out;
        if (!holds_sums(in[0]) || out[0].shape.type != DTYPE_F32)
            return cudaErrorNotSupported;
        const norm_params &p = calls[i].params.norm;
        layers.of[i] = {(float *)out[0].data,
                        (float *)out[1].data,
                        p.debiased ? (float *)out[2].data : nullptr,
                        (const step_state *)in[1].data,
                        in[0].data,
                        p.momentum,
                        (int)shape_count(&out[0].shape),
                        in[0].shape.type == DTYPE_FIXED64};
        most_channels = max_i64(most_channels, layers.of[i].channels);
    }
    return launch(norm_running_kernel, count, threads_for(2 * most_channels), on, layers);
}

cudaError_t cuda_norm_running(const kernel_call *call, cuda_target on)
{
    return cuda_norm_running_batch(call, 1, on);
}

cudaError_t cuda_clock(const kernel_call *call, cuda_target on)
{
    return launch(clock_kernel, 1, 1, on, (stream_clock *)call->out[0].data, call->params.phase);
}

/* Every file is built for the same cards, so one kernel speaks for all. */
cudaError_t cuda_check_kernels(void)
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, clock_kernel);
}

/* The flat sums of gradients, in fp32 or fixed point: adding to them, clearing them, their norm. */
#include "kernels/cuda/device/common/any_type.cuh"
#include "kernels/cuda/device/common/batch.cuh"
#include "kernels/cuda/device/common/reduce.cuh"
#include "kernels/math/fixed.h"

namespace
{

/* sums += values, which have the type T. */
template <class T> struct accumulate_op {
    void *sums;
    const void *values;
    int64_t *overflow;
    float limit;

    template <class P> using loaded = pack_pair<P, pack<T, P::LANES>>;

    template <class P> DEVICE loaded<P> read(int64_t i) const
    {
        return {load<P>(sums, i), load<pack<T, P::LANES>>(values, i)};
    }

    template <class P> DEVICE void write(int64_t i, const loaded<P> &in) const
    {
        P total = in.first;
        if constexpr (std::is_same_v<T, typename P::element>) {
            for_lanes<P::LANES>([&](int k) { total.at[k] += in.second.at[k]; });
        } else {
            auto v = widen(in.second);
            for_lanes<P::LANES>([&](int k) { add(total.at[k], v.at[k]); });
        }
        store(sums, i, total);
    }

    DEVICE void add(float &sum, float value) const
    {
        sum += value;
    }

    /* Scaling by 2^32 is exact in fp32, so this rounds once, as the CPU does, without any fp64.
     * Threads that race for the flag all store the same value. */
    DEVICE void add(int64_t &sum, float value) const
    {
        if (fabsf(value) <= limit)
            sum += llrintf(value * (float)FIXED_ONE);
        else
            *overflow = (int64_t)FIXED_ONE;
    }
};

struct accumulate_operands {
    void *sums;
    const void *values;
    int64_t *overflow;
    float limit;
    dtype type; /* of the values */

    template <class T> DEVICE accumulate_op<T> as() const
    {
        return {sums, values, overflow, limit};
    }
};

using accumulates = map_batch<accumulate_operands, MOST_ACCUMULATES>;

template <class P>
__global__ void __launch_bounds__(BLOCK) accumulate_kernel(const accumulates batch)
{
    int i = batch.own();
    const accumulate_operands o = batch.operands[i];
    const map_share share = batch.shares[i];
    if (o.type == DTYPE_BF16)
        share.run<P>(o.as<__nv_bfloat16>());
    else if (o.type == DTYPE_F16)
        share.run<P>(o.as<__half>());
    else
        share.run<P>(o.as<float>());
}

template <class T> struct fill_op {
    void *y;
    T value;

    template <class P> DEVICE P read(int64_t) const
    {
        using word = typename P::word;
        P p;
        for_lanes<P::LANES / P::PER_WORD>(
            [&](int k) { p.at[k] = P::PER_WORD > 1 ? (word)(value * 0x01010101U) : (word)value; });
        return p;
    }

    template <class P> DEVICE void write(int64_t i, const P &p) const
    {
        store(y, i, p);
    }
};

template <class T> cudaError_t fill(const tensor &y, T value, cuda_target on)
{
    return launch_map<wide<T>>(fill_op<T>{y.data, value},
                               (int64_t)(shape_bytes(&y.shape) / sizeof value), is_aligned(y), on);
}

constexpr int SQUARES_RESIDENT = 4, SQUARES_DEPTH = 4;

/* In fp64, because a square can leave fp32's range while the norm is still good. That is two slow
 * instructions for each element, about the time that a T4 takes to fetch it. */
template <class P>
__global__ void __launch_bounds__(BLOCK, SQUARES_RESIDENT)
    squares_kernel(double *partials, const void *sums, int64_t count)
{
    double total = 0;
    walk<SQUARES_DEPTH, int64_t>(
        thread_in_grid() * P::LANES, (int64_t)gridDim.x * blockDim.x * P::LANES, count,
        [&](int64_t i) { return load<P>(sums, i); },
        [&](int64_t, const P &v) {
            for_lanes<P::LANES>([&](int k) { total += (double)v.at[k] * (double)v.at[k]; });
        });
    total = block_reduce(total);
    if (threadIdx.x == 0)
        partials[blockIdx.x] = total;
}

struct store_squared_norm {
    double *result;
    double unit;

    DEVICE void operator()(int64_t, double total) const
    {
        *result = total * unit * unit;
    }
};

int squares_blocks(const tensor &sums, cuda_target on)
{
    int64_t wanted = ceil_div((int64_t)shape_bytes(&sums.shape),
                              (int64_t)2 * SQUARES_DEPTH * BLOCK * WIDE_BYTES);
    return (int)max_i64(min_i64(wanted, (int64_t)on.processors * SQUARES_RESIDENT), 1);
}

} // namespace

cudaError_t cuda_accumulate_batch(const kernel_call *calls, int count, cuda_target on)
{
    return with_sum_pack(calls->out[0].shape.type, [&](auto p) {
        using P = decltype(p);
        accumulates batch = {};
        for (const kernel_call *call = calls; call < calls + count; call++) {
            const tensor &values = call->in[0], &sums = call->out[0];
            if (!is_activation_type(values.shape.type))
                return cudaErrorNotSupported;
            batch.add<P>({sums.data, values.data, (int64_t *)data_of(call->out[1]),
                          call->params.accumulate_limit, values.shape.type},
                         shape_count(&sums.shape), is_aligned(sums) && is_aligned(values));
        }
        return launch(accumulate_kernel<P>, batch.blocks, batch.threads, on, batch);
    });
}

cudaError_t cuda_accumulate(const kernel_call *call, cuda_target on)
{
    return cuda_accumulate_batch(call, 1, on);
}

cudaError_t cuda_merge(const kernel_call *call, cuda_target on)
{
    const tensor &sums = call->out[0];
    return with_sum_pack(sums.shape.type, [&](auto p) {
        accumulate_op<typename decltype(p)::element> op = {sums.data, call->in[0].data, nullptr, 0};
        return launch_map<decltype(p)>(op, shape_count(&sums.shape), all_aligned(call), on);
    });
}

cudaError_t cuda_fill(const kernel_call *call, cuda_target on)
{
    const tensor &y = call->out[0];
    double value = call->params.fill_value;
    if (y.shape.type == DTYPE_F32)
        return fill(y, (float)value, on);
    if (y.shape.type == DTYPE_FIXED64)
        return fill(y, (int64_t)llrint(value * FIXED_ONE), on);
    if (y.shape.type == DTYPE_U8 || value == 0)
        return fill(y, (uint8_t)value, on);
    return cudaErrorNotSupported;
}

cudaError_t cuda_squared_norm(const kernel_call *call, cuda_target on)
{
    const tensor &sums = call->in[0];
    int64_t count = shape_count(&sums.shape);
    int blocks = squares_blocks(sums, on);
    double *partials = (double *)call->workspace;
    TRY_LAUNCH(with_sum_pack(sums.shape.type, [&](auto p) {
        using P = decltype(p);
        bool is_wide = is_aligned(sums) && count % P::LANES == 0;
        return launch(is_wide ? squares_kernel<P> : squares_kernel<pack<typename P::element, 1>>,
                      blocks, threads_for(count / P::LANES), on, partials, sums.data, count);
    }));
    store_squared_norm finish = {(double *)call->out[0].data,
                                 sums.shape.type == DTYPE_FIXED64 ? fixed_to_double(1) : 1};
    return launch_finish(finish, partials, 1, blocks, on);
}

size_t cuda_squared_norm_workspace(const kernel_call *call, cuda_target on)
{
    return (size_t)squares_blocks(call->in[0], on) * sizeof(double);
}

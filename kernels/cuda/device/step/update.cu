/* The optimizer: one launch that clips, updates and rounds all parameters, and moves each array
 * once. A block has one run of the flat weights, whatever parameters that cuts through. Their
 * factors need fp64 powers, so one warp works them out side by side for the whole block. */
#include "kernels/cuda/device/common/pack.cuh"
#include "kernels/math/fixed.h"
#include "kernels/math/step.h"

namespace
{

constexpr int LANES = wide<float>::LANES, DEPTH = 2;
/* Several waves, since frozen parameters leave some blocks without work. */
constexpr int BLOCKS_PER_PROCESSOR = 16;

struct parameters {
    void *weights, *first_state, *second_state, *rounded; /* all but the weights may be NULL */
    const void *sums;
    const parameter_span *spans;
    const step_state *state;
    optimizer_type type;
    int span_count;
    int64_t block_size;
    dtype rounded_type;
    bool is_wide;
};
static_assert(sizeof(parameters) <= 128, "past this, nvcc 13 splits wide stores into words");

template <class Sum, int N> struct update_packs {
    pack<Sum, N> sums;
    floats<N> weights, first, second;
};

template <int N> DEVICE void store_weights(const parameters &p, int64_t i, const floats<N> &w)
{
    store(p.weights, i, w);
    if (p.rounded && p.rounded_type == DTYPE_BF16)
        store(p.rounded, i, round_to<pack<__nv_bfloat16, N>>(w));
    else if (p.rounded)
        store(p.rounded, i, round_to<pack<__half, N>>(w));
}

template <class Sum, int N>
DEVICE void update_pack(const parameters &p, int64_t i, update_packs<Sum, N> v, float scale,
                        const update_factors &f)
{
    floats<N> g = lanewise<N>([&](int k) { return (float)v.sums.at[k] * scale; });
    floats<N> w = v.weights;
    if (p.second_state) {
        for_lanes<N>([&](int k) {
            w.at[k] = update_adam(&v.first.at[k], &v.second.at[k], w.at[k], g.at[k], &f);
        });
        store(p.second_state, i, v.second);
    } else if (p.first_state) {
        bool nesterov = p.type == OPTIMIZER_NESTEROV;
        for_lanes<N>([&](int k) {
            w.at[k] = update_momentum(&v.first.at[k], w.at[k], g.at[k], nesterov, &f);
        });
    } else {
        for_lanes<N>([&](int k) { w.at[k] = update_plain(w.at[k], g.at[k], &f); });
    }
    if (p.first_state)
        store(p.first_state, i, v.first);
    store_weights(p, i, w);
}

DEVICE float update_any(float *first, float *second, float w, float g, const parameters &p,
                        const update_factors &f)
{
    g = with_sign_decay(g, w, &f);
    if (p.type == OPTIMIZER_ADADELTA)
        return update_adadelta(first, second, w, g, &f);
    if (p.type == OPTIMIZER_ADAGRAD || p.type == OPTIMIZER_RMSPROP)
        return p.second_state ? update_rmsprop_momentum(first, second, w, g, &f)
                              : update_rmsprop(first, w, g, &f);
    if (p.second_state)
        return update_adam(first, second, w, g, &f);
    return p.first_state ? update_momentum(first, w, g, p.type == OPTIMIZER_NESTEROV, &f)
                         : update_plain(w, g, &f);
}

/* The usual rules have a kernel without this code, which would sway how the compiler fuses their
 * products and sums, and so their bits. */
template <class Sum, int N>
DEVICE void update_any_pack(const parameters &p, int64_t i, update_packs<Sum, N> v, float scale,
                            const update_factors &f)
{
    floats<N> w = lanewise<N>([&](int k) {
        return update_any(&v.first.at[k], &v.second.at[k], v.weights.at[k],
                          (float)v.sums.at[k] * scale, p, f);
    });
    if (p.second_state)
        store(p.second_state, i, v.second);
    if (p.first_state)
        store(p.first_state, i, v.first);
    store_weights(p, i, w);
}

template <bool AnyRule, class Sum, int N>
DEVICE void update_run(const parameters &p, int64_t begin, int64_t end, float scale,
                       const update_factors &f)
{
    using packs = update_packs<Sum, N>;
    walk<N == 1 ? 1 : DEPTH, int64_t>(
        begin + (int64_t)threadIdx.x * N, (int64_t)blockDim.x * N, end,
        [&](int64_t i) {
            return packs{load<pack<Sum, N>>(p.sums, i), load<floats<N>>(p.weights, i),
                         load_optional<floats<N>>(p.first_state, i),
                         load_optional<floats<N>>(p.second_state, i)};
        },
        [&](int64_t i, const packs &loaded) {
            if constexpr (AnyRule)
                update_any_pack(p, i, loaded, scale, f);
            else
                update_pack(p, i, loaded, scale, f);
        });
}

DEVICE int first_span_past(const parameters &p, int64_t element)
{
    int low = 0, high = p.span_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (p.spans[middle].offset + p.spans[middle].count > element)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

template <bool AnyRule, class Sum>
__global__ void __launch_bounds__(BLOCK, 2) update_kernel(parameters p, optimizer_rule rule)
{
    __shared__ update_factors factors[WARP];
    if (!step_applies(p.state))
        return;
    int64_t begin = blockIdx.x * p.block_size, end = begin + p.block_size;
    auto in_block = [&](int s) { return s < p.span_count && p.spans[s].offset < end; };
    double unit = std::is_same_v<Sum, float> ? 1 : fixed_to_double(1);
    float scale = (float)(p.state->gradient_scale * unit);

    for (int first = first_span_past(p, begin); in_block(first); first += WARP) {
        int own = first + threadIdx.x;
        if (threadIdx.x < WARP && in_block(own))
            factors[threadIdx.x] =
                optimizer_factors(&rule, p.state->rate * p.spans[own].lr_mult,
                                  p.spans[own].decay_mult, p.state->scaling.updates);
        __syncthreads();
        for (int s = first; s < first + WARP && in_block(s); s++) {
            int64_t from = max_i64(p.spans[s].offset, begin);
            int64_t to = min_i64(p.spans[s].offset + p.spans[s].count, end);
            int64_t wide_end = p.is_wide ? to / LANES * LANES : from;
            update_factors f = factors[s - first];
            update_run<AnyRule, Sum, LANES>(p, from, wide_end, scale, f);
            update_run<AnyRule, Sum, 1>(p, wide_end, to, scale, f);
        }
        __syncthreads();
    }
}

} // namespace

cudaError_t cuda_update(const kernel_call *call, cuda_target on)
{
    const tensor &weights = call->out[0], &rounded = call->out[3];
    if (weights.shape.type != DTYPE_F32 ||
        (tensor_present(&rounded) && !dtype_is_narrow(rounded.shape.type)))
        return cudaErrorNotSupported;
    const optimizer_rule &rule = call->params.update;
    constexpr int64_t ROUND = (int64_t)BLOCK * LANES * DEPTH;
    int64_t count = shape_count(&weights.shape);
    int64_t rounds = max_i64(ceil_div(count, ROUND * on.processors * BLOCKS_PER_PROCESSOR), 2);
    parameters p = {weights.data,
                    data_of(call->out[1]),
                    data_of(call->out[2]),
                    data_of(rounded),
                    call->in[0].data,
                    (const parameter_span *)call->in[1].data,
                    (const step_state *)call->in[2].data,
                    rule.type,
                    (int)(shape_bytes(&call->in[1].shape) / sizeof(parameter_span)),
                    rounds * ROUND,
                    rounded.shape.type,
                    all_aligned(call)};
    bool is_usual = !optimizer_starts_with_squares(&rule) && rule.regularization == REGULARIZE_L2;
    return with_sum_pack(call->in[0].shape.type, [&](auto sum_pack) {
        using Sum = typename decltype(sum_pack)::element;
        return launch(is_usual ? update_kernel<false, Sum> : update_kernel<true, Sum>,
                      (unsigned)ceil_div(count, p.block_size), threads_for(count / LANES), on, p,
                      rule);
    });
}

/* Local response normalization across channels, with b = k + alpha / size * (sum of x^2 nearby):
 *     y = x b^-beta
 *     dx = dy b^-beta - 2 alpha beta / size * x * (sum of dy x b^(-beta - 1) over the windows on x)
 *
 * For windows of up to five channels, a warp holds 32 consecutive wide packs and passes their edges
 * from lane to lane. Each tensor then moves once, each power is taken once, and nothing is saved
 * for the backward pass. The first and last lanes only serve their neighbours, so warps overlap by
 * two packs and need neither shared memory nor a barrier. */
#include "kernels/cuda/device/common/pack.cuh"
#include "kernels/math/activation.h"

namespace
{

constexpr int REACH = 2, WARP_PACKS = WARP - 2, PACK_DEPTH = 2;

struct response {
    void *out;
    const void *x, *dy;
    int64_t count;
    divider<int64_t> channels;
    int before, after; /* the window's extent on either side of its channel */
    float k, alpha_each, beta;
    bool rectified;

    DEVICE float base(float squares) const
    {
        return k + alpha_each * squares;
    }

    /* Two special-function instructions, where powf would leave the kernel bound by arithmetic. */
    DEVICE float power(float b) const
    {
        return __powf(b, -beta);
    }

    DEVICE float gradient(float direct, float value, float shared) const
    {
        float dx = direct - 2 * alpha_each * beta * value * shared;
        return rectified ? relu_gradient(dx, value) : dx;
    }
};

/* For each lane, the sum of v from `before` channels below it to `after` above, within the pixel.
 */
template <int N>
DEVICE floats<N> window_sums(const floats<N> &v, int before, int after, bool opens, bool closes)
{
    static_assert(N >= 2 * REACH, "an outer lane's inner edge must depend on no further pack");
    float line[N + 2 * REACH];
    for_lanes<N>([&](int k) { line[REACH + k] = v.at[k]; });
    for_lanes<REACH>([&](int k) {
        float below = __shfl_up_sync(WHOLE_WARP, v.at[N - REACH + k], 1);
        float above = __shfl_down_sync(WHOLE_WARP, v.at[k], 1);
        line[k] = opens ? 0 : below;
        line[REACH + N + k] = closes ? 0 : above;
    });
    return lanewise<N>([&](int k) {
        float sum = v.at[k];
        for_lanes<REACH>([&](int d) {
            if (d < before)
                sum += line[REACH + k - d - 1];
            if (d < after)
                sum += line[REACH + k + d + 1];
        });
        return sum;
    });
}

template <bool BACKWARD, int N>
DEVICE floats<N> respond(const response &r, int64_t i, const floats<N> &x, const floats<N> &dy)
{
    int64_t channel = r.channels.remainder(max_i64(i, 0));
    bool opens = channel == 0, closes = channel + N == r.channels.divisor;
    floats<N> squares = window_sums(lanewise<N>([&](int k) { return x.at[k] * x.at[k]; }), r.before,
                                    r.after, opens, closes);
    floats<N> power = lanewise<N>([&](int k) { return r.power(r.base(squares.at[k])); });
    if constexpr (BACKWARD) {
        floats<N> direct = lanewise<N>([&](int k) { return dy.at[k] * power.at[k]; });
        floats<N> terms = lanewise<N>(
            [&](int k) { return __fdividef(direct.at[k] * x.at[k], r.base(squares.at[k])); });
        floats<N> shared = window_sums(terms, r.after, r.before, opens, closes);
        return lanewise<N>([&](int k) { return r.gradient(direct.at[k], x.at[k], shared.at[k]); });
    } else {
        return lanewise<N>([&](int k) { return x.at[k] * power.at[k]; });
    }
}

template <bool BACKWARD, class P> __global__ void __launch_bounds__(BLOCK) lrn_kernel(response r)
{
    constexpr int N = P::LANES, STEP = WARP_PACKS * N;
    int lane = threadIdx.x % WARP, offset = (lane - 1) * N;
    int64_t first = thread_in_grid() / WARP * PACK_DEPTH * STEP;
    /* The walk is the same for the whole warp, so that all lanes reach the shuffles. */
    walk<PACK_DEPTH, int64_t>(
        first, STEP, min_i64(first + (int64_t)PACK_DEPTH * STEP, r.count),
        [&](int64_t start) {
            int64_t i = min_i64(max_i64(start + offset, 0), r.count - N);
            return pack_pair<P>{load<P>(r.x, i), BACKWARD ? load<P>(r.dy, i) : P{}};
        },
        [&](int64_t start, const pack_pair<P> &loaded) {
            int64_t i = start + offset;
            floats<N> result = respond<BACKWARD>(r, i, widen(loaded.first), widen(loaded.second));
            if (lane > 0 && lane <= WARP_PACKS && i < r.count)
                store(r.out, i, round_to<P>(result));
        });
}

template <class T> DEVICE float base_at(const response &r, int64_t pixel, int channel)
{
    int last = (int)min_i64(channel + r.after, r.channels.divisor - 1);
    float squares = 0;
#pragma unroll 1
    for (int c = (int)max_i64(channel - r.before, 0); c <= last; c++) {
        float x = load_float<T>(r.x, pixel + c);
        squares += x * x;
    }
    return r.base(squares);
}

/* Any window and any number of channels: a thread for each element, and neighbours from cache. */
template <class T> __global__ void __launch_bounds__(BLOCK) lrn_general_kernel(response r)
{
    int64_t i = thread_in_grid();
    if (i >= r.count)
        return;
    int channel = (int)r.channels.remainder(i);
    int64_t pixel = i - channel;
    float x = load_float<T>(r.x, i), power = r.power(base_at<T>(r, pixel, channel));
    float result = x * power;
    if (r.dy) {
        int last = (int)min_i64(channel + r.before, r.channels.divisor - 1);
        float shared = 0;
#pragma unroll 1
        for (int c = (int)max_i64(channel - r.after, 0); c <= last; c++) {
            float base = base_at<T>(r, pixel, c);
            float direct = load_float<T>(r.dy, pixel + c) * r.power(base);
            shared += __fdividef(direct * load_float<T>(r.x, pixel + c), base);
        }
        result = r.gradient(load_float<T>(r.dy, i) * power, x, shared);
    }
    store_lanes<pack<T, 1>>(r.out, i, [&](int) { return result; });
}

template <bool BACKWARD> cudaError_t lrn(const kernel_call *call, cuda_target on)
{
    const tensor &x = call->in[BACKWARD];
    const lrn_params &p = call->params.lrn;
    response r = {call->out[0].data,
                  x.data,
                  BACKWARD ? call->in[0].data : nullptr,
                  shape_count(&x.shape),
                  divider<int64_t>::by(x.shape.dims[AXIS_C]),
                  p.size / 2,
                  (p.size - 1) / 2,
                  (float)p.k,
                  (float)(p.alpha / p.size),
                  (float)p.beta,
                  p.rectified};
    bool in_warps = r.before <= REACH && has_wide_rows(x) && all_aligned(call);
    return with_wide_pack(x.shape.type, [&](auto wide_pack) {
        using P = decltype(wide_pack);
        int64_t threads =
            in_warps ? ceil_div(r.count / P::LANES, PACK_DEPTH * WARP_PACKS) * WARP : r.count;
        return launch_threads(in_warps ? lrn_kernel<BACKWARD, P>
                                       : lrn_general_kernel<typename P::element>,
                              threads, on, r);
    });
}

} // namespace

cudaError_t cuda_lrn(const kernel_call *call, cuda_target on)
{
    return lrn<false>(call, on);
}

cudaError_t cuda_lrn_backward(const kernel_call *call, cuda_target on)
{
    return lrn<true>(call, on);
}

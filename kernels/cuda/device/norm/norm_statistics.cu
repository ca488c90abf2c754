/* BatchNorm's mean and variance, in one read of x and in fp32.
 *
 * Sums of x and x^2 would cancel when the mean is large. So a thread sums differences from its own
 * first value, and threads merge means and squared deviations by Chan's formula, which subtracts
 * nothing large. Those means are measured from the channel's value in row 0, so that their rounding
 * is small beside the spread too. An outlier in either place costs one thread's accuracy at most.
 */
#include "kernels/cuda/device/common/columns.cuh"

namespace
{

constexpr int RESIDENT = 4;

struct spread {
    float count, mean, squares;
};

DEVICE spread merge(const spread &a, const spread &b)
{
    float count = a.count + b.count, gap = b.mean - a.mean;
    float move = gap * __fdividef(b.count, fmaxf(count, 1));
    return {count, a.mean + move, a.squares + b.squares + move * (gap * a.count)};
}

struct batch {
    const void *x;
    const pass_header *pass;
    int64_t samples, area, channels;
};

template <class T> struct store_statistics {
    batch in;
    float *means, *variances, *moments;

    DEVICE void operator()(int64_t c, const spread &total) const
    {
        int64_t valid = in.pass->valid, count = valid * in.area;
        float share = (float)valid / (float)in.samples;
        float mean = load_float<T>(in.x, c) + total.mean;
        means[c] = mean;
        variances[c] = total.squares / (float)count;
        moments[c] = share * mean;
        moments[in.channels + c] = count > 1 ? share * (total.squares / (float)(count - 1)) : 0;
        if (c == 0) {
            moments[2 * in.channels] = share;
            moments[2 * in.channels + 1] = count > 1 ? share : 0;
        }
    }
};

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    statistics_kernel(batch in, tiling t, spread *partials,
                      store_statistics<typename P::element> finish)
{
    constexpr int N = P::LANES;
    strip s = strip_of<P>(t);
    int64_t rows = in.pass->valid * in.area;
    floats<N> pivot = widen(load<P>(in.x, s.element(max_i64(rows - 1 - s.row, 0))));
    float sums[N] = {}, squares[N] = {};
    int count = 0;
    s.walk_up(
        rows, [&](int64_t i) { return load<P>(in.x, i); },
        [&](int64_t, const P &loaded) {
            floats<N> x = widen(loaded);
            count++;
            for_lanes<N>([&](int k) {
                float difference = x.at[k] - pivot.at[k];
                sums[k] += difference;
                squares[k] += difference * difference;
            });
        });

    floats<N> origin = widen(load<P>(in.x, s.element(0)));
    float each = 1 / fmaxf((float)count, 1);
    spread own[N];
    for_lanes<N>([&](int k) {
        float mean = sums[k] * each, deviations = squares[k] - sums[k] * mean;
        own[k] = {(float)count, pivot.at[k] - origin.at[k] + mean, deviations < 0 ? 0 : deviations};
    });
    reduce_tile(own, t, s, partials, finish);
}

} // namespace

cudaError_t cuda_norm_statistics(const kernel_call *call, cuda_target on)
{
    const tensor &x = call->in[0];
    batch in = {x.data, call->pass, x.shape.dims[AXIS_N], shape_area(&x.shape),
                x.shape.dims[AXIS_C]};
    return with_pack(x.shape.type, has_wide_rows(x) && is_aligned(x), [&](auto p) {
        using P = decltype(p);
        store_statistics<typename P::element> finish = {
            in, (float *)call->out[0].data, (float *)call->out[1].data, (float *)call->out[2].data};
        return reduce_columns(statistics_kernel<P>, in,
                              tile_columns(rows_of(x), P::LANES, RESIDENT, on), call->workspace,
                              finish, on);
    });
}

size_t cuda_norm_statistics_workspace(const kernel_call *call, cuda_target on)
{
    return columns_workspace<spread>(rows_of(call->in[0]), call->in[0].shape.type, RESIDENT, on);
}

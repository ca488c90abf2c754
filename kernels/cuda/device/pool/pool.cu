/* Pooling. A thread writes one pack, in both directions: backward gathers from the windows that
 * cover its pixel, so it needs no atomics and no zeroing pass. Overlapping windows are served by
 * the caches, and each tensor crosses the memory bus once. */
#include "kernels/cuda/device/column_sums.cuh"
#include "kernels/cuda/device/common/pack.cuh"
#include "kernels/cuda/device/pool/max_pool_3x3.cuh"
#include "kernels/math/window.h"

namespace
{

/* Few windows are wider, so a row of taps is usually in flight at once. */
constexpr int TAP_DEPTH = 3;

struct interval {
    int begin, end;
};

/* Where a thread's pack is in the tensor that it writes. */
struct position {
    int64_t element, sample;
    int at[2], channel;
};

struct geometry {
    window w;
    int input[2], output[2];
    divider<int> stride[2], dilation[2];
    divider<int64_t> channels, written[2];
    int64_t written_count;

    DEVICE position locate(int64_t element) const
    {
        int64_t pixel = channels.quotient(element), row = written[1].quotient(pixel);
        return {element,
                written[0].quotient(row),
                {(int)written[0].remainder(row), (int)written[1].remainder(pixel)},
                (int)channels.remainder(element)};
    }

    /* The element in p's channel at the start of a row of p's sample. */
    DEVICE int64_t row_start(const position &p, const int (&size)[2], int row) const
    {
        return (p.sample * size[0] + row) * size[1] * channels.divisor + p.channel;
    }

    DEVICE int under_tap(int axis, const position &p, int tap) const
    {
        return (int)window_position(&w, axis, p.at[axis], tap);
    }

    /* The taps of output p's window that are inside the image. */
    DEVICE interval taps_inside(int axis, const position &p) const
    {
        int start = under_tap(axis, p, 0);
        int end = dilation[axis].quotient_up(start < input[axis] ? input[axis] - start : 0);
        return {dilation[axis].quotient_up(start < 0 ? -start : 0),
                end < w.kernel[axis] ? end : w.kernel[axis]};
    }

    /* The outputs whose windows span input p. */
    DEVICE interval outputs_over(int axis, const position &p) const
    {
        int last = p.at[axis] + w.pad[axis];
        int first = last - (w.kernel[axis] - 1) * w.dilation[axis];
        int end = stride[axis].quotient(last) + 1;
        return {stride[axis].quotient_up(first > 0 ? first : 0),
                end < output[axis] ? end : output[axis]};
    }

    /* The tap of one of those that is on p, or -1 if dilation steps over it. */
    DEVICE int tap_on(int axis, const position &p, int out) const
    {
        int distance = p.at[axis] - (int)window_position(&w, axis, out, 0);
        return dilation[axis].remainder(distance) ? -1 : dilation[axis].quotient(distance);
    }

    DEVICE float averaging_factor(int row, int column) const
    {
        int rows = (int)window_padded_extent(&w, 0, row, input[0]);
        int columns = (int)window_padded_extent(&w, 1, column, input[1]);
        return __fdividef(1, (float)rows * (float)columns);
    }
};

/* Calls use(tap, values) for each tap of output p that is inside the image, in order. */
template <class P, class Use>
DEVICE void visit_window(const geometry &g, const position &p, const void *x, Use use)
{
    interval rows = g.taps_inside(0, p), columns = g.taps_inside(1, p);
#pragma unroll 1
    for (int r = rows.begin; r < rows.end; r++) {
        int64_t start = g.row_start(p, g.input, g.under_tap(0, p, r));
        walk<TAP_DEPTH, int>(
            columns.begin, 1, columns.end,
            [&](int c) { return load<P>(x, start + g.under_tap(1, p, c) * g.channels.divisor); },
            [&](int c, const P &loaded) { use(r * g.w.kernel[1] + c, loaded); });
    }
}

/* Calls use(row, column, tap, read(element)) for each output that has a tap on input p. */
template <class Read, class Use>
DEVICE void visit_outputs(const geometry &g, const position &p, Read read, Use use)
{
    interval rows = g.outputs_over(0, p), columns = g.outputs_over(1, p);
#pragma unroll 1
    for (int r = rows.begin; r < rows.end; r++) {
        int row_tap = g.tap_on(0, p, r);
        int64_t start = g.row_start(p, g.output, r);
        walk<TAP_DEPTH, int>(
            columns.begin, 1, row_tap < 0 ? 0 : columns.end,
            [&](int c) { return read(start + c * g.channels.divisor); },
            [&](int c, const auto &loaded) {
                int column_tap = g.tap_on(1, p, c);
                if (column_tap >= 0)
                    use(r, c, row_tap * g.w.kernel[1] + column_tap, loaded);
            });
    }
}

struct operands {
    void *written;
    const void *read;
    void *taps;
    int64_t gap; /* as in a `slice`, of a max pool's y or dy */
    const void *gamma;
    norm_path norm;
};

struct max_forward {
    template <class P> static DEVICE void run(operands o, const geometry &g, const position &p)
    {
        constexpr int N = P::LANES;
        int first_tap = g.taps_inside(0, p).begin * g.w.kernel[1] + g.taps_inside(1, p).begin;
        floats<N> best = lanewise<N>([](int) { return -INFINITY; });
        int best_tap[N];
        for_lanes<N>([&](int k) { best_tap[k] = first_tap; });
        P signs = signs_of<P>(o.gamma, p.channel);
        visit_window<P>(g, p, o.read, [&](int tap, const P &loaded) {
            floats<N> x = widen(flipped(loaded, signs));
            for_lanes<N>([&](int k) {
                bool wins = replaces(x.at[k], best.at[k]);
                best.at[k] = wins ? x.at[k] : best.at[k];
                best_tap[k] = wins ? tap : best_tap[k];
            });
        });
        slice y = {o.written, o.gap};
        store(y.data, y.place(p.element, g.channels.quotient(p.element)),
              flipped(round_to<P>(best), signs));
        if (o.taps)
            store(o.taps, p.element, pack_bytes<N>([&](int k) { return best_tap[k]; }));
    }
};

struct max_backward {
    template <class P> static DEVICE void run(operands o, const geometry &g, const position &p)
    {
        using bytes = pack<uint8_t, P::LANES>;
        P x = load_optional<P>(o.norm.x, p.element);
        floats<P::LANES> sums = {};
        visit_outputs(
            g, p,
            [&](int64_t i) {
                int64_t place = o.gap ? i + g.channels.quotient(i) * o.gap : i;
                return pack_pair<P, bytes>{load<P>(o.read, place), load<bytes>(o.taps, i)};
            },
            [&](int, int, int tap, const pack_pair<P, bytes> &loaded) {
                auto dy = widen(loaded.first);
                for_lanes<P::LANES>([&](int k) {
                    if (lane_bits(loaded.second, k) == (uint32_t)tap)
                        sums.at[k] += dy.at[k];
                });
            });
        if (o.norm.x)
            sums = norm_share<P::LANES>(o.norm, p.sample, p.channel).added_to(sums, widen(x));
        store(o.written, p.element, round_to<P>(sums));
    }
};

struct average_forward {
    template <class P> static DEVICE void run(operands o, const geometry &g, const position &p)
    {
        floats<P::LANES> sums = {};
        visit_window<P>(g, p, o.read, [&](int, const P &loaded) {
            auto x = widen(loaded);
            for_lanes<P::LANES>([&](int k) { sums.at[k] += x.at[k]; });
        });
        float factor = g.averaging_factor(p.at[0], p.at[1]);
        store_lanes<P>(o.written, p.element, [&](int k) { return sums.at[k] * factor; });
    }
};

struct average_backward {
    template <class P> static DEVICE void run(operands o, const geometry &g, const position &p)
    {
        floats<P::LANES> sums = {};
        visit_outputs(
            g, p, [&](int64_t i) { return load<P>(o.read, i); },
            [&](int row, int column, int, const P &loaded) {
                auto dy = widen(loaded);
                float factor = g.averaging_factor(row, column);
                for_lanes<P::LANES>([&](int k) { sums.at[k] += dy.at[k] * factor; });
            });
        store(o.written, p.element, round_to<P>(sums));
    }
};

template <class Pool, class P>
__global__ void __launch_bounds__(BLOCK) pool_kernel(operands o, geometry g)
{
    int64_t element = thread_in_grid() * P::LANES;
    if (element < g.written_count)
        Pool::template run<P>(o, g, g.locate(element));
}

pool_call pool_call_of(const kernel_call *call)
{
    const tensor *in = call->in;
    if (call->kind == KERNEL_NORM_POOL_BACKWARD) {
        const norm_pool_params &p = call->params.norm_pool;
        norm_path norm = {in[0].data, in[3].data,   in[4].data,
                          in[5].data, in[6].data,   in[7].data,
                          call->pass, (float)p.eps, (float)shape_area(&in[0].shape)};
        return {call, p.window, in[1], call->out[0], in[2].data, nullptr, norm, false};
    }
    bool forward = call->kind == KERNEL_MAX_POOL || call->kind == KERNEL_AVG_POOL;
    return {call,
            call->params.pool.window,
            in[0],
            call->out[0],
            data_of(forward ? call->out[1] : in[1]),
            forward ? data_of(in[1]) : nullptr,
            {},
            forward};
}

template <class Pool> cudaError_t pool(const pool_call &c, cuda_target on)
{
    const tensor &written = c.written, &x = c.forward ? c.read : written,
                 &y = c.forward ? written : c.read;
    geometry g = {};
    g.w = c.w;
    g.channels = divider<int64_t>::by(written.shape.dims[AXIS_C]);
    g.written_count = shape_count(&written.shape);
    for (int axis = 0; axis < 2; axis++) {
        g.input[axis] = (int)x.shape.dims[AXIS_H + axis];
        g.output[axis] = (int)y.shape.dims[AXIS_H + axis];
        g.stride[axis] = divider<int>::by(g.w.stride[axis]);
        g.dilation[axis] = divider<int>::by(g.w.dilation[axis]);
        g.written[axis] = divider<int64_t>::by(written.shape.dims[AXIS_H + axis]);
    }
    return with_pack(x.shape.type, has_wide_rows(x) && all_aligned(c.call), [&](auto p) {
        using P = decltype(p);
        return launch_threads(
            pool_kernel<Pool, P>, g.written_count / P::LANES, on,
            operands{written.data, c.read.data, c.taps, slice_of(y).gap, c.gamma, c.norm}, g);
    });
}

/* One window over the whole image has too few outputs for a thread each, so it is a reduction. */
bool is_global(const kernel_call *call)
{
    const window &w = call->params.pool.window;
    bool global = true;
    for (int axis = 0; axis < 2; axis++)
        global &= w.kernel[axis] == call->in[0].shape.dims[AXIS_H + axis] && w.pad[axis] == 0 &&
                  w.dilation[axis] == 1;
    return global;
}

} // namespace

cudaError_t cuda_max_pool(const kernel_call *call, cuda_target on)
{
    pool_call c = pool_call_of(call);
    if (is_max_pool_3x3(c))
        return max_pool_3x3(c, on);
    return c.forward ? pool<max_forward>(c, on) : pool<max_backward>(c, on);
}

cudaError_t cuda_avg_pool(const kernel_call *call, cuda_target on)
{
    if (is_global(call))
        return scaled_spatial_sum(call, 1 / (float)shape_area(&call->in[0].shape), on);
    return pool<average_forward>(pool_call_of(call), on);
}

size_t cuda_avg_pool_workspace(const kernel_call *call, cuda_target on)
{
    return is_global(call) ? cuda_spatial_sum_workspace(call, on) : 0;
}

cudaError_t cuda_avg_pool_backward(const kernel_call *call, cuda_target on)
{
    return pool<average_backward>(pool_call_of(call), on);
}

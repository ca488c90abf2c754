/* BatchNorm with its addend and activation.
 *
 * Forward reads each input once and writes y. Backward needs every channel's sums before any dx, so
 * it reads twice, and computes the activation's input again instead of loading a saved copy. The
 * first read also writes all that does not wait for the sums: daddend, and a frozen layer's dx. */
#include "kernels/cuda/device/common/norm.cuh"

namespace
{

/* Factors for eight channels and three rows of three operands in flight take nearly all of the 128
 * registers that this allows. */
constexpr int RESIDENT = 2, BACKWARD_DEPTH = 3;

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT) norm_kernel(image y, layer l, tiling t)
{
    strip s = strip_of<P>(t);
    channel_factors<P::LANES> f(l, s.channel);
    int64_t rows = l.valid_rows();
    s.by_rows().walk_down(
        0, rows,
        [&](int64_t row) {
            return pack_pair<P>{l.x.read<P>(s, row), l.addend.read_optional<P>(s, row)};
        },
        [&](int64_t row, const pack_pair<P> &loaded) {
            auto z = f.before_activation(loaded.first, loaded.second);
            y.write(s, row, round_to<P>(l.activates ? activate(l.activation, z) : z));
        });
    y.zero_rows<P>(s, rows, t.shape.rows);
}

template <class P> struct backward_packs {
    P dy, x, addend;
};

struct backward_operands {
    layer l;
    image dy;
    image dx, daddend; /* absent unless this read writes them */

    template <class P> DEVICE backward_packs<P> read(const strip &s, int64_t row) const
    {
        return {dy.read<P>(s, row), l.x.read<P>(s, row), l.addend.read_optional<P>(s, row)};
    }

    /* With respect to the activation's input. */
    template <class P>
    DEVICE auto gradient(const backward_packs<P> &in, const channel_factors<P::LANES> &f) const
    {
        auto g = widen(in.dy);
        if (l.activates && l.activation == ACTIVATION_RELU && l.addend.data)
            g = gradient_from_input(ACTIVATION_RELU, g, widen(in.addend));
        else if (l.activates)
            g = gradient_from_input(l.activation, g, f.before_activation(in.x, in.addend));
        return g;
    }
};

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    norm_sums_kernel(backward_operands o, tiling t, gradient_sums *partials, store_gradients finish)
{
    strip s = strip_of<P>(t);
    channel_factors<P::LANES> f(o.l, s.channel);
    int64_t rows = o.l.valid_rows();
    gradient_sums sums[P::LANES] = {};
    s.by_rows().walk_up<BACKWARD_DEPTH>(
        rows, [&](int64_t row) { return o.read<P>(s, row); },
        [&](int64_t row, const backward_packs<P> &loaded) {
            auto g = o.gradient(loaded, f), centred = f.centred(loaded.x);
            for_lanes<P::LANES>([&](int k) {
                sums[k].plain += g.at[k];
                sums[k].centred += g.at[k] * centred.at[k];
            });
            if (o.daddend.data)
                o.daddend.write(s, row, round_to<P>(g));
            if (o.dx.data) {
                auto dx = lanewise<P::LANES>([&](int k) { return g.at[k] * f.scale.at[k]; });
                o.dx.write(s, row, round_to<P>(dx));
            }
        });
    if (o.daddend.data)
        o.daddend.zero_rows<P>(s, rows, t.shape.rows);
    if (o.dx.data)
        o.dx.zero_rows<P>(s, rows, t.shape.rows);
    reduce_tile(sums, t, s, partials, finish);
}

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    norm_dx_kernel(backward_operands o, tiling t, store_gradients sums)
{
    constexpr int N = P::LANES;
    strip s = strip_of<P>(t);
    channel_factors<N> f(o.l, s.channel);
    int64_t rows = o.l.valid_rows();
    corrections<N> c(f, sums, s.channel, 1 / (float)rows);
    s.by_rows().walk_down<BACKWARD_DEPTH>(
        0, rows, [&](int64_t row) { return o.read<P>(s, row); },
        [&](int64_t row, const backward_packs<P> &loaded) {
            o.dx.write(s, row, round_to<P>(c.dx(f, o.gradient(loaded, f), f.centred(loaded.x))));
        });
    o.dx.zero_rows<P>(s, rows, t.shape.rows);
}

/* Behind a ReLU, daddend holds the gradient without rounding. The second read takes it in place of
 * dy and y, which moves seven tensors in all instead of eight. */
backward_operands second_read(backward_operands first, image dx)
{
    backward_operands o = {first.l, first.dy, dx, {}};
    if (first.daddend.data && o.l.activation == ACTIVATION_RELU) {
        o.dy = first.daddend;
        o.l.activates = false;
        o.l.addend = {};
    }
    return o;
}

template <class Function>
cudaError_t with_tiling(const kernel_call *call, cuda_target on, Function function)
{
    const tensor &x = call->in[0];
    return with_pack(x.shape.type, has_wide_rows(x) && all_aligned(call), [&](auto p) {
        return function(p, tile_columns(rows_of(x), decltype(p)::LANES, RESIDENT, on));
    });
}

} // namespace

cudaError_t cuda_norm(const kernel_call *call, cuda_target on)
{
    if (tensor_present(&call->out[1]))
        return cuda_norm_with_averages(call, on);
    return with_tiling(call, on, [&](auto p, const tiling &t) {
        return launch(norm_kernel<decltype(p)>, t.grid(), t.threads, on, image_of(call->out[0]),
                      layer_of(call, call->in), t);
    });
}

cudaError_t cuda_norm_backward(const kernel_call *call, cuda_target on)
{
    bool frozen = call->params.norm.frozen;
    image dx = image_of(call->out[0]);
    backward_operands first = {layer_of(call, call->in + 1), image_of(call->in[0]),
                               frozen ? dx : image{}, image_of(call->out[3])};
    store_gradients finish = gradients_of(call);
    return with_tiling(call, on, [&](auto p, const tiling &t) {
        using P = decltype(p);
        TRY_LAUNCH(reduce_columns(norm_sums_kernel<P>, first, t, call->workspace, finish, on));
        if (frozen || !dx.data)
            return cudaSuccess;
        return launch(norm_dx_kernel<P>, t.grid(), t.threads, on, second_read(first, dx), t,
                      finish);
    });
}

size_t cuda_norm_backward_workspace(const kernel_call *call, cuda_target on)
{
    const tensor &dy = call->in[0];
    return columns_workspace<gradient_sums>(rows_of(dy), dy.shape.type, RESIDENT, on);
}

/* BatchNorm with its addend and activation.
 *
 * Forward reads each input once and writes y. Backward needs every channel's sums before any dx, so
 * it reads twice, and computes the activation's input again instead of loading a saved copy. The
 * first read also writes all that does not wait for the sums: daddend, and a frozen layer's dx. */
#include "kernels/cuda/device/common/activation.cuh"
#include "kernels/cuda/device/common/columns.cuh"

namespace
{

/* Factors for eight channels and three rows of three operands in flight take nearly all of the 128
 * registers that this allows. */
constexpr int RESIDENT = 2, BACKWARD_DEPTH = 3;

/* An image as rows of channels. Any may be a slice. */
struct image {
    void *data; /* NULL if it is absent */
    int64_t pitch;

    template <class P> DEVICE P read(const strip &s, int64_t row) const
    {
        return load<P>(data, row * pitch + s.channel);
    }

    template <class P> DEVICE P read_optional(const strip &s, int64_t row) const
    {
        return load_optional<P>(data, row * pitch + s.channel);
    }

    template <class P> DEVICE void write(const strip &s, int64_t row, const P &value) const
    {
        store(data, row * pitch + s.channel, value);
    }

    template <class P> DEVICE void zero_rows(const strip &s, int64_t begin, int64_t end) const
    {
        s.laid_out(s.channel, pitch).zero_rows<P>(data, begin, end);
    }
};

image image_of(const tensor &t)
{
    return {data_of(t), tensor_pitch(&t)};
}

struct layer {
    image x, addend; /* in the backward pass of a ReLU, `addend` is y */
    const void *gamma, *beta, *mean, *variance;
    const pass_header *pass;
    int64_t area;
    float eps;
    bool activates;
    activation_kind activation;

    DEVICE int64_t valid_rows() const
    {
        return pass->valid * area;
    }
};

/* `in` starts at x. */
layer layer_of(const kernel_call *call, const tensor *in)
{
    const norm_params &p = call->params.norm;
    return {image_of(in[0]), image_of(in[5]), in[1].data,  in[2].data,
            in[3].data,      in[4].data,      call->pass,  shape_area(&in[0].shape),
            (float)p.eps,    p.activates,     p.activation};
}

template <int N> struct channel_factors {
    floats<N> mean, inverse_deviation, scale, beta;

    DEVICE channel_factors(const layer &l, int channel)
    {
        floats<N> gamma = load<floats<N>>(l.gamma, channel);
        floats<N> variance = load<floats<N>>(l.variance, channel);
        mean = load<floats<N>>(l.mean, channel);
        beta = load<floats<N>>(l.beta, channel);
        inverse_deviation = lanewise<N>([&](int k) { return rsqrtf(variance.at[k] + l.eps); });
        scale = lanewise<N>([&](int k) { return gamma.at[k] * inverse_deviation.at[k]; });
    }

    template <class P> DEVICE floats<N> centred(const P &loaded) const
    {
        floats<N> x = widen(loaded);
        return lanewise<N>([&](int k) { return x.at[k] - mean.at[k]; });
    }

    /* The fused multiply-add is spelled out so that forward and backward round alike, and agree on
     * which side of a ReLU's kink each value lies. */
    template <class P> DEVICE floats<N> before_activation(const P &x, const P &addend) const
    {
        floats<N> c = centred(x), a = widen(addend);
        return lanewise<N>([&](int k) { return fmaf(c.at[k], scale.at[k], beta.at[k]) + a.at[k]; });
    }
};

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

/* Of the gradient g, and of g (x - mean). */
struct gradient_sums {
    float plain, centred;
};

DEVICE gradient_sums merge(const gradient_sums &a, const gradient_sums &b)
{
    return {a.plain + b.plain, a.centred + b.centred};
}

struct store_gradients {
    float *dgamma, *dbeta;
    const float *variance;
    float eps;

    DEVICE void operator()(int64_t c, const gradient_sums &total) const
    {
        dgamma[c] = total.centred * rsqrtf(variance[c] + eps);
        dbeta[c] = total.plain;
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
    norm_dx_kernel(backward_operands o, tiling t, const float *dgamma, const float *dbeta)
{
    constexpr int N = P::LANES;
    strip s = strip_of<P>(t);
    channel_factors<N> f(o.l, s.channel);
    int64_t rows = o.l.valid_rows();
    floats<N> offset = load<floats<N>>(dbeta, s.channel);
    floats<N> slope = load<floats<N>>(dgamma, s.channel);
    float each = 1 / (float)rows;
    for_lanes<N>([&](int k) {
        offset.at[k] *= each;
        slope.at[k] *= each * f.inverse_deviation.at[k];
    });
    s.by_rows().walk_down<BACKWARD_DEPTH>(
        0, rows, [&](int64_t row) { return o.read<P>(s, row); },
        [&](int64_t row, const backward_packs<P> &loaded) {
            floats<N> g = o.gradient(loaded, f), centred = f.centred(loaded.x);
            floats<N> dx = lanewise<N>([&](int k) {
                return (g.at[k] - offset.at[k] - centred.at[k] * slope.at[k]) * f.scale.at[k];
            });
            o.dx.write(s, row, round_to<P>(dx));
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
    store_gradients finish = {(float *)call->out[1].data, (float *)call->out[2].data,
                              (const float *)first.l.variance, first.l.eps};
    return with_tiling(call, on, [&](auto p, const tiling &t) {
        using P = decltype(p);
        TRY_LAUNCH(reduce_columns(norm_sums_kernel<P>, first, t, call->workspace, finish, on));
        if (frozen || !dx.data)
            return cudaSuccess;
        return launch(norm_dx_kernel<P>, t.grid(), t.threads, on, second_read(first, dx), t,
                      finish.dgamma, finish.dbeta);
    });
}

size_t cuda_norm_backward_workspace(const kernel_call *call, cuda_target on)
{
    const tensor &dy = call->in[0];
    return columns_workspace<gradient_sums>(rows_of(dy), dy.shape.type, RESIDENT, on);
}

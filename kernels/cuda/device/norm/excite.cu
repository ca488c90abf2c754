/* BatchNorm with squeeze-and-excitation. Each block stays within one sample, and each kernel reads
 * its images once. */
#include "kernels/cuda/device/common/any_type.cuh"
#include "kernels/cuda/device/common/norm.cuh"

namespace
{

/* Five sums for each of eight channels leave registers for two rows in flight. */
constexpr int RESIDENT = 2, BACKWARD_DEPTH = 2;

/* A thread's rows of its sample, numbered through the whole pass. */
DEVICE strip sample_rows(const strip &s, const layer &l)
{
    return s.laid_out(s.group * l.area, 1);
}

/* Those of them that count. */
DEVICE int64_t valid_area(const strip &s, const layer &l)
{
    return s.group < l.pass->valid ? l.area : 0;
}

template <class P> DEVICE void zero_padding(const image &to, const strip &s, const layer &l)
{
    int64_t first = s.group * l.area;
    to.zero_rows<P>(s, first + valid_area(s, l), first + l.area);
}

struct forward_operands {
    layer l;
    image y;
};

struct store_average {
    any_tensor averages;
    float share;

    DEVICE void operator()(int64_t column, float total) const
    {
        averages.set(column, total * share);
    }
};

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    average_kernel(forward_operands o, tiling t, float *partials, store_average finish)
{
    strip s = strip_of<P>(t);
    channel_factors<P::LANES> f(o.l, s.channel);
    float sums[P::LANES] = {};
    sample_rows(s, o.l).walk_down(
        0, valid_area(s, o.l), [&](int64_t row) { return o.l.x.read<P>(s, row); },
        [&](int64_t row, const P &x) {
            auto y = f.before_activation(x, P{});
            y = o.l.activates ? activate(o.l.activation, y) : y;
            for_lanes<P::LANES>([&](int k) { sums[k] += y.at[k]; });
            o.y.write(s, row, round_to<P>(y));
        });
    zero_padding<P>(o.y, s, o.l);
    reduce_tile(sums, t, s, partials, finish);
}

struct backward_operands {
    layer l;
    image dz;

    template <class P> DEVICE pack_pair<P> read(const strip &s, int64_t row) const
    {
        return {dz.read<P>(s, row), l.x.read<P>(s, row)};
    }
};

struct responses {
    float dfactor;
    gradient_sums of_dz, of_one;
};

DEVICE responses merge(const responses &a, const responses &b)
{
    return {a.dfactor + b.dfactor, merge(a.of_dz, b.of_dz), merge(a.of_one, b.of_one)};
}

struct store_responses {
    any_tensor dfactors;
    float *sums;
    divider<int64_t> channels;

    DEVICE void operator()(int64_t column, const responses &total) const
    {
        int64_t pitch = channels.divisor;
        float *own = sums + channels.quotient(column) * EXCITE_SUM_COUNT * pitch +
                     channels.remainder(column);
        dfactors.set(column, total.dfactor);
        own[EXCITE_DZ_S * pitch] = total.of_dz.plain;
        own[EXCITE_DZ_S_C * pitch] = total.of_dz.centred;
        own[EXCITE_S * pitch] = total.of_one.plain;
        own[EXCITE_S_C * pitch] = total.of_one.centred;
    }
};

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    response_kernel(backward_operands o, tiling t, responses *partials, store_responses finish)
{
    constexpr int N = P::LANES;
    strip s = strip_of<P>(t);
    channel_factors<N> f(o.l, s.channel);
    responses sums[N] = {};
    sample_rows(s, o.l).walk_down<BACKWARD_DEPTH>(
        0, valid_area(s, o.l), [&](int64_t row) { return o.read<P>(s, row); },
        [&](int64_t, const pack_pair<P> &loaded) {
            floats<N> dz = widen(loaded.first), c = f.centred(loaded.second),
                      v = f.before_activation(loaded.second, P{});
            for_lanes<N>([&](int k) {
                response r =
                    o.l.activates ? respond(o.l.activation, v.at[k]) : response{v.at[k], 1};
                float g = dz.at[k] * r.slope;
                sums[k] = merge(
                    sums[k], {dz.at[k] * r.value, {g, g * c.at[k]}, {r.slope, r.slope * c.at[k]}});
            });
        });
    reduce_tile(sums, t, s, partials, finish);
}

/* dy = dz * factors + daverages * share. */
struct excitation {
    any_tensor factors, daverages;
    float share;
};

/* A row here is a sample, and one block takes whole columns. */
__global__ void __launch_bounds__(BLOCK)
    totals_kernel(excitation e, const float *sums, const pass_header *pass, tiling t,
                  store_gradients finish)
{
    strip s = strip_of<floats<1>>(t);
    gradient_sums total[1] = {};
    s.by_rows().walk_down(
        0, pass->valid,
        [&](int64_t n) {
            const float *own = sums + s.element(n * EXCITE_SUM_COUNT);
            float factor = e.factors.get(s.element(n));
            float shift = e.daverages.data ? e.daverages.get(s.element(n)) * e.share : 0;
            return gradient_sums{
                factor * own[EXCITE_DZ_S * s.channels] + shift * own[EXCITE_S * s.channels],
                factor * own[EXCITE_DZ_S_C * s.channels] + shift * own[EXCITE_S_C * s.channels]};
        },
        [&](int64_t, const gradient_sums &part) { total[0] = merge(total[0], part); });
    reduce_tile(total, t, s, (gradient_sums *)nullptr, finish);
}

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    squeeze_kernel(backward_operands o, excitation e, image dx, tiling t, store_gradients sums,
                   bool frozen)
{
    constexpr int N = P::LANES;
    strip s = strip_of<P>(t);
    channel_factors<N> f(o.l, s.channel);
    corrections<N> c(f, sums, s.channel, frozen ? 0 : 1 / (float)o.l.valid_rows());
    int64_t column = s.group * s.channels + s.channel;
    floats<N> factor = widen(load<P>(e.factors.data, column));
    floats<N> shift = widen(load_optional<P>(e.daverages.data, column));
    for_lanes<N>([&](int k) { shift.at[k] *= e.share; });
    sample_rows(s, o.l).walk_down<BACKWARD_DEPTH>(
        0, valid_area(s, o.l), [&](int64_t row) { return o.read<P>(s, row); },
        [&](int64_t row, const pack_pair<P> &loaded) {
            floats<N> g = widen(loaded.first);
            for_lanes<N>([&](int k) { g.at[k] = fmaf(g.at[k], factor.at[k], shift.at[k]); });
            if (o.l.activates)
                g = gradient_from_input(o.l.activation, g, f.before_activation(loaded.second, P{}));
            dx.write(s, row, round_to<P>(c.dx(f, g, f.centred(loaded.second))));
        });
    zero_padding<P>(dx, s, o.l);
}

float share_of(const tensor &image)
{
    return 1 / (float)shape_area(&image.shape);
}

template <class Function>
cudaError_t with_tiling(const kernel_call *call, cuda_target on, Function function)
{
    const tensor &x = call->in[0];
    return with_pack(x.shape.type, has_wide_rows(x) && all_aligned(call), [&](auto p) {
        return function(p, tile_columns(samples_of(x), decltype(p)::LANES, RESIDENT, on));
    });
}

backward_operands backward_operands_of(const kernel_call *call)
{
    backward_operands o = {layer_of(call, call->in + 1), image_of(call->in[0])};
    o.l.addend = {};
    return o;
}

} // namespace

cudaError_t cuda_norm_with_averages(const kernel_call *call, cuda_target on)
{
    forward_operands o = {layer_of(call, call->in), image_of(call->out[0])};
    store_average finish = {any_of(call->out[1]), share_of(call->in[0])};
    return with_tiling(call, on, [&](auto p, const tiling &t) {
        return reduce_columns(average_kernel<decltype(p)>, o, t, call->workspace, finish, on);
    });
}

size_t cuda_norm_workspace(const kernel_call *call, cuda_target on)
{
    const tensor &x = call->in[0];
    return tensor_present(&call->out[1])
               ? columns_workspace<float>(samples_of(x), x.shape.type, RESIDENT, on)
               : 0;
}

cudaError_t cuda_excite_backward(const kernel_call *call, cuda_target on)
{
    store_responses finish = {any_of(call->out[0]), (float *)call->out[1].data,
                              divider<int64_t>::by(call->in[0].shape.dims[AXIS_C])};
    return with_tiling(call, on, [&](auto p, const tiling &t) {
        return reduce_columns(response_kernel<decltype(p)>, backward_operands_of(call), t,
                              call->workspace, finish, on);
    });
}

size_t cuda_excite_backward_workspace(const kernel_call *call, cuda_target on)
{
    const tensor &dz = call->in[0];
    return columns_workspace<responses>(samples_of(dz), dz.shape.type, RESIDENT, on);
}

cudaError_t cuda_squeeze_backward(const kernel_call *call, cuda_target on)
{
    const tensor *in = call->in;
    excitation e = {any_of(in[6]), any_of(in[8]), share_of(in[0])};
    /* With no room for more, a column has one part. */
    tiling samples = tile_columns(rows_of(in[6]), 1, 0, on);
    TRY_LAUNCH(launch(totals_kernel, samples.grid(), samples.threads, on, e,
                      (const float *)in[7].data, call->pass, samples, gradients_of(call)));
    if (!tensor_present(&call->out[0]))
        return cudaSuccess;
    return with_tiling(call, on, [&](auto p, const tiling &t) {
        return launch(squeeze_kernel<decltype(p)>, t.grid(), t.threads, on,
                      backward_operands_of(call), e, image_of(call->out[0]), t, gradients_of(call),
                      call->params.norm.frozen);
    });
}

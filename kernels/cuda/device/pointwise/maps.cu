/* KERNEL_MAP and its gradient, the gradient of a maximum, softmax, and reshaping. */
#include "kernels/cuda/device/common/any_type.cuh"
#include "kernels/cuda/device/common/map.cuh"
#include "kernels/cuda/device/common/reduce.cuh"
#include "kernels/math/map.h"

namespace
{

struct valid_part {
    const pass_header *pass;
    int64_t sample_size;

    DEVICE int64_t end() const
    {
        return pass->valid * sample_size;
    }
};

valid_part valid_of(const kernel_call *call)
{
    return {call->pass, shape_sample_count(&call->in[0].shape)};
}

/* Either direction, in every form but FORM_POWER. */
struct map_op {
    void *out;
    const void *in, *saved;
    valid_part valid;
    map_rule rule;
    bool backward;

    template <class P> DEVICE pack_pair<P> read(int64_t i) const
    {
        return {load<P>(in, i), load_optional<P>(saved, i)};
    }

    template <int N>
    DEVICE floats<N> compute(map_form form, const floats<N> &u, const floats<N> &v) const
    {
        if (backward)
            return lanewise<N>([&](int k) { return map_gradient(form, &rule, u.at[k], v.at[k]); });
        return lanewise<N>([&](int k) { return map_apply(form, &rule, u.at[k]); });
    }

    template <class P> DEVICE void write(int64_t i, const pack_pair<P> &loaded) const
    {
        auto u = widen(loaded.first), v = widen(loaded.second);
        auto result = rule.form == FORM_TANH    ? compute(FORM_TANH, u, v)
                      : rule.form == FORM_LEAKY ? compute(FORM_LEAKY, u, v)
                      : rule.form == FORM_LINE  ? compute(FORM_LINE, u, v)
                                                : compute(FORM_SQUARE, u, v);
        int lanes = (int)max_i64(min_i64(valid.end() - i, P::LANES), 0);
        store_lanes<P>(out, i, [&](int k) { return k < lanes ? result.at[k] : 0; });
    }
};

/* Apart, since powf is too long to unroll. `saved` is absent in the forward direction. */
__global__ void __launch_bounds__(BLOCK)
    power_kernel(any_tensor out, any_tensor in, any_tensor saved, map_rule rule, valid_part valid,
                 int64_t count)
{
    int64_t i = thread_in_grid();
    if (i >= count)
        return;
    float result = 0;
    if (i < valid.end())
        result = saved.data ? map_gradient(FORM_POWER, &rule, in.get(i), saved.get(i))
                            : map_apply(FORM_POWER, &rule, in.get(i));
    out.set(i, result);
}

__global__ void __launch_bounds__(BLOCK)
    max_backward_kernel(any_tensor da, any_tensor db, any_tensor dy, any_tensor a, any_tensor b,
                        int64_t count)
{
    int64_t i = thread_in_grid();
    if (i >= count)
        return;
    float gradient = dy.get(i);
    bool first = max_takes_first(a.get(i), b.get(i));
    if (da.data)
        da.set(i, first ? gradient : 0);
    if (db.data)
        db.set(i, first ? 0 : gradient);
}

/* A warp for each pixel. All reads but the first come from L1. `y` is absent in the forward
 * direction. */
__global__ void __launch_bounds__(BLOCK)
    softmax_kernel(any_tensor out, any_tensor in, any_tensor y, int64_t pixels, int64_t channels)
{
    int64_t pixel = thread_in_grid() / WARP;
    if (pixel >= pixels)
        return;
    auto for_channels = [&](auto use) {
#pragma unroll 1
        for (int64_t i = pixel * channels + threadIdx.x % WARP; i < (pixel + 1) * channels;
             i += WARP)
            use(i, in.get(i));
    };
    float top = -INFINITY, sum = 0;
    if (y.data) {
        for_channels([&](int64_t i, float dy) { sum += dy * y.get(i); });
        sum = warp_reduce(sum);
        for_channels([&](int64_t i, float dy) { out.set(i, (dy - sum) * y.get(i)); });
        return;
    }
    for_channels([&](int64_t, float x) { top = fmaxf(top, x); });
    top = warp_reduce(largest{top}).value;
    for_channels([&](int64_t, float x) { sum += expf(x - top); });
    float each = 1 / warp_reduce(sum);
    for_channels([&](int64_t i, float x) { out.set(i, expf(x - top) * each); });
}

struct reshaping {
    divider<int64_t> sample_size;
    divider<int> y_channels, x_area;
    int y_area, x_channels;
};

/* A thread for each value of y, so that the writes are the unbroken runs. */
__global__ void __launch_bounds__(BLOCK)
    reshape_kernel(any_tensor y, any_tensor x, reshaping r, valid_part valid, int64_t count)
{
    int64_t i = thread_in_grid();
    if (i >= count)
        return;
    int to = (int)r.sample_size.remainder(i);
    int planar = r.y_channels.remainder(to) * r.y_area + r.y_channels.quotient(to);
    int from = r.x_area.remainder(planar) * r.x_channels + r.x_area.quotient(planar);
    y.set(i, i < valid.end() ? x.get(i - to + from) : 0);
}

} // namespace

cudaError_t cuda_map(const kernel_call *call, cuda_target on)
{
    const tensor &in = call->in[0], &saved = call->in[1], &out = call->out[0];
    map_rule rule = map_rule_of(&call->params.map);
    int64_t count = shape_count(&in.shape);
    if (rule.form == FORM_POWER && is_activation_type(in.shape.type))
        return launch_threads(power_kernel, count, on, any_of(out), any_of(in), any_of(saved), rule,
                              valid_of(call), count);
    map_op op = {out.data,       in.data, data_of(saved),
                 valid_of(call), rule,    call->kind == KERNEL_MAP_BACKWARD};
    return map_activations(op, out, all_aligned(call), on);
}

cudaError_t cuda_max_backward(const kernel_call *call, cuda_target on)
{
    const tensor *in = call->in;
    if (!is_activation_type(in[0].shape.type))
        return cudaErrorNotSupported;
    int64_t count = shape_count(&in[0].shape);
    return launch_threads(max_backward_kernel, count, on, any_of(call->out[0]),
                          any_of(call->out[1]), any_of(in[0]), any_of(in[1]), any_of(in[2]), count);
}

cudaError_t cuda_softmax(const kernel_call *call, cuda_target on)
{
    const tensor &in = call->in[0];
    if (!is_activation_type(in.shape.type))
        return cudaErrorNotSupported;
    int64_t pixels = in.shape.dims[AXIS_N] * shape_area(&in.shape);
    return launch_threads(softmax_kernel, pixels * WARP, on, any_of(call->out[0]), any_of(in),
                          any_of(call->in[1]), pixels, in.shape.dims[AXIS_C]);
}

cudaError_t cuda_reshape(const kernel_call *call, cuda_target on)
{
    const tensor_shape &x = call->in[0].shape, &y = call->out[0].shape;
    if (!is_activation_type(y.type) || !(is_activation_type(x.type) || x.type == DTYPE_I32))
        return cudaErrorNotSupported;
    reshaping r = {divider<int64_t>::by(shape_sample_count(&x)), divider<int>::by(y.dims[AXIS_C]),
                   divider<int>::by(shape_area(&x)), (int)shape_area(&y), (int)x.dims[AXIS_C]};
    return launch_threads(reshape_kernel, shape_count(&x), on, any_of(call->out[0]),
                          any_of(call->in[0]), r, valid_of(call), shape_count(&x));
}

/* Operations on activations that read each input once and write each output once. */
#include "kernels/cuda/device/common/map.cuh"
#include "kernels/math/activation.h"
#include "kernels/math/dropout.h"
#include "kernels/math/map.h"

namespace
{

/* Packs run across pixels, so three channels are stored as widely as any other number. */
struct normalize_op {
    void *y;
    const void *pixels;
    const pass_header *pass;
    int64_t sample_size;
    divider<int64_t> channels;
    float mean[3], scale[3];

    template <class P> DEVICE auto read(int64_t i) const
    {
        return load<pack<uint8_t, P::LANES>>(pixels, i);
    }

    template <class P, class Bytes> DEVICE void write(int64_t i, const Bytes &bytes) const
    {
        auto x = widen(bytes);
        int valid = (int)max_i64(min_i64(pass->valid * sample_size - i, P::LANES), 0);
        int c = (int)channels.remainder(i);
        store_lanes<P>(y, i, [&](int k) {
            float value = (x.at[k] - choose(mean, c)) * choose(scale, c);
            c = c + 1 == (int)channels.divisor ? 0 : c + 1;
            return k < valid ? value : 0;
        });
    }

    /* An index that is not constant would move the array to local memory. */
    static DEVICE float choose(const float (&of)[3], int c)
    {
        float first = of[0], second = of[1], third = of[2];
        return c == 0 ? first : c == 1 ? second : third;
    }
};

template <class To, class From> struct convert_op {
    void *y;
    const void *x;

    template <class P> DEVICE auto read(int64_t i) const
    {
        return load<pack<From, P::LANES>>(x, i);
    }

    template <class P> DEVICE void write(int64_t i, const pack<From, P::LANES> &loaded) const
    {
        store(y, i, round_to<pack<To, P::LANES>>(widen(loaded)));
    }
};

struct dropout_op {
    void *y;
    const void *x;
    const pass_header *pass;
    dropout_params params;
    divider<int64_t> sample_size;
    float rate, scale;
    uint32_t mask; /* from the host: working it out here spills registers under CUDA 12 */

    template <class P> DEVICE P read(int64_t i) const
    {
        return load<P>(x, i);
    }

    template <class P> DEVICE void write(int64_t i, const P &loaded) const
    {
        auto v = widen(loaded);
        uint64_t key = dropout_sample_key(&params, pass, sample_size.quotient(i));
        uint32_t element = (uint32_t)sample_size.remainder(i);
        store_lanes<P>(y, i, [&](int k) {
            return dropout_keeps(key, (element + k) & mask, rate) ? v.at[k] * scale : 0;
        });
    }
};

/* With REPEATS, b has one row of channels for each run of `period` elements, and comes from cache.
 */
template <bool REPEATS> struct binary_op {
    void *y;
    const void *a, *b;
    kernel_kind kind;
    divider<int64_t> period, channels;

    template <class P> DEVICE pack_pair<P> read(int64_t i) const
    {
        int64_t j = REPEATS ? period.quotient(i) * channels.divisor + channels.remainder(i) : i;
        return {load<P>(a, i), load<P>(b, j)};
    }

    template <class P> DEVICE void write(int64_t i, const pack_pair<P> &loaded) const
    {
        auto u = widen(loaded.first), v = widen(loaded.second);
        if (!REPEATS && kind == KERNEL_MAX)
            store_lanes<P>(
                y, i, [&](int k) { return max_takes_first(u.at[k], v.at[k]) ? u.at[k] : v.at[k]; });
        else
            store_lanes<P>(y, i, [&](int k) {
                return kind == KERNEL_MUL ? u.at[k] * v.at[k] : u.at[k] + v.at[k];
            });
    }
};

struct bias_op {
    slice y;
    const void *bias; /* or NULL */
    bool rectifies;
    divider<int64_t> channels;

    template <class P> struct operands {
        P y, bias;
        int64_t place;
    };

    template <class P> DEVICE operands<P> read(int64_t i) const
    {
        int64_t place = y.place(i, channels.quotient(i));
        return {load<P>(y.data, place), load_optional<P>(bias, channels.remainder(i)), place};
    }

    template <class P> DEVICE void write(int64_t, const operands<P> &loaded) const
    {
        auto u = widen(loaded.y), v = widen(loaded.bias);
        store_lanes<P>(y.data, loaded.place, [&](int k) {
            float sum = u.at[k] + v.at[k];
            return rectifies ? relu(sum) : sum;
        });
    }
};

template <class To, class From> cudaError_t convert(const kernel_call *call, cuda_target on)
{
    return launch_map<wide<float>>(convert_op<To, From>{call->out[0].data, call->in[0].data},
                                   shape_count(&call->out[0].shape), all_aligned(call), on);
}

} // namespace

cudaError_t cuda_normalize(const kernel_call *call, cuda_target on)
{
    if (tensor_present(&call->in[1]))
        return cuda_normalize_by_image(call, on);
    const tensor &x = call->in[0], &y = call->out[0];
    const normalize_params &p = call->params.normalize;
    int64_t channels = x.shape.dims[AXIS_C];
    if (x.shape.type != DTYPE_U8 || channels > (int64_t)COUNT_OF(p.mean))
        return cudaErrorNotSupported;
    normalize_op op = {
        y.data, x.data, call->pass, shape_sample_count(&x.shape), divider<int64_t>::by(channels),
        {},     {}};
    for (int c = 0; c < channels; c++) {
        op.mean[c] = p.mean[c];
        op.scale[c] = 1 / p.std[c];
    }
    return map_activations(op, y, all_aligned(call), on);
}

cudaError_t cuda_convert(const kernel_call *call, cuda_target on)
{
    dtype from = call->in[0].shape.type, to = call->out[0].shape.type;
    if (from == DTYPE_F32 && to == DTYPE_BF16)
        return convert<__nv_bfloat16, float>(call, on);
    if (from == DTYPE_F32 && to == DTYPE_F16)
        return convert<__half, float>(call, on);
    if (from == DTYPE_BF16 && to == DTYPE_F32)
        return convert<float, __nv_bfloat16>(call, on);
    if (from == DTYPE_F16 && to == DTYPE_F32)
        return convert<float, __half>(call, on);
    return cudaErrorNotSupported;
}

cudaError_t cuda_dropout(const kernel_call *call, cuda_target on)
{
    const tensor &y = call->out[0];
    const dropout_params &p = call->params.dropout;
    int64_t size = shape_sample_count(&y.shape);
    dropout_op op = {y.data,
                     call->in[0].data,
                     call->pass,
                     p,
                     divider<int64_t>::by(size),
                     (float)p.rate,
                     (float)(1 / (1 - p.rate)),
                     dropout_element_mask(&p)};
    return map_activations(op, y, all_aligned(call) && size % wide_lanes(y.shape.type) == 0, on);
}

cudaError_t cuda_binary(const kernel_call *call, cuda_target on)
{
    const tensor &a = call->in[0], &b = call->in[1], &y = call->out[0];
    if (shape_count(&b.shape) != shape_count(&a.shape)) {
        binary_op<true> op = {y.data,
                              a.data,
                              b.data,
                              call->kind,
                              divider<int64_t>::by(shape_sample_count(&a.shape)),
                              divider<int64_t>::by(y.shape.dims[AXIS_C])};
        return map_activations(op, y, has_wide_rows(y) && all_aligned(call), on);
    }
    binary_op<false> op = {y.data, a.data, b.data, call->kind, {}, {}};
    return map_activations(op, y, all_aligned(call), on);
}

cudaError_t cuda_add_bias(const tensor *y, const tensor *bias, bool relu, cuda_target on)
{
    tensor added = bias ? *bias : tensor{};
    if (!tensor_present(&added) && !relu)
        return cudaSuccess;
    bias_op op = {slice_of(*y), data_of(added), relu, divider<int64_t>::by(y->shape.dims[AXIS_C])};
    return map_activations(op, *y, has_wide_rows(*y) && is_aligned(*y) && is_aligned(added), on);
}

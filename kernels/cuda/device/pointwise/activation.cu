/* Activations, and the masks that stand for a ReLU's output. */
#include "kernels/cuda/device/common/activation.cuh"
#include "kernels/cuda/device/common/map.cuh"
#include "kernels/slices.h"

namespace
{

constexpr int BYTE_BITS = 8;

/* Gives the pixel of an element's number. A call without slices has no use for it, and then spends
 * nothing on it. */
template <bool SLICED> struct pixels {
    divider<int64_t> channels;

    DEVICE int64_t of(int64_t i) const
    {
        return SLICED ? channels.quotient(i) : 0;
    }
};

divider<int64_t> channels_of(const tensor &t)
{
    return divider<int64_t>::by(t.shape.dims[AXIS_C]);
}

template <bool SLICED> struct forward_op {
    slice y;
    const void *x;
    pixels<SLICED> pixel;
    activation_kind kind;

    template <class P> struct placed {
        P x;
        int64_t place;
    };

    /* With the place worked out beside the store, nvcc splits that store into four. */
    template <class P> DEVICE placed<P> read(int64_t i) const
    {
        return {load<P>(x, i), y.place(i, pixel.of(i))};
    }

    template <class P> DEVICE void write(int64_t i, const placed<P> &loaded) const
    {
        store(y.data, SLICED ? loaded.place : i, round_to<P>(activate(kind, widen(loaded.x))));
    }
};

template <bool SLICED> struct backward_op {
    void *dx;
    slice dy, saved;
    pixels<SLICED> pixel;
    activation_kind kind;

    template <class P> DEVICE pack_pair<P> read(int64_t i) const
    {
        int64_t at = pixel.of(i);
        return {load<P>(dy.data, dy.place(i, at)), load<P>(saved.data, saved.place(i, at))};
    }

    /* A ReLU's output is positive where its input is, so it can stand for it. */
    template <class P> DEVICE void write(int64_t i, const pack_pair<P> &loaded) const
    {
        auto g = widen(loaded.first), v = widen(loaded.second);
        if (kind == ACTIVATION_SIGMOID)
            store_lanes<P>(dx, i, [&](int k) { return sigmoid_gradient(g.at[k], v.at[k]); });
        else
            store(dx, i, round_to<P>(gradient_from_input(kind, g, v)));
    }
};

/* A pack's bits all lie in one byte. */
struct masked_backward_op {
    void *dx;
    slice dy;
    const uint8_t *mask;
    divider<int64_t> channels;
    int64_t spare_bits; /* of each pixel */

    template <class P> struct masked {
        P dy;
        uint32_t byte, shift;
    };

    template <class P> DEVICE masked<P> read(int64_t i) const
    {
        int64_t pixel = channels.quotient(i);
        uint64_t bit = i + pixel * spare_bits;
        return {load<P>(dy.data, dy.place(i, pixel)), mask[bit / BYTE_BITS],
                (uint32_t)bit % BYTE_BITS};
    }

    template <class P> DEVICE void write(int64_t i, const masked<P> &loaded) const
    {
        auto g = widen(loaded.dy);
        uint32_t bits = loaded.byte >> loaded.shift;
        store_lanes<P>(dx, i, [&](int k) { return bits >> k & 1 ? g.at[k] : 0; });
    }
};

/* Counts the mask's bytes. A thread loads a byte's channels in packs of Y, so a warp's loads
 * together cover one unbroken run, and its stores another. */
template <class Y> struct mask_op {
    static constexpr int PACKS = BYTE_BITS / Y::LANES;

    uint8_t *mask;
    const void *y;
    divider<int64_t> pixel_bytes;
    int64_t channels, pitch;

    /* Past the last channel they are zeros, which give the spare bits. */
    struct values {
        Y at[PACKS];
    };

    template <class> DEVICE values read(int64_t i) const
    {
        int64_t channel = pixel_bytes.remainder(i) * BYTE_BITS;
        int64_t start = pixel_bytes.quotient(i) * pitch + channel;
        int count = (int)min_i64(channels - channel, BYTE_BITS);
        values v = {};
        for_lanes<PACKS>([&](int j) {
            int first = j * Y::LANES;
            if (first < count)
                v.at[j] = load<Y>(y, start + first);
        });
        return v;
    }

    template <class> DEVICE void write(int64_t i, const values &loaded) const
    {
        uint32_t bits = 0;
        for_lanes<PACKS>([&](int j) {
            auto v = widen(loaded.at[j]);
            for_lanes<Y::LANES>(
                [&](int k) { bits |= v.at[k] <= 0 ? 0 : 1U << (j * Y::LANES + k); });
        });
        mask[i] = (uint8_t)bits;
    }
};

template <class Y> __global__ void __launch_bounds__(BLOCK) mask_kernel(mask_op<Y> op, int64_t end)
{
    map_block<pack<uint8_t, 1>>(op, 0, blockIdx.x, end);
}

/* Whether wide packs stay within pixels, and are aligned in each. */
bool has_wide_pixels(const kernel_call *call)
{
    return has_wide_rows(call->in[0]) && all_aligned(call);
}

template <bool SLICED> cudaError_t forward(const kernel_call *call, cuda_target on)
{
    const tensor &y = call->out[0];
    forward_op<SLICED> op = {
        slice_of(y), call->in[0].data, {channels_of(y)}, call->params.activation};
    return map_activations(op, y, SLICED ? has_wide_pixels(call) : all_aligned(call), on);
}

template <bool SLICED> cudaError_t backward(const kernel_call *call, cuda_target on)
{
    const tensor &dx = call->out[0];
    backward_op<SLICED> op = {dx.data,
                              slice_of(call->in[0]),
                              slice_of(call->in[1]),
                              {channels_of(dx)},
                              call->params.activation};
    return map_activations(op, dx, SLICED ? has_wide_pixels(call) : all_aligned(call), on);
}

cudaError_t masked_backward(const kernel_call *call, cuda_target on)
{
    const tensor &dx = call->out[0], &mask = call->in[1];
    masked_backward_op op = {dx.data, slice_of(call->in[0]), (const uint8_t *)mask.data,
                             channels_of(dx),
                             tensor_pitch(&mask) * BYTE_BITS - dx.shape.dims[AXIS_C]};
    return map_activations(op, dx, has_wide_pixels(call), on);
}

} // namespace

cudaError_t cuda_activation(const kernel_call *call, cuda_target on)
{
    return call_is_dense(call) ? forward<false>(call, on) : forward<true>(call, on);
}

cudaError_t cuda_activation_backward(const kernel_call *call, cuda_target on)
{
    if (call->in[1].shape.type == DTYPE_U8)
        return masked_backward(call, on);
    return call_is_dense(call) ? backward<false>(call, on) : backward<true>(call, on);
}

cudaError_t cuda_relu_mask(const kernel_call *call, cuda_target on)
{
    const tensor &y = call->in[0], &mask = call->out[0];
    int64_t count = shape_count(&mask.shape);
    return with_pack(y.shape.type, has_wide_pixels(call), [&](auto p) {
        using Y = decltype(p);
        mask_op<Y> op = {(uint8_t *)mask.data, y.data, channels_of(mask), y.shape.dims[AXIS_C],
                         tensor_pitch(&y)};
        return launch(mask_kernel<Y>, (unsigned)ceil_div(count, MAP_BLOCK_PACKS),
                      threads_for(count), on, op, count);
    });
}

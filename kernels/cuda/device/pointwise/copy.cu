/* Copies between ranges of channels. They move bits, so only an element's size matters. */
#include "kernels/cuda/device/common/batch.cuh"

namespace
{

/* Counts the elements that are copied, so no thread is spent on the other channels. */
struct copy_op {
    void *y;
    const void *x;
    divider<int64_t> count;
    int64_t from, to, x_skips, y_skips;

    template <class P> struct move {
        P values;
        int64_t destination;
    };

    template <class P> DEVICE move<P> read(int64_t i) const
    {
        int64_t row = count.quotient(i);
        return {load<P>(x, i + from + row * x_skips), i + to + row * y_skips};
    }

    /* Given the sum itself as its index, nvcc splits this store into four. */
    template <class P> DEVICE void write(int64_t, const move<P> &m) const
    {
        store(y, m.destination, m.values);
    }
};

using copies = map_batch<copy_op, MOST_COPIES>;

template <class P> __global__ void __launch_bounds__(BLOCK) copy_kernel(const copies batch)
{
    int i = batch.own();
    const copy_op op = batch.operands[i];
    batch.shares[i].run<P>(op);
}

template <class P> cudaError_t copy(const kernel_call *calls, int count, cuda_target on)
{
    copies batch = {};
    for (const kernel_call *call = calls; call < calls + count; call++) {
        const tensor &x = call->in[0], &y = call->out[0];
        const copy_params &p = call->params.copy;
        int64_t x_channels = x.shape.dims[AXIS_C], y_channels = y.shape.dims[AXIS_C];
        int64_t edges = p.from | p.to | p.count | x_channels | y_channels;
        batch.add<P>({y.data, x.data, divider<int64_t>::by(p.count), p.from, p.to,
                      x_channels - p.count, y_channels - p.count},
                     shape_count(&x.shape) / x_channels * p.count,
                     all_aligned(call) && edges % P::LANES == 0);
    }
    return launch(copy_kernel<P>, batch.blocks, batch.threads, on, batch);
}

} // namespace

cudaError_t cuda_copy_batch(const kernel_call *calls, int count, cuda_target on)
{
    dtype type = calls->out[0].shape.type;
    if (dtype_is_narrow(type))
        return copy<wide<uint16_t>>(calls, count, on);
    return type == DTYPE_F32 ? copy<wide<uint32_t>>(calls, count, on) : cudaErrorNotSupported;
}

cudaError_t cuda_copy_channels(const kernel_call *call, cuda_target on)
{
    return cuda_copy_batch(call, 1, on);
}

/* Normalization with a mean for each pixel. Every sample reads the one mean image, so it comes
 * from the cache, and the pixels and the result move as widely as without it. */
#include "kernels/cuda/device/common/map.cuh"
#include "kernels/math/normalize.h"

namespace
{

struct mean_image_op {
    void *y;
    const void *pixels;
    const float *image;
    const pass_header *pass;
    mean_geometry geometry;
    divider<int64_t> row_size, rows;
    divider<int> channels;
    float mean[3], scale[3];

    template <class P> DEVICE auto read(int64_t i) const
    {
        return load<pack<uint8_t, P::LANES>>(pixels, i);
    }

    /* A pack may run on into the next pixel, row or sample. Rows are counted over all samples. */
    template <class P, class Bytes> DEVICE void write(int64_t i, const Bytes &bytes) const
    {
        auto x = widen(bytes);
        int64_t row = row_size.quotient(i);
        int across = (int)(i - row * row_size.divisor), c = channels.remainder(across);
        int step = 0, own = -1;
        store_lanes<P>(y, i, [&](int k) {
            if (k == 0 || across == 0)
                own = find_mean(&step, row, across);
            float value =
                own < 0 ? 0 : (x.at[k] - image[own + c] - choose(mean, c)) * choose(scale, c);
            if (++c == channels.divisor) {
                c = 0;
                own += step;
            }
            if (++across == row_size.divisor) {
                across = 0;
                row++;
            }
            return value;
        });
    }

    /* The index of a pixel's mean and the step to the next one's; in padding, -1 and 0. */
    DEVICE int find_mean(int *step, int64_t row, int across) const
    {
        int64_t sample = rows.quotient(row);
        *step = 0;
        if (sample >= pass->valid)
            return -1;
        *step = mean_is_mirrored(&geometry, sample) ? -channels.divisor : channels.divisor;
        return mean_pixel(&geometry, sample, (int)(row - sample * rows.divisor),
                          channels.quotient(across)) *
               channels.divisor;
    }

    /* An index that is not constant would move the array to local memory. */
    static DEVICE float choose(const float (&of)[3], int c)
    {
        float first = of[0], second = of[1], third = of[2];
        return c == 0 ? first : c == 1 ? second : third;
    }
};

} // namespace

cudaError_t cuda_normalize_by_image(const kernel_call *call, cuda_target on)
{
    const tensor &x = call->in[0], &y = call->out[0];
    const normalize_params &p = call->params.normalize;
    int64_t channels = x.shape.dims[AXIS_C];
    if (x.shape.type != DTYPE_U8 || channels > (int64_t)COUNT_OF(p.mean))
        return cudaErrorNotSupported;
    mean_image_op op = {y.data,
                        x.data,
                        static_cast<const float *>(call->in[1].data),
                        call->pass,
                        mean_geometry_of(&x, &call->in[1], &call->in[2]),
                        divider<int64_t>::by(x.shape.dims[AXIS_W] * channels),
                        divider<int64_t>::by(x.shape.dims[AXIS_H]),
                        divider<int>::by(channels),
                        {},
                        {}};
    for (int c = 0; c < channels; c++) {
        op.mean[c] = p.mean[c];
        op.scale[c] = 1 / p.std[c];
    }
    return map_activations(op, y, all_aligned(call), on);
}

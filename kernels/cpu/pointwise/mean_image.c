/* Normalization with a mean for each pixel. */
#include "kernels/cpu/cpu.h"
#include "kernels/math/normalize.h"

#include <string.h>

/* A whole number of pixels and of vectors, with 1 or 3 channels. */
enum { PATTERN = 96 };

/* `first` is the mean of the run's first pixel, and the others' lie before it. */
static inline const float *mirror(float *out, const float *first, int64_t count, int64_t channels)
{
    for (int64_t j = 0; j < count; j += channels)
        if (channels == 3)
            memcpy(out + j, first - j, 3 * sizeof *out);
        else
            out[j] = first[-j];
    return out;
}

VECTORIZED static void normalize_rows(const kernel_call *call, work_range range)
{
    const int64_t *d = call->in[0].shape.dims, channels = d[AXIS_C], length = d[AXIS_W] * channels;
    mean_geometry geometry = mean_geometry_of(&call->in[0], &call->in[1], &call->in[2]);
    float mean[PATTERN], std[PATTERN], mirrored[PATTERN];
    for (int i = 0; i < PATTERN; i++) {
        mean[i] = call->params.normalize.mean[i % channels];
        std[i] = call->params.normalize.std[i % channels];
    }
    for (int64_t row = range.begin; row < range.end; row++) {
        const uint8_t *x = (const uint8_t *)call->in[0].data + row * length;
        float *y = (float *)call->out[0].data + row * length;
        int64_t sample = row / d[AXIS_H];
        if (sample >= call->pass->valid) {
            memset(y, 0, (size_t)length * sizeof *y);
            continue;
        }
        bool flipped = mean_is_mirrored(&geometry, sample);
        const float *first = (const float *)call->in[1].data +
                             mean_pixel(&geometry, sample, (int)(row % d[AXIS_H]), 0) * channels;
        for (int64_t i = 0; i < length; i += PATTERN) {
            int64_t count = min_i64(PATTERN, length - i);
            const float *own = flipped ? mirror(mirrored, first - i, count, channels) : first + i;
            INDEPENDENT
            for (int64_t j = 0; j < count; j++)
                y[i + j] = ((float)x[i + j] - own[j] - mean[j]) / std[j];
        }
    }
}

void cpu_normalize_by_image(const kernel_call *call)
{
    const int64_t *d = call->in[0].shape.dims;
    cpu_parallel(normalize_rows, call, d[AXIS_N] * d[AXIS_H], d[AXIS_W] * d[AXIS_C]);
}

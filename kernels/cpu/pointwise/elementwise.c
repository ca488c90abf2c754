#include "kernels/cpu/cpu.h"
#include "kernels/math/dropout.h"

#include <string.h>

VECTORIZED static void normalize_rows(const kernel_call *call, work_range range)
{
    /* A whole number of pixels and of vectors, with 1 or 3 channels. */
    enum { PATTERN = 96 };
    const int64_t *d = call->in[0].shape.dims, length = d[AXIS_W] * d[AXIS_C];
    float mean[PATTERN], std[PATTERN];
    for (int i = 0; i < PATTERN; i++) {
        mean[i] = call->params.normalize.mean[i % d[AXIS_C]];
        std[i] = call->params.normalize.std[i % d[AXIS_C]];
    }
    const uint8_t *x = call->in[0].data;
    float *y = call->out[0].data;
    int64_t begin = range.begin * length, end = range.end * length;
    int64_t valid_end = max_i64(begin, min_i64(end, call->pass->valid * d[AXIS_H] * length));
    for (int64_t i = begin; i < valid_end; i += PATTERN) {
        int64_t count = min_i64(PATTERN, valid_end - i);
        INDEPENDENT
        for (int64_t j = 0; j < count; j++)
            y[i + j] = ((float)x[i + j] - mean[j]) / std[j];
    }
    memset(y + valid_end, 0, (size_t)(end - valid_end) * sizeof *y);
}

void cpu_normalize(const kernel_call *call)
{
    if (tensor_present(&call->in[1])) {
        cpu_normalize_by_image(call);
        return;
    }
    const int64_t *d = call->in[0].shape.dims;
    cpu_parallel(normalize_rows, call, d[AXIS_N] * d[AXIS_H], d[AXIS_W] * d[AXIS_C]);
}

VECTORIZED static void dropout_range(const kernel_call *call, work_range range)
{
    const dropout_params *p = &call->params.dropout;
    const bool whole_samples = p->whole_samples;
    int64_t size = shape_sample_count(&call->in[0].shape);
    float rate = (float)p->rate, scale = (float)(1 / (1 - p->rate));
    for (int64_t n = range.begin / size; n * size < range.end; n++) {
        uint64_t key = dropout_sample_key(p, call->pass, n);
        const float *x = (const float *)call->in[0].data + n * size;
        float *y = (float *)call->out[0].data + n * size;
        int32_t begin = (int32_t)max_i64(range.begin - n * size, 0);
        int32_t end = (int32_t)min_i64(range.end - n * size, size);
        bool keeps_all = dropout_keeps(key, 0, rate);
        INDEPENDENT
        for (int32_t i = begin; i < end; i++) {
            float kept = x[i] * scale;
            y[i] = (whole_samples ? keeps_all : dropout_keeps(key, (uint32_t)i, rate)) ? kept : 0;
        }
    }
}

void cpu_dropout(const kernel_call *call)
{
    cpu_parallel(dropout_range, call, shape_count(&call->in[0].shape), 1);
}

PORTABLE void combine(const kernel_call *call, int64_t start, int64_t b_start, int64_t count)
{
    const float *a = (const float *)call->in[0].data + start;
    const float *b = (const float *)call->in[1].data + b_start;
    float *y = (float *)call->out[0].data + start;
    bool add = call->kind == KERNEL_ADD;
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        y[i] = add ? a[i] + b[i] : a[i] * b[i];
}

VECTORIZED static void combine_elements(const kernel_call *call, work_range range)
{
    combine(call, range.begin, range.begin, range.end - range.begin);
}

VECTORIZED static void combine_pixels(const kernel_call *call, work_range range)
{
    int64_t channels = call->in[0].shape.dims[AXIS_C], area = shape_area(&call->in[0].shape);
    for (int64_t pixel = range.begin; pixel < range.end; pixel++)
        combine(call, pixel * channels, pixel / area * channels, channels);
}

void cpu_binary(const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    if (shape_count(&call->in[1].shape) == shape_count(shape))
        cpu_parallel(combine_elements, call, shape_count(shape), 1);
    else
        cpu_parallel(combine_pixels, call, shape->dims[AXIS_N] * shape_area(shape),
                     shape->dims[AXIS_C]);
}

VECTORIZED static void sum_samples(const kernel_call *call, work_range range)
{
    int64_t channels = call->in[0].shape.dims[AXIS_C], area = shape_area(&call->in[0].shape);
    const float *a = call->in[0].data, *b = call->in[1].data;
    for (int64_t n = range.begin; n < range.end; n++) {
        float *y = memset((float *)call->out[0].data + n * channels, 0, channels * sizeof *y);
        for (int64_t i = n * area * channels; i < (n + 1) * area * channels; i += channels)
            for (int64_t c = 0; c < channels; c++)
                y[c] += b ? a[i + c] * b[i + c] : a[i + c];
    }
}

void cpu_spatial_sum(const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    cpu_parallel(sum_samples, call, shape->dims[AXIS_N], shape_sample_count(shape));
}

static void copy_pixels(const kernel_call *call, work_range range)
{
    const copy_params *p = &call->params.copy;
    const float *x = (const float *)call->in[0].data + p->from;
    float *y = (float *)call->out[0].data + p->to;
    for (int64_t pixel = range.begin; pixel < range.end; pixel++)
        memcpy(y + pixel * call->out[0].shape.dims[AXIS_C],
               x + pixel * call->in[0].shape.dims[AXIS_C], (size_t)p->count * sizeof *y);
}

void cpu_copy_channels(const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    cpu_parallel(copy_pixels, call, shape->dims[AXIS_N] * shape_area(shape),
                 call->params.copy.count);
}

/* An item is a channel of a sample of x: a run of the CHW order, which y then cuts in its own way.
 */
static void reshape_planes(const kernel_call *call, work_range range)
{
    const tensor *x = &call->in[0], *y = &call->out[0];
    int64_t x_channels = x->shape.dims[AXIS_C], x_area = shape_area(&x->shape);
    int64_t y_channels = y->shape.dims[AXIS_C], y_area = shape_area(&y->shape);
    for (int64_t plane = range.begin; plane < range.end; plane++) {
        int64_t c = plane % x_channels, start = (plane - c) * x_area;
        int64_t channel = c * x_area / y_area, pixel = c * x_area % y_area;
        float *sample = (float *)y->data + start;
        for (int64_t i = start + c; i < start + x_area * x_channels; i += x_channels) {
            sample[pixel * y_channels + channel] = x->shape.type == DTYPE_I32
                                                       ? (float)((const int32_t *)x->data)[i]
                                                       : ((const float *)x->data)[i];
            if (++pixel == y_area) {
                pixel = 0;
                channel++;
            }
        }
    }
}

void cpu_reshape(const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    cpu_parallel(reshape_planes, call, call->pass->valid * shape->dims[AXIS_C], shape_area(shape));
    cpu_zero_padding(&call->out[0], call);
}

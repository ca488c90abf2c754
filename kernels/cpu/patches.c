/* A convolution's filter gradient as matrix products. The input patches of a strip of output pixels
 * are copied into the rows of a matrix P, and dW += dY^T P. Each thread sums its own strips into
 * its own dW, and those are then added in thread order. */
#include "kernels/backend.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/onednn.h"
#include "kernels/cpu/packing.h"
#include "kernels/math/window.h"

#include <omp.h>
#include <string.h>

/* From 128 to 1,024 the speed is the same. */
enum { STRIP_PIXELS = 128 };

/* One thread's part of the workspace. */
typedef struct {
    status result;
    bool used;
    float *dw, *dbias, *patches; /* dbias follows dw directly */
} part;

static size_t part_bytes(const kernel_call *call)
{
    const tensor_shape *filter = &call->out[0].shape;
    int64_t floats =
        shape_count(filter) + filter->dims[AXIS_N] + STRIP_PIXELS * shape_sample_count(filter);
    return DEVICE_ALIGNMENT + align_up((size_t)floats * sizeof(float), DEVICE_ALIGNMENT);
}

size_t cpu_patches_workspace(const kernel_call *call, int threads)
{
    return (size_t)threads * part_bytes(call);
}

static part *part_of(const kernel_call *call, int thread)
{
    return (part *)((char *)call->workspace + (size_t)thread * part_bytes(call));
}

/* Writes the patch under one output pixel, in the filter's order, with zeros for padding. */
PORTABLE void copy_patch(float *patch, const tensor *x, const window *w, int64_t n, int64_t oh,
                         int64_t ow)
{
    const int64_t *in = x->shape.dims, channels = in[AXIS_C], row_length = w->kernel[1] * channels;
    int64_t left = window_position(w, 1, ow, 0);
    bool whole_rows = w->dilation[1] == 1 && left >= 0 && left + w->kernel[1] <= in[AXIS_W];
    for (int r = 0; r < w->kernel[0]; r++, patch += row_length) {
        int64_t h = window_position(w, 0, oh, r);
        if (h < 0 || h >= in[AXIS_H]) {
            memset(patch, 0, (size_t)row_length * sizeof *patch);
            continue;
        }
        const float *row = (const float *)x->data + (n * in[AXIS_H] + h) * in[AXIS_W] * channels;
        if (whole_rows) {
            memcpy(patch, row + left * channels, (size_t)row_length * sizeof *patch);
            continue;
        }
        for (int s = 0; s < w->kernel[1]; s++) {
            int64_t column = window_position(w, 1, ow, s);
            if (column < 0 || column >= in[AXIS_W])
                memset(patch + s * channels, 0, (size_t)channels * sizeof *patch);
            else
                memcpy(patch + s * channels, row + column * channels,
                       (size_t)channels * sizeof *patch);
        }
    }
}

PORTABLE status add_strip(const part *p, const kernel_call *call, int64_t first, int64_t count)
{
    const int64_t *out = call->in[0].shape.dims, outputs = out[AXIS_C];
    int64_t length = shape_sample_count(&call->out[0].shape);
    int64_t ow = first % out[AXIS_W], oh = first / out[AXIS_W] % out[AXIS_H],
            n = first / out[AXIS_W] / out[AXIS_H];
    for (int64_t i = 0; i < count; i++) {
        copy_patch(p->patches + i * length, &call->in[1], &call->params.conv.window, n, oh, ow);
        ow = ow + 1 < out[AXIS_W] ? ow + 1 : 0;
        oh = ow > 0 ? oh : oh + 1 < out[AXIS_H] ? oh + 1 : 0;
        n += ow == 0 && oh == 0;
    }
    const float *dy = (const float *)call->in[0].data + first * outputs;
    TRY_DNNL(dnnl_sgemm('T', 'N', outputs, length, count, 1, dy, outputs, p->patches, length, 1,
                        p->dw, length));
    float *dbias = p->dbias;
    for (int64_t i = 0; tensor_present(&call->out[1]) && i < count; i++) {
        INDEPENDENT
        for (int64_t o = 0; o < outputs; o++)
            dbias[o] += dy[i * outputs + o];
    }
    return OK;
}

VECTORIZED static void sum_pixels(const kernel_call *call, work_range range)
{
    const tensor_shape *filter = &call->out[0].shape;
    part *p = part_of(call, range.thread);
    *p = (part){.used = true, .dw = (float *)((char *)p + DEVICE_ALIGNMENT)};
    p->dbias = p->dw + shape_count(filter);
    p->patches = p->dbias + filter->dims[AXIS_N];
    memset(p->dw, 0, (size_t)(p->patches - p->dw) * sizeof(float));
    packing_prepare();
    for (int64_t first = range.begin; first < range.end && p->result == OK; first += STRIP_PIXELS)
        p->result = add_strip(p, call, first, min_i64(STRIP_PIXELS, range.end - first));
}

status cpu_patches_weights(const kernel_call *call)
{
    const tensor_shape *dy = &call->in[0].shape, *filter = &call->out[0].shape;
    int threads = omp_get_max_threads();
    for (int thread = 0; thread < threads; thread++)
        part_of(call, thread)->used = false;
    cpu_parallel(sum_pixels, call, dy->dims[AXIS_N] * shape_area(dy), shape_count(filter));

    const part *total = part_of(call, 0);
    for (int thread = 0; thread < threads && part_of(call, thread)->used; thread++) {
        const part *p = part_of(call, thread);
        if (p->result != OK)
            return fail(p->result, "oneDNN could not multiply two matrices");
        for (int64_t i = 0; p != total && i < p->patches - p->dw; i++)
            total->dw[i] += p->dw[i];
    }
    memcpy(call->out[0].data, total->dw, shape_bytes(filter));
    if (tensor_present(&call->out[1]))
        memcpy(call->out[1].data, total->dbias, shape_bytes(&call->out[1].shape));
    return OK;
}

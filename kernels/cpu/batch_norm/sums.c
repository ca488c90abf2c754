/* BatchNorm's sums. They run in float over short blocks of rows, which vectorizes along channels,
 * and the blocks are added in double. */
#include "kernels/cpu/batch_norm/layout.h"

#include <string.h>

size_t cpu_norm_workspace(const kernel_call *call, int threads)
{
    (void)threads;
    return (size_t)call->in[0].shape.dims[AXIS_C] *
           (sizeof(double[REDUCTION_PARTS][2]) + sizeof(float[3]));
}

/* `rows` rows by `width` channels, from `row` and `channel` on. */
typedef struct {
    int64_t row, rows, channel, width;
} block;

/* The block's first element. */
PORTABLE float *block_start(const tensor *t, block b)
{
    return cpu_pixel(t, b.row) + b.channel;
}

/* Adds the sums of x and x^2. Measuring from the block's first row avoids cancellation. */
PORTABLE void sum_moments(double *sums, const kernel_call *call, const layout *l, block b)
{
    const float *x = block_start(&call->in[0], b);
    float first[TILE] = {0}, second[TILE] = {0};
    for (int64_t r = 1; r < b.rows; r++)
        for (int64_t c = 0; c < b.width; c++) {
            float d = x[r * l->channels + c] - x[c];
            first[c] += d;
            second[c] += d * d;
        }
    for (int64_t c = 0; c < b.width; c++) {
        double origin = x[c], rows = (double)b.rows;
        sums[c] += first[c] + rows * origin;
        sums[l->channels + c] += second[c] + origin * (2.0 * first[c] + rows * origin);
    }
}

PORTABLE void add_block(double *sums, const layout *l, block b, const float *first,
                        const float *second)
{
    for (int64_t c = 0; c < b.width; c++) {
        sums[c] += first[c];
        sums[l->channels + c] += second[c];
    }
}

/* Adds the sums of g and g (x - mean), where g is the gradient before the activation. */
PORTABLE void sum_gradients(double *sums, const kernel_call *call, const layout *l, block b,
                            bool masks)
{
    const float *dy = block_start(&call->in[0], b), *x = block_start(&call->in[1], b);
    const int64_t dy_pitch = tensor_pitch(&call->in[0]);
    const float *beta = (const float *)call->in[3].data + b.channel;
    const float *mean = (const float *)call->in[4].data + b.channel, *scale = l->scale + b.channel;
    float first[TILE] = {0}, second[TILE] = {0};
    for (int64_t r = 0; r < b.rows; r++)
        for (int64_t c = 0; c < b.width; c++) {
            float centred = x[r * l->channels + c] - mean[c];
            float g = unmasked(dy[r * dy_pitch + c], centred, scale[c], beta[c], masks);
            first[c] += g;
            second[c] += g * centred;
        }
    add_block(sums, l, b, first, second);
}

/* What in[6] is. */
typedef enum { NOTHING, ADDEND, OUTPUT } extra_input;

/* As sum_gradients, and stores g. `gradient` takes dy and the activation's input, or its OUTPUT. */
PORTABLE void sum_and_keep(double *sums, const kernel_call *call, const layout *l, block b,
                           float (*gradient)(float, float), extra_input extra)
{
    const float *dy = block_start(&call->in[0], b), *x = block_start(&call->in[1], b);
    const float *other = extra == NOTHING ? NULL : block_start(&call->in[6], b);
    const int64_t dy_pitch = tensor_pitch(&call->in[0]), other_pitch = tensor_pitch(&call->in[6]);
    float *kept = tensor_present(kept_gradient(call)) ? block_start(kept_gradient(call), b) : NULL;
    const float *beta = (const float *)call->in[3].data + b.channel;
    const float *mean = (const float *)call->in[4].data + b.channel, *scale = l->scale + b.channel;
    float first[TILE] = {0}, second[TILE] = {0}, unwanted[TILE];
    for (int64_t r = 0; r < b.rows; r++) {
        float *row = kept ? kept + r * l->channels : unwanted;
        INDEPENDENT
        for (int64_t c = 0; c < b.width; c++) {
            float centred = x[r * l->channels + c] - mean[c], v = centred * scale[c] + beta[c];
            if (extra != NOTHING)
                v = extra == ADDEND ? v + other[r * other_pitch + c] : other[r * other_pitch + c];
            float g = gradient(dy[r * dy_pitch + c], v);
            row[c] = g;
            first[c] += g;
            second[c] += g * centred;
        }
    }
    add_block(sums, l, b, first, second);
}

PORTABLE float sigmoid_input_gradient(float dy, float x)
{
    return sigmoid_gradient(dy, sigmoid(x));
}

VECTORIZED static void sum_kept_block(double *sums, const kernel_call *call, const layout *l,
                                      block b)
{
    activation_kind kind = call->params.norm.activation;
    bool adds = tensor_present(&call->in[6]);
    if (kind == ACTIVATION_RELU)
        sum_and_keep(sums, call, l, b, relu_gradient, OUTPUT);
    else if (kind == ACTIVATION_SILU && adds)
        sum_and_keep(sums, call, l, b, silu_gradient, ADDEND);
    else if (kind == ACTIVATION_SILU)
        sum_and_keep(sums, call, l, b, silu_gradient, NOTHING);
    else if (adds)
        sum_and_keep(sums, call, l, b, sigmoid_input_gradient, ADDEND);
    else
        sum_and_keep(sums, call, l, b, sigmoid_input_gradient, NOTHING);
}

VECTORIZED static void sum_parts(const kernel_call *call, work_range range)
{
    const layout l = layout_of(call);
    for (int64_t part = range.begin; part < range.end; part++) {
        double *sums = memset(l.sums + part * 2 * l.channels, 0, sizeof(double[2]) * l.channels);
        int64_t end = part_start(l.valid_rows, l.parts, part + 1);
        for (int64_t row = part_start(l.valid_rows, l.parts, part); row < end; row += BLOCK_ROWS)
            for (int64_t c = 0; c < l.channels; c += TILE) {
                block b = {row, min_i64(BLOCK_ROWS, end - row), c, min_i64(TILE, l.channels - c)};
                if (call->kind == KERNEL_NORM_STATISTICS)
                    sum_moments(sums + c, call, &l, b);
                else if (keeps_gradient(call))
                    sum_kept_block(sums + c, call, &l, b);
                else if (call->params.norm.activates)
                    sum_gradients(sums + c, call, &l, b, true);
                else
                    sum_gradients(sums + c, call, &l, b, false);
            }
    }
}

void cpu_norm_sum_rows(const kernel_call *call, const layout *l)
{
    cpu_parallel(sum_parts, call, l->parts, l->valid_rows / l->parts * l->channels);
    for (int64_t part = 1; part < l->parts; part++)
        for (int64_t i = 0; i < 2 * l->channels; i++)
            l->sums[i] += l->sums[part * 2 * l->channels + i];
}

void cpu_norm_statistics(const kernel_call *call)
{
    const layout l = layout_of(call);
    cpu_norm_sum_rows(call, &l);
    float *means = call->out[0].data, *variances = call->out[1].data, *moments = call->out[2].data;
    double count = (double)l.valid_rows, share = count / (double)l.rows;
    for (int64_t c = 0; c < l.channels; c++) {
        double mean = l.sums[c] / count, variance = l.sums[l.channels + c] / count - mean * mean;
        variance = variance < 0 ? 0 : variance;
        means[c] = (float)mean;
        variances[c] = (float)variance;
        moments[c] = (float)(share * mean);
        moments[l.channels + c] = count > 1 ? (float)(share * variance * count / (count - 1)) : 0;
    }
    moments[2 * l.channels] = (float)share;
    moments[2 * l.channels + 1] = count > 1 ? (float)share : 0;
}

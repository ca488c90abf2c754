/* Batch normalization. A row is one pixel's channels. Sums run in float over short blocks of rows,
 * which vectorizes along channels, and the blocks are added in double. A fused addend or activation
 * gives the bits that its own kernel would. */
#include "kernels/cpu/cpu.h"
#include "kernels/math/activation.h"

#include <string.h>

enum { BLOCK_ROWS = 64 };

typedef struct {
    int64_t channels, rows, valid_rows, parts;
    double *sums;                  /* [parts][2][channels] */
    float *scale, *offset, *slope; /* [channels] */
} layout;

size_t cpu_norm_workspace(const kernel_call *call, int threads)
{
    (void)threads;
    return (size_t)call->in[0].shape.dims[AXIS_C] *
           (sizeof(double[REDUCTION_PARTS][2]) + sizeof(float[3]));
}

static layout layout_of(const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    layout l = {.channels = shape->dims[AXIS_C],
                .rows = shape->dims[AXIS_N] * shape_area(shape),
                .valid_rows = call->pass->valid * shape_area(shape),
                .sums = call->workspace};
    l.parts = min_i64(REDUCTION_PARTS, ceil_div(l.valid_rows, BLOCK_ROWS));
    l.scale = (float *)(l.sums + l.channels * 2 * REDUCTION_PARTS);
    l.offset = l.scale + l.channels;
    l.slope = l.offset + l.channels;
    return l;
}

/* `rows` rows by `width` channels, from `row` and `channel` on. */
typedef struct {
    int64_t row, rows, channel, width;
} block;

/* The block's first channel in its row `r`. */
PORTABLE float *block_row(const tensor *t, block b, int64_t r)
{
    return cpu_pixel(t, b.row + r) + b.channel;
}

/* Adds the sums of x and x^2. Measuring from the block's first row avoids cancellation. */
PORTABLE void sum_moments(double *sums, const kernel_call *call, const layout *l, block b)
{
    const float *x = block_row(&call->in[0], b, 0);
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

/* The gradient before a ReLU with no addend, whose mask costs less to compute again than to keep.
 */
PORTABLE float unmasked(float dy, float centred, float scale, float beta, bool masks)
{
    return relu_gradient(dy, masks ? centred * scale + beta : 1);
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
    const float *dy = block_row(&call->in[0], b, 0), *x = block_row(&call->in[1], b, 0);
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

/* Whether the summing pass stores g, so that dx needs neither in[6] nor an exponential. */
PORTABLE bool keeps_gradient(const kernel_call *call)
{
    const norm_params *p = &call->params.norm;
    return p->activates && (p->activation != ACTIVATION_RELU || tensor_present(&call->in[6]));
}

/* Where it does so: daddend, or else dx. It is absent if neither is wanted. */
PORTABLE const tensor *kept_gradient(const kernel_call *call)
{
    return &call->out[tensor_present(&call->out[3]) ? 3 : 0];
}

/* What in[6] is. */
typedef enum { NOTHING, ADDEND, OUTPUT } extra_input;

/* As sum_gradients, and stores g. `gradient` takes dy and the activation's input, or its OUTPUT. */
PORTABLE void sum_and_keep(double *sums, const kernel_call *call, const layout *l, block b,
                           float (*gradient)(float, float), extra_input extra)
{
    const tensor *kept = kept_gradient(call);
    const float *beta = (const float *)call->in[3].data + b.channel;
    const float *mean = (const float *)call->in[4].data + b.channel, *scale = l->scale + b.channel;
    float first[TILE] = {0}, second[TILE] = {0}, unwanted[TILE];
    for (int64_t r = 0; r < b.rows; r++) {
        const float *dy = block_row(&call->in[0], b, r), *x = block_row(&call->in[1], b, r);
        const float *other = extra == NOTHING ? NULL : block_row(&call->in[6], b, r);
        float *row = tensor_present(kept) ? block_row(kept, b, r) : unwanted;
        INDEPENDENT
        for (int64_t c = 0; c < b.width; c++) {
            float centred = x[c] - mean[c], v = centred * scale[c] + beta[c];
            float g = gradient(dy[c], extra == NOTHING  ? v
                                      : extra == ADDEND ? v + other[c]
                                                        : other[c]);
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

/* Leaves the totals in the first part's sums. */
static void sum_rows(const kernel_call *call, const layout *l)
{
    cpu_parallel(sum_parts, call, l->parts, l->valid_rows / l->parts * l->channels);
    for (int64_t part = 1; part < l->parts; part++)
        for (int64_t i = 0; i < 2 * l->channels; i++)
            l->sums[i] += l->sums[part * 2 * l->channels + i];
}

void cpu_norm_statistics(const kernel_call *call)
{
    const layout l = layout_of(call);
    sum_rows(call, &l);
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

static void set_scales(const layout *l, const float *gamma, const float *variance, double eps)
{
    for (int64_t c = 0; c < l->channels; c++)
        l->scale[c] = (float)(gamma[c] / sqrt(variance[c] + eps));
}

static void zero_padding(const tensor *t, const layout *l)
{
    for (int64_t row = l->valid_rows; row < l->rows; row++)
        memset(cpu_pixel(t, row), 0, (size_t)l->channels * sizeof(float));
}

/* Runs `function` over the valid rows of out[0], and zeroes the others. */
static void write_rows(range_function function, const kernel_call *call, const layout *l)
{
    cpu_parallel(function, call, l->valid_rows, l->channels);
    zero_padding(&call->out[0], l);
}

/* With no `activate`, applies the ReLU or nothing. */
PORTABLE void write_outputs(const kernel_call *call, work_range range, float (*activate)(float),
                            bool adds)
{
    const layout l = layout_of(call);
    const float *x = call->in[0].data, *beta = call->in[2].data, *mean = call->in[3].data;
    const float *addend = call->in[5].data;
    float least = call->params.norm.activates ? 0 : -INFINITY;
    for (int64_t row = range.begin; row < range.end; row++) {
        int64_t i = row * l.channels;
        float *y = cpu_pixel(&call->out[0], row);
        INDEPENDENT
        for (int64_t c = 0; c < l.channels; c++) {
            float v = (x[i + c] - mean[c]) * l.scale[c] + beta[c];
            v = adds ? v + addend[i + c] : v;
            y[c] = activate ? activate(v) : v < least ? least : v;
        }
    }
}

PORTABLE void choose_activation(const kernel_call *call, work_range range, bool adds)
{
    const norm_params *p = &call->params.norm;
    if (!p->activates || p->activation == ACTIVATION_RELU)
        write_outputs(call, range, NULL, adds);
    else if (p->activation == ACTIVATION_SILU)
        write_outputs(call, range, silu, adds);
    else
        write_outputs(call, range, sigmoid, adds);
}

VECTORIZED static void forward_rows(const kernel_call *call, work_range range)
{
    if (tensor_present(&call->in[5]))
        choose_activation(call, range, true);
    else
        choose_activation(call, range, false);
}

void cpu_norm(const kernel_call *call)
{
    const layout l = layout_of(call);
    set_scales(&l, call->in[1].data, call->in[4].data, call->params.norm.eps);
    write_rows(forward_rows, call, &l);
}

PORTABLE void write_gradients(const kernel_call *call, work_range range, const tensor *gradient,
                              bool masks)
{
    const layout l = layout_of(call);
    const float *x = call->in[1].data, *beta = call->in[3].data, *mean = call->in[4].data;
    float *dx = call->out[0].data;
    for (int64_t row = range.begin; row < range.end; row++) {
        int64_t i = row * l.channels;
        const float *dy = cpu_pixel(gradient, row);
        INDEPENDENT
        for (int64_t c = 0; c < l.channels; c++) {
            float centred = x[i + c] - mean[c];
            float g = unmasked(dy[c], centred, l.scale[c], beta[c], masks);
            dx[i + c] = (g - l.offset[c] - centred * l.slope[c]) * l.scale[c];
        }
    }
}

VECTORIZED static void backward_rows(const kernel_call *call, work_range range)
{
    if (keeps_gradient(call))
        write_gradients(call, range, kept_gradient(call), false);
    else if (call->params.norm.activates)
        write_gradients(call, range, &call->in[0], true);
    else
        write_gradients(call, range, &call->in[0], false);
}

void cpu_norm_backward(const kernel_call *call)
{
    const layout l = layout_of(call);
    const norm_params *p = &call->params.norm;
    const float *variance = call->in[5].data;
    set_scales(&l, call->in[2].data, variance, p->eps);
    sum_rows(call, &l);
    float *dgamma = call->out[1].data, *dbeta = call->out[2].data;
    double per_row = p->frozen ? 0 : 1 / (double)l.valid_rows;
    for (int64_t c = 0; c < l.channels; c++) {
        double spread = variance[c] + p->eps;
        dbeta[c] = (float)l.sums[c];
        dgamma[c] = (float)(l.sums[l.channels + c] / sqrt(spread));
        l.offset[c] = (float)(l.sums[c] * per_row);
        l.slope[c] = (float)(l.sums[l.channels + c] / spread * per_row);
    }
    if (tensor_present(&call->out[0]))
        write_rows(backward_rows, call, &l);
    if (tensor_present(&call->out[3]))
        zero_padding(&call->out[3], &l);
}

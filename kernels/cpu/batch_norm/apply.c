/* BatchNorm's output and gradient. A fused addend or activation gives the bits that its own kernel
 * would. */
#include "kernels/cpu/batch_norm/layout.h"

#include <string.h>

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

/* A constant `dense` lets a loop use one index for all operands, which saves a tenth of its
 * instructions in layers of few channels. */
PORTABLE int64_t pitch_of(const tensor *t, const layout *l, bool dense)
{
    return dense ? l->channels : tensor_pitch(t);
}

/* With no `activate`, applies the ReLU or nothing. */
PORTABLE void write_outputs(const kernel_call *call, work_range range, float (*activate)(float),
                            bool adds, bool dense)
{
    const layout l = layout_of(call);
    const float *x = call->in[0].data, *beta = call->in[2].data, *mean = call->in[3].data;
    const float *addend = call->in[5].data;
    float *y = call->out[0].data, least = call->params.norm.activates ? 0 : -INFINITY;
    const int64_t y_pitch = pitch_of(&call->out[0], &l, dense);
    for (int64_t row = range.begin; row < range.end; row++) {
        int64_t i = row * l.channels;
        INDEPENDENT
        for (int64_t c = 0; c < l.channels; c++) {
            float v = (x[i + c] - mean[c]) * l.scale[c] + beta[c];
            v = adds ? v + addend[i + c] : v;
            y[row * y_pitch + c] = activate ? activate(v) : v < least ? least : v;
        }
    }
}

PORTABLE void choose_activation(const kernel_call *call, work_range range, bool adds, bool dense)
{
    const norm_params *p = &call->params.norm;
    if (!p->activates || p->activation == ACTIVATION_RELU)
        write_outputs(call, range, NULL, adds, dense);
    else if (p->activation == ACTIVATION_SILU)
        write_outputs(call, range, silu, adds, dense);
    else
        write_outputs(call, range, sigmoid, adds, dense);
}

VECTORIZED static void forward_rows(const kernel_call *call, work_range range)
{
    bool adds = tensor_present(&call->in[5]), dense = !call->out[0].pitch;
    if (adds && dense)
        choose_activation(call, range, true, true);
    else if (dense)
        choose_activation(call, range, false, true);
    else if (adds)
        choose_activation(call, range, true, false);
    else
        choose_activation(call, range, false, false);
}

void cpu_norm(const kernel_call *call)
{
    const layout l = layout_of(call);
    set_scales(&l, call->in[1].data, call->in[4].data, call->params.norm.eps);
    write_rows(forward_rows, call, &l);
}

PORTABLE void write_gradients(const kernel_call *call, work_range range, const tensor *gradient,
                              bool masks, bool dense)
{
    const layout l = layout_of(call);
    const float *x = call->in[1].data, *beta = call->in[3].data, *mean = call->in[4].data;
    const float *dy = gradient->data;
    const int64_t dy_pitch = pitch_of(gradient, &l, dense);
    float *dx = call->out[0].data;
    for (int64_t row = range.begin; row < range.end; row++) {
        int64_t i = row * l.channels;
        INDEPENDENT
        for (int64_t c = 0; c < l.channels; c++) {
            float centred = x[i + c] - mean[c];
            float g = unmasked(dy[row * dy_pitch + c], centred, l.scale[c], beta[c], masks);
            dx[i + c] = (g - l.offset[c] - centred * l.slope[c]) * l.scale[c];
        }
    }
}

VECTORIZED static void backward_rows(const kernel_call *call, work_range range)
{
    const tensor *gradient = keeps_gradient(call) ? kept_gradient(call) : &call->in[0];
    bool masks = call->params.norm.activates && !keeps_gradient(call), dense = !gradient->pitch;
    if (masks && dense)
        write_gradients(call, range, gradient, true, true);
    else if (dense)
        write_gradients(call, range, gradient, false, true);
    else if (masks)
        write_gradients(call, range, gradient, true, false);
    else
        write_gradients(call, range, gradient, false, false);
}

void cpu_norm_backward(const kernel_call *call)
{
    const layout l = layout_of(call);
    const norm_params *p = &call->params.norm;
    const float *variance = call->in[5].data;
    set_scales(&l, call->in[2].data, variance, p->eps);
    cpu_norm_sum_rows(call, &l);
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

/* Functions of one value, the larger of two, and softmax. */
#include "kernels/math/map.h"
#include "kernels/cpu/cpu.h"

PORTABLE void map_elements(const kernel_call *call, work_range range, map_rule rule, map_form form)
{
    const float *in = call->in[0].data;
    const float *saved = tensor_present(&call->in[1]) ? call->in[1].data : in;
    float *out = call->out[0].data;
    if (call->kind == KERNEL_MAP) {
        INDEPENDENT
        for (int64_t i = range.begin; i < range.end; i++)
            out[i] = map_apply(form, &rule, in[i]);
    } else {
        INDEPENDENT
        for (int64_t i = range.begin; i < range.end; i++)
            out[i] = map_gradient(form, &rule, in[i], saved[i]);
    }
}

VECTORIZED static void map_range(const kernel_call *call, work_range range)
{
    map_rule rule = map_rule_of(&call->params.map);
    if (rule.form == FORM_TANH)
        map_elements(call, range, rule, FORM_TANH);
    else if (rule.form == FORM_LEAKY)
        map_elements(call, range, rule, FORM_LEAKY);
    else if (rule.form == FORM_LINE)
        map_elements(call, range, rule, FORM_LINE);
    else if (rule.form == FORM_SQUARE)
        map_elements(call, range, rule, FORM_SQUARE);
    else
        map_elements(call, range, rule, FORM_POWER);
}

void cpu_map(const kernel_call *call)
{
    cpu_parallel(map_range, call, call->pass->valid * shape_sample_count(&call->in[0].shape), 1);
    cpu_zero_padding(&call->out[0], call);
}

VECTORIZED static void max_range(const kernel_call *call, work_range range)
{
    const float *a = call->in[0].data, *b = call->in[1].data;
    float *y = call->out[0].data;
    INDEPENDENT
    for (int64_t i = range.begin; i < range.end; i++)
        y[i] = max_takes_first(a[i], b[i]) ? a[i] : b[i];
}

void cpu_max(const kernel_call *call)
{
    cpu_parallel(max_range, call, shape_count(&call->in[0].shape), 1);
}

/* db comes first, since da may overwrite dy. */
VECTORIZED static void max_backward_range(const kernel_call *call, work_range range)
{
    const float *dy = call->in[0].data, *a = call->in[1].data, *b = call->in[2].data;
    for (int k = 1; k >= 0; k--) {
        float *dx = call->out[k].data;
        if (!tensor_present(&call->out[k]))
            continue;
        INDEPENDENT
        for (int64_t i = range.begin; i < range.end; i++) {
            float g = dy[i];
            dx[i] = max_takes_first(a[i], b[i]) == (k == 0) ? g : 0;
        }
    }
}

void cpu_max_backward(const kernel_call *call)
{
    cpu_parallel(max_backward_range, call, shape_count(&call->in[0].shape), 1);
}

PORTABLE void softmax(float *y, const float *x, int64_t channels)
{
    float largest = x[0];
    for (int64_t c = 1; c < channels; c++)
        largest = x[c] > largest ? x[c] : largest;
    INDEPENDENT
    for (int64_t c = 0; c < channels; c++)
        y[c] = exp_clamped(x[c] - largest);
    double total = 0;
    for (int64_t c = 0; c < channels; c++)
        total += y[c];
    float each = (float)(1 / total);
    for (int64_t c = 0; c < channels; c++)
        y[c] *= each;
}

PORTABLE void softmax_gradient(float *dx, const float *dy, const float *y, int64_t channels)
{
    double mean = 0;
    for (int64_t c = 0; c < channels; c++)
        mean += (double)dy[c] * y[c];
    INDEPENDENT
    for (int64_t c = 0; c < channels; c++)
        dx[c] = (dy[c] - (float)mean) * y[c];
}

VECTORIZED static void softmax_pixels(const kernel_call *call, work_range range)
{
    int64_t channels = call->in[0].shape.dims[AXIS_C];
    for (int64_t pixel = range.begin; pixel < range.end; pixel++) {
        float *out = cpu_pixel(&call->out[0], pixel);
        const float *in = cpu_pixel(&call->in[0], pixel);
        if (call->kind == KERNEL_SOFTMAX)
            softmax(out, in, channels);
        else
            softmax_gradient(out, in, cpu_pixel(&call->in[1], pixel), channels);
    }
}

void cpu_softmax(const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    cpu_parallel(softmax_pixels, call, shape->dims[AXIS_N] * shape_area(shape),
                 shape->dims[AXIS_C]);
}

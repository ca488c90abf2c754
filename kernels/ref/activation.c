#include "kernels/ref/ref.h"

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

double ref_activate(activation_kind kind, double x)
{
    if (kind == ACTIVATION_RELU)
        return x < 0 ? 0 : x;
    return kind == ACTIVATION_SILU ? x * logistic(x) : logistic(x);
}

double ref_activation_gradient(activation_kind kind, double dy, double saved)
{
    if (kind == ACTIVATION_RELU)
        return saved <= 0 ? 0 : dy;
    if (kind == ACTIVATION_SILU)
        return dy * (logistic(saved) + saved * logistic(saved) * (1 - logistic(saved)));
    return dy * (saved * (1 - saved));
}

void ref_activation(const kernel_call *call)
{
    for (int64_t i = 0; i < count_of(&call->out[0]); i++)
        element_set(&call->out[0], i,
                    ref_activate(call->params.activation, element_get(&call->in[0], i)));
}

/* The byte of a mask that has the bit of y's element `i`. */
static int64_t mask_byte(const tensor *mask, const tensor *y, int64_t i)
{
    place at = place_of(y, i);
    return index_of(mask, at.n, at.h, at.w, at.c / 8);
}

void ref_activation_backward(const kernel_call *call)
{
    const tensor *dy = &call->in[0], *saved = &call->in[1];
    for (int64_t i = 0; i < count_of(dy); i++) {
        double value =
            saved->shape.type == DTYPE_U8
                ? (int)element_get(saved, mask_byte(saved, dy, i)) >> place_of(dy, i).c % 8 & 1
                : element_get(saved, i);
        element_set(&call->out[0], i,
                    ref_activation_gradient(call->params.activation, element_get(dy, i), value));
    }
    ref_sum_pixels(&call->out[1], &call->out[0], false);
}

void ref_relu_mask(const kernel_call *call)
{
    const tensor *y = &call->in[0], *mask = &call->out[0];
    for (int64_t i = 0; i < count_of(y); i++) {
        int64_t byte = mask_byte(mask, y, i), bit = place_of(y, i).c % 8;
        int earlier = bit ? (int)element_get(mask, byte) : 0;
        element_set(mask, byte, earlier | !(element_get(y, i) <= 0) << bit);
    }
}

static double map_value(const map_params *p, double x)
{
    if (p->kind == MAP_TANH)
        return tanh(x);
    if (p->kind == MAP_LEAKY_RELU)
        return x > 0 ? x : p->scale * x;
    return pow(p->shift + p->scale * x, p->power);
}

void ref_map(const kernel_call *call)
{
    const tensor *x = &call->in[0];
    for (int64_t i = 0; i < count_of(x); i++)
        element_set(&call->out[0], i,
                    i < valid_count_of(x, call) ? map_value(&call->params.map, element_get(x, i))
                                                : 0);
}

static double map_slope(const map_params *p, const tensor *saved, int64_t i)
{
    if (map_gradient_reads(p) == MAP_READS_NOTHING)
        return p->power * p->scale;
    double v = element_get(saved, i);
    if (p->kind == MAP_TANH)
        return 1 - v * v;
    if (p->kind == MAP_LEAKY_RELU)
        return v <= 0 ? p->scale : 1;
    return p->power * p->scale * pow(p->shift + p->scale * v, p->power - 1);
}

void ref_map_backward(const kernel_call *call)
{
    const tensor *dy = &call->in[0];
    for (int64_t i = 0; i < count_of(dy); i++) {
        double dx = element_get(dy, i) * map_slope(&call->params.map, &call->in[1], i);
        element_set(&call->out[0], i, i < valid_count_of(dy, call) ? dx : 0);
    }
}

void ref_softmax(const kernel_call *call)
{
    const tensor *x = &call->in[0];
    int64_t channels = x->shape.dims[AXIS_C];
    for (int64_t first = 0; first < count_of(x); first += channels) {
        double total = ref_log_sum_exp(x, first, channels);
        for (int64_t i = first; i < first + channels; i++)
            element_set(&call->out[0], i, exp(element_get(x, i) - total));
    }
}

void ref_softmax_backward(const kernel_call *call)
{
    const tensor *dy = &call->in[0], *y = &call->in[1];
    int64_t channels = y->shape.dims[AXIS_C];
    for (int64_t first = 0; first < count_of(y); first += channels) {
        double mean = 0;
        for (int64_t i = first; i < first + channels; i++)
            mean += element_get(dy, i) * element_get(y, i);
        for (int64_t i = first; i < first + channels; i++)
            element_set(&call->out[0], i, (element_get(dy, i) - mean) * element_get(y, i));
    }
}

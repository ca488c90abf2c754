#include "kernels/ref/ref.h"

void ref_norm_statistics(const kernel_call *call)
{
    const tensor *x = &call->in[0], *moments = &call->out[2];
    int64_t channels = x->shape.dims[AXIS_C], end = valid_count_of(x, call);
    double count = (double)(call->pass->valid * shape_area(&x->shape));
    double share = (double)call->pass->valid / (double)x->shape.dims[AXIS_N];
    for (int64_t c = 0; c < channels; c++) {
        double mean = 0, squares = 0;
        for (int64_t i = c; i < end; i += channels)
            mean += element_get(x, i) / count;
        for (int64_t i = c; i < end; i += channels)
            squares += pow(element_get(x, i) - mean, 2);
        element_set(&call->out[0], c, mean);
        element_set(&call->out[1], c, squares / count);
        element_set(moments, c, share * mean);
        element_set(moments, channels + c, count > 1 ? share * squares / (count - 1) : 0);
    }
    element_set(moments, 2 * channels, share);
    element_set(moments, 2 * channels + 1, count > 1 ? share : 0);
}

typedef struct {
    double gamma, beta, mean, deviation;
} channel;

/* `operands` are gamma, beta, mean and variance. */
static channel channel_at(const tensor *operands, int64_t c, double eps)
{
    return (channel){element_get(&operands[0], c), element_get(&operands[1], c),
                     element_get(&operands[2], c), sqrt(element_get(&operands[3], c) + eps)};
}

static double standardized(const channel *ch, double x)
{
    return (x - ch->mean) / ch->deviation;
}

/* What the activation is given. */
static double sum_at(const channel *ch, const tensor *x, const tensor *addend, int64_t i)
{
    double normalized = ch->gamma * standardized(ch, element_get(x, i)) + ch->beta;
    return tensor_present(addend) ? normalized + element_get(addend, i) : normalized;
}

void ref_norm(const kernel_call *call)
{
    const tensor *x = &call->in[0];
    const norm_params *p = &call->params.norm;
    for (int64_t i = 0; i < count_of(x); i++) {
        channel ch = channel_at(&call->in[1], place_of(x, i).c, p->eps);
        double sum = sum_at(&ch, x, &call->in[5], i);
        double y = p->activates ? ref_activate(p->activation, sum) : sum;
        element_set(&call->out[0], i, i < valid_count_of(x, call) ? y : 0);
    }
}

/* The gradient before the activation. */
static double gradient_at(const kernel_call *call, const channel *ch, int64_t i)
{
    const norm_params *p = &call->params.norm;
    double dy = element_get(&call->in[0], i);
    if (!p->activates)
        return dy;
    if (p->activation == ACTIVATION_RELU && tensor_present(&call->in[6]))
        return ref_activation_gradient(ACTIVATION_RELU, dy, element_get(&call->in[6], i));
    double sum = sum_at(ch, &call->in[1], &call->in[6], i);
    double saved = p->activation == ACTIVATION_SILU ? sum : ref_activate(p->activation, sum);
    return ref_activation_gradient(p->activation, dy, saved);
}

void ref_norm_backward(const kernel_call *call)
{
    const tensor *x = &call->in[1], *dx = &call->out[0], *daddend = &call->out[3];
    int64_t channels = x->shape.dims[AXIS_C], end = valid_count_of(x, call);
    double count = (double)(call->pass->valid * shape_area(&x->shape));
    for (int64_t c = 0; c < channels; c++) {
        channel ch = channel_at(&call->in[2], c, call->params.norm.eps);
        double dgamma = 0, dbeta = 0;
        for (int64_t i = c; i < end; i += channels) {
            dgamma += gradient_at(call, &ch, i) * standardized(&ch, element_get(x, i));
            dbeta += gradient_at(call, &ch, i);
        }
        element_set(&call->out[1], c, dgamma);
        element_set(&call->out[2], c, dbeta);
        /* Before dx, which may overwrite dy. */
        for (int64_t i = c; i < count_of(daddend); i += channels)
            element_set(daddend, i, i < end ? gradient_at(call, &ch, i) : 0);
        for (int64_t i = c; i < count_of(dx); i += channels) {
            double g = gradient_at(call, &ch, i);
            if (!call->params.norm.frozen)
                g -= (dbeta + standardized(&ch, element_get(x, i)) * dgamma) / count;
            element_set(dx, i, i < end ? g * ch.gamma / ch.deviation : 0);
        }
    }
}

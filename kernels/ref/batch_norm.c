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

static double normalized(const channel *ch, double x)
{
    return ch->gamma * standardized(ch, x) + ch->beta;
}

/* What the activation is given. */
static double sum_at(const channel *ch, const tensor *x, const tensor *addend, int64_t i)
{
    double value = normalized(ch, element_get(x, i));
    return tensor_present(addend) ? value + element_get(addend, i) : value;
}

static double activated(const norm_params *p, double sum)
{
    return p->activates ? ref_activate(p->activation, sum) : sum;
}

static double through_activation(const norm_params *p, double dy, double sum)
{
    double saved = p->activation == ACTIVATION_SILU ? sum : activated(p, sum);
    return p->activates ? ref_activation_gradient(p->activation, dy, saved) : dy;
}

/* One channel of one sample: every `step`th element from `first` up to `end`. */
typedef struct {
    int64_t first, step, end;
} plane;

/* `index` counts as in an [N,1,1,C] tensor. A padding sample's planes are empty. */
static plane plane_of(const kernel_call *call, const tensor *x, int64_t index)
{
    int64_t channels = x->shape.dims[AXIS_C], size = shape_sample_count(&x->shape);
    int64_t n = index / channels;
    return (plane){n * size + index % channels, channels,
                   n < call->pass->valid ? (n + 1) * size : 0};
}

void ref_norm(const kernel_call *call)
{
    const tensor *x = &call->in[0], *averages = &call->out[1];
    const norm_params *p = &call->params.norm;
    /* Before y, which may overwrite x. */
    for (int64_t j = 0; j < count_of(averages); j++) {
        channel ch = channel_at(&call->in[1], place_of(averages, j).c, p->eps);
        plane over = plane_of(call, x, j);
        double sum = 0;
        for (int64_t i = over.first; i < over.end; i += over.step)
            sum += activated(p, normalized(&ch, element_get(x, i)));
        element_set(averages, j, sum / (double)shape_area(&x->shape));
    }
    for (int64_t i = 0; i < count_of(x); i++) {
        channel ch = channel_at(&call->in[1], place_of(x, i).c, p->eps);
        double y = activated(p, sum_at(&ch, x, &call->in[5], i));
        element_set(&call->out[0], i, i < valid_count_of(x, call) ? y : 0);
    }
}

/* The gradient before the activation. */
static double gradient_at(const kernel_call *call, const channel *ch, int64_t i)
{
    const norm_params *p = &call->params.norm;
    double dy = element_get(&call->in[0], i);
    if (p->activates && p->activation == ACTIVATION_RELU && tensor_present(&call->in[6]))
        return ref_activation_gradient(ACTIVATION_RELU, dy, element_get(&call->in[6], i));
    return through_activation(p, dy, sum_at(ch, &call->in[1], &call->in[6], i));
}

/* What a value's share in the mean and the variance takes from its gradient. */
static double correction(const kernel_call *call, const tensor *x, const channel *ch, int64_t i,
                         double dgamma, double dbeta)
{
    double count = (double)(call->pass->valid * shape_area(&x->shape));
    return (dbeta + standardized(ch, element_get(x, i)) * dgamma) / count;
}

void ref_norm_backward(const kernel_call *call)
{
    const tensor *x = &call->in[1], *dx = &call->out[0], *daddend = &call->out[3];
    int64_t channels = x->shape.dims[AXIS_C], end = valid_count_of(x, call);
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
                g -= correction(call, x, &ch, i, dgamma, dbeta);
            element_set(dx, i, i < end ? g * ch.gamma / ch.deviation : 0);
        }
    }
}

void ref_excite_backward(const kernel_call *call)
{
    const tensor *x = &call->in[1], *dfactors = &call->out[0], *sums = &call->out[1];
    const norm_params *p = &call->params.norm;
    for (int64_t j = 0; j < count_of(dfactors); j++) {
        place at = place_of(dfactors, j);
        channel ch = channel_at(&call->in[2], at.c, p->eps);
        plane over = plane_of(call, x, j);
        double dfactor = 0, totals[EXCITE_SUM_COUNT] = {0};
        for (int64_t i = over.first; i < over.end; i += over.step) {
            double dz = element_get(&call->in[0], i), value = element_get(x, i);
            double slope = through_activation(p, 1, normalized(&ch, value));
            dfactor += dz * activated(p, normalized(&ch, value));
            totals[EXCITE_DZ_S] += dz * slope;
            totals[EXCITE_DZ_S_C] += dz * slope * (value - ch.mean);
            totals[EXCITE_S] += slope;
            totals[EXCITE_S_C] += slope * (value - ch.mean);
        }
        element_set(dfactors, j, dfactor);
        for (int k = 0; k < EXCITE_SUM_COUNT; k++)
            element_set(sums, index_of(sums, at.n, 0, k, at.c), totals[k]);
    }
}

/* dy, given dz and 1; or a sum of dy times something, given those of dz and of 1 times it. */
static double excited(const kernel_call *call, place at, double dz, double one)
{
    const tensor *factors = &call->in[6], *daverages = &call->in[8];
    int64_t j = index_of(factors, at.n, 0, 0, at.c);
    double daverage = tensor_present(daverages) ? element_get(daverages, j) : 0;
    return dz * element_get(factors, j) + one * daverage / (double)shape_area(&call->in[0].shape);
}

static double excited_total(const kernel_call *call, int64_t c, int of_dz, int of_one)
{
    const tensor *sums = &call->in[7];
    double total = 0;
    for (int64_t n = 0; n < call->pass->valid; n++)
        total += excited(call, (place){.n = n, .c = c},
                         element_get(sums, index_of(sums, n, 0, of_dz, c)),
                         element_get(sums, index_of(sums, n, 0, of_one, c)));
    return total;
}

void ref_squeeze_backward(const kernel_call *call)
{
    const tensor *x = &call->in[1], *dx = &call->out[0];
    const norm_params *p = &call->params.norm;
    int64_t channels = x->shape.dims[AXIS_C];
    for (int64_t c = 0; c < channels; c++) {
        channel ch = channel_at(&call->in[2], c, p->eps);
        double dgamma = excited_total(call, c, EXCITE_DZ_S_C, EXCITE_S_C) / ch.deviation;
        double dbeta = excited_total(call, c, EXCITE_DZ_S, EXCITE_S);
        element_set(&call->out[1], c, dgamma);
        element_set(&call->out[2], c, dbeta);
        for (int64_t i = c; i < count_of(dx); i += channels) {
            double dy = excited(call, place_of(x, i), element_get(&call->in[0], i), 1);
            double g = through_activation(p, dy, normalized(&ch, element_get(x, i)));
            if (!p->frozen)
                g -= correction(call, x, &ch, i, dgamma, dbeta);
            element_set(dx, i, i < valid_count_of(x, call) ? g * ch.gamma / ch.deviation : 0);
        }
    }
}

void ref_norm_pool_backward(const kernel_call *call)
{
    const tensor *in = call->in, *x = in;
    const norm_pool_params *p = &call->params.norm_pool;
    double *sums = ref_sums_begin(call);
    ref_scatter_taps(sums, x, &p->window, &in[1], &in[2]);
    for (int64_t i = 0; i < count_of(x); i++) {
        int64_t c = place_of(x, i).c;
        channel ch = {.gamma = element_get(&in[3], c),
                      .mean = element_get(&in[4], c),
                      .deviation = sqrt(element_get(&in[5], c) + p->eps)};
        double taken = correction(call, x, &ch, i, element_get(&in[6], c), element_get(&in[7], c));
        sums[i] = i < valid_count_of(x, call) ? sums[i] - taken * ch.gamma / ch.deviation : 0;
    }
    ref_sums_end(call);
}

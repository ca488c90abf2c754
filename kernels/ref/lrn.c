#include "kernels/ref/ref.h"

/* The elements whose squares divide element i, and the base of that divisor. */
typedef struct {
    int64_t first, last;
    double base;
} neighbourhood;

static neighbourhood neighbours(const tensor *x, const lrn_params *p, int64_t i)
{
    int64_t c = place_of(x, i).c;
    neighbourhood near = {i - min_i64(c, p->size / 2),
                          i + min_i64(x->shape.dims[AXIS_C] - 1 - c, (p->size - 1) / 2), p->k};
    for (int64_t j = near.first; j <= near.last; j++)
        near.base += p->alpha / p->size * pow(element_get(x, j), 2);
    return near;
}

void ref_lrn(const kernel_call *call)
{
    const tensor *x = &call->in[0];
    const lrn_params *p = &call->params.lrn;
    for (int64_t i = 0; i < count_of(x); i++)
        element_set(&call->out[0], i, element_get(x, i) * pow(neighbours(x, p, i).base, -p->beta));
}

void ref_lrn_backward(const kernel_call *call)
{
    const tensor *x = &call->in[1];
    const lrn_params *p = &call->params.lrn;
    double *sums = ref_sums_begin(call);
    for (int64_t i = 0; i < count_of(x); i++) {
        neighbourhood near = neighbours(x, p, i);
        double dy = element_get(&call->in[0], i);
        double dbase = dy * element_get(x, i) * -p->beta * pow(near.base, -p->beta - 1);
        sums[i] += dy * pow(near.base, -p->beta);
        for (int64_t j = near.first; j <= near.last; j++)
            sums[j] += dbase * p->alpha / p->size * 2 * element_get(x, j);
    }
    for (int64_t i = 0; p->rectified && i < count_of(x); i++)
        sums[i] = ref_activation_gradient(ACTIVATION_RELU, sums[i], element_get(x, i));
    ref_sums_end(call);
}

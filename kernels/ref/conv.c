/* Convolutions, and linear layers as convolutions whose filter covers the sample. */
#include "kernels/math/window.h"
#include "kernels/ref/ref.h"

typedef enum { INTO_Y, INTO_X, INTO_W } destination;

static conv_params geometry(const kernel_call *call)
{
    if (call->kind == KERNEL_CONV || call->kind == KERNEL_CONV_DATA ||
        call->kind == KERNEL_CONV_WEIGHTS)
        return call->params.conv;
    return (conv_params){.window = {.stride = {1, 1}, .dilation = {1, 1}}, .groups = 1};
}

/* Visits every triple of elements of x, w and y that one multiplication joins, and adds the
 * product of two of them to the third's sum. */
static void contract(double *sums, destination into, const conv_params *p, const tensor *x,
                     const tensor *w, const tensor *y)
{
    const int64_t *filter = w->shape.dims;
    for (int64_t iy = 0; iy < count_of(y); iy++) {
        place at = place_of(y, iy);
        int64_t first_channel = at.c / (filter[AXIS_N] / p->groups) * filter[AXIS_C];
        for (int tap = 0; tap < shape_area(&w->shape); tap++) {
            int r = tap / filter[AXIS_W], s = tap % filter[AXIS_W];
            int64_t ix = index_of(x, at.n, window_position(&p->window, 0, at.h, r),
                                  window_position(&p->window, 1, at.w, s), first_channel);
            int64_t iw = index_of(w, at.c, r, s, 0);
            for (int64_t c = 0; ix >= 0 && c < filter[AXIS_C]; c++) {
                if (into == INTO_Y)
                    sums[iy] += element_get(x, ix + c) * element_get(w, iw + c);
                else if (into == INTO_X)
                    sums[ix + c] += element_get(y, iy) * element_get(w, iw + c);
                else
                    sums[iw + c] += element_get(y, iy) * element_get(x, ix + c);
            }
        }
    }
}

void ref_conv(const kernel_call *call)
{
    const tensor *bias = &call->in[2], *y = &call->out[0];
    conv_params p = geometry(call);
    double *sums = ref_sums_begin(call);
    contract(sums, INTO_Y, &p, &call->in[0], &call->in[1], y);
    for (int64_t i = 0; i < count_of(y); i++) {
        if (tensor_present(bias))
            sums[i] += element_get(bias, place_of(y, i).c);
        if (p.relu && sums[i] < 0)
            sums[i] = 0;
    }
    ref_sums_end(call);
}

void ref_conv_data(const kernel_call *call)
{
    const tensor *addend = &call->in[2], *gate = &call->in[3];
    conv_params p = geometry(call);
    double *sums = ref_sums_begin(call);
    contract(sums, INTO_X, &p, &call->out[0], &call->in[1], &call->in[0]);
    for (int64_t i = 0; i < count_of(addend); i++)
        sums[i] += element_get(addend, i);
    for (int64_t i = 0; i < count_of(gate); i++)
        sums[i] = ref_activation_gradient(ACTIVATION_RELU, sums[i], element_get(gate, i));
    ref_sums_end(call);
}

void ref_sum_pixels(const tensor *sums, const tensor *dy, bool adds)
{
    for (int64_t c = 0; c < count_of(sums); c++) {
        double sum = 0;
        for (int64_t i = c; i < count_of(dy); i += count_of(sums))
            sum += element_get(dy, i);
        /* Rounded before it is added, as it is where a ReLU's gradient makes it. */
        double before = element_get(sums, c);
        element_set(sums, c, sum);
        if (adds)
            element_set(sums, c, before + element_get(sums, c));
    }
}

void ref_conv_weights(const kernel_call *call)
{
    const tensor *dy = &call->in[0], *dw = &call->out[0];
    conv_params p = geometry(call);
    double *sums = ref_sums_begin(call);
    contract(sums, INTO_W, &p, &call->in[1], dw, dy);
    for (int64_t i = 0; call->params.conv.adds && i < count_of(dw); i++)
        sums[i] += element_get(dw, i);
    ref_sums_end(call);
    ref_sum_pixels(&call->out[1], dy, call->params.conv.adds);
}

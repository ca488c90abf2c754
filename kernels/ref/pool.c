#include "kernels/math/window.h"
#include "kernels/ref/ref.h"

static int tap_count(const window *w)
{
    return w->kernel[0] * w->kernel[1];
}

/* The element of x under a tap of the window for output `at`, or -1. */
static int64_t under_tap(const tensor *x, const window *w, place at, int tap)
{
    return index_of(x, at.n, window_position(w, 0, at.h, tap / w->kernel[1]),
                    window_position(w, 1, at.w, tap % w->kernel[1]), at.c);
}

static double divisor(const tensor *x, const window *w, place at)
{
    return (double)(window_padded_extent(w, 0, at.h, x->shape.dims[AXIS_H]) *
                    window_padded_extent(w, 1, at.w, x->shape.dims[AXIS_W]));
}

void ref_max_pool(const kernel_call *call)
{
    const tensor *x = &call->in[0], *gamma = &call->in[1], *y = &call->out[0];
    const window *w = &call->params.pool.window;
    for (int64_t i = 0; i < count_of(y); i++) {
        double best = 0;
        int best_tap = -1;
        bool least = tensor_present(gamma) && signbit(element_get(gamma, place_of(y, i).c));
        for (int tap = 0; tap < tap_count(w); tap++) {
            int64_t ix = under_tap(x, w, place_of(y, i), tap);
            if (ix < 0)
                continue;
            double v = element_get(x, ix);
            if (best_tap < 0 || (least ? v < best : v > best) || isnan(v)) {
                best = v;
                best_tap = tap;
            }
        }
        element_set(y, i, best);
        if (tensor_present(&call->out[1]))
            element_set(&call->out[1], i, best_tap);
    }
}

void ref_scatter_taps(double *sums, const tensor *x, const window *w, const tensor *dy,
                      const tensor *taps)
{
    for (int64_t i = 0; i < count_of(dy); i++)
        sums[under_tap(x, w, place_of(dy, i), (int)element_get(taps, i))] += element_get(dy, i);
}

void ref_max_pool_backward(const kernel_call *call)
{
    ref_scatter_taps(ref_sums_begin(call), &call->out[0], &call->params.pool.window, &call->in[0],
                     &call->in[1]);
    ref_sums_end(call);
}

void ref_avg_pool(const kernel_call *call)
{
    const tensor *x = &call->in[0], *y = &call->out[0];
    const window *w = &call->params.pool.window;
    for (int64_t i = 0; i < count_of(y); i++) {
        double sum = 0;
        for (int tap = 0; tap < tap_count(w); tap++) {
            int64_t ix = under_tap(x, w, place_of(y, i), tap);
            sum += ix < 0 ? 0 : element_get(x, ix);
        }
        element_set(y, i, sum / divisor(x, w, place_of(y, i)));
    }
}

void ref_avg_pool_backward(const kernel_call *call)
{
    const tensor *dy = &call->in[0], *dx = &call->out[0];
    const window *w = &call->params.pool.window;
    double *sums = ref_sums_begin(call);
    for (int64_t i = 0; i < count_of(dy); i++)
        for (int tap = 0; tap < tap_count(w); tap++) {
            int64_t ix = under_tap(dx, w, place_of(dy, i), tap);
            if (ix >= 0)
                sums[ix] += element_get(dy, i) / divisor(dx, w, place_of(dy, i));
        }
    ref_sums_end(call);
}

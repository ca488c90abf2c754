/* LRN's loops. The backward pass computes the divisors again. */
#include "kernels/cpu/norm/lrn_strip.h"
#include "kernels/cpu/wide/group.h"
#include "kernels/cpu/wide/wide.h"

static_assert(STRIP_STEP % GROUP_LANES == 0, "a strip is made of whole groups");

static strip strip_for(const kernel_call *call, int thread)
{
    strip s = strip_shape(call);
    s.base = memset((char *)call->workspace + thread * strip_bytes(&s), 0, strip_bytes(&s));
    s.power = s.base + s.length;
    s.terms = s.power + s.length + s.room;
    return s;
}

PORTABLE vector window_sum(const float *first, int size, int64_t left)
{
    vector sum = load_some(first, left);
    if (size == 5)
        return sum + load_some(first + 1, left) +
               (load_some(first + 2, left) + load_some(first + 3, left)) +
               load_some(first + 4, left);
    for (int shift = 1; shift < size; shift++)
        sum += load_some(first + shift, left);
    return sum;
}

/* b^-3/4, within 3e-7. A quarter of b's bits gives q within 4%, and two steps of the series for
 * (1 - shortfall)^-1/4 and ^-3/4 mend it. Square roots take twice as long, and the processors'
 * own estimates differ between makers. */
PORTABLE vector three_quarters_power(vector b)
{
    vector q = (vector)(0x4f58cae0U - ((vector_bits)b >> 2)), square = q * q;
    vector shortfall = FUSED(-(b * square), square, splat(1));
    q = FUSED(shortfall * q, FUSED(shortfall, splat(5.0F / 32), splat(0.25F)), q);
    square = q * q;
    shortfall = FUSED(-(b * square), square, splat(1));
    vector cube = q * square;
    return FUSED(shortfall * cube, FUSED(shortfall, splat(21.0F / 32), splat(0.75F)), cube);
}

/* The operands at one pixel, or at a strip's first. The forward pass has x for dy. */
typedef struct {
    const float *x, *dy;
    float *to;
} operands;

PORTABLE operands moved(operands o, int64_t elements)
{
    return (operands){o.x + elements, o.dy + elements, o.to + elements};
}

PORTABLE void write_square(float *terms, const float *x, int64_t c, int64_t left)
{
    vector v = load_some(x + c, left);
    store_some(terms + c, v * v, left);
}

/* Fills `base` and `power`. Meanwhile it fetches what the loops after it will need. */
static void find_divisors(strip s, lrn_params p, operands o, int64_t pixels)
{
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        EACH_VECTOR(s.channels, write_square, s.terms + pixel * s.pitch, o.x + pixel * s.channels);
    const vector k = splat((float)p.k), weight = splat((float)(p.alpha / p.size));
    const float *first = s.terms - p.size / 2;
    for (int64_t at = 0; at < s.length; at += GROUP_LANES) {
        fetch_group(o.x, pixels * s.channels + at);
        fetch_group(o.dy, at);
        fetch_group(o.to, at);
        group b;
        SET_GROUP(b, FUSED(window_sum(first + at + i * LANES, p.size, LANES), weight, k));
        EACH_OF_GROUP
        store(s.base + at + i * LANES, b.of[i]);
        SET_GROUP(b, three_quarters_power(b.of[i]));
        EACH_OF_GROUP
        store(s.power + at + i * LANES, b.of[i]);
    }
    for (int64_t at = 0; p.beta != 0.75 && at < s.length; at++)
        s.power[at] = powf(s.base[at], (float)-p.beta);
}

PORTABLE void write_output(const float *power, operands o, int64_t c, int64_t left)
{
    store_some(o.to + c, load_some(o.x + c, left) * load_some(power + c, left), left);
}

static void forward(const kernel_call *call, work_range range)
{
    const strip s = strip_for(call, range.thread);
    const operands all = {call->in[0].data, call->in[0].data, call->out[0].data};
    for (int64_t first = range.begin; first < range.end; first += s.pixels) {
        int64_t pixels = min_i64(s.pixels, range.end - first);
        operands o = moved(all, first * s.channels);
        find_divisors(s, call->params.lrn, o, pixels);
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            EACH_VECTOR(s.channels, write_output, s.power + pixel * s.pitch,
                        moved(o, pixel * s.channels));
    }
}

/* Leaves dy's direct share in `power`, and what it sends its neighbours in `terms`. */
PORTABLE void write_shares(const strip *s, int64_t start, operands o, int64_t c, int64_t left)
{
    int64_t at = start + c;
    vector direct = load_some(s->power + at, left) * load_some(o.dy + c, left);
    store_some(s->power + at, direct, left);
    store_some(s->terms + at, direct * load_some(o.x + c, left) / load_some(s->base + at, left),
               left);
}

PORTABLE void write_gradient(const strip *s, int64_t start, operands o, const lrn_params *p,
                             float weight, int64_t c, int64_t left)
{
    vector x = load_some(o.x + c, left);
    vector shared = window_sum(s->terms + start + c - (p->size - 1) / 2, p->size, left);
    vector dx = FUSED(x * weight, shared, load_some(s->power + start + c, left));
    store_some(o.to + c, p->rectified ? gated(dx, x) : dx, left);
}

static void backward(const kernel_call *call, work_range range)
{
    const strip s = strip_for(call, range.thread);
    const lrn_params p = call->params.lrn;
    const operands all = {call->in[1].data, call->in[0].data, call->out[0].data};
    const float weight = (float)(-2 * p.alpha * p.beta / p.size);
    for (int64_t first = range.begin; first < range.end; first += s.pixels) {
        int64_t pixels = min_i64(s.pixels, range.end - first);
        operands o = moved(all, first * s.channels);
        find_divisors(s, p, o, pixels);
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            EACH_VECTOR(s.channels, write_shares, &s, pixel * s.pitch,
                        moved(o, pixel * s.channels));
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            EACH_VECTOR(s.channels, write_gradient, &s, pixel * s.pitch,
                        moved(o, pixel * s.channels), &p, weight);
    }
}

const lrn_loops WIDE(lrn) = {forward, backward};

/* BatchNorm's loops with squeeze-and-excitation. */
#include "kernels/cpu/wide/norm_rows.h"

PORTABLE void add_output(const loop *p, block b, int64_t at, int64_t left)
{
    int64_t c = b.channel + at;
    group y = activated(p, normalized(p, centred(p, c, left), false, c, left));
    store_rows(p, y, c, left);
    add_term(b.of[0] + at, counted(p, y), NULL);
}

PORTABLE void add_outputs(loop p, block b)
{
    EACH_GROUP(&p, b.begin, b.end, b.width, add_output, b)
}

static void sum_outputs(const kernel_call *call, const layout *l, const block *b)
{
    loop p = loop_of(call, l, 0);
    WITH_KIND(p, add_outputs, *b);
    add_to_totals(b, l);
}

static void outputs(const kernel_call *call, work_range range)
{
    sum_parts(sum_outputs, call, range);
}

/* Replaces the activation's input with its output, and returns its slope. */
PORTABLE group respond(const loop *p, group *v)
{
    group s;
    SET_GROUP(s, splat(1));
    if (p->activates && p->kind != ACTIVATION_RELU) {
        SET_GROUP(s, smooth_response(&v->of[i], p->kind));
    } else if (p->activates) {
        s = through(p, s, *v);
        *v = activated(p, *v);
    }
    return s;
}

PORTABLE void add_response(const loop *p, block b, int64_t at, int64_t left)
{
    int64_t c = b.channel + at;
    group x = centred(p, c, left), y = normalized(p, x, false, c, left), s = respond(p, &y);
    group dz = counted(p, load_rows(p, p->dy, c, left));
    s = counted(p, s);
    add_term(b.of[EXCITE_SUM_COUNT] + at, dz, &y);
    add_term(b.of[EXCITE_S] + at, s, NULL);
    add_term(b.of[EXCITE_S_C] + at, s, &x);
    SET_GROUP(s, dz.of[i] * s.of[i]);
    add_term(b.of[EXCITE_DZ_S] + at, s, NULL);
    add_term(b.of[EXCITE_DZ_S_C] + at, s, &x);
}

PORTABLE void add_responses(loop p, block b)
{
    EACH_GROUP(&p, b.begin, b.end, b.width, add_response, b)
}

static void sum_responses(const kernel_call *call, const layout *l, const block *b)
{
    loop p = loop_of(call, l, 1);
    p.other = (rows){0};
    WITH_KIND(p, add_responses, *b);
    add_to_totals(b, l);
}

static void sums(const kernel_call *call, work_range range)
{
    sum_parts(sum_responses, call, range);
}

/* One sample's. `daverages` may be NULL. */
typedef struct {
    const float *factors, *daverages;
    float share;
} excitation;

PORTABLE void write_gradient(const loop *p, excitation e, int64_t c, int64_t left)
{
    group x = centred(p, c, left), g = load_rows(p, p->dy, c, left);
    vector factor = load_some(e.factors + c, left);
    vector shift = e.daverages ? load_some(e.daverages + c, left) * e.share : zeros();
    SET_GROUP(g, FUSED(g.of[i], factor, shift));
    if (p->activates)
        g = through(p, g, normalized(p, x, false, c, left));
    store_gradients(p, x, g, c, left);
}

PORTABLE void write_gradients(loop p, excitation e, int64_t begin, int64_t end, int64_t channels)
{
    EACH_GROUP(&p, begin, end, channels, write_gradient, e)
}

static void gradients(const kernel_call *call, work_range range)
{
    const layout l = layout_of(call);
    loop p = loop_of(call, &l, 1);
    p.other = (rows){0};
    const tensor *daverages = &call->in[8];
    int64_t area = shape_area(&call->in[0].shape);
    for (int64_t n = range.begin / area; n * area < range.end; n++) {
        excitation e = {cpu_pixel(&call->in[6], n),
                        tensor_present(daverages) ? cpu_pixel(daverages, n) : NULL,
                        1 / (float)area};
        int64_t begin = max_i64(range.begin, n * area), end = min_i64(range.end, (n + 1) * area);
        WITH_KIND(p, write_gradients, e, begin, end, l.channels);
    }
}

const excite_loops WIDE(excite) = {outputs, sums, gradients};

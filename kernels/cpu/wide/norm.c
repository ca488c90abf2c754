/* BatchNorm's loops. A fused addend or activation gives the bits that its own kernel would. */
#include "kernels/cpu/wide/norm_rows.h"

PORTABLE void add_spread(const loop *p, block b, int64_t at, int64_t left)
{
    group x = counted(p, centred(p, b.channel + at, left));
    add_term(b.of[0] + at, x, NULL);
    add_term(b.of[1] + at, x, &x);
}

/* It measures from the block's first row, which avoids cancellation. */
static void sum_statistics(const kernel_call *call, const layout *l, const block *b)
{
    loop p = loop_of(call, l, 0);
    const block own = *b;
    p.mean = p.x.data + own.begin * p.x.pitch;
    EACH_GROUP(&p, own.begin, own.end, own.width, add_spread, own)
    double count = (double)(own.end - own.begin), *squares = own.totals + l->channels;
    INDEPENDENT
    for (int64_t c = 0; c < own.width; c++) {
        double origin = p.mean[own.channel + c], shift = count * origin;
        own.totals[c] += own.of[0][c] + shift;
        squares[c] += own.of[1][c] + origin * (2.0 * own.of[0][c] + shift);
    }
}

static void statistics(const kernel_call *call, work_range range)
{
    sum_parts(sum_statistics, call, range);
}

PORTABLE void write_output(const loop *p, int64_t c, int64_t left)
{
    store_rows(p, activated(p, normalized(p, centred(p, c, left), p->other.data, c, left)), c,
               left);
}

PORTABLE void write_outputs(loop p, work_range range, int64_t channels)
{
    EACH_GROUP(&p, range.begin, range.end, channels, write_output)
}

static void outputs(const kernel_call *call, work_range range)
{
    const layout l = layout_of(call);
    loop p = loop_of(call, &l, 0);
    WITH_KIND(p, write_outputs, range, l.channels);
}

/* The gradient before the activation. A ReLU with an addend is given its output. */
PORTABLE group inner_gradient(const loop *p, group x, int64_t c, int64_t left)
{
    if (!p->activates)
        return load_rows(p, p->dy, c, left);
    group v = p->kind == ACTIVATION_RELU && p->other.data
                  ? load_rows(p, p->other, c, left)
                  : normalized(p, x, p->other.data, c, left);
    return through(p, load_rows(p, p->dy, c, left), v);
}

/* Adds g and g (x - mean) to the sums. */
PORTABLE void add_gradient(const loop *p, block b, bool finishes, int64_t at, int64_t left)
{
    int64_t c = b.channel + at;
    group x = centred(p, c, left), g = inner_gradient(p, x, c, left);
    if (finishes) {
        group dx;
        vector scale = load_some(p->scale + c, left);
        SET_GROUP(dx, g.of[i] * scale);
        store_rows(p, dx, c, left);
    } else if (p->to.data) {
        store_rows(p, g, c, left);
    }
    g = counted(p, g);
    add_term(b.of[0] + at, g, NULL);
    add_term(b.of[1] + at, g, &x);
}

PORTABLE void add_gradients(loop p, block b, bool finishes)
{
    EACH_GROUP(&p, b.begin, b.end, b.width, add_gradient, b, finishes)
}

static void sum_gradients(const kernel_call *call, const layout *l, const block *b)
{
    loop p = loop_of(call, l, 1);
    p.to = sums_finish(call) || keeps_gradient(call) ? rows_of(kept_gradient(call)) : (rows){0};
    WITH_KIND(p, add_gradients, *b, sums_finish(call) && p.to.data);
    add_to_totals(b, l);
}

static void sums(const kernel_call *call, work_range range)
{
    sum_parts(sum_gradients, call, range);
}

PORTABLE void write_gradient(const loop *p, int64_t c, int64_t left)
{
    group x = centred(p, c, left);
    store_gradients(p, x, inner_gradient(p, x, c, left), c, left);
}

/* The only activation that the sums leave to do again is a ReLU with no addend. */
static void gradients(const kernel_call *call, work_range range)
{
    const layout l = layout_of(call);
    loop p = loop_of(call, &l, 1);
    p.kind = ACTIVATION_RELU;
    p.other = (rows){0};
    if (keeps_gradient(call)) {
        p.dy = rows_of(kept_gradient(call));
        p.activates = false;
    }
    EACH_GROUP(&p, range.begin, range.end, l.channels, write_gradient)
}

const norm_loops WIDE(norm) = {statistics, sums, outputs, gradients};

/* How BatchNorm's loops walk their operands. A group is the same channels of four rows, which share
 * each channel's constants. Sums run in float over short blocks of rows, and the blocks are added
 * in double. */
#ifndef KERNELS_CPU_WIDE_NORM_ROWS_H
#define KERNELS_CPU_WIDE_NORM_ROWS_H

#include "kernels/cpu/norm/norm_layout.h"
#include "kernels/cpu/wide/activation.h"
#include "kernels/cpu/wide/group.h"
#include "kernels/cpu/wide/wide.h"

typedef struct {
    float *data;
    int64_t pitch;
} rows;

/* All that a loop reads of the call, where stores cannot change it. A short group repeats its last
 * row; each group is read before it is written, so that is safe in place too. */
typedef struct {
    rows x, dy, other, to;
    const float *mean, *scale, *beta, *offset, *slope;
    bool activates;
    activation_kind kind;
    int64_t row[GROUP], count;
} loop;

PORTABLE rows rows_of(const tensor *t)
{
    return (rows){t->data, tensor_pitch(t)};
}

/* x is in[first]. */
PORTABLE loop loop_of(const kernel_call *call, const layout *l, int first)
{
    const tensor *in = call->in + first;
    return (loop){.x = rows_of(in),
                  .dy = rows_of(call->in),
                  .other = rows_of(&in[5]),
                  .to = rows_of(call->out),
                  .beta = in[2].data,
                  .mean = in[3].data,
                  .scale = l->scale,
                  .offset = l->offset,
                  .slope = l->slope,
                  .activates = call->params.norm.activates,
                  .kind = call->params.norm.activation};
}

PORTABLE void move_to(loop *p, int64_t first, int64_t end)
{
    p->count = end - first;
    EACH_OF_GROUP
    p->row[i] = min_i64(first + i, end - 1);
}

/* A group's rows interleave, which the processor's own prefetching does not follow. So each step
 * asks for as many bytes as it takes, in the order of memory. */
PORTABLE void fetch_rows(const loop *p, rows of, int64_t c)
{
    fetch_group(of.data, (p->row[0] + GROUP) * of.pitch + GROUP * c + AHEAD_FLOATS);
}

PORTABLE group load_rows(const loop *p, rows from, int64_t c, int64_t left)
{
    group g;
    fetch_rows(p, from, c);
    SET_GROUP(g, load_some(from.data + p->row[i] * from.pitch + c, left));
    return g;
}

PORTABLE void store_rows(const loop *p, group g, int64_t c, int64_t left)
{
    fetch_rows(p, p->to, c);
    EACH_OF_GROUP
    store_some(p->to.data + p->row[i] * p->to.pitch + c, g.of[i], left);
}

PORTABLE group centred(const loop *p, int64_t c, int64_t left)
{
    group x = load_rows(p, p->x, c, left);
    vector mean = load_some(p->mean + c, left);
    SET_GROUP(x, x.of[i] - mean);
    return x;
}

/* What the activation takes, from centred values. */
PORTABLE group normalized(const loop *p, group x, bool adds, int64_t c, int64_t left)
{
    vector scale = load_some(p->scale + c, left), beta = load_some(p->beta + c, left);
    SET_GROUP(x, FUSED(x.of[i], scale, beta));
    if (adds) {
        group addend = load_rows(p, p->other, c, left);
        SET_GROUP(x, x.of[i] + addend.of[i]);
    }
    return x;
}

PORTABLE group activated(const loop *p, group v)
{
    if (p->activates && p->kind == ACTIVATION_RELU)
        SET_GROUP(v, activate(v.of[i], ACTIVATION_RELU));
    else if (p->activates)
        SET_GROUP(v, activate(v.of[i], p->kind));
    return v;
}

/* Replaces the activation's input with its output, and returns its slope. Not for a ReLU. */
PORTABLE vector smooth_response(vector *v, activation_kind kind)
{
    vector s = logistic(*v);
    *v = kind == ACTIVATION_SILU ? *v * s : s;
    return smooth_slope(*v, s, kind);
}

/* The gradient before the activation, whose input is v. */
PORTABLE group through(const loop *p, group dy, group v)
{
    if (p->kind == ACTIVATION_RELU)
        SET_GROUP(dy, gated(dy.of[i], v.of[i]));
    else
        SET_GROUP(dy, dy.of[i] * smooth_response(&v.of[i], p->kind));
    return dy;
}

/* Writes dx from centred values, and the gradient before the activation. */
PORTABLE void store_gradients(const loop *p, group x, group g, int64_t c, int64_t left)
{
    vector offset = load_some(p->offset + c, left), slope = load_some(p->slope + c, left),
           scale = load_some(p->scale + c, left);
    SET_GROUP(g, FUSED(x.of[i], slope, g.of[i] - offset) * scale);
    store_rows(p, g, c, left);
}

/* Runs `step(p, ..., c, left)` on each group of these rows. */
#define EACH_GROUP(p, begin, end, channels, step, ...)                                             \
    for (int64_t each_row = (begin); each_row < (end); each_row += GROUP) {                        \
        move_to(p, each_row, end);                                                                 \
        EACH_VECTOR(channels, step, p, ##__VA_ARGS__);                                             \
    }

/* Runs `function(p, ...)`, and compiles it apart for SiLU with no addend, whose loops have no time
 * for branches.
 */
#define WITH_KIND(p, function, ...)                                                                \
    do {                                                                                           \
        if ((p).activates && (p).kind == ACTIVATION_SILU && !(p).other.data) {                     \
            loop known = (p);                                                                      \
            known.other.data = NULL;                                                               \
            known.activates = true;                                                                \
            known.kind = ACTIVATION_SILU;                                                          \
            function(known, __VA_ARGS__);                                                          \
        } else {                                                                                   \
            function(p, __VA_ARGS__);                                                              \
        }                                                                                          \
    } while (0)

/* A block's sums for some channels. The width is no power of 2, so the terms share no cache set. */
enum { SUM_WIDTH = 1296 };

typedef struct {
    float (*of)[SUM_WIDTH]; /* for each term */
    int64_t channel, width, begin, end;
    double *totals; /* of the part, from `channel` on */
} block;

/* Zeros in the rows that are repeats. */
PORTABLE group counted(const loop *p, group g)
{
    if (__builtin_expect(p->count < GROUP, 0))
        SET_GROUP(g, keep((vector_mask){0} - (i < p->count), g.of[i]));
    return g;
}

/* Adds a * b, or a alone. */
PORTABLE void add_term(float *sums, group a, const group *b)
{
    vector sum = b ? a.of[0] * b->of[0] : a.of[0];
    EACH_OF_GROUP
    if (i > 0)
        sum = b ? (vector)FUSED(a.of[i], b->of[i], sum) : sum + a.of[i];
    store(sums, load(sums) + sum);
}

PORTABLE void add_to_totals(const block *b, const layout *l)
{
    for (int64_t term = 0; term < l->terms; term++) {
        double *totals = b->totals + term * l->channels;
        INDEPENDENT
        for (int64_t c = 0; c < b->width; c++)
            totals[c] += b->of[term][c];
    }
}

typedef void block_function(const kernel_call *call, const layout *l, const block *b);

/* `range` counts the parts of all spans. The last comes first, because the kernel before left the
 * last rows in the cache, and the pass after starts with the first. */
static inline void sum_parts(block_function *function, const kernel_call *call, work_range range)
{
    const layout l = layout_of(call);
    _Alignas(vector) float sums[MOST_TERMS][SUM_WIDTH];
    for (int64_t item = range.end - 1; item >= range.begin; item--) {
        int64_t span = item / l.parts, part = item % l.parts, first = span * l.span_rows;
        int64_t end = first + part_start(l.span_rows, l.parts, part + 1);
        double *totals = layout_sums(&l, span, part);
        memset(totals, 0, (size_t)(l.terms * l.channels) * sizeof *totals);
        for (int64_t row = first + part_start(l.span_rows, l.parts, part); row < end;
             row += BLOCK_ROWS)
            for (int64_t c = 0; c < l.channels; c += SUM_WIDTH) {
                block b = {sums,
                           c,
                           min_i64(SUM_WIDTH, l.channels - c),
                           row,
                           min_i64(row + BLOCK_ROWS, end),
                           totals + c};
                for (int64_t term = 0; term < l.terms; term++)
                    memset(sums[term], 0, (size_t)ceil_div(b.width, LANES) * sizeof(vector));
                function(call, &l, &b);
            }
    }
}

#endif

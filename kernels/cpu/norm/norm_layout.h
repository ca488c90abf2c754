/* What BatchNorm's passes share. A row is one pixel's channels. */
#ifndef KERNELS_CPU_NORM_NORM_LAYOUT_H
#define KERNELS_CPU_NORM_NORM_LAYOUT_H

#include "kernels/cpu/cpu.h"

enum { BLOCK_ROWS = 128, SAMPLE_PARTS = 8 };

/* KERNEL_EXCITE_BACKWARD sums dfactors after the others. */
enum { MOST_TERMS = EXCITE_SUM_COUNT + 1 };

/* Sums run over a span of rows: a sample, or else all that are valid. */
typedef struct {
    int64_t channels, area, rows, valid_rows;
    int64_t spans, span_rows, parts, terms;
    float *scale, *offset, *slope; /* [channels] */
    double *sums;                  /* [spans][parts][terms][channels] */
} layout;

/* It has no addresses. */
static inline layout layout_for(const kernel_call *call, int64_t valid)
{
    const tensor_shape *shape = &call->in[0].shape;
    layout l = {.channels = shape->dims[AXIS_C],
                .area = shape_area(shape),
                .rows = shape->dims[AXIS_N] * shape_area(shape),
                .valid_rows = valid * shape_area(shape)};
    bool by_sample = call->kind == KERNEL_NORM || call->kind == KERNEL_EXCITE_BACKWARD;
    l.spans = by_sample ? valid : 1;
    l.span_rows = by_sample ? shape_area(shape) : l.valid_rows;
    l.parts =
        min_i64(by_sample ? SAMPLE_PARTS : REDUCTION_PARTS, ceil_div(l.span_rows, BLOCK_ROWS));
    l.terms = call->kind == KERNEL_NORM              ? tensor_present(&call->out[1])
              : call->kind == KERNEL_EXCITE_BACKWARD ? MOST_TERMS
                                                     : 2;
    return l;
}

/* Room for the three vectors, with each on a line's boundary. */
static inline int64_t layout_vector_floats(const layout *l)
{
    return ceil_div(l->channels, 16) * 16;
}

static inline layout layout_of(const kernel_call *call)
{
    layout l = layout_for(call, call->pass->valid);
    l.scale = call->workspace;
    l.offset = l.scale + layout_vector_floats(&l);
    l.slope = l.offset + layout_vector_floats(&l);
    l.sums = (double *)(l.slope + layout_vector_floats(&l));
    return l;
}

PORTABLE double *layout_sums(const layout *l, int64_t span, int64_t part)
{
    return l->sums + (span * l->parts + part) * l->terms * l->channels;
}

/* Whether the summing pass of KERNEL_NORM_BACKWARD writes dx, and is the only one. */
PORTABLE bool sums_finish(const kernel_call *call)
{
    return call->params.norm.frozen && !tensor_present(&call->out[3]);
}

/* Whether it stores g, so that dx needs neither in[6] nor an exponential. */
PORTABLE bool keeps_gradient(const kernel_call *call)
{
    const norm_params *p = &call->params.norm;
    return p->activates && (p->activation != ACTIVATION_RELU || tensor_present(&call->in[6]));
}

/* Where it does so: daddend, or else dx. It is absent if neither is wanted. */
PORTABLE const tensor *kept_gradient(const kernel_call *call)
{
    return &call->out[tensor_present(&call->out[3]) ? 3 : 0];
}

#endif

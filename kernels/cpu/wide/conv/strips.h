/* Convolutions as matrix products, a strip of output pixels at a time. The input patches of a strip
 * are the rows of a matrix P, which for a 1x1 filter is the image itself. Then Y = P W^T,
 * dW = dY^T P and dP = dY W. */
#ifndef KERNELS_CPU_WIDE_CONV_STRIPS_H
#define KERNELS_CPU_WIDE_CONV_STRIPS_H

#include "kernels/cpu/wide/conv/shared.h"

#define copy_patches WIDE(copy_patches)

typedef struct {
    const kernel_call *call;
    conv_operands o;
    bool pointwise;
    int64_t pixels, outputs, length; /* of a patch */
    int64_t strip, count, patch_pitch;
} strips;

/* A strip has about `floats` values of input and output, and from `least` to `most` pixels. */
PORTABLE strips strips_of(const kernel_call *call, int64_t floats, int64_t least, int64_t most)
{
    strips s = {.call = call, .o = conv_operands_of(call), .pointwise = is_pointwise(call)};
    s.pixels = s.o.y->shape.dims[AXIS_N] * shape_area(&s.o.y->shape);
    s.outputs = s.o.filter->shape.dims[AXIS_N];
    s.length = shape_sample_count(&s.o.filter->shape);
    s.patch_pitch = spread_pitch(s.length + LANES - 1);
    most = min_i64(max_i64(floats / (s.length + s.outputs), least), most);
    s.strip = round_up(ceil_div(s.pixels, ceil_div(s.pixels, most)), 12);
    s.count = ceil_div(s.pixels, s.strip);
    return s;
}

/* The pixels of x that the strip after the one at `first` will be the first to touch, roughly. */
PORTABLE lookahead next_inputs(const strips *s, int64_t first)
{
    const window *w = &s->call->params.conv.window;
    const int64_t *in = s->o.x->shape.dims, step = (int64_t)w->stride[0] * w->stride[1];
    int64_t lead = (w->kernel[0] - 1L - w->pad[0]) * in[AXIS_W];
    return look_ahead(s->o.x, (first + s->strip) * step + max_i64(lead, 0), s->strip * step);
}

/* Of `count` output pixels. It may write up to a vector more of each patch. */
void copy_patches(float *patches, const strips *s, int64_t first, int64_t count);

#endif

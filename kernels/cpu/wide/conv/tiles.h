/* Images as Winograd's tiles. Transformed tiles are [point][tile][channel], so that each point's
 * are the rows of a matrix. */
#ifndef KERNELS_CPU_WIDE_CONV_TILES_H
#define KERNELS_CPU_WIDE_CONV_TILES_H

#include "kernels/cpu/wide/conv/transforms.h"

#define transform_input_tiles WIDE(transform_input_tiles)
#define transform_gradient_tiles WIDE(transform_gradient_tiles)
#define gather_output_tiles WIDE(gather_output_tiles)

/* The input's gradient is a convolution too: of dy, with the filter turned half round. */
typedef struct {
    const tensor *in, *out;
    int taps, reach; /* the side of the filter, and of a tile's outputs */
    int pad[2];
    int64_t down, across, count; /* of tiles */
} tiling;

PORTABLE tiling tiling_of(const kernel_call *call)
{
    const window *w = &call->params.conv.window;
    conv_operands o = conv_operands_of(call);
    bool back = call->kind == KERNEL_CONV_DATA;
    tiling t = {.in = back ? o.y : o.x,
                .out = back ? o.x : o.y,
                .taps = w->kernel[0],
                .reach = SIDE + 1 - w->kernel[0]};
    for (int axis = 0; axis < 2; axis++)
        t.pad[axis] = back ? t.taps - 1 - w->pad[axis] : w->pad[axis];
    t.down = ceil_div(t.out->shape.dims[AXIS_H], t.reach);
    t.across = ceil_div(t.out->shape.dims[AXIS_W], t.reach);
    t.count = t.out->shape.dims[AXIS_N] * t.down * t.across;
    return t;
}

PORTABLE bool tiles_suit(const kernel_call *call)
{
    const window *w = &call->params.conv.window;
    if (call->params.conv.groups != 1 || w->kernel[0] != w->kernel[1] ||
        (w->kernel[0] != 3 && w->kernel[0] != 5))
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (w->stride[axis] != 1 || w->dilation[axis] != 1 || w->pad[axis] >= w->kernel[axis])
            return false;
    tiling t = tiling_of(call);
    return min_i64(t.in->shape.dims[AXIS_C], t.out->shape.dims[AXIS_C]) >= 16 && t.count >= 16;
}

/* Floats from one tile, and from one point, to the next. */
typedef struct {
    int64_t tile, point;
} tile_pitch;

PORTABLE tile_pitch pitch_for(int64_t tiles, int64_t channels)
{
    int64_t tile =
        channels <= 4L * LINE_FLOATS ? round_up(channels, LINE_FLOATS) : spread_pitch(channels);
    return (tile_pitch){tile, spread_pitch(tiles * tile)};
}

/* These write `count` of the image's tiles, from `first` on, at `to`, in whole vectors. */
void transform_input_tiles(float *to, tile_pitch pitch, const tiling *t, int64_t first,
                           int64_t count);
void transform_gradient_tiles(float *to, tile_pitch pitch, const tiling *t, int64_t first,
                              int64_t count);

/* The channels that go to the output image. The call says what is done to them last. */
typedef struct {
    const kernel_call *call;
    int64_t channel, columns;
} output_panel;

void gather_output_tiles(const tiling *t, const output_panel *panel, int64_t first, int64_t count,
                         const float *from, tile_pitch pitch);

#endif

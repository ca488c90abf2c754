/* Images as Winograd's tiles. Transformed tiles are [point][tile][channel], so that each point's
 * are the rows of a matrix. */
#ifndef KERNELS_CPU_WIDE_CONV_TILES_H
#define KERNELS_CPU_WIDE_CONV_TILES_H

#include "kernels/cpu/wide/conv/transforms.h"

/* The input's gradient is a convolution too: of dy, with the filter turned half round. */
typedef struct {
    const tensor *in, *out;
    int taps, reach; /* the side of the filter, and of a tile's outputs */
    int pad[2];
    int64_t down, across, count; /* of tiles */
} tiling;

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
void WIDE(transform_input_tiles)(float *to, tile_pitch pitch, const tiling *t, int64_t first,
                                 int64_t count);
void WIDE(transform_gradient_tiles)(float *to, tile_pitch pitch, const tiling *t, int64_t first,
                                    int64_t count);

/* The channels that go to the output image. The call says what is done to them last. */
typedef struct {
    const kernel_call *call;
    int64_t channel, columns;
} output_panel;

void WIDE(gather_output_tiles)(const tiling *t, const output_panel *panel, int64_t first,
                               int64_t count, const float *from, tile_pitch pitch);

#endif

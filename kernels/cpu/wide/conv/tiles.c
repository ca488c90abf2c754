#include "kernels/cpu/wide/conv/tiles.h"

/* Channels that are done at a time, since a pixel outside the image stands for this many. */
enum { GROUP = 256 };

/* A tile's place among the tiles. */
typedef struct {
    int64_t sample, down, across;
} tile_place;

static tile_place place_of(const tiling *t, int64_t index)
{
    return (tile_place){index / t->across / t->down, index / t->across % t->down,
                        index % t->across};
}

PORTABLE void step_place(tile_place *p, const tiling *t)
{
    if (++p->across < t->across)
        return;
    p->across = 0;
    p->down = p->down + 1 < t->down ? p->down + 1 : 0;
    p->sample += p->down == 0;
}

static const int no_pad[2];

/* Where a square of pixels has `channel`, and `outside` for those that the image lacks. So tiles at
 * an edge, which are most of a small image's, cost no more than the others. */
PORTABLE void find_pixels(float *pixels[SIDE][SIDE], const tensor *image, const tiling *t,
                          tile_place at, int side, const int pad[2], int64_t channel,
                          float *outside)
{
    const int64_t height = image->shape.dims[AXIS_H], width = image->shape.dims[AXIS_W],
                  pitch = tensor_pitch(image), top = at.down * t->reach - pad[0],
                  left = at.across * t->reach - pad[1];
    float *data = image->data;
    for (int r = 0; r < side; r++) {
        const uint64_t columns = top + r >= 0 && top + r < height ? (uint64_t)width : 0;
        const int64_t first = ((at.sample * height + top + r) * width + left) * pitch + channel;
        UNROLLED
        for (int c = 0; c < side; c++)
            pixels[r][c] = (uint64_t)(left + c) < columns ? data + first + c * pitch : outside;
    }
}

PORTABLE void transform_inputs(float *to, int64_t pitch, float *pixels[SIDE][SIDE], int64_t at,
                               int64_t left)
{
    vector tile[SIDE][SIDE];
    for (int c = 0; c < SIDE; c++) {
        UNROLLED
        for (int r = 0; r < SIDE; r++)
            tile[r][c] = load_some(pixels[r][c] + at, left);
        transform_input(&tile[0][c], SIDE);
    }
    to += at;
    for (int64_t r = 0; r < SIDE; r++) {
        vector row[SIDE];
        UNROLLED
        for (int c = 0; c < SIDE; c++)
            row[c] = tile[r][c];
        transform_input(row, 1);
        UNROLLED
        for (int c = 0; c < SIDE; c++)
            store(to + (r * SIDE + c) * pitch, row[c]);
    }
}

PORTABLE void transform_gradients(float *to, int64_t pitch, float *pixels[SIDE][SIDE], int reach,
                                  int64_t at, int64_t left)
{
    vector tile[SIDE][SIDE];
    UNROLLED
    for (int r = 0; r < reach; r++) {
        UNROLLED
        for (int c = 0; c < reach; c++)
            tile[r][c] = load_some(pixels[r][c] + at, left);
    }
    evaluate_tile(to + at, pitch, tile, reach, false);
}

/* A `side` of SIDE is the input's transform, and a lesser one the gradient's. */
PORTABLE void transform_tiles(float *to, tile_pitch pitch, const tiling *t, int64_t first,
                              int64_t count, int side)
{
    static const float nothing[GROUP];
    const tensor *image = side == SIDE ? t->in : t->out;
    const int64_t channels = image->shape.dims[AXIS_C];
    tile_place at = place_of(t, first);
    for (int64_t i = 0; i < count; i++, step_place(&at, t))
        for (int64_t channel = 0; channel < channels; channel += GROUP) {
            float *pixels[SIDE][SIDE], *tile = to + i * pitch.tile + channel;
            const int64_t some = min_i64(GROUP, channels - channel);
            find_pixels(pixels, image, t, at, side, side == SIDE ? t->pad : no_pad, channel,
                        (float *)nothing);
            if (side == SIDE)
                EACH_VECTOR(some, transform_inputs, tile, pitch.point, pixels);
            else
                EACH_VECTOR(some, transform_gradients, tile, pitch.point, pixels, side);
        }
}

void transform_input_tiles(float *to, tile_pitch pitch, const tiling *t, int64_t first,
                           int64_t count)
{
    transform_tiles(to, pitch, t, first, count, SIDE);
}

void transform_gradient_tiles(float *to, tile_pitch pitch, const tiling *t, int64_t first,
                              int64_t count)
{
    if (t->reach == 4)
        transform_tiles(to, pitch, t, first, count, 4);
    else
        transform_tiles(to, pitch, t, first, count, 2);
}

/* One tile's pixels of a panel, and what is done to them last. */
typedef struct {
    float *pixels[SIDE][SIDE], *gates[SIDE][SIDE];
    const float *bias;
    float least;
    bool adds, gated;
} ending;

PORTABLE void gather_outputs(const ending *e, const float *from, int64_t pitch, int reach,
                             int64_t at, int64_t left)
{
    vector tile[SIDE][SIDE], bias = e->bias ? load_some(e->bias + at, left) : zeros();
    const float least = e->least;
    gather_tile(tile, from + at, pitch, reach, false);
    if (left == LANES && !e->adds && !e->gated) {
        UNROLLED
        for (int i = 0; i < reach * reach; i++)
            store(e->pixels[i % reach][i / reach] + at,
                  rectify(tile[i % reach][i / reach] + bias, least));
        return;
    }
    vector values[SIDE][SIDE];
    UNROLLED
    for (int i = 0; i < reach * reach; i++)
        values[i % reach][i / reach] = rectify(tile[i % reach][i / reach] + bias, least);
    for (int r = 0; r < reach; r++)
        for (int c = 0; c < reach; c++) {
            float *to = e->pixels[r][c] + at;
            vector v = e->adds ? load_some(to, left) + values[r][c] : values[r][c];
            store_some(to, e->gated ? gated(v, load_some(e->gates[r][c] + at, left)) : v, left);
        }
}

PORTABLE void gather_tiles(const tiling *t, const output_panel *panel, int64_t first, int64_t count,
                           const float *from, tile_pitch pitch, int reach)
{
    const kernel_call *call = panel->call;
    const float *operand = call->in[2].data;
    const bool forward = call->kind == KERNEL_CONV;
    float outside[PANEL] = {0};
    ending e = {.bias = forward && operand ? operand + panel->channel : NULL,
                .least = least_output(call),
                .adds = !forward && operand,
                .gated = call->in[3].data};
    tile_place at = place_of(t, first);
    for (int64_t i = 0; i < count; i++, step_place(&at, t)) {
        find_pixels(e.pixels, t->out, t, at, reach, no_pad, panel->channel, outside);
        if (e.gated)
            find_pixels(e.gates, &call->in[3], t, at, reach, no_pad, panel->channel, outside);
        EACH_VECTOR(panel->columns, gather_outputs, &e, from + i * pitch.tile, pitch.point, reach);
    }
}

void gather_output_tiles(const tiling *t, const output_panel *panel, int64_t first, int64_t count,
                         const float *from, tile_pitch pitch)
{
    if (t->reach == 4)
        gather_tiles(t, panel, first, count, from, pitch, 4);
    else
        gather_tiles(t, panel, first, count, from, pitch, 2);
}

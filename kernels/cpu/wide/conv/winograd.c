/* 3x3 and 5x5 convolutions with a quarter and a third of the multiplications: a matrix product for
 * each of a tile's 36 points. The transformed filter is four times the filter's size. So where
 * tiles are few it is never whole: all tiles are one block, and each panel of it is made when it is
 * used. No sum is shared among threads, so their count changes no bit. */
#include "kernels/cpu/wide/conv/tiles.h"

enum { BLOCK_FLOATS = 56 << 10, LEAST_BLOCK = 24 };

typedef struct {
    const kernel_call *call;
    tiling t;
    int64_t inputs, outputs; /* channels of t.in and t.out */
    int64_t block;           /* tiles */
    bool one_block;
    tile_pitch in, out;
    int64_t panel_point; /* floats from one point to the next, in a panel of the filter */
    int64_t shared_floats, own_floats;
} blocks;

static blocks blocks_of(const kernel_call *call)
{
    blocks b = {.call = call, .t = tiling_of(call)};
    b.inputs = b.t.in->shape.dims[AXIS_C];
    b.outputs = b.t.out->shape.dims[AXIS_C];
    int64_t most = max_i64(BLOCK_FLOATS / (POINTS * b.inputs), LEAST_BLOCK);
    b.one_block = b.t.count <= most || b.t.count <= b.outputs;
    b.block = b.one_block ? b.t.count : round_up(ceil_div(b.t.count, ceil_div(b.t.count, most)), 6);
    b.in = pitch_for(b.block, b.inputs);
    b.out = pitch_for(b.block, PANEL);
    b.panel_point = spread_pitch(b.inputs * PANEL);
    const int64_t made_point = call_is_packed(call) ? 0 : b.panel_point;
    b.shared_floats = POINTS * (b.one_block ? b.in.point : ceil_div(b.outputs, PANEL) * made_point);
    b.own_floats = POINTS * (b.out.point + (b.one_block ? made_point : b.in.point));
    return b;
}

static float *own_room(const blocks *b)
{
    return (float *)b->call->workspace + b->shared_floats + omp_get_thread_num() * b->own_floats;
}

/* Tap i of input k and output j is at from[i * tap + k * step + j]. */
PORTABLE void transform_filters(float *to, int64_t pitch, const float *from, int64_t tap,
                                int64_t step, int64_t depth, int64_t columns, int taps)
{
    for (int64_t k = 0; k < depth; k++)
        for (int64_t j = 0; j < columns; j += LANES) {
            vector tile[SIDE][SIDE];
            UNROLLED
            for (int64_t r = 0; r < taps; r++) {
                UNROLLED
                for (int64_t c = 0; c < taps; c++)
                    tile[r][c] = load(from + (r * taps + c) * tap + k * step + j);
            }
            evaluate_tile(to + k * PANEL + j, pitch, tile, taps, true);
        }
}

static void make_panel(float *panel, const blocks *b, int64_t first)
{
    enum { CHUNK = 16, MOST_TAPS = 25, TAP_FLOATS = CHUNK * PANEL };
    const float *filter = b->call->in[1].data;
    const int64_t columns = min_i64(PANEL, b->outputs - first),
                  taps = (int64_t)b->t.taps * b->t.taps;
    _Alignas(64) float some[MOST_TAPS][TAP_FLOATS];
    for (int64_t k = 0; k < b->inputs; k += CHUNK) {
        int64_t depth = min_i64(CHUNK, b->inputs - k);
        for (int64_t i = 0; b->call->kind == KERNEL_CONV && i < taps; i++)
            transpose_panel(some[i], filter + (first * taps + i) * b->inputs + k, taps * b->inputs,
                            columns, depth);
        for (int64_t d = 0; b->call->kind == KERNEL_CONV_DATA && d < depth; d++)
            for (int64_t i = 0; i < taps; i++)
                copy_vectors(some[taps - 1 - i] + d * PANEL,
                             filter + ((k + d) * taps + i) * b->outputs + first, columns);
        if (b->t.taps == 3)
            transform_filters(panel + k * PANEL, b->panel_point, *some, TAP_FLOATS, PANEL, depth,
                              columns, 3);
        else
            transform_filters(panel + k * PANEL, b->panel_point, *some, TAP_FLOATS, PANEL, depth,
                              columns, 5);
    }
}

static float *panel_at(const blocks *b, int64_t channel)
{
    return packed_filter(b->call, b->call->workspace) + channel / PANEL * POINTS * b->panel_point;
}

static int64_t packed_floats(const kernel_call *call)
{
    const blocks b = blocks_of(call);
    return ceil_div(b.outputs, PANEL) * POINTS * b.panel_point;
}

static void pack(const kernel_call *call)
{
    const blocks b = blocks_of(call);
#pragma omp for
    for (int64_t channel = 0; channel < b.outputs; channel += PANEL)
        make_panel(panel_at(&b, channel), &b, channel);
}

/* One panel's channels of the block that starts at tile `first`. */
static void write_outputs(const blocks *b, const float *tiles, const float *panel, int64_t first,
                          int64_t channel)
{
    float *sums = own_room(b);
    output_panel to = {b->call, channel, min_i64(PANEL, b->outputs - channel)};
    product p = {.rows = min_i64(b->block, b->t.count - first),
                 .columns = round_up(to.columns, LANES),
                 .depth = b->inputs,
                 .a_row = b->in.tile,
                 .a_step = 1,
                 .b_step = PANEL,
                 .c_row = b->out.tile};
    for (int64_t point = 0; point < POINTS; point++) {
        p.a = tiles + point * b->in.point;
        p.b = panel + point * b->panel_point;
        p.c = sums + point * b->out.point;
        multiply(&p);
    }
    gather_output_tiles(&b->t, &to, first, p.rows, sums, b->out);
}

/* Every thread of a team calls one of the next two. */
static void write_one_block(const blocks *b)
{
    float *tiles = b->call->workspace, *panel = own_room(b) + POINTS * b->out.point;
    work_range own = own_share(b->t.count);
    transform_input_tiles(tiles + own.begin * b->in.tile, b->in, &b->t, own.begin,
                          own.end - own.begin);
#pragma omp barrier
#pragma omp for nowait
    for (int64_t channel = 0; channel < b->outputs; channel += PANEL) {
        if (call_is_packed(b->call))
            panel = panel_at(b, channel);
        else
            make_panel(panel, b, channel);
        write_outputs(b, tiles, panel, 0, channel);
    }
}

static void write_blocks(const blocks *b)
{
    float *tiles = own_room(b) + POINTS * b->out.point;
    int64_t panel_count = ceil_div(b->outputs, PANEL), transformed = -1;
    if (!call_is_packed(b->call))
        pack(b->call);
#pragma omp for schedule(static) nowait
    for (int64_t item = 0; item < ceil_div(b->t.count, b->block) * panel_count; item++) {
        int64_t first = item / panel_count * b->block, channel = item % panel_count * PANEL;
        if (transformed != first)
            transform_input_tiles(tiles, b->in, &b->t, first,
                                  min_i64(b->block, b->t.count - first));
        transformed = first;
        write_outputs(b, tiles, panel_at(b, channel), first, channel);
    }
}

static bool suits(const kernel_call *call)
{
    return call->kind != KERNEL_CONV_WEIGHTS && tiles_suit(call);
}

static size_t workspace(const kernel_call *call, int threads)
{
    blocks b = blocks_of(call);
    return (size_t)(b.shared_floats + threads * b.own_floats) * sizeof(float);
}

static void run(const kernel_call *call)
{
    const blocks b = blocks_of(call);
#pragma omp parallel default(none) shared(b) if (worth_threads(call))
    (b.one_block ? write_one_block : write_blocks)(&b);
}

const conv_method WIDE(winograd) = {
    suits, workspace, run, .ends_input = true, .packed_floats = packed_floats, .pack = pack};

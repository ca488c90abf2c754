/* 3x3 and 5x5 convolutions with a quarter and a third of the multiplications: a matrix product for
 * each of a tile's 36 points. The transformed filter is four times the filter's size. So where
 * tiles are few it is never whole: all tiles are one block, and each panel of it is made when it is
 * used. No sum is shared among threads, so their count changes no bit. */
#include "kernels/cpu/wide/conv/tiles.h"

enum { BLOCK_FLOATS = 56 << 10, LEAST_BLOCK = 24, GRADIENT_BLOCK = 48, GRADIENT_ROWS = 48 };

typedef struct {
    const kernel_call *call;
    tiling t;
    int64_t inputs, outputs; /* channels of t.in and t.out */
    int64_t block;           /* tiles */
    bool one_block;
    tile_pitch in, out;
    int64_t panel_point; /* floats from one point to the next, in a panel of the filter */
    int64_t filter_floats, shared_floats, own_floats; /* the second includes the first */
} blocks;

static tiling tiling_of(const kernel_call *call)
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

static blocks blocks_of(const kernel_call *call)
{
    blocks b = {.call = call, .t = tiling_of(call)};
    bool weights = call->kind == KERNEL_CONV_WEIGHTS;
    b.inputs = b.t.in->shape.dims[AXIS_C];
    b.outputs = b.t.out->shape.dims[AXIS_C];
    int64_t most =
        weights ? GRADIENT_BLOCK : max_i64(BLOCK_FLOATS / (POINTS * b.inputs), LEAST_BLOCK);
    b.one_block = b.t.count <= most ||
                  b.t.count * (weights ? b.inputs + b.outputs : b.inputs) <= b.inputs * b.outputs;
    b.block = b.one_block ? b.t.count : round_up(ceil_div(b.t.count, ceil_div(b.t.count, most)), 6);
    b.in = pitch_for(b.block, b.inputs);
    if (weights) {
        b.out = pitch_for(b.block, b.outputs);
        b.panel_point = spread_pitch((int64_t)GRADIENT_ROWS * PANEL);
        b.own_floats = POINTS * b.panel_point;
        b.filter_floats = b.one_block ? 0
                                      : ceil_div(b.inputs, PANEL) *
                                            ceil_div(b.outputs, GRADIENT_ROWS) * b.own_floats;
        b.shared_floats = b.filter_floats + POINTS * (b.in.point + b.out.point);
        return b;
    }
    b.out = pitch_for(b.block, PANEL);
    b.panel_point = spread_pitch(b.inputs * PANEL);
    b.filter_floats = b.one_block ? 0 : ceil_div(b.outputs, PANEL) * POINTS * b.panel_point;
    b.shared_floats = b.one_block ? POINTS * b.in.point : b.filter_floats;
    b.own_floats = POINTS * (b.out.point + (b.one_block ? b.panel_point : b.in.point));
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
            WIDE(transpose_panel)
        (some[i], filter + (first * taps + i) * b->inputs + k, taps * b->inputs, columns, depth);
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
        WIDE(multiply)(&p);
    }
    WIDE(gather_output_tiles)(&b->t, &to, first, p.rows, sums, b->out);
}

/* Every thread of a team calls one of the next three. */
static void write_one_block(const blocks *b)
{
    float *tiles = b->call->workspace, *panel = own_room(b) + POINTS * b->out.point;
    work_range own = own_share(b->t.count);
    WIDE(transform_input_tiles)
    (tiles + own.begin * b->in.tile, b->in, &b->t, own.begin, own.end - own.begin);
#pragma omp barrier
#pragma omp for nowait
    for (int64_t channel = 0; channel < b->outputs; channel += PANEL) {
        make_panel(panel, b, channel);
        write_outputs(b, tiles, panel, 0, channel);
    }
}

static void write_blocks(const blocks *b)
{
    float *panels = b->call->workspace, *tiles = own_room(b) + POINTS * b->out.point;
    int64_t panel_count = ceil_div(b->outputs, PANEL), panel_floats = POINTS * b->panel_point,
            transformed = -1;
#pragma omp for
    for (int64_t i = 0; i < panel_count; i++)
        make_panel(panels + i * panel_floats, b, i * PANEL);
#pragma omp for schedule(static) nowait
    for (int64_t item = 0; item < ceil_div(b->t.count, b->block) * panel_count; item++) {
        int64_t first = item / panel_count * b->block, panel = item % panel_count;
        if (transformed != first)
            WIDE(transform_input_tiles)
        (tiles, b->in, &b->t, first, min_i64(b->block, b->t.count - first));
        transformed = first;
        write_outputs(b, tiles, panels + panel * panel_floats, first, panel * PANEL);
    }
}

PORTABLE void gather_filters(const blocks *b, const float *sums, int64_t output, int64_t rows,
                             int64_t input, int taps)
{
    const int64_t columns = min_i64(PANEL, b->inputs - input), inputs = b->inputs;
    const bool adds = b->call->params.conv.adds;
    float *dw = (float *)b->call->out[0].data + output * taps * taps * inputs + input;
    for (int64_t i = 0; i < rows; i++, dw += inputs * taps * taps)
        for (int64_t j = 0; j < columns; j += LANES) {
            vector tile[SIDE][SIDE];
            gather_tile(tile, sums + i * PANEL + j, b->panel_point, taps, true);
            UNROLLED
            for (int64_t r = 0; r < taps; r++) {
                UNROLLED
                for (int64_t c = 0; c < taps; c++) {
                    float *to = dw + (r * taps + c) * inputs + j;
                    store_some(to, adds ? load_some(to, columns - j) + tile[r][c] : tile[r][c],
                               columns - j);
                }
            }
        }
}

/* Adds a block to piece `index` of the transformed gradient, and finishes that after the last. */
static void add_to_piece(const blocks *b, const float *tiles, const float *gradients, int64_t first,
                         int64_t index)
{
    int64_t down = ceil_div(b->outputs, GRADIENT_ROWS), output = index % down * GRADIENT_ROWS,
            input = index / down * PANEL;
    float *sums = b->one_block ? own_room(b) : (float *)b->call->workspace + index * b->own_floats;
    product p = {.rows = min_i64(GRADIENT_ROWS, b->outputs - output),
                 .columns = round_up(min_i64(PANEL, b->inputs - input), LANES),
                 .depth = min_i64(b->block, b->t.count - first),
                 .a_row = 1,
                 .a_step = b->out.tile,
                 .b_step = b->in.tile,
                 .start_row = PANEL,
                 .c_row = PANEL};
    for (int64_t point = 0; point < POINTS; point++) {
        p.a = gradients + point * b->out.point + output;
        p.b = tiles + point * b->in.point + input;
        p.c = sums + point * b->panel_point;
        p.start = first ? p.c : NULL;
        WIDE(multiply)(&p);
    }
    if (first + p.depth == b->t.count && b->t.taps == 3)
        gather_filters(b, sums, output, p.rows, input, 3);
    else if (first + p.depth == b->t.count)
        gather_filters(b, sums, output, p.rows, input, 5);
}

static void write_filter(const blocks *b)
{
    float *tiles = (float *)b->call->workspace + b->filter_floats,
          *gradients = tiles + POINTS * b->in.point;
    for (int64_t first = 0; first < b->t.count; first += b->block) {
        work_range own = own_share(min_i64(b->block, b->t.count - first));
        int64_t at = own.begin, count = own.end - own.begin;
        WIDE(transform_input_tiles)(tiles + at * b->in.tile, b->in, &b->t, first + at, count);
        WIDE(transform_gradient_tiles)
        (gradients + at * b->out.tile, b->out, &b->t, first + at, count);
#pragma omp barrier
#pragma omp for schedule(static)
        for (int64_t i = 0; i < ceil_div(b->inputs, PANEL) * ceil_div(b->outputs, GRADIENT_ROWS);
             i++)
            add_to_piece(b, tiles, gradients, first, i);
    }
    WIDE(write_bias)(b->call);
}

static bool suits(const kernel_call *call)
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

static size_t workspace(const kernel_call *call, int threads)
{
    blocks b = blocks_of(call);
    return (size_t)(b.shared_floats + threads * b.own_floats) * sizeof(float);
}

static void run(const kernel_call *call)
{
    const blocks b = blocks_of(call);
#pragma omp parallel default(none) shared(b, call) if (worth_threads(call))
    (call->kind == KERNEL_CONV_WEIGHTS ? write_filter
     : b.one_block                     ? write_one_block
                                       : write_blocks)(&b);
}

const conv_method WIDE(winograd) = {suits, workspace, run, .ends_input = true, .adds_filter = true};

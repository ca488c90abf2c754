/* The filter's gradient by Winograd's method. Its transform is four times its size, and is summed
 * in pieces of one panel of inputs and a few outputs. Where tiles are few they are all one block,
 * and a piece is finished as soon as it is made. */
#include "kernels/cpu/wide/conv/tiles.h"

/* Tiles that one core transforms reach another slowly. So up to MOST_OWN pairs of channels, each
 * thread sums tiles of its own. Above that they share a block's tiles, and divide the pieces. */
enum { MOST_BLOCK = 48, PIECE_ROWS = 48, MOST_OWN = 32 << 10 };

typedef struct {
    const kernel_call *call;
    tiling t;
    int64_t inputs, outputs;
    int64_t block, blocks; /* tiles in one, and how many there are */
    bool shared;
    tile_pitch in, out;
    int64_t pieces, piece_point, piece_floats;
    int64_t tile_floats, room_floats; /* a room has a block's tiles, and then pieces */
} sums_job;

static sums_job job_of(const kernel_call *call)
{
    sums_job j = {.call = call, .t = tiling_of(call)};
    j.inputs = j.t.in->shape.dims[AXIS_C];
    j.outputs = j.t.out->shape.dims[AXIS_C];
    bool few = j.t.count * (j.inputs + j.outputs) <= j.inputs * j.outputs;
    j.block = few ? j.t.count : ceil_div(j.t.count, ceil_div(j.t.count, MOST_BLOCK));
    j.blocks = ceil_div(j.t.count, j.block);
    j.shared = j.blocks == 1 || j.inputs * j.outputs > MOST_OWN;
    j.in = pitch_for(j.block, j.inputs);
    j.out = pitch_for(j.block, j.outputs);
    j.pieces = ceil_div(j.inputs, PANEL) * ceil_div(j.outputs, PIECE_ROWS);
    j.piece_point = spread_pitch((int64_t)PIECE_ROWS * PANEL);
    j.piece_floats = POINTS * j.piece_point;
    j.tile_floats = POINTS * (j.in.point + j.out.point);
    j.room_floats = j.tile_floats + j.pieces * j.piece_floats;
    return j;
}

typedef struct {
    int64_t output, rows, input, columns;
} piece;

static piece piece_at(const sums_job *j, int64_t index)
{
    int64_t down = ceil_div(j->outputs, PIECE_ROWS), output = index % down * PIECE_ROWS,
            input = index / down * PANEL;
    return (piece){output, min_i64(PIECE_ROWS, j->outputs - output), input,
                   min_i64(PANEL, j->inputs - input)};
}

PORTABLE void gather_filters(const sums_job *j, const float *sums, piece p, int taps)
{
    const int64_t inputs = j->inputs;
    const bool adds = j->call->params.conv.adds;
    float *dw = (float *)j->call->out[0].data + p.output * taps * taps * inputs + p.input;
    for (int64_t i = 0; i < p.rows; i++, dw += inputs * taps * taps)
        for (int64_t k = 0; k < p.columns; k += LANES) {
            vector tile[SIDE][SIDE];
            gather_tile(tile, sums + i * PANEL + k, j->piece_point, taps, true);
            UNROLLED
            for (int64_t tap = 0; tap < (int64_t)taps * taps; tap++) {
                float *to = dw + tap * inputs + k;
                vector v = tile[tap / taps][tap % taps];
                store_some(to, adds ? load_some(to, p.columns - k) + v : v, p.columns - k);
            }
        }
}

static void finish_piece(const sums_job *j, const float *sums, int64_t index)
{
    if (j->t.taps == 3)
        gather_filters(j, sums, piece_at(j, index), 3);
    else
        gather_filters(j, sums, piece_at(j, index), 5);
}

static int64_t tiles_in(const sums_job *j, int64_t block)
{
    return min_i64(j->block, j->t.count - block * j->block);
}

static void transform_block(float *room, const sums_job *j, int64_t block, work_range tiles)
{
    const int64_t first = block * j->block + tiles.begin, count = tiles.end - tiles.begin;
    float *gradients = room + POINTS * j->in.point;
    transform_input_tiles(room + tiles.begin * j->in.tile, j->in, &j->t, first, count);
    transform_gradient_tiles(gradients + tiles.begin * j->out.tile, j->out, &j->t, first, count);
}

static void add_block(float *sums, const sums_job *j, const float *room, int64_t block,
                      int64_t index, bool starts)
{
    const piece at = piece_at(j, index);
    product p = {.rows = at.rows,
                 .columns = round_up(at.columns, LANES),
                 .depth = tiles_in(j, block),
                 .a_row = 1,
                 .a_step = j->out.tile,
                 .b_step = j->in.tile,
                 .start_row = PANEL,
                 .c_row = PANEL};
    for (int64_t point = 0; point < POINTS; point++) {
        p.a = room + POINTS * j->in.point + point * j->out.point + at.output;
        p.b = room + point * j->in.point + at.input;
        p.c = sums + point * j->piece_point;
        p.start = starts ? NULL : p.c;
        multiply(&p);
    }
}

/* Every thread of a team calls one of the next two. */
static void sum_together(const sums_job *j)
{
    float *room = j->call->workspace;
    for (int64_t block = 0; block < j->blocks; block++) {
        transform_block(room, j, block, own_share(tiles_in(j, block)));
#pragma omp barrier
#pragma omp for schedule(static)
        for (int64_t i = 0; i < j->pieces; i++) {
            float *sums = room + j->tile_floats +
                          (j->blocks == 1 ? omp_get_thread_num() : i) * j->piece_floats;
            add_block(sums, j, room, block, i, block == 0);
            if (block + 1 == j->blocks)
                finish_piece(j, sums, i);
        }
    }
}

/* The threads' sums are added in their order. */
static void sum_apart(const sums_job *j)
{
    const work_range own = own_share(j->blocks);
    const int64_t parts = min_i64(omp_get_num_threads(), j->blocks);
    float *rooms = j->call->workspace;
    for (int64_t block = own.begin; block < own.end; block++) {
        float *room = rooms + own.thread * j->room_floats;
        transform_block(room, j, block, (work_range){.end = tiles_in(j, block)});
        for (int64_t i = 0; i < j->pieces; i++)
            add_block(room + j->tile_floats + i * j->piece_floats, j, room, block, i,
                      block == own.begin);
    }
#pragma omp barrier
#pragma omp for nowait
    for (int64_t i = 0; i < j->pieces; i++) {
        float *sums = rooms + j->tile_floats + i * j->piece_floats;
        const piece at = piece_at(j, i);
        for (int64_t part = 1; part < parts; part++)
            for (int64_t row = 0; row < POINTS * at.rows; row++) {
                float *to = sums + row / at.rows * j->piece_point + row % at.rows * PANEL;
                for (int64_t k = 0; k < at.columns; k += LANES)
                    store(to + k, load(to + k) + load(to + k + part * j->room_floats));
            }
        finish_piece(j, sums, i);
    }
}

static bool suits(const kernel_call *call)
{
    return call->kind == KERNEL_CONV_WEIGHTS && tiles_suit(call);
}

static size_t workspace(const kernel_call *call, int threads)
{
    const sums_job j = job_of(call);
    int64_t floats = j.blocks == 1 ? j.tile_floats + threads * j.piece_floats
                                   : j.room_floats * (j.shared ? 1 : min_i64(threads, j.blocks));
    return (size_t)floats * sizeof(float);
}

static void run(const kernel_call *call)
{
    const sums_job j = job_of(call);
#pragma omp parallel default(none) shared(j, call) if (worth_threads(call))
    {
        (j.shared ? sum_together : sum_apart)(&j);
        write_bias(call);
    }
}

const conv_method WIDE(tile_sums) = {suits, workspace, run, .adds_filter = true};

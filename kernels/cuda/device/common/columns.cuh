/* Kernels whose threads each stay with one pack of channels, so that what belongs to a channel (its
 * factors, its running sum) stays in registers.
 *
 * The tensor is [groups][rows][channels], and a column is one channel of one group. A block covers
 * a tile of 128 or 256 bytes of each row, or less if rows are shorter. Tiles that slim give many
 * blocks from the channels alone, so few blocks share a column and the partial sums stay few. The
 * blocks that do share one, its parts, take rows in turn and so sweep through memory together. */
#ifndef KERNELS_CUDA_DEVICE_COMMON_COLUMNS_CUH
#define KERNELS_CUDA_DEVICE_COMMON_COLUMNS_CUH

#include "kernels/cuda/device/common/reduce.cuh"

constexpr int ROW_DEPTH = 4;      /* rows that a thread has in flight */
constexpr int LEAST_ROWS = 8;     /* for each thread, to pay for its set-up and its reduction */
constexpr int WIDE_TILE_MAX = 16; /* packs */

struct column_shape {
    int64_t groups, rows, channels;
};

/* All rows of the last axis, as one group. */
inline column_shape rows_of(const tensor &t)
{
    int64_t channels = t.shape.dims[t.shape.rank - 1];
    return {1, shape_count(&t.shape) / channels, channels};
}

/* A group for each sample. */
inline column_shape samples_of(const tensor &image)
{
    return {image.shape.dims[AXIS_N], shape_area(&image.shape), image.shape.dims[AXIS_C]};
}

struct tiling {
    column_shape shape;
    int width_log2; /* of a tile, in packs */
    int tiles, parts, threads;

    dim3 grid() const
    {
        return dim3((unsigned)(shape.groups * tiles), parts);
    }

    int64_t columns() const
    {
        return shape.groups * shape.channels;
    }
};

/* `resident` is the kernel's launch bound: the blocks that an SM is sure to hold at once. Rows are
 * split no further than fills the card once, so that no block waits for a second wave. */
inline tiling tile_columns(column_shape shape, int lanes, int resident, cuda_target on)
{
    int64_t packs = ceil_div(shape.channels, lanes);
    int width = lanes == 1 ? WARP : WIDE_TILE_MAX;
    if (lanes > 1 && (packs - 1) % width < width / 2)
        width /= 2;
    while (width / 2 >= packs && width > 1)
        width /= 2;
    tiling t = {shape, __builtin_ctz(width), (int)ceil_div(packs, width), 1,
                threads_for(ceil_div(shape.rows, LEAST_ROWS) * width)};
    int64_t room = (int64_t)on.processors * resident / (shape.groups * t.tiles);
    t.parts = (int)max_i64(
        min_i64(room, ceil_div(shape.rows, (int64_t)t.threads / width * LEAST_ROWS)), 1);
    return t;
}

/* Enough for wide and for narrow packs, as the operands have no addresses yet. */
template <class Summary>
size_t columns_workspace(column_shape shape, dtype type, int resident, cuda_target on)
{
    int64_t parts = max_i64(tile_columns(shape, 1, resident, on).parts,
                            tile_columns(shape, wide_lanes(type), resident, on).parts);
    return parts > 1 ? (size_t)(shape.groups * shape.channels * parts) * sizeof(Summary) : 0;
}

/* One thread's share: a pack of channels in every `step`th row from `row`. */
struct strip {
    int64_t channels, group, origin; /* origin: the pack's element in the group's row 0 */
    int tile, channel, row, step;
    bool idle; /* past the last channel; it is given channel 0, and walks no rows */

    DEVICE int64_t element(int64_t in_row) const
    {
        return origin + in_row * channels;
    }

    /* The same rows, with row r at element start + r * pitch. */
    DEVICE strip laid_out(int64_t start, int64_t pitch) const
    {
        strip s = *this;
        s.origin = start;
        s.channels = pitch;
        return s;
    }

    /* Its walks give rows in place of elements, for operands that differ in their pitch. */
    DEVICE strip by_rows() const
    {
        return laid_out(0, 1);
    }

    /* As `walk`, over this thread's elements in the rows from `begin` to `end`. */
    template <int DEPTH = ROW_DEPTH, class Read, class Use>
    DEVICE void walk_down(int64_t begin, int64_t end, Read read, Use use) const
    {
        walk<DEPTH, int64_t>(element(begin + row), step * channels, idle ? 0 : element(end), read,
                             use);
    }

    /* From row end - 1 toward row 0. A reduction goes this way because the kernel before it left
     * the last rows in L2, and the kernel after it starts with the first. */
    template <int DEPTH = ROW_DEPTH, class Read, class Use>
    DEVICE void walk_up(int64_t end, Read read, Use use) const
    {
        int64_t mirror = origin + element(end - 1);
        walk_down<DEPTH>(
            0, end, [&](int64_t i) { return read(mirror - i); },
            [&](int64_t i, const auto &loaded) { use(mirror - i, loaded); });
    }

    template <class P> DEVICE void zero_rows(void *data, int64_t begin, int64_t end) const
    {
#pragma unroll 1
        for (int64_t r = begin + row; r < end && !idle; r += step)
            store(data, element(r), P{});
    }
};

template <class P> DEVICE strip strip_of(const tiling &t)
{
    int height = blockDim.x >> t.width_log2;
    strip s;
    s.channels = t.shape.channels;
    s.group = blockIdx.x / t.tiles;
    s.tile = blockIdx.x % t.tiles;
    s.channel = ((s.tile << t.width_log2) + (threadIdx.x & ((1 << t.width_log2) - 1))) * P::LANES;
    s.idle = s.channel >= s.channels;
    s.channel = s.idle ? 0 : s.channel;
    s.origin = s.group * t.shape.rows * s.channels + s.channel;
    s.row = blockIdx.y * height + (threadIdx.x >> t.width_log2);
    s.step = t.parts * height;
    return s;
}

/* Merges the threads' summaries down each column of the tile. A block that has whole columns calls
 * finish(column, total) itself; otherwise it leaves its part for the second stage. */
template <class Summary, int N, class Finish>
DEVICE void reduce_tile(Summary (&own)[N], const tiling &t, const strip &s, Summary *partials,
                        const Finish &finish)
{
    __shared__ Summary of_warp[BLOCK / WARP][N == 1 ? WARP : N * WIDE_TILE_MAX];
    int width = 1 << t.width_log2, lane = threadIdx.x % WARP;
#pragma unroll 1
    for (int distance = WARP / 2; distance >= width; distance /= 2)
        for_lanes<N>([&](int k) { own[k] = merge_across(own[k], distance); });
    if (lane < width)
        for_lanes<N>([&](int k) { of_warp[threadIdx.x / WARP][lane * N + k] = own[k]; });
    __syncthreads();
    int first = s.tile * width * N, count = (int)min_i64((int64_t)width * N, s.channels - first);
#pragma unroll 1
    for (int c = threadIdx.x; c < count; c += blockDim.x) {
        Summary total = of_warp[0][c];
#pragma unroll 1
        for (unsigned w = 1; w < blockDim.x / WARP; w++)
            total = merge(total, of_warp[w][c]);
        int64_t column = s.group * s.channels + first + c;
        if (t.parts == 1)
            finish(column, total);
        else
            partials[column * t.parts + blockIdx.y] = total;
    }
}

/* Runs kernel(operands, tiling, partials, finish), which ends in reduce_tile, and the second stage
 * if there is one. */
template <class Operands, class Summary, class Finish>
cudaError_t reduce_columns(void (*kernel)(Operands, tiling, Summary *, Finish),
                           const Operands &operands, const tiling &t, void *workspace,
                           const Finish &finish, cuda_target on)
{
    Summary *partials = static_cast<Summary *>(workspace);
    TRY_LAUNCH(launch(kernel, t.grid(), t.threads, on, operands, t, partials, finish));
    return t.parts == 1 ? cudaSuccess : launch_finish(finish, partials, t.columns(), t.parts, on);
}

#endif

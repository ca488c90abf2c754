/* The 3x3 max pool of GoogLeNet and ResNet, in wide packs.
 *
 * With a thread for each pack, nine taps and their addresses take more instructions than a large
 * card can issue in the time that the 16-bit data needs. Here a thread slides down a column of the
 * image, so it loads three packs for each row instead of nine for each window, and finds its place
 * once. The results are those of pool.cu, bit for bit. */
#include "kernels/cuda/device/common/pack.cuh"
#include "kernels/cuda/device/pool/max_pool_3x3.cuh"

namespace
{

constexpr int SIZE = 3, RESIDENT = 2;
/* The rows of x that a BatchNorm's gradient keeps in flight for each row of windows. */
constexpr int NORM_STRIDE = 2;
/* Rows that a thread writes. Short runs fill the card, and long ones repeat less at their ends. */
constexpr int SHORTEST_RUN = 4, LONGEST_RUN = 16;

/* A thread's rows, from `begin` to `end`, in the tensor that is written. */
struct run {
    int64_t sample, element; /* element: of the thread's pack in row 0 */
    int begin, end, column, channel;
};

struct slide {
    void *written, *taps;
    const void *read;
    int written_height, read_height, read_width, run_rows;
    int pad[2];
    divider<int> stride[2], channels;
    divider<int64_t> row_size,
        runs;    /* of the written tensor: elements in a row, runs in a column */
    int64_t end; /* of the threads' numbers, times their lanes */
    int64_t gap; /* as in a `slice`, of y or dy */
    int written_width;
    const void *gamma;
    norm_path norm;

    DEVICE run locate(int64_t i) const
    {
        int64_t band = row_size.quotient(i), sample = runs.quotient(band);
        int in_row = (int)row_size.remainder(i), begin = (int)runs.remainder(band) * run_rows;
        return {sample,
                sample * written_height * row_size.divisor + in_row,
                begin,
                min(begin + run_rows, written_height),
                channels.quotient(in_row),
                channels.remainder(in_row)};
    }

    /* The element in r's channel at the start of a row of the tensor that is read. */
    DEVICE int64_t read_row(const run &r, int row) const
    {
        return (r.sample * read_height + row) * (int64_t)(read_width * channels.divisor) +
               r.channel;
    }
};

DEVICE int within(int position, int size)
{
    return min(max(position, 0), size - 1);
}

template <class P> struct three {
    P at[SIZE];
};

/* `place` is SIZE times the image's row, plus the column within the window. */
template <int N> struct maxima {
    floats<N> value;
    int place[N];

    static DEVICE maxima of(const floats<N> &value, int place)
    {
        maxima m = {value, {}};
        for_lanes<N>([&](int k) { m.place[k] = place; });
        return m;
    }

    /* This is associative, so each row of a window can be settled first. */
    DEVICE maxima then(const maxima &later) const
    {
        maxima m;
        for_lanes<N>([&](int k) {
            bool wins = replaces(later.value.at[k], value.at[k]);
            m.value.at[k] = wins ? later.value.at[k] : value.at[k];
            m.place[k] = wins ? later.place[k] : place[k];
        });
        return m;
    }
};

/* A tap in the padding repeats the nearest one inside, place and all, which changes no result. */
template <class P, bool FLIPS>
__global__ void __launch_bounds__(BLOCK, RESIDENT) forward_kernel(slide s)
{
    constexpr int N = P::LANES;
    if (thread_in_grid() * N >= s.end)
        return;
    run r = s.locate(thread_in_grid() * N);
    int left = r.column * s.stride[1].divisor - s.pad[1], columns[SIZE];
    for_lanes<SIZE>([&](int j) { columns[j] = within(left + j, s.read_width); });
    int stride = s.stride[0].divisor, out = r.begin, top = out * stride - s.pad[0];
    maxima<N> last = {}, last_two = {};
    P signs = FLIPS ? signs_of<P>(s.gamma, r.channel) : P{};
    walk<2, int>(
        top, 1, top + (r.end - 1 - r.begin) * stride + SIZE,
        [&](int row) {
            int64_t start = s.read_row(r, within(row, s.read_height));
            three<P> x;
            for_lanes<SIZE>([&](int j) {
                x.at[j] = load<P>(s.read, start + (int64_t)(columns[j] * s.channels.divisor));
            });
            return x;
        },
        [&](int row, const three<P> &x) {
            int origin = within(row, s.read_height) * SIZE - left;
            auto tap = [&](int j) {
                return maxima<N>::of(widen(flipped(x.at[j], signs)), origin + columns[j]);
            };
            maxima<N> latest = tap(0).then(tap(1)).then(tap(2));
            if (row == top + SIZE - 1) {
                maxima<N> best = last_two.then(latest);
                int64_t i = r.element + out * s.row_size.divisor;
                int64_t pixel = (r.sample * s.written_height + out) * s.written_width + r.column;
                store(s.written, i + pixel * s.gap, flipped(round_to<P>(best.value), signs));
                if (s.taps)
                    store(s.taps, i,
                          pack_bytes<N>([&](int k) { return best.place[k] - top * SIZE; }));
                out++;
                top += stride;
            }
            last_two = last.then(latest);
            last = latest;
        });
}

/* Each row of windows adds to three rows of dx, whose sums wait in registers until no later window
 * reaches them. */
template <class P, bool NORMS>
__global__ void __launch_bounds__(BLOCK, RESIDENT) backward_kernel(slide s)
{
    constexpr int N = P::LANES;
    using bytes = pack<uint8_t, N>;
    struct gradients {
        pack_pair<P, bytes> at[SIZE];
        P x[NORM_STRIDE];
    };
    if (thread_in_grid() * N >= s.end)
        return;
    run r = s.locate(thread_in_grid() * N);
    int padded_column = r.column + s.pad[1];
    int left = s.stride[1].quotient_up(max(padded_column - (SIZE - 1), 0));
    int across = min(s.stride[1].quotient(padded_column) + 1, s.read_width) - left;
    auto covers = [&](int out, int j) { return j < across && out < s.read_height; };
    auto writes = [&](int row) { return row >= r.begin && row < r.end; };
    norm_share<N> share = NORMS ? norm_share<N>(s.norm, r.sample, r.channel) : norm_share<N>();
    floats<N> sums[SIZE] = {};
    /* A BatchNorm's factors for eight channels leave no registers for a second row. */
    walk<(NORMS && N > 4 ? 1 : 2), int>(
        s.stride[0].quotient_up(max(r.begin + s.pad[0] - (SIZE - 1), 0)), 1,
        s.stride[0].quotient_up(r.end + s.pad[0]),
        [&](int out) {
            gradients g = {};
            for_lanes<SIZE>([&](int j) {
                int64_t i = s.read_row(r, out) + (int64_t)((left + j) * s.channels.divisor);
                int64_t pixel = (r.sample * s.read_height + out) * s.read_width + left + j;
                if (covers(out, j))
                    g.at[j] = {load<P>(s.read, i + (NORMS ? 0 : pixel * s.gap)),
                               load<bytes>(s.taps, i)};
            });
            for_lanes<NORM_STRIDE>([&](int j) {
                int row = out * NORM_STRIDE - s.pad[0] + j;
                if (NORMS && writes(row))
                    g.x[j] = load<P>(s.norm.x, r.element + row * s.row_size.divisor);
            });
            return g;
        },
        [&](int out, const gradients &g) {
            for_lanes<SIZE>([&](int j) {
                if (!covers(out, j))
                    return;
                floats<N> dy = widen(g.at[j].first);
                uint32_t column_tap = padded_column - (left + j) * s.stride[1].divisor;
                for_lanes<SIZE * N>([&](int n) {
                    int row_tap = n / N, k = n % N;
                    if (lane_bits(g.at[j].second, k) == column_tap + row_tap * SIZE)
                        sums[row_tap].at[k] += dy.at[k];
                });
            });
            int top = out * s.stride[0].divisor - s.pad[0];
            P x = g.x[0];
#pragma unroll 1
            for (int row = top; row < top + s.stride[0].divisor; row++) {
                if (NORMS)
                    sums[0] = share.added_to(sums[0], widen(x));
                x = g.x[1];
                if (writes(row))
                    store(s.written, r.element + row * s.row_size.divisor, round_to<P>(sums[0]));
                sums[0] = sums[1];
                sums[1] = sums[2];
                sums[2] = {};
            }
        });
}

int64_t row_elements(const tensor &image)
{
    return image.shape.dims[AXIS_W] * image.shape.dims[AXIS_C];
}

} // namespace

bool is_max_pool_3x3(const pool_call &c)
{
    const window &w = c.w;
    bool fits = has_wide_rows(c.read) && all_aligned(c.call) &&
                (!c.norm.x || w.stride[0] == NORM_STRIDE) &&
                max_i64(row_elements(c.read), row_elements(c.written)) <= INT32_MAX;
    for (int axis = 0; axis < 2; axis++)
        fits &= w.kernel[axis] == SIZE && w.dilation[axis] == 1 && w.stride[axis] <= SIZE;
    return fits;
}

cudaError_t max_pool_3x3(const pool_call &c, cuda_target on)
{
    const tensor &read = c.read, &written = c.written;
    const window &w = c.w;
    int64_t height = written.shape.dims[AXIS_H];
    int64_t packs = (int64_t)shape_bytes(&written.shape) / WIDE_BYTES;
    int64_t for_four_waves = packs / ((int64_t)4 * on.processors * RESIDENT * BLOCK);
    int64_t runs = ceil_div(height, min_i64(max_i64(for_four_waves, SHORTEST_RUN), LONGEST_RUN));
    slide s = {written.data,
               c.taps,
               read.data,
               (int)height,
               (int)read.shape.dims[AXIS_H],
               (int)read.shape.dims[AXIS_W],
               (int)ceil_div(height, runs),
               {w.pad[0], w.pad[1]},
               {divider<int>::by(w.stride[0]), divider<int>::by(w.stride[1])},
               divider<int>::by(written.shape.dims[AXIS_C]),
               divider<int64_t>::by(row_elements(written)),
               divider<int64_t>::by(runs),
               written.shape.dims[AXIS_N] * runs * row_elements(written),
               slice_of(c.forward ? written : read).gap,
               (int)written.shape.dims[AXIS_W],
               c.gamma,
               c.norm};
    return with_wide_pack(read.shape.type, [&](auto p) {
        using P = decltype(p);
        auto forward = c.gamma ? forward_kernel<P, true> : forward_kernel<P, false>;
        auto backward = c.norm.x ? backward_kernel<P, true> : backward_kernel<P, false>;
        return launch_threads(c.forward ? forward : backward, s.end / P::LANES, on, s);
    });
}

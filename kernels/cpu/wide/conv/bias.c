#include "kernels/cpu/wide/conv/shared.h"

/* Short runs of pixels are summed first, which keeps the rounding small. */
enum { RUN_PIXELS = 32 };

void add_rows(float *sums, const float *from, int64_t from_row, int64_t rows, int64_t columns)
{
    for (int64_t first = 0; first < rows; first += RUN_PIXELS)
        for (int64_t c = 0; c < columns; c += LANES) {
            vector sum = {0};
            for (int64_t i = first; i < min_i64(first + RUN_PIXELS, rows); i++)
                sum += load_some(from + i * from_row + c, columns - c);
            store_some(sums + c, load_some(sums + c, columns - c) + sum, columns - c);
        }
}

void write_bias(const kernel_call *call)
{
    const tensor *dy = &call->in[0];
    const int64_t channels = dy->shape.dims[AXIS_C],
                  pixels = dy->shape.dims[AXIS_N] * shape_area(&dy->shape);
    float *dbias = call->out[1].data;
    if (!dbias)
        return;
    work_range own = own_share(ceil_div(channels, LANES));
    const int64_t end = min_i64(own.end * LANES, channels);
    for (int64_t first = own.begin * LANES; first < end; first += TILE) {
        float sums[TILE] = {0};
        int64_t count = min_i64(TILE, end - first);
        add_rows(sums, cpu_pixel(dy, 0) + first, tensor_pitch(dy), pixels, count);
        for (int64_t c = 0; c < count; c++)
            dbias[first + c] = call->params.conv.adds ? dbias[first + c] + sums[c] : sums[c];
    }
}

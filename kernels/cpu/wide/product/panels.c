#include "kernels/cpu/wide/product/product.h"

void transpose_panel(float *to, const float *from, int64_t from_row, int64_t columns, int64_t depth)
{
    int64_t k = 0;
    for (; columns == PANEL && k + 4 <= depth; k += 4)
        for (int64_t j = 0; j < PANEL; j += 4) {
            __m128 r[4];
            UNROLLED
            for (int64_t i = 0; i < 4; i++)
                r[i] = _mm_loadu_ps(from + (j + i) * from_row + k);
            _MM_TRANSPOSE4_PS(r[0], r[1], r[2], r[3]);
            UNROLLED
            for (int64_t i = 0; i < 4; i++)
                _mm_storeu_ps(to + (k + i) * PANEL + j, r[i]);
        }
    for (; k < depth; k++)
        for (int64_t j = 0; j < PANEL; j++)
            to[k * PANEL + j] = j < columns ? from[j * from_row + k] : 0;
}

void copy_panel(float *to, const float *from, int64_t from_row, int64_t columns, int64_t depth)
{
    for (int64_t k = 0; k < depth; k++)
        copy_vectors(to + k * PANEL, from + k * from_row, columns);
}

/* To the nearest, and to even at a tie, in the upper half. */
PORTABLE vector_bits round_to_bf16(vector v)
{
    vector_bits bits = (vector_bits)v, rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (vector_bits)choose(is_nan(v), splat(NAN), (vector)rounded) & 0xffff0000;
}

/* `second_count` of the second values exist, and the rest are 0. */
PORTABLE vector pair(const float *from, int64_t count, int64_t second, int64_t second_count)
{
    vector other = second_count > 0 ? load_some(from + second, second_count) : zeros();
    return (vector)(round_to_bf16(load_some(from, count)) | round_to_bf16(other) >> 16);
}

void pair_rows(float *to, int64_t to_step, const float *from, int64_t from_step, int64_t depth,
               int64_t columns)
{
    const int64_t half = ceil_div(depth, 2);
    for (int64_t k = 0; k < half; k++)
        for (int64_t j = 0; j < columns; j += LANES)
            store(to + k * to_step + j, pair(from + k * from_step + j, columns - j,
                                             half * from_step, k + half < depth ? columns - j : 0));
}

void pair_along(float *to, const float *from, int64_t depth)
{
    const int64_t half = ceil_div(depth, 2);
    for (int64_t k = 0; k < half; k += LANES)
        store(to + k, pair(from + k, half - k, half, depth - half - k));
}

/* The matrix product under our convolutions, and the forms that its operands are put in. */
#ifndef KERNELS_CPU_WIDE_PRODUCT_PRODUCT_H
#define KERNELS_CPU_WIDE_PRODUCT_PRODUCT_H

#include "kernels/cpu/wide/vector.h"

#define multiply WIDE(multiply)
#define multiply_pairs WIDE(multiply_pairs)
#define pair_rows WIDE(pair_rows)
#define pair_along WIDE(pair_along)
#define copy_panel WIDE(copy_panel)
#define transpose_panel WIDE(transpose_panel)

/* A panel is the columns that a matrix product holds in registers. */
enum { PANEL = 2 * LANES };

/* Fills the last vector with zeros. */
PORTABLE void copy_vectors(float *to, const float *from, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES)
        store(to + i, load_some(from + i, count - i));
}

/* Memory that will be read next. Asking for it a little at a time lets memory and arithmetic
 * overlap, where asking for many lines at once would only stall. */
typedef struct {
    const char *data;
    int64_t size_bytes;
} lookahead;

/* c[i][j] = start[i][j] + the sum over k of a[i][k] b[k][j], in the order of k. The columns of c,
 * and of a panel of b, are adjacent. A row of b can be read to the end of its last vector. */
typedef struct {
    int64_t rows, columns, depth;
    const float *a, *b, *start; /* no start is zero */
    const float *gate;          /* if any, c is 0 wherever this is not positive */
    float *c;
    /* From one i, one k or one panel to the next. */
    int64_t a_row, a_step, b_step, b_panel, start_row, gate_row, c_row;
    bool relu;
    lookahead ahead[2];
} product;

void multiply(const product *p);

/* The same where each value of a and b is a pair in bf16, and a term is both of their products. */
void multiply_pairs(const product *p);

/* Halves the depth: k is paired with k + ceil(depth / 2), or with 0. The first is for operands
 * whose rows are each k's, and the second for one row along k. Both write whole vectors, and work
 * in place. */
void pair_rows(float *to, int64_t to_step, const float *from, int64_t from_step, int64_t depth,
               int64_t columns);
void pair_along(float *to, const float *from, int64_t depth);

/* to[k][j] = from[k][j] for j below `columns`, and 0 for the rest of their last vector. */
void copy_panel(float *to, const float *from, int64_t from_row, int64_t columns, int64_t depth);

/* to[k][j] = from[j][k] for j below `columns`, and 0 for the rest of a panel. */
void transpose_panel(float *to, const float *from, int64_t from_row, int64_t columns,
                     int64_t depth);

#endif

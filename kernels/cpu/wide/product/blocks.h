/* A product in blocks of sums that stay in registers. Neither operand is copied: a is read a value
 * at a time, whatever its strides, so images serve as they are. The file that includes this says
 * what a term is. */
#ifndef KERNELS_CPU_WIDE_PRODUCT_BLOCKS_H
#define KERNELS_CPU_WIDE_PRODUCT_BLOCKS_H

#include "kernels/cpu/wide/product/product.h"

PORTABLE vector add_term(vector sum, const float *a, vector b);

/* Twelve sums, a row of b and one value of a fill AVX2's registers. */
enum { SUMS = 12, MOST_ROWS = SUMS / 2, MOST_VECTORS = 3 };

typedef enum { ENDING_NONE, ENDING_START, ENDING_ANY } ending;

/* The last vector has `last` columns. */
PORTABLE void finish(const product *p, vector sums[][MOST_VECTORS], int64_t row, int64_t column,
                     int rows, int vectors, int64_t last, ending kind)
{
    const bool starts = kind == ENDING_START || (kind == ENDING_ANY && p->start),
               gates = kind == ENDING_ANY && p->gate;
    const int64_t c_row = p->c_row, start_row = p->start_row, gate_row = p->gate_row;
    const float least = p->relu ? 0 : -INFINITY,
                *start = starts ? p->start + row * start_row + column : NULL,
                *gate = gates ? p->gate + row * gate_row + column : NULL;
    float *c = p->c + row * c_row + column;
    UNROLLED
    for (int64_t i = 0; i < rows; i++) {
        UNROLLED
        for (int64_t j = 0; j < vectors; j++) {
            int64_t left = j + 1 < vectors ? LANES : last;
            vector v = sums[i][j];
            if (starts)
                v += load_some(start + i * start_row + j * LANES, left);
            if (gates)
                v = gated(v, load_some(gate + i * gate_row + j * LANES, left));
            store_some(c + i * c_row + j * LANES, kind == ENDING_NONE ? v : rectify(v, least),
                       left);
        }
    }
}

/* A product, and how far it has come. */
typedef struct {
    product p;
    const float *panel;
    int64_t row, end, column; /* `end` is of the rows that are being done */
    uintptr_t next, pace;     /* what to fetch, and the bytes to move on by for each k */
} progress;

PORTABLE void multiply_block(progress *at, int rows, int vectors)
{
    const product *p = &at->p;
    vector sums[MOST_ROWS][MOST_VECTORS];
    const float *a[MOST_ROWS], *b = at->panel;
    const int64_t places[] = {0, LANES, p->b_panel};
    UNROLLED
    for (int i = 0; i < rows; i++) {
        a[i] = i ? a[i - 1] + p->a_row : p->a + at->row * p->a_row;
        sums[i][0] = sums[i][1] = sums[i][2] = zeros();
    }
    /* A gate is cold, and so is the addend that comes with it. */
    for (int64_t i = 0; p->gate && i < rows; i++) {
        fetch_ahead(p->gate, (at->row + i) * p->gate_row + at->column);
        fetch_ahead(p->c, (at->row + i) * p->c_row + at->column);
    }
    uintptr_t next = at->next;
#pragma GCC unroll 4
    for (int64_t k = 0, left = p->depth; left > 0; left--, k += p->a_step, b += p->b_step) {
        __builtin_prefetch((const void *)next, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        next += at->pace;
        UNROLLED
        for (int i = 0; i < rows; i++) {
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[i][j] = add_term(sums[i][j], a[i] + k, load(b + places[j]));
        }
    }
    at->next = next;
    const int64_t last = p->columns - at->column - (vectors - 1L) * LANES;
    if (last < LANES || p->gate || (p->relu && !p->start))
        finish(p, sums, at->row, at->column, rows, vectors, last, ENDING_ANY);
    else if (p->start)
        finish(p, sums, at->row, at->column, rows, vectors, LANES, ENDING_START);
    else
        finish(p, sums, at->row, at->column, rows, vectors, LANES, ENDING_NONE);
}

/* Each shape is a function of its own, or its pointers would not stay in registers. */
#define DEFINE_BLOCKS(rows, vectors)                                                               \
    static void blocks_##rows##x##vectors(progress *at)                                            \
    {                                                                                              \
        for (; at->row < at->end; at->row += (rows))                                               \
            multiply_block(at, rows, vectors);                                                     \
    }
DEFINE_BLOCKS(1, 1)
DEFINE_BLOCKS(6, 1)
DEFINE_BLOCKS(1, 2)
DEFINE_BLOCKS(4, 2)
DEFINE_BLOCKS(5, 2)
DEFINE_BLOCKS(6, 2)
DEFINE_BLOCKS(1, 3)
DEFINE_BLOCKS(4, 3)

typedef struct {
    int64_t rows, count;
} blocks;

/* Single rows would wait for their own sums, so the last blocks of a panel are evened out. */
static blocks next_blocks(int64_t left, int64_t vectors)
{
    static const int64_t evened[MOST_ROWS] = {0, 13, 8, 9, 4, 5};
    if (vectors == MOST_VECTORS)
        return left < 4 ? (blocks){1, left} : (blocks){4, left / 4};
    int64_t tail = vectors == 2 ? evened[left % MOST_ROWS] : 0;
    if (left == tail)
        return (blocks){left == 5 ? 5 : 4, 1};
    if (left < MOST_ROWS)
        return (blocks){1, left};
    return (blocks){MOST_ROWS, max_i64((left - tail) / MOST_ROWS, 1)};
}

static void multiply_in_blocks(const product *p)
{
    static void (*const functions[MOST_VECTORS][MOST_ROWS + 1])(progress *) = {
        {[1] = blocks_1x1, [6] = blocks_6x1},
        {[1] = blocks_1x2, [4] = blocks_4x2, blocks_5x2, blocks_6x2},
        {[1] = blocks_1x3, [4] = blocks_4x3}};
    progress at = {.p = *p};
    int64_t pace = p->ahead[0].size_bytes + p->ahead[1].size_bytes, unfetched = 0, ahead = 0;
    if (pace)
        pace = min_i64(ceil_div(pace * SUMS * LANES, p->rows * p->columns * p->depth),
                       LINE_FLOATS * sizeof(float));
    for (int64_t vectors; at.column < p->columns; at.column += vectors * LANES) {
        /* One vector alone would be bound by its loads, so it joins the panel before it. */
        vectors = ceil_div(p->columns - at.column, LANES);
        vectors = vectors > MOST_VECTORS ? 2 : vectors;
        at.panel = p->b + at.column / PANEL * p->b_panel;
        for (at.row = 0; at.row < p->rows;) {
            while (pace && unfetched <= 0 && ahead < (int64_t)COUNT_OF(p->ahead)) {
                at.next = (uintptr_t)p->ahead[ahead].data;
                unfetched = p->ahead[ahead++].size_bytes;
            }
            blocks next = next_blocks(p->rows - at.row, vectors);
            if (unfetched > 0)
                next.count = min_i64(next.count, ceil_div(unfetched, p->depth * pace));
            else
                at.next = (uintptr_t)p;
            at.pace = unfetched > 0 ? (uintptr_t)pace : 0;
            at.end = at.row + next.count * next.rows;
            functions[vectors - 1][next.rows](&at);
            unfetched -= next.count * p->depth * pace;
        }
    }
}

#endif

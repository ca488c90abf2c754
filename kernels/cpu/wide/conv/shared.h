/* What our convolutions share. Their files alone let the compiler fuse multiplications and sums. */
#ifndef KERNELS_CPU_WIDE_CONV_SHARED_H
#define KERNELS_CPU_WIDE_CONV_SHARED_H

#include "kernels/cpu/conv/method.h"
#include "kernels/cpu/wide/vector.h"

#include <omp.h>

/* A panel is the columns that a matrix product holds in registers. */
enum { PANEL = 2 * LANES, LINE_FLOATS = 16 };

PORTABLE float least_output(const kernel_call *call)
{
    return call->kind == KERNEL_CONV && call->params.conv.relu ? 0 : -INFINITY;
}

PORTABLE bool is_pointwise(const kernel_call *call)
{
    const window *w = &call->params.conv.window;
    return w->kernel[0] * w->kernel[1] * w->stride[0] * w->stride[1] == 1 && !w->pad[0] &&
           !w->pad[1];
}

/* The gradient before a ReLU whose output was `gate`. */
PORTABLE vector gated(vector v, vector gate)
{
    return keep(~(gate <= 0), v);
}

PORTABLE int64_t round_up(int64_t count, int64_t unit)
{
    return ceil_div(count, unit) * unit;
}

/* Room for whole vectors in an odd number of cache lines, so that rows fall into different sets. */
PORTABLE int64_t spread_pitch(int64_t count)
{
    return (ceil_div(count, LINE_FLOATS) | 1) * LINE_FLOATS;
}

/* Fills the last vector with zeros. */
PORTABLE void copy_vectors(float *to, const float *from, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES)
        store(to + i, load_some(from + i, count - i));
}

/* Below this many multiplications, waking the team costs about as much as the work. */
PORTABLE bool worth_threads(const kernel_call *call)
{
    conv_operands o = conv_operands_of(call);
    return shape_count(&o.y->shape) * shape_sample_count(&o.filter->shape) >= 1 << 18;
}

/* The calling thread's part of `count` items. */
PORTABLE work_range own_share(int64_t count)
{
    int thread = omp_get_thread_num(), threads = omp_get_num_threads();
    return (work_range){part_start(count, threads, thread), part_start(count, threads, thread + 1),
                        thread};
}

/* Memory that will be read next. Asking for it a little at a time lets memory and arithmetic
 * overlap, where asking for many lines at once would only stall. */
typedef struct {
    const char *data;
    int64_t size_bytes;
} lookahead;

/* Of `count` pixels from `first` on, as far as the image has them. A slice is left alone. */
PORTABLE lookahead look_ahead(const tensor *image, int64_t first, int64_t count)
{
    const int64_t channels = image->shape.dims[AXIS_C];
    count = min_i64(count, image->shape.dims[AXIS_N] * shape_area(&image->shape) - first);
    if (!image->data || tensor_pitch(image) != channels || count <= 0)
        return (lookahead){0};
    return (lookahead){(const char *)cpu_pixel(image, first),
                       count * channels * (int64_t)sizeof(float)};
}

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

void WIDE(multiply)(const product *p);

/* sums[j] += the sum over i of from[i][j]. */
void WIDE(add_rows)(float *sums, const float *from, int64_t from_row, int64_t rows,
                    int64_t columns);

/* Writes the bias's gradient, if the call has one. Every thread of a team calls it. */
void WIDE(write_bias)(const kernel_call *call);

/* to[k][j] = from[k][j] for j below `columns`, and 0 for the rest of their last vector. */
void WIDE(copy_panel)(float *to, const float *from, int64_t from_row, int64_t columns,
                      int64_t depth);

/* to[k][j] = from[j][k] for j below `columns`, and 0 for the rest of a panel. */
void WIDE(transpose_panel)(float *to, const float *from, int64_t from_row, int64_t columns,
                           int64_t depth);

#endif

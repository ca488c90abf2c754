/* What our convolutions share. Their files alone let the compiler fuse multiplications and sums. */
#ifndef KERNELS_CPU_WIDE_CONV_SHARED_H
#define KERNELS_CPU_WIDE_CONV_SHARED_H

#include "kernels/cpu/conv/method.h"
#include "kernels/cpu/wide/product/product.h"

#include <omp.h>

#define add_rows WIDE(add_rows)
#define write_bias WIDE(write_bias)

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

/* Where the packed filter is, if `room` is the workspace's for one. */
PORTABLE float *packed_filter(const kernel_call *call, float *room)
{
    return call_is_packed(call) ? call->in[CONV_PACKED].data : room;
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

/* sums[j] += the sum over i of from[i][j]. */
void add_rows(float *sums, const float *from, int64_t from_row, int64_t rows, int64_t columns);

/* Writes the bias's gradient, if the call has one. Every thread of a team calls it. */
void write_bias(const kernel_call *call);

#endif

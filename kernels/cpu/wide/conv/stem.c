/* A first layer, whose input has so few channels that copying patches would cost as much as using
 * them. The input rows under an output row are woven together instead, as [column][row][channel].
 * Each patch is then a run of adjacent values, which overlaps the next. */
#include "kernels/cpu/wide/conv/shared.h"
#include "kernels/math/window.h"

enum { MOST_CHANNELS = 4, LEAST_WIDTH = 12, MOST_RUN = 132 };

typedef struct {
    const kernel_call *call;
    const window *w;
    conv_operands o;
    int64_t channels, outputs, length; /* the last of a patch */
    int64_t column_floats, columns;    /* of the woven rows */
    int64_t width, rows, run; /* of the output: all samples' rows, and a product's pixels */
    /* The filter is in panels, in the order of a patch. Its sums have the bias's as a last row. */
    int64_t filter_floats, own_floats;
} stem_job;

static stem_job job_of(const kernel_call *call)
{
    stem_job j = {.call = call, .w = &call->params.conv.window, .o = conv_operands_of(call)};
    const int64_t *out = j.o.y->shape.dims;
    j.channels = j.o.x->shape.dims[AXIS_C];
    j.outputs = out[AXIS_C];
    j.length = shape_sample_count(&j.o.filter->shape);
    j.width = out[AXIS_W];
    j.rows = out[AXIS_N] * out[AXIS_H];
    j.run = round_up(ceil_div(j.width, ceil_div(j.width, MOST_RUN)), 6);
    j.column_floats = j.w->kernel[0] * j.channels;
    j.columns = (j.width - 1) * j.w->stride[1] + j.w->kernel[1];
    j.filter_floats = round_up(j.outputs, PANEL) * (j.length + 1);
    j.own_floats = j.filter_floats + round_up(j.columns * j.column_floats, LINE_FLOATS);
    return j;
}

static float *own_room(const stem_job *j, int thread)
{
    return (float *)j->call->workspace + thread * j->own_floats;
}

/* Where value `k` of a filter is in a patch. */
static int64_t woven_place(const stem_job *j, int64_t k)
{
    int64_t tap = k / j->channels;
    return tap % j->w->kernel[1] * j->column_floats + tap / j->w->kernel[1] * j->channels +
           k % j->channels;
}

/* Leaves the columns of padding alone. */
PORTABLE void weave_channels(float *to, const stem_job *j, int64_t row, int64_t channels)
{
    const int64_t *in = j->o.x->shape.dims, height = j->o.y->shape.dims[AXIS_H],
                  pitch = tensor_pitch(j->o.x), step = j->column_floats,
                  count = min_i64(in[AXIS_W], j->columns - j->w->pad[1]);
    static const float none[MOST_CHANNELS];
    for (int r = 0; r < j->w->kernel[0]; r++) {
        int64_t h = window_position(j->w, 0, row % height, r);
        bool inside = h >= 0 && h < in[AXIS_H];
        const float *from =
            inside ? cpu_pixel(j->o.x, (row / height * in[AXIS_H] + h) * in[AXIS_W]) : none;
        int64_t at = j->w->pad[1] * step + r * channels, from_step = inside ? pitch : 0;
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            memcpy(to + at + i * step, from + i * from_step, (size_t)channels * sizeof *to);
    }
}

static void weave(float *to, const stem_job *j, int64_t row)
{
    if (j->channels == 1)
        weave_channels(to, j, row, 1);
    else if (j->channels == 3)
        weave_channels(to, j, row, 3);
    else
        weave_channels(to, j, row, j->channels);
}

static void write_run(const stem_job *j, const float *panels, const float *patches, int64_t first,
                      int64_t count)
{
    multiply(&(product){.rows = count,
                        .columns = j->outputs,
                        .depth = j->length,
                        .a = patches,
                        .a_row = j->w->stride[1] * j->column_floats,
                        .a_step = 1,
                        .b = panels,
                        .b_step = PANEL,
                        .b_panel = PANEL * j->length,
                        .start = j->o.bias->data,
                        .c = cpu_pixel(j->o.y, first),
                        .c_row = tensor_pitch(j->o.y),
                        .relu = least_output(j->call) == 0});
}

static void sum_run(const stem_job *j, float *sums, const float *patches, int64_t first,
                    int64_t count)
{
    product p = {.rows = j->length,
                 .columns = j->outputs,
                 .depth = count,
                 .a = patches,
                 .a_row = 1,
                 .a_step = j->w->stride[1] * j->column_floats,
                 .b = cpu_pixel(j->o.y, first),
                 .b_step = tensor_pitch(j->o.y),
                 .b_panel = PANEL,
                 .start = sums,
                 .start_row = j->outputs,
                 .c = sums,
                 .c_row = j->outputs,
                 .ahead = {look_ahead(j->o.y, first + count, count)}};
    multiply(&p);
    if (j->o.bias->data)
        add_rows(sums + j->length * j->outputs, p.b, p.b_step, count, j->outputs);
}

/* Adds the threads' sums in their order. */
static void write_filter(const stem_job *j, int threads)
{
    float *dw = j->o.filter->data, *dbias = j->o.bias->data;
    for (int64_t k = 0; k < j->length + (dbias != NULL); k++) {
        int64_t from = (k < j->length ? woven_place(j, k) : k) * j->outputs;
        for (int64_t o = 0; o < j->outputs; o++) {
            float sum = 0, *to = k < j->length ? &dw[o * j->length + k] : &dbias[o];
            for (int thread = 0; thread < threads; thread++)
                sum += own_room(j, thread)[from + o];
            *to = j->call->params.conv.adds ? *to + sum : sum;
        }
    }
}

/* Every thread of a team calls it. */
static void take_rows(const stem_job *j)
{
    const bool forward = j->call->kind == KERNEL_CONV;
    const float *filter = j->o.filter->data;
    float *own = own_room(j, omp_get_thread_num()), *woven = own + j->filter_floats;
    memset(own, 0, (size_t)j->own_floats * sizeof *own);
    for (int64_t k = 0; forward && k < j->length; k++)
        for (int64_t o = 0, place = woven_place(j, k); o < j->outputs; o++)
            own[(o / PANEL * j->length + place) * PANEL + o % PANEL] = filter[o * j->length + k];
#pragma omp for schedule(static)
    for (int64_t row = 0; row < j->rows; row++) {
        weave(woven, j, row);
        for (int64_t w = 0; w < j->width; w += j->run) {
            const float *patches = woven + w * j->w->stride[1] * j->column_floats;
            int64_t first = row * j->width + w, count = min_i64(j->run, j->width - w);
            if (forward)
                write_run(j, own, patches, first, count);
            else
                sum_run(j, own, patches, first, count);
        }
    }
    if (!forward && omp_get_thread_num() == 0)
        write_filter(j, omp_get_num_threads());
}

static bool suits(const kernel_call *call)
{
    const stem_job j = job_of(call);
    return call->params.conv.groups == 1 && call->kind != KERNEL_CONV_DATA &&
           j.channels <= MOST_CHANNELS && j.width >= LEAST_WIDTH && j.w->dilation[1] == 1 &&
           j.outputs % LANES == 0;
}

static size_t workspace(const kernel_call *call, int threads)
{
    return (size_t)(threads * job_of(call).own_floats) * sizeof(float);
}

static void run(const kernel_call *call)
{
    const stem_job j = job_of(call);
#pragma omp parallel default(none) shared(j) if (worth_threads(call))
    take_rows(&j);
}

const conv_method WIDE(stem) = {suits, workspace, run, .adds_filter = true};

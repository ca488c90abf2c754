/* The input's gradient of a strided or dilated filter: one tap's part of dP at a time, added to the
 * pixels under that tap. Threads share the channels, so their count changes no bit. */
#include "kernels/cpu/wide/conv/strips.h"
#include "kernels/math/window.h"

enum { STRIP = 96 };

typedef struct {
    strips s;
    int64_t channels, taps, pitch; /* the last of a strip's part of dP */
    int64_t tap_floats;            /* of a tap's panels */
} scatter_job;

static scatter_job job_of(const kernel_call *call)
{
    scatter_job j = {.s = strips_of(call, 0, STRIP, STRIP)};
    j.channels = j.s.o.x->shape.dims[AXIS_C];
    j.taps = j.s.length / j.channels;
    j.pitch = spread_pitch(round_up(j.channels, PANEL));
    j.tap_floats = round_up(j.channels, PANEL) * j.s.outputs;
    return j;
}

static void add_under_tap(const strips *s, const product *p, int64_t first, int tap,
                          int64_t channel)
{
    const window *w = &s->call->params.conv.window;
    const int64_t *in = s->o.x->shape.dims, *out = s->o.y->shape.dims, columns = p->columns;
    for (int64_t i = 0; i < p->rows;) {
        int64_t ow = (first + i) % out[AXIS_W], row = (first + i) / out[AXIS_W];
        int64_t h = window_position(w, 0, row % out[AXIS_H], tap / w->kernel[1]),
                start = (row / out[AXIS_H] * in[AXIS_H] + h) * in[AXIS_W];
        for (; ow < out[AXIS_W] && i < p->rows; ow++, i++) {
            int64_t column = window_position(w, 1, ow, tap % w->kernel[1]);
            if (h < 0 || h >= in[AXIS_H] || column < 0 || column >= in[AXIS_W])
                continue;
            float *dx = cpu_pixel(s->o.x, start + column) + channel;
            const float *from = p->c + i * p->c_row;
            for (int64_t c = 0; c < columns; c += LANES)
                store_some(dx + c,
                           load_some(dx + c, columns - c) + load_some(from + c, columns - c),
                           columns - c);
        }
    }
}

/* How many pixels of dx, in their order, reach to the last that these of dy can touch. */
static int64_t pixels_reached(const strips *s, int64_t pixels)
{
    const window *w = &s->call->params.conv.window;
    const int64_t *in = s->o.x->shape.dims, *out = s->o.y->shape.dims;
    int64_t row = (pixels - 1) / out[AXIS_W], oh = row % out[AXIS_H],
            rows = window_position(w, 0, oh, w->kernel[0] - 1) + 1;
    rows = oh + 1 == out[AXIS_H] ? in[AXIS_H] : min_i64(max_i64(rows, 0), in[AXIS_H]);
    return (row / out[AXIS_H] * in[AXIS_H] + rows) * in[AXIS_W];
}

static int64_t packed_floats(const kernel_call *call)
{
    const scatter_job j = job_of(call);
    return j.taps * j.tap_floats;
}

static float *panels_of(const scatter_job *j)
{
    const kernel_call *call = j->s.call;
    return call_is_packed(call) ? call->in[CONV_PACKED].data
                                : (float *)call->workspace + j->s.strip * j->pitch;
}

/* The calling thread's, which are whole panels. */
static work_range own_channels(const scatter_job *j)
{
    work_range own = own_share(ceil_div(j->channels, PANEL));
    return (work_range){own.begin * PANEL, min_i64(own.end * PANEL, j->channels), own.thread};
}

static void pack(const kernel_call *call)
{
    const scatter_job j = job_of(call);
    const work_range own = own_channels(&j);
    const float *filter = j.s.o.filter->data;
    for (int64_t tap = 0; tap < j.taps; tap++)
        for (int64_t c = own.begin; c < own.end; c += PANEL)
            copy_panel(panels_of(&j) + tap * j.tap_floats + c * j.s.outputs,
                       filter + tap * j.channels + c, j.s.length, min_i64(PANEL, j.channels - c),
                       j.s.outputs);
}

static void write_channels(const scatter_job *j, int64_t channel, int64_t columns)
{
    const strips *s = &j->s;
    const float *panels = panels_of(j);
    product p = {.columns = columns,
                 .depth = s->outputs,
                 .a_row = tensor_pitch(s->o.y),
                 .a_step = 1,
                 .b_step = PANEL,
                 .b_panel = PANEL * s->outputs,
                 .c = (float *)s->call->workspace + channel,
                 .c_row = j->pitch};
    for (int64_t first = 0, cleared = 0; first < s->pixels; first += s->strip) {
        p.rows = min_i64(s->strip, s->pixels - first);
        p.a = cpu_pixel(s->o.y, first);
        for (int64_t end = pixels_reached(s, first + p.rows); cleared < end; cleared++)
            memset(cpu_pixel(s->o.x, cleared) + channel, 0, (size_t)columns * sizeof(float));
        for (int tap = 0; tap < j->taps; tap++) {
            p.b = panels + tap * j->tap_floats + channel * s->outputs;
            multiply(&p);
            add_under_tap(s, &p, first, tap, channel);
        }
    }
}

static bool suits(const kernel_call *call)
{
    return call->params.conv.groups == 1 && call->kind == KERNEL_CONV_DATA &&
           call->out[0].shape.dims[AXIS_C] >= 8;
}

static size_t workspace(const kernel_call *call, int threads)
{
    (void)threads;
    scatter_job j = job_of(call);
    return (size_t)(j.s.strip * j.pitch + (call_is_packed(call) ? 0 : packed_floats(call))) *
           sizeof(float);
}

static void run(const kernel_call *call)
{
    const scatter_job j = job_of(call);
#pragma omp parallel default(none) shared(j, call) if (worth_threads(call))
    {
        if (!call_is_packed(call))
            pack(call);
        work_range own = own_channels(&j);
        if (own.begin < own.end)
            write_channels(&j, own.begin, own.end - own.begin);
    }
}

/* Starting from the addend would round otherwise than adding the whole gradient to it. */
const conv_method WIDE(scatter) = {
    suits, workspace, run, .ends_input = false, .packed_floats = packed_floats, .pack = pack};

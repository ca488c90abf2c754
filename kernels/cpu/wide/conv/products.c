/* The output as a product of strips, and the input's gradient of a 1x1 filter. */
#include "kernels/cpu/wide/conv/strips.h"

/* Two strips stay in a 512 KiB cache beside a panel of the filter. */
enum { STRIP_FLOATS = 24 << 10, LEAST_STRIP = 48, MOST_STRIP = 192 };

typedef struct {
    strips s;
    bool pairs;                       /* in bf16 */
    int64_t depth, channels;          /* of the product */
    int64_t copy_pitch;               /* of a strip's copy, if it has one */
    int64_t panel_floats, own_floats; /* of the workspace: the filter's, and a thread's */
    float *panels;
} image_job;

static image_job job_of(const kernel_call *call)
{
    image_job j = {.s = strips_of(call, STRIP_FLOATS, LEAST_STRIP, MOST_STRIP)};
    j.depth = call->kind == KERNEL_CONV ? j.s.length : j.s.outputs;
    j.channels = call->out[0].shape.dims[AXIS_C];
    j.panel_floats = call_is_packed(call) ? 0 : round_up(j.channels, PANEL) * j.depth;
    j.panels = packed_filter(call, call->workspace);
    j.pairs = call->params.conv.bf16;
    j.copy_pitch = !j.s.pointwise ? j.s.patch_pitch
                   : j.pairs      ? spread_pitch(ceil_div(j.depth, 2))
                                  : 0;
    j.own_floats = j.s.strip * j.copy_pitch;
    return j;
}

static void pack_panel(float *panel, const image_job *j, int64_t first, int64_t columns)
{
    const strips *s = &j->s;
    const float *filter = s->o.filter->data;
    if (s->call->kind == KERNEL_CONV)
        transpose_panel(panel, filter + first * s->length, s->length, columns, s->length);
    else
        copy_panel(panel, filter + first, s->length, columns, s->outputs);
    if (j->pairs)
        pair_rows(panel, PANEL, panel, PANEL, j->depth, columns);
}

/* The channels from `channel` on, of the strip that starts at pixel `first`. */
static void write_strip(const image_job *j, int64_t first, int64_t channel, int64_t columns)
{
    const strips *s = &j->s;
    const kernel_call *call = s->call;
    const tensor *from = &call->in[0], *to = &call->out[0], *gate = &call->in[3];
    float *patches = j->copy_pitch ? (float *)call->workspace + j->panel_floats +
                                         omp_get_thread_num() * j->own_floats
                                   : NULL;
    product p = {.rows = min_i64(s->strip, s->pixels - first),
                 .columns = columns,
                 .depth = j->depth,
                 .a = s->pointwise ? cpu_pixel(from, first) : patches,
                 .a_row = s->pointwise ? tensor_pitch(from) : s->patch_pitch,
                 .a_step = 1,
                 .b = j->panels + channel * j->depth,
                 .b_step = PANEL,
                 .b_panel = PANEL * j->depth,
                 .c = cpu_pixel(to, first) + channel,
                 .c_row = tensor_pitch(to),
                 .gate = gate->data ? cpu_pixel(gate, first) + channel : NULL,
                 .gate_row = tensor_pitch(gate),
                 .relu = least_output(call) == 0,
                 .ahead = {call->kind == KERNEL_CONV ? next_inputs(s, first)
                                                     : look_ahead(from, first + s->strip, s->strip),
                           look_ahead(gate, first + s->strip, s->strip)}};
    if (call->in[2].data && call->kind == KERNEL_CONV) {
        p.start = (const float *)call->in[2].data + channel;
    } else if (call->in[2].data) {
        p.start = p.c;
        p.start_row = p.c_row;
    }
    if (!s->pointwise)
        copy_patches(patches, s, first, p.rows);
    if (j->pairs) {
        for (int64_t i = 0; i < p.rows; i++)
            pair_along(patches + i * j->copy_pitch, p.a + i * p.a_row, p.depth);
        p.a = patches;
        p.a_row = j->copy_pitch;
        p.depth = ceil_div(p.depth, 2);
    }
    (j->pairs ? multiply_pairs : multiply)(&p);
}

static int64_t packed_floats(const kernel_call *call)
{
    const image_job j = job_of(call);
    return round_up(j.channels, PANEL) * j.depth;
}

static void pack(const kernel_call *call)
{
    const image_job j = job_of(call);
#pragma omp for
    for (int64_t c = 0; c < j.channels; c += PANEL)
        pack_panel(j.panels + c * j.depth, &j, c, min_i64(PANEL, j.channels - c));
}

/* Every thread of a team calls it. They share the panels of all strips evenly. */
static void write_image(const image_job *j)
{
    if (!call_is_packed(j->s.call))
        pack(j->s.call);
    int64_t panels = ceil_div(j->channels, PANEL);
    work_range own = own_share(j->s.count * panels);
    for (int64_t item = own.begin, count; item < own.end; item += count) {
        int64_t channel = item % panels * PANEL;
        count = min_i64(panels - item % panels, own.end - item);
        write_strip(j, item / panels * j->s.strip, channel,
                    min_i64(count * PANEL, j->channels - channel));
    }
}

static bool suits(const kernel_call *call)
{
    return call->params.conv.groups == 1 &&
           (call->kind == KERNEL_CONV || (call->kind == KERNEL_CONV_DATA && is_pointwise(call)));
}

static size_t workspace(const kernel_call *call, int threads)
{
    image_job j = job_of(call);
    return (size_t)(j.panel_floats + threads * j.own_floats) * sizeof(float);
}

static void run(const kernel_call *call)
{
    const image_job j = job_of(call);
#pragma omp parallel default(none) shared(j) if (worth_threads(call))
    write_image(&j);
}

const conv_method WIDE(products) = {
    suits, workspace, run, .ends_input = true, .packed_floats = packed_floats, .pack = pack};

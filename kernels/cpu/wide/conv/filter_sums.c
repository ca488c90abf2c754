/* The filter's gradient as a sum of products over strips. */
#include "kernels/cpu/wide/conv/strips.h"

/* A panel of a strip's patches stays in the first cache, and a group of dy's channels in the
 * second. */
enum { STRIP = 144, MOST_GROUP = 288, NARROW_CHANNELS = 256 };

typedef struct {
    strips s;
    int64_t group, dy_pitch; /* dy's channels at a time, and their copy's pitch */
    int64_t bias_floats, own_floats;
} filter_job;

static filter_job job_of(const kernel_call *call)
{
    filter_job j = {.s = strips_of(call, 0, STRIP, STRIP)};
    j.group = round_up(ceil_div(j.s.outputs, ceil_div(j.s.outputs, MOST_GROUP)), 24);
    j.dy_pitch = spread_pitch(j.group + LANES - 1);
    j.bias_floats = round_up(j.s.outputs, LINE_FLOATS);
    j.own_floats = j.bias_floats + j.s.strip * (j.s.patch_pitch + j.dy_pitch);
    return j;
}

static float *own_room(const filter_job *j, int64_t thread)
{
    return (float *)j->s.call->workspace + thread * j->own_floats;
}

/* Whether a product can walk down an image's pixels where they lie. Wider ones are copied, since
 * they would fall into few of the cache's sets and outrun its prefetching. */
static bool reads_well(const tensor *image)
{
    return tensor_pitch(image) < NARROW_CHANNELS && tensor_pitch(image) % 128 != 0;
}

/* A matrix whose rows are a strip's pixels. */
typedef struct {
    const float *data;
    int64_t pitch;
} pixel_rows;

/* Gives `from` as a product will read it: in bf16 or `copied`, that is from `room`. */
static pixel_rows prepare(float *room, int64_t pitch, pixel_rows from, int64_t pixels,
                          int64_t columns, bool pairs, bool copied)
{
    if (pairs)
        pair_rows(room, pitch, from.data, from.pitch, pixels, columns);
    for (int64_t i = 0; !pairs && copied && i < pixels; i++)
        copy_vectors(room + i * pitch, from.data + i * from.pitch, columns);
    return pairs || copied ? (pixel_rows){room, pitch} : from;
}

/* Adds a strip to `dw`, or starts it, and likewise its dy to the start of the thread's room. */
static void sum_strip(float *dw, const filter_job *j, float *room, int64_t first, bool starts)
{
    const strips *s = &j->s;
    const bool pairs = s->call->params.conv.bf16;
    const int64_t pixels = min_i64(s->strip, s->pixels - first);
    float *dy_copy = room + j->bias_floats, *patches = dy_copy + s->strip * j->dy_pitch;
    pixel_rows x = {patches, s->patch_pitch};
    if (s->pointwise)
        x = (pixel_rows){cpu_pixel(s->o.x, first), tensor_pitch(s->o.x)};
    else
        copy_patches(patches, s, first, pixels);
    x = prepare(patches, s->patch_pitch, x, pixels, s->length, pairs,
                s->pointwise && (s->length % LANES != 0 || !reads_well(s->o.x)));
    product p = {.columns = s->length,
                 .depth = pairs ? ceil_div(pixels, 2) : pixels,
                 .a_row = 1,
                 .b = x.data,
                 .b_step = x.pitch,
                 .b_panel = PANEL,
                 .start_row = s->length,
                 .c_row = s->length};
    if (starts)
        memset(room, 0, (size_t)j->bias_floats * sizeof *room);
    for (int64_t output = 0; output < s->outputs; output += p.rows) {
        p.rows = min_i64(j->group, s->outputs - output);
        const pixel_rows whole = {cpu_pixel(s->o.y, first) + output, tensor_pitch(s->o.y)},
                         dy = prepare(dy_copy, j->dy_pitch, whole, pixels, p.rows, pairs,
                                      !reads_well(s->o.y)),
                         floats = pairs ? whole : dy;
        if (s->o.bias->data)
            add_rows(room + output, floats.data, floats.pitch, pixels, p.rows);
        p.a = dy.data;
        p.a_step = dy.pitch;
        p.c = dw + output * s->length;
        p.start = starts ? NULL : p.c;
        if (output + p.rows == s->outputs) {
            p.ahead[0] = next_inputs(s, first);
            p.ahead[1] = look_ahead(s->o.y, first + s->strip, s->strip);
        }
        (pairs ? multiply_pairs : multiply)(&p);
    }
}

/* Each thread has sums of its own, which are then added in thread order. */
static void write_filter(const filter_job *j)
{
    const strips *s = &j->s;
    int thread = omp_get_thread_num(), parts = (int)min_i64(omp_get_num_threads(), s->count);
    int64_t count = s->outputs * s->length;
    float *dw = s->o.filter->data, *others = own_room(j, parts), *dbias = s->o.bias->data;
    for (int64_t begin = part_start(s->count, parts, thread), i = begin;
         thread < parts && i < part_start(s->count, parts, thread + 1); i++)
        sum_strip(thread ? others + (thread - 1) * count : dw, j, own_room(j, thread), i * s->strip,
                  i == begin);
#pragma omp barrier
#pragma omp for nowait
    for (int64_t o = 0; o < s->outputs; o++) {
        for (int part = 1; part < parts; part++)
            for (int64_t i = o * s->length; i < (o + 1) * s->length; i++)
                dw[i] += others[(part - 1) * count + i];
        for (int part = 0; dbias && part < parts; part++)
            dbias[o] = (part ? dbias[o] : 0) + own_room(j, part)[o];
    }
}

static bool suits(const kernel_call *call)
{
    return call->params.conv.groups == 1 && call->kind == KERNEL_CONV_WEIGHTS;
}

static size_t workspace(const kernel_call *call, int threads)
{
    filter_job j = job_of(call);
    int64_t parts = min_i64(threads, j.s.count);
    return (size_t)(parts * j.own_floats + (parts - 1) * j.s.outputs * j.s.length) * sizeof(float);
}

static void run(const kernel_call *call)
{
    const filter_job j = job_of(call);
#pragma omp parallel default(none) shared(j) if (worth_threads(call))
    write_filter(&j);
}

/* Starting from the sums would round otherwise than adding the whole gradient to them. */
const conv_method WIDE(filter_sums) = {suits, workspace, run, .adds_filter = false};

/* Max pooling. Each pixel that is written lists the pixels that it reads, so nothing is written
 * twice. Away from the edges, one list serves a whole run of pixels. */
#include "kernels/cpu/norm/norm_layout.h"
#include "kernels/cpu/wide/group.h"
#include "kernels/cpu/wide/wide.h"
#include "kernels/math/window.h"

/* Positions on one axis of the image that is read, and the taps that join them to the one written.
 */
typedef struct {
    int count;
    int64_t room; /* how far they may all move on inside the image; 0 if one is outside */
    struct {
        int64_t at;
        int tap;
    } items[MAX_POOL_MAX_KERNEL];
} reach;

/* In the order of their taps, for the forward pass. Offsets count elements. */
typedef struct {
    int count;
    struct {
        int64_t value, taps;
        int32_t tap;
    } items[MAX_POOL_MAX_KERNEL * MAX_POOL_MAX_KERNEL];
} sources;

typedef enum { MAXIMA, EXTREMES, SHARES, NORM_SHARES } pool_mode;

/* The operands, at one written pixel. */
typedef struct {
    float *to;
    const float *read;
    uint8_t *taps; /* NULL if the forward pass keeps none */
    const float *gamma, *x, *mean, *offset, *slope;
} cursor;

PORTABLE void find_reach(reach *out, const window *w, int axis, int64_t written, int64_t size,
                         bool back)
{
    out->count = 0;
    out->room = INT32_MAX;
    for (int tap = 0; tap < w->kernel[axis]; tap++) {
        int64_t at = window_position(w, axis, written, tap), stride = w->stride[axis];
        if (back) {
            int64_t moved = written - window_position(w, axis, 0, tap);
            at = stride == 1 ? moved : stride == 2 ? moved / 2 : moved / stride;
            if (at * stride != moved)
                continue;
        }
        bool inside = at >= 0 && at < size;
        out->items[out->count].at = at;
        out->items[out->count].tap = tap;
        out->count += inside;
        out->room = inside ? min_i64(out->room, size - 1 - at) : 0;
    }
}

/* The last NaN wins over any maximum. */
static void mend_nans(cursor at, const sources *from, int64_t first, int64_t end)
{
    for (int k = 0; k < from->count; k++)
        for (int64_t c = first; c < end; c++) {
            float x = at.read[from->items[k].value + c];
            at.to[c] = isnan(x) ? x : at.to[c];
            if (at.taps && isnan(x))
                at.taps[c] = (uint8_t)from->items[k].tap;
        }
}

#define EACH_OF(vectors) UNROLLED for (int64_t i = 0; i < (vectors); i++)

/* Minima are the maxima of values with their signs flipped. A sum shows whether there was a NaN. */
PORTABLE void find_maxima(cursor at, const sources *from, bool flips, int vectors, int64_t c,
                          int64_t left)
{
    group best;
    vector_mask signs[GROUP], taps[GROUP];
    vector sum = zeros();
    EACH_OF(vectors)
    {
        signs[i] = flips ? (vector_mask)load_some(at.gamma + c + i * LANES, left) & INT32_MIN
                         : (vector_mask){0};
        best.of[i] = load_some(at.read + from->items[0].value + c + i * LANES, left);
        best.of[i] = (vector)((vector_mask)best.of[i] ^ signs[i]);
        taps[i] = (vector_mask){0} + from->items[0].tap;
        sum = i ? sum + best.of[i] : best.of[i];
    }
    for (int k = 1; k < from->count; k++) {
        vector_mask tap = (vector_mask){0} + from->items[k].tap;
        vector part = zeros();
        EACH_OF(vectors)
        {
            vector x = load_some(at.read + from->items[k].value + c + i * LANES, left);
            x = (vector)((vector_mask)x ^ signs[i]);
            taps[i] = later_tap(taps[i], tap, x > best.of[i]);
            best.of[i] = GREATER(x, best.of[i]);
            part = i ? part + x : x;
        }
        sum += part;
    }
    EACH_OF(vectors)
    {
        store_some(at.to + c + i * LANES, (vector)((vector_mask)best.of[i] ^ signs[i]), left);
        if (at.taps)
            store_bytes(at.taps + c + i * LANES, taps[i], left);
    }
    if (__builtin_expect(any(is_nan(sum)), 0))
        mend_nans(at, from, c, c + vectors * min_i64(left, LANES));
}

PORTABLE void sum_shares(cursor at, const sources *from, bool norms, int vectors, int64_t c,
                         int64_t left)
{
    group sums = {0};
    if (norms)
        EACH_OF(vectors)
        {
            int64_t j = c + i * LANES;
            sums.of[i] = FUSED(load_some(at.x + j, left) - load_some(at.mean + j, left),
                               load_some(at.slope + j, left), load_some(at.offset + j, left));
        }
    for (int k = 0; k < from->count; k++) {
        const float *dy = at.read + from->items[k].value + c;
        const uint8_t *taps = at.taps + from->items[k].taps + c;
        EACH_OF(vectors)
        sums.of[i] += keep(load_bytes(taps + i * LANES, left) == from->items[k].tap,
                           load_some(dy + i * LANES, left));
    }
    EACH_OF(vectors)
    store_some(at.to + c + i * LANES, sums.of[i], left);
}

PORTABLE void write_vectors(cursor at, const sources *from, pool_mode mode, int vectors, int64_t c,
                            int64_t left)
{
    if (mode >= SHARES)
        sum_shares(at, from, mode == NORM_SHARES, vectors, c, left);
    else
        find_maxima(at, from, mode == EXTREMES, vectors, c, left);
}

typedef struct {
    tensor read, written;
    window w;
    cursor start;
} pooling;

/* A strided run skips pixels, which the processor's own prefetching does not follow: with 192
 * channels this saves a third of the time. `ahead` leads to a later pixel of the run. */
PORTABLE void fetch_run(cursor at, const sources *from, pool_mode mode, int64_t ahead,
                        int64_t stride, int64_t c)
{
    fetch_group(at.to, c + ahead);
    if (mode == NORM_SHARES)
        fetch_group(at.x, c + ahead);
    if (mode >= SHARES)
        fetch_group(at.read, from->items[0].value + c + AHEAD_FLOATS);
    for (int64_t k = 0; mode < SHARES && k < stride; k++)
        fetch_group(at.read, from->items[from->count - 1].value + c * stride + k * GROUP_LANES +
                                 AHEAD_FLOATS);
}

/* Writes `count` pixels, as far apart as makes them share a list. */
PORTABLE void write_run(const pooling *p, const sources *from, pool_mode mode, int64_t pixel,
                        int64_t count)
{
    const bool back = mode >= SHARES;
    const int64_t channels = p->read.shape.dims[AXIS_C], stride = p->w.stride[1];
    const bool fetches = stride > 1 && channels > GROUP_LANES && from->count > 0;
    const int64_t ahead =
        ceil_div(AHEAD_FLOATS, channels) * (back ? stride : 1) * tensor_pitch(&p->written);
    for (int64_t k = 0; k < count; k++) {
        int64_t own = pixel + (back ? k * stride : k), moved = back ? k : k * stride, c = 0;
        cursor at = p->start;
        at.to = cpu_pixel(&p->written, own);
        at.read = cpu_pixel(&p->read, moved);
        at.taps = at.taps ? at.taps + (back ? moved : own) * channels : NULL;
        at.x = mode == NORM_SHARES ? at.x + own * channels : NULL;
        for (; c + GROUP_LANES <= channels; c += GROUP_LANES) {
            if (fetches)
                fetch_run(at, from, mode, ahead, stride, c);
            write_vectors(at, from, mode, GROUP, c, LANES);
        }
        for (; c < channels; c += LANES)
            write_vectors(at, from, mode, 1, c, channels - c);
    }
}

static void list_sources(sources *out, const pooling *p, int64_t sample, const reach *rows,
                         const reach *columns)
{
    const int64_t *d = p->read.shape.dims;
    out->count = 0;
    for (int r = 0; r < rows->count; r++)
        for (int s = 0; s < columns->count; s++, out->count++) {
            int64_t pixel =
                (sample * d[AXIS_H] + rows->items[r].at) * d[AXIS_W] + columns->items[s].at;
            out->items[out->count].value = pixel * tensor_pitch(&p->read);
            out->items[out->count].taps = pixel * d[AXIS_C];
            out->items[out->count].tap =
                rows->items[r].tap * p->w.kernel[1] + columns->items[s].tap;
        }
}

PORTABLE void write_rows(const pooling *p, work_range range, pool_mode mode)
{
    const bool back = mode >= SHARES;
    const int64_t height = p->written.shape.dims[AXIS_H], width = p->written.shape.dims[AXIS_W];
    const int64_t step = back ? p->w.stride[1] : 1, read_step = back ? 1 : p->w.stride[1];
    reach rows, columns;
    sources from;
    for (int64_t row = range.begin; row < range.end; row++) {
        find_reach(&rows, &p->w, 0, row % height, p->read.shape.dims[AXIS_H], back);
        for (int64_t phase = 0; phase < min_i64(step, width); phase++)
            for (int64_t column = phase, count; column < width; column += count * step) {
                find_reach(&columns, &p->w, 1, column, p->read.shape.dims[AXIS_W], back);
                list_sources(&from, p, row / height, &rows, &columns);
                assert(back || from.count > 0);
                count = min_i64(columns.room / read_step + 1, ceil_div(width - column, step));
                write_run(p, &from, mode, row * width + column, count);
            }
    }
}

static void forward(const kernel_call *call, work_range range)
{
    const pooling p = {call->in[0],
                       call->out[0],
                       call->params.pool.window,
                       {.taps = call->out[1].data, .gamma = call->in[1].data}};
    if (p.start.gamma)
        write_rows(&p, range, EXTREMES);
    else
        write_rows(&p, range, MAXIMA);
}

static void backward(const kernel_call *call, work_range range)
{
    const pooling p = {
        call->in[0], call->out[0], call->params.pool.window, {.taps = call->in[1].data}};
    write_rows(&p, range, SHARES);
}

static void norm_backward(const kernel_call *call, work_range range)
{
    const layout l = layout_of(call);
    const tensor *in = call->in;
    const pooling p = {in[1],
                       call->out[0],
                       call->params.norm_pool.window,
                       {.taps = in[2].data,
                        .x = in[0].data,
                        .mean = in[4].data,
                        .offset = l.offset,
                        .slope = l.slope}};
    write_rows(&p, range, NORM_SHARES);
}

const max_pool_loops WIDE(max_pool) = {forward, backward, norm_backward};

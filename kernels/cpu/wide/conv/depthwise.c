/* Convolutions with one channel to a group, a run of pixels and a vector of channels at a time. The
 * input's gradient is the same work on dy. With a stride of 2, its even and odd columns are each a
 * convolution of stride 1 with half of the taps. */
#include "kernels/cpu/wide/conv/shared.h"

/* Output pixels that are summed together. Image widths are often multiples of 7. */
enum { RUN = 7, MOST_TAPS = 5, HALF_TAPS = 3, MOST_PAD = 2 };

typedef struct {
    const kernel_call *call;
    const tensor *in, *out;        /* for the filter's gradient, `out` is read */
    int64_t side, pad;             /* of the filter */
    int64_t taps, stride, phases;  /* of one convolution along a row, and how many there are */
    int64_t channels, line_floats; /* the second of a line's taps in a thread's filter */
    int64_t own_floats;
} depthwise_job;

static depthwise_job job_of(const kernel_call *call)
{
    const window *w = &call->params.conv.window;
    conv_operands o = conv_operands_of(call);
    bool back = call->kind == KERNEL_CONV_DATA;
    depthwise_job j = {.call = call,
                       .in = back ? o.y : o.x,
                       .out = back ? o.x : o.y,
                       .side = w->kernel[0],
                       .pad = back ? w->kernel[0] - 1 - w->pad[0] : w->pad[0],
                       .stride = back ? 1 : w->stride[0],
                       .phases = back ? w->stride[0] : 1,
                       .channels = o.x->shape.dims[AXIS_C]};
    j.taps = j.phases == 1 ? j.side : HALF_TAPS;
    j.line_floats = j.phases * j.side * j.taps * LANES;
    j.own_floats = round_up(ceil_div(j.channels, LANES) * j.line_floats, LINE_FLOATS);
    return j;
}

/* A thread's own filter, or its sums, as [vector][phase][row][tap][lane]. */
static float *own_room(const depthwise_job *j, int thread)
{
    return (float *)j->call->workspace + thread * j->own_floats;
}

/* The input column under the first tap of output column `phase`. */
static int64_t first_column(const depthwise_job *j, int64_t phase)
{
    return (phase - j->pad + (j->phases - 1) * (2 * MOST_TAPS + 1)) / j->phases -
           (j->phases - 1) * MOST_TAPS;
}

/* Where the first channel's value for a tap is in a thread's filter. */
static int64_t own_place(const depthwise_job *j, int64_t tap)
{
    tap = j->call->kind == KERNEL_CONV_DATA ? j->side * j->side - 1 - tap : tap;
    int64_t s = tap % j->side, phase = (j->pad + s) % j->phases;
    return ((phase * j->side + tap / j->side) * j->taps + s / j->phases) * LANES;
}

/* The part of a lookahead that is left, and the bytes to ask for with each vector. */
typedef struct {
    lookahead of;
    int64_t at, share;
} fetching;

PORTABLE void fetch_share(fetching *f)
{
    int64_t at = f->at;
    for (int64_t stop = min_i64(at + f->share, f->of.size_bytes); at < stop;
         at += LINE_FLOATS * sizeof(float))
        __builtin_prefetch(f->of.data + at, 0, 2);
    f->at = at;
}

/* RUN output pixels or fewer, and the input under them. */
typedef struct {
    const float *x;
    float *y, *filter;
    int64_t x_pitch, y_pitch, count;
    int64_t begin, end; /* the columns under the run that are not padding */
    int rows;           /* that are not padding */
    int64_t x_rows[MOST_TAPS], filter_rows[MOST_TAPS]; /* where they start */
} run_of_pixels;

/* A `regular` run is whole, and has padding at most in its outer columns. */
typedef struct {
    int taps, stride;
    bool regular;
} run_form;

PORTABLE bool column_exists(const run_of_pixels *p, int64_t i, run_form form)
{
    const int64_t span = (RUN - 1) * form.stride + form.taps;
    return ((form.regular && i >= MOST_PAD) || i >= p->begin) &&
           ((form.regular && i < span - MOST_PAD) || i < p->end);
}

PORTABLE void write_run(const depthwise_job *j, const run_of_pixels *p, const float *filter,
                        int64_t c, int64_t left, run_form form)
{
    const float *bias = j->call->kind == KERNEL_CONV ? j->call->in[2].data : NULL;
    const int64_t pitch = p->x_pitch;
    vector sums[RUN];
    UNROLLED
    for (int k = 0; k < RUN; k++)
        sums[k] = bias ? load_some(bias + c, left) : zeros();
    for (int r = 0; r < p->rows; r++) {
        const float *weights = filter + p->filter_rows[r];
        int64_t at = p->x_rows[r] + c;
        UNROLLED
        for (int64_t i = 0; i < (RUN - 1) * form.stride + form.taps; i++, at += pitch) {
            if (!column_exists(p, i, form))
                continue;
            vector x = load_some(p->x + at, left);
            UNROLLED
            for (int64_t k = 0; k < RUN; k++)
                if (i >= k * form.stride && i < k * form.stride + form.taps)
                    sums[k] += x * load(weights + (i - k * form.stride) * LANES);
        }
    }
    const float least = least_output(j->call);
    UNROLLED
    for (int64_t k = 0; k < RUN; k++)
        if (form.regular || k < p->count)
            store_some(p->y + k * p->y_pitch + c, rectify(sums[k], least), left);
}

PORTABLE void sum_run(const run_of_pixels *p, float *filter, int64_t c, int64_t left, run_form form)
{
    const int64_t pitch = p->x_pitch;
    vector dy[RUN];
    UNROLLED
    for (int64_t k = 0; k < RUN; k++)
        dy[k] = form.regular || k < p->count ? load_some(p->y + k * p->y_pitch + c, left) : zeros();
    for (int r = 0; r < p->rows; r++) {
        float *dw = filter + p->filter_rows[r];
        int64_t at = p->x_rows[r] + c;
        vector sums[MOST_TAPS] = {0};
        UNROLLED
        for (int64_t i = 0; i < (RUN - 1) * form.stride + form.taps; i++, at += pitch) {
            if (!column_exists(p, i, form))
                continue;
            vector x = load_some(p->x + at, left);
            UNROLLED
            for (int64_t k = 0; k < RUN; k++)
                if (i >= k * form.stride && i < k * form.stride + form.taps)
                    sums[i - k * form.stride] += x * dy[k];
        }
        UNROLLED
        for (int64_t s = 0; s < form.taps; s++)
            store(dw + s * LANES, load(dw + s * LANES) + sums[s]);
    }
}

PORTABLE void take_vectors(const depthwise_job *job, const run_of_pixels *run, fetching ahead[2],
                           int64_t first, int64_t end, run_form form)
{
    const depthwise_job j = *job;
    const run_of_pixels p = *run;
    float *filter = p.filter + first / LANES * j.line_floats;
    for (int64_t c = first; c < end; c += LANES, filter += j.line_floats) {
        int64_t left = form.regular ? LANES : end - c;
        fetch_share(&ahead[0]);
        fetch_share(&ahead[1]);
        if (j.call->kind == KERNEL_CONV_WEIGHTS)
            sum_run(&p, filter, c, left, form);
        else
            write_run(&j, &p, filter, c, left, form);
    }
}

PORTABLE void take_run(const depthwise_job *j, const run_of_pixels *p, fetching ahead[2], int taps,
                       int stride)
{
    bool regular =
        p->count == RUN && p->begin <= MOST_PAD && p->end >= (RUN - 1) * stride + taps - MOST_PAD;
    int64_t quick = regular ? j->channels / LANES * LANES : 0;
    take_vectors(j, p, ahead, 0, quick, (run_form){taps, stride, true});
    take_vectors(j, p, ahead, quick, j->channels, (run_form){taps, stride, false});
}

/* One phase of row `row` of all samples' output rows. */
static void take_row(const depthwise_job *j, float *filter, int64_t row, int64_t phase,
                     fetching ahead[2])
{
    const int64_t *in = j->in->shape.dims, *out = j->out->shape.dims,
                  width = ceil_div(out[AXIS_W] - phase, j->phases);
    run_of_pixels p = {.x = j->in->data,
                       .x_pitch = tensor_pitch(j->in),
                       .y_pitch = tensor_pitch(j->out) * j->phases};
    p.filter = filter + phase * j->side * j->taps * LANES;
    int64_t column = first_column(j, phase);
    for (int64_t r = 0; r < j->side; r++) {
        int64_t h = row % out[AXIS_H] * j->stride + r - j->pad;
        if (h < 0 || h % j->phases != 0 || h / j->phases >= in[AXIS_H])
            continue;
        h = row / out[AXIS_H] * in[AXIS_H] + h / j->phases;
        p.x_rows[p.rows] = (h * in[AXIS_W] + column) * p.x_pitch;
        p.filter_rows[p.rows++] = r * j->taps * LANES;
    }
    for (int64_t w = 0; w < width; w += RUN, column += RUN * j->stride) {
        p.y = cpu_pixel(j->out, row * out[AXIS_W] + w * j->phases + phase);
        p.count = min_i64(RUN, width - w);
        p.begin = -column;
        p.end = in[AXIS_W] - column;
        if (j->taps == 3 && j->stride == 1)
            take_run(j, &p, ahead, 3, 1);
        else if (j->taps == 3)
            take_run(j, &p, ahead, 3, 2);
        else if (j->stride == 1)
            take_run(j, &p, ahead, 5, 1);
        else
            take_run(j, &p, ahead, 5, 2);
        for (int r = 0; r < p.rows; r++)
            p.x_rows[r] += RUN * j->stride * p.x_pitch;
    }
}

/* The input that output row `row` is the first to read, roughly, and that row itself. */
static void look_at_row(fetching ahead[2], const depthwise_job *j, int64_t row)
{
    const int64_t in = j->in->shape.dims[AXIS_W], out = j->out->shape.dims[AXIS_W],
                  turns = ceil_div(out, RUN) * ceil_div(j->channels, LANES);
    int64_t first = (row * j->stride + j->side - j->pad - j->stride) * in / j->phases;
    ahead[0] =
        (fetching){.of = look_ahead(j->in, max_i64(first, 0), ceil_div(in * j->stride, j->phases))};
    ahead[1] = (fetching){.of = look_ahead(j->out, row * out, out)};
    for (int i = 0; i < 2; i++)
        ahead[i].share = ceil_div(ahead[i].of.size_bytes, turns);
}

/* Adds the threads' sums in their order. */
static void write_filter(const depthwise_job *j)
{
    const int64_t taps = j->side * j->side, threads = omp_get_num_threads();
    const work_range own = own_share(j->channels);
    float *dw = j->call->out[0].data;
    for (int64_t i = 0; i < taps; i++)
        for (int64_t c = own.begin, place = own_place(j, i); c < own.end; c++) {
            float sum = 0;
            for (int thread = 0; thread < threads; thread++)
                sum += own_room(j, thread)[c / LANES * j->line_floats + place + c % LANES];
            dw[c * taps + i] = j->call->params.conv.adds ? dw[c * taps + i] + sum : sum;
        }
    write_bias(j->call);
}

/* Every thread of a team calls it. */
static void take_rows(const depthwise_job *j)
{
    const int64_t taps = j->side * j->side;
    const bool sums = j->call->kind == KERNEL_CONV_WEIGHTS;
    const float *filter = j->call->in[1].data;
    float *own = own_room(j, omp_get_thread_num());
    memset(own, 0, (size_t)j->own_floats * sizeof *own);
    for (int64_t i = 0; !sums && i < taps; i++)
        for (int64_t c = 0, place = own_place(j, i); c < j->channels; c++)
            own[c / LANES * j->line_floats + place + c % LANES] = filter[c * taps + i];
#pragma omp for schedule(static)
    for (int64_t row = 0; row < j->out->shape.dims[AXIS_N] * j->out->shape.dims[AXIS_H]; row++) {
        fetching ahead[2];
        look_at_row(ahead, j, row + 1);
        for (int64_t phase = 0; phase < j->phases; phase++)
            take_row(j, own, row, phase, ahead);
    }
    if (sums)
        write_filter(j);
}

static bool suits(const kernel_call *call)
{
    const window *w = &call->params.conv.window;
    const int64_t *filter = conv_operands_of(call).filter->shape.dims;
    int groups = call->params.conv.groups, taps = w->kernel[0];
    return groups > 1 && filter[AXIS_N] == groups && filter[AXIS_C] == 1 &&
           (taps == 3 || taps == 5) && w->kernel[1] == taps && w->stride[0] <= 2 &&
           w->stride[1] == w->stride[0] && w->pad[0] < taps && w->pad[1] == w->pad[0] &&
           w->dilation[0] == 1 && w->dilation[1] == 1;
}

static size_t workspace(const kernel_call *call, int threads)
{
    return (size_t)(threads * job_of(call).own_floats) * sizeof(float);
}

static void run(const kernel_call *call)
{
    const depthwise_job j = job_of(call);
#pragma omp parallel default(none) shared(j) if (worth_threads(call))
    take_rows(&j);
}

const conv_method WIDE(depthwise) = {suits, workspace, run, .adds_filter = true};

/* Pooling and LRN. */
#include "engine/ops/op.h"
#include "engine/selftest/cases/cases.h"

void slide_window(trial *t, tensor_shape *shape, const window *w, bool ceil_mode)
{
    status st = window_slide(shape, w, ceil_mode);
    assert(st == OK);
    trial_note(t, "kernel %dx%d, stride %dx%d, pad %dx%d, dilation %dx%d", w->kernel[0],
               w->kernel[1], w->stride[0], w->stride[1], w->pad[0], w->pad[1], w->dilation[0],
               w->dilation[1]);
}

typedef struct {
    case_size size;
    extent x;
    window window;
    bool ceil_mode;
    bool special;   /* max pooling: NaN and infinities, with taps only for 8 channels */
    bool gamma;     /* max pooling: some channels take minima */
    margins around; /* max pooling: y or dy is a slice */
} pool_case;

static const pool_case pools[] = {
    {CASE_QUICK, {2, 8, 10, 16}, SQUARE(3, 2, 0, 1), .ceil_mode = true},
    {CASE_QUICK, {2, 7, 5, 3}, SQUARE(3, 1, 1, 1), .ceil_mode = false},
    {CASE_QUICK, {2, 11, 7, 16}, SQUARE(3, 1, 1, 1), .ceil_mode = false},
    {CASE_FULL, {1, 14, 9, 8}, {{3, 3}, {3, 2}, {1, 0}, {1, 1}}, .ceil_mode = true},
    {CASE_FULL, {3, 7, 9, 12}, SQUARE(2, 2, 0, 1), .ceil_mode = false},
    {CASE_FULL, {2, 6, 8, 8}, SQUARE(3, 2, 1, 1), .ceil_mode = true},
    {CASE_FULL, {1, 11, 9, 6}, {{2, 3}, {3, 1}, {0, 1}, {1, 1}}, .ceil_mode = false},
    {CASE_FULL, {2, 9, 8, 8}, {{3, 2}, {1, 2}, {1, 1}, {2, 3}}, .ceil_mode = true},
    {CASE_QUICK, {3, 7, 7, 40}, SQUARE(7, 1, 0, 1), .ceil_mode = false},
    {CASE_FULL, {2, 16, 16, 5}, SQUARE(16, 1, 0, 1), .ceil_mode = false},
    {CASE_FULL, {2, 37, 29, 24}, {{37, 29}, {1, 1}, {0, 0}, {1, 1}}, .ceil_mode = false},
    {CASE_FULL, {1, 1, 1, 1}, SQUARE(3, 2, 1, 1), .ceil_mode = false},
    {CASE_FULL, {1, 5, 4, 8}, {{3, 3}, {1, 3}, {2, 2}, {1, 1}}, .ceil_mode = true},
    {CASE_FULL, {1, 6, 1, 8}, SQUARE(3, 2, 2, 1), .ceil_mode = true},
    {CASE_FULL, {2, 3, 2, 3}, SQUARE(5, 2, 4, 1), .ceil_mode = true},
    {CASE_FULL, {2, 6, 6, 8}, SQUARE(3, 2, 1, 1), .special = true},
    {CASE_FULL, {2, 5, 5, 16}, SQUARE(3, 1, 1, 1), .special = true},
    {CASE_FULL, {2, 5, 5, 3}, SQUARE(2, 1, 0, 1), .special = true},
    {CASE_FULL, {2, 7, 5, 16}, SQUARE(3, 2, 1, 1), .around = {8, 16}},
    {CASE_FULL, {2, 5, 4, 8}, SQUARE(3, 1, 1, 1), .around = {3, 2}},
    {CASE_FULL, {2, 5, 4, 40}, SQUARE(3, 1, 1, 1), .around = {8, 8}},
    {CASE_QUICK, {3, 9, 6, 40}, SQUARE(3, 2, 1, 1), .gamma = true},
    {CASE_FULL, {3, 5, 6, 72}, SQUARE(2, 2, 0, 1), .gamma = true},
    {CASE_FULL, {2, 6, 6, 8}, SQUARE(3, 2, 0, 1), .special = true, .gamma = true},
    {CASE_FULL, {2, 4, 7, 35}, SQUARE(2, 2, 0, 1), .special = true, .gamma = true},
    {CASE_LARGE, {3, 29, 23, 31}, SQUARE(2, 1, 0, 1), .ceil_mode = false},
    {CASE_LARGE, {2, 28, 28, 64}, SQUARE(3, 2, 0, 1), .ceil_mode = true},
};

/* Few distinct values, so that most windows have a tie; and most below zero, which padding must not
 * beat. */
static void make_max_pool(trial *t, tensor_shape x_shape, tensor_shape y_shape, bool special)
{
    const tensor *x = trial_input(t, 0, x_shape, -6, 2);
    for (int64_t i = 0, count = shape_count(&x_shape); i < count; i++)
        element_set(x, i, special && i < count / 2 ? -INFINITY : floor(element_get(x, i)));
    if (special)
        trial_plant(x, (const double[]){NAN, INFINITY, NAN, NAN, NAN}, 5);
    trial_output(t, 0, y_shape, EXACT);
    y_shape.type = DTYPE_U8;
    if (!special || x_shape.dims[AXIS_C] == 8)
        trial_output(t, 1, y_shape, EXACT);
}

/* Only a forward pass gives taps that lie within the image. */
static status make_taps(trial *t, tensor_shape x_shape, tensor_shape y_shape)
{
    trial forward = *t;
    forward.call.kind = KERNEL_MAX_POOL;
    make_max_pool(&forward, x_shape, y_shape, false);
    t->call.in[1] = forward.call.out[1];
    return bench_run_reference(t->bench, forward.call);
}

/* The last of several samples is padding, whose gradient must be ignored. */
static status make_norm_pool_backward(trial *t, const window *w, tensor_shape x, tensor_shape y)
{
    static const double ranges[][2] = {{-1.5, 1.5}, {-1, 1}, {0.25, 1}, {-9, 9}, {-9, 9}};
    TRY(make_taps(t, x, y));
    t->call.in[2] = t->call.in[1];
    t->call.params.norm_pool = (norm_pool_params){*w, 0.01};
    trial_input(t, 0, x, -2, 2);
    trial_input(t, 1, y, -1, 1);
    for (int i = 0; i < (int)COUNT_OF(ranges); i++) {
        trial_input(t, 3 + i, shape_vector(DTYPE_F32, x.dims[AXIS_C]), ranges[i][0], ranges[i][1]);
        trial_misalign(t, 3 + i);
    }
    trial_output(t, 0, x, (tolerance){LIMIT_SUM, 2});
    t->pass->valid = max_i64(x.dims[AXIS_N] - 1, 1);
    t->where.in_place = x.dims[AXIS_H] % 2;
    return OK;
}

static void try_pool(trial *t, const pool_case *c)
{
    kernel_kind kind = t->call.kind;
    tensor_shape x = trial_image(t, c->x), y = x;
    slide_window(t, &y, &c->window, c->ceil_mode);
    t->call.params.pool = (pool_params){c->window, c->ceil_mode};
    double taps = c->window.kernel[0] * c->window.kernel[1];
    status st = kind == KERNEL_MAX_POOL_BACKWARD ? make_taps(t, x, y) : OK;
    if (kind == KERNEL_MAX_POOL) {
        make_max_pool(t, x, y, c->special);
        if (c->gamma)
            trial_input(t, 1, shape_vector(DTYPE_F32, c->x.c), -1, 1);
    } else if (kind == KERNEL_NORM_POOL_BACKWARD) {
        st = make_norm_pool_backward(t, &c->window, x, y);
    } else {
        double typical = kind == KERNEL_MAX_POOL_BACKWARD ? 1 : 1 / sqrt(taps);
        trial_input(t, 0, kind == KERNEL_AVG_POOL ? x : y, -1, 1);
        trial_output(t, 0, kind == KERNEL_AVG_POOL ? y : x, (tolerance){LIMIT_SUM, typical});
    }
    trial_slice_all(t, c->around);
    if (st == OK)
        trial_run(t);
    else
        trial_conclude(t, st);
}

void cases_pool(bench *b)
{
    bool maximum = b->kind != KERNEL_AVG_POOL && b->kind != KERNEL_AVG_POOL_BACKWARD;
    FOR_EACH (c, pools) {
        bool exists = maximum ? c->window.kernel[0] <= MAX_POOL_MAX_KERNEL
                              : c->window.dilation[0] == 1 && !c->around.before && !c->gamma;
        trial t;
        if (exists && (!c->special || b->kind == KERNEL_MAX_POOL) && trial_begin(&t, b, c->size))
            try_pool(&t, c);
    }
}

void cases_lrn(bench *b)
{
    /* Alpha is far above the usual 1e-4, at which a wrong neighbour would hardly show. */
    static const struct {
        case_size size;
        extent x;
        lrn_params params;
    } cases[] = {
        {CASE_QUICK, {2, 3, 5, 16}, {5, 1, 0.75, 1, false}},
        {CASE_QUICK, {2, 3, 2, 7}, {4, 2, 0.6, 2, true}},
        {CASE_FULL, {1, 3, 2, 24}, {5, 1, 0.75, 1, true}},
        {CASE_FULL, {1, 2, 3, 3}, {9, 3, 0.75, 1, false}},
        {CASE_FULL, {3, 1, 1, 1}, {1, 1, 0.5, 1, false}},
        {CASE_FULL, {1, 3, 3, 12}, {2, 1, 1, 0.5, true}},
        {CASE_FULL, {2, 2, 3, 192}, {5, 1, 0.75, 1, false}},
        {CASE_FULL, {1, 9, 15, 32}, {4, 1, 0.75, 1, false}},
        {CASE_FULL, {1, 2, 2, 64}, {21, 4, 0.75, 1, true}},
        {CASE_FULL, {1, 1, 3, 1100}, {3, 1, 0.75, 1, false}},
        {CASE_LARGE, {3, 17, 13, 31}, {3, 1, 0.75, 1, false}},
        {CASE_LARGE, {2, 14, 14, 64}, {4, 1, 0.75, 1, true}},
    };
    FOR_EACH (c, cases) {
        trial t;
        if (!trial_begin(&t, b, c->size))
            continue;
        t.call.params.lrn = c->params;
        trial_note(&t, "size %d, beta %g%s", c->params.size, c->params.beta,
                   c->params.rectified ? ", rectified" : "");
        tensor_shape shape = trial_image(&t, c->x);
        trial_input(&t, 0, shape, -2, 2);
        if (b->kind == KERNEL_LRN_BACKWARD)
            trial_input(&t, 1, shape, -2, 2);
        trial_output(&t, 0, shape, (tolerance){LIMIT_FORMULA, 2});
        trial_run(&t);
    }
}

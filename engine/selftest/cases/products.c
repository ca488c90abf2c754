/* Convolutions and linear layers. */
#include "engine/selftest/cases/cases.h"
#include "kernels/work.h"

typedef struct {
    case_size size;
    extent x;
    int outputs, groups;
    window window;
    bool bias, relu;
    bool overflows; /* fp16 only: every result must be infinite, or loss scaling would not see it */
    margins around; /* a forward convolution's y is a slice, where the device takes that */
    /* The gradients' fusions, where the device takes them. A forward call has none. */
    bool adds, gates;
} product_case;

/* Few, since each takes the library some time to plan. */
static const product_case convolutions[] = {
    {CASE_QUICK, {2, 7, 6, 16}, 24, 1, SQUARE(3, 1, 1, 1), .bias = true, .relu = true},
    {CASE_QUICK, {2, 14, 11, 3}, 8, 1, SQUARE(7, 2, 3, 1), .bias = true},
    {CASE_FULL, {3, 8, 9, 1}, 6, 1, SQUARE(5, 1, 0, 1), .bias = true, .relu = true},
    {CASE_FULL, {2, 6, 8, 32}, 16, 1, SQUARE(1, 2, 0, 1), .bias = false},
    {CASE_FULL, {2, 9, 8, 12}, 18, 3, SQUARE(3, 3, 0, 1), .relu = true},
    {CASE_FULL, {2, 7, 7, 16}, 16, 16, SQUARE(3, 2, 1, 1), .bias = false},
    {CASE_FULL, {1, 9, 10, 5}, 7, 1, {{3, 2}, {1, 2}, {2, 0}, {2, 3}}, .bias = true},
    {CASE_FULL, {1, 1, 1, 20}, 4, 1, SQUARE(1, 1, 0, 1), .bias = true},
    {CASE_FULL, {2, 7, 6, 16}, 24, 1, SQUARE(3, 1, 1, 1), .overflows = true},
    {CASE_FULL,
     {2, 7, 6, 16},
     24,
     1,
     SQUARE(3, 1, 1, 1),
     .bias = true,
     .relu = true,
     .around = {8, 16}},
    {CASE_FULL, {2, 9, 8, 12}, 18, 3, SQUARE(3, 3, 0, 1), .relu = true, .around = {8, 3}},
    {CASE_FULL, {2, 7, 7, 16}, 16, 16, SQUARE(3, 2, 1, 1), .bias = true, .around = {8, 8}},
    {CASE_QUICK, {2, 7, 6, 16}, 24, 1, SQUARE(3, 1, 1, 1), .bias = true, .adds = true},
    {CASE_FULL, {2, 6, 8, 32}, 16, 1, SQUARE(1, 2, 0, 1), .adds = true},
    {CASE_FULL, {2, 7, 7, 16}, 16, 16, SQUARE(3, 2, 1, 1), .bias = true, .adds = true},
    {CASE_FULL, {2, 5, 7, 19}, 21, 1, SQUARE(1, 1, 0, 1), .adds = true, .gates = true},
    {CASE_FULL, {2, 11, 9, 17}, 16, 1, SQUARE(3, 1, 1, 1), .adds = true, .gates = true},
    {CASE_FULL, {2, 11, 9, 16}, 16, 1, SQUARE(3, 1, 1, 1), .gates = true},
    {CASE_LARGE, {4, 33, 31, 8}, 40, 1, SQUARE(1, 1, 0, 1), .bias = true},
    {CASE_LARGE, {2, 8, 8, 64}, 64, 1, SQUARE(3, 1, 1, 1), .bias = false},
    /* From about here an H100 gets the engines that it trains DetectNet with. */
    {CASE_HUGE, {4, 32, 32, 256}, 128, 1, SQUARE(1, 1, 0, 1), .bias = true, .relu = true},
    {CASE_HUGE, {4, 32, 32, 64}, 64, 1, SQUARE(3, 1, 1, 1), .bias = false},
    {CASE_HUGE, {4, 32, 32, 256}, 128, 1, SQUARE(1, 1, 0, 1), .bias = true, .adds = true},
    {CASE_HUGE,
     {4, 32, 32, 64},
     64,
     1,
     SQUARE(3, 1, 1, 1),
     .bias = true,
     .relu = true,
     .around = {64, 32}},
};

static const product_case linears[] = {
    {CASE_QUICK, {5, 2, 3, 7}, 10, .bias = true},
    {CASE_FULL, {16, 1, 1, 64}, 32, .bias = false},
    {CASE_FULL, {3, 1, 1, 40}, 1000, .bias = true},
    {CASE_FULL, {1, 1, 1, 1}, 3, .bias = true},
    {CASE_FULL, {7, 3, 1, 3}, 1, .bias = true},
    {CASE_FULL, {8, 1, 1, 16}, 8, .overflows = true},
    {CASE_QUICK, {5, 2, 3, 7}, 10, .bias = true, .adds = true},
    {CASE_LARGE, {130, 1, 1, 24}, 136, .bias = true},
    {CASE_LARGE, {4, 4, 4, 130}, 72, .bias = true},
};

/* For a sum of `terms` products of numbers within 1, which is typically within sqrt(terms). TF32
 * may cut 2^-10 off each factor. With a 16-bit result, a library may round partial sums, or the sum
 * before its bias; it gets two more roundings of that type. */
static tolerance product_tolerance(const bench *b, dtype result, int64_t terms)
{
    double limit = b->precision == PRECISION_TF32 ? 0x1p-9 : LIMIT_SUM;
    if (dtype_is_narrow(result))
        limit = ldexp(1, -narrow_format_of(result).fraction_bits);
    return (tolerance){limit, sqrt((double)terms)};
}

typedef struct {
    tensor_shape x, w, y;
} product_shapes;

static void make_operands(trial *t, const product_case *c, const product_shapes *s)
{
    const bench *b = t->bench;
    double low = c->overflows ? 300 : -1, high = c->overflows ? 400 : 1;
    int64_t rows = shape_count(&s->y) / c->outputs;
    if (b->kind == KERNEL_CONV || b->kind == KERNEL_LINEAR) {
        trial_input(t, 0, s->x, low, high);
        trial_input(t, 1, s->w, low, high);
        if (c->bias)
            trial_input(t, 2, shape_vector(b->storage, c->outputs), -1, 1);
        trial_output(t, 0, s->y, product_tolerance(b, b->storage, shape_sample_count(&s->w)));
    } else if (b->kind == KERNEL_CONV_DATA || b->kind == KERNEL_LINEAR_DATA) {
        int64_t terms =
            b->kind == KERNEL_CONV_DATA ? c->outputs / c->groups * shape_area(&s->w) : c->outputs;
        trial_input(t, 0, s->y, low, high);
        trial_input(t, 1, s->w, low, high);
        trial_output(t, 0, s->x, product_tolerance(b, b->storage, terms));
    } else {
        tensor_shape dw = s->w;
        dw.type = b->kind == KERNEL_LINEAR_WEIGHTS ? DTYPE_F32 : dw.type;
        trial_input(t, 0, s->y, low, high);
        trial_input(t, 1, s->x, low, high);
        trial_output(t, 0, dw, product_tolerance(b, dw.type, rows));
        if (c->bias)
            trial_output(t, 1, shape_vector(DTYPE_F32, c->outputs),
                         (tolerance){LIMIT_SUM, sqrt((double)rows)});
        return;
    }
    trial_misalign(t, 1);
    trial_misalign(t, 2);
}

/* The addend is a copy of what dx starts with, since each operand has an allocation of its own. */
static void ask_for_fusion(trial *t, const product_case *c)
{
    kernel_call *call = &t->call;
    const tensor *result = &call->out[0];
    if (call->kind == KERNEL_CONV_DATA && c->adds)
        memcpy(result->data, trial_input(t, 2, result->shape, -1, 1)->data,
               shape_bytes(&result->shape));
    if (call->kind == KERNEL_CONV_DATA && c->gates)
        trial_plant(trial_input(t, 3, result->shape, -1, 1), (const double[]){0, -0.0, NAN}, 3);
    if (call_filter(call) != result || !c->adds || dtype_is_narrow(result->shape.type))
        return;
    call->params.conv.adds = true;
    trial_fill(t, result, -1, 1);
    trial_fill(t, &call->out[1], -1, 1);
    t->where.offsets[SLOT_OUT] = t->where.offsets[SLOT_OUT + 1] = 64;
}

static void try_fused(trial *t)
{
    backend *be = t->bench->device;
    bool taken = false;
    status st =
        be->takes_fusion && call_is_fused(&t->call) ? be->takes_fusion(&taken, be, &t->call) : OK;
    if (st != OK)
        trial_conclude(t, st);
    else if (taken)
        trial_run(t);
}

static void try_dense(trial *t, const product_case *c)
{
    ask_for_fusion(t, c);
    if (c->adds || c->gates)
        try_fused(t);
    else
        trial_run(t);
}

static bool begin(trial *t, bench *b, const product_case *c)
{
    if (!trial_begin(t, b, c->size) || (c->overflows && b->precision != PRECISION_FP16))
        return false;
    t->call.params.conv =
        (conv_params){c->window, c->groups, c->relu, .tf32 = b->precision == PRECISION_TF32};
    /* Exact mode needs the library's choice of algorithm to repeat its bits. */
    t->where.replay = true;
    return true;
}

static void try_slice(trial *t, margins around)
{
    trial_slice(t, SLOT_OUT, around);
    kernel_call placed = t->call;
    placed.out[0].data = (char *)placed.out[0].data + t->where.offsets[SLOT_OUT];
    backend *be = t->bench->device;
    bool taken;
    status st = be->takes_slices(&taken, be, &placed);
    if (st != OK)
        trial_conclude(t, st);
    else if (taken)
        trial_run(t);
}

/* With inputs that bf16 holds, its products are exact, so fp32's tolerance stands. */
static void ask_for_bf16(trial *t)
{
    t->call.params.conv.bf16 = true;
    trial_note(t, "with products in bf16");
    for (const tensor *in = t->call.in; in < t->call.in + 2; in++)
        for (int64_t i = 0; i < shape_count(&in->shape); i++)
            element_set(in, i, round(element_get(in, i) * 256) / 256);
}

static void try_conv(bench *b, const product_case *c, bool bf16)
{
    trial t;
    if ((c->around.before && b->kind != KERNEL_CONV) || !begin(&t, b, c))
        return;
    const window *w = &c->window;
    extent filter = {c->outputs, w->kernel[0], w->kernel[1], c->x.c / c->groups};
    product_shapes s = {trial_image(&t, c->x), trial_image(&t, filter), trial_image(&t, c->x)};
    slide_window(&t, &s.y, w, false);
    s.y.dims[AXIS_C] = c->outputs;
    make_operands(&t, c, &s);
    if (bf16)
        ask_for_bf16(&t);
    if (c->around.before)
        try_slice(&t, c->around);
    else
        try_dense(&t, c);
}

void cases_conv(bench *b)
{
    FOR_EACH (c, convolutions) {
        try_conv(b, c, false);
        if (b->device->bf16_products)
            try_conv(b, c, true);
    }
}

void cases_linear(bench *b)
{
    FOR_EACH (c, linears) {
        trial t;
        if (!begin(&t, b, c))
            continue;
        product_shapes s = {trial_image(&t, c->x),
                            trial_image(&t, (extent){c->outputs, c->x.h, c->x.w, c->x.c}),
                            trial_image(&t, (extent){c->x.n, 1, 1, c->outputs})};
        make_operands(&t, c, &s);
        try_dense(&t, c);
    }
}

/* In place or with slices, from y or from its mask, in one block or in many. */
void cases_relu_with_bias(bench *b)
{
    static const struct {
        case_size size;
        extent dy;
        margins around;
        bool masked;
    } cases[] = {
        {CASE_QUICK, {2, 3, 5, 40}, {0, 0}, false},   {CASE_QUICK, {2, 3, 5, 24}, {8, 16}, true},
        {CASE_FULL, {2, 3, 2, 43}, {0, 0}, true},     {CASE_FULL, {2, 3, 2, 16}, {3, 5}, false},
        {CASE_LARGE, {2, 37, 31, 40}, {8, 8}, false}, {CASE_LARGE, {2, 37, 31, 12}, {0, 0}, true},
    };
    FOR_EACH (c, cases) {
        trial t;
        if (!trial_begin(&t, b, c->size))
            continue;
        tensor_shape shape = trial_image(&t, c->dy);
        t.call.params.activation = ACTIVATION_RELU;
        trial_input(&t, 0, shape, -1, 1);
        if (c->masked)
            trial_input(&t, 1, shape_mask(shape), 0, 256);
        else
            trial_plant(trial_input(&t, 1, shape, -1, 1), (const double[]){0, -0.0, NAN}, 3);
        trial_output(&t, 0, shape, EXACT);
        trial_output(&t, 1, shape_vector(DTYPE_F32, c->dy.c),
                     (tolerance){LIMIT_SUM, sqrt(c->dy.n * c->dy.h * c->dy.w)});
        t.where.in_place = t.where.replay = true;
        trial_slice_all(&t, c->around);
        if (c->around.before)
            trial_slice(&t, SLOT_OUT, (margins){16, 8});
        try_fused(&t);
    }
}

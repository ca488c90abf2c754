/* Kernels with little or no summing. */
#include "engine/selftest/cases/cases.h"

typedef struct {
    case_size size;
    extent x;
} image_case;

/* With and without whole 16-byte groups in a pixel, in a sample and in the tensor. */
static const image_case images[] = {
    {CASE_QUICK, {3, 5, 4, 16}},    {CASE_QUICK, {3, 13, 11, 17}}, {CASE_FULL, {3, 5, 7, 3}},
    {CASE_FULL, {2, 3, 3, 12}},     {CASE_FULL, {4, 3, 1, 6}},     {CASE_FULL, {1, 1, 1, 1}},
    {CASE_FULL, {2, 1, 1, 1000}},   {CASE_FULL, {2, 23, 19, 8}},   {CASE_LARGE, {2, 97, 89, 17}},
    {CASE_LARGE, {3, 19, 17, 104}},
};

/* Large cases run in their first variant alone. */
static bool begin_variant(trial *t, bench *b, const image_case *c, int variant)
{
    return (variant == 0 || c->size != CASE_LARGE) && trial_begin(t, b, c->size);
}

void cases_normalize(bench *b)
{
    static const image_case cases[] = {
        {CASE_QUICK, {3, 8, 6, 3}},  {CASE_QUICK, {3, 5, 7, 1}}, {CASE_FULL, {4, 7, 5, 3}},
        {CASE_FULL, {2, 28, 28, 1}}, {CASE_FULL, {1, 1, 1, 3}},  {CASE_LARGE, {3, 97, 89, 3}},
    };
    FOR_EACH (c, cases)
        for (int variant = 0; variant < 2; variant++) {
            trial t;
            if (!begin_variant(&t, b, c, variant))
                continue;
            t.call.params.normalize = (normalize_params){{123.7F, 90.5F, 30}, {58.4F, 70, 99.1F}};
            trial_input(&t, 0, shape_image(DTYPE_U8, c->x.n, c->x.h, c->x.w, c->x.c), 0, 256);
            t.pass->valid = variant ? c->x.n : max_i64(c->x.n - 1, 1);
            trial_output(&t, 0, trial_image(&t, c->x), (tolerance){LIMIT_FORMULA, 1});
            trial_run(&t);
        }
    cases_mean_image(b);
}

void cases_convert(bench *b)
{
    /* Ties in both types, fp16's largest number and its first overflow, and its smallest. */
    static const double specials[] = {1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11, 1 + 0x3p-11,
                                      65519,      65520,      -1e30,       0x1p-25,
                                      0x3p-25,    INFINITY,   NAN};
    if (!dtype_is_narrow(b->storage)) {
        outcome_note(b->cell, "only 16-bit precisions convert");
        return;
    }
    FOR_EACH (c, images)
        for (int widens = 0; widens < 2; widens++) {
            trial t;
            if (!begin_variant(&t, b, c, widens))
                continue;
            tensor_shape narrow = trial_image(&t, c->x), wide = narrow;
            wide.type = DTYPE_F32;
            const tensor *x = trial_input(&t, 0, widens ? narrow : wide, -1, 1);
            for (int64_t i = 0; i < shape_count(&wide); i++)
                element_set(x, i, ldexp(element_get(x, i), (int)(i % 43) - 26));
            trial_plant(x, specials, COUNT_OF(specials));
            trial_output(&t, 0, widens ? wide : narrow, EXACT);
            trial_run(&t);
        }
}

static void make_activation(trial *t, tensor_shape shape, activation_kind kind)
{
    /* The first five are for all; the others have no finite or no certain result but in a ReLU. */
    static const double specials[] = {NAN, 0, -0.0, 100, -100, INFINITY, -INFINITY};
    bool relu = kind == ACTIVATION_RELU, backward = t->call.kind == KERNEL_ACTIVATION_BACKWARD;
    t->call.params.activation = kind;
    trial_note(t, "%s", activation_word(kind));
    if (backward)
        trial_input(t, 0, shape, -1, 1);
    if (backward && kind == ACTIVATION_SIGMOID)
        trial_input(t, 1, shape, 0, 1);
    else
        trial_plant(trial_input(t, backward, shape, -6, 6), specials, relu ? 7 : 5);
    /* SiLU's slope has x (1 - sigmoid x), which magnifies the sigmoid's rounding by up to 6. */
    trial_output(t, 0, shape, relu ? EXACT : (tolerance){LIMIT_FORMULA, backward ? 2 : 0.25});
}

/* The first is aligned, and the next three are not: by their start, their pitch or their channels.
 * Twelve channels end inside a mask's byte. */
static const struct {
    case_size size;
    extent x;
    margins around;
} slices[] = {
    {CASE_QUICK, {2, 3, 5, 40}, {8, 16}}, {CASE_QUICK, {2, 3, 2, 16}, {3, 5}},
    {CASE_FULL, {2, 3, 2, 16}, {8, 3}},   {CASE_FULL, {2, 3, 2, 43}, {0, 5}},
    {CASE_FULL, {2, 3, 2, 12}, {4, 0}},   {CASE_LARGE, {2, 17, 13, 40}, {8, 0}},
};

static void try_masked_backward(trial *t, extent size, margins around, bool in_place)
{
    tensor_shape shape = trial_image(t, size);
    t->call.params.activation = ACTIVATION_RELU;
    trial_plant(trial_input(t, 0, shape, -1, 1), (const double[]){NAN, INFINITY, NAN, -0.0}, 4);
    const tensor *mask = trial_input(t, 1, shape_mask(shape), 0, 256);
    int64_t bytes = tensor_pitch(mask), last_bits = size.c - (bytes - 1) * 8;
    for (int64_t i = bytes - 1; i < shape_count(&mask->shape); i += bytes)
        ((uint8_t *)mask->data)[i] &= (1U << last_bits) - 1;
    trial_output(t, 0, shape, EXACT);
    t->where.in_place = in_place;
    trial_slice_all(t, around);
    trial_run(t);
}

static void try_mask(trial *t, extent size, margins around)
{
    static const double specials[] = {NAN, 0, -0.0, 0x1p-24, INFINITY, -INFINITY};
    tensor_shape shape = trial_image(t, size);
    trial_plant(trial_input(t, 0, shape, -1, 1), specials, COUNT_OF(specials));
    trial_output(t, 0, shape_mask(shape), EXACT);
    trial_slice_all(t, around);
    trial_run(t);
}

void cases_relu_mask(bench *b)
{
    trial t;
    FOR_EACH (c, images)
        if (trial_begin(&t, b, c->size))
            try_mask(&t, c->x, (margins){0});
    FOR_EACH (c, slices)
        if (trial_begin(&t, b, c->size))
            try_mask(&t, c->x, c->around);
}

static void cases_masked_backward(bench *b)
{
    trial t;
    FOR_EACH (c, images)
        if (trial_begin(&t, b, c->size))
            try_masked_backward(&t, c->x, (margins){0}, (c - images) % 2);
    FOR_EACH (c, slices)
        if (trial_begin(&t, b, c->size))
            try_masked_backward(&t, c->x, c->around, false);
}

void cases_activation(bench *b)
{
    FOR_EACH (c, images)
        for (int variant = 0; variant < 6; variant++) {
            trial t;
            if (!begin_variant(&t, b, c, variant))
                continue;
            make_activation(&t, trial_image(&t, c->x), (activation_kind)(variant / 2));
            t.where.in_place = variant % 2 == 0;
            trial_run(&t);
        }
    FOR_EACH (c, slices) {
        trial t;
        if (!trial_begin(&t, b, c->size))
            continue;
        make_activation(&t, trial_image(&t, c->x), (activation_kind)((c - slices) % 3));
        trial_slice_all(&t, c->around);
        trial_run(&t);
    }
    if (b->kind == KERNEL_ACTIVATION_BACKWARD) {
        cases_masked_backward(b);
        cases_relu_with_bias(b);
    }
}

void cases_dropout(bench *b)
{
    FOR_EACH (c, images)
        for (int variant = 0; variant < 3; variant++) {
            trial t;
            if (!begin_variant(&t, b, c, variant))
                continue;
            t.call.params.dropout = (dropout_params){
                .rate = variant == 1 ? 0.9 : 0.3, .key = b->key, .whole_samples = variant == 2};
            t.pass->first_sample = variant ? 7 : INT64_C(0x123456789);
            t.where.in_place = variant == 0;
            trial_input(&t, 0, trial_image(&t, c->x), 0.5, 2);
            trial_output(&t, 0, trial_image(&t, c->x), (tolerance){LIMIT_FORMULA, 0});
            trial_run(&t);
        }
}

/* Exact, because fp32 has over twice the digits of a 16-bit type: rounding twice changes nothing.
 */
void cases_binary(bench *b)
{
    FOR_EACH (c, images)
        for (int variant = 0; variant < 4; variant++) {
            trial t;
            if (!begin_variant(&t, b, c, variant))
                continue;
            extent other = variant < 2 ? (extent){c->x.n, 1, 1, c->x.c} : c->x;
            /* In fp16 some of the last variant's results overflow. */
            double reach = variant < 3 ? 2 : b->kind == KERNEL_ADD ? 60000 : 400;
            t.where.in_place = variant % 2 == 0;
            trial_input(&t, 0, trial_image(&t, c->x), -reach, reach);
            trial_input(&t, 1, trial_image(&t, other), -reach, reach);
            /* A kernel may not take 16-byte alignment for granted. */
            t.where.offsets[1] = c == images && variant % 2 ? 4 : 0;
            trial_output(&t, 0, trial_image(&t, c->x), EXACT);
            trial_run(&t);
        }
}

void cases_spatial_sum(bench *b)
{
    FOR_EACH (c, images)
        for (int variant = 0; variant < 2; variant++) {
            trial t;
            if (!begin_variant(&t, b, c, variant))
                continue;
            for (int i = 0; i < 2 - variant; i++)
                trial_input(&t, i, trial_image(&t, c->x), -1, 1);
            trial_output(&t, 0, trial_image(&t, (extent){c->x.n, 1, 1, c->x.c}),
                         (tolerance){LIMIT_SUM, sqrt(c->x.h * c->x.w)});
            trial_run(&t);
        }
}

void cases_copy_channels(bench *b)
{
    /* After the first, each of the five numbers in turn is the only one that is no multiple of 8.
     */
    static const struct {
        case_size size;
        extent x;
        int y_channels;
        copy_params range;
    } cases[] = {
        {CASE_QUICK, {2, 3, 5, 24}, 40, {8, 16, 16}},  {CASE_QUICK, {2, 3, 5, 27}, 40, {8, 16, 16}},
        {CASE_FULL, {2, 3, 5, 24}, 36, {8, 16, 16}},   {CASE_FULL, {2, 3, 5, 24}, 40, {2, 16, 16}},
        {CASE_FULL, {2, 3, 5, 24}, 40, {8, 5, 16}},    {CASE_FULL, {2, 3, 5, 24}, 40, {8, 16, 14}},
        {CASE_FULL, {1, 1, 1, 1}, 3, {0, 2, 1}},       {CASE_FULL, {3, 2, 2, 7}, 4, {3, 0, 4}},
        {CASE_LARGE, {3, 29, 23, 31}, 33, {1, 3, 29}},
    };
    FOR_EACH (c, cases) {
        trial t;
        if (!trial_begin(&t, b, c->size))
            continue;
        t.call.params.copy = c->range;
        trial_note(&t, "%d channels from %d to %d", (int)c->range.count, (int)c->range.from,
                   (int)c->range.to);
        trial_input(&t, 0, trial_image(&t, c->x), 1, 9);
        extent y = {c->x.n, c->x.h, c->x.w, c->y_channels};
        trial_fill(&t, trial_output(&t, 0, trial_image(&t, y), EXACT), -9, -1);
        trial_run(&t);
    }
}

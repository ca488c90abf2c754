/* BatchNorm. */
#include "engine/selftest/cases/cases.h"

/* Far above the usual, so that leaving it out shows. */
#define EPS 0.01

/* Each channel's values are within 1 of a centre that is within 1 of `mean`. */
typedef struct {
    case_size size;
    extent x;
    int valid;
    double mean;
    margins around; /* of the operands that may be slices */
} norm_case;

static const norm_case cases[] = {
    {CASE_QUICK, {3, 5, 4, 16}, 2, .mean = 0},
    {CASE_QUICK, {2, 9, 7, 17}, 2, .mean = 0},
    {CASE_FULL, {70, 1, 1, 8}, 67, .mean = 0},
    {CASE_FULL, {2, 5, 7, 3}, 2, .mean = 0},
    {CASE_FULL, {3, 7, 7, 104}, 2, .mean = 0},
    {CASE_LARGE, {3, 12, 13, 136}, 2, .mean = 0},
    {CASE_FULL, {4, 3, 3, 12}, 3, .mean = 0},
    {CASE_FULL, {1, 1, 1, 8}, 1, .mean = 0},
    {CASE_FULL, {3, 1, 1, 5}, 1, .mean = 0},
    {CASE_FULL, {3, 1, 2, 520}, 3, .mean = 0},
    {CASE_FULL, {2, 2, 1, 301}, 1, .mean = 0},
    {CASE_FULL, {5, 13, 11, 1}, 4, .mean = 0},
    {CASE_FULL, {4, 19, 17, 8}, 1, .mean = 0},
    {CASE_FULL, {3, 9, 11, 8}, 3, .mean = 1000},
    {CASE_FULL, {3, 21, 23, 3}, 2, .mean = -1000},
    {CASE_LARGE, {4, 71, 67, 17}, 3, .mean = 0},
    {CASE_LARGE, {2, 28, 28, 64}, 2, .mean = 0},
    {CASE_QUICK, {3, 3, 2, 16}, 2, .around = {8, 16}},
    {CASE_FULL, {3, 2, 2, 8}, 2, .around = {8, 3}},
    {CASE_LARGE, {3, 7, 5, 261}, 2, .around = {3, 2}},
};

/* bf16 cannot hold a spread of 1 around 1,000. */
static double mean_of(const trial *t, const norm_case *c)
{
    return t->bench->storage == DTYPE_BF16 ? c->mean / 32 : c->mean;
}

static void make_x(trial *t, int index, const norm_case *c, const tensor *centres)
{
    const tensor *x = trial_input(t, index, trial_image(t, c->x), 0, 0);
    for (int64_t i = 0, count = shape_count(&x->shape); i < count; i++)
        element_set(x, i, element_get(centres, i % c->x.c) + trial_draw(t, -1, 1));
    t->pass->valid = c->valid;
}

void cases_norm_statistics(bench *b)
{
    FOR_EACH (c, cases) {
        trial t;
        if (c->around.before || !trial_begin(&t, b, c->size))
            continue;
        tensor_shape vector = shape_vector(DTYPE_F32, c->x.c);
        tensor centres = {.data = bench_take(b, shape_bytes(&vector)), .shape = vector};
        double mean = mean_of(&t, c);
        trial_fill(&t, &centres, mean - 1, mean + 1);
        make_x(&t, 0, c, &centres);
        /* Partial means in fp32 are off by 2^-24 of the mean, and pass that on to the variance.
         * Subtracting the squared mean from the mean square would be off by its square. */
        tolerance spread = {LIMIT_SUM, 1 + fabs(mean) / 50};
        trial_output(&t, 0, vector, (tolerance){LIMIT_FORMULA, 1});
        trial_output(&t, 1, vector, spread);
        trial_output(&t, 2, shape_vector(DTYPE_F32, 2 * c->x.c + 2), spread);
        trial_run(&t);
    }
}

typedef struct {
    activation_kind activation;
    bool activates;
    bool addend, in_place;
    bool averages;           /* for the forward pass */
    bool frozen, without_dx; /* for the backward pass */
} norm_variant;

/* Large cases and large means take the first few. */
static const norm_variant variants[] = {
    {ACTIVATION_RELU, true, .addend = true, .in_place = true},
    {.activates = false, .in_place = false},
    {ACTIVATION_RELU, true, .averages = true, .frozen = true},
    {ACTIVATION_SILU, true, .addend = true},
    {ACTIVATION_SIGMOID, true, .addend = true, .without_dx = true},
    {ACTIVATION_SILU, true, .in_place = true, .averages = true},
    {ACTIVATION_SIGMOID, true, .frozen = true, .in_place = true},
    {.activates = false, .addend = true, .without_dx = true},
    {.activates = false, .averages = true, .frozen = true, .without_dx = true},
};

/* x, gamma, beta, mean, variance and addend, from in[first] on. */
static void make_inputs(trial *t, int first, const norm_case *c, bool addend)
{
    tensor_shape vector = shape_vector(DTYPE_F32, c->x.c);
    double mean = mean_of(t, c);
    trial_input(t, first + 1, vector, -1.5, 1.5);
    trial_input(t, first + 2, vector, -0.5, 0.5);
    make_x(t, first, c, trial_input(t, first + 3, vector, mean - 1, mean + 1));
    trial_input(t, first + 4, vector, 0.25, 1);
    for (int i = 1; i <= 4; i++)
        trial_misalign(t, first + i);
    if (addend)
        trial_input(t, first + 5, trial_image(t, c->x), -1, 1);
}

/* Zero in padding, and beside a ReLU's kink, where the last bit would decide the mask. */
static void silence_gradient(const trial *t, const norm_case *c, bool kinked)
{
    const tensor *in = t->call.in;
    int64_t end = c->valid * shape_sample_count(&in->shape);
    for (int64_t i = 0, count = shape_count(&in->shape); i < count; i++) {
        int64_t ch = i % c->x.c;
        double gain = element_get(&in[2], ch) / sqrt(element_get(&in[5], ch) + EPS);
        double sum =
            gain * (element_get(&in[1], i) - element_get(&in[4], ch)) + element_get(&in[3], ch);
        if (i >= end || (kinked && fabs(sum) < 0.01))
            element_set(&in[0], i, 0);
    }
}

/* It has nothing to do with x, so only a kernel that goes by y alone agrees. */
static void make_relu_output(const tensor *y)
{
    for (int64_t i = 0, count = shape_count(&y->shape); i < count; i++)
        element_set(y, i, fmax(element_get(y, i), 0));
    element_set(y, 1, NAN);
}

static void make_backward(trial *t, const norm_case *c, const norm_variant *v, double typical)
{
    tensor_shape image = trial_image(t, c->x), vector = shape_vector(DTYPE_F32, c->x.c);
    bool addend = v->addend && v->activates;
    trial_input(t, 0, image, -0.5, 1);
    make_inputs(t, 1, c, addend);
    bool relu = v->activates && v->activation == ACTIVATION_RELU;
    silence_gradient(t, c, relu && !addend);
    if (relu && addend)
        make_relu_output(&t->call.in[6]);
    if (!v->without_dx)
        trial_output(t, 0, image, (tolerance){LIMIT_SUM, typical});
    for (int i = 1; i <= 2; i++)
        trial_output(t, i, vector, (tolerance){LIMIT_SUM, 2 * sqrt(c->valid * c->x.h * c->x.w)});
    if (addend)
        trial_output(t, 3, image, (tolerance){LIMIT_FORMULA, typical});
}

static void set_variant(trial *t, const norm_case *c, const norm_variant *v)
{
    t->call.params.norm = (norm_params){.eps = EPS,
                                        .momentum = 0.1,
                                        .activates = v->activates,
                                        .activation = v->activation,
                                        .frozen = v->frozen};
    trial_note(t, "%s%s, mean %g", v->activates ? activation_word(v->activation) : "linear",
               v->frozen ? ", frozen" : "", mean_of(t, c));
    t->where.in_place = v->in_place;
}

static tensor_shape per_sample(const trial *t, const norm_case *c)
{
    return trial_image(t, (extent){c->x.n, 1, 1, c->x.c});
}

void cases_norm(bench *b)
{
    FOR_EACH (c, cases) {
        size_t count = c->size == CASE_LARGE ? 1 : c->mean != 0 ? 3 : COUNT_OF(variants);
        for (const norm_variant *v = variants; v < variants + count; v++) {
            trial t;
            if (!trial_begin(&t, b, c->size))
                continue;
            set_variant(&t, c, v);
            /* A kernel may not take 16-byte alignment for granted. */
            t.where.offsets[0] = c == cases && v == variants + 1 ? 4 : 0;
            /* The gain is up to 3, and a kernel may fold the mean times that into its shift. */
            double typical = 2 + fabs(mean_of(&t, c)) / 2;
            if (b->kind == KERNEL_NORM_BACKWARD) {
                make_backward(&t, c, v, typical);
            } else {
                make_inputs(&t, 0, c, v->addend);
                element_set(&t.call.in[0], 1, NAN);
                trial_output(&t, 0, t.call.in[0].shape, (tolerance){LIMIT_FORMULA, typical});
                if (v->averages)
                    trial_output(&t, 1, per_sample(&t, c), (tolerance){LIMIT_SUM, typical});
            }
            trial_slice_all(&t, c->around);
            trial_run(&t);
        }
    }
}

/* A kink cannot be silenced in sums of slopes. With a mean near 0, one value in some millions is
 * near enough to it for rounding to matter. */
static void make_excited(trial *t, const norm_case *c, const norm_variant *v)
{
    tensor_shape image = trial_image(t, c->x), vector = shape_vector(DTYPE_F32, c->x.c);
    tensor_shape sums = shape_image(DTYPE_F32, c->x.n, 1, EXCITE_SUM_COUNT, c->x.c);
    trial_input(t, 0, image, -0.5, 1);
    make_inputs(t, 1, c, false);
    if (t->call.kind == KERNEL_EXCITE_BACKWARD) {
        tolerance allowed = {LIMIT_SUM, 2 * sqrt(c->x.h * c->x.w)};
        t->where.in_place = false;
        trial_output(t, 0, per_sample(t, c), allowed);
        trial_output(t, 1, sums, allowed);
        return;
    }
    trial_input(t, 6, per_sample(t, c), -1, 1);
    trial_input(t, 7, sums, -2, 2);
    if (!v->addend)
        trial_input(t, 8, per_sample(t, c), -3, 3);
    if (!v->without_dx)
        trial_output(t, 0, image, (tolerance){LIMIT_SUM, 2});
    for (int i = 1; i <= 2; i++)
        trial_output(t, i, vector, (tolerance){LIMIT_SUM, 2 * sqrt(c->valid)});
}

/* A variant with an addend stands for one without the averages' gradient. */
void cases_excite(bench *b)
{
    FOR_EACH (c, cases)
        FOR_EACH (v, variants) {
            trial t;
            bool usual = v->activation == ACTIVATION_SILU && v->averages;
            if (c->mean != 0 || c->around.before || (c->size != CASE_QUICK && !usual) ||
                !trial_begin(&t, b, c->size))
                continue;
            set_variant(&t, c, v);
            make_excited(&t, c, v);
            trial_run(&t);
        }
}

void cases_norm_running(bench *b)
{
    static const struct {
        case_size size;
        int channels;
        double mean_weight, variance_weight;
        step_fate fate;
        bool debiased;
    } steps[] = {
        {CASE_QUICK, 19, 2.5, 1.5, STEP_APPLIES, false},
        {CASE_FULL, 1, 0.25, 0, STEP_APPLIES, false},
        {CASE_FULL, 1100, 3, 3, STEP_APPLIES, true},
        {CASE_FULL, 8, 0, 0, STEP_APPLIES, false},
        {CASE_FULL, 8, 1, 1, STEP_SKIPPED, true},
        {CASE_FULL, 8, 1, 1, STEP_HALTED, false},
        {CASE_QUICK, 3, 1, 1, STEP_APPLIES, true},
    };
    FOR_EACH (c, steps)
        FOR_EACH (type, sum_types) {
            trial t;
            if (!trial_begin(&t, b, c->size))
                continue;
            t.call.params.norm =
                (norm_params){.eps = EPS, .momentum = 0.3, .debiased = c->debiased};
            int64_t end = 2 * (int64_t)c->channels;
            const tensor *moments = trial_input(&t, 0, shape_vector(*type, end + 2), 0, 2);
            element_set(moments, end, c->mean_weight);
            element_set(moments, end + 1, c->variance_weight);
            step_state state = step_with_fate(c->fate);
            trial_struct(&t, &t.call.in[1], &state, sizeof state);
            tolerance allowed = c->fate == STEP_APPLIES ? (tolerance){LIMIT_FORMULA, 1} : EXACT;
            for (int i = 0; i < 2; i++) {
                trial_fill(&t, trial_output(&t, i, shape_vector(DTYPE_F32, c->channels), allowed),
                           i - 1, 1);
                trial_misalign(&t, SLOT_OUT + i);
            }
            if (c->debiased)
                trial_fill(&t, trial_output(&t, 2, shape_vector(DTYPE_F32, 1), allowed), 0, 3);
            trial_run(&t);
        }
}

/* Nodes that share kernels: which are grouped, their gradients, and that a plan of them gives the
 * unfused sums, whatever it recomputes. */
#include "base/rng.h"
#include "tests/ops/harness.h"

#include <stdlib.h>
#include <string.h>

enum { LINEAR = -1 };

typedef struct {
    int activation; /* an activation_kind, or LINEAR */
    bool frozen;
    bool constant_x; /* its gradient is not wanted */
    window window;
    enum { USUAL, READ_AGAIN, NO_PRODUCT, NO_AVERAGE, JOINED, WITH_ADDEND } twist;
} variant;

static const variant *being_built;

static tensor_id apply(graph *g, const op *kind, kernel_params params, tensor_id a, tensor_id b)
{
    return graph_add(g, (graph_node){.op = kind,
                                     .name = "node",
                                     .params = params,
                                     .channels = (int)graph_shape(g, a).dims[AXIS_C],
                                     .inputs = {a, b}});
}

static tensor_id activate(graph *g, tensor_id x, int kind)
{
    return kind == LINEAR ? x : apply(g, &op_activation, (kernel_params){.activation = kind}, x, 0);
}

static tensor_id conv(graph *g, tensor_id x)
{
    return apply(g, &op_conv, (kernel_params){.conv = {window_square(1, 1, 0, 1), .groups = 1}}, x,
                 0);
}

static tensor_id norm(graph *g, tensor_id x)
{
    const variant *v = being_built;
    g->tensors[x].lr_mult = !v->constant_x;
    tensor_id y =
        apply(g, &op_batch_norm, (kernel_params){.norm = {.eps = 1e-5, .frozen = v->frozen}}, x, 0);
    y = v->twist == WITH_ADDEND ? apply(g, &op_add, (kernel_params){0}, y, x) : y;
    return activate(g, y, v->activation);
}

static tensor_id twist_result(graph *g, tensor_id inner, tensor_id y)
{
    if (being_built->twist == READ_AGAIN)
        g->outputs[g->output_count++] = inner;
    return y;
}

static tensor_id pool(graph *g, tensor_id x)
{
    tensor_id y =
        apply(g, &op_max_pool, (kernel_params){.pool = {being_built->window, true}}, x, 0);
    if (being_built->twist == JOINED) {
        tensor_shape shape = graph_shape(g, y);
        tensor_id other = graph_add_tensor(g, "other", "", ROLE_PARAMETER, shape);
        return apply(g, &op_concat, (kernel_params){0}, other, y);
    }
    return twist_result(g, x, y);
}

static tensor_id norm_pool(graph *g, const tensor_id *inputs)
{
    return pool(g, norm(g, inputs[0]));
}

static tensor_id conv_pool(graph *g, const tensor_id *inputs)
{
    return pool(g, activate(g, conv(g, inputs[0]), ACTIVATION_RELU));
}

static tensor_id conv_lrn(graph *g, const tensor_id *inputs)
{
    tensor_id x = activate(g, conv(g, inputs[0]), ACTIVATION_RELU);
    return twist_result(g, x,
                        apply(g, &op_lrn, (kernel_params){.lrn = {5, 1.7, 0.75, .k = 1}}, x, 0));
}

/* A twist leaves the product or the average with no way to the loss. */
static tensor_id excite(graph *g, const tensor_id *inputs)
{
    tensor_id y = norm(g, inputs[0]);
    tensor_shape shape = graph_shape(g, y);
    window whole = {{(int)shape.dims[AXIS_H], (int)shape.dims[AXIS_W]}, {1, 1}, {0, 0}, {1, 1}};
    tensor_id average = apply(g, &op_avg_pool, (kernel_params){.pool.window = whole}, y, 0);
    tensor_id factors = being_built->twist == NO_AVERAGE
                            ? inputs[1]
                            : activate(g, conv(g, average), ACTIVATION_SIGMOID);
    tensor_id z = apply(g, &op_mul, (kernel_params){0}, factors, y);
    return being_built->twist == NO_PRODUCT ? factors : twist_result(g, y, z);
}

/* Long enough for recomputation to cut it. */
static tensor_id chain(graph *g, const tensor_id *inputs)
{
    tensor_id x = inputs[0];
    for (int i = 0; i < 2; i++) {
        x = conv(g, x);
        x = conv(g, excite(g, (tensor_id[]){x, 0}));
        x = norm_pool(g, &x);
        x = conv_lrn(g, &x);
    }
    return conv_pool(g, &x);
}

typedef tensor_id builder(graph *g, const tensor_id *inputs);

static op_case case_of(builder *build, size4 size)
{
    op_case c = {.inputs = {size}, .build = build};
    if (being_built->twist == NO_AVERAGE)
        c.inputs[1] = (size4){size.n, 1, 1, size.c};
    return c;
}

static int grouped_nodes(op_case c)
{
    fixture f;
    fixture_open(&f, &c, DTYPE_F32, (optimizer_rule){0}, false);
    int count = 0;
    for (int i = 0; i < f.graph->node_count; i++)
        count += f.graph->nodes[i].group != GROUP_NONE;
    fixture_close(&f);
    return count;
}

static void check(builder *build, variant v, int grouped)
{
    being_built = &v;
    op_case c = case_of(build, (size4){3, 4, 5, 5});
    assert_int_equal(grouped_nodes(c), grouped);
    if (grouped)
        check_op(c);
    being_built = NULL;
}

static void batch_norm_with_a_pool(void **state)
{
    (void)state;
    const window halves = window_square(2, 2, 0, 1), stem = window_square(3, 2, 1, 1);
    check(norm_pool, (variant){ACTIVATION_RELU, .window = halves}, 2);
    check(norm_pool, (variant){ACTIVATION_RELU, .window = stem, .twist = JOINED}, 2);
    check(norm_pool, (variant){ACTIVATION_SIGMOID, .frozen = true, .window = stem}, 2);
    check(norm_pool, (variant){LINEAR, .window = window_square(2, 3, 0, 2)}, 2);
    check(norm_pool, (variant){ACTIVATION_RELU, .constant_x = true, .window = stem}, 2);
    check(norm_pool, (variant){ACTIVATION_SILU, .window = halves}, 0);
    check(norm_pool, (variant){ACTIVATION_RELU, .window = window_square(3, 1, 1, 1)}, 0);
    check(norm_pool, (variant){ACTIVATION_RELU, .window = halves, .twist = READ_AGAIN}, 0);
    check(norm_pool, (variant){ACTIVATION_RELU, .window = halves, .twist = WITH_ADDEND}, 0);
}

static void squeeze_and_excitation(void **state)
{
    (void)state;
    for (int kind = LINEAR; kind <= ACTIVATION_SIGMOID; kind++)
        check(excite, (variant){kind, .frozen = kind == ACTIVATION_RELU}, 3);
    check(excite, (variant){ACTIVATION_SILU, .constant_x = true}, 3);
    check(excite, (variant){ACTIVATION_SILU, .twist = NO_PRODUCT}, 3);
    check(excite, (variant){ACTIVATION_SILU, .twist = NO_AVERAGE}, 3);
    check(excite, (variant){ACTIVATION_SILU, .twist = READ_AGAIN}, 0);
    check(excite, (variant){ACTIVATION_SILU, .twist = WITH_ADDEND}, 0);
}

static void a_relus_gradient_in_its_reader(void **state)
{
    (void)state;
    const window stem = window_square(3, 2, 1, 1);
    check(conv_pool, (variant){.window = stem}, 2);
    check(conv_lrn, (variant){0}, 2);
    check(conv_pool, (variant){.window = stem, .twist = READ_AGAIN}, 0);
    check(conv_lrn, (variant){.twist = READ_AGAIN}, 0);
}

static void large(void **state)
{
    (void)state;
    being_built = &(variant){ACTIVATION_RELU, .window = window_square(3, 2, 1, 1)};
    check_kernels(case_of(norm_pool, (size4){3, 15, 14, 43}));
    being_built = &(variant){ACTIVATION_SILU, .twist = NO_AVERAGE};
    check_kernels(case_of(excite, (size4){3, 19, 17, 27}));
    check_kernels(case_of(excite, (size4){2, 2, 1, 1301}));
    being_built = NULL;
}

/* The lane's sums after a short pass, which the caller frees. */
static double *sums_of(int64_t *count, op_case c, recompute_level level, int *repeats)
{
    fixture f;
    c.recompute = level;
    fixture_open(&f, &c, DTYPE_F64, (optimizer_rule){0}, false);
    fixture_set_valid(&f, c.inputs[0].n - 1);
    const code *pass = &f.plan->programs[PROGRAM_PASS];
    for (int i = 0; i < pass->count; i++) {
        kernel_call call = fixture_call(&f, PROGRAM_PASS, i);
        *repeats += pass->instructions[i].origin.backward && call.kind == KERNEL_NORM &&
                    tensor_present(&call.out[1]);
        fixture_run(&f, &f.reference, &call, 1);
    }
    *count = f.plan->layout.sum_count;
    double *sums = calloc((size_t)*count, sizeof *sums);
    require(sums);
    memcpy(sums, f.bases[SPACE_LANE] + f.plan->layout.sums_at, (size_t)*count * sizeof *sums);
    fixture_close(&f);
    return sums;
}

static void groups_give_the_unfused_sums(void **state)
{
    (void)state;
    int repeats = 0;
    for (uint32_t seed = 0; seed < 6; seed++) {
        int draw = (int)(rng_bits(17, seed) % 1024);
        being_built = &(variant){draw % 4 - 1, .frozen = seed % 3 == 2,
                                 .window = window_square(2 + draw / 4 % 2, 2, draw / 8 % 2, 1)};
        op_case fused = case_of(chain, (size4){3, 13 + draw / 16 % 3, 12, 3}), plain = fused;
        plain.unfused = true;
        int64_t count;
        double *wanted = sums_of(&count, plain, RECOMPUTE_NONE, &repeats);
        double *got = sums_of(&count, fused, RECOMPUTE_NONE, &repeats);
        double *again = sums_of(&count, fused, RECOMPUTE_MOST, &repeats);
        for (int64_t i = 0; i < count; i++)
            if (!(fabs(got[i] - wanted[i]) <= 1e-10 * (1 + fabs(wanted[i]))) || again[i] != got[i])
                fail_test("seed %u, sum %d: %.17g, recomputed %.17g, unfused %.17g", seed, (int)i,
                          got[i], again[i], wanted[i]);
        free(wanted);
        free(got);
        free(again);
    }
    being_built = NULL;
    require(repeats > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_norm_with_a_pool),         cmocka_unit_test(squeeze_and_excitation),
        cmocka_unit_test(a_relus_gradient_in_its_reader), cmocka_unit_test(large),
        cmocka_unit_test(groups_give_the_unfused_sums),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

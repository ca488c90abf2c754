#include "tests/ops/harness.h"

/* A case's mode is a sum of these, with ACTIVATES once more for each later activation_kind. */
enum { FROZEN = 1, ADDS = 2, ACTIVATES = 4, MODE_COUNT = 16 };

/* The node as fusion leaves it. */
static op_case norm(size4 input, int mode)
{
    op_case c = {.inputs = {input},
                 .node = {.op = &op_batch_norm,
                          .params.norm = {.eps = 1e-5, .momentum = 0.1, .frozen = mode & FROZEN}}};
    if (mode & ADDS)
        c.inputs[1] = input;
    if (mode >= ACTIVATES) {
        c.node.params.norm.activates = true;
        c.node.params.norm.activation = (activation_kind)(mode / ACTIVATES - 1);
    }
    return c;
}

static void every_mode(void **state)
{
    (void)state;
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        check_op(norm((size4){3, 3, 2, 5}, mode));
        check_op(norm((size4){6, 1, 1, 9}, mode));
    }
}

static void one_value_per_channel(void **state)
{
    (void)state;
    check_op(norm((size4){1, 1, 1, 3}, 0));
}

static void large(void **state)
{
    (void)state;
    for (int mode = 0; mode < MODE_COUNT; mode += ADDS) {
        check_kernels(norm((size4){3, 41, 43, 7}, mode));
        check_kernels(norm((size4){3, 5, 9, 261}, mode));
    }
}

static tensor_id add_with_silu(graph *g, tensor_id x, tensor_id addend)
{
    norm_params p = {.eps = 1e-5, .activates = true, .activation = ACTIVATION_SILU};
    return graph_add(
        g,
        (graph_node){.op = &op_batch_norm, .name = "op", .params.norm = p, .inputs = {x, addend}});
}

static tensor_id constant_x(graph *g, const tensor_id *inputs)
{
    g->tensors[inputs[0]].lr_mult = 0;
    return add_with_silu(g, inputs[0], inputs[1]);
}

static tensor_id constant_addend(graph *g, const tensor_id *inputs)
{
    g->tensors[inputs[1]].lr_mult = 0;
    return add_with_silu(g, inputs[0], inputs[1]);
}

static tensor_id both_constant(graph *g, const tensor_id *inputs)
{
    g->tensors[inputs[1]].lr_mult = 0;
    return constant_x(g, inputs);
}

static void gradients_that_are_not_wanted(void **state)
{
    (void)state;
    const size4 s = {3, 3, 2, 5};
    check_op((op_case){.inputs = {s, s}, .build = constant_x});
    check_op((op_case){.inputs = {s, s}, .build = constant_addend});
    check_kernels((op_case){.inputs = {s, s}, .build = both_constant});
}

/* A plain fp32 sum of squares loses this variance altogether. */
static void a_large_mean_costs_no_precision(void **state)
{
    (void)state;
    enum { ROWS = 1000 };
    float x[ROWS], mean, variance, moments[4];
    for (int i = 0; i < ROWS; i++)
        x[i] = i % 2 ? 10000.5F : 9999.5F;
    fixture f;
    op_case c = norm((size4){1, 1, 1, 1}, 0);
    fixture_open(&f, &c, DTYPE_F32, (optimizer_rule){0}, false);
    backend cpu;
    backend_init_cpu(&cpu);
    double workspace[256];
    kernel_call call = {.kind = KERNEL_NORM_STATISTICS,
                        .in = {{.data = x, .shape = shape_image(DTYPE_F32, ROWS, 1, 1, 1)}},
                        .out = {{.data = &mean, .shape = shape_vector(DTYPE_F32, 1)},
                                {.data = &variance, .shape = shape_vector(DTYPE_F32, 1)},
                                {.data = moments, .shape = shape_vector(DTYPE_F32, 4)}},
                        .pass = &(pass_header){.valid = ROWS},
                        .workspace = workspace};
    fixture_run(&f, &cpu, &call, 1);
    assert_float_equal(mean, 10000, 1e-3);
    assert_float_equal(variance, 0.25, 1e-6);
    fixture_close(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mode),
        cmocka_unit_test(one_value_per_channel),
        cmocka_unit_test(large),
        cmocka_unit_test(gradients_that_are_not_wanted),
        cmocka_unit_test(a_large_mean_costs_no_precision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

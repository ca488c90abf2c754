/* Kernels whose operands the planner has made slices of a concatenation, or masks. */
#include "kernels/slices.h"
#include "tests/ops/harness.h"

static tensor_id apply(graph *g, const op *kind, kernel_params params, tensor_id a, tensor_id b)
{
    return graph_add(g, (graph_node){.op = kind,
                                     .name = "node",
                                     .params = params,
                                     .channels = (int)graph_shape(g, a).dims[AXIS_C],
                                     .inputs = {a, b}});
}

/* One for each kind of kernel that can write a slice, and a convolution, which the CPU's cannot. */
static tensor_id branches(graph *g, const tensor_id *inputs)
{
    const window same = window_square(3, 1, 1, 1);
    const kernel_params none = {0}, norm = {.norm = {.eps = 1e-5, .activates = true}};
    const kernel_params conv = {.conv = {window_square(1, 1, 0, 1), .groups = 1, .relu = true}};
    tensor_id normalized = apply(g, &op_batch_norm, norm, inputs[0], inputs[1]);
    tensor_id rectified = apply(g, &op_activation, none, inputs[0], 0);
    tensor_id pooled = apply(g, &op_max_pool, (kernel_params){.pool.window = same}, inputs[1], 0);
    tensor_id filtered = apply(g, &op_conv, conv, inputs[0], 0);
    /* BatchNorm's gradient keeps this one whole, so the ReLUs get masks only in the other. */
    tensor_id kept = apply(g, &op_concat, none, pooled, normalized);
    return apply(g, &op_add, none, apply(g, &op_concat, none, filtered, rectified), kept);
}

static op_case branches_of(size4 size)
{
    return (op_case){.inputs = {size, size}, .build = branches};
}

static void the_plan_gives_each_kernel_a_slice(void **state)
{
    (void)state;
    fixture f;
    op_case c = branches_of((size4){3, 3, 4, 11});
    fixture_open(&f, &c, DTYPE_F32, (optimizer_rule){0}, false);
    bool sliced[KERNEL_COUNT] = {false};
    for (int i = 0; i < f.plan->programs[PROGRAM_PASS].count; i++) {
        kernel_call call = fixture_call(&f, PROGRAM_PASS, i);
        sliced[call.kind] |= !call_is_dense(&call);
    }
    fixture_close(&f);
    for (kernel_kind kind = 0; kind < KERNEL_COUNT; kind++) {
        operand_set allowed = kernel_slices(kind);
        if ((allowed.in || allowed.out || kind == KERNEL_CONV) && !sliced[kind])
            fail_test("no call of %s has a slice", kernel_name(kind));
    }
}

static void slices_compute_what_copies_would(void **state)
{
    (void)state;
    check_op(branches_of((size4){2, 3, 2, 3}));
    check_kernels(branches_of((size4){3, 11, 13, 43}));
}

static void a_slice_that_was_declined_is_refused(void **state)
{
    (void)state;
    backend cpu;
    backend_init_cpu(&cpu);
    tensor dense = {.shape = shape_image(DTYPE_F32, 1, 2, 2, 3)}, slice = dense;
    slice.pitch = 5;
    kernel_call call = {.kind = KERNEL_ADD, .in = {dense, slice}, .out = {dense}};
    bool taken;
    assert_ok(cpu.takes_slices(&taken, &cpu, &call));
    require(!taken);
    device_program *program;
    assert_error(cpu.program_create(&program, &cpu, &call, 1, 1), ERR_RUNTIME,
                 "add kernel cannot take these slices");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plan_gives_each_kernel_a_slice),
        cmocka_unit_test(slices_compute_what_copies_would),
        cmocka_unit_test(a_slice_that_was_declined_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The CPU back end against the reference, one call at a time and from the same inputs. Each CPU
 * operand has a buffer of its own between guards, because oneDNN's generated code is invisible to
 * AddressSanitizer. */
#include "kernels/host/element.h"
#include "kernels/slices.h"
#include "tests/ops/harness.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

enum { GUARD_BYTES = DEVICE_ALIGNMENT, POISON = 0xff };

static void *guarded_create(const void *contents, size_t size_bytes)
{
    size_t total_bytes = align_up(size_bytes + GUARD_BYTES + GUARD_BYTES, DEVICE_ALIGNMENT);
    char *block = aligned_alloc(DEVICE_ALIGNMENT, total_bytes);
    require(block);
    memset(block, POISON, total_bytes);
    if (contents)
        memcpy(block + GUARD_BYTES, contents, size_bytes);
    ASAN_POISON_MEMORY_REGION(block, GUARD_BYTES);
    ASAN_POISON_MEMORY_REGION(block + GUARD_BYTES + size_bytes, GUARD_BYTES);
    return block + GUARD_BYTES;
}

static void guarded_destroy(void *data, size_t size_bytes, kernel_kind kind)
{
    unsigned char *block = (unsigned char *)data - GUARD_BYTES;
    ASAN_UNPOISON_MEMORY_REGION(block, size_bytes + GUARD_BYTES + GUARD_BYTES);
    for (size_t i = 0; i < GUARD_BYTES; i++)
        if (block[i] != POISON || block[GUARD_BYTES + size_bytes + i] != POISON)
            fail_test("kernel %d wrote outside a buffer of %zu bytes", kind, size_bytes);
    free(block);
}

static size_t element_bytes(const tensor *t)
{
    return dtype_bytes(t->shape.type);
}

static char *element_address(const tensor *t, int64_t i)
{
    return (char *)t->data + (size_t)element_place(t, i) * element_bytes(t);
}

/* Gives `t` a buffer of its own. A slice that stays one has poison between its pixels. */
static void operand_create(tensor *t, bool copies, bool keeps_slices)
{
    const tensor from = *t;
    t->pitch = keeps_slices ? t->pitch : 0;
    t->data = guarded_create(copies && !from.pitch ? from.data : NULL, tensor_span_bytes(t));
    for (int64_t i = 0; copies && from.pitch && i < shape_count(&t->shape); i++)
        memcpy(element_address(t, i), element_address(&from, i), element_bytes(t));
}

static void operand_destroy(const tensor *t, kernel_kind kind)
{
    const unsigned char *bytes = t->data;
    for (size_t i = 0; t->pitch && i < tensor_span_bytes(t); i++)
        if ((int64_t)(i / element_bytes(t)) % t->pitch >= t->shape.dims[AXIS_C] &&
            bytes[i] != POISON)
            fail_test("kernel %d wrote between the pixels of a slice", kind);
    guarded_destroy(t->data, tensor_span_bytes(t), kind);
}

static bool reads_outputs(const kernel_call *call)
{
    return call->kind == KERNEL_COPY_CHANNELS || call->kind >= KERNEL_ACCUMULATE ||
           call_is_fused(call);
}

/* fp32 sums of up to some thousand terms stay within this share of the largest value. */
static void compare(const tensor *got, const tensor *wanted, kernel_kind kind)
{
    if (wanted->shape.type == DTYPE_U8 || wanted->shape.type == DTYPE_FIXED64 ||
        kind == KERNEL_COPY_CHANNELS) {
        for (int64_t i = 0; i < shape_count(&wanted->shape); i++)
            if (memcmp(element_address(got, i), element_address(wanted, i), element_bytes(got)) !=
                0)
                fail_test("kernel %d, element %d has other bits than the reference's", kind,
                          (int)i);
        return;
    }
    double largest = 0.1;
    for (int64_t i = 0; i < shape_count(&wanted->shape); i++)
        largest = fmax(largest, fabs(element_get(wanted, i)));
    for (int64_t i = 0; i < shape_count(&wanted->shape); i++)
        if (!(fabs(element_get(got, i) - element_get(wanted, i)) <= 1e-5 * largest))
            fail_test("kernel %d, element %d: %.9g, but the reference has %.9g", kind, (int)i,
                      element_get(got, i), element_get(wanted, i));
}

static void run_on_cpu(fixture *f, backend *cpu, kernel_call call, int threads)
{
    size_t workspace_bytes;
    assert_ok(cpu->workspace_bytes(&workspace_bytes, cpu, &call, threads));
    call.workspace = guarded_create(NULL, workspace_bytes);
    fixture_run(f, cpu, &call, threads);
    guarded_destroy(call.workspace, workspace_bytes, call.kind);
}

/* Runs the call on a packed filter, with the plain one spoilt, and then as it is. Both must give
 * the same bits. */
static void run_packed_too(fixture *f, backend *cpu, const kernel_call *call, size_t packed_bytes,
                           int threads)
{
    kernel_call other = *call;
    const size_t filter_bytes = shape_bytes(&call->in[1].shape),
                 out_bytes = tensor_span_bytes(&call->out[0]);
    other.in[1].data = guarded_create(NULL, filter_bytes);
    other.in[CONV_PACKED] = (tensor){.data = guarded_create(NULL, packed_bytes),
                                     .shape = shape_vector(DTYPE_U8, (int64_t)packed_bytes)};
    other.out[0].data = guarded_create(call->out[0].data, out_bytes);
    run_on_cpu(f, cpu,
               (kernel_call){.kind = KERNEL_PACK_FILTER,
                             .params.pack = pack_params_for(call),
                             .in = {call->in[1]},
                             .out = {other.in[CONV_PACKED]}},
               threads);
    run_on_cpu(f, cpu, other, threads);
    run_on_cpu(f, cpu, *call, threads);
    if (memcmp(other.out[0].data, call->out[0].data, out_bytes) != 0)
        fail_test("kernel %d gives other bits from a packed filter", call->kind);
    guarded_destroy(other.out[0].data, out_bytes, call->kind);
    guarded_destroy(other.in[CONV_PACKED].data, packed_bytes, KERNEL_PACK_FILTER);
    guarded_destroy(other.in[1].data, filter_bytes, call->kind);
}

static void compare_call(fixture *f, backend *cpu, const kernel_call *wanted, int threads)
{
    kernel_call call = *wanted;
    /* The plan is the reference's, which takes more slices than the CPU. */
    bool keeps_slices;
    assert_ok(cpu->takes_slices(&keeps_slices, cpu, &call));
    bool in_place =
        call.in[0].data == call.out[0].data && call.in[0].data && kernel_works_in_place(call.kind);
    for (tensor *t = call.in; t < call.in + CALL_MAX_INPUTS; t++)
        if (t->data)
            operand_create(t, true, keeps_slices);
    for (tensor *t = call.out + in_place; t < call.out + CALL_MAX_OUTPUTS; t++)
        if (t->data)
            operand_create(t, reads_outputs(&call), keeps_slices);
    if (in_place)
        call.out[0].data = call.in[0].data;
    size_t packed_bytes = 0;
    if (call_may_be_packed(&call))
        assert_ok(cpu->packed_bytes(&packed_bytes, cpu, &call, threads));
    if (packed_bytes)
        run_packed_too(f, cpu, &call, packed_bytes, threads);
    else
        run_on_cpu(f, cpu, call, threads);
    fixture_run(f, &f->reference, wanted, 1);

    for (int i = 0; i < CALL_MAX_OUTPUTS; i++) {
        if (!call.out[i].data)
            continue;
        compare(&call.out[i], &wanted->out[i], call.kind);
        if (i > 0 || !in_place)
            operand_destroy(&call.out[i], call.kind);
    }
    for (tensor *t = call.in; t < call.in + CALL_MAX_INPUTS; t++)
        if (t->data)
            operand_destroy(t, call.kind);
}

static void compare_program(fixture *f, program_kind kind, int threads)
{
    backend cpu;
    backend_init_cpu(&cpu);
    for (int i = 0; i < f->plan->programs[kind].count; i++) {
        kernel_call call = fixture_call(f, kind, i);
        /* Exact mode's weight gradients overwrite, so both ways get a turn. */
        if (threads == 3 &&
            (call.kind == KERNEL_CONV_WEIGHTS || call.kind == KERNEL_LINEAR_WEIGHTS))
            call.params.conv.adds = false;
        if (call.kind != KERNEL_CLOCK)
            compare_call(f, &cpu, &call, threads);
    }
}

void check_kernels(op_case c)
{
    fixture f;
    fixture_open(&f, &c, DTYPE_F32, (optimizer_rule){0}, false);
    fixture_set_valid(&f, c.inputs[0].n);
    compare_program(&f, PROGRAM_PASS, 1);
    fixture_set_valid(&f, (int)max_i64(c.inputs[0].n - 1, 1));
    compare_program(&f, PROGRAM_PASS, 3);
    compare_program(&f, PROGRAM_EVALUATE, 2);
    fixture_close(&f);
}

void check_op(op_case c)
{
    compare_gradients(&c);
    check_kernels(c);
}

void check_step(op_case c, optimizer_rule rule, bool exact)
{
    fixture f;
    fixture_open(&f, &c, DTYPE_F32, rule, exact);
    fixture_set_valid(&f, c.inputs[0].n);
    char *first_lane = f.bases[SPACE_LANE],
         *second_lane = f.bases[SPACE_SHARED] + plan_lane_offset(f.plan, 1);
    for (int threads = 1; threads <= 3; threads++) {
        compare_program(&f, PROGRAM_PASS, threads);
        f.bases[SPACE_LANE] = memcpy(second_lane, first_lane, f.plan->layout.lane_bytes);
        compare_program(&f, PROGRAM_MERGE, threads);
        f.bases[SPACE_LANE] = first_lane;
        compare_program(&f, PROGRAM_UPDATE, threads);
    }
    const step_state *state = (step_state *)(f.bases[SPACE_SHARED] + f.plan->layout.step_state_at);
    require(state->step == 3 && state->halt == HALT_NONE);
    fixture_close(&f);
}

/* The selftest must notice a faulty device. Here that is the reference back end, with a fault
 * planted in one kind of kernel. */
#include "engine/selftest/selftest.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

typedef enum {
    FAULT_NONE,
    FAULT_LAST_ELEMENT,
    FAULT_CHANGES_INPUT,
    FAULT_WRITES_NOTHING,
    FAULT_REFUSES,
    FAULT_TF32,
    FAULT_CONSTANT_RATE,
    FAULT_READS_DENSE,
    FAULT_WRITES_NEIGHBOUR,
} fault;

typedef struct {
    backend be, sound;
    kernel_kind kind;
    fault fault;
    uint16_t rounded[1 << 16];
} faulty_device;

static kernel_call overwrite_last(const tensor *t)
{
    char *last = (char *)t->data + shape_bytes(&t->shape) - dtype_bytes(t->shape.type);
    return (kernel_call){.kind = KERNEL_FILL,
                         .params.fill_value = 77,
                         .out = {{.data = last, .shape = shape_vector(t->shape.type, 1)}}};
}

/* Writes what the device does instead of `call`, and returns how many calls that is. */
static int spoil(kernel_call out[2], faulty_device *d, const kernel_call *call)
{
    const tensor *y = &call->out[0];
    out[0] = out[1] = *call;
    switch (call->kind == d->kind ? d->fault : FAULT_NONE) {
    case FAULT_LAST_ELEMENT:
        out[1] = overwrite_last(&call->out[!tensor_present(&call->out[0])]);
        return 2;
    case FAULT_CHANGES_INPUT:
        out[1] = overwrite_last(&call->in[1]);
        return 2;
    case FAULT_WRITES_NOTHING:
        return 0;
    case FAULT_TF32:
        /* fp16 has TF32's digits. */
        require(shape_count(&call->in[0].shape) <= (int64_t)COUNT_OF(d->rounded));
        out[1].in[0].data = d->rounded;
        out[1].in[0].shape.type = DTYPE_F16;
        out[0] = (kernel_call){.kind = KERNEL_CONVERT, .in = {call->in[0]}, .out = {out[1].in[0]}};
        return 2;
    case FAULT_CONSTANT_RATE:
        out[0].params.begin_update.schedule.policy = SCHEDULE_CONSTANT;
        return 1;
    case FAULT_READS_DENSE:
        out[0].in[0].pitch = 0;
        return 1;
    case FAULT_WRITES_NEIGHBOUR:
        out[1] = overwrite_last(
            &(tensor){.data = y->data, .shape = shape_vector(y->shape.type, y->pitch)});
        return y->pitch ? 2 : 1;
    default:
        return 1;
    }
}

static status program_create(device_program **out, backend *be, const kernel_call *calls, int count,
                             int threads)
{
    faulty_device *d = (faulty_device *)be;
    if (d->fault == FAULT_REFUSES && calls->kind == d->kind)
        return fail(ERR_RUNTIME, "not today");
    kernel_call *spoiled = calloc(2 * (size_t)count, sizeof *spoiled);
    require(spoiled);
    int length = 0;
    for (int i = 0; i < count; i++)
        length += spoil(&spoiled[length], d, &calls[i]);
    status st = d->sound.program_create(out, &d->sound, spoiled, length, threads);
    free(spoiled);
    return st;
}

/* The report is all that is left of the device. */
static selftest_report *run(kernel_kind kind, fault planted, const char *only, unsigned precisions)
{
    faulty_device *d = calloc(1, sizeof *d);
    require(d);
    backend_init_reference(&d->sound);
    d->be = d->sound;
    d->be.program_create = program_create;
    d->be.precisions = precisions;
    d->kind = kind;
    d->fault = planted;
    comm *ranks;
    assert_ok(comm_create(&ranks, NULL));
    selftest_report *report;
    selftest_options options = {.quick = true, .only = only, .threads = 1};
    assert_ok(selftest_run(&report, &d->be, ranks, &options));
    comm_destroy(ranks);
    free(d);
    return report;
}

static const outcome *cell_of(const selftest_report *report, const char *name, precision p)
{
    for (int i = 0; i < report->row_count; i++)
        if (strcmp(report->rows[i].name, name) == 0)
            return &report->rows[i].cells[p];
    fail_test("no row is named %s", name);
}

static void expect_failure(const selftest_report *report, const char *name, precision p,
                           const char *part)
{
    const outcome *cell = cell_of(report, name, p);
    if (outcome_verdict(cell) != VERDICT_FAILED || !strstr(cell->details[0], part))
        fail_test("%s in %s should fail with \"%s\", and says \"%s\"", name, precision_name(p),
                  part, cell->details[0]);
}

static void only_the_faulty_row_fails(void **state)
{
    (void)state;
    selftest_report *report = run(KERNEL_LRN, FAULT_LAST_ELEMENT, NULL,
                                  precision_bit(PRECISION_FP32) | precision_bit(PRECISION_FP16));
    assert_int_equal(report->counts[VERDICT_FAILED], 2);
    expect_failure(report, "lrn", PRECISION_FP32, "out[0] element 479: got 77, wanted");
    expect_failure(report, "lrn", PRECISION_FP16, "in[0] f16 2x3x5x16");
    assert_int_equal(outcome_verdict(cell_of(report, "update", PRECISION_FP16)), VERDICT_PASSED);
    assert_int_equal(outcome_verdict(cell_of(report, "lrn", PRECISION_BF16)), VERDICT_SKIPPED);
    free(report);
}

static void one_wrong_element_fails_any_kernel(void **state)
{
    (void)state;
    for (kernel_kind kind = 0; kind < KERNEL_ALL_REDUCE; kind++) {
        selftest_report *report =
            run(kind, FAULT_LAST_ELEMENT, kernel_name(kind), precision_bit(PRECISION_BF16));
        expect_failure(report, kernel_name(kind), PRECISION_BF16, "got");
        free(report);
    }
}

static void other_faults_are_named(void **state)
{
    (void)state;
    static const struct {
        kernel_kind kind;
        fault fault;
        const char *row, *part;
    } cases[] = {
        {KERNEL_MUL, FAULT_CHANGES_INPUT, "mul", "changed in[1]"},
        {KERNEL_AVG_POOL, FAULT_WRITES_NOTHING, "avg_pool", "nan"},
        {KERNEL_CLOCK, FAULT_WRITES_NOTHING, "clock", "it read 0"},
        {KERNEL_RELU_MASK, FAULT_READS_DENSE, "relu_mask", "with pitch 64"},
        {KERNEL_NORM, FAULT_WRITES_NEIGHBOUR, "norm", "between the pixels of a slice"},
        {KERNEL_TALLY, FAULT_REFUSES, "tally", "not today"},
        {KERNEL_BEGIN_UPDATE, FAULT_CONSTANT_RATE, "steps_vs_reference", "step 2: rate"},
        {KERNEL_NORM_RUNNING, FAULT_WRITES_NOTHING, "steps_vs_reference", "norm1.running_mean"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        selftest_report *report =
            run(cases[i].kind, cases[i].fault, cases[i].row, precision_bit(PRECISION_FP32));
        expect_failure(report, cases[i].row, PRECISION_FP32, cases[i].part);
        free(report);
    }
}

static void tf32_does_not_pass_for_fp32(void **state)
{
    (void)state;
    for (kernel_kind kind = KERNEL_CONV; kind <= KERNEL_LINEAR_WEIGHTS; kind++) {
        const char *name = kernel_name(kind);
        selftest_report *report = run(
            kind, FAULT_TF32, name, precision_bit(PRECISION_FP32) | precision_bit(PRECISION_TF32));
        expect_failure(report, name, PRECISION_FP32, "tolerance 1e-05");
        /* The bias's gradient is an fp32 sum in every precision, and this fault reaches it. */
        if (kind != KERNEL_CONV_WEIGHTS && kind != KERNEL_LINEAR_WEIGHTS)
            assert_int_equal(outcome_verdict(cell_of(report, name, PRECISION_TF32)),
                             VERDICT_PASSED);
        free(report);
    }
}

static void a_failure_on_any_rank_counts(void **state)
{
    (void)state;
    outcome all = {0}, sound = {.cases = 2}, faulty = {.cases = 2};
    outcome_measure(&sound, 1e-7, 1e-5);
    outcome_measure(&faulty, 0.5, 1e-5);
    outcome_fail(&faulty, "element 3");
    outcome_merge(&all, &sound, 0);
    outcome_merge(&all, &faulty, 1);
    outcome_merge(&all, &sound, 2);
    require(outcome_verdict(&all) == VERDICT_FAILED && all.cases == 6 && all.error == 0.5);
    assert_string_equal(all.details[0], "rank 1: element 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_faulty_row_fails),
        cmocka_unit_test(one_wrong_element_fails_any_kernel),
        cmocka_unit_test(other_faults_are_named),
        cmocka_unit_test(tf32_does_not_pass_for_fp32),
        cmocka_unit_test(a_failure_on_any_rank_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "engine/selftest/selftest.h"

#include "base/rng.h"
#include "engine/selftest/cases/cases.h"
#include "engine/selftest/steps/steps.h"

#include <stdlib.h>

/* The last two kinds have no reference to compare with, and are checked within whole steps. */
enum { KERNEL_ROWS = KERNEL_ALL_REDUCE };
static_assert(KERNEL_ROWS + 2 == KERNEL_COUNT, "a later kind would have no row");

static kernel_cases *const cases[KERNEL_ROWS] = {
    [KERNEL_NORMALIZE] = cases_normalize,
    [KERNEL_CONV] = cases_conv,
    [KERNEL_CONV_DATA] = cases_conv,
    [KERNEL_CONV_WEIGHTS] = cases_conv,
    [KERNEL_LINEAR] = cases_linear,
    [KERNEL_LINEAR_DATA] = cases_linear,
    [KERNEL_LINEAR_WEIGHTS] = cases_linear,
    [KERNEL_NORM_STATISTICS] = cases_norm_statistics,
    [KERNEL_NORM] = cases_norm,
    [KERNEL_NORM_BACKWARD] = cases_norm,
    [KERNEL_EXCITE_BACKWARD] = cases_excite,
    [KERNEL_SQUEEZE_BACKWARD] = cases_excite,
    [KERNEL_NORM_POOL_BACKWARD] = cases_pool,
    [KERNEL_ACTIVATION] = cases_activation,
    [KERNEL_ACTIVATION_BACKWARD] = cases_activation,
    [KERNEL_RELU_MASK] = cases_relu_mask,
    [KERNEL_MAP] = cases_map,
    [KERNEL_MAP_BACKWARD] = cases_map,
    [KERNEL_SOFTMAX] = cases_softmax,
    [KERNEL_SOFTMAX_BACKWARD] = cases_softmax,
    [KERNEL_MAX_POOL] = cases_pool,
    [KERNEL_MAX_POOL_BACKWARD] = cases_pool,
    [KERNEL_AVG_POOL] = cases_pool,
    [KERNEL_AVG_POOL_BACKWARD] = cases_pool,
    [KERNEL_LRN] = cases_lrn,
    [KERNEL_LRN_BACKWARD] = cases_lrn,
    [KERNEL_DROPOUT] = cases_dropout,
    [KERNEL_ADD] = cases_binary,
    [KERNEL_MUL] = cases_binary,
    [KERNEL_MAX] = cases_max,
    [KERNEL_MAX_BACKWARD] = cases_max,
    [KERNEL_SPATIAL_SUM] = cases_spatial_sum,
    [KERNEL_COPY_CHANNELS] = cases_copy_channels,
    [KERNEL_RESHAPE] = cases_reshape,
    [KERNEL_CROSS_ENTROPY] = cases_cross_entropy,
    [KERNEL_COVERAGE_LOSS] = cases_detection_loss,
    [KERNEL_BOX_LOSS] = cases_detection_loss,
    [KERNEL_SQUARED_LOSS] = cases_distance_loss,
    [KERNEL_ABSOLUTE_LOSS] = cases_distance_loss,
    [KERNEL_TALLY] = cases_tally,
    [KERNEL_ACCUMULATE] = cases_accumulate,
    [KERNEL_MERGE] = cases_merge,
    [KERNEL_FILL] = cases_fill,
    [KERNEL_SQUARED_NORM] = cases_squared_norm,
    [KERNEL_BEGIN_UPDATE] = cases_begin_update,
    [KERNEL_UPDATE] = cases_update,
    [KERNEL_NORM_RUNNING] = cases_norm_running,
    [KERNEL_CLOCK] = cases_clock,
    [KERNEL_CONVERT] = cases_convert,
};

enum { ROW_STEPS = KERNEL_ROWS, ROW_CAPTURE, ROW_ALL_REDUCE, ROW_ALL_REDUCE_EXACT, ROW_COUNT };

static const char *row_name(int row)
{
    static const char *const others[ROW_COUNT - KERNEL_ROWS] = {
        "steps_vs_reference", "steps_captured", "all_reduce", "all_reduce_exact"};
    return row < KERNEL_ROWS ? kernel_name((kernel_kind)row) : others[row - KERNEL_ROWS];
}

static bool is_kept(int row, const char *only)
{
    return !only || strstr(row_name(row), only);
}

status selftest_check_filter(const char *only)
{
    for (int row = 0; row < ROW_COUNT; row++)
        if (is_kept(row, only))
            return OK;
    return fail(ERR_INPUT,
                "--only %s: no check has that in its name; try conv, norm, step or all_reduce",
                only);
}

static void check_kernel(bench *b, int row)
{
    b->kind = (kernel_kind)row;
    if (cases[row])
        cases[row](b);
    if (b->cell->cases == 0 && !b->cell->note[0])
        outcome_fail(b->cell, "the selftest has no case for this kernel");
}

static status check_cell(bench *b, int row, unsigned common_precisions)
{
    bool collective = row == ROW_ALL_REDUCE || row == ROW_ALL_REDUCE_EXACT;
    if (!((collective ? common_precisions : b->device->precisions) & precision_bit(b->precision)))
        outcome_note(b->cell, "%s device lacks this precision",
                     comm_size(b->ranks) > 1 ? "a" : "the");
    else if (collective)
        return check_all_reduce(b, row == ROW_ALL_REDUCE_EXACT);
    else if (row == ROW_STEPS)
        check_steps_against_reference(b);
    else if (row == ROW_CAPTURE)
        check_captured_steps(b);
    else
        check_kernel(b, row);
    return OK;
}

static status merge_ranks(outcome *cell, comm *ranks)
{
    if (comm_size(ranks) == 1)
        return OK;
    outcome *all = calloc((size_t)comm_size(ranks), sizeof *all);
    status st = all ? comm_share(ranks, all, cell, sizeof *cell) : fail_memory();
    *cell = (outcome){0};
    for (int rank = 0; st == OK && rank < comm_size(ranks); rank++)
        outcome_merge(cell, &all[rank], rank);
    free(all);
    return st;
}

static status check_row(selftest_report *report, bench *b, int index)
{
    selftest_row *row = &report->rows[report->row_count++];
    row->name = row_name(index);
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++) {
        b->precision = p;
        b->storage = precision_storage(p);
        b->cell = &row->cells[p];
        b->key = rng_derive_name(p, row->name);
        TRY(check_cell(b, index, report->common_precisions));
        TRY(merge_ranks(b->cell, b->ranks));
        report->counts[outcome_verdict(b->cell)]++;
    }
    return OK;
}

static status survey_precisions(selftest_report *report, comm *ranks)
{
    int64_t having[PRECISION_COUNT] = {0};
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++)
        having[p] = (report->device->precisions & precision_bit(p)) != 0;
    TRY(comm_sum(ranks, having, PRECISION_COUNT, COMM_I64));
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++) {
        report->precisions |= having[p] ? precision_bit(p) : 0;
        report->common_precisions |= having[p] == report->ranks ? precision_bit(p) : 0;
    }
    return OK;
}

static status check_rows(selftest_report *report, bench *b, const selftest_options *options)
{
    TRY(survey_precisions(report, b->ranks));
    if (options->table)
        selftest_print_heading(options->table, report);
    for (int row = 0; row < ROW_COUNT; row++) {
        if (!is_kept(row, options->only))
            continue;
        TRY(check_row(report, b, row));
        if (options->table)
            selftest_print_row(options->table, report, &report->rows[report->row_count - 1]);
    }
    return OK;
}

status selftest_run(selftest_report **out, backend *be, comm *ranks,
                    const selftest_options *options)
{
    *out = NULL;
    TRY(selftest_check_filter(options->only));
    selftest_report *report = calloc(1, sizeof *report + ROW_COUNT * sizeof(selftest_row));
    if (!report)
        return fail_memory();
    report->device = be;
    report->ranks = comm_size(ranks);
    report->quick = options->quick;
    bench b = {.device = be,
               .ranks = ranks,
               .threads = options->threads,
               .quick = options->quick,
               .large = options->large};
    status st = comm_agree(ranks, bench_open(&b));
    if (st == OK)
        st = check_rows(report, &b, options);
    if (st == OK || !comm_failed_alone(ranks))
        bench_close(&b);
    if (st == OK)
        *out = report;
    else
        free(report);
    return st;
}

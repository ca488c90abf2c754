#include "engine/bench/benchmark.h"
#include "engine/bench/counts/counts.h"
#include "engine/cli/commands.h"
#include "engine/report/banner.h"
#include "engine/run/caches.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    bool wanted[PART_COUNT], ops;
    double seconds;
} bench_options;

static status read_options(bench_options *out, const arguments *args)
{
    static const char *const names[PART_COUNT] = {"loader", "model", "both", "sweep"};
    bool any = false;
    for (int i = 0; i < PART_COUNT; i++)
        any |= out->wanted[i] = !args->only || strcmp(args->only, names[i]) == 0;
    char *end = "";
    out->seconds = args->seconds ? strtod(args->seconds, &end) : args->ops ? 10 : 30;
    out->ops = args->ops;
    if (args->counts && (args->ops || args->only || args->seconds))
        return fail(ERR_INPUT, "--counts times nothing; leave out --ops, --only and --seconds");
    if (args->gpu && !args->counts)
        return fail(ERR_INPUT,
                    "--gpu %s: a card that is named cannot be timed; add --counts, or leave it out",
                    args->gpu);
    if (args->ops && args->only)
        return fail(ERR_INPUT, "--ops times the kernels alone; leave out --only");
    if (!any)
        return fail(ERR_INPUT, "--only %s: expected loader, model, both or sweep", args->only);
    if (*end || !(out->seconds > 0 && out->seconds <= 3600))
        return fail(ERR_INPUT, "--seconds %s: expected a number above 0, up to 3,600",
                    args->seconds);
    return OK;
}

/* A rate of 0 runs the same kernels, and cannot diverge however often the same samples return. */
static void hold_weights_still(config *cfg)
{
    cfg->optimizer.lr = cfg->optimizer.min_lr = 0;
    cfg->optimizer.schedule = SCHEDULE_CONSTANT;
}

static status print(const benchmark *b, const job *j, bool as_json)
{
    if (as_json)
        return benchmark_print_json(stdout, b, j);
    benchmark_print(stdout, b, j);
    return OK;
}

static status measure_ops(job *j, double seconds, bool as_json)
{
    op_times times;
    status st = benchmark_ops(&times, j, seconds);
    if (st == OK)
        st = comm_agree(j->ranks,
                        comm_rank(j->ranks) == 0 ? ops_print(stdout, &times, j, as_json) : OK);
    free(times.calls);
    return st;
}

static status measure(job *j, const bench_options *options, bool as_json)
{
    bool first = comm_rank(j->ranks) == 0;
    TRY(job_connect(j));
    if (first) {
        banner_print(stderr, j);
        fprintf(stderr, "Measuring for about %s.\n", text_duration(options->seconds).text);
    }
    if (options->ops)
        return measure_ops(j, options->seconds, as_json);
    benchmark b;
    TRY(benchmark_run(&b, j, options->wanted, options->seconds));
    return comm_agree(j->ranks, first ? print(&b, j, as_json) : OK);
}

static status report_counts(job *j, bool as_json)
{
    if (!j->device.count_work)
        return fail(ERR_INPUT, "--counts is for a GPU, and this job has none; name a card, as in "
                               "--gpu h100");
    step_counts counts;
    TRY(counts_take(&counts, j));
    banner_print_plan(as_json ? stderr : stdout, j);
    return counts_print(stdout, &counts, j, as_json);
}

static status count(const invocation *in)
{
    job *j = NULL;
    status st = comm_agree(in->ranks, job_plan(&j, in->cfg, in->ranks, in->cores,
                                               comm_size(in->ranks), in->args->gpu));
    if (st == OK)
        st = comm_agree(in->ranks,
                        comm_rank(in->ranks) == 0 ? report_counts(j, in->args->json) : OK);
    job_destroy(j);
    return st;
}

status command_bench(const invocation *in)
{
    config *cfg = in->cfg;
    bench_options options;
    TRY(comm_agree(in->ranks, read_options(&options, in->args)));
    hold_weights_still(cfg);
    /* Without a length, the advice is for a run of several epochs. */
    if (!cfg->train.epochs && !cfg->train.steps)
        cfg->train.epochs = 2;
    if (in->args->counts)
        return count(in);
    job *j = NULL;
    status st = comm_agree(
        in->ranks, job_create(&j, JOB_TRAIN, cfg, in->ranks, in->cores, cfg->model.weights));
    assert(j || st != OK);
    if (st == OK)
        st = measure(j, &options, in->args->json);
    if (j) {
        device_end_work(&j->device, st, in->ranks);
        caches_close(j);
    }
    job_destroy(j);
    return st;
}

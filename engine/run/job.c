#include "engine/run/job.h"

#include "engine/plan/fit.h"
#include "engine/tune/tuning.h"

#include <stdlib.h>
#include <string.h>

static status open_device(job *j)
{
    config *cfg = j->cfg;
    if (j->card)
        TRY(device_open_absent(&j->device, j->card));
    else
        TRY(device_open(&j->device, &j->gpus, cfg->run.device, config_where(cfg, "run.device"),
                        j->ranks));
    /* Saved weights are fp32, so any device can score them, whatever they were trained in. */
    if (j->purpose != JOB_TRAIN && !(j->device.precisions & precision_bit(cfg->train.precision)))
        cfg->train.precision = PRECISION_AUTO;
    return device_choose_precision(cfg, &j->device);
}

static status build(job *j)
{
    status own = open_device(j);
    if (own == OK)
        own = job_learn_sizes(j);
    bool together = j->purpose != JOB_PREDICT;
    TRY(together ? comm_agree(j->ranks, own) : own);
    TRY(tuning_open(j));
    own = job_fit(j, true);
    TRY(together ? comm_agree(j->ranks, own) : own);
    if (j->only_plans)
        return OK;
    TRY(tuning_choose(j));
    return job_start(j);
}

status job_check_length(const config *cfg)
{
    if (cfg->train.epochs || cfg->train.steps)
        return OK;
    return fail(ERR_INPUT, "%s: the run has no length; set train.epochs or train.steps",
                config_where(cfg, "train.epochs"));
}

/* Goes through the stages before fitting that earlier failures leave possible. */
static status inspect_settings(bool *ready, job *j)
{
    problem_list *problems = j->problems;
    status length = job_check_length(j->cfg);
    TRY(problems_take(problems, PROBLEM_SETUP, length));
    if (length != OK)
        j->cfg->train.epochs = 1;
    status device = open_device(j);
    TRY(problems_take(problems, PROBLEM_SETUP, device));
    status sizes = job_learn_sizes(j);
    *ready = device == OK && sizes == OK && j->train;
    return problems_take(problems, PROBLEM_SETUP, sizes);
}

static status inspect(job *j)
{
    bool ready = false;
    TRY(comm_agree(j->ranks, inspect_settings(&ready, j)));
    TRY(problems_take(j->problems, PROBLEM_SETUP, tuning_open(j)));
    TRY(problems_take(j->problems, PROBLEM_SETUP, job_fit(j, ready)));
    bool has_weights = j->plan && j->weights_path;
    return has_weights ? problems_take(j->problems, PROBLEM_SETUP, job_start(j)) : OK;
}

static status allocate(job **out, job settings, const char *weights_path)
{
    job *j = *out = malloc(sizeof *j);
    if (!j)
        return fail_memory();
    *j = settings;
    j->rank_count = j->rank_count ? j->rank_count : comm_size(j->ranks);
    return weights_path && !(j->weights_path = strdup(weights_path)) ? fail_memory() : OK;
}

static status create(job **out, job settings, const char *weights_path)
{
    job *j;
    status st = allocate(&j, settings, weights_path);
    if (settings.purpose != JOB_PREDICT)
        st = comm_agree(settings.ranks, st);
    if (j && st == OK)
        st = j->problems ? inspect(j) : build(j);
    *out = st == OK || (j && j->only_plans && j->fit.refused) ? j : NULL;
    if (!*out)
        job_destroy(j);
    return st;
}

status job_create(job **out, job_purpose purpose, config *cfg, comm *ranks, core_count cores,
                  const char *weights_path)
{
    return create(out, (job){.purpose = purpose, .cfg = cfg, .ranks = ranks, .cores = cores},
                  weights_path);
}

status job_inspect(job **out, problem_list *problems, config *cfg, comm *ranks, core_count cores,
                   const char *weights_path)
{
    job settings = {
        .purpose = JOB_TRAIN, .cfg = cfg, .ranks = ranks, .cores = cores, .problems = problems};
    return create(out, settings, weights_path);
}

status job_plan(job **out, config *cfg, comm *ranks, core_count cores, int rank_count,
                const char *card)
{
    job settings = {.purpose = JOB_TRAIN,
                    .cfg = cfg,
                    .ranks = ranks,
                    .rank_count = rank_count,
                    .card = card,
                    .only_plans = true,
                    .cores = cores};
    return create(out, settings, NULL);
}

void job_destroy(job *j)
{
    if (!j)
        return;
    executor_destroy(j->executor);
    tuning_destroy(j->tuning);
    plan_destroy(j->plan);
    graph_destroy(j->graph);
    dataset_destroy(j->val);
    dataset_destroy(j->train);
    device_close(&j->device);
    class_labels_release(&j->trained_labels);
    free(j->weights_path);
    free(j);
}

device_text job_device_text(const job *j)
{
    device_text out;
    snprintf(out.text, sizeof out.text, "%s (%s) in %s", j->device.name, j->device.description,
             precision_name(j->graph->precision));
    return out;
}

#include "engine/run/loop/train.h"
#include "engine/classes/names.h"
#include "engine/cli/commands.h"
#include "engine/models/input_notes.h"
#include "engine/report/banner.h"
#include "engine/run/caches.h"
#include "engine/run/checkpoint.h"

#include <assert.h>
#include <stdlib.h>

static status check_devices_match(const job *j)
{
    int rank = comm_rank(j->ranks);
    int64_t least[] = {!j->device.is_gpu, j->graph->precision};
    TRY(comm_min(j->ranks, least, COUNT_OF(least)));
    status st = OK;
    if (least[0] != !j->device.is_gpu)
        st = fail(ERR_INPUT,
                  "%s: other ranks have a GPU, and rank %d has none%s%s; give it one, or set "
                  "run.device=cpu for all",
                  config_where(j->cfg, "run.device"), rank, *j->gpus.why_none ? ": " : "",
                  j->gpus.why_none);
    TRY(comm_agree(j->ranks, st));
    if (least[1] != j->graph->precision)
        st = fail(ERR_INPUT,
                  "%s: rank %d would train in %s and another in %s; set train.precision to one "
                  "that every card has",
                  config_where(j->cfg, "train.precision"), rank,
                  precision_name(j->graph->precision), precision_name((precision)least[1]));
    return comm_agree(j->ranks, st);
}

/* Ranks that read different files would wait for different collectives. */
static status check_ranks_match(const job *j)
{
    const config *cfg = j->cfg;
    const int64_t own[] = {j->batching.samples,
                           j->batching.total_steps,
                           j->batching.global_batch,
                           j->batching.micro_batch,
                           j->plan->layout.sum_count,
                           cfg->train.exact_grain,
                           cfg->train.steps_per_execution,
                           cfg->train.val_every,
                           cfg->run.checkpoint_every,
                           (int64_t)j->plan->options.bucket_bytes,
                           j->device.is_gpu && cfg->run.capture,
                           j->val ? dataset_describe(j->val)->count : 0};
    int64_t least[COUNT_OF(own)];
    for (size_t i = 0; i < COUNT_OF(own); i++)
        least[i] = own[i];
    TRY(comm_min(j->ranks, least, COUNT_OF(least)));
    status st = OK;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (least[i] != own[i])
            st = fail(ERR_INPUT,
                      "%s: rank %d has other settings or data than another rank; give "
                      "every host the same files and variables",
                      cfg->path, comm_rank(j->ranks));
    return comm_agree(j->ranks, st);
}

status job_connect(job *j)
{
    TRY(check_devices_match(j));
    TRY(check_ranks_match(j));
    TRY(executor_connect(j->executor));
    return caches_open(j);
}

static status warn_about_start(FILE *out, const job *j)
{
    bool frozen_afresh =
        j->weights_path ? j->loaded.frozen_afresh : graph_frozen_count(j->graph) > 0;
    if (frozen_afresh && j->cfg->model.freeze)
        fprintf(out,
                "Warning  %s: model.freeze holds layers at their random starting values, since "
                "model.weights does not give them\n",
                config_where(j->cfg, "model.freeze"));
    if (j->weights_path && !job_is_detector(j))
        TRY(input_notes_warn(out, j->cfg, j->weights_path));
    return class_labels_warn(out, j->train, j->weights_path);
}

/* The warnings are made first, since model.weights may be among the files that are set aside. */
static status take_folder(const job *j, run_folder *folder, int64_t done_steps)
{
    char *warnings = NULL;
    size_t size_bytes;
    FILE *out = open_memstream(&warnings, &size_bytes);
    if (!out)
        return fail_memory();
    status st = done_steps ? OK : warn_about_start(out, j);
    if (fclose(out) != 0 && st == OK)
        st = fail_memory();
    if (st == OK)
        st = run_folder_begin(folder, j->cfg, done_steps);
    if (st == OK) {
        printf("trainer " TRAINER_VERSION ": training %s\n", j->cfg->path);
        banner_print(stdout, j);
        fputs(warnings, stdout);
    }
    free(warnings);
    return st;
}

static status begin(const job *j, run_folder *folder, int64_t done_steps)
{
    TRY(take_folder(j, folder, done_steps));
    TRY(banner_warn_of_classes(stdout, j));
    banner_label(stdout, "Output");
    fputs(j->cfg->run.output, stdout);
    if (run_folder_set_aside(folder))
        printf("; what was there is now in %s", run_folder_set_aside(folder));
    if (done_steps)
        printf("; continuing after step %s", text_count(done_steps).text);
    putchar('\n');
    fflush(stdout);
    return OK;
}

/* Rank 0 looks at the folder, and tells the others. */
static status inspect(run_stage *stage, const invocation *in, run_folder *folder)
{
    const config *cfg = in->cfg;
    *stage = (run_stage){0};
    status st = job_check_length(cfg);
    if (st == OK && folder)
        st = run_folder_inspect(stage, folder, cfg, in->args->fresh);
    TRY(comm_agree(in->ranks, st));
    return run_stage_share(stage, in->cfg, in->ranks);
}

static void compare_passes(job *j, const run_stage *stage)
{
    config before = *j->cfg;
    before.run.pass_size = stage->pass_size;
    batching b = batching_make(&before, j->batching.samples, j->rank_count);
    j->origin.other_pass_size = b.micro_batch != j->batching.micro_batch ? b.pass_size : 0;
}

static status open_job(job **out, const invocation *in, const run_stage *stage)
{
    const char *weights = stage->done_steps ? NULL : in->cfg->model.weights;
    TRY(job_create(out, JOB_TRAIN, in->cfg, in->ranks, in->cores, weights));
    if (!stage->done_steps)
        return OK;
    compare_passes(*out, stage);
    return checkpoint_restore(*out, run_folder_file(in->folder, FILE_CHECKPOINTS),
                              stage->done_steps);
}

status command_train(const invocation *in)
{
    run_folder *folder = comm_rank(in->ranks) == 0 ? in->folder : NULL;
    run_stage stage;
    TRY(inspect(&stage, in, folder));
    if (stage.finished && folder)
        printf("%s already holds this run, finished. Add --fresh to train it again.\n",
               in->cfg->run.output);
    if (stage.finished)
        return OK;

    job *j = NULL;

    status st = comm_agree(in->ranks, open_job(&j, in, &stage));
    assert(j || st != OK);
    if (st == OK)
        st = job_connect(j);
    if (st == OK)
        st = comm_agree(in->ranks, folder ? begin(j, folder, stage.done_steps) : OK);
    if (st == OK)
        st = train(j, folder, stage.done_steps);
    if (j)
        device_end_work(&j->device, st, in->ranks);
    caches_close(j);
    job_destroy(j);
    return st;
}

#include "engine/run/loop/train.h"
#include "engine/checkpoint/contents.h"
#include "engine/checkpoint/disk/shelf.h"
#include "engine/checkpoint/folder/length.h"
#include "engine/checkpoint/ranks.h"
#include "engine/classes/names.h"
#include "engine/cli/cautions.h"
#include "engine/cli/commands.h"
#include "engine/io/checksum.h"
#include "engine/io/kinds.h"
#include "engine/models/input_notes.h"
#include "engine/report/banner.h"
#include "engine/run/caches.h"
#include "engine/tune/tuning.h"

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

status job_connect(job *j)
{
    TRY(check_devices_match(j));
    TRY(ranks_check_data(j));
    TRY(ranks_check_choices(j));
    TRY(ranks_check_start(j));
    executor_choose_overlap(j->executor, j->cfg->run.overlap);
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
    if (j->weights_path && (!job_is_detector(j) || weights_are_caffemodel(j->weights_path)))
        TRY(input_notes_warn(out, j->cfg, j->weights_path));
    return class_labels_warn(out, j->train, j->weights_path);
}

/* The warnings are made first, since model.weights may be among the files that are set aside. */
static status take_folder(const job *j, run_folder *folder, const run_stage *stage)
{
    char *warnings = NULL;
    size_t size_bytes;
    FILE *out = open_memstream(&warnings, &size_bytes);
    if (!out)
        return fail_memory();
    status st = stage->done_steps ? OK : warn_about_start(out, j);
    if (fclose(out) != 0 && st == OK)
        st = fail_memory();
    if (st == OK)
        st = run_folder_begin(folder, j->cfg, stage);
    if (st == OK && j->tuning)
        st = run_folder_keep_engines(folder, j->tuning->text, stage);
    if (st == OK) {
        printf("trainer " TRAINER_VERSION ": training %s\n", j->cfg->path);
        banner_print(stdout, j);
        fputs(warnings, stdout);
        caution_of_overrides(stdout, j->cfg);
        caution_of_data(stdout, j);
    }
    free(warnings);
    return st;
}

static status begin(const job *j, run_folder *folder, const run_stage *stage)
{
    TRY(take_folder(j, folder, stage));
    TRY(banner_warn_of_classes(stdout, j));
    banner_label(stdout, "Output");
    fputs(j->cfg->run.output, stdout);
    run_folder_describe(stdout, folder, stage);
    length_describe(stdout, stage, j);
    fflush(stdout);
    return OK;
}

static status look_at_folder(run_stage *stage, const invocation *in)
{
    TRY(run_folder_lock(in->folder, in->cfg));
    TRY(run_folder_inspect(stage, in->folder, in->cfg, in->args->fresh));
    bool starts = !stage->finished && !stage->done_steps;
    return starts && in->cfg->model.weights ? checksum_refuse_wrong(in->cfg->model.weights) : OK;
}

/* Rank 0 looks at the folder, and tells the others. */
static status inspect(run_stage *stage, const invocation *in)
{
    *stage = (run_stage){0};
    TRY(ranks_check_config(in->ranks, in->cfg));
    status st = job_check_length(in->cfg);
    if (st == OK && comm_rank(in->ranks) == 0)
        st = look_at_folder(stage, in);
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

static status open_job(job **out, const invocation *in, run_stage *stage)
{
    const char *weights = stage->done_steps ? NULL : in->cfg->model.weights;
    TRY(job_create(out, JOB_TRAIN, in->cfg, in->ranks, in->cores, weights));
    if (!stage->done_steps)
        return OK;
    TRY(length_settle(stage, *out));
    compare_passes(*out, stage);
    return checkpoint_restore(*out, run_folder_file(in->folder, FILE_CHECKPOINTS),
                              stage->done_steps);
}

static void point_out_best(const run_folder *folder)
{
    const char *link = run_folder_file(folder, FILE_BEST);
    int64_t step = shelf_linked_step(link);
    if (step)
        printf("Step %s validated best: %s\n", text_count(step).text, link);
}

static status run_job(job *j, run_folder *folder, const run_stage *stage)
{
    TRY(job_connect(j));
    TRY(comm_agree(j->ranks, folder ? begin(j, folder, stage) : OK));
    TRY(train(j, folder, stage->done_steps));
    if (folder && !comm_pulse(j->ranks)->stopped)
        point_out_best(folder);
    return OK;
}

status command_train(const invocation *in)
{
    run_folder *folder = comm_rank(in->ranks) == 0 ? in->folder : NULL;
    run_stage stage;
    TRY(inspect(&stage, in));
    job *j = NULL;
    status st = stage.finished ? OK : comm_agree(in->ranks, open_job(&j, in, &stage));
    if (st == OK && !stage.finished) {
        assert(j);
        st = run_job(j, folder, &stage);
    } else if (st == OK && folder) {
        caution_of_overrides(stdout, in->cfg);
        printf("%s already holds this run, finished. Add --fresh to train it again.\n",
               in->cfg->run.output);
    }
    if (j)
        device_end_work(&j->device, st, in->ranks);
    caches_close(j);
    job_destroy(j);
    return st;
}

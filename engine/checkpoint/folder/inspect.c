/* What a run's folder holds, and so what is left to do. */
#include "engine/report/folder.h"

#include "base/text.h"
#include "engine/checkpoint/disk/shelf.h"
#include "engine/checkpoint/folder/aside.h"
#include "engine/checkpoint/folder/marks.h"
#include "engine/checkpoint/settings.h"
#include "engine/config/compare.h"
#include "engine/io/safetensors.h"
#include "engine/tune/record.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static bool has(const run_folder *folder, run_file file)
{
    return path_exists(run_folder_file(folder, file));
}

typedef enum { CONFIG_IS_OURS, CONFIG_IS_LOST, CONFIG_IS_FOREIGN } config_state;

/* One that is cut short after its heading still counts as ours. */
static config_state examine_config(const run_folder *folder)
{
    const char *heading = "; trainer config, format ";
    char *text;
    if (text_read(&text, run_folder_file(folder, FILE_CONFIG), (size_t)16 << 20) != OK)
        return CONFIG_IS_LOST;
    config_state state = text_starts_with(text, heading)   ? CONFIG_IS_OURS
                         : text_starts_with(heading, text) ? CONFIG_IS_LOST
                                                           : CONFIG_IS_FOREIGN;
    free(text);
    return state;
}

static bool holds_a_run(const run_folder *folder)
{
    return examine_config(folder) == CONFIG_IS_OURS &&
           (has(folder, FILE_METRICS) || has(folder, FILE_CHECKPOINTS));
}

int64_t run_folder_summary_steps(const run_folder *folder)
{
    char *text;
    if (text_read(&text, run_folder_file(folder, FILE_SUMMARY), (size_t)256 << 20) != OK)
        return 0;
    json_t *summary = json_loads(text, 0, NULL);
    int64_t steps = json_integer_value(json_object_get(summary, "steps"));
    json_decref(summary);
    free(text);
    return steps > 0 ? steps : 0;
}

static bool has_whole_weights(const run_folder *folder)
{
    if (!has(folder, FILE_WEIGHTS))
        return false;
    safetensors *file;
    if (safetensors_open(&file, run_folder_file(folder, FILE_WEIGHTS)) != OK) {
        fprintf(stderr, "Warning  %s; so the run is not finished\n", status_message());
        return false;
    }
    safetensors_close(file);
    return true;
}

static bool has_saved(const run_folder *folder)
{
    char mark[PATH_MAX];
    return (path_join(mark, run_folder_path(folder), SAVED_MARK) == OK && path_exists(mark)) ||
           has(folder, FILE_SUMMARY) || has(folder, FILE_FINISHED) ||
           shelf_linked_step(run_folder_file(folder, FILE_BEST));
}

/* Fails if the configs differ, except in their length where the run has a checkpoint. `holder` is
 * the file or folder that `before` is from. */
static status compare_runs(run_stage *stage, const config *before, const config *cfg,
                           const char *holder)
{
    stage->precision = before->train.precision;
    stage->batch_size = before->train.batch_size;
    stage->pass_size = before->run.pass_size;
    stage->steps = before->train.steps;
    stage->epochs = before->train.epochs;
    config stretched = *before;
    stretched.train.steps = cfg->train.steps;
    stretched.train.epochs = cfg->train.epochs;
    char *difference;
    TRY(config_compare(&difference, &stretched, cfg));
    bool same_otherwise = !difference;
    if (same_otherwise)
        TRY(config_compare(&difference, before, cfg));
    stage->unsettled = same_otherwise && difference;
    status st = OK;
    if (difference && !(same_otherwise && stage->done_steps))
        st = fail(ERR_INPUT,
                  "%s: holds a run with other settings: %s%s; choose another run.output, or add "
                  "--fresh to set that run aside",
                  holder, difference,
                  same_otherwise ? ", and it has no checkpoint to go on from" : "");
    free(difference);
    return st;
}

static status compare_with_file(run_stage *stage, const run_folder *folder, const config *cfg)
{
    const char *path = run_folder_file(folder, FILE_CONFIG);
    if (examine_config(folder) != CONFIG_IS_OURS)
        return fail(ERR_INPUT,
                    "%s: is missing or damaged, and no checkpoint has the run's settings; restore "
                    "it from a copy, or add --fresh to set the run aside",
                    path);
    config *before;
    TRY(config_load_record(&before, path));
    status st = compare_runs(stage, before, cfg, run_folder_path(folder));
    config_destroy(before);
    return st;
}

static status compare_with_checkpoint(run_stage *stage, const run_folder *folder, const config *cfg)
{
    const char *checkpoints = run_folder_file(folder, FILE_CHECKPOINTS);
    char path[PATH_MAX];
    TRY(checkpoint_path(path, checkpoints, stage->done_steps));
    config *before;
    TRY(settings_load(&before, checkpoints, stage->done_steps));
    if (!before)
        return compare_with_file(stage, folder, cfg);
    stage->data_moved = config_follow_data(before, cfg);
    status st = compare_runs(stage, before, cfg, path);
    config_destroy(before);
    /* The length may have changed since that save. */
    bool ended_elsewhere =
        stage->summary_steps && !(stage->is_final && stage->summary_steps == stage->done_steps);
    stage->unsettled |= stage->data_moved || ended_elsewhere;
    return st;
}

static status look_for_engines(run_stage *stage, const run_folder *folder)
{
    safetensors *file;
    TRY(checkpoint_path(stage->engines, run_folder_file(folder, FILE_CHECKPOINTS),
                        stage->done_steps));
    TRY(safetensors_open(&file, stage->engines));
    if (!safetensors_metadata(file, RECORD_KEY)) {
        const char *device = safetensors_metadata(file, "device");
        stage->untuned = device && text_starts_with(device, "cuda ");
        *stage->engines = '\0';
    }
    safetensors_close(file);
    return OK;
}

/* A finished run needs no checkpoint, so this keeps the message unless it is one. */
static status excuse_if_finished(run_stage *out, const run_folder *folder, const config *cfg,
                                 status st)
{
    char reason[STATUS_MESSAGE_BYTES];
    memcpy(reason, status_message(), sizeof reason);
    out->finished = out->was_finished && compare_with_file(out, folder, cfg) == OK;
    return out->finished ? OK : fail(st, "%s", reason);
}

static status inspect_checkpoints(run_stage *out, const run_folder *folder, const config *cfg)
{
    if (examine_config(folder) == CONFIG_IS_FOREIGN)
        return fail(ERR_INPUT,
                    "%s: a run would overwrite this file, which is not as trainer wrote it; move "
                    "it away, and the run goes on from its checkpoint",
                    run_folder_file(folder, FILE_CONFIG));
    checkpoint_facts facts;
    status st = checkpoint_choose(&out->done_steps, &facts,
                                  run_folder_file(folder, FILE_CHECKPOINTS), stderr);
    if (st != OK)
        return excuse_if_finished(out, folder, cfg, st);
    out->is_final = facts.kind == CHECKPOINT_FINAL;
    TRY(compare_with_checkpoint(out, folder, cfg));
    out->finished = out->was_finished && !out->unsettled;
    if (facts.kind != CHECKPOINT_UNKNOWN)
        out->pass_size = facts.pass_size;
    return look_for_engines(out, folder);
}

/* Releases without run.keep_checkpoints left no mark of their saves. */
static bool repeats(const run_folder *folder, const config *cfg)
{
    config *before;
    run_stage unused = {0};
    bool same = config_load_record(&before, run_folder_file(folder, FILE_CONFIG)) == OK &&
                config_is_set(before, "run.keep_checkpoints") &&
                compare_runs(&unused, before, cfg, "") == OK;
    config_destroy(before);
    return same;
}

static status inspect_remains(run_stage *out, const run_folder *folder, const config *cfg)
{
    if (!holds_a_run(folder) && !(has_saved(folder) && has(folder, FILE_METRICS)))
        return fail(
            ERR_INPUT,
            "%s: a run would overwrite this file, and the folder holds no run of trainer's; "
            "choose another run.output, or add --fresh to set the file aside",
            run_folder_any_file(folder));
    if (!out->was_finished && has_saved(folder))
        return fail(ERR_INPUT,
                    "%s: the run's checkpoints are gone; restore them from a copy, or add --fresh "
                    "to set the rest aside and start again",
                    run_folder_file(folder, FILE_CHECKPOINTS));
    if (!has(folder, FILE_WEIGHTS)) {
        out->repeats = repeats(folder, cfg);
        return OK;
    }
    out->finished = out->was_finished;
    return compare_with_file(out, folder, cfg);
}

status run_folder_inspect(run_stage *out, const run_folder *folder, const config *cfg, bool fresh)
{
    *out = (run_stage){.fresh = fresh};
    const char *path = run_folder_path(folder);
    if (!run_folder_any_file(folder) || aside_is_unfinished(path))
        return OK;
    if (fresh && !marks_show_fresh_is_spent(path))
        return OK;
    if (fresh)
        fprintf(stderr, "trainer: ignoring --fresh, since this requeued job began the run in %s\n",
                path);
    int64_t *steps;
    int count;
    status st = checkpoint_list(&steps, &count, run_folder_file(folder, FILE_CHECKPOINTS));
    free(steps);
    TRY(st);
    out->summary_steps = run_folder_summary_steps(folder);
    out->was_finished = has(folder, FILE_SUMMARY) && has_whole_weights(folder);
    return count ? inspect_checkpoints(out, folder, cfg) : inspect_remains(out, folder, cfg);
}

status run_stage_share(run_stage *stage, config *cfg, comm *ranks)
{
    TRY(comm_broadcast(ranks, stage, sizeof *stage));
    if (stage->finished || !stage->done_steps)
        return OK;
    /* A run that began in true fp32 stays so on a card that has tf32. */
    if (stage->precision == PRECISION_FP32)
        cfg->train.precision = PRECISION_FP32;
    if (cfg->train.batch_size == CONFIG_AUTO)
        cfg->train.batch_size = stage->batch_size;
    if (cfg->run.pass_size == CONFIG_AUTO)
        cfg->run.pass_size = stage->pass_size;
    cfg->run.engines = *stage->engines ? stage->engines : NULL;
    if (stage->untuned && !cfg->train.exact_grain && !config_is_set(cfg, "run.tune"))
        cfg->run.tune = false;
    return OK;
}

int run_folder_batch_size(const run_folder *folder)
{
    config *recorded = NULL;
    bool loaded = holds_a_run(folder) &&
                  config_load_record(&recorded, run_folder_file(folder, FILE_CONFIG)) == OK;
    int size = loaded ? recorded->train.batch_size : CONFIG_AUTO;
    config_destroy(recorded);
    return size;
}

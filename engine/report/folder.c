#include "engine/report/folder.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/checkpoint/disk/files.h"
#include "engine/checkpoint/folder/aside.h"
#include "engine/checkpoint/folder/lock.h"
#include "engine/checkpoint/folder/rewind.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const file_names[FILE_COUNT] = {
    [FILE_SUMMARY] = "summary.json",    [FILE_WEIGHTS] = "model.safetensors",
    [FILE_CHECKPOINTS] = "checkpoints", [FILE_METRICS] = "metrics.jsonl",
    [FILE_CONFIG] = "config.ini",       [FILE_REPORT] = "report.html",
    [FILE_EVENTS] = "tensorboard",      [FILE_FINISHED] = "finished",
    [FILE_BEST] = "best.safetensors",
};

struct run_folder {
    char *path, *files[FILE_COUNT];
    folder_lock *lock;
    FILE *metrics;
    char *set_aside, *kept_results; /* where run_folder_begin moved things, or NULL */
    int damaged_count;
};

status run_folder_create(run_folder **out, const config *cfg)
{
    run_folder *f = *out = calloc(1, sizeof *f);
    if (!f)
        return fail_memory();
    f->path = strdup(cfg->run.output);
    bool complete = f->path;
    for (size_t end = complete ? strlen(f->path) : 0; end > 1 && f->path[end - 1] == '/'; end--)
        f->path[end - 1] = '\0';
    for (int i = 0; complete && i < FILE_COUNT; i++)
        complete = (f->files[i] = text_format("%s/%s", f->path, file_names[i]));
    if (complete)
        return OK;
    run_folder_destroy(f);
    *out = NULL;
    return fail_memory();
}

void run_folder_destroy(run_folder *folder)
{
    if (!folder)
        return;
    if (folder->metrics)
        fclose(folder->metrics);
    folder_lock_release(folder->lock);
    for (int i = 0; i < FILE_COUNT; i++)
        free(folder->files[i]);
    free(folder->set_aside);
    free(folder->kept_results);
    free(folder->path);
    free(folder);
}

const char *run_folder_file(const run_folder *folder, run_file file)
{
    return folder->files[file];
}

FILE *run_folder_metrics(const run_folder *folder)
{
    return folder->metrics;
}

static bool has(const run_folder *folder, run_file file)
{
    return path_exists(folder->files[file]);
}

/* Empty metrics are what a kill leaves before config.ini is written. */
static const char *first_existing(const run_folder *folder)
{
    struct stat info;
    for (int i = FILE_COUNT - 1; i >= 0; i--)
        if (stat(folder->files[i], &info) == 0 && (i != FILE_METRICS || info.st_size > 0))
            return folder->files[i];
    return NULL;
}

static bool holds_a_run(const run_folder *folder)
{
    char *text;
    if (text_read(&text, folder->files[FILE_CONFIG], (size_t)16 << 20) != OK)
        return false;
    const char *heading = "; trainer config, format ";
    bool ours = strncmp(text, heading, strlen(heading)) == 0;
    free(text);
    return ours && (has(folder, FILE_METRICS) || has(folder, FILE_CHECKPOINTS));
}

status run_folder_lock(run_folder *folder, const config *cfg)
{
    if (!path_is_folder(folder->path))
        return OK;
    /* The other ranks must not give up on this one while it waits. */
    return folder_lock_take(&folder->lock, folder->path, cfg->run.timeout / 2);
}

/* Fails if the configs differ, except in their length where `may_grow`. */
static status compare_runs(run_stage *stage, const run_folder *folder, const config *before,
                           const config *cfg, bool may_grow)
{
    config stretched = *before;
    stretched.train.steps = cfg->train.steps;
    stretched.train.epochs = cfg->train.epochs;
    char *difference;
    TRY(config_compare(&difference, &stretched, cfg));
    bool same_otherwise = !difference;
    if (same_otherwise)
        TRY(config_compare(&difference, before, cfg));
    stage->other_length = same_otherwise && difference;
    status st = OK;
    if (difference && !(same_otherwise && may_grow))
        st = fail(ERR_INPUT,
                  "%s: holds a run with other settings: %s%s; choose another run.output, or add "
                  "--fresh to set that run aside",
                  folder->path, difference,
                  same_otherwise ? ", and it has no checkpoint to go on from" : "");
    free(difference);
    return st;
}

static status read_settings(run_stage *stage, const run_folder *folder, const config *cfg,
                            bool may_grow)
{
    config *before;
    TRY(config_load(&before, folder->files[FILE_CONFIG], NULL, 0));
    stage->precision = before->train.precision;
    stage->batch_size = before->train.batch_size;
    stage->pass_size = before->run.pass_size;
    stage->steps = before->train.steps;
    stage->epochs = before->train.epochs;
    status st = compare_runs(stage, folder, before, cfg, may_grow);
    config_destroy(before);
    return st;
}

static status inspect_run(run_stage *out, const run_folder *folder, const config *cfg)
{
    const char *checkpoints = folder->files[FILE_CHECKPOINTS];
    int64_t *steps;
    int count;
    status st = checkpoint_list(&steps, &count, checkpoints);
    free(steps);
    TRY(st);
    if (count == 0 && !has(folder, FILE_WEIGHTS)) {
        run_stage unused;
        out->repeats = !has(folder, FILE_SUMMARY) && !has(folder, FILE_FINISHED) &&
                       read_settings(&unused, folder, cfg, false) == OK;
        return OK;
    }
    TRY(read_settings(out, folder, cfg, count > 0));
    out->was_finished = has(folder, FILE_SUMMARY) && has(folder, FILE_WEIGHTS);
    out->finished = out->was_finished && !out->other_length;
    if (out->finished)
        return OK;
    checkpoint_facts facts;
    TRY(checkpoint_choose(&out->done_steps, &facts, checkpoints, stderr));
    /* config.ini may be from a later start, which saved nothing. */
    if (facts.kind != CHECKPOINT_UNKNOWN)
        out->pass_size = facts.pass_size;
    return OK;
}

status run_folder_inspect(run_stage *out, const run_folder *folder, const config *cfg, bool fresh)
{
    *out = (run_stage){0};
    const char *existing = first_existing(folder);
    if (!existing || fresh || aside_is_unfinished(folder->path))
        return OK;
    if (!holds_a_run(folder))
        return fail(
            ERR_INPUT,
            "%s: a run would overwrite this file, and the folder holds no run of trainer's; "
            "choose another run.output, or add --fresh to set the file aside",
            existing);
    return inspect_run(out, folder, cfg);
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
    return OK;
}

int run_folder_batch_size(const run_folder *folder)
{
    config *recorded = NULL;
    bool loaded =
        holds_a_run(folder) && config_load(&recorded, folder->files[FILE_CONFIG], NULL, 0) == OK;
    int size = loaded ? recorded->train.batch_size : CONFIG_AUTO;
    config_destroy(recorded);
    return size;
}

static status check_writable(const char *path)
{
    if (access(path, W_OK | X_OK) == 0 || errno == ENOENT)
        return OK;
    return fail(ERR_INPUT, "%s: cannot write here: %s; mend that, or choose another run.output",
                path, strerror(errno));
}

static status make_and_lock(run_folder *f, const config *cfg)
{
    if (folder_create(f->path) != OK)
        return fail(ERR_INPUT, "%s; choose another run.output", status_message());
    TRY(folder_sync_above(f->path));
    TRY(run_folder_lock(f, cfg));
    if (first_existing(f))
        return fail(ERR_INPUT,
                    "%s: another job used this folder while this one was starting; run this "
                    "again, or choose another run.output",
                    f->path);
    return OK;
}

/* A run that saved nothing only writes the same lines again, so those need not be kept. */
static status clear_for_start(run_folder *f, bool repeats)
{
    if (repeats && (rmdir(f->files[FILE_CHECKPOINTS]) == 0 || errno == ENOENT))
        return OK;
    if (!first_existing(f) && !aside_is_unfinished(f->path))
        return OK;
    return aside_move(&f->set_aside, f->path, file_names, FILE_COUNT);
}

/* All checkpoints after the chosen one were found damaged. */
static status clear_for_continuing(run_folder *f, const run_stage *stage)
{
    const char *checkpoints = f->files[FILE_CHECKPOINTS];
    TRY(check_writable(checkpoints));
    int64_t *steps;
    int count;
    status st = checkpoint_list(&steps, &count, checkpoints);
    for (int i = 0; st == OK && i < count && steps[i] > stage->done_steps; i++, f->damaged_count++)
        st = checkpoint_mark_damaged(checkpoints, steps[i]);
    free(steps);
    if (st != OK || !stage->extended_from)
        return st;
    return aside_keep_results(&f->kept_results, f->files[FILE_FINISHED], stage->extended_from,
                              f->files[FILE_CONFIG], f->files[FILE_WEIGHTS],
                              f->files[FILE_SUMMARY]);
}

status run_folder_begin(run_folder *folder, const config *cfg, const run_stage *stage)
{
    if (!folder->lock)
        TRY(make_and_lock(folder, cfg));
    TRY(check_writable(folder->path));
    for (int i = 0; i < FILE_COUNT; i++)
        drafts_remove(folder->path, file_names[i]);
    drafts_remove(folder->files[FILE_CHECKPOINTS], CHECKPOINT_PATTERN);
    TRY(stage->done_steps ? clear_for_continuing(folder, stage)
                          : clear_for_start(folder, stage->repeats));
    TRY(metrics_rewind(&folder->metrics, folder->files[FILE_METRICS], stage->done_steps));
    char *text;
    TRY(config_format(&text, cfg));
    status st = file_write(folder->files[FILE_CONFIG], text, strlen(text));
    free(text);
    return st;
}

void run_folder_describe(FILE *out, const run_folder *folder, const run_stage *stage)
{
    if (folder->set_aside)
        fprintf(out, "; what was there is now in %s", folder->set_aside);
    else if (stage->repeats)
        fputs("; starting again, since the last attempt saved nothing", out);
    if (stage->done_steps)
        fprintf(out, "; continuing after step %s", text_count(stage->done_steps).text);
    if (folder->damaged_count)
        fprintf(out, "; %d checkpoint%s renamed to *.damaged", folder->damaged_count,
                text_plural(folder->damaged_count));
    if (folder->kept_results)
        fprintf(out, "; the results so far are now in %s", folder->kept_results);
    fputc('\n', out);
}

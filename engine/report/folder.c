#include "engine/report/folder.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/checkpoint/disk/files.h"
#include "engine/checkpoint/folder/aside.h"
#include "engine/checkpoint/folder/lock.h"
#include "engine/checkpoint/folder/marks.h"
#include "engine/checkpoint/folder/rewind.h"
#include "engine/checkpoint/settings.h"
#include "engine/tune/record.h"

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
    [FILE_BEST] = "best.safetensors",   [FILE_CAFFE_LOG] = "caffe_output.log",
    [FILE_ENGINES] = RECORD_FILE,
};

struct run_folder {
    char *path, *files[FILE_COUNT];
    folder_lock *lock;
    FILE *metrics;
    char *set_aside, *kept_results; /* where run_folder_begin moved things, or NULL */
    int damaged_count;
    bool mended_engines;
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

const char *run_folder_path(const run_folder *folder)
{
    return folder->path;
}

FILE *run_folder_metrics(const run_folder *folder)
{
    return folder->metrics;
}

/* Empty metrics are what a kill leaves before config.ini is written. */
const char *run_folder_any_file(const run_folder *folder)
{
    struct stat info;
    for (int i = FILE_COUNT - 1; i >= 0; i--)
        if (stat(folder->files[i], &info) == 0 && (i != FILE_METRICS || info.st_size > 0))
            return folder->files[i];
    return NULL;
}

status run_folder_lock(run_folder *folder, const config *cfg)
{
    if (!path_is_folder(folder->path))
        return OK;
    /* The other ranks must not give up on this one while it waits. */
    return folder_lock_take(&folder->lock, folder->path, cfg->run.timeout / 2);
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
    if (run_folder_any_file(f))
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
    if (!run_folder_any_file(f) && !aside_is_unfinished(f->path))
        return OK;
    return aside_move(&f->set_aside, f->path, file_names, FILE_COUNT);
}

/* config.ini may have been edited since, or lost. */
static status keep_results(run_folder *f, const run_stage *stage)
{
    char *text = NULL;
    size_t size_bytes;
    if (stage->is_final && stage->done_steps == stage->earlier_steps)
        TRY(settings_read_text(&text, f->files[FILE_CHECKPOINTS], stage->done_steps));
    if (!text && path_exists(f->files[FILE_CONFIG]))
        TRY(file_read(&text, &size_bytes, f->files[FILE_CONFIG], (size_t)16 << 20));
    status st = aside_keep_results(&f->kept_results, f->files[FILE_FINISHED], stage->earlier_steps,
                                   text, f->files[FILE_WEIGHTS], f->files[FILE_SUMMARY]);
    free(text);
    return st;
}

static status mark_saved(const run_folder *folder)
{
    char path[PATH_MAX];
    TRY(path_join(path, folder->path, SAVED_MARK));
    drafts_remove(folder->path, SAVED_MARK);
    return path_exists(path) ? OK : file_write(path, "", 0);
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
    TRY(st);
    TRY(mark_saved(f));
    return stage->earlier_steps ? keep_results(f, stage) : OK;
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
    if (!stage->done_steps)
        TRY(marks_start(folder->path, stage->fresh));
    TRY(metrics_rewind(&folder->metrics, folder->files[FILE_METRICS], stage->done_steps));
    char *text;
    TRY(config_format(&text, cfg));
    status st = file_write(folder->files[FILE_CONFIG], text, strlen(text));
    free(text);
    return st;
}

static bool holds_the_checkpoints_engines(const run_folder *folder, const run_stage *stage)
{
    char *ours = NULL, *saved = NULL;
    bool same = record_read_text(&ours, folder->files[FILE_ENGINES]) == OK &&
                record_read_text(&saved, stage->engines) == OK && strcmp(ours, saved) == 0;
    free(ours);
    free(saved);
    return same;
}

status run_folder_keep_engines(run_folder *folder, const char *text, const run_stage *stage)
{
    folder->mended_engines = *stage->engines && !holds_the_checkpoints_engines(folder, stage);
    TRY(file_write(folder->files[FILE_ENGINES], text, strlen(text)));
    if (!folder->kept_results)
        return OK;
    /* For the config.ini there. */
    char path[PATH_MAX];
    TRY(path_join(path, folder->kept_results, RECORD_FILE));
    return file_write(path, text, strlen(text));
}

void run_folder_describe(FILE *out, const run_folder *folder, const run_stage *stage)
{
    if (folder->set_aside)
        fprintf(out, "; what was there is now in %s", folder->set_aside);
    else if (stage->repeats)
        fputs("; starting again, since the last attempt saved nothing", out);
    if (stage->done_steps)
        fprintf(out, "; continuing after step %s", text_count(stage->done_steps).text);
    if (stage->data_moved)
        fputs("; the data's path has changed, and its digest has not", out);
    if (folder->damaged_count)
        fprintf(out, "; %d checkpoint%s renamed to *.damaged", folder->damaged_count,
                text_plural(folder->damaged_count));
    if (folder->mended_engines)
        fputs("; " RECORD_FILE " was missing or changed, and is restored from the checkpoint", out);
    if (folder->kept_results)
        fprintf(out, "; the results so far are now in %s", folder->kept_results);
    fputc('\n', out);
}

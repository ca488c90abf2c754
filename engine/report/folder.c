#include "engine/report/folder.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/run/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const file_names[FILE_COUNT] = {
    [FILE_SUMMARY] = "summary.json",    [FILE_WEIGHTS] = "model.safetensors",
    [FILE_CHECKPOINTS] = "checkpoints", [FILE_METRICS] = "metrics.jsonl",
    [FILE_CONFIG] = "config.ini",       [FILE_REPORT] = "report.html",
    [FILE_EVENTS] = "tensorboard",
};

struct run_folder {
    char *path, *set_aside;
    char *files[FILE_COUNT];
    int lock;
    FILE *metrics;
};

status run_folder_create(run_folder **out, const config *cfg)
{
    run_folder *f = *out = calloc(1, sizeof *f);
    if (!f)
        return fail_memory();
    f->lock = -1;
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
    if (folder->lock >= 0)
        close(folder->lock);
    for (int i = 0; i < FILE_COUNT; i++)
        free(folder->files[i]);
    free(folder->set_aside);
    free(folder->path);
    free(folder);
}

const char *run_folder_file(const run_folder *folder, run_file file)
{
    return folder->files[file];
}

const char *run_folder_set_aside(const run_folder *folder)
{
    return folder->set_aside;
}

FILE *run_folder_metrics(const run_folder *folder)
{
    return folder->metrics;
}

static const char *first_existing(const run_folder *folder)
{
    for (int i = FILE_COUNT - 1; i >= 0; i--)
        if (path_exists(folder->files[i]))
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
    return ours && path_exists(folder->files[FILE_METRICS]);
}

status run_folder_inspect(run_stage *out, const run_folder *folder, const config *cfg, bool fresh)
{
    *out = (run_stage){0};
    const char *existing = first_existing(folder);
    if (!existing || fresh)
        return OK;
    if (!holds_a_run(folder))
        return fail(
            ERR_INPUT,
            "%s: a run would overwrite this file, and the folder holds no run of trainer's; "
            "choose another run.output, or add --fresh to set the file aside",
            existing);
    out->finished =
        path_exists(folder->files[FILE_SUMMARY]) && path_exists(folder->files[FILE_WEIGHTS]);
    out->done_steps = checkpoint_newest(folder->files[FILE_CHECKPOINTS]);
    if (!path_exists(folder->files[FILE_WEIGHTS]) && out->done_steps == 0)
        return OK;
    config *before = NULL;
    char *difference = NULL;
    status st = config_load(&before, folder->files[FILE_CONFIG], NULL, 0);
    if (st == OK) {
        out->precision = before->train.precision;
        out->batch_size = before->train.batch_size;
        out->pass_size = before->run.pass_size;
        st = config_compare(&difference, before, cfg);
    }
    if (difference)
        st = fail(ERR_INPUT,
                  "%s: holds a run with other settings: %s; choose another run.output, or "
                  "add --fresh to set that run aside",
                  folder->path, difference);

    free(difference);
    config_destroy(before);
    return st;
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

static status take_lock(run_folder *f)
{
    f->lock = open(f->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (f->lock < 0 || access(f->path, W_OK) != 0)
        return fail(ERR_INPUT, "%s: cannot write here: %s; choose another run.output", f->path,
                    strerror(errno));
    /* Any other error means a file system without locks, which is no reason not to train. */
    if (flock(f->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(ERR_INPUT, "%s: another job is using this folder; choose another run.output",
                    f->path);
    return OK;
}

/* Moves the run's files rather than the folder, which may be a mount point, the working directory
 * or the home of other files. */
static status set_aside(run_folder *f)
{
    for (int number = 1;; number++) {
        free(f->set_aside);
        f->set_aside = text_format("%s.old-%d", f->path, number);
        if (!f->set_aside)
            return fail_memory();
        if (mkdir(f->set_aside, 0777) == 0)
            break;
        if (errno != EEXIST)
            return fail(ERR_INPUT,
                        "%s: cannot make this folder for the earlier run: %s; choose "
                        "another run.output",
                        f->set_aside, strerror(errno));
    }
    for (int i = 0; i < FILE_COUNT; i++) {
        char *moved = text_format("%s/%s", f->set_aside, file_names[i]);
        if (!moved)
            return fail_memory();
        int reason = rename(f->files[i], moved) == 0 ? 0 : errno;
        free(moved);
        if (reason && reason != ENOENT)
            return fail(ERR_INPUT, "%s: cannot move it to %s: %s; choose another run.output",
                        f->files[i], f->set_aside, strerror(reason));
    }
    return OK;
}

/* The size of the lines up to the one for `step` itself. A crash may have cut the last short. */
static off_t metrics_bytes_through(FILE *metrics, int64_t step)
{
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    for (int64_t seen = 0; seen < step;) {
        ssize_t length = getline(&line, &capacity, metrics);
        json_t *row = length > 0 && line[length - 1] == '\n' ? json_loads(line, 0, NULL) : NULL;
        if (!row)
            break;
        seen = json_integer_value(json_object_get(row, "step"));
        json_decref(row);
        kept += length;
    }
    free(line);
    return kept;
}

static status open_metrics(run_folder *f, int64_t done_steps)
{
    f->metrics = fopen(f->files[FILE_METRICS], "a+e");
    if (!f->metrics ||
        ftruncate(fileno(f->metrics), metrics_bytes_through(f->metrics, done_steps)) != 0 ||
        fseeko(f->metrics, 0, SEEK_END) != 0)
        return fail(ERR_RUNTIME, "%s: cannot write: %s", f->files[FILE_METRICS], strerror(errno));
    return OK;
}

status run_folder_begin(run_folder *folder, const config *cfg, int64_t done_steps)
{
    if (folder_create(folder->path) != OK)
        return fail(ERR_INPUT, "%s; choose another run.output", status_message());
    TRY(take_lock(folder));
    if (done_steps == 0 && first_existing(folder))
        TRY(set_aside(folder));
    char *text;
    TRY(config_format(&text, cfg));
    status st = file_write(folder->files[FILE_CONFIG], text, strlen(text));
    free(text);
    return st == OK ? open_metrics(folder, done_steps) : st;
}

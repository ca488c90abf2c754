#include "engine/run/checkpoint.h"

#include "base/file.h"
#include "base/rng.h"
#include "engine/io/safetensors.h"
#include "kernels/math/step.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define NAME_START "step-"
#define NAME_END ".safetensors"
#define FORMAT_VERSION "1"

char *checkpoint_path(const char *folder, int64_t step)
{
    return text_format("%s/" NAME_START "%08" PRId64 NAME_END, folder, step);
}

int64_t checkpoint_newest(const char *folder)
{
    int64_t newest = 0;
    DIR *entries = opendir(folder);
    if (!entries)
        return 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (strncmp(entry->d_name, NAME_START, strlen(NAME_START)) != 0)
            continue;
        char *end;
        int64_t step = strtoll(entry->d_name + strlen(NAME_START), &end, 10);
        if (strcmp(end, NAME_END) == 0)
            newest = max_i64(newest, step);
    }
    closedir(entries);
    return newest;
}

static short_text decimal(int64_t value)
{
    short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, value);
    return out;
}

/* What decides the rounding outside exact mode, apart from the config's batch settings. */
static short_text split_text(const job *j)
{
    short_text out;
    snprintf(out.text, sizeof out.text, "%dx%d", comm_size(j->ranks),
             j->device.is_gpu ? 0 : j->cfg->run.threads);
    return out;
}

/* And so does this, on GPUs. */
static short_text reduction_text(const job *j)
{
    short_text out = {""};
    if (executor_reduction(j->executor)->method == REDUCE_NCCL)
        snprintf(out.text, sizeof out.text, "nccl %zu", j->plan->options.bucket_bytes);
    return out;
}

/* Of a classifier's training labels in order, its class names and its files' own names. */
static short_text labels_text(const job *j)
{
    const dataset_info *info = dataset_describe(j->train);
    uint64_t digest = 0;
    for (int c = 0; info->class_names && c < info->classes; c++)
        digest = rng_derive_name(rng_derive(digest, (uint64_t)c), info->class_names[c]);
    for (int64_t i = 0; !info->detection && i < info->count; i++) {
        digest = rng_derive(digest, (uint64_t)dataset_label(j->train, i));
        char path[PATH_MAX] = "";
        if (info->has_files)
            dataset_path(path, j->train, i);
        digest = rng_derive_name(digest, path_name(path));
    }
    return decimal((int64_t)(digest >> 1));
}

static bool scales_loss(const job *j)
{
    return j->graph->precision == PRECISION_FP16;
}

status checkpoint_save(job *j, const char *folder, int64_t step)
{
    short_text steps = decimal(step), samples = decimal(j->batching.samples), split = split_text(j);
    step_state state;
    TRY(executor_read_step(&state, j->executor));
    const loss_scaling *s = &state.scaling;
    char scaling[128];
    snprintf(scaling, sizeof scaling, "%.17g %" PRId64 " %" PRId64 " %" PRId64, s->scale,
             s->updates, s->clean_steps, s->skips_in_row);
    short_text reduction = reduction_text(j), labels = labels_text(j);
    device_text device = job_device_text(j);
    const char *scaling_key = scales_loss(j) ? "loss_scaling" : NULL; /* or the list's end */
    const char *const notes[] = {"checkpoint_format",
                                 FORMAT_VERSION,
                                 "step",
                                 steps.text,
                                 "samples",
                                 samples.text,
                                 "ranks_x_threads",
                                 split.text,
                                 "device",
                                 device.text,
                                 "reduction",
                                 reduction.text,
                                 "labels",
                                 labels.text,
                                 scaling_key,
                                 scaling,
                                 NULL};
    if (folder_create(folder) != OK)
        return ERR_RUNTIME;
    char *path = checkpoint_path(folder, step);
    status st =
        path ? job_save(j, path, 1 + j->plan->layout.optimizer_state_count, notes) : fail_memory();
    free(path);
    return st;
}

static status check_notes(const safetensors *file, const job *j, const char *path, int64_t step)
{
    const char *version = safetensors_metadata(file, "checkpoint_format");
    const char *steps = safetensors_metadata(file, "step");
    const char *samples = safetensors_metadata(file, "samples");
    if (version && strcmp(version, FORMAT_VERSION) != 0)
        return fail(ERR_INPUT,
                    "%s: has checkpoint format %.20s, and this version reads " FORMAT_VERSION
                    "; use a newer trainer",
                    path, version);
    if (!version || !steps || !samples || strcmp(steps, decimal(step).text) != 0 ||
        step > j->batching.total_steps)
        return fail(ERR_INPUT, "%s: is not this run's checkpoint of step %" PRId64 "; move it away",
                    path, step);
    if (strcmp(samples, decimal(j->batching.samples).text) != 0)
        return fail(ERR_INPUT,
                    "%s: was saved with %.20s training samples, and now there are %" PRId64
                    "; restore the data, or start a new run with this file as model.weights",
                    path, samples, j->batching.samples);
    const char *labels = safetensors_metadata(file, "labels");
    if (labels && strcmp(labels, labels_text(j).text) != 0)
        return fail(ERR_INPUT,
                    "%s: was saved with other training files, labels or class names; restore the "
                    "data, or start a new run with this file as model.weights",
                    path);
    return OK;
}

status checkpoint_check(const job *j, const char *folder, int64_t step)
{
    char *path = checkpoint_path(folder, step);
    safetensors *file = NULL;
    status st = path ? safetensors_open(&file, path) : fail_memory();
    if (st == OK)
        st = check_notes(file, j, path, step);
    safetensors_close(file);
    free(path);
    return st;
}

static status read_scaling(step_state *state, const safetensors *file, const char *path)
{
    loss_scaling *s = &state->scaling;
    const char *text = safetensors_metadata(file, "loss_scaling");
    char *end;
    s->scale = strtod(text ? text : "", &end);
    int64_t *counts[] = {&s->updates, &s->clean_steps, &s->skips_in_row};
    bool sound = s->scale >= LOSS_SCALE_MIN && s->scale <= LOSS_SCALE_MAX;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const char *start = end;
        *counts[i] = strtoll(start, &end, 10);
        sound &= end != start && *counts[i] >= 0 && *counts[i] <= state->step;
    }
    if (sound && !*end)
        return OK;
    return fail(ERR_INPUT, "%s: lacks the loss scaling of an fp16 run; move it away", path);
}

static void read_origin(job *j, const safetensors *file)
{
    const char *split = safetensors_metadata(file, "ranks_x_threads");
    const char *device = safetensors_metadata(file, "device");
    const char *reduction = safetensors_metadata(file, "reduction");
    j->origin.is_checkpoint = true;
    j->origin.split_changed = split && strcmp(split, split_text(j).text) != 0;
    snprintf(j->origin.reduction.text, sizeof j->origin.reduction.text, "%s",
             reduction ? reduction : "");
    /* A file that names no device is from before there were GPUs. */
    if (device ? strcmp(device, job_device_text(j).text) != 0 : j->device.is_gpu)
        snprintf(j->origin.other_device.text, sizeof j->origin.other_device.text, "%s",
                 device ? device : "cpu in fp32");
}

bool checkpoint_split_changed(const job *j)
{
    return j->origin.is_checkpoint &&
           (j->origin.split_changed ||
            strcmp(j->origin.reduction.text, reduction_text(j).text) != 0);
}

status checkpoint_restore(job *j, const char *folder, int64_t step)
{
    const char *path = j->weights_path = checkpoint_path(folder, step);
    const memory_layout *layout = &j->plan->layout;
    weights_file contents = {path, j->graph, layout, 1 + layout->optimizer_state_count, NULL};
    safetensors *file = NULL;
    status st = path ? safetensors_open(&file, path) : fail_memory();
    if (st == ERR_INPUT)
        st = fail(st, "%s\nMove this checkpoint away to continue from the one before it.",
                  status_message());

    if (st == OK)
        st = check_notes(file, j, path, step);
    if (st == OK) {
        read_origin(j, file);
        st = weights_load(executor_sink(j->executor), &j->loaded, &contents, true);
    }
    step_state state = {.step = step, .scaling.updates = step};
    if (st == OK && scales_loss(j))
        st = read_scaling(&state, file, path);
    if (st == OK)
        st = executor_write_step(j->executor, &state);
    safetensors_close(file);
    return st;
}

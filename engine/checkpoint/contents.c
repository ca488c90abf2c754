#include "engine/checkpoint/contents.h"

#include "engine/checkpoint/settings.h"
#include "engine/io/checksum.h"
#include "engine/io/safetensors.h"
#include "engine/models/input_notes.h"
#include "engine/tune/record.h"
#include "engine/tune/tuning.h"
#include "kernels/math/step.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char text[9 * FILE_SAMPLES + 1];
} note_text;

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

/* And so does this. In our own ring, the sum of two ranks has only one order. */
static short_text reduction_text(const job *j)
{
    short_text out = {""};
    if (executor_reduction(j->executor)->method == REDUCE_NCCL)
        snprintf(out.text, sizeof out.text, "nccl %zu", j->plan->options.bucket_bytes);
    else if (comm_size(j->ranks) > 2)
        snprintf(out.text, sizeof out.text, "ring %zu", j->plan->options.bucket_bytes);
    return out;
}

static note_text data_text(const data_digest *data)
{
    note_text out;
    snprintf(out.text, sizeof out.text, "%016" PRIx64 " %016" PRIx64 " %016" PRIx64,
             data->parts[DIGEST_LABELS], data->parts[DIGEST_NAMES], data->parts[DIGEST_PIXELS]);
    return out;
}

static note_text files_text(const set_record *set)
{
    note_text out = {""};
    for (int i = 0; i < FILE_SAMPLES; i++)
        text_append(out.text, sizeof out.text, "%s%" PRIx32, i ? " " : "", set->files[i]);
    return out;
}

static note_text best_text(validation_mark best)
{
    note_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 " %.17g %.17g", best.step, best.score,
             best.loss);
    return out;
}

static note_text scaling_text(const loss_scaling *s)
{
    note_text out;
    snprintf(out.text, sizeof out.text, "%.17g %" PRId64 " %" PRId64 " %" PRId64, s->scale,
             s->updates, s->clean_steps, s->skips_in_row);
    return out;
}

static bool scales_loss(const job *j)
{
    return j->graph->precision == PRECISION_FP16;
}

static status add_note(checkpoint_notes *notes, const char *key, const char *value)
{
    TRY(strings_add(&notes->strings, key, strlen(key)));
    return strings_add(&notes->strings, value, strlen(value));
}

static status add_run_notes(checkpoint_notes *notes, const job *j, const checkpoint_moment *moment)
{
    step_state state;
    TRY(executor_read_step(&state, j->executor));
    TRY(add_note(notes, CHECKSUM_KEY, CHECKSUM_BLANK));
    TRY(add_note(notes, "checkpoint_format", CHECKPOINT_FORMAT));
    TRY(add_note(notes, "step", decimal(moment->step).text));
    TRY(add_note(notes, "kind", checkpoint_kind_name(moment->kind)));
    TRY(add_note(notes, "samples", decimal(j->batching.samples).text));
    TRY(add_note(notes, "data", data_text(&moment->data.train.digest).text));
    TRY(add_note(notes, "files", files_text(&moment->data.train).text));
    TRY(add_note(notes, "val_data", data_text(&moment->data.val.digest).text));
    TRY(add_note(notes, "val_files", files_text(&moment->data.val).text));
    TRY(add_note(notes, "global_batch", decimal(j->batching.global_batch).text));
    TRY(add_note(notes, "pass_size", decimal(j->cfg->run.pass_size).text));
    TRY(add_note(notes, "ranks_x_threads", split_text(j).text));
    TRY(add_note(notes, "device", job_device_text(j).text));
    TRY(add_note(notes, "reduction", reduction_text(j).text));
    if (j->tuning)
        TRY(add_note(notes, RECORD_KEY, j->tuning->text));
    if (moment->best.step)
        TRY(add_note(notes, "best", best_text(moment->best).text));
    return scales_loss(j) ? add_note(notes, "loss_scaling", scaling_text(&state.scaling).text) : OK;
}

static status add_input_notes(checkpoint_notes *notes, const job *j)
{
    input_notes input;
    status st = input_notes_of(&input, j->cfg, j->train);
    for (int i = 0; st == OK && i < input.string_count; i += 2)
        st = add_note(notes, input.strings[i], input.strings[i + 1]);
    input_notes_release(&input);
    return st;
}

static status add_settings(checkpoint_notes *notes, const config *cfg)
{
    char *text;
    TRY(settings_encode(&text, cfg));
    status st = add_note(notes, SETTINGS_KEY, text);
    free(text);
    return st;
}

status checkpoint_notes_take(checkpoint_notes *notes, const job *j, const checkpoint_moment *moment)
{
    checkpoint_notes_release(notes);
    TRY(add_run_notes(notes, j, moment));
    TRY(add_input_notes(notes, j));
    TRY(add_settings(notes, j->cfg));
    assert(notes->strings.count <= WEIGHTS_NOTE_STRINGS);
    for (int i = 0; i < notes->strings.count; i++)
        notes->pairs[i] = strings_at(&notes->strings, i);
    return OK;
}

void checkpoint_notes_release(checkpoint_notes *notes)
{
    strings_release(&notes->strings);
    *notes = (checkpoint_notes){0};
}

/* Either note may be NULL. */
static bool set_differs(const char *digest, const char *files, const set_record *now)
{
    uint32_t before[FILE_SAMPLES] = {0};
    for (int i = 0; files && i < FILE_SAMPLES; i++) {
        char *end;
        before[i] = (uint32_t)strtoul(files, &end, 16);
        files = end;
    }
    return (digest && strcmp(digest, data_text(&now->digest).text) != 0) ||
           digest_files_differ(before, now->files);
}

static status check_data(const safetensors *file, const job *j, const char *path)
{
    const char *cure = "restore the data, or start a new run with this file as model.weights";
    const char *samples = safetensors_metadata(file, "samples");
    const char *data = safetensors_metadata(file, "data");
    const char *labels = safetensors_metadata(file, "labels");
    if (samples && strcmp(samples, decimal(j->batching.samples).text) != 0)
        return fail(ERR_INPUT,
                    "%s: was saved with %.20s training samples, and now there are %" PRId64 "; %s",
                    path, samples, j->batching.samples, cure);
    data_record now = {0};
    if (data)
        TRY(digest_record(&now, j));
    if (set_differs(data, safetensors_metadata(file, "files"), &now.train) ||
        (labels && strcmp(labels, decimal(digest_format_1_labels(j->train)).text) != 0))
        return fail(ERR_INPUT, "%s: was saved with other training files, labels or class names; %s",
                    path, cure);
    if (set_differs(safetensors_metadata(file, "val_data"), safetensors_metadata(file, "val_files"),
                    &now.val))
        return fail(ERR_INPUT, "%s: was saved with other validation files or labels; %s", path,
                    cure);
    return OK;
}

static status check_notes(const safetensors *file, const job *j, const char *path, int64_t step)
{
    const char *steps = safetensors_metadata(file, "step");
    const char *batch = safetensors_metadata(file, "global_batch");
    TRY(check_data(file, j, path));
    if (!steps || strcmp(steps, decimal(step).text) != 0 || step > j->batching.total_steps ||
        !safetensors_metadata(file, "samples") ||
        (batch && strcmp(batch, decimal(j->batching.global_batch).text) != 0))
        return fail(ERR_INPUT, "%s: is not this run's checkpoint of step %" PRId64 "; move it away",
                    path, step);
    return OK;
}

/* Only rank 0 has looked at the folder. */
static status open_checkpoint(safetensors **out, char path[PATH_MAX], const job *j,
                              const char *folder, int64_t step)
{
    *out = NULL;
    TRY(checkpoint_path(path, folder, step));
    status st = safetensors_open(out, path);
    if (st == ERR_INPUT && comm_rank(j->ranks) > 0)
        return fail(st,
                    "rank %d cannot read the checkpoint that rank 0 found: %s; put run.output on a "
                    "file system that every host sees",
                    comm_rank(j->ranks), status_message());
    return st;
}

status checkpoint_check(const job *j, const char *folder, int64_t step)
{
    char path[PATH_MAX];
    safetensors *file;
    status st = open_checkpoint(&file, path, j, folder, step);
    if (st == OK)
        st = check_notes(file, j, path, step);
    safetensors_close(file);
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
    j->origin.has_engines = safetensors_metadata(file, RECORD_KEY);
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
    char path[PATH_MAX];
    const memory_layout *layout = &j->plan->layout;
    weights_file contents = {path, j->graph, layout, 1 + layout->optimizer_state_count, NULL};
    safetensors *file;
    status st = open_checkpoint(&file, path, j, folder, step);
    if (st == OK)
        st = (j->weights_path = strdup(path)) ? check_notes(file, j, path, step) : fail_memory();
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

status checkpoint_read_best(validation_mark *out, const char *folder, int64_t step)
{
    char path[PATH_MAX], *end;
    safetensors *file;
    TRY(checkpoint_path(path, folder, step));
    TRY(safetensors_open(&file, path));
    const char *text = safetensors_metadata(file, "best");
    out->step = strtoll(text ? text : "", &end, 10);
    out->score = strtod(end, &end);
    out->loss = strtod(end, NULL);
    safetensors_close(file);
    if (out->step <= 0 || out->step > step)
        *out = (validation_mark){0};
    return OK;
}

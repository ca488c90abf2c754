/* A job's weights and optimizer state, onto the device and into files. */
#include "engine/models/input_notes.h"
#include "engine/run/job.h"

#include <stdlib.h>
#include <string.h>

/* Whether decoding can take the core of one of a kernel's threads, which stalls the others. */
static bool loader_may_stall(const job *j)
{
    int threads = j->plan->options.threads;
    return j->purpose == JOB_TRAIN && threads > 1 && dataset_describe(j->train)->has_files &&
           threads + j->cfg->data.workers > j->cores.per_rank;
}

status job_start(job *j)
{
    const memory_layout *layout = &j->plan->layout;
    float *weights = malloc(((size_t)layout->weight_count + 1) * sizeof *weights);
    if (!weights)
        return fail_memory();
    weights_initialize(weights, j->graph, layout, j->cfg->train.seed);
    status st = OK;
    if (j->weights_path)
        st = weights_load(weights, &j->loaded, j->graph, layout, j->weights_path, 1,
                          j->purpose != JOB_TRAIN);
    if (st == OK && !j->problems)
        st = executor_create(&j->executor, j->plan, &j->device, j->ranks, j->cfg->run.capture);
    if (st == OK && !j->problems && loader_may_stall(j))
        st = executor_time_programs(&j->pass_seconds, &j->update_seconds, j->executor,
                                    job_pass_size(j));
    if (st == OK && !j->problems)
        st = executor_write_state(j->executor, weights, 1,
                                  &(step_state){.scaling.scale = j->cfg->train.loss_scale});
    free(weights);
    return st;
}

/* A step checks its loss and gradient, so only the update that follows them can go unnoticed. */
static status check_finite(const float *values, int64_t count, const char *path)
{
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return fail(ERR_RUNTIME,
                        "%s: not written, because the last update overflowed; lower optimizer.lr",
                        path);
    return OK;
}

status job_save(job *j, const char *path, int sets, const char *const *notes)
{
    int64_t count = sets * j->plan->layout.weight_count;
    float *flat = calloc((size_t)count, sizeof *flat);
    if (!flat)
        return fail_memory();
    input_notes input;
    status st = input_notes_init(&input, j->cfg, class_labels_of(j->train));
    const char *all_notes[WEIGHTS_NOTE_STRINGS + 1] = {0};
    memcpy(all_notes, input.strings, sizeof input.strings);
    for (int i = input.string_count; i < WEIGHTS_NOTE_STRINGS && *notes; i++)
        all_notes[i] = *notes++;
    if (st == OK)
        st = executor_read_state(flat, j->executor, sets);
    if (st == OK)
        st = check_finite(flat, count, path);
    if (st == OK)
        st = weights_save(path, flat, sets, j->graph, &j->plan->layout, all_notes);
    input_notes_release(&input);
    free(flat);
    return st;
}

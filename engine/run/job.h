/* Everything that a command needs, made from a config in a fixed order. */
#ifndef ENGINE_RUN_JOB_H
#define ENGINE_RUN_JOB_H

#include "comm/machine/cores.h"
#include "engine/classes/names.h"
#include "engine/device/device.h"
#include "engine/device/executor.h"
#include "engine/models/weights.h"
#include "engine/plan/room.h"
#include "engine/run/batching.h"

typedef enum { JOB_TRAIN, JOB_EVALUATE, JOB_PREDICT } job_purpose;

typedef struct {
    char text[320];
} device_text;

/* The choices that trade speed for memory. The first two are upper bounds. */
typedef struct {
    int pass_size, lanes;
    recompute_level recompute;
} job_shape;

/* A job before it was fitted. */
typedef struct {
    int pass_size, lanes;
    size_t bytes; /* 0 if it could not be planned */
    size_t available_bytes;
} job_request;

typedef struct {
    memory_room room;
    job_shape shape;   /* as it is compiled */
    job_request asked; /* zeros if it `chooses_batch` */
    struct {
        int pass_size, workers, prefetch;
    } given; /* settings that compiling overwrites */
    bool chooses_batch, refused;
} job_fitting;

typedef struct {
    job_purpose purpose;
    config *cfg;          /* borrowed; automatic choices are written into it */
    comm *ranks;          /* borrowed */
    int rank_count;       /* that it is planned for */
    const char *card;     /* borrowed: the absent GPU that it is planned for, or NULL */
    bool only_plans;      /* it comes from job_plan */
    bool guesses_classes; /* for want of data */
    core_count cores;
    problem_list *problems; /* borrowed; NULL unless it comes from job_inspect */
    backend device;
    gpu_census gpus;
    dataset *train, *val;      /* either may be NULL */
    struct job_caches *caches; /* borrowed, or NULL: see caches.h */
    batching batching;         /* when training */
    job_fitting fit;
    graph *graph;
    plan *plan;
    struct tuning *tuning; /* or NULL: see engine/tune/tuning.h */
    executor *executor;
    double pass_seconds,
        update_seconds; /* undisturbed; measured only if the loader may stall them */
    char *weights_path; /* NULL for random weights */
    weights_report loaded;
    class_labels trained_labels; /* the weights file's, unless it trains */
    struct {
        bool is_checkpoint, split_changed, has_engines;
        int other_pass_size; /* 0 if its steps were cut into passes as this job's are */
        short_text reduction;
        device_text other_device; /* empty if it is this job's */
    } origin;                     /* of the checkpoint that it continues */
} job;

/* Collective, except for JOB_PREDICT, but the caller agrees on its result. Only training accepts
 * weights that cover part of the model. */
status job_create(job **out, job_purpose purpose, config *cfg, comm *ranks, core_count cores,
                  const char *weights_path);

/* Makes as much of a training job as its faults allow, short of the executor, and records the
 * faults instead of failing. Either set and the plan may be NULL. Collective. */
status job_inspect(job **out, problem_list *problems, config *cfg, comm *ranks, core_count cores,
                   const char *weights_path);

/* Makes a training job as far as its plan, for `rank_count` ranks with such `cores`, and for the
 * absent `card` unless that is NULL. It lacks both sets if the data is missing. A job that does not
 * fit is an error, and is given too. Collective. */
status job_plan(job **out, config *cfg, comm *ranks, core_count cores, int rank_count,
                const char *card);
void job_destroy(job *j);

/* Opens the data, if it is needed, and settles data.shape and model.classes. */
status job_learn_sizes(job *j);

/* Starts the executor with the first weights, unless the job is only being inspected. */
status job_start(job *j);

status job_check_length(const config *cfg);

/* The hardware, libraries and precision: all that decides the bits in exact mode. */
device_text job_device_text(const job *j);

/* Reads the device's state for weights_save. */
status job_save(job *j, const char *path, int sets, const char *const *notes);

static inline bool job_is_detector(const job *j)
{
    return config_is_detector(j->cfg);
}

/* Once it is connected. Ranks that share a card wait for it at every step. It is
 * CONFIG_AUTO until the first steps have been timed. */
static inline int job_steps_per_trip(const job *j)
{
    bool shared = executor_reduction(j->executor)->method == REDUCE_SHARED_GPU;
    return shared ? 1 : j->cfg->train.steps_per_execution;
}

/* The steps from one validation to the next, or 0 if there is none before the end. */
static inline int64_t job_validation_period(const job *j)
{
    const batching *b = &j->batching;
    int64_t epochs = j->cfg->train.val_every, steps = j->cfg->train.val_every_steps;
    if (steps > 0)
        return j->val && steps <= b->total_steps ? steps : 0;
    return j->val && epochs <= b->total_steps / b->steps_per_epoch ? epochs * b->steps_per_epoch
                                                                   : 0;
}

static inline int job_pass_size(const job *j)
{
    return (int)graph_shape(j->graph, j->graph->pixels).dims[AXIS_N];
}

#endif

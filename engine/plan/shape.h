/* Compiles a job in one of the shapes that trade speed for memory, and says what that costs. */
#ifndef ENGINE_PLAN_SHAPE_H
#define ENGINE_PLAN_SHAPE_H

#include "engine/run/job.h"

#include <limits.h>

/* As a job_shape's `pass_size` or `lanes`: what the config asks for. */
enum { SHAPE_AS_ASKED = INT_MAX };

typedef struct {
    int pass_size, lanes;
    plan_bytes device;      /* all zero if this shape cannot be planned */
    size_t host_bytes;      /* that share the arena's memory and do not yield to it */
    size_t free_bytes;      /* for the arena, beside those and with nothing kept back */
    size_t available_bytes; /* run.memory_limit if that much is free, or else what is safe */
    bool is_stated;         /* it is the former */
    double recomputed_share;
} job_cost;

/* Replaces the job's batching, graph and plan, and the settings that follow from them. The plan is
 * NULL after a failure. It talks to no other rank. */
status job_compile(job *j, job_shape shape);

/* Of the job as it is compiled. */
job_cost job_cost_now(const job *j);

/* Of the same job with other settings, which leaves it as it is. */
status job_cost_with(job_cost *out, const job *j, config settings, job_shape shape);

/* The job's settings, changed so that each pass has `size` samples and as many run side by side. */
config job_settings_for_pass(const job *j, int size);

/* The most samples that a pass on each rank can have, given the data and the largest batch. */
int job_most_samples(const job *j, int passes_per_step);

/* The fewest samples in a pass that the job's model can learn from. BatchNorm makes a constant of a
 * single value, so where it has one value a sample, that is 2. */
int job_least_pass(const job *j);

/* In bytes, as search_largest wants it. */
double cost_excess(const job_cost *cost);

static inline size_t cost_fixed_bytes(const job_cost *cost)
{
    return cost->device.parameters + cost->device.gradients + cost->device.optimizer;
}

#endif

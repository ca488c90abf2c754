/* Gives a job the fastest shape that its memory holds. The global batch and the grain are kept. */
#ifndef ENGINE_PLAN_FIT_H
#define ENGINE_PLAN_FIT_H

#include "engine/run/job.h"

#include <stdio.h>

/* Compiles the job, alike on every rank. Collective, except for JOB_PREDICT: a rank whose job is
 * not `ready` only takes part. The result is this rank's own, and the caller agrees on it. If
 * nothing fits, j->fit.refused is set and the job keeps its smallest plan. */
status job_fit(job *j, bool ready);

/* Fails with what a job that has its smallest plan needs, what there is, and what would help. */
status fit_refuse(const job *j);

/* Prints what fitting did, if anything, as lines of the banner. */
void fit_describe(FILE *out, const job *j);

/* As run.recompute spells it. */
const char *recompute_name(recompute_level level);

#endif

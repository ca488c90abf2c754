/* Chooses a job's cuDNN engines: those that run.engines names, and in training the fastest for each
 * call that it lacks. Exact mode, and a job with run.tune off, keep the heuristics' choices. */
#ifndef ENGINE_TUNE_TUNING_H
#define ENGINE_TUNE_TUNING_H

#include "engine/run/job.h"

#include <jansson.h>

/* A job has one only if it may use other engines than the heuristics'. */
struct tuning {
    json_t *cards;
    char *source;  /* the path that they came from, or NULL */
    char *trouble; /* why a job that only scores could not use that, or NULL */
    char *text;    /* after tuning_choose, what a training run keeps */
    /* Of this rank's distinct calls. */
    int calls, kept, refused; /* the last have an engine in the source that they cannot have */
    int timed, faster;
    bool knew_card;
    int timers; /* the ranks that shared the timing with this one, itself included */
    double seconds;
};

/* The first comes before the job is planned, and the second between that and its executor. Both are
 * collective, except for JOB_PREDICT, and all ranks get the same result. After the second,
 * run.engines is as the run's config.ini must have it. */
status tuning_open(job *j);
status tuning_choose(job *j);

void tuning_destroy(struct tuning *t);

/* The banner's lines, if the job has started on a GPU. */
void tuning_describe(FILE *out, const job *j);

#endif

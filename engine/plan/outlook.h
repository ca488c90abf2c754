/* What `trainer plan` reports: a job's memory, and the same job's at other sizes. */
#ifndef ENGINE_PLAN_OUTLOOK_H
#define ENGINE_PLAN_OUTLOOK_H

#include "engine/footprint/host.h"
#include "engine/plan/scaling/scaling.h"
#include "engine/plan/shape.h"

#include <stdio.h>

enum { OUTLOOK_MOST_ROWS = 8, OUTLOOK_LAYERS = 5 };

/* The job with passes of other sizes, or other grains, at one level of recomputation. */
typedef struct {
    recompute_level recompute;
    job_cost costs[OUTLOOK_MOST_ROWS]; /* for each of the outlook's sizes */
    job_cost largest;                  /* that fits; all zero if none does */
} outlook_column;

typedef struct {
    const char *name;
    size_t parameter_bytes, kept_bytes, workspace_bytes;
} outlook_layer;

typedef struct {
    const job *job;
    job_cost cost;
    host_bytes host;
    int most_size; /* that the data can fill */
    int size_count, sizes[OUTLOOK_MOST_ROWS];
    /* With run.recompute as given, and with `on` too if that is none and it saves something. */
    int column_count;
    outlook_column columns[2];
    size_t sample_bytes; /* what one more sample in each pass adds, on average over the sizes */
    size_t fixed_bytes;  /* the rest of the least size's total */
    int layer_count;
    outlook_layer layers[OUTLOOK_LAYERS]; /* the largest, in order */
    const scaling_estimate *scaling;      /* the caller's to set, if it is to be printed too */
} outlook;

/* The job needs its plan. It talks to no other rank. */
status outlook_take(outlook *out, const job *j);

/* The train.batch_size that gives passes of `size`, or in exact mode the train.exact_grain. */
int64_t outlook_setting(const outlook *o, int size);

void outlook_print(FILE *out, const outlook *o);
status outlook_print_json(FILE *out, const outlook *o);

#endif

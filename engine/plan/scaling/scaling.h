/* An estimate of a job's step on more ranks, each with the work that it has now. docs/scaling.md
 * has the formulas. Nothing here is measured. */
#ifndef ENGINE_PLAN_SCALING_SCALING_H
#define ENGINE_PLAN_SCALING_SCALING_H

#include "engine/run/job.h"

#include <jansson.h>
#include <stdio.h>

/* Speeds are bytes a second in one direction. */
typedef struct {
    double step_seconds; /* of one rank alone: its passes and the update */
    double link_speed;   /* between a node and the others */
    double node_link_speed;
    double latency_seconds; /* of a hop between nodes */
    int node_ranks;
} scaling_inputs;

/* The device that kernels are timed on in thought. */
typedef struct {
    double flops, bytes_per_second;
} scaling_rates;

typedef struct {
    int ranks, nodes;
    double allreduce_seconds, exposed_seconds; /* of all buckets, and what the pass does not hide */
    double efficiency, efficiency_without_overlap;
    double efficiency_in_bf16; /* NaN in exact mode */
} scaling_row;

typedef struct {
    size_t size_bytes;    /* on the wire */
    double ready_seconds; /* into the step */
} scaling_bucket;

enum { SCALING_MOST_ROWS = 9 };

typedef struct {
    const job *job;
    scaling_inputs given, used; /* 0 where nothing was given */
    scaling_rates rates;
    int64_t passes; /* that follow each other in a step */
    double update_seconds;
    comm_type wire;
    size_t wire_bytes; /* of a step */
    int bucket_count, row_count;
    scaling_bucket *buckets;
    scaling_row rows[SCALING_MOST_ROWS];
} scaling_estimate;

/* For 8 to 1,024 ranks, and the job's own number. scaling_release is needed after a failure too. */
status scaling_estimate_job(scaling_estimate *out, const job *j, scaling_inputs given);
void scaling_release(scaling_estimate *e);

void scaling_print(FILE *out, const scaling_estimate *e);

/* NULL when memory runs out. */
json_t *scaling_json(const scaling_estimate *e);

#endif

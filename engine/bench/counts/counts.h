/* The launches and bytes that a step asks of a GPU, counted from its plan. Nothing is timed. */
#ifndef ENGINE_BENCH_COUNTS_COUNTS_H
#define ENGINE_BENCH_COUNTS_COUNTS_H

#include "engine/run/job.h"

#include <stdio.h>

typedef struct {
    int64_t calls, launches;
    double bytes;
} work_count;

typedef struct {
    work_count pass, update;
} work_parts;

typedef struct {
    int64_t passes; /* of the first rank, in the first step */
    work_parts planned, least;
    work_count kernels[KERNEL_COUNT]; /* over such a step */
} step_counts;

/* The job needs its plan, for a GPU. */
status counts_take(step_counts *out, job *j);

/* If only convolutions, linear layers and the optimizer's formula ran: each product one launch
 * that reads two operands and writes the third, with all else folded into them for nothing. 1x1
 * convolutions of one tensor are one product. The update is one launch. */
status counts_least(work_parts *out, const plan *p);

status counts_print(FILE *out, const step_counts *s, const job *j, bool as_json);

#endif

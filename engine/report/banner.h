/* What a job is about to do, in words. */
#ifndef ENGINE_REPORT_BANNER_H
#define ENGINE_REPORT_BANNER_H

#include "engine/run/job.h"

void banner_print(FILE *out, const job *j);

/* For a job from job_plan. */
void banner_print_plan(FILE *out, const job *j);

/* Parts of the banner. The first and the last need only the job's plan. */
void banner_print_batch(FILE *out, const job *j);
void banner_print_length(FILE *out, const job *j);
void banner_print_memory(FILE *out, const job *j);

/* Whether the graph has a BatchNorm that takes its statistics from each pass. */
bool banner_normalizes_by_pass(const graph *g);

/* Prints a warning if a classifier trains on one class only, or has classes with no sample. */
status banner_warn_of_classes(FILE *out, const job *j);

/* Starts a line of the banner. */
void banner_label(FILE *out, const char *label);

#endif

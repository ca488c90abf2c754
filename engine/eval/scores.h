/* Validation scores. Each rank writes a record for each of its samples, and rank 0 reads them all
 * in sample order, so the scores do not depend on how the samples were shared out. */
#ifndef ENGINE_EVAL_SCORES_H
#define ENGINE_EVAL_SCORES_H

#include "engine/eval/examples.h"
#include "engine/run/job.h"

#include <jansson.h>
#include <stdio.h>

/* Appends a record for each readable sample of an evaluated pass. */
status scores_record(FILE *records, const job *j, const loader_slot *slot, const void *results);

/* Makes the `val` object of the run's files. It fails if most samples have no record. */
status scores_total(json_t **out, val_examples *examples, const job *j, const char *records,
                    size_t size_bytes);

/* The most that rank 0's own records, everyone's, and the totalling take together. It allows every
 * frame MAX_DETECTIONS, which an untrained detector reaches and a trained one does not. */
size_t scores_peak_bytes(const job *j, int64_t samples);

#endif

/* Scoring the validation set, spread over the ranks. */
#ifndef ENGINE_EVAL_VALIDATE_H
#define ENGINE_EVAL_VALIDATE_H

#include "engine/eval/examples.h"
#include "engine/run/job.h"
#include "engine/watch/stopper.h"

#include <jansson.h>

/* It holds the pinned memory, so that validating in the middle of a run allocates none. */
typedef struct validator validator;

status validator_create(validator **out, job *j);
void validator_destroy(validator *v);

/* Lets `stop`, which it borrows, cut a validation short. That shows in its `cause`; no rank then
 * gets a result, and the validator can only be destroyed. */
void validator_heed(validator *v, stopper *stop);

/* Collective. Rank 0 gets the `val` object, and the others NULL. */
status validate(json_t **out, validator *v);

/* Of the latest validation, on rank 0. */
const val_examples *validator_examples(const validator *v);

/* The loader slots that it uses, for the memory report. */
int validate_slots(const job *j);

/* Rank 0's peak beside those slots. The job needs no sets. */
size_t validate_result_bytes(const job *j, int64_t samples);

#endif

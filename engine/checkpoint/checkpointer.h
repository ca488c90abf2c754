/* What the training loop calls to save its state. The loop says when; this decides how, and what is
 * kept. A step's checkpoint comes before its validation, so a run that continues validates again.
 */
#ifndef ENGINE_CHECKPOINT_CHECKPOINTER_H
#define ENGINE_CHECKPOINT_CHECKPOINTER_H

#include "engine/report/folder.h"
#include "engine/run/job.h"

#include <jansson.h>

typedef struct checkpointer checkpointer;

typedef enum {
    SAVE_ROUTINE, /* by count, by time, or after the last step: it becomes durable meanwhile */
    SAVE_STOP,    /* the process ends early: it is durable on return */
} save_reason;

/* The host memory that rank 0 claims, at the start, for a copy of the state to write from. It is 0
 * if saves are rare. The job needs only its plan. */
size_t checkpointer_snapshot_bytes(const job *j);

/* Borrows its arguments. `folder` is NULL on ranks that write nothing. The caller agrees on the
 * result. */
status checkpointer_create(checkpointer **out, job *j, run_folder *folder, int64_t done_steps);

/* Waits for work in progress. status_message() stays as it was. */
void checkpointer_destroy(checkpointer *c);

/* Collective, and all ranks get the same result. Saves the device's state, which is that after
 * `step` updates, unless that is step 0 or is saved already. metrics.jsonl must have been flushed
 * up to that step. */
status checkpointer_save(checkpointer *c, int64_t step, save_reason why);

/* Collective, like the above. Follows each validation, and saves that step if it is the best so
 * far. Only rank 0's `val` is read. */
status checkpointer_note_validation(checkpointer *c, int64_t step, const json_t *val);

/* Follows each round trip whose steps were all good, which shows that the latest checkpoint is one
 * to go on from, so that older ones may go. Gives a background failure. It never waits, and the
 * caller agrees on the result. */
status checkpointer_poll(checkpointer *c);

/* Before the final weights are written: waits until all is durable and pruned. The caller agrees on
 * the result. */
status checkpointer_finish(checkpointer *c);

/* The step of the latest checkpointer_save, or that the run continued from; else 0. A save for
 * being the best does not count, since the next best may replace it. */
int64_t checkpointer_routine_step(const checkpointer *c);

#endif

/* Going on with a run whose length has been changed. */
#ifndef ENGINE_CHECKPOINT_FOLDER_LENGTH_H
#define ENGINE_CHECKPOINT_FOLDER_LENGTH_H

#include "engine/report/folder.h"
#include "engine/run/job.h"

/* Completes the stage once the job knows the steps in an epoch. A length that ends before the
 * checkpoint is refused. */
status length_settle(run_stage *stage, const job *j);

/* For the banner: if the run has another length now, what that means. */
void length_describe(FILE *out, const run_stage *stage, const job *j);

#endif

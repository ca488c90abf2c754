/* The training loop. */
#ifndef ENGINE_RUN_TRAIN_H
#define ENGINE_RUN_TRAIN_H

#include "engine/report/folder.h"
#include "engine/run/job.h"

/* Collective. Trains from `done_steps` to the end and writes the run's files. Only rank 0 has a
 * folder. A run that a signal or run.time_limit stops is saved, gives OK, and shows in the pulse
 * as `stopped`. */
status train(job *j, run_folder *folder, int64_t done_steps);

#endif

/* The run's folder. Nothing in it is ever deleted or overwritten by another run. */
#ifndef ENGINE_REPORT_FOLDER_H
#define ENGINE_REPORT_FOLDER_H

#include "comm/comm.h"
#include "engine/config/config.h"

typedef enum {
    FILE_SUMMARY, /* written last: a run that has it is finished */
    FILE_WEIGHTS,
    FILE_REPORT,
    FILE_EVENTS,      /* a folder, for TensorBoard */
    FILE_CHECKPOINTS, /* a folder */
    FILE_METRICS,
    FILE_CONFIG, /* written first: a folder that has it holds a run */
    FILE_COUNT,
} run_file;

typedef struct run_folder run_folder;

/* Touches nothing on disk. */
status run_folder_create(run_folder **out, const config *cfg);
void run_folder_destroy(run_folder *folder);

const char *run_folder_file(const run_folder *folder, run_file file);

/* What is left to do. */
typedef struct {
    bool finished;
    int64_t done_steps;  /* of the checkpoint to continue from, or 0 to start afresh */
    precision precision; /* of that run, like the rest */
    int batch_size, pass_size;
} run_stage;

/* Fails if the folder holds someone else's files, or the weights or checkpoints of a different
 * run, unless `fresh`. */
status run_folder_inspect(run_stage *out, const run_folder *folder, const config *cfg, bool fresh);

/* Collective. Gives every rank the stage of rank 0. A run that continues keeps the automatic
 * choices that decide its bits. */
status run_stage_share(run_stage *stage, config *cfg, comm *ranks);

/* The train.batch_size of the folder's run, or CONFIG_AUTO if it has none. */
int run_folder_batch_size(const run_folder *folder);

/* Makes and locks the folder. With no `done_steps`, it sets any earlier run aside and starts new
 * files. Otherwise it cuts the metrics back to that step, before its validation. */
status run_folder_begin(run_folder *folder, const config *cfg, int64_t done_steps);

/* Where run_folder_begin put the earlier run, or NULL. */
const char *run_folder_set_aside(const run_folder *folder);

/* Open after run_folder_begin. */
FILE *run_folder_metrics(const run_folder *folder);

#endif

/* The run's folder. Nothing in it is ever deleted or overwritten by a different run. */
#ifndef ENGINE_REPORT_FOLDER_H
#define ENGINE_REPORT_FOLDER_H

#include "comm/comm.h"
#include "engine/config/config.h"

#include <limits.h>

typedef enum {
    FILE_SUMMARY, /* written last: a run that has it is finished */
    FILE_WEIGHTS,
    FILE_REPORT,
    FILE_CAFFE_LOG,
    FILE_EVENTS,      /* a folder, for TensorBoard */
    FILE_FINISHED,    /* a folder, of the results from before a run was made longer */
    FILE_BEST,        /* a link to a checkpoint */
    FILE_CHECKPOINTS, /* a folder */
    FILE_ENGINES,     /* on a GPU, outside exact mode */
    FILE_METRICS,     /* made first, empty */
    FILE_CONFIG,      /* a folder that has it too holds a run */
    FILE_COUNT,
} run_file;

typedef struct run_folder run_folder;

/* Touches nothing on disk. */
status run_folder_create(run_folder **out, const config *cfg);
void run_folder_destroy(run_folder *folder);

const char *run_folder_file(const run_folder *folder, run_file file);

const char *run_folder_path(const run_folder *folder);

/* The path of one of the files above that exists, or NULL. */
const char *run_folder_any_file(const run_folder *folder);

/* The steps that summary.json gives, or 0 if it is missing or damaged. */
int64_t run_folder_summary_steps(const run_folder *folder);

/* What is left to do. */
typedef struct {
    bool finished;
    int64_t done_steps;  /* of the checkpoint to continue from, or 0 to start afresh */
    precision precision; /* of that run, like the next two lines */
    int batch_size, pass_size;
    int64_t steps, epochs;
    int64_t summary_steps;
    bool is_final;          /* the checkpoint was saved as the last of its run */
    bool unsettled;         /* if so, length_settle decides `finished` and `earlier_steps` */
    bool was_finished;      /* at the length that it had */
    bool repeats;           /* this very run began before, and saved nothing */
    bool data_moved;        /* the checkpoint's digests must show that it is the same data */
    bool fresh;             /* was asked for */
    int64_t earlier_steps;  /* the length that it had, if that was another; or 0 */
    char engines[PATH_MAX]; /* the checkpoint, if it holds engines that were chosen by timing */
    bool untuned;           /* it is from a GPU, and holds none */
} run_stage;

/* Keeps other jobs out until it is destroyed. A job that will write calls it before it inspects. It
 * does not make the folder, so run_folder_begin locks a new one. */
status run_folder_lock(run_folder *folder, const config *cfg);

/* Unless `fresh`, it fails if the folder holds someone else's files, the weights or checkpoints of
 * a different run, or a run whose checkpoints are all damaged or gone. `fresh` does not count in a
 * requeued job for which it has taken effect. It says so, and names damaged files, on standard
 * error, and changes nothing. */
status run_folder_inspect(run_stage *out, const run_folder *folder, const config *cfg, bool fresh);

/* Collective. Gives every rank the stage of rank 0. A run that continues keeps the automatic
 * choices that decide its bits, and run.engines then points into `stage`. */
status run_stage_share(run_stage *stage, config *cfg, comm *ranks);

/* The train.batch_size of the folder's run, or CONFIG_AUTO if it has none. */
int run_folder_batch_size(const run_folder *folder);

/* Readies the folder for that stage. With no done steps, it sets any other run aside and starts new
 * files. Otherwise it cuts the metrics back to that step, before its validation. */
status run_folder_begin(run_folder *folder, const config *cfg, const run_stage *stage);

/* Follows that, in a run that has chosen engines. */
status run_folder_keep_engines(run_folder *folder, const char *text, const run_stage *stage);

/* Ends a line of the banner with what run_folder_begin has moved. */
void run_folder_describe(FILE *out, const run_folder *folder, const run_stage *stage);

/* Open after run_folder_begin. */
FILE *run_folder_metrics(const run_folder *folder);

#endif

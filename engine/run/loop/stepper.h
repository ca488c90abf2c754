/* Runs a training job's steps, a round trip at a time, and times them. */
#ifndef ENGINE_RUN_STEPPER_H
#define ENGINE_RUN_STEPPER_H

#include "engine/report/speed/split.h"
#include "engine/run/feed.h"
#include "engine/watch/stopper.h"

typedef struct {
    double seconds, processor_seconds;
    loader_totals loader;
} clock_reading;

/* Its owner sets the first group of fields, zeroes the rest, and starts the feed on the passes of
 * `batching` from `step` on. */
typedef struct {
    job *job;
    const batching *batching;
    int64_t step;          /* that the next round trip starts with */
    int64_t counted_epoch; /* in which bad and rotated files are counted */
    bool reuses_input;     /* every pass runs on what its lane already holds, with no feed */
    stopper *stop;         /* or NULL */

    feed *feed;
    step_state *rows;     /* pinned: one for each step of the latest round trip */
    int64_t bad, rotated; /* on this rank */
    rank_timing *timings; /* of every rank */

    status input_failure;
    char input_message[STATUS_MESSAGE_BYTES];
    rank_timing own;
    clock_reading since;
} stepper;

/* Allocates the feed, and rows for `most_steps`. stepper_release is needed after a failure too. */
status stepper_init(stepper *s, int64_t most_steps);
void stepper_release(stepper *s);

/* Leaves the time since the last round trip out of the next one's. Needed after starting or
 * stopping the feed. */
void stepper_restart_clock(stepper *s);

/* Collective. Enqueues `count` steps and waits for them. If it fails, the other ranks may be stuck
 * in an all-reduce, so there is no agreeing. A halt, which `stop` can ask for, ends it early. */
status stepper_run(stepper *s, int64_t count);

/* How many of those steps came before a halt, and why it halted. A halt that was asked for is no
 * failure, except on a rank with a bad sample, so the ranks must agree on this. */
int64_t stepper_good_steps(const stepper *s, int64_t count);
status stepper_explain_halt(const stepper *s, int64_t count);

/* The first notes the time since the clock restarted, and restarts it. The second is collective,
 * and fills `timings` with those notes. */
void stepper_read_clock(stepper *s);
status stepper_share_timing(stepper *s);

/* Collective. Ends the round trip and moves `step` on. Every rank gets the same split. */
status stepper_finish(time_split *out, stepper *s, int64_t count);

status fail_for_skips(int64_t step, int64_t skips);

#endif

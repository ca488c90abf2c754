/* Tells a job that is stuck from one that is slow, a tick at a time. For one thread, which must not
 * be the one that it watches. */
#ifndef ENGINE_WATCH_STALL_H
#define ENGINE_WATCH_STALL_H

#include "comm/pulse.h"
#include "engine/watch/verdict.h"

#include <time.h>

/* Who is in the job. */
typedef struct {
    int rank, size;
    host_name *hosts; /* one for each rank, or NULL before they have met */
} roster;

/* Its owner sets the first group of fields and zeroes the rest. */
typedef struct {
    const pulse *pulse;
    const char *folder; /* for notes */
    double timeout_seconds;
    clockid_t main_clock; /* the main thread's processor time */

    int64_t waits, calls, step; /* as last seen, like the next three */
    int64_t main_ns, others_ns, wall_ns;
    int64_t quiet_ticks; /* since it last got anywhere with the other ranks */
    int64_t stuck_ticks;
    rank_note own;
    int noted_as;    /* 1 + the rank whose note it has written, or 0 */
    rank_news *news; /* while it is idle */
    int news_count;
} stall_detector;

typedef enum { STALL_NONE, STALL_TO_REPORT, STALL_REPORTED } stall_state;

/* To be called TIMEOUT_TICKS times in a timeout. With STALL_TO_REPORT it fills in *out; with
 * STALL_REPORTED another rank has said the same. It may block on the folder. */
stall_state stall_tick(verdict_text *out, stall_detector *d, const roster *job);

void stall_release(stall_detector *d);

#endif

/* How the ranks come to stop a run early, all at one step. */
#ifndef ENGINE_WATCH_STOPPER_H
#define ENGINE_WATCH_STOPPER_H

#include "comm/comm.h"

enum { STOP_NONE, STOP_TIME_LIMIT = 255 }; /* any other cause is a signal's number */

/* Its owner sets the first two fields and zeroes the rest. */
typedef struct {
    comm *ranks;
    double deadline; /* by clock_seconds(); 0 for none */
    int own_cause;   /* as of this rank's latest poll */
    int cause;       /* the same on every rank */
} stopper;

/* Whether this rank should drop its work. Once true it stays so, and the next stopper_agree tells
 * the others. NULL never stops. */
bool stopper_poll(stopper *s);

/* comm_agree_least, which in the same collective settles s->cause. */
status stopper_agree(stopper *s, status own, int64_t *least, int count);

/* "SIGTERM" or "run.time_limit". */
const char *stop_cause_name(int cause);

#endif

/* The threads that watch over a training process: one takes its signals, and one notices that the
 * job is stuck. Apart from main, they alone may end the process, and they do so only when the main
 * thread cannot be waited for. Every function accepts a NULL watch, which other commands have. */
#ifndef ENGINE_WATCH_WATCH_H
#define ENGINE_WATCH_WATCH_H

#include "comm/comm.h"

enum { EXIT_STOPPED = 75 };

typedef struct watch watch;

/* For the main thread, before there is any other. The signals that stop a run stay blocked in every
 * thread from here on, so they interrupt no system call; they show in the pulse instead. */
status watch_create(watch **out);
void watch_destroy(watch *w);

pulse *watch_pulse(watch *w);

/* From now on a job that is stuck for `timeout_seconds`, unless that is 0, is ended with status 1.
 * Ranks talk through a hidden folder in `output`. It comes before MPI starts, which can hang too.
 */
status watch_for_stalls(watch *w, double timeout_seconds, const char *output);

/* Collective. Learns each rank's host. */
status watch_meet(watch *w, comm *ranks);

#endif

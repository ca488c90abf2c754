/* A folder of TensorBoard event files, with one file for each start of the run. */
#ifndef ENGINE_REPORT_PAGE_EVENTS_EVENTS_H
#define ENGINE_REPORT_PAGE_EVENTS_EVENTS_H

#include "base/status.h"

#include <stdint.h>

typedef struct event_log event_log;

/* Cuts the earlier files back to their sound records before `done_steps`, and begins a new file.
 * The caller then adds the whole run's scalars, and those that the files still hold are passed
 * over. So every step is there once, for a reader that starts later and for one that was already
 * following. No file is removed, since TensorBoard's Python reader would stop at it for good. */
status event_log_create(event_log **out, const char *folder, int64_t done_steps);
void event_log_destroy(event_log *log);

/* Steps never fall. A failure shows at the next flush. */
void event_log_add(event_log *log, const char *tag, int64_t step, double value);
status event_log_flush(event_log *log);

#endif

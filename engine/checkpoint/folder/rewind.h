/* Taking metrics.jsonl back to a checkpoint. */
#ifndef ENGINE_CHECKPOINT_FOLDER_REWIND_H
#define ENGINE_CHECKPOINT_FOLDER_REWIND_H

#include "base/status.h"

#include <stdint.h>
#include <stdio.h>

/* Opens or makes the file, for appending after the line of step `done_steps`: what followed, that
 * step's validation too, is cut off. The caller closes *out, also after a failure. */
status metrics_rewind(FILE **out, const char *path, int64_t done_steps);

#endif

/* Moving a run's files out of the way, so that a kill at any moment loses and mixes nothing. */
#ifndef ENGINE_CHECKPOINT_FOLDER_ASIDE_H
#define ENGINE_CHECKPOINT_FOLDER_ASIDE_H

#include "base/file.h"

#include <stdint.h>

/* Whether aside_move was cut short there. The files that are left belong to no run. */
bool aside_is_unfinished(const char *folder);

/* Moves those of the `names` that exist to a new FOLDER.old-N, or to where an unfinished move took
 * the others. It leaves the folder itself, which may be a mount point, the working directory or the
 * home of other files. The caller frees *to, also after a failure. */
status aside_move(char **to, const char *folder, const char *const *names, int count);

/* Before a run gets another length than its `steps`: moves its weights and summary into a folder
 * under `under`, with its config unless that is NULL. *to stays NULL if it has neither. The caller
 * frees it. */
status aside_keep_results(char **to, const char *under, int64_t steps, const char *config_text,
                          const char *weights, const char *summary);

#endif

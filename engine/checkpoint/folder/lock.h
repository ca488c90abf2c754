/* Keeps other jobs out of a folder, on other machines too. The system ends a lock when its process
 * ends, however that happens. */
#ifndef ENGINE_CHECKPOINT_FOLDER_LOCK_H
#define ENGINE_CHECKPOINT_FOLDER_LOCK_H

#include "base/status.h"

typedef struct folder_lock folder_lock;

/* Gives the holder a while to end, though at most `most_seconds` unless that is 0. A file system
 * that has no locks gives a warning. */
status folder_lock_take(folder_lock **out, const char *folder, double most_seconds);
void folder_lock_release(folder_lock *lock);

#endif

/* Two hidden files, by which a run's folder remembers what its other files cannot show. */
#ifndef ENGINE_CHECKPOINT_FOLDER_MARKS_H
#define ENGINE_CHECKPOINT_FOLDER_MARKS_H

#include "base/file.h"

/* An empty file, made only after a checkpoint of the run is on the disk. */
#define SAVED_MARK ".trainer.saved"

/* Whether this is a restart of the SLURM job whose --fresh began the folder's run. */
bool marks_show_fresh_is_spent(const char *folder);

/* For a new run, once the files of the one before are gone, and before it has any of its own. */
status marks_start(const char *folder, bool fresh);

#endif

/* What a checkpoint holds: a weights file, with the optimizer's state and notes. Randomness is
 * keyed by position, so nothing else decides the rest of a run. */
#ifndef ENGINE_CHECKPOINT_CONTENTS_H
#define ENGINE_CHECKPOINT_CONTENTS_H

#include "engine/checkpoint/best.h"
#include "engine/checkpoint/digest.h"
#include "engine/checkpoint/disk/files.h"

/* A checkpoint's metadata. It starts zeroed. */
typedef struct {
    string_list strings;
    const char *pairs[WEIGHTS_NOTE_STRINGS + 1]; /* for a weights_file */
} checkpoint_notes;

typedef struct {
    int64_t step;
    checkpoint_kind kind;
    validation_mark best; /* before this step's own validation */
    data_record data;
} checkpoint_moment;

/* Replaces the notes by those of the device's state. Waits. */
status checkpoint_notes_take(checkpoint_notes *notes, const job *j,
                             const checkpoint_moment *moment);
void checkpoint_notes_release(checkpoint_notes *notes);

/* The rest take a checkpoint that checkpoint_choose gave. */

/* Whether it is of this job and its data. It needs no device. */
status checkpoint_check(const job *j, const char *folder, int64_t step);

/* Puts a job that has random weights into the state that was saved after `step` updates. */
status checkpoint_restore(job *j, const char *folder, int64_t step);

/* The best validation before it, or none. That one's checkpoint may be gone. */
status checkpoint_read_best(validation_mark *out, const char *folder, int64_t step);

/* Once a restored job is connected: whether its sums are added in another order than before. */
bool checkpoint_split_changed(const job *j);

#endif

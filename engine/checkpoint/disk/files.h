/* The files in a run's checkpoints folder: their names, and which of them are sound. */
#ifndef ENGINE_CHECKPOINT_DISK_FILES_H
#define ENGINE_CHECKPOINT_DISK_FILES_H

#include "base/file.h"

#include <stdint.h>

#define CHECKPOINT_FORMAT "2"
#define CHECKPOINT_PATTERN "step-*.safetensors"

/* Why a checkpoint was saved, which decides how long it is kept. Files of format 1 do not say. */
typedef enum {
    CHECKPOINT_ROUTINE,
    CHECKPOINT_BEST,
    CHECKPOINT_FINAL,
    CHECKPOINT_UNKNOWN
} checkpoint_kind;

const char *checkpoint_kind_name(checkpoint_kind kind);

status checkpoint_path(char out[PATH_MAX], const char *folder, int64_t step);

/* The step in the name of a checkpoint, or else 0. */
int64_t checkpoint_step_of(const char *name);

/* Newest first. A missing folder has none. The caller frees *out, also after a failure. */
status checkpoint_list(int64_t **out, int *count, const char *folder);

typedef struct {
    bool damaged; /* status_message() then says how, and the rest is unknown */
    checkpoint_kind kind;
    int pass_size; /* run.pass_size when it was saved, if the kind is known */
} checkpoint_facts;

/* Reads every byte. It fails if the file cannot be read, or is sound but no checkpoint of that step
 * in a known format. */
status checkpoint_examine(checkpoint_facts *out, const char *folder, int64_t step);

/* The newest checkpoint that is not damaged; *step is 0 if there are no checkpoints. It names those
 * that it passes over in `warnings`, fails if all are damaged, and changes nothing. */
status checkpoint_choose(int64_t *step, checkpoint_facts *facts, const char *folder,
                         FILE *warnings);

/* Renames a checkpoint, to end in ".damaged". */
status checkpoint_mark_damaged(const char *folder, int64_t step);

#endif

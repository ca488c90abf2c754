/* Which checkpoints a run keeps. */
#ifndef ENGINE_CHECKPOINT_DISK_SHELF_H
#define ENGINE_CHECKPOINT_DISK_SHELF_H

#include "engine/checkpoint/disk/files.h"

/* Its owner sets the first group of fields, which are borrowed, and zeroes the rest. */
typedef struct {
    const char *folder;
    const char *best_link;  /* beside the folder */
    const char *saved_mark; /* a file for the writer to make after a save, or NULL */
    int64_t keep;           /* of the newest; 0 keeps all */
    FILE *warnings;

    struct shelf_entry *known; /* so that a file is read only once while it does not change */
    int known_count;
    bool warned_of_link;
} shelf;

/* Steps that are kept whatever their age, or 0. */
typedef struct {
    int64_t best, spare;
} shelf_favourites;

/* Points the link at the best checkpoint. Then it deletes all but the favourites, the newest one,
 * and the `keep` newest of those that were not saved only for being the best or the last. The
 * newest of the others stay while fewer than `keep` would be left. A file that is damaged,
 * unreadable or of another format is neither counted nor deleted. Trouble gives a warning. */
void shelf_tidy(shelf *s, shelf_favourites favourites);
void shelf_release(shelf *s);

/* The step that a link points at, or 0. */
int64_t shelf_linked_step(const char *best_link);

#endif

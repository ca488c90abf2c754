/* The notes that ranks leave for each other in a folder while their job is not moving. A rank that
 * is blocked in MPI cannot use it to ask where the others are. Nothing here fails: a note that
 * cannot be written or read is a rank that does not answer. */
#ifndef ENGINE_WATCH_NOTES_H
#define ENGINE_WATCH_NOTES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char text[72];
} host_name;

/* Only the ranks of one job read it, so it is stored as it is in memory. */
typedef struct {
    int64_t serial;     /* from 1; a rank that answers keeps changing it */
    int64_t idle_ticks; /* since its last sign of life */
    int64_t step;
    int32_t task, wait; /* a rank_task and a rank_wait */
    host_name host;
} rank_note;

host_name host_name_own(void);

void note_write(const char *folder, int rank, const rank_note *note);
bool note_read(rank_note *out, const char *folder, int rank);

/* The folder goes with its last note. */
void note_remove(const char *folder, int rank);

/* Removes what an earlier job left. */
void notes_clear(const char *folder);

/* Leaves the verdict in the folder. False if another rank has done so. */
bool notes_claim(const char *folder, const char *verdict);

#endif

/* A thread that makes checkpoints durable, one at a time, and prunes them. Its functions are for
 * one other thread. After a save has failed it does nothing more, and all give that failure. */
#ifndef ENGINE_CHECKPOINT_DISK_WRITER_H
#define ENGINE_CHECKPOINT_DISK_WRITER_H

#include "engine/checkpoint/disk/shelf.h"
#include "engine/io/checksum.h"

typedef struct checkpoint_writer checkpoint_writer;

/* The open file `log` reaches the disk before each checkpoint does. It and its name are borrowed.
 */
status writer_create(checkpoint_writer **out, shelf place, int log, const char *log_path);

/* Ends what was asked for first. */
void writer_destroy(checkpoint_writer *w);

typedef enum {
    CONTENTS_NOW,   /* they are taken on this thread, before the call returns */
    CONTENTS_LATER, /* on the writer's thread, so they must not change until writer_wait returns */
} contents_timing;

/* Waits for earlier work, and begins a save. */
status writer_save(checkpoint_writer *w, int64_t step, file_contents contents,
                   contents_timing when);

/* Asks for shelf_tidy, once the save in progress is durable. */
void writer_tidy(checkpoint_writer *w, shelf_favourites favourites);

/* The failure so far. The first never waits, and the second waits for all work. */
status writer_poll(checkpoint_writer *w);
status writer_wait(checkpoint_writer *w);

#endif

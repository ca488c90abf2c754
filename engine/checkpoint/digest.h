/* Hashes that tell whether two processes have the same data, or the same state. */
#ifndef ENGINE_CHECKPOINT_DIGEST_H
#define ENGINE_CHECKPOINT_DIGEST_H

#include "engine/run/job.h"

/* Checkpoints store the last three, so how they are made is part of the format. */
typedef enum {
    DIGEST_COUNT,  /* the number of samples itself */
    DIGEST_LABELS, /* classes or boxes, in order */
    DIGEST_NAMES,  /* of the classes and the files, without their folders */
    DIGEST_PIXELS, /* of every sample, in a set that is held in memory */
    DIGEST_PARTS,
} digest_part;

typedef struct {
    uint64_t parts[DIGEST_PARTS];
} data_digest;

/* Opens no file. A NULL set gives zeros. */
status digest_data(data_digest *out, const dataset *set);

enum { FILE_SAMPLES = 32 };

/* What a checkpoint knows of one set. */
typedef struct {
    data_digest digest;
    uint32_t
        files[FILE_SAMPLES]; /* of evenly spaced files; 0 for none, or one that is unreadable */
} set_record;

typedef struct {
    set_record train, val;
} data_record;

status digest_record(data_record *out, const job *j);

/* Whether most files that could be read both times have changed, and more than one. Fewer may have
 * been mended. */
bool digest_files_differ(const uint32_t before[FILE_SAMPLES], const uint32_t now[FILE_SAMPLES]);

/* The `labels` of a checkpoint of format 1. */
int64_t digest_format_1_labels(const dataset *set);

/* Of the device's first `sets` sets of values. Waits. */
status digest_state(uint64_t *out, const job *j, int sets);

#endif

/* Tiny checkpoints, in the working directory. */
#ifndef TESTS_CHECKPOINT_SAMPLES_H
#define TESTS_CHECKPOINT_SAMPLES_H

#include "base/text.h"
#include "engine/checkpoint/disk/shelf.h"
#include "engine/io/checksum.h"
#include "tests/support/testing.h"

#define FOLDER "checkpoints"
#define BEST_LINK "best.safetensors"

typedef struct {
    int64_t step;
    checkpoint_kind kind;
    const char *format; /* NULL for today's. Format 1 has no checksum */
    float values[8];
} sample;

/* A file_contents function, for a sample. */
status sample_write(byte_sink to, void *context);

void sample_store(sample s);
const char *sample_path(int64_t step); /* valid until the next call */
void sample_damage(int64_t step);

/* The folder's steps, oldest first: "7 14 21". */
short_text steps_on_disk(void);

#endif

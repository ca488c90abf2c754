/* Data that the data module's tests make for themselves. */
#ifndef TESTS_DATA_FIXTURES_H
#define TESTS_DATA_FIXTURES_H

#include "data/loading/loader.h"
#include "tests/support/testing.h"

/* A whole label line. `bounds` is "left top right bottom". */
#define LABEL(type, bounds) type " 0.00 0 -1.5 " bounds " 1.5 1.6 4.0 1.0 1.6 20.0 -1.5\n"

/* The caller releases it. */
image noise_image(image_shape shape, uint64_t key);

/* Fails if any two bytes differ by more than `tolerance`. */
void assert_pixels_near(const uint8_t *actual, const uint8_t *expected, size_t count,
                        int tolerance);

/* Writes unsigned bytes as an IDX file, gzipped if the name ends in .gz. */
void write_idx(const char *path, const uint32_t *sizes, int rank, const uint8_t *data);

/* Writes IMAGES/STEM.png, which is noise, and LABELS/STEM.txt. */
void write_frame(const char *images, const char *labels, const char *stem, image_shape shape,
                 const char *label_text);

/* Options for a KITTI-format set that trains on Car. */
dataset_options car_options(const char *train);

/* A loader whose passes are consecutive runs of `capacity` positions. Like a rank, it takes every
 * `ranks`-th of them. Set the first fields, and any of `options`, before rig_start. */
typedef struct {
    int epochs, rank, ranks;
    loader_options options;

    const dataset *set;
    size_t sample_bytes, target_bytes;
    int64_t passes_made;
    loader *input;
} loader_rig;

/* Slots start as this byte, and have a gap of it before the pixels and before the targets. */
enum { RIG_UNTOUCHED = 0xa5, RIG_GAP_BYTES = 64 };

void rig_start(loader_rig *rig, const dataset *set);
loader_slot *rig_next(loader_rig *rig);
void rig_stop(loader_rig *rig);

const uint8_t *rig_pixels(const loader_rig *rig, const loader_slot *slot, int place);
const void *rig_targets(const loader_rig *rig, const loader_slot *slot, int place);

#endif

/* Small JPEGs of the validation frames that the page shows. */
#ifndef ENGINE_REPORT_PAGE_PICTURES_H
#define ENGINE_REPORT_PAGE_PICTURES_H

#include "data/dataset.h"
#include "engine/eval/examples.h"

typedef struct {
    int64_t index;     /* in the set */
    int width, height; /* of the original, in whose pixels boxes are given */
    char *jpeg;        /* NULL if there is none */
    size_t size_bytes;
} frame_picture;

/* Starts zeroed. */
typedef struct {
    frame_picture of[EXAMPLE_FRAMES];
} frame_pictures;

/* Reads only the frames that it does not have yet. */
status frame_pictures_update(frame_pictures *pictures, const dataset *set,
                             const val_examples *examples);
void frame_pictures_release(frame_pictures *pictures);

#endif

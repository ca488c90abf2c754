/* What a validation has to show beyond its scores. Its size is fixed, and like the scores it does
 * not depend on how the samples were shared out. */
#ifndef ENGINE_EVAL_EXAMPLES_H
#define ENGINE_EVAL_EXAMPLES_H

#include "engine/detect/decode.h"
#include "engine/eval/confusion.h"

enum { EXAMPLE_FRAMES = 4 };

typedef struct {
    int64_t index; /* in the validation set */
    int count;
    detection found[MAX_DETECTIONS]; /* best first */
} example_frame;

/* A classifier has the first part, and a detector the rest. */
typedef struct {
    confusion confusion;
    int frame_count;
    float threshold; /* the least score of the frames' detections */
    example_frame frames[EXAMPLE_FRAMES];
} val_examples;

#endif

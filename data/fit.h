/* Fitting an image of any size to a network's input. */
#ifndef DATA_FIT_H
#define DATA_FIT_H

#include "base/status.h"
#include "data/image.h"

#include <stdbool.h>

/* What the config says about every image of a set. */
typedef struct {
    image_shape shape;
    bool detection;
    int resize;           /* of the shorter side, before the centre is cropped; 0 stretches */
    double crop_area_min; /* of random resized crops; 0 without them */
    bool cuts;            /* `shape` is cut out, with no resizing after... */
    image_shape cut_from; /* ...a stretch to this, unless it is all zero */
} fit_rule;

/* Where an image went: input coordinate = original coordinate * scale, before any crop. */
typedef struct {
    int width, height; /* of the original */
    float scale_x, scale_y;
} image_placement;

/* Decodes a file and writes the rule's shape to `out`, exactly as validation does. A classification
 * image is resized. A detection frame is pasted top-left on black, first shrunk, keeping its
 * aspect, if it does not fit. Without `shrinks`, a JPEG is decoded at its full size, however large.
 */
status image_prepare(uint8_t *out, image_placement *placement, const char *path,
                     const fit_rule *rule, bool shrinks);

#endif

/* Flat-shaded convex polygons seen by a pinhole camera. Later ones cover earlier ones. */
#ifndef DATA_SCENES_DRAW_CANVAS_H
#define DATA_SCENES_DRAW_CANVAS_H

#include "data/image.h"
#include "data/objects.h"

#include <stdbool.h>

/* Metres: x to the right, y up from the ground, z along the road. */
typedef struct {
    float x, y, z;
} point;

/* 0 to 255. */
typedef struct {
    float r, g, b;
} colour;

/* Where a figure stands. Its own z axis is turned `yaw` radians to the right of the road's. */
typedef struct {
    float x, z, yaw;
} pose;

/* What has been drawn under the current owner number. */
typedef struct {
    box bounds;     /* not clipped to the frame */
    int64_t pixels; /* inside the frame */
} footprint;

typedef struct {
    image picture;   /* RGB */
    uint8_t *owners; /* for each pixel, the owner number of the last solid polygon over it */
    float horizon;   /* its row */
    float heading;   /* the road's drift to the right, in metres per metre of depth */
    point sun;       /* towards it */
    colour light;    /* a factor for each channel */
    colour haze;
    float haze_metres; /* the depth at which haze is half of a colour */
    uint8_t owner;
    footprint drawn;
} canvas;

enum { MAX_CORNERS = 12 };

#define CAMERA_HEIGHT 1.65F
#define CAMERA_FOCAL_PIXELS 721.5F

colour colour_mix(colour a, colour b, float share_of_b);
colour colour_scale(colour a, float factor);
point pose_place(pose where, point local);

/* Starts a new footprint. Owner 0 is all that has no label. */
void canvas_begin(canvas *frame, uint8_t owner);
void canvas_fill_row(canvas *frame, int y, colour paint);

/* A polygon whose opacity is under 1, such as a shadow, has no owner and no footprint. */
void canvas_polygon(canvas *frame, const point *corners, int count, colour paint, float opacity);

/* An ellipse with the half axes `u` and `v`. */
void canvas_disc(canvas *frame, point centre, point u, point v, colour paint, float opacity);

/* One side of a solid: bottom left, bottom right, top right and top left, seen from outside. */
typedef struct {
    point corners[4];
    float brightness;
    bool visible;
} face;

enum { FACE_REAR, FACE_RIGHT, FACE_FRONT, FACE_LEFT, FACE_TOP, FACE_COUNT };

/* A level rectangle in a figure's own axes. */
typedef struct {
    float y, half_width, rear, front;
} slice;

/* Draws the solid between two slices, and gives its faces for decoration. */
void canvas_solid(face faces[FACE_COUNT], canvas *frame, pose where, slice bottom, slice top,
                  colour paint);

/* Paints part of a face, if it is visible. u runs left to right and v upward, from 0 to 1. */
void canvas_patch(canvas *frame, const face *side, float u0, float u1, float v0, float v1,
                  colour paint);

/* The soft shadow under a figure. */
void canvas_shadow(canvas *frame, pose where, float half_width, float half_length, float opacity);

#endif

/* LRN lays several pixels end to end with zeros between them, so that one long loop sums every
 * window. */
#ifndef KERNELS_CPU_NORM_LRN_STRIP_H
#define KERNELS_CPU_NORM_LRN_STRIP_H

#include "kernels/cpu/cpu.h"

enum { STRIP_ELEMENTS = 1024, STRIP_STEP = 64 };

/* `length` is a whole number of steps, and so is the room on either side of `terms`. */
typedef struct {
    int64_t channels, pitch, pixels, length, room;
    float *terms;        /* has zeros before each pixel and after the last */
    float *base, *power; /* at the same pitch */
} strip;

static inline strip strip_shape(const kernel_call *call)
{
    strip s = {.channels = call->in[0].shape.dims[AXIS_C]};
    int64_t margin = call->params.lrn.size / 2;
    s.pitch = s.channels + margin;
    s.pixels = ceil_div(STRIP_ELEMENTS, s.pitch);
    s.length = ceil_div(s.pixels * s.pitch, STRIP_STEP) * STRIP_STEP;
    s.room = ceil_div(margin, STRIP_STEP) * STRIP_STEP;
    return s;
}

/* For one thread. */
static inline size_t strip_bytes(const strip *s)
{
    return (size_t)(3 * s->length + 2 * s->room) * sizeof(float);
}

#endif

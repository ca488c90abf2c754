/* Packs buffers into one block, so that two share bytes only if they never live at once. */
#ifndef ENGINE_COMPILE_PLANNER_H
#define ENGINE_COMPILE_PLANNER_H

#include "base/status.h"

#include <stddef.h>

typedef struct {
    size_t size_bytes; /* already aligned; 0 takes no room */
    int first, last;   /* alive at both */
    size_t offset;     /* the result */
} lifetime;

/* The most bytes that are alive at once, which no packing can beat. */
status planner_peak(size_t *out, const lifetime *buffers, int count);

status planner_pack(size_t *total_bytes, lifetime *buffers, int count);

#endif

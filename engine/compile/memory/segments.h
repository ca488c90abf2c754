/* Cuts a forward pass into segments. What a segment hands to later ones is kept. Its other
 * activations are dropped, and made again when the backward pass reaches it. The last segment, the
 * tail, is needed at once, so it drops nothing. */
#ifndef ENGINE_COMPILE_SEGMENTS_H
#define ENGINE_COMPILE_SEGMENTS_H

#include "engine/compile/code.h"

/* Of a value that owns scratch and is written in the forward pass; other values have no size. */
typedef struct {
    size_t size_bytes;
    int first, last;      /* instructions of the forward pass that use it */
    bool saved;           /* the backward pass reads it */
    bool droppable;       /* not a mask, a pool's taps or a vector, which are small */
    value_id next_to_end; /* the next value with the same `last` */
} forward_value;

typedef struct forward_point forward_point;

typedef struct {
    int length;            /* in instructions */
    forward_value *values; /* for each of the code's */
    forward_point *points;
    /* The latest choice. Segment k ends before instruction cuts[k], and the tail starts at the last
     * cut. */
    int *cuts, cut_count;
} segments;

/* segments_release is needed after a failure too. */
status segments_init(segments *s, const code *c);
void segments_release(segments *s);

/* The estimate of the memory that the pass needs with no cut. */
size_t segments_uncut_bytes(const segments *s);

/* Chooses the cuts with the longest tail that keep that estimate within a budget, if any do. */
bool segments_choose(segments *s, size_t budget_bytes);

#endif

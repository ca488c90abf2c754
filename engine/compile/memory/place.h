/* When each value in scratch is live, and where it goes. */
#ifndef ENGINE_COMPILE_PLACE_H
#define ENGINE_COMPILE_PLACE_H

#include "engine/compile/code.h"

/* The most scratch that is in use at one time. No placement can be smaller. */
typedef struct {
    size_t all, activations;
} live_bytes;

status code_measure(live_bytes *out, const code *c);

/* Gives every scratch value an offset. An output takes over an input that dies in the same call,
 * where the kernel allows it, and others share bytes when they never live at once. */
status code_place(code *c);

/* The same with no sharing at all. */
void code_place_apart(code *c);

#endif

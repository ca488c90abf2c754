/* Filters that are packed when the weights change, and not by each call that reads them. */
#ifndef ENGINE_COMPILE_FILTERS_H
#define ENGINE_COMPILE_FILTERS_H

#include "engine/compile/code.h"
#include "engine/compile/layout.h"

typedef struct {
    pack_params reader;
    int node;
    tensor_shape shape;
    size_t filter_at, packed_at, packed_bytes; /* in the shared space */
} kept_filter;

/* Starts zeroed. A plan's programs share one. */
typedef struct {
    int count;
    kept_filter *filters;
    size_t size_bytes;
} kept_filters;

void filters_release(kept_filters *kept);

/* Gives the code's convolutions packed filters, where the back end has a use for one. New ones are
 * added to the end of the shared space. */
status filters_keep(kept_filters *kept, code *c, memory_layout *m, backend *be, int threads);

/* Emits the packing of them all, or with `only_learned` of those that an update changes. */
void filters_emit_packing(code *c, const kept_filters *kept, const graph *g, bool only_learned);

#endif

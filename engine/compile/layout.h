/* Where everything that outlives a pass is kept. Scratch follows the end of each lane. */
#ifndef ENGINE_COMPILE_LAYOUT_H
#define ENGINE_COMPILE_LAYOUT_H

#include "engine/graph/graph.h"

/* Keeps every flat tensor on a 64-byte boundary. */
enum { FLAT_ALIGNMENT = 16 };

typedef struct {
    /* For each tensor, the index of its first element in the flat weights or sums. Parameters come
     * first in both, at the same places. Frozen ones and statistics follow them in the weights;
     * ROLE_SUM tensors and the tail follow them in the sums. Otherwise they are in the graph's
     * order, but that the weights of siblings lie together. */
    int64_t *starts;
    int64_t parameter_end, frozen_end, weight_count, tail_start, sum_count;
    dtype sum_type;
    int span_count;
    parameter_span *spans; /* of the parameters that learn, by offset */

    /* Byte offsets in the shared space, which starts with the weights. */
    size_t stored_at; /* a 16-bit copy up to frozen_end; where there is none, the weights */
    size_t class_weights_at, class_weights_bytes; /* the graph's, written once like the spans */
    int optimizer_state_count;
    size_t optimizer_at[2], spans_at, step_state_at, shared_bytes;

    /* Byte offsets in a lane. It starts with the input block, and that with a pass_header. */
    size_t pixels_at, targets_at, input_bytes, sums_at, clock_at, lane_bytes;
    size_t cuts_at; /* in the input block of a graph with a mean image, and otherwise 0 */
} memory_layout;

/* With no `rule` there is room for evaluation only. */
status layout_init(memory_layout *out, const graph *g, const optimizer_rule *rule, bool exact);
void layout_release(memory_layout *layout);

/* How many nodes have the tensor among their weights. */
int layout_user_count(const graph *g, tensor_id id);

#endif

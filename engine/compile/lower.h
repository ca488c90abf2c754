/* From a graph to code: the forward pass, and reverse-mode differentiation. */
#ifndef ENGINE_COMPILE_LOWER_H
#define ENGINE_COMPILE_LOWER_H

#include "engine/compile/code.h"
#include "engine/compile/fusion/siblings.h"
#include "engine/compile/layout.h"

enum { NODE_MAX_SAVED = 2 };

typedef struct {
    code *code;
    const graph *graph;
    const memory_layout *layout;
    bool training;
    bool shares;
    /* Whether siblings run as one convolution, in each pass. */
    bool merges_forward, merges_backward;
    int64_t grains; /* passes that add to a step's sums in fixed point */
    value_id step_state;
    /* For each tensor: */
    value_id *values, *gradients;
    bool *needed; /* it is computed: see lower_forward */
    bool *wanted; /* its gradient reaches a parameter that learns */
    /* For each node: */
    value_id (*saved)[NODE_MAX_SAVED];
} lowering;

/* lower_end is needed after a failure too. */
status lower_begin(lowering *l, code *c, const graph *g, const memory_layout *layout,
                   bool training);
void lower_end(lowering *l);

/* Runs the nodes that lead to a loss, to an output in evaluation, or to a running statistic in
 * training. Unless `shares` is set first, each tensor that is computed is a value of its own. */
void lower_forward(lowering *l);

/* Adds the pass's losses and gradients to the lane's sums. */
void lower_backward(lowering *l);

/* A part of the lane's sums. */
value_id lower_sums(lowering *l, int64_t start, int64_t count);

/* The rest is for ops. */

void lower_emit(lowering *l, const graph_node *node, kernel_kind kind, operand_ids ids);

/* Emits `kind` from the node's first input to its output. */
void lower_unary(lowering *l, const graph_node *node, kernel_kind kind);

/* A parameter and what follows it, in the type that activations have; 0 for tensor 0. */
value_id lower_stored(lowering *l, tensor_id id, tensor_shape shape);

/* A new scratch value with the tensor's shape; 0 for tensor 0. */
value_id lower_like(lowering *l, tensor_id id);

/* Room for what a node's forward pass leaves to its backward pass; it starts as zeros. */
value_id *lower_saved(lowering *l, const graph_node *node);

/* Adds `gradient` to the tensor's, if that is wanted. Values are never changed once written, so
 * the same one may go to several tensors. */
void lower_gradient(lowering *l, tensor_id id, value_id gradient);

/* If the first input's gradient is wanted, emits `kind` to make it from dy and `other`. */
void lower_input_gradient(lowering *l, const graph_node *node, kernel_kind kind, value_id dy,
                          value_id other);

/* Adds a value to the sum that a parameter or ROLE_SUM tensor has, and any more of it to the sums
 * that follow. */
void lower_accumulate(lowering *l, tensor_id id, value_id value);

/* Defined with op_conv. The second needs a gradient for each sibling's output. */
void conv_forward_merged(lowering *l, const siblings *s);
void conv_backward_merged(lowering *l, const siblings *s);

#endif

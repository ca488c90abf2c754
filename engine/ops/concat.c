/* An input that nothing else reads is made in its place in the output, and its gradient is read
 * from its place in the output's. Only the others are copied. */
#include "engine/ops/op.h"

static status define(tensor_shape *shape, graph *g, graph_node *node)
{
    const tensor_shape first = *shape;
    for (int i = 1; i < node->input_count; i++) {
        tensor_shape next = graph_shape(g, node->inputs[i]);
        if (next.dims[AXIS_H] != first.dims[AXIS_H] || next.dims[AXIS_W] != first.dims[AXIS_W])
            return fail(ERR_INPUT, "its inputs are %s and %s; their heights and widths must match",
                        shape_text(first).text, shape_text(next).text);
        shape->dims[AXIS_C] += next.dims[AXIS_C];
    }
    return OK;
}

/* The channels of input `index` within a value of the output's shape. */
static value_id part_of(lowering *l, const graph_node *node, int index, value_id whole)
{
    int64_t first = 0;
    for (int i = 0; i < index; i++)
        first += graph_shape(l->graph, node->inputs[i]).dims[AXIS_C];
    return code_slice(l->code, whole, first,
                      graph_shape(l->graph, node->inputs[index]).dims[AXIS_C]);
}

static bool holds(const lowering *l, tensor_id x)
{
    return l->shares && l->graph->tensors[x].role == ROLE_ACTIVATION &&
           graph_reader_count(l->graph, x) == 1;
}

static void hold_inputs(lowering *l, const graph_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (holds(l, node->inputs[i]))
            l->values[node->inputs[i]] = part_of(l, node, i, l->values[node->output]);
}

static void forward(lowering *l, const graph_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        code_copy(l->code, part_of(l, node, i, l->values[node->output]),
                  l->values[node->inputs[i]]);
}

static void backward(lowering *l, const graph_node *node, value_id dy)
{
    for (int i = 0; i < node->input_count; i++) {
        tensor_id x = node->inputs[i];
        if (!l->wanted[x])
            continue;
        value_id part = part_of(l, node, i, dy), dx = holds(l, x) ? part : lower_like(l, x);
        code_copy(l->code, dx, part);
        lower_gradient(l, x, dx);
    }
}

const op op_concat = {
    .define = define, .forward = forward, .backward = backward, .hold_inputs = hold_inputs};

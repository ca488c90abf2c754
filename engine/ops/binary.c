/* Sums, products and maxima. In the first two, an input with one value for each channel is repeated
 * over the other's pixels, as squeeze-and-excite needs. */
#include "engine/ops/norm_groups.h"

static status define(tensor_shape *shape, graph *g, graph_node *node)
{
    tensor_id *in = node->inputs;
    tensor_shape a = graph_shape(g, in[0]), b = graph_shape(g, in[1]);
    bool same_size = a.dims[AXIS_H] == b.dims[AXIS_H] && a.dims[AXIS_W] == b.dims[AXIS_W];
    if (a.dims[AXIS_C] != b.dims[AXIS_C] ||
        (!same_size && shape_area(&a) > 1 && shape_area(&b) > 1))
        return fail(ERR_INPUT, "its inputs are %s and %s; they must match, or one must be Cx1x1",
                    shape_text(a).text, shape_text(b).text);
    if (shape_area(&a) < shape_area(&b)) {
        tensor_id small = in[0];
        in[0] = in[1];
        in[1] = small;
        *shape = b;
    }
    return OK;
}

static void forward(lowering *l, const graph_node *node)
{
    const value_id *v = l->values;
    lower_emit(
        l, node,
        node->op == &op_add   ? KERNEL_ADD
        : node->op == &op_mul ? KERNEL_MUL
                              : KERNEL_MAX,
        (operand_ids){.in = {v[node->inputs[0]], v[node->inputs[1]]}, .out = {v[node->output]}});
}

static void backward(lowering *l, const graph_node *node, value_id dy)
{
    if (excite_joins_gradients(l, node)) {
        excite_backward(l, node, dy);
        return;
    }
    tensor_shape full = graph_shape(l->graph, node->output);
    for (int i = 1; i >= 0; i--) {
        tensor_id x = node->inputs[i];
        if (!l->wanted[x])
            continue;
        tensor_shape shape = graph_shape(l->graph, x);
        bool repeated = shape_area(&shape) < shape_area(&full);
        value_id factor = node->op == &op_mul ? l->values[node->inputs[1 - i]] : 0, dx = dy;
        if (repeated || factor) {
            dx = lower_like(l, x);
            lower_emit(l, node, repeated ? KERNEL_SPATIAL_SUM : KERNEL_MUL,
                       (operand_ids){.in = {dy, factor}, .out = {dx}});
        }
        lower_gradient(l, x, dx);
    }
}

static status define_max(tensor_shape *shape, graph *g, graph_node *node)
{
    (void)shape;
    return op_check_pair(g, node);
}

static void max_backward(lowering *l, const graph_node *node, value_id dy)
{
    tensor_id a = node->inputs[0], b = node->inputs[1];
    value_id da = l->wanted[a] ? lower_like(l, a) : 0, db = l->wanted[b] ? lower_like(l, b) : 0;
    lower_emit(l, node, KERNEL_MAX_BACKWARD,
               (operand_ids){.in = {dy, l->values[a], l->values[b]}, .out = {da, db}});
    lower_gradient(l, b, db);
    lower_gradient(l, a, da);
}

const op op_max = {.define = define_max, .forward = forward, .backward = max_backward};
const op op_add = {.define = define, .forward = forward, .backward = backward};
const op op_mul = {.define = define, .forward = forward, .backward = backward};

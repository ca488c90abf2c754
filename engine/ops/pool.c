#include "engine/ops/norm_groups.h"

static status define(tensor_shape *shape, graph *g, graph_node *node)
{
    (void)g;
    const window *w = &node->params.pool.window;
    for (int axis = 0; axis < 2; axis++) {
        if (node->op == &op_max_pool && w->kernel[axis] > MAX_POOL_MAX_KERNEL)
            return fail(ERR_INPUT, "kernel is %d, and max_pool's limit is %d; use two in a row",
                        w->kernel[axis], MAX_POOL_MAX_KERNEL);
        /* Each of these would allow a window that sees nothing but padding. */
        if (w->pad[axis] >= w->kernel[axis])
            return fail(ERR_INPUT, "pad is %d; it must be less than the kernel, %d", w->pad[axis],
                        w->kernel[axis]);
        if (w->dilation[axis] > 1 && w->pad[axis] > w->kernel[axis] / 2)
            return fail(ERR_INPUT,
                        "pad is %d; with dilation it may be at most half of the kernel, %d",
                        w->pad[axis], w->kernel[axis] / 2);
        if (w->pad[axis] > 0 && w->dilation[axis] > shape->dims[AXIS_H + axis])
            return fail(ERR_INPUT, "dilation %d steps over the whole %s input; lower it",
                        w->dilation[axis], shape_text(*shape).text);
    }
    return window_slide(shape, w, node->params.pool.ceil_mode);
}

value_id max_pool_taps(lowering *l, const graph_node *node)
{
    tensor_shape shape = graph_shape(l->graph, node->output);
    shape.type = DTYPE_U8;
    return code_scratch(l->code, shape);
}

static void max_forward(lowering *l, const graph_node *node)
{
    if (node->group == GROUP_NORM_POOL) {
        norm_pool_forward(l, node);
        return;
    }
    value_id *taps = lower_saved(l, node);
    *taps = l->wanted[node->inputs[0]] ? max_pool_taps(l, node) : 0;
    lower_emit(
        l, node, KERNEL_MAX_POOL,
        (operand_ids){.in = {l->values[node->inputs[0]]}, .out = {l->values[node->output], *taps}});
}

static void max_backward(lowering *l, const graph_node *node, value_id dy)
{
    if (node->group == GROUP_NORM_POOL) {
        norm_pool_backward(l, node, dy);
        return;
    }
    /* Only winners get a gradient, so the ReLU's can be taken where there are fewer values. */
    if (node->group == GROUP_RECTIFIED) {
        value_id masked = lower_like(l, node->output);
        code_emit(l->code, KERNEL_ACTIVATION_BACKWARD,
                  (kernel_params){.activation = ACTIVATION_RELU},
                  (operand_ids){.in = {dy, l->values[node->output]}, .out = {masked}});
        dy = masked;
    }
    lower_input_gradient(l, node, KERNEL_MAX_POOL_BACKWARD, dy, *lower_saved(l, node));
}

static void avg_forward(lowering *l, const graph_node *node)
{
    if (node->group != GROUP_EXCITE)
        lower_unary(l, node, KERNEL_AVG_POOL);
}

static void avg_backward(lowering *l, const graph_node *node, value_id dy)
{
    if (!excite_joins_gradients(l, node))
        lower_input_gradient(l, node, KERNEL_AVG_POOL_BACKWARD, dy, 0);
}

const op op_max_pool = {.define = define, .forward = max_forward, .backward = max_backward};
const op op_avg_pool = {.define = define, .forward = avg_forward, .backward = avg_backward};

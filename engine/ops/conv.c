/* Convolutions and linear layers: both multiply by an OHWI filter and add a bias. */
#include "engine/ops/op.h"

#include <inttypes.h>

/* PyTorch's starting values: uniform within 1 / sqrt(inputs to one output). */
static status add_weights(graph *g, graph_node *node, tensor_shape filter)
{
    filter.type = g->compute;
    node->params.conv.tf32 = g->precision == PRECISION_TF32;
    node->params.conv.bf16 = g->precision == PRECISION_BF16 && g->storage == DTYPE_F32;
    filler start = {.spread = 1 / sqrt((double)shape_sample_count(&filter))};
    TRY(op_add_weight(g, node,
                      (weight_request){WEIGHT_FILTER, ROLE_PARAMETER, .suffix = ".weight", filter,
                                       start, .saved_flat = node->op == &op_linear}));
    return op_add_bias(g, node, node->channels, start);
}

static status define_conv(tensor_shape *shape, graph *g, graph_node *node)
{
    const conv_params *p = &node->params.conv;
    int64_t inputs = shape->dims[AXIS_C];
    if (inputs % p->groups != 0 || node->channels % p->groups != 0)
        return fail(ERR_INPUT,
                    "groups is %d; it must divide both the %" PRId64
                    " input channels and the %d output channels",
                    p->groups, inputs, node->channels);
    TRY(window_slide(shape, &p->window, false));
    shape->dims[AXIS_C] = node->channels;
    return add_weights(g, node,
                       shape_image(g->compute, node->channels, p->window.kernel[0],
                                   p->window.kernel[1], inputs / p->groups));
}

static status define_linear(tensor_shape *shape, graph *g, graph_node *node)
{
    tensor_shape filter = *shape;
    filter.dims[AXIS_N] = node->channels;
    *shape = shape_image(shape->type, shape->dims[AXIS_N], 1, 1, node->channels);
    return add_weights(g, node, filter);
}

/* In what follows, a node with more `channels` than its own stands for its siblings too, whose
 * weights follow its own. A weight's first axis is its channels. */
static tensor_shape weight_shape(const lowering *l, tensor_id id, int channels, dtype type)
{
    tensor_shape shape = graph_shape(l->graph, id);
    shape.type = type;
    shape.dims[0] = channels;
    return shape;
}

static value_id stored(lowering *l, tensor_id id, int channels)
{
    return lower_stored(l, id, weight_shape(l, id, channels, l->graph->storage));
}

static void multiply(lowering *l, const graph_node *node, int channels, value_id y)
{
    value_id filter = stored(l, node->weights[WEIGHT_FILTER], channels);
    value_id bias = stored(l, node->weights[WEIGHT_BIAS], channels);
    lower_emit(l, node, node->op == &op_conv ? KERNEL_CONV : KERNEL_LINEAR,
               (operand_ids){.in = {l->values[node->inputs[0]], filter, bias}, .out = {y}});
}

static void differentiate(lowering *l, const graph_node *node, int channels, value_id dy)
{
    const graph *g = l->graph;
    bool conv = node->op == &op_conv;
    tensor_id filter = node->weights[WEIGHT_FILTER], bias = node->weights[WEIGHT_BIAS];
    if (l->wanted[filter] || l->wanted[bias]) {
        /* cuDNN has no filter gradient that is wider than its inputs. */
        dtype type = conv ? g->storage : g->compute;
        value_id dfilter = code_scratch(l->code, weight_shape(l, filter, channels, type));
        value_id dbias = code_scratch(l->code, weight_shape(l, bias, channels, g->compute));
        lower_emit(l, node, conv ? KERNEL_CONV_WEIGHTS : KERNEL_LINEAR_WEIGHTS,
                   (operand_ids){.in = {dy, l->values[node->inputs[0]]}, .out = {dfilter, dbias}});
        lower_gradient(l, filter, dfilter);
        lower_gradient(l, bias, dbias);
    }
    lower_input_gradient(l, node, conv ? KERNEL_CONV_DATA : KERNEL_LINEAR_DATA, dy,
                         stored(l, filter, channels));
}

static bool owes_relu_gradient(const graph_node *node)
{
    return node->op == &op_conv && node->params.conv.relu && node->group != GROUP_RECTIFIED;
}

static void undo_relu(lowering *l, const graph_node *node, value_id to, value_id dy)
{
    code_emit(l->code, KERNEL_ACTIVATION_BACKWARD, (kernel_params){.activation = ACTIVATION_RELU},
              (operand_ids){.in = {dy, l->values[node->output]}, .out = {to}});
}

static void forward(lowering *l, const graph_node *node)
{
    multiply(l, node, node->channels, l->values[node->output]);
}

static void backward(lowering *l, const graph_node *node, value_id dy)
{
    if (owes_relu_gradient(node)) {
        value_id masked = lower_like(l, node->output);
        undo_relu(l, node, masked, dy);
        dy = masked;
    }
    differentiate(l, node, node->channels, dy);
}

static value_id merged_image(lowering *l, const siblings *s)
{
    tensor_shape shape = graph_shape(l->graph, s->earliest->output);
    shape.dims[AXIS_C] = s->channels;
    return code_scratch(l->code, shape);
}

/* The parts are copied out, so that each lives only as long as it would have. */
void conv_forward_merged(lowering *l, const siblings *s)
{
    value_id y = merged_image(l, s);
    multiply(l, s->nodes[0], s->channels, y);
    for (int i = 0, first = 0; i < s->count; first += s->nodes[i++]->channels)
        code_copy(l->code, l->values[s->nodes[i]->output],
                  code_slice(l->code, y, first, s->nodes[i]->channels));
}

void conv_backward_merged(lowering *l, const siblings *s)
{
    value_id dy = merged_image(l, s);
    for (int i = 0, first = 0; i < s->count; first += s->nodes[i++]->channels) {
        const graph_node *node = s->nodes[i];
        value_id part = code_slice(l->code, dy, first, node->channels);
        if (owes_relu_gradient(node))
            undo_relu(l, node, part, l->gradients[node->output]);
        else
            code_copy(l->code, part, l->gradients[node->output]);
    }
    differentiate(l, s->nodes[0], s->channels, dy);
}

static bool absorb_activation(graph_node *node, activation_kind kind)
{
    if (kind != ACTIVATION_RELU)
        return false;
    node->params.conv.relu = true;
    return true;
}

const op op_conv = {.define = define_conv,
                    .forward = forward,
                    .backward = backward,
                    .absorb_activation = absorb_activation};
const op op_linear = {.define = define_linear, .forward = forward, .backward = backward};

/* Training normalizes each pass by its own statistics, and moves the running ones once a step.
 * Fusion may give the node a second input to add, and then an activation. */
#include "engine/ops/norm_groups.h"

static status define(tensor_shape *shape, graph *g, graph_node *node)
{
    int64_t channels = shape->dims[AXIS_C];
    tensor_shape vector = shape_vector(g->compute, channels);
    const norm_params *p = &node->params.norm;
    const filler one = {.centre = 1};
    tensor_role affine = p->plain ? ROLE_STATISTIC : ROLE_PARAMETER;
    const weight_request vectors[] = {
        {NORM_GAMMA, affine, node->scale_layer, ".weight", vector, one, .constant = p->plain},
        {NORM_BETA, affine, node->scale_layer, ".bias", vector, .constant = p->plain},
        {NORM_MEAN, ROLE_STATISTIC, .suffix = ".running_mean", vector},
        {NORM_VARIANCE, ROLE_STATISTIC, .suffix = ".running_var", vector, one}};
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        TRY(op_add_weight(g, node, vectors[i]));
    /* Never shared: layers with the same statistics move them one after the other. */
    node->weights[NORM_MOMENTS] =
        p->frozen ? 0
                  : graph_add_tensor(g, node->name, ".moments", ROLE_SUM,
                                     shape_vector(g->compute, 2 * channels + 2));
    if (!p->debiased)
        return OK;
    return op_add_weight(g, node,
                         (weight_request){NORM_HISTORY, ROLE_STATISTIC, .suffix = ".running_weight",
                                          shape_vector(g->compute, 1)});
}

static void forward(lowering *l, const graph_node *node)
{
    const value_id *v = l->values;
    const tensor_id *w = node->weights;
    value_id x = v[node->inputs[0]], *used = lower_saved(l, node);
    used[0] = v[w[NORM_MEAN]];
    used[1] = v[w[NORM_VARIANCE]];
    if (l->training && !node->params.norm.frozen) {
        value_id moments = lower_like(l, w[NORM_MOMENTS]);
        used[0] = lower_like(l, w[NORM_MEAN]);
        used[1] = lower_like(l, w[NORM_VARIANCE]);
        lower_emit(l, node, KERNEL_NORM_STATISTICS,
                   (operand_ids){.in = {x}, .out = {used[0], used[1], moments}});
        lower_accumulate(l, w[NORM_MOMENTS], moments);
    }
    if (node->group == GROUP_NORM_POOL)
        return;
    operand_ids ids = norm_inputs(l, node, 0, x);
    ids.in[5] = v[node->inputs[1]];
    ids.out[0] = v[node->output];
    ids.out[1] = excite_averages(l, node);
    lower_emit(l, node, KERNEL_NORM, ids);
}

static void backward(lowering *l, const graph_node *node, value_id dy)
{
    if (excite_joins_gradients(l, node)) {
        squeeze_backward(l, node, dy);
        return;
    }
    const value_id *v = l->values, *used = lower_saved(l, node);
    tensor_id x = node->inputs[0], gamma = node->weights[NORM_GAMMA],
              beta = node->weights[NORM_BETA];
    tensor_id addend = node->inputs[1];
    /* With no activation the addend's gradient is dy, and its values are not needed again. */
    if (!node->params.norm.activates) {
        lower_gradient(l, addend, dy);
        addend = 0;
    }
    /* A ReLU's output tells where it passes a gradient, so its addend need not be kept. */
    tensor_id kept =
        addend && node->params.norm.activation == ACTIVATION_RELU ? node->output : addend;
    value_id dx = l->wanted[x] ? lower_like(l, x) : 0;
    value_id daddend = l->wanted[addend] ? lower_like(l, addend) : 0;
    value_id dgamma = lower_like(l, gamma), dbeta = lower_like(l, beta);
    lower_emit(l, node, KERNEL_NORM_BACKWARD,
               (operand_ids){.in = {dy, v[x], v[gamma], v[beta], used[0], used[1], v[kept]},
                             .out = {dx, dgamma, dbeta, daddend}});
    lower_gradient(l, addend, daddend);
    lower_gradient(l, gamma, dgamma);
    lower_gradient(l, beta, dbeta);
    lower_gradient(l, x, dx);
}

static void after_step(lowering *l, const graph_node *node)
{
    const value_id *v = l->values;
    const tensor_id *w = node->weights;
    if (!node->params.norm.frozen)
        lower_emit(
            l, node, KERNEL_NORM_RUNNING,
            (operand_ids){.in = {v[w[NORM_MOMENTS]], l->step_state},
                          .out = {v[w[NORM_MEAN]], v[w[NORM_VARIANCE]], v[w[NORM_HISTORY]]}});
}

static bool absorb_activation(graph_node *node, activation_kind kind)
{
    norm_params *p = &node->params.norm;
    if (p->activates)
        return false;
    p->activates = true;
    p->activation = kind;
    return true;
}

static bool absorb_addend(graph_node *node, tensor_id addend)
{
    if (node->params.norm.activates || node->inputs[1])
        return false;
    node->inputs[node->input_count++] = addend;
    return true;
}

/* Whether the nearest layer before it that has parameters, along first inputs, has them frozen. */
static bool follows_frozen_layer(const graph *g, const graph_node *node)
{
    tensor_id x = node->inputs[0];
    while (node > g->nodes) {
        node--;
        if (node->output != x)
            continue;
        if (tensor_is_parameter(&g->tensors[node->weights[0]]))
            return g->tensors[node->weights[0]].role == ROLE_FROZEN;
        x = node->inputs[0];
    }
    return false;
}

static void freeze(graph *g, graph_node *node)
{
    /* A plain one has no parameter that a pattern could name. */
    if (node->params.norm.plain && !follows_frozen_layer(g, node))
        return;
    node->params.norm.frozen = true;
    /* An activation that nothing writes takes no memory. */
    g->tensors[node->weights[NORM_MOMENTS]].role = ROLE_ACTIVATION;
    node->weights[NORM_MOMENTS] = 0;
}

const op op_batch_norm = {.define = define,
                          .forward = forward,
                          .backward = backward,
                          .after_step = after_step,
                          .absorb_activation = absorb_activation,
                          .absorb_addend = absorb_addend,
                          .freeze = freeze};

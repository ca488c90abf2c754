#include "engine/compile/lower.h"

#include "engine/ops/op.h"
#include "kernels/math/fixed.h"

#include <stdlib.h>

value_id lower_sums(lowering *l, int64_t start, int64_t count)
{
    const memory_layout *m = l->layout;
    return code_view(l->code, shape_vector(m->sum_type, count), SPACE_LANE,
                     m->sums_at + (size_t)start * dtype_bytes(m->sum_type));
}

static value_id place_tensor(lowering *l, tensor_id id)
{
    const graph_tensor *t = &l->graph->tensors[id];
    const memory_layout *m = l->layout;
    switch (t->role) {
    case ROLE_ACTIVATION:
        return code_scratch(l->code, t->shape);
    case ROLE_PIXELS:
        return code_view(l->code, t->shape, SPACE_LANE, m->pixels_at);
    case ROLE_TARGETS:
        return code_view(l->code, t->shape, SPACE_LANE, m->targets_at);
    case ROLE_SUM:
        return lower_sums(l, m->starts[id], shape_count(&t->shape));
    default:
        return code_view(l->code, t->shape, SPACE_SHARED,
                         (size_t)m->starts[id] * dtype_bytes(t->shape.type));
    }
}

static void mark_needed(lowering *l)
{
    const graph *g = l->graph;
    for (int i = 0; !l->training && i < g->output_count; i++)
        l->needed[g->outputs[i]] = true;
    for (int i = g->node_count - 1; i >= 0; i--) {
        const graph_node *node = &g->nodes[i];
        bool *needed = &l->needed[node->output];
        *needed |= node->op->is_loss;
        for (int k = 0; l->training && k < NODE_MAX_WEIGHTS; k++)
            *needed |= g->tensors[node->weights[k]].role == ROLE_SUM;
        for (int k = 0; k < node->input_count; k++)
            l->needed[node->inputs[k]] |= *needed;
    }
}

static void mark_wanted(lowering *l)
{
    const graph *g = l->graph;
    for (tensor_id id = 1; id < g->tensor_count; id++)
        l->wanted[id] = g->tensors[id].role == ROLE_PARAMETER && g->tensors[id].lr_mult != 0;
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        for (int i = 0; i < node->input_count; i++)
            l->wanted[node->output] |= l->wanted[node->inputs[i]];
        for (int i = 0; i < NODE_MAX_WEIGHTS; i++)
            l->wanted[node->output] |= l->wanted[node->weights[i]];
        if (node->op->is_loss && node->params.loss.weight == 0)
            l->wanted[node->output] = false;
    }
}

status lower_begin(lowering *l, code *c, const graph *g, const memory_layout *layout, bool training)
{
    size_t tensors = (size_t)g->tensor_count;
    *l = (lowering){.code = c,
                    .graph = g,
                    .layout = layout,
                    .training = training,
                    .grains = 1,
                    .values = calloc(tensors, sizeof *l->values),
                    .gradients = calloc(tensors, sizeof *l->gradients),
                    .needed = calloc(tensors, sizeof *l->needed),
                    .wanted = calloc(tensors, sizeof *l->wanted),
                    .saved = calloc((size_t)g->node_count, sizeof *l->saved)};
    if (!l->values || !l->gradients || !l->needed || !l->wanted || !l->saved)
        return fail_memory();
    for (tensor_id id = 0; id < g->tensor_count; id++)
        l->values[id] = place_tensor(l, id);
    l->step_state = code_view(c, shape_vector(DTYPE_U8, sizeof(step_state)), SPACE_SHARED,
                              layout->step_state_at);
    mark_needed(l);
    if (training)
        mark_wanted(l);
    return c->failure;
}

void lower_end(lowering *l)
{
    free(l->values);
    free(l->gradients);
    free(l->needed);
    free(l->wanted);
    free(l->saved);
}

void lower_emit(lowering *l, const graph_node *node, kernel_kind kind, operand_ids ids)
{
    code_emit(l->code, kind, node->params, ids);
}

void lower_unary(lowering *l, const graph_node *node, kernel_kind kind)
{
    lower_emit(l, node, kind,
               (operand_ids){.in = {l->values[node->inputs[0]]}, .out = {l->values[node->output]}});
}

value_id lower_stored(lowering *l, tensor_id id, tensor_shape shape)
{
    return code_view(l->code, shape, SPACE_SHARED,
                     l->layout->stored_at +
                         (size_t)l->layout->starts[id] * dtype_bytes(shape.type));
}

value_id lower_like(lowering *l, tensor_id id)
{
    return code_scratch(l->code, graph_shape(l->graph, id));
}

value_id *lower_saved(lowering *l, const graph_node *node)
{
    return l->saved[node - l->graph->nodes];
}

/* A pass adds `terms` values to these sums. */
static void accumulate(lowering *l, value_id sums, value_id value, int terms, int flag)
{
    value_id overflow = lower_sums(l, l->layout->tail_start + flag, 1);
    code_emit(l->code, KERNEL_ACCUMULATE,
              (kernel_params){.accumulate_limit = fixed_limit(l->grains * terms)},
              (operand_ids){.in = {value}, .out = {sums, overflow}});
}

void lower_accumulate(lowering *l, tensor_id id, value_id value)
{
    if (l->code->failure != OK)
        return;
    int users = layout_user_count(l->graph, id);
    accumulate(l, lower_sums(l, l->layout->starts[id], shape_count(&l->code->values[value].shape)),
               value, users ? users : 1, TAIL_OVERFLOW);
}

void lower_gradient(lowering *l, tensor_id id, value_id gradient)
{
    if (!l->wanted[id])
        return;
    /* At once, while it is in cache; so a pass never holds a whole set of gradients. */
    if (l->graph->tensors[id].role == ROLE_PARAMETER) {
        l->code->values[gradient].transient = true;
        lower_accumulate(l, id, gradient);
    } else if (l->gradients[id]) {
        value_id sum = lower_like(l, id);
        code_emit(l->code, KERNEL_ADD, (kernel_params){0},
                  (operand_ids){.in = {l->gradients[id], gradient}, .out = {sum}});
        l->gradients[id] = sum;
    } else {
        l->gradients[id] = gradient;
    }
}

void lower_input_gradient(lowering *l, const graph_node *node, kernel_kind kind, value_id dy,
                          value_id other)
{
    if (!l->wanted[node->inputs[0]])
        return;
    value_id dx = lower_like(l, node->inputs[0]);
    lower_emit(l, node, kind, (operand_ids){.in = {dy, other}, .out = {dx}});
    lower_gradient(l, node->inputs[0], dx);
}

/* Siblings run apart unless they all run. */
static siblings merged_with(const lowering *l, const graph_node *node)
{
    bool merges = l->code->origin.backward ? l->merges_backward : l->merges_forward;
    siblings s = merges ? siblings_of(l->graph, node) : (siblings){0};
    for (int i = 0; i < s.count; i++)
        if (!l->needed[s.nodes[i]->output])
            return (siblings){0};
    return s;
}

void lower_forward(lowering *l)
{
    const graph *g = l->graph;
    for (int i = g->node_count - 1; l->shares && i >= 0; i--)
        if (g->nodes[i].op->hold_inputs && l->needed[g->nodes[i].output])
            g->nodes[i].op->hold_inputs(l, &g->nodes[i]);
    for (int i = 0; i < g->node_count; i++) {
        if (!l->needed[g->nodes[i].output])
            continue;
        l->code->origin.node = l->code->values[l->values[g->nodes[i].output]].node = i;
        siblings s = merged_with(l, &g->nodes[i]);
        if (s.count == 0)
            g->nodes[i].op->forward(l, &g->nodes[i]);
        else if (s.earliest == &g->nodes[i])
            conv_forward_merged(l, &s);
    }
}

static bool has_backward(const lowering *l, const graph_node *node)
{
    return l->wanted[node->output] && (l->gradients[node->output] || node->op->is_loss);
}

static void backward_alone(lowering *l, const graph_node *node)
{
    l->code->origin.node = (int)(node - l->graph->nodes);
    if (has_backward(l, node))
        node->op->backward(l, node, l->gradients[node->output]);
}

/* At the earliest of them, since only then is it known that each has a gradient. */
static void backward_together(lowering *l, const siblings *s)
{
    bool all = true;
    for (int i = 0; i < s->count; i++)
        all &= has_backward(l, s->nodes[i]);
    l->code->origin.node = (int)(s->earliest - l->graph->nodes);
    if (all)
        conv_backward_merged(l, s);
    for (int i = s->count - 1; !all && i >= 0; i--)
        backward_alone(l, s->nodes[i]);
}

void lower_backward(lowering *l)
{
    const graph *g = l->graph;
    l->code->origin.backward = true;
    for (int i = 0; i < g->loss_count; i++) {
        value_id totals = code_scratch(l->code, shape_vector(g->compute, 2));
        code_emit(l->code, KERNEL_TALLY, (kernel_params){0},
                  (operand_ids){.in = {l->values[g->losses[i].values]}, .out = {totals}});
        accumulate(l, lower_sums(l, l->layout->tail_start + tail_loss(i), 2), totals, 1,
                   TAIL_LOSS_OVERFLOW);
    }
    for (int i = g->node_count - 1; i >= 0; i--) {
        siblings s = merged_with(l, &g->nodes[i]);
        if (s.count == 0)
            backward_alone(l, &g->nodes[i]);
        else if (s.earliest == &g->nodes[i])
            backward_together(l, &s);
    }
}

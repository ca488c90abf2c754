#include "engine/graph/graph.h"

#include "base/array.h"
#include "engine/ops/op.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

status graph_create(graph **out, dtype compute)
{
    graph *g = *out = calloc(1, sizeof *g);
    if (!g)
        return fail_memory();
    g->compute = g->storage = compute;
    g->precision = PRECISION_FP32;
    graph_add_tensor(g, "", "", ROLE_ACTIVATION, (tensor_shape){0});
    status st = g->failure;
    if (st != OK) {
        graph_destroy(g);
        *out = NULL;
    }
    return st;
}

void graph_set_precision(graph *g, precision p)
{
    g->precision = p;
    g->storage = precision_storage(p);
}

void graph_destroy(graph *g)
{
    if (!g)
        return;
    for (int i = 0; i < g->tensor_count; i++)
        free(g->tensors[i].name);
    free(g->tensors);
    free(g->nodes);
    free(g->mean_image);
    free(g->class_weights);
    free(g);
}

/* Kernels index one sample with 32 bits, and nothing else may overflow 64. */
static bool size_is_supported(const tensor_shape *shape)
{
    double per_sample = 1;
    for (int i = 1; i < shape->rank; i++)
        per_sample *= (double)shape->dims[i];
    return per_sample <= INT32_MAX && per_sample * (double)shape->dims[0] <= 0x1p40;
}

tensor_id graph_add_tensor(graph *g, const char *name, const char *suffix, tensor_role role,
                           tensor_shape shape)
{
    if (g->failure != OK)
        return 0;
    if (!size_is_supported(&shape)) {
        g->failure = fail(ERR_INPUT,
                          "%s%s is too large: a tensor may have 2^31 values for each sample and "
                          "2^40 in all; use fewer channels, or a smaller input or batch",
                          name, suffix);
        return 0;
    }
    graph_tensor *grown = array_grow(g->tensors, g->tensor_count, sizeof *grown);
    if (grown)
        g->tensors = grown;
    char *full_name = grown ? text_format("%s%s", name, suffix) : NULL;
    if (!full_name) {
        g->failure = fail_memory();
        return 0;
    }
    g->tensors[g->tensor_count] = (graph_tensor){
        .name = full_name, .shape = shape, .role = role, .lr_mult = 1, .decay_mult = 1};
    return g->tensor_count++;
}

static status append(graph *g, graph_node *node)
{
    while (node->input_count < NODE_MAX_INPUTS && node->inputs[node->input_count])
        node->input_count++;
    /* Only what reads the pixels or the targets has no gradient to pass on. */
    bool passes_gradient = g->tensors[node->inputs[0]].role == ROLE_ACTIVATION;
    if (!node->op->define || !node->op->forward || (passes_gradient && !node->op->backward))
        return fail(ERR_RUNTIME, "its op lacks define, forward or backward; see engine/ops/op.h");
    if (node->op->is_loss && g->loss_count == MAX_LOSSES)
        return fail(ERR_INPUT, "a network may have %d losses, and this is one more; remove one",
                    MAX_LOSSES);
    tensor_shape shape = graph_shape(g, node->inputs[0]);
    TRY(node->op->define(&shape, g, node));
    node->output = graph_add_tensor(g, node->name, "", ROLE_ACTIVATION, shape);
    TRY(g->failure);
    graph_node *grown = array_grow(g->nodes, g->node_count, sizeof *grown);
    if (!grown)
        return fail_memory();
    g->nodes = grown;
    node->name = g->tensors[node->output].name;
    g->nodes[g->node_count++] = *node;
    if (node->op->is_loss) {
        g->losses[g->loss_count].values = node->output;
        g->losses[g->loss_count++].weight = node->params.loss.weight;
    }
    return OK;
}

tensor_id graph_add(graph *g, graph_node node)
{
    if (g->failure != OK)
        return 0;
    status st = append(g, &node);
    if (st == OK)
        return node.output;
    g->failure = fail(st, "%s%slayer %s: %s", node.where ? node.where : "", node.where ? ": " : "",
                      node.name, status_message());
    return 0;
}

static int64_t count_values(const graph *g, tensor_role role)
{
    int64_t count = 0;
    for (int i = 0; i < g->tensor_count; i++)
        if (g->tensors[i].role == role)
            count += shape_count(&g->tensors[i].shape);
    return count;
}

int64_t graph_parameter_count(const graph *g)
{
    return count_values(g, ROLE_PARAMETER) + count_values(g, ROLE_FROZEN);
}

int64_t graph_frozen_count(const graph *g)
{
    return count_values(g, ROLE_FROZEN);
}

short_text shape_text(tensor_shape shape)
{
    short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 "x%" PRId64 "x%" PRId64, shape.dims[AXIS_C],
             shape.dims[AXIS_H], shape.dims[AXIS_W]);
    return out;
}

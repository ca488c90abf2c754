#include "engine/caffe/weights/colours.h"

#include "engine/ops/op.h"

#include <stdlib.h>

static bool mixes_channels(const graph_node *node)
{
    return node->op == &op_linear || (node->op == &op_conv && node->params.conv.groups == 1);
}

static bool treats_channels_alike(const graph_node *node)
{
    static const op *const alike[] = {&op_normalize, &op_batch_norm, &op_scale,    &op_activation,
                                      &op_map,       &op_dropout,    &op_max_pool, &op_avg_pool,
                                      &op_softmax,   &op_add,        &op_mul,      &op_max};
    for (size_t i = 0; i < COUNT_OF(alike); i++)
        if (node->op == alike[i])
            return true;
    /* An even window reaches further down than up. */
    return node->op == &op_lrn && node->params.lrn.size % 2 == 1;
}

static int colour_inputs(const bool *colours, const graph_node *node)
{
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        count += colours[node->inputs[i]];
    return count;
}

bool colours_enter(const bool *colours, const graph_node *node)
{
    return colour_inputs(colours, node) == node->input_count &&
           (mixes_channels(node) || treats_channels_alike(node));
}

status colours_trace(bool **out, const graph *g)
{
    bool *colours = *out = calloc((size_t)g->tensor_count, sizeof *colours);
    if (!colours)
        return fail_memory();
    colours[g->pixels] = graph_shape(g, g->pixels).dims[AXIS_C] == 3;
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++)
        colours[node->output] = colours_enter(colours, node) && !mixes_channels(node);
    return OK;
}

int64_t colours_run(const bool *colours, const graph *g, const graph_node *node, int place)
{
    if (!colours_enter(colours, node) || !node->weights[place])
        return 0;
    tensor_shape shape = graph_shape(g, node->weights[place]);
    if (mixes_channels(node))
        return place == WEIGHT_FILTER ? shape_area(&shape) : 0;
    return shape_count(&shape) / 3;
}

tensor_id colours_undone(const bool *colours, const graph *g, const graph_node *node)
{
    if (node->op != &op_concat || node->input_count != 3)
        return 0;
    tensor_id whole = 0;
    for (int i = 0; i < 3; i++) {
        const graph_node *part = graph_producer(g, node->inputs[i]);
        if (!part || part->op != &op_slice || part->params.copy.from != 2 - i ||
            part->params.copy.count != 1 || (whole && part->inputs[0] != whole))
            return 0;
        whole = part->inputs[0];
    }
    return colours[whole] ? whole : 0;
}

const graph_node *colours_first_dependent(const bool *colours, const graph *g)
{
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++)
        if (colour_inputs(colours, node) && !colours_enter(colours, node) && node->op != &op_slice)
            return node;
    return NULL;
}

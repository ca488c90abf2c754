/* The [layer] sections of a config. */
#include "engine/models/model.h"
#include "engine/ops/op.h"

#include <stdlib.h>

_Static_assert((int)LAYER_MAX_INPUTS <= (int)NODE_MAX_INPUTS, "a node holds a layer's inputs");

/* A new type of layer does not compile until it has a case below. */
#pragma GCC diagnostic error "-Wswitch"

/* Also sets its parameters. */
static const op *choose_op(kernel_params *p, const config *cfg, const layer_config *layer,
                           tensor_shape input)
{
    window w = window_square(layer->kernel, layer->stride, layer->pad, layer->dilation);
    switch (layer->type) {
    case LAYER_CONV:
        p->conv = (conv_params){.window = w, .groups = layer->groups};
        return &op_conv;
    case LAYER_LINEAR:
        return &op_linear;
    case LAYER_BATCH_NORM:
        p->norm = (norm_params){
            .eps = layer->eps, .momentum = layer->momentum, .frozen = cfg->model.freeze_batch_norm};
        return &op_batch_norm;
    case LAYER_RELU:
        p->activation = ACTIVATION_RELU;
        return &op_activation;
    case LAYER_SILU:
        p->activation = ACTIVATION_SILU;
        return &op_activation;
    case LAYER_SIGMOID:
        p->activation = ACTIVATION_SIGMOID;
        return &op_activation;
    case LAYER_MAX_POOL:
    case LAYER_AVG_POOL:
        p->pool = (pool_params){w, layer->ceil_mode};
        return layer->type == LAYER_MAX_POOL ? &op_max_pool : &op_avg_pool;
    case LAYER_GLOBAL_POOL:
        p->pool = model_global_pool(input);
        return &op_avg_pool;
    case LAYER_LRN:
        p->lrn = (lrn_params){
            .size = layer->kernel, .alpha = layer->alpha, .beta = layer->beta, .k = layer->k};
        return &op_lrn;
    case LAYER_DROPOUT:
        p->dropout = model_dropout(cfg, layer->name, layer->rate);
        return &op_dropout;
    case LAYER_ADD:
        return &op_add;
    case LAYER_MUL:
        return &op_mul;
    case LAYER_CONCAT:
        return &op_concat;
    }
    return NULL;
}

/* outputs[0] is the image, and outputs[i + 1] layer i's. */
static tensor_id add_layer(graph *g, const config *cfg, const layer_config *layer,
                           const tensor_id *outputs)
{
    graph_node node = {.name = layer->name,
                       .where = layer->where,
                       .channels = layer->channels ? layer->channels : cfg->model.classes,
                       .bias = layer->bias,
                       .inputs = {outputs[layer->inputs[0] + 1]}};
    node.op = choose_op(&node.params, cfg, layer, graph_shape(g, node.inputs[0]));
    if (layer->type != LAYER_ADD && layer->type != LAYER_MUL) {
        for (int i = 1; i < layer->input_count; i++)
            node.inputs[i] = outputs[layer->inputs[i] + 1];
        return graph_add(g, node);
    }
    for (int i = 1; i < layer->input_count; i++) {
        node.inputs[1] = outputs[layer->inputs[i] + 1];
        node.inputs[0] = graph_add(g, node);
    }
    return node.inputs[0];
}

static bool is_read(const config *cfg, int index)
{
    for (const layer_config *l = &cfg->layers[index + 1]; l < cfg->layers + cfg->layer_count; l++)
        for (int i = 0; i < l->input_count; i++)
            if (l->inputs[i] == index)
                return true;
    return index == cfg->layer_count - 1;
}

tensor_id layers_add(graph *g, const config *cfg, tensor_id x)
{
    tensor_id *outputs = calloc((size_t)cfg->layer_count + 1, sizeof *outputs);
    if (!outputs) {
        g->failure = fail_memory();
        return 0;
    }
    outputs[0] = x;
    for (int i = 0; i < cfg->layer_count && g->failure == OK; i++) {
        const layer_config *layer = &cfg->layers[i];
        if (is_read(cfg, i))
            x = outputs[i + 1] = add_layer(g, cfg, layer, outputs);
        else
            g->failure = fail(
                ERR_INPUT, "%s: no layer reads %s; name it in a later layer's input, or remove it",
                layer->where, layer->name);
    }
    free(outputs);
    return x;
}

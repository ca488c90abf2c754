#include "engine/models/model.h"

#include "base/rng.h"
#include "engine/caffe/layers/layers.h"
#include "engine/models/named/named.h"
#include "engine/ops/op.h"

#include <fnmatch.h>
#include <inttypes.h>

int model_classes(const graph *g)
{
    return (int)graph_shape(g, g->outputs[0]).dims[AXIS_C];
}

int model_stride(const graph *g)
{
    return (int)(graph_shape(g, g->pixels).dims[AXIS_W] /
                 graph_shape(g, g->outputs[0]).dims[AXIS_W]);
}

tensor_id model_add_activation(graph *g, const char *name, tensor_id x, activation_kind kind)
{
    return graph_add(
        g,
        (graph_node){.op = &op_activation, .name = name, .params.activation = kind, .inputs = {x}});
}

tensor_id model_add_caffe_conv(graph *g, const char *name, tensor_id x, int channels, int kernel,
                               int stride, double bias)
{
    conv_params conv = {.window = window_square(kernel, stride, kernel / 2, 1), .groups = 1};
    tensor_id y = graph_add(g, (graph_node){.op = &op_conv,
                                            .name = name,
                                            .params.conv = conv,
                                            .channels = channels,
                                            .bias = true,
                                            .inputs = {x}});
    if (y) {
        const tensor_id *weights = g->nodes[g->node_count - 1].weights;
        graph_tensor *filter = &g->tensors[weights[0]], *offset = &g->tensors[weights[1]];
        filter->start = (filler){.spread = sqrt(3 / (double)shape_sample_count(&filter->shape))};
        offset->start = (filler){.centre = bias};
        offset->lr_mult = 2;
        offset->decay_mult = 0;
    }
    return y;
}

dropout_params model_dropout(const config *cfg, const char *name, double rate)
{
    return (dropout_params){.rate = rate,
                            .key = rng_derive_name(rng_key(cfg->train.seed, RNG_DROPOUT), name)};
}

pool_params model_global_pool(tensor_shape input)
{
    pool_params pool = {window_square(1, 1, 0, 1), false};
    pool.window.kernel[0] = (int)input.dims[AXIS_H];
    pool.window.kernel[1] = (int)input.dims[AXIS_W];
    return pool;
}

void model_mark_head(graph *g, tensor_id scores)
{
    int64_t classes = graph_shape(g, scores).dims[AXIS_C];
    for (int i = g->node_count - 1; i >= 0 && scores; i--) {
        const graph_node *node = &g->nodes[i];
        if (node->output != scores || graph_shape(g, scores).dims[AXIS_C] != classes)
            continue;
        for (int k = 0; k <= NORM_VARIANCE && node->weights[k]; k++)
            g->tensors[node->weights[k]].per_class = true;
        bool first = node->op == &op_conv || node->op == &op_linear || node->input_count > 1;
        scores = first ? 0 : node->inputs[0];
    }
}

static status check_last_layer(const graph *g, const config *cfg, tensor_id logits)
{
    const layer_config *last = &cfg->layers[cfg->layer_count - 1];
    tensor_shape shape = graph_shape(g, logits);
    int64_t outputs = shape.dims[AXIS_C];
    if (shape_area(&shape) != 1)
        return fail(ERR_INPUT,
                    "%s: the last layer, %s, gives %s, not one score for each class; end the model "
                    "with a linear or global_pool layer",
                    last->where, last->name, shape_text(shape).text);
    bool stated = config_is_set(cfg, "model.classes");
    if (outputs < cfg->model.classes || (stated && outputs != cfg->model.classes))
        return fail(ERR_INPUT,
                    "%s: the last layer, %s, has %" PRId64 " outputs, but %s %d classes; change "
                    "its channels or model.classes",
                    last->where, last->name, outputs,
                    stated ? "model.classes says" : "the data has", cfg->model.classes);
    return OK;
}

static status add_classifier_head(graph *g, const config *cfg, tensor_id logits, bool with_losses)
{
    if (cfg->model.name == MODEL_LAYERS)
        TRY(check_last_layer(g, cfg, logits));
    tensor_shape shape = graph_shape(g, logits);
    model_mark_head(g, logits);
    g->outputs[g->output_count++] = logits;
    if (with_losses) {
        g->targets = graph_add_tensor(g, "labels", "", ROLE_TARGETS,
                                      shape_vector(DTYPE_I32, shape.dims[AXIS_N]));
        graph_add(g, (graph_node){.op = &op_cross_entropy,
                                  .name = "cross_entropy",
                                  .params.loss.weight = 1,
                                  .params.loss.smoothing = cfg->train.label_smoothing,
                                  .inputs = {logits, g->targets}});
    }
    return OK;
}

static status apply_multipliers(graph *g, const param_config *rule)
{
    const char *example = NULL;
    int matches = 0;
    for (graph_tensor *t = g->tensors; t < g->tensors + g->tensor_count; t++) {
        if (t->role != ROLE_PARAMETER)
            continue;
        example = t->name;
        if (fnmatch(rule->pattern, t->name, 0) != 0)
            continue;
        matches++;
        t->lr_mult = rule->lr_mult >= 0 ? rule->lr_mult : t->lr_mult;
        t->decay_mult = rule->decay_mult >= 0 ? rule->decay_mult : t->decay_mult;
    }
    if (matches == 0 && example)
        return fail(ERR_INPUT,
                    "%s: [param %s] matches no parameter; their names look like %s, and * stands "
                    "for any text",
                    rule->where, rule->pattern, example);
    return OK;
}

static status add_body(tensor_id *x, graph *g, const config *cfg)
{
    image_shape in = cfg->data.shape;
    if (cfg->layer_count > 0)
        *x = layers_add(g, cfg, *x);
    else if (cfg->model.name != MODEL_DETECTNET)
        *x = named_add(g, cfg, *x);
    else if (in.height % 16 != 0 || in.width % 16 != 0)
        return fail(ERR_INPUT,
                    "%s: data.shape is %s; DetectNet's height and width must be multiples of 16",
                    config_where(cfg, "data.shape"), shape_text(graph_shape(g, *x)).text);
    else if (cfg->model.backbone == BACKBONE_RESNET18)
        *x = resnet_add_features(g, cfg, *x);
    else
        *x = googlenet_add_features(g, cfg, *x);
    return g->failure;
}

static status add_model(graph *g, const config *cfg, tensor_id x, bool with_losses)
{
    if (cfg->model.name == MODEL_CAFFE)
        return caffe_layers_add(g, cfg, x, with_losses);
    TRY(add_body(&x, g, cfg));
    if (cfg->model.name == MODEL_DETECTNET)
        detectnet_add_head(g, cfg, x, with_losses);
    else
        TRY(add_classifier_head(g, cfg, x, with_losses));
    return g->failure;
}

static status build(graph *g, const config *cfg, int samples, bool with_losses)
{
    tensor_id x = model_add_input(g, cfg, samples);
    TRY(g->failure);
    TRY(add_model(g, cfg, x, with_losses));
    for (int i = 0; i < cfg->param_count; i++)
        TRY(apply_multipliers(g, &cfg->params[i]));
    TRY(model_freeze(g, cfg));
    if (cfg->model.name == MODEL_CAFFE)
        caffe_layers_fix_still(g);
    graph_fuse(g);
    return OK;
}

status model_build(graph **out, const config *cfg, int samples, bool with_losses)
{
    TRY(graph_create(out, DTYPE_F32));
    graph_set_precision(*out, cfg->train.precision ? cfg->train.precision : PRECISION_FP32);
    if (cfg->train.stores_fp32)
        (*out)->storage = DTYPE_F32;
    status st = build(*out, cfg, samples, with_losses);
    if (st != OK) {
        graph_destroy(*out);
        *out = NULL;
    }
    return st;
}

/* Each op as layers of Caffe 1.0. */
#include "engine/caffe/weights/write/steps.h"

#include <inttypes.h>

enum { CAFFE_CHANNELS = 1, CAFFE_HEIGHT = 2 };

/* One node on its way into the sheet. */
typedef struct {
    deploy *d;
    const graph_node *node;
    node_layers names;
    deploy_blob *in;
} site;

static deploy_blob refuse(const site *s, const char *reason)
{
    const char *where = s->node->where;
    if (s->d->sheet.failure == OK)
        s->d->sheet.failure =
            fail(ERR_INPUT, "%s%slayer %s cannot be written for Caffe, %s; export a .onnx file",
                 where ? where : "", where ? ": " : "", s->node->name, reason);
    return s->in[0];
}

static tensor_shape input_shape(const site *s, int index)
{
    return graph_shape(s->d->graph, s->node->inputs[index]);
}

/* `both` names the field for two equal values, and `each` begins those for two others. */
static short_text pair_text(const char *both, const char *each, const int values[2], int usual)
{
    short_text out = {""};
    if (values[0] != values[1])
        snprintf(out.text, sizeof out.text, " %s_h: %d %s_w: %d", each, values[0], each, values[1]);
    else if (values[0] != usual)
        snprintf(out.text, sizeof out.text, " %s: %d", both, values[0]);
    return out;
}

typedef struct {
    char text[3 * sizeof(short_text)];
} window_text;

static window_text text_of_window(const window *w)
{
    window_text out;
    snprintf(
        out.text, sizeof out.text, "%s%s%s", pair_text("kernel_size", "kernel", w->kernel, 0).text,
        pair_text("stride", "stride", w->stride, 1).text, pair_text("pad", "pad", w->pad, 0).text);
    return out;
}

static bool is_dilated(const window *w)
{
    return w->dilation[0] > 1 || w->dilation[1] > 1;
}

/* One that is `fused` is the end of its node, and nothing else reads x. */
static deploy_blob activate(deploy *d, deploy_blob x, activation_kind kind, bool fused)
{
    if (kind != ACTIVATION_SILU) {
        bool relu = kind == ACTIVATION_RELU;
        const char *suffix = !fused ? "" : relu ? "/relu" : "/sigmoid";
        return step_add_plain(
            d, (deploy_step){relu ? "ReLU" : "Sigmoid", suffix, .in = {x}, .in_place = fused});
    }
    deploy_blob gate = step_add_plain(d, (deploy_step){"Sigmoid", "/sigmoid", .in = {x}});
    return step_add(d, (deploy_step){"Eltwise", fused ? "/silu" : "", .in = {x, gate}},
                    "eltwise_param { operation: PROD }");
}

static deploy_blob add_normalize(const site *s)
{
    deploy_blob x = s->in[0];
    if (s->names.other)
        x = step_add(s->d, (deploy_step){"Bias", "/centred", s->names.other, .in = {x}},
                     "bias_param { axis: 1 num_axes: 3 }");
    return step_add(s->d, (deploy_step){"Scale", "/normalized", s->names.main, .in = {x}},
                    "scale_param { bias_term: true }");
}

static deploy_blob add_conv(const site *s)
{
    const conv_params *p = &s->node->params.conv;
    char more[96] = "";
    if (is_dilated(&p->window))
        text_append(more, sizeof more, " dilation: %d", p->window.dilation[0]);
    if (p->window.dilation[0] != p->window.dilation[1])
        text_append(more, sizeof more, " dilation: %d", p->window.dilation[1]);
    if (p->groups > 1)
        text_append(more, sizeof more, " group: %d", p->groups);
    deploy_step conv = {"Convolution", .name = s->names.main,
                        .in = {step_unflatten(s->d, s->in[0])}};
    deploy_blob y =
        step_add(s->d, conv, "convolution_param { num_output: %d%s%s%s }", s->node->channels,
                 text_of_window(&p->window).text, more, s->node->bias ? "" : " bias_term: false");
    return p->relu ? activate(s->d, y, ACTIVATION_RELU, true) : y;
}

static deploy_blob add_linear(const site *s)
{
    deploy_step product = {"InnerProduct", .name = s->names.main, .in = {s->in[0]}};
    deploy_blob y = step_add(s->d, product, "inner_product_param { num_output: %d%s }",
                             s->node->channels, s->node->bias ? "" : " bias_term: false");
    return (deploy_blob){y.name, true};
}

static deploy_blob add_scale(const site *s)
{
    return step_add(s->d, (deploy_step){"Scale", .name = s->names.main, .in = {s->in[0]}},
                    "scale_param { bias_term: %s }", s->node->bias ? "true" : "false");
}

static deploy_blob add_batch_norm(const site *s)
{
    const norm_params *p = &s->node->params.norm;
    deploy_blob y =
        step_add(s->d, (deploy_step){"BatchNorm", .name = s->names.main, .in = {s->in[0]}},
                 "batch_norm_param { use_global_stats: true eps: %.9g }", p->eps);
    if (s->names.other)
        step_add(s->d, (deploy_step){"Scale", .name = s->names.other, .in = {y}, .in_place = true},
                 "scale_param { bias_term: %s }",
                 form_of_norm_scale(s->d->graph, s->node).count == 2 ? "true" : "false");
    if (s->node->input_count == 2) {
        deploy_step sum = {"Eltwise", "/sum", .in = {y, s->in[1]}};
        step_align(s->d, sum.in, 2);
        y = step_add_plain(s->d, sum);
    }
    return p->activates ? activate(s->d, y, p->activation, true) : y;
}

static deploy_blob add_activation(const site *s)
{
    return activate(s->d, s->in[0], s->node->params.activation, false);
}

/* Caffe rounds up. It drops a last window that starts past the image only if there is padding. */
static int64_t caffe_pool_size(const window *w, int axis, int64_t size)
{
    int64_t stride = w->stride[axis], pad = w->pad[axis];
    int64_t count = (size + 2 * pad - w->kernel[axis] + stride - 1) / stride + 1;
    return count - ((w->pad[0] || w->pad[1]) && (count - 1) * stride >= size + pad);
}

/* Both sizes have the same first windows, so cutting off Caffe's last row or column is exact. */
static deploy_blob add_pool(const site *s)
{
    const window *w = &s->node->params.pool.window;
    if (is_dilated(w))
        return refuse(s, "whose pooling has no dilation");
    tensor_shape in = input_shape(s, 0), out = graph_shape(s->d->graph, s->node->output);
    bool global = w->kernel[0] == in.dims[AXIS_H] && w->kernel[1] == in.dims[AXIS_W] &&
                  !w->pad[0] && !w->pad[1];
    deploy_step pool = {"Pooling", .in = {step_unflatten(s->d, s->in[0])}};
    deploy_blob y = step_add(s->d, pool, "pooling_param { pool: %s%s }",
                             s->node->op == &op_max_pool ? "MAX" : "AVE",
                             global ? " global_pooling: true" : text_of_window(w).text);
    for (int axis = 0; axis < 2; axis++)
        y = step_crop(s->d, y, CAFFE_HEIGHT + axis,
                      caffe_pool_size(w, axis, in.dims[AXIS_H + axis]), 0, out.dims[AXIS_H + axis]);
    return y;
}

static deploy_blob add_lrn(const site *s)
{
    const lrn_params *p = &s->node->params.lrn;
    if (p->size % 2 == 0)
        return refuse(s, "whose LRN spans an odd number of channels");
    return step_add(s->d, (deploy_step){"LRN", .in = {step_unflatten(s->d, s->in[0])}},
                    "lrn_param { local_size: %d alpha: %.9g beta: %.9g k: %.9g }", p->size,
                    p->alpha, p->beta, p->k);
}

static deploy_blob add_dropout(const site *s)
{
    return s->in[0];
}

/* A second bottom of NxC is repeated over the first one's pixels. */
static deploy_blob add_binary(const site *s)
{
    bool sum = s->node->op == &op_add;
    tensor_shape a = input_shape(s, 0), b = input_shape(s, 1);
    if (shape_area(&a) > shape_area(&b)) {
        deploy_step step = {sum ? "Bias" : "Scale", .in = {s->in[0], step_flatten(s->d, s->in[1])}};
        return step_add(s->d, step, "%s_param { axis: 0 }", sum ? "bias" : "scale");
    }
    step_align(s->d, s->in, 2);
    const char *product_or_max = s->node->op == &op_mul ? "PROD" : "MAX";
    return step_add(s->d, (deploy_step){"Eltwise", .in = {s->in[0], s->in[1]}},
                    "eltwise_param { operation: %s }", sum ? "SUM" : product_or_max);
}

static deploy_blob add_concat(const site *s)
{
    deploy_step concat = {.type = "Concat"};
    step_align(s->d, s->in, s->node->input_count);
    for (int i = 0; i < s->node->input_count; i++)
        concat.in[i] = s->in[i];
    return step_add_plain(s->d, concat);
}

static deploy_blob add_map(const site *s)
{
    const map_params *p = &s->node->params.map;
    if (p->kind == MAP_TANH)
        return step_add_plain(s->d, (deploy_step){"TanH", .in = {s->in[0]}});
    if (p->kind == MAP_LEAKY_RELU)
        return step_add(s->d, (deploy_step){"ReLU", .in = {s->in[0]}},
                        "relu_param { negative_slope: %.9g }", p->scale);
    return step_add(s->d, (deploy_step){"Power", .in = {s->in[0]}},
                    "power_param { power: %.9g scale: %.9g shift: %.9g }", p->power, p->scale,
                    p->shift);
}

static deploy_blob add_slice(const site *s)
{
    const copy_params *p = &s->node->params.copy;
    return step_crop(s->d, s->in[0], CAFFE_CHANNELS, input_shape(s, 0).dims[AXIS_C], p->from,
                     p->count);
}

static deploy_blob add_reshape(const site *s)
{
    tensor_shape to = graph_shape(s->d->graph, s->node->output);
    if (shape_area(&to) == 1)
        return step_flatten(s->d, s->in[0]);
    deploy_blob y = step_add(s->d, (deploy_step){"Reshape", .in = {s->in[0]}},
                             "reshape_param { shape { dim: 0 dim: %" PRId64 " dim: %" PRId64
                             " dim: %" PRId64 " } }",
                             to.dims[AXIS_C], to.dims[AXIS_H], to.dims[AXIS_W]);
    return (deploy_blob){y.name, false};
}

static deploy_blob add_softmax(const site *s)
{
    return step_add_plain(s->d, (deploy_step){"Softmax", .in = {s->in[0]}});
}

deploy_blob deploy_node(deploy *d, const graph_node *node, node_layers names, deploy_blob *in)
{
    static const struct {
        const op *op;
        deploy_blob (*add)(const site *s);
    } table[] = {
        {&op_normalize, add_normalize},
        {&op_conv, add_conv},
        {&op_linear, add_linear},
        {&op_scale, add_scale},
        {&op_batch_norm, add_batch_norm},
        {&op_activation, add_activation},
        {&op_max_pool, add_pool},
        {&op_avg_pool, add_pool},
        {&op_lrn, add_lrn},
        {&op_dropout, add_dropout},
        {&op_add, add_binary},
        {&op_mul, add_binary},
        {&op_max, add_binary},
        {&op_concat, add_concat},
        {&op_map, add_map},
        {&op_slice, add_slice},
        {&op_reshape, add_reshape},
        {&op_softmax, add_softmax},
    };
    const site s = {d, node, names, in};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].op == node->op)
            return table[i].add(&s);
    return refuse(&s, "since its op has no row in engine/caffe/weights/write/nodes.c");
}

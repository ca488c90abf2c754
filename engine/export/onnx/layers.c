/* Each op as ONNX nodes, as evaluation runs it. Two calls that add to the graph are never arguments
 * of one call: C leaves their order open, and the file's bytes would follow the compiler. */
#include "engine/export/onnx/translator.h"
#include "engine/ops/op.h"

static_assert((int)NODE_MAX_INPUTS <= (int)ONNX_MAX_INPUTS, "a call holds a node's inputs");

/* Applies `type` with one constant for each channel, unless they are all `neutral`. */
static onnx_value by_colour(translator *t, const char *type, onnx_value x, const char *name,
                            const float *values, int64_t channels, float neutral)
{
    bool matters = false;
    for (int c = 0; c < channels; c++)
        matters |= values[c] != neutral;
    if (!matters)
        return x;
    float *to;
    onnx_value constant = onnx_floats(&to, &t->builder, name, (onnx_list){4, {1, channels, 1, 1}});
    for (int c = 0; constant && c < channels; c++)
        to[c] = values[c];
    return apply(t, type, x, constant);
}

static onnx_value normalize(translator *t, const graph_node *node, onnx_value x)
{
    const normalize_params *p = &node->params.normalize;
    tensor_shape shape = graph_shape(t->model->graph, node->output);
    const int64_t *d = shape.dims;
    if (node->weights[0])
        x = apply(t, "Sub", x, weight_centre(t, node->weights[0], d[AXIS_H], d[AXIS_W]));
    x = by_colour(t, "Sub", x, "/mean", p->mean, d[AXIS_C], 0);
    return by_colour(t, "Div", x, "/std", p->std, d[AXIS_C], 1);
}

static onnx_value linear(translator *t, const graph_node *node, onnx_value x)
{
    onnx_value filter = weight_as(t, node->weights[WEIGHT_FILTER], FORM_FLAT);
    onnx_value bias = weight_as(t, node->weights[WEIGHT_BIAS], FORM_FLAT);
    return onnx_node(&t->builder,
                     (onnx_call){"Gemm", {x, filter, bias}, {{"transB", .integer = 1}}});
}

static onnx_value activate(translator *t, activation_kind kind, onnx_value x)
{
    onnx_value y = apply(t, kind == ACTIVATION_RELU ? "Relu" : "Sigmoid", x, NULL);
    return kind == ACTIVATION_SILU ? apply(t, "Mul", x, y) : y;
}

static onnx_value activation(translator *t, const graph_node *node, onnx_value x)
{
    return activate(t, node->params.activation, x);
}

static onnx_value batch_norm(translator *t, const graph_node *node, onnx_value x)
{
    const norm_params *p = &node->params.norm;
    onnx_call call = {"BatchNormalization", {x}, {{"epsilon", .is_real = true, .real = p->eps}}};
    for (int i = NORM_GAMMA; i <= NORM_VARIANCE; i++)
        call.inputs[1 + i] = weight_as(t, node->weights[i], FORM_FLAT);
    onnx_value y = onnx_node(&t->builder, call);
    if (node->inputs[1])
        y = apply(t, "Add", y, activation_as(t, node->inputs[1], FORM_IMAGE));
    return p->activates ? activate(t, p->activation, y) : y;
}

static onnx_value pass_on(translator *t, const graph_node *node, onnx_value x)
{
    (void)t, (void)node;
    return x;
}

static onnx_value binary(translator *t, const graph_node *node, onnx_value x)
{
    const char *type = node->op == &op_add ? "Add" : node->op == &op_mul ? "Mul" : "Max";
    return apply(t, type, x, activation_as(t, node->inputs[1], FORM_IMAGE));
}

static onnx_value concat(translator *t, const graph_node *node, onnx_value x)
{
    onnx_call call = {"Concat", {x}, {{"axis", .integer = 1}}};
    for (int i = 1; i < node->input_count; i++)
        call.inputs[i] = activation_as(t, node->inputs[i], FORM_IMAGE);
    return onnx_node(&t->builder, call);
}

static onnx_value map(translator *t, const graph_node *node, onnx_value x)
{
    onnx_builder *b = &t->builder;
    const map_params *p = &node->params.map;
    if (p->kind == MAP_TANH)
        return apply(t, "Tanh", x, NULL);
    if (p->kind == MAP_LEAKY_RELU)
        return onnx_node(
            b, (onnx_call){"LeakyRelu", {x}, {{"alpha", .is_real = true, .real = p->scale}}});
    if (p->scale != 1)
        x = apply(t, "Mul", x, onnx_scalar(b, "/scale", p->scale));
    if (p->shift != 0)
        x = apply(t, "Add", x, onnx_scalar(b, "/shift", p->shift));
    return p->power != 1 ? apply(t, "Pow", x, onnx_scalar(b, "/power", p->power)) : x;
}

static onnx_value slice(translator *t, const graph_node *node, onnx_value x)
{
    onnx_builder *b = &t->builder;
    const copy_params *p = &node->params.copy;
    onnx_value start = onnx_integers(b, "/start", (onnx_list){1, {p->from}});
    onnx_value end = onnx_integers(b, "/end", (onnx_list){1, {p->from + p->count}});
    onnx_value axis = onnx_integers(b, "/axis", (onnx_list){1, {1}});
    return onnx_node(b, (onnx_call){"Slice", .inputs = {x, start, end, axis}});
}

static onnx_value scale(translator *t, const graph_node *node, onnx_value x)
{
    tensor_id bias = node->weights[WEIGHT_BIAS];
    onnx_value y = apply(t, "Mul", x, weight_as(t, node->weights[WEIGHT_FILTER], FORM_IMAGE));
    return bias ? apply(t, "Add", y, weight_as(t, bias, FORM_IMAGE)) : y;
}

static onnx_value softmax(translator *t, const graph_node *node, onnx_value x)
{
    (void)node;
    return onnx_node(&t->builder, (onnx_call){"Softmax", {x}, {{"axis", .integer = 1}}});
}

/* The form in which a rule takes its first input and gives its output. */
typedef enum { NEEDS_IMAGE, NEEDS_FLAT, TAKES_EITHER } form_need;

static const struct rule {
    const op *op;
    onnx_value (*translate)(translator *t, const graph_node *node, onnx_value x);
    form_need need;
} rules[] = {
    {&op_normalize, normalize, NEEDS_IMAGE},
    {&op_conv, translate_conv, NEEDS_IMAGE},
    {&op_linear, linear, NEEDS_FLAT},
    {&op_batch_norm, batch_norm, NEEDS_IMAGE},
    {&op_activation, activation, TAKES_EITHER},
    {&op_max_pool, translate_max_pool, NEEDS_IMAGE},
    {&op_avg_pool, translate_avg_pool, NEEDS_IMAGE},
    {&op_lrn, translate_lrn, NEEDS_IMAGE},
    {&op_dropout, pass_on, TAKES_EITHER},
    {&op_add, binary, NEEDS_IMAGE},
    {&op_mul, binary, NEEDS_IMAGE},
    {&op_max, binary, NEEDS_IMAGE},
    {&op_concat, concat, NEEDS_IMAGE},
    {&op_map, map, TAKES_EITHER},
    {&op_slice, slice, NEEDS_IMAGE},
    {&op_reshape, pass_on, NEEDS_FLAT}, /* flat values are in CHW's order, which it keeps */
    {&op_scale, scale, NEEDS_IMAGE},
    {&op_softmax, softmax, NEEDS_IMAGE},
};

static status translate_node(translator *t, const graph_node *node)
{
    const struct rule *rule = rules;
    while (rule < rules + COUNT_OF(rules) && rule->op != node->op)
        rule++;
    /* Losses and the targets have none, but no output depends on them. */
    if (rule == rules + COUNT_OF(rules))
        return fail(ERR_INPUT,
                    "%s: layer %s cannot be written for ONNX, since its op has no rule in "
                    "engine/export/onnx/layers.c; add one, or export a .safetensors file",
                    node->where ? node->where : t->model->cfg->path, node->name);
    tensor_id x = node->inputs[0];
    bool flat = rule->need == TAKES_EITHER ? !t->values[x][FORM_IMAGE] : rule->need == NEEDS_FLAT;
    tensor_form form = flat ? FORM_FLAT : FORM_IMAGE;
    t->builder.scope = node->name;
    t->values[node->output][form] = rule->translate(t, node, activation_as(t, x, form));
    return t->builder.failure;
}

status translate_nodes(translator *t)
{
    const graph *g = t->model->graph;
    for (int i = 0; i < g->node_count; i++)
        if (t->model->needed[i])
            TRY(translate_node(t, &g->nodes[i]));
    return OK;
}

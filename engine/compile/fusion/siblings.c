#include "engine/compile/fusion/siblings.h"

#include "engine/ops/op.h"

#include <string.h>

/* Tensor cores take channels in eights. */
enum { CHANNEL_GRAIN = 8 };

static bool can_merge(const graph *g, const graph_node *node)
{
    const conv_params *p = &node->params.conv;
    if (node->op != &op_conv || p->groups != 1 || p->window.kernel[0] * p->window.kernel[1] != 1 ||
        node->channels % CHANNEL_GRAIN != 0)
        return false;
    tensor_id bias = node->weights[WEIGHT_BIAS];
    return layout_user_count(g, node->weights[WEIGHT_FILTER]) == 1 &&
           (!bias || layout_user_count(g, bias) == 1);
}

/* Multipliers may differ, since the optimizer applies them. Whether a weight learns may not. */
static bool are_alike(const graph *g, const graph_node *a, const graph_node *b)
{
    bool alike = a->params.conv.relu == b->params.conv.relu &&
                 memcmp(&a->params.conv.window, &b->params.conv.window, sizeof(window)) == 0;
    for (int k = WEIGHT_FILTER; k <= WEIGHT_BIAS; k++) {
        const graph_tensor *s = &g->tensors[a->weights[k]], *t = &g->tensors[b->weights[k]];
        alike &= s->role == t->role && (s->lr_mult == 0) == (t->lr_mult == 0);
    }
    return alike;
}

/* Each sibling but one saves four sweeps of x or its gradient. Against that, the output is written
 * and read once more to be split, and so is its gradient unless a ReLU's joins the parts. */
static bool saves_bytes(const graph *g, const siblings *s)
{
    const graph_node *node = s->earliest;
    tensor_shape x = graph_shape(g, node->inputs[0]), y = graph_shape(g, node->output);
    int64_t saved = (int64_t)4 * (s->count - 1) * shape_sample_count(&x);
    return saved > (node->params.conv.relu ? 2 : 4) * shape_area(&y) * s->channels;
}

siblings siblings_of(const graph *g, const graph_node *node)
{
    siblings s = {0};
    if (!can_merge(g, node))
        return s;
    /* The flat layout leaves a gap after its bias, so there is one at most, and it goes last. */
    const graph_node *ragged = NULL;
    bool belongs = false;
    for (const graph_node *other = g->nodes; other < g->nodes + g->node_count; other++) {
        bool is_ragged = other->channels % FLAT_ALIGNMENT != 0;
        if (other->inputs[0] != node->inputs[0] || !can_merge(g, other) ||
            !are_alike(g, node, other) ||
            (is_ragged ? ragged != NULL : s.count == MOST_SIBLINGS - 1))
            continue;
        *(is_ragged ? &ragged : &s.nodes[s.count++]) = other;
        s.earliest = s.earliest ? s.earliest : other;
        s.channels += other->channels;
        belongs |= other == node;
    }
    if (ragged)
        s.nodes[s.count++] = ragged;
    return belongs && saves_bytes(g, &s) ? s : (siblings){0};
}

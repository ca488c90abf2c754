/* The floor comes from the graph, and owes nothing to what the compiler made of it. */
#include "engine/bench/counts/counts.h"
#include "engine/ops/op.h"

#include <string.h>

static double stored_bytes(const graph *g, tensor_id id)
{
    return (double)shape_count(&g->tensors[id].shape) * (double)dtype_bytes(g->storage);
}

/* `learns` says which tensors get a gradient. */
typedef struct {
    const graph *graph;
    const bool *runs, *learns;
} network;

typedef enum { PRODUCT_Y, PRODUCT_DW, PRODUCT_DX, PRODUCT_COUNT } product;

static bool computes(const network *n, const graph_node *node, product which)
{
    if ((node->op != &op_conv && node->op != &op_linear) || !n->runs[node->output])
        return false;
    tensor_id result = which == PRODUCT_DW ? node->weights[WEIGHT_FILTER] : node->inputs[0];
    return which == PRODUCT_Y || (n->learns[node->output] && n->learns[result]);
}

static bool is_pointwise(const graph_node *node)
{
    const conv_params *p = &node->params.conv;
    return node->op == &op_conv && p->groups == 1 && p->window.kernel[0] * p->window.kernel[1] == 1;
}

static bool joins_earlier(const network *n, const graph_node *node, product which)
{
    const window *own = &node->params.conv.window;
    for (const graph_node *other = n->graph->nodes; is_pointwise(node) && other < node; other++)
        if (other->inputs[0] == node->inputs[0] && is_pointwise(other) &&
            memcmp(&other->params.conv.window, own, sizeof *own) == 0 && computes(n, other, which))
            return true;
    return false;
}

static void count_products(work_count *pass, const network *n, const graph_node *node)
{
    const graph *g = n->graph;
    for (product which = 0; which < PRODUCT_COUNT; which++) {
        if (!computes(n, node, which))
            continue;
        pass->bytes +=
            stored_bytes(g, node->weights[WEIGHT_FILTER]) + stored_bytes(g, node->output);
        if (!joins_earlier(n, node, which)) {
            pass->launches++;
            pass->bytes += stored_bytes(g, node->inputs[0]);
        }
    }
}

/* Of the tensors that lead to a parameter, keeps those that a loss's gradient reaches. */
static void keep_reached(bool *learns, const graph *g)
{
    for (int i = g->node_count - 1; i >= 0; i--) {
        tensor_id y = g->nodes[i].output;
        bool reached = g->nodes[i].op->is_loss;
        for (const graph_node *later = g->nodes + i; later < g->nodes + g->node_count; later++)
            for (int k = 0; k < later->input_count; k++)
                reached |= later->inputs[k] == y && learns[later->output];
        learns[y] &= reached;
    }
}

/* It reads each gradient, and reads and writes each weight and its optimizer's state. */
static work_count count_update(const plan *p)
{
    const memory_layout *m = &p->layout;
    double values = 0;
    for (int i = 0; i < m->span_count; i++)
        values += (double)m->spans[i].count;
    size_t each = dtype_bytes(p->graph->storage) +
                  2 * (1 + (size_t)m->optimizer_state_count) * dtype_bytes(p->graph->compute);
    return (work_count){.launches = 1, .bytes = values * (double)each};
}

status counts_least(work_parts *out, const plan *p)
{
    const graph *g = p->graph;
    *out = (work_parts){.update = count_update(p)};
    code unused = {0};
    lowering l;
    status st = lower_begin(&l, &unused, g, &p->layout, true);
    if (st == OK)
        keep_reached(l.wanted, g);
    for (int i = 0; st == OK && i < g->node_count; i++)
        count_products(&out->pass, &(network){g, l.needed, l.wanted}, &g->nodes[i]);
    lower_end(&l);
    code_release(&unused);
    return st;
}

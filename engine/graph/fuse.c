#include "engine/graph/graph.h"
#include "engine/ops/op.h"

#include <string.h>

/* How often the nodes from `first` up to `end` read the tensor. */
static int reads_among(const graph_node *first, const graph_node *end, tensor_id id)
{
    int count = 0;
    for (const graph_node *node = first; node < end; node++)
        for (int k = 0; k < node->input_count; k++)
            count += node->inputs[k] == id;
    return count;
}

int graph_reader_count(const graph *g, tensor_id id)
{
    int count = reads_among(g->nodes, g->nodes + g->node_count, id);
    for (int i = 0; i < g->output_count; i++)
        count += g->outputs[i] == id;
    return count;
}

const graph_node *graph_producer(const graph *g, tensor_id id)
{
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++)
        if (node->output == id)
            return node;
    return NULL;
}

const graph_node *graph_reader(const graph *g, tensor_id id, const op *kind)
{
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++)
        if (node->op == kind && reads_among(node, node + 1, id))
            return node;
    return NULL;
}

/* Whether running `producer` in the place of `node` would change how a gradient is rounded. Each
 * reader of a tensor adds a term to its gradient, and only two terms can change places freely. */
static bool move_reorders_sums(const graph *g, const graph_node *producer, const graph_node *node)
{
    for (int k = 0; k < producer->input_count; k++) {
        tensor_id id = producer->inputs[k];
        if (graph_reader_count(g, id) > 2 && reads_among(producer + 1, node, id) > 0)
            return true;
    }
    return false;
}

static bool absorb_sum(const graph *g, graph_node *producer, const graph_node *sum)
{
    tensor_shape a = graph_shape(g, sum->inputs[0]), b = graph_shape(g, sum->inputs[1]);
    tensor_id addend = sum->inputs[sum->inputs[0] == producer->output];
    return producer->op->absorb_addend && shape_count(&a) == shape_count(&b) &&
           !move_reorders_sums(g, producer, sum) && producer->op->absorb_addend(producer, addend);
}

/* Returns the producer that took over the node's work, or NULL. The nearest is asked first, since
 * its input is the likeliest to be in cache. */
static graph_node *absorb(graph *g, int index)
{
    const graph_node *node = &g->nodes[index];
    for (int i = index - 1; i >= 0; i--) {
        graph_node *producer = &g->nodes[i];
        if (!reads_among(node, node + 1, producer->output) ||
            graph_reader_count(g, producer->output) != 1)
            continue;
        if (node->op == &op_add && absorb_sum(g, producer, node))
            return producer;
        if (node->op == &op_activation && producer->op->absorb_activation &&
            producer->op->absorb_activation(producer, node->params.activation))
            return producer;
    }
    return NULL;
}

static void fold_nodes(graph *g)
{
    for (int i = 0; i < g->node_count; i++) {
        graph_node *node = &g->nodes[i], *producer = absorb(g, i), *spare = node;
        if (!producer)
            continue;
        producer->output = node->output;
        /* The addend may be computed after the producer, so it runs where the sum did. */
        if (node->op == &op_add) {
            *node = *producer;
            spare = producer;
        }
        g->node_count--;
        memmove(spare, spare + 1, (size_t)(g->nodes + g->node_count - spare) * sizeof *spare);
        i--;
    }
}

/* Whether it is a max pool that leaves at most half of the pixels. */
static bool shrinks(const graph *g, const graph_node *pool)
{
    if (!pool)
        return false;
    tensor_shape x = graph_shape(g, pool->inputs[0]), y = graph_shape(g, pool->output);
    return 2 * shape_area(&y) <= shape_area(&x);
}

/* Whether the pool averages a whole image, which the product later scales by channel. */
static bool excites(const graph *g, const graph_node *pool, const graph_node *product)
{
    if (!pool || !product || pool > product)
        return false;
    tensor_shape x = graph_shape(g, pool->inputs[0]), factors = graph_shape(g, product->inputs[1]);
    const window *w = &pool->params.pool.window;
    return shape_area(&x) > 1 && shape_area(&factors) == 1 && !w->pad[0] && !w->pad[1] &&
           w->kernel[0] == x.dims[AXIS_H] && w->kernel[1] == x.dims[AXIS_W];
}

static void mark(graph *g, const graph_node *node, node_group group)
{
    g->nodes[node - g->nodes].group = group;
}

static void group_with_norm(graph *g, graph_node *norm)
{
    const norm_params *p = &norm->params.norm;
    tensor_id y = norm->output;
    const graph_node *maximum = graph_reader(g, y, &op_max_pool),
                     *average = graph_reader(g, y, &op_avg_pool),
                     *product = graph_reader(g, y, &op_mul);
    bool keeps_order = !p->activates || p->activation != ACTIVATION_SILU;
    if (graph_reader_count(g, y) == 1 && keeps_order && shrinks(g, maximum)) {
        mark(g, maximum, norm->group = GROUP_NORM_POOL);
    } else if (graph_reader_count(g, y) == 2 && excites(g, average, product)) {
        mark(g, average, norm->group = GROUP_EXCITE);
        mark(g, product, GROUP_EXCITE);
    }
}

static void group_with_conv(graph *g, graph_node *conv)
{
    const graph_node *pool = graph_reader(g, conv->output, &op_max_pool);
    const graph_node *lrn = graph_reader(g, conv->output, &op_lrn);
    if (graph_reader_count(g, conv->output) != 1 || (!lrn && !shrinks(g, pool)))
        return;
    mark(g, lrn ? lrn : pool, conv->group = GROUP_RECTIFIED);
    if (lrn)
        g->nodes[lrn - g->nodes].params.lrn.rectified = true;
}

void graph_fuse(graph *g)
{
    fold_nodes(g);
    for (graph_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        if (node->op == &op_batch_norm && node->input_count == 1)
            group_with_norm(g, node);
        else if (node->op == &op_conv && node->params.conv.relu)
            group_with_conv(g, node);
    }
}

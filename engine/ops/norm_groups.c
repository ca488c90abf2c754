#include "engine/ops/norm_groups.h"

operand_ids norm_inputs(lowering *l, const graph_node *norm, value_id dy, value_id x)
{
    const value_id *used = lower_saved(l, norm);
    value_id gamma = l->values[norm->weights[NORM_GAMMA]],
             beta = l->values[norm->weights[NORM_BETA]];
    return dy ? (operand_ids){.in = {dy, x, gamma, beta, used[0], used[1]}}
              : (operand_ids){.in = {x, gamma, beta, used[0], used[1]}};
}

/* A BatchNorm and its activation keep each channel's order, or reverse it where gamma is negative.
 * So the pool goes first, and only its winners are normalized. A gamma of 0 makes a whole window
 * tie; its gradient then comes from the greatest x, which is the slope to one side of 0. */
enum { SAVED_TAPS, SAVED_WINNERS };

void norm_pool_forward(lowering *l, const graph_node *pool)
{
    const graph_node *norm = graph_producer(l->graph, pool->inputs[0]);
    value_id *saved = lower_saved(l, pool);
    saved[SAVED_TAPS] = l->wanted[norm->inputs[0]] ? max_pool_taps(l, pool) : 0;
    saved[SAVED_WINNERS] = lower_like(l, pool->output);
    lower_emit(
        l, pool, KERNEL_MAX_POOL,
        (operand_ids){.in = {l->values[norm->inputs[0]], l->values[norm->weights[NORM_GAMMA]]},
                      .out = {saved[SAVED_WINNERS], saved[SAVED_TAPS]}});
    operand_ids ids = norm_inputs(l, norm, 0, saved[SAVED_WINNERS]);
    ids.out[0] = l->values[pool->output];
    lower_emit(l, norm, KERNEL_NORM, ids);
}

static void hand_on(lowering *l, const graph_node *norm, value_id dx, const operand_ids *ids)
{
    lower_gradient(l, norm->weights[NORM_GAMMA], ids->out[1]);
    lower_gradient(l, norm->weights[NORM_BETA], ids->out[2]);
    lower_gradient(l, norm->inputs[0], dx);
}

/* The outputs of a backward kernel, whose dx has the shape of `like`. */
static void add_gradients(operand_ids *ids, lowering *l, const graph_node *norm, tensor_id like)
{
    ids->out[0] = l->wanted[norm->inputs[0]] ? lower_like(l, like) : 0;
    ids->out[1] = lower_like(l, norm->weights[NORM_GAMMA]);
    ids->out[2] = lower_like(l, norm->weights[NORM_BETA]);
}

/* To its winners the statistics are constants; all of x then gets its share in them. */
void norm_pool_backward(lowering *l, const graph_node *pool, value_id dy)
{
    const graph_node *norm = graph_producer(l->graph, pool->inputs[0]);
    const value_id *saved = lower_saved(l, pool), *used = lower_saved(l, norm);
    tensor_id x = norm->inputs[0];
    operand_ids ids = norm_inputs(l, norm, dy, saved[SAVED_WINNERS]);
    add_gradients(&ids, l, norm, pool->output);
    kernel_params params = norm->params;
    params.norm.frozen = true;
    code_emit(l->code, KERNEL_NORM_BACKWARD, params, ids);

    value_id dx = l->wanted[x] ? lower_like(l, x) : 0;
    if (dx && norm->params.norm.frozen)
        lower_emit(l, pool, KERNEL_MAX_POOL_BACKWARD,
                   (operand_ids){.in = {ids.out[0], saved[SAVED_TAPS]}, .out = {dx}});
    else if (dx)
        code_emit(l->code, KERNEL_NORM_POOL_BACKWARD,
                  (kernel_params){.norm_pool = {pool->params.pool.window, params.norm.eps}},
                  (operand_ids){.in = {l->values[x], ids.out[0], saved[SAVED_TAPS],
                                       l->values[norm->weights[NORM_GAMMA]], used[0], used[1],
                                       ids.out[1], ids.out[2]},
                                .out = {dx}});
    hand_on(l, norm, dx, &ids);
}

value_id excite_averages(const lowering *l, const graph_node *norm)
{
    if (norm->group != GROUP_EXCITE)
        return 0;
    tensor_id averages = graph_reader(l->graph, norm->output, &op_avg_pool)->output;
    return l->needed[averages] ? l->values[averages] : 0;
}

bool excite_joins_gradients(const lowering *l, const graph_node *node)
{
    if (node->group != GROUP_EXCITE)
        return false;
    tensor_id y = node->op == &op_batch_norm ? node->output : node->inputs[0];
    return l->wanted[y] && l->gradients[graph_reader(l->graph, y, &op_mul)->output];
}

/* dy is linear in the factors and in the averages' gradient, so its sums can be taken before the
 * second is known, in the sweep that the factors' gradient needs. */
void excite_backward(lowering *l, const graph_node *product, value_id dz)
{
    const graph_node *norm = graph_producer(l->graph, product->inputs[0]);
    tensor_shape sums = graph_shape(l->graph, product->inputs[1]);
    sums.type = l->graph->compute;
    sums.dims[AXIS_W] = EXCITE_SUM_COUNT;
    operand_ids ids = norm_inputs(l, norm, dz, l->values[norm->inputs[0]]);
    ids.out[0] = lower_like(l, product->inputs[1]);
    ids.out[1] = *lower_saved(l, product) = code_scratch(l->code, sums);
    lower_emit(l, norm, KERNEL_EXCITE_BACKWARD, ids);
    lower_gradient(l, product->inputs[1], ids.out[0]);
    lower_gradient(l, norm->output, dz);
}

void squeeze_backward(lowering *l, const graph_node *norm, value_id dz)
{
    const graph_node *product = graph_reader(l->graph, norm->output, &op_mul);
    operand_ids ids = norm_inputs(l, norm, dz, l->values[norm->inputs[0]]);
    ids.in[6] = l->values[product->inputs[1]];
    ids.in[7] = *lower_saved(l, product);
    ids.in[8] = l->gradients[graph_reader(l->graph, norm->output, &op_avg_pool)->output];
    add_gradients(&ids, l, norm, norm->inputs[0]);
    lower_emit(l, norm, KERNEL_SQUEEZE_BACKWARD, ids);
    hand_on(l, norm, ids.out[0], &ids);
}

/* What the members of GROUP_NORM_POOL and GROUP_EXCITE emit in place of their own kernels. */
#ifndef ENGINE_OPS_NORM_GROUPS_H
#define ENGINE_OPS_NORM_GROUPS_H

#include "engine/ops/op.h"

/* The inputs of KERNEL_NORM for `x`, or of its backward kernels if there is a dy. The BatchNorm's
 * forward pass has saved its mean and variance. */
operand_ids norm_inputs(lowering *l, const graph_node *norm, value_id dy, value_id x);

void norm_pool_forward(lowering *l, const graph_node *pool);
void norm_pool_backward(lowering *l, const graph_node *pool, value_id dy);

/* What the BatchNorm writes for its average pool; 0 if nothing. */
value_id excite_averages(const lowering *l, const graph_node *norm);

/* For any node: whether it is in a GROUP_EXCITE whose backward pass runs as one. Then the product
 * calls the first function below, the BatchNorm the second, and the pool nothing. */
bool excite_joins_gradients(const lowering *l, const graph_node *node);
void excite_backward(lowering *l, const graph_node *product, value_id dz);
void squeeze_backward(lowering *l, const graph_node *norm, value_id dz);

#endif

/* Rewrites that save launches and sweeps through memory. They run on code as it was lowered. */
#ifndef ENGINE_COMPILE_FUSION_FUSION_H
#define ENGINE_COMPILE_FUSION_FUSION_H

#include "engine/compile/code.h"
#include "engine/compile/layout.h"

/* Each of these, where the back end takes it:
 * - A convolution's input gradient adds in place to the gradient that its input already has.
 * - It applies the gradient of the ReLUs that made its input.
 * - Any other ReLU's gradient is summed for the bias as it is made.
 * - Weights' gradients add straight to sums of their own type. */
status code_fuse_gradients(code *c, backend *be);

/* Holds accumulates back, in their order, until a run of them can share a launch. None waits past
 * the point where a bucket of the all-reduce is complete; with `bucket_bytes` 0 there are none. */
status code_gather_accumulates(code *c, const memory_layout *m, size_t bucket_bytes);

#endif

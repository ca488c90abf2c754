/* Trades time for memory: the backward pass computes activations again instead of keeping them. */
#ifndef ENGINE_COMPILE_RECOMPUTE_H
#define ENGINE_COMPILE_RECOMPUTE_H

#include "engine/compile/code.h"

/* Each level but the last does as little as brings a pass's scratch under a share of its size. */
typedef enum {
    RECOMPUTE_AUTO, /* only in a config; a plan takes it as none */
    RECOMPUTE_NONE,
    RECOMPUTE_LIGHT, /* 70% */
    RECOMPUTE_HALF,  /* 45% */
    RECOMPUTE_MOST,
} recompute_level;

/* Rewrites a pass that has its workspaces. The same calls run again on the same inputs, and none
 * that adds to a sum is among them, so no bit changes. *share is of the forward pass's arithmetic.
 */
status code_recompute(double *share, code *c, recompute_level level);

#endif

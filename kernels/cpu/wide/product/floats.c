#include "kernels/cpu/wide/product/blocks.h"

/* Left to itself, a compiler may fuse in some shapes of block and not in others. */
PORTABLE vector add_term(vector sum, const float *a, vector b)
{
    return FUSED(splat(*a), b, sum);
}

void multiply(const product *p)
{
    multiply_in_blocks(p);
}

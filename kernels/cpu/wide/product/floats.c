#include "kernels/cpu/wide/product/blocks.h"

PORTABLE vector add_term(vector sum, const float *a, vector b)
{
    return sum + *a * b;
}

void WIDE(multiply)(const product *p)
{
    multiply_in_blocks(p);
}

#include "kernels/cpu/wide/product/blocks.h"

/* AVX2 follows the instruction's definition, more slowly than it does fp32. */
PORTABLE vector add_term(vector sum, const float *a, vector b)
{
    uint32_t bits;
    memcpy(&bits, a, sizeof bits);
    vector_bits pairs = bits + (vector_bits){0}, others = (vector_bits)b;
#if VECTOR_LANES == 16
    return _mm512_dpbf16_ps(sum, (__m512bh)pairs, (__m512bh)others);
#else
    sum = FUSED((vector)(pairs & 0xffff0000), (vector)(others & 0xffff0000), sum);
    return FUSED((vector)(pairs << 16), (vector)(others << 16), sum);
#endif
}

void multiply_pairs(const product *p)
{
    multiply_in_blocks(p);
}

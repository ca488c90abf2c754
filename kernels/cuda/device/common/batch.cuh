/* Several element-by-element calls in one launch. Each has the blocks that launch_map would give
 * it, and they follow one another in the grid. */
#ifndef KERNELS_CUDA_DEVICE_COMMON_BATCH_CUH
#define KERNELS_CUDA_DEVICE_COMMON_BATCH_CUH

#include "kernels/cuda/device/common/map.cuh"
#include "kernels/cuda/runtime/batches.h"

struct map_share {
    unsigned first_block, wide_blocks;
    int64_t wide_end, end;

    template <class P, class Operation> DEVICE void run(const Operation &op) const
    {
        unsigned block = blockIdx.x - first_block;
        if (block < wide_blocks)
            map_block<P>(op, 0, block, wide_end);
        else
            map_block<pack<typename P::element, 1>>(op, wide_end, block - wide_blocks, end);
    }
};

template <class Operands, int MOST> struct map_batch {
    Operands operands[MOST];
    map_share shares[MOST];
    int count, threads;
    unsigned blocks;

    template <class P> void add(const Operands &next, int64_t elements, bool is_wide)
    {
        int64_t packs = is_wide ? elements / P::LANES : 0, rest = elements - packs * P::LANES;
        unsigned wide_blocks = (unsigned)ceil_div(packs, MAP_BLOCK_PACKS);
        operands[count] = next;
        shares[count++] = {blocks, wide_blocks, elements - rest, elements};
        blocks += wide_blocks + (unsigned)ceil_div(rest, MAP_BLOCK_PACKS);
        threads = (int)max_i64(threads, threads_for(max_i64(packs, rest)));
    }

    /* The call that this block works for. */
    DEVICE int own() const
    {
        int i = count - 1;
#pragma unroll 1
        while (shares[i].first_block > blockIdx.x)
            i--;
        return i;
    }
};

#endif

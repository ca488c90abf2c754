/* dnnl_sgemm takes a buffer of up to 10 MiB for its packed operands from posix_memalign at every
 * call. glibc cuts both ends off a larger block and leaves them in the thread's cache of small
 * blocks. Once freed, the buffer cannot merge with them and is too small for the next request, so
 * the heap grows until that cache is full: by 110 MiB in ten steps of one wide linear layer. */
#ifndef KERNELS_CPU_PACKING_H
#define KERNELS_CPU_PACKING_H

#include <stdlib.h>

/* Fills the calling thread's cache, so that its products all use one buffer. */
static inline void packing_prepare(void)
{
    enum { BLOCKS_OF_A_SIZE = 7, SIZE_STEP = 16, LARGEST_END = 192 };
    for (size_t size_bytes = SIZE_STEP; size_bytes <= LARGEST_END; size_bytes += SIZE_STEP) {
        void *volatile blocks[BLOCKS_OF_A_SIZE];
        for (int i = 0; i < BLOCKS_OF_A_SIZE; i++)
            blocks[i] = malloc(size_bytes);
        for (int i = 0; i < BLOCKS_OF_A_SIZE; i++)
            free(blocks[i]);
    }
}

#endif

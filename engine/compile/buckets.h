/* Cuts the sums into buckets, so that the all-reduce of late layers can run beside the backward
 * pass of early ones. */
#ifndef ENGINE_COMPILE_BUCKETS_H
#define ENGINE_COMPILE_BUCKETS_H

#include "engine/compile/code.h"
#include "engine/compile/layout.h"

/* Of the flat sums. */
typedef struct {
    int64_t start, count;
} sum_range;

/* In the order in which the backward pass completes them. Starts zeroed, with no buckets. */
typedef struct {
    code reductions; /* one KERNEL_ALL_REDUCE for each bucket */
    int *ready;      /* for each, how many of the pass's instructions come before it is complete */
    sum_range *gradients; /* for each, the parameters' sums in it */
} bucket_list;

/* The last bucket has the first layers and all that follows the parameters. Nothing hides its time,
 * so it is small, and earlier ones grow up to `most_bytes`; a tensor is never cut. */
status buckets_make(bucket_list *out, const memory_layout *m, const code *pass, size_t most_bytes);
void buckets_release(bucket_list *buckets);

/* The room that any one bucket's gradients need in bf16. */
size_t buckets_wire_bytes(const bucket_list *buckets);

#endif

/* The sum of gradients in the host's memory over all ranks.
 *
 * Each chunk goes once around the ring of ranks to be added up, and once more to hand out the
 * total. So a rank sends less than twice its bytes however many ranks there are, and all end with
 * the same bits. The order of additions follows from the count, the type and the number of ranks,
 * never from the links or from timing. */
#ifndef COMM_RING_RING_H
#define COMM_RING_RING_H

#include "comm/ring/links.h"

/* Collective, and in place. `wire` is COMM_F32 or COMM_I64 for values of that type. With COMM_BF16
 * they are floats, and each rank adds in fp32 and rounds what it sends. */
status ring_sum(ring_links *links, const comm *ranks, void *values, int64_t count, comm_type wire);

#endif

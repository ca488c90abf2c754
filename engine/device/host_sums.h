/* A step's sums in the host's memory, added over the ranks a bucket at a time. */
#ifndef ENGINE_DEVICE_HOST_SUMS_H
#define ENGINE_DEVICE_HOST_SUMS_H

#include "comm/comm.h"
#include "engine/compile/plan.h"
#include "engine/config/config.h"

typedef struct host_sums host_sums;

/* Collective. `sums` are the first lane's, and any other lanes' lie as they do in the arena. */
status host_sums_create(host_sums **out, const plan *p, comm *ranks, void *sums,
                        overlap_choice overlap);
void host_sums_destroy(host_sums *h);

/* Whether buckets are to be added during the backward pass. If so, adding a bucket first moves the
 * other lanes' part of it into the first lane. */
bool host_sums_overlap(const host_sums *h);

/* These three take a host_sums, and suit call_host. The first two are collective and must not run
 * at once. One adds the step's next bucket, which is not its last. The other adds all that is
 * left, and is the one to report a failure of either. */
status host_sums_add_next(void *argument);
status host_sums_add_rest(void *argument);

/* Says that the rank has nothing left to compute in this step, so waits may use its core. */
status host_sums_hurry(void *argument);

#endif

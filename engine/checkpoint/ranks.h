/* Checks that the ranks are working on one and the same run. Each is collective, gives all ranks
 * the same result, and costs a job of one rank nothing. */
#ifndef ENGINE_CHECKPOINT_RANKS_H
#define ENGINE_CHECKPOINT_RANKS_H

#include "engine/run/job.h"

/* Before anything that the settings steer. Paths, and a host's own resources, may differ. */
status ranks_check_config(comm *ranks, const config *cfg);

status ranks_check_data(const job *j);

/* What each rank has worked out from those. Unlike choices would wait for unlike collectives. */
status ranks_check_choices(const job *j);

/* The weights and the optimizer's state, before the first step. */
status ranks_check_start(const job *j);

/* The weights, after `step`. */
status ranks_check_weights(const job *j, int64_t step);

#endif

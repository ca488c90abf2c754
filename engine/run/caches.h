/* The caches that data.cache asks for, for a job's two sets. */
#ifndef ENGINE_RUN_CACHES_H
#define ENGINE_RUN_CACHES_H

#include "engine/run/job.h"

/* Sets j->caches. Collective. A cache that cannot be had is no failure: the run goes without. */
status caches_open(job *j);

/* Once no feed is running. Accepts NULL, and a job without caches. */
void caches_close(job *j);

/* NULL if there is none. */
sample_cache *caches_get(const job *j, bool training);

/* Whether it has turned a sample away, or cannot be written. */
bool caches_are_full(const job *j);

/* For the main thread to call often. It stops a memory cache when the job's memory runs low, and
 * warns, once for each node, when a cache takes no more. */
void caches_watch(const job *j);

/* For the banner; NULL under data.cache=none. */
const char *caches_describe(const job *j);

/* The memory that they will hold at the end of the run. The job needs its sets. */
size_t caches_bytes(const job *j);

/* What a node's memory cache may take, if each of its ranks needs `rank_bytes` for the run. */
size_t caches_budget(node_memory memory, int node_ranks, size_t rank_bytes);

#endif

/* The memory that a training rank takes beside its arena, worked out before it runs. */
#ifndef ENGINE_FOOTPRINT_HOST_H
#define ENGINE_FOOTPRINT_HOST_H

#include "engine/run/job.h"

/* Bytes at the process's peak, on the rank that takes most. The others add up to `total`. */
typedef struct {
    size_t program;  /* code, libraries, threads and MPI */
    size_t prefetch; /* the slots of training and validation, and the workers that fill them */
    size_t steps;    /* a round trip's rows of metrics */
    size_t cache;    /* of samples, once full. It yields to all the rest, and a node has only one */
    size_t index;   /* the sets' names and labels, or all their samples where they are held whole */
    size_t results; /* validation's, and what saving and loading take */
    size_t total;
    bool lacks_data; /* the job has no sets, so `cache` and `index` leave out what they decide */
    bool estimated;  /* `program` includes an allowance for CUDA and its libraries */
} host_bytes;

/* The job needs its plan and its loader's settings, but no executor, caches or sets. Ranks that it
 * is planned for but that are not running are taken to share this node. */
host_bytes host_bytes_plan(const job *j);

/* The same before the cache has taken anything. */
host_bytes host_bytes_without_cache(const job *j);

/* The ranks that share this node's memory. */
int host_node_ranks(const job *j);

#endif

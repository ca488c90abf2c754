/* How much of the machine a rank really has. */
#ifndef COMM_MACHINE_CORES_H
#define COMM_MACHINE_CORES_H

#include "comm/comm.h"
#include "comm/launch.h"
#include "comm/machine/memory.h"

typedef struct {
    int per_rank;  /* at least 1, and the same on every rank */
    int used;      /* by this machine's ranks together */
    int online;    /* that this machine has */
    bool bound;    /* whether mpirun's binding leaves some of them unused */
    bool confined; /* whether it keeps this rank off some of them, used or not */
    launch started;
    node_memory memory;  /* of this machine, before any of its ranks has built a job */
    size_t memory_bytes; /* a rank's share of what is free; the same on every rank */
} core_count;

/* Follows the affinity masks, the control groups' limits and OMP_NUM_THREADS. Collective. */
status cores_count(core_count *out, comm *c);

#endif

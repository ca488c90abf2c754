/* How much memory a rank's arena may take. */
#ifndef ENGINE_PLAN_ROOM_H
#define ENGINE_PLAN_ROOM_H

#include "comm/machine/cores.h"
#include "kernels/backend.h"

typedef struct {
    size_t free_bytes;      /* a rank's share less `reserve_bytes`; on the CPU, for the host too */
    size_t reserve_bytes;   /* kept back from that share */
    size_t allowance_bytes; /* a GPU's context, libraries, graphs and NCCL; not a measurement */
    int sharers;            /* the ranks that divide this card, or this machine's memory */
} memory_room;

/* With `absent`, be->free_bytes is a whole card's memory, of which no context has taken any. */
memory_room room_of_gpu(const backend *be, int ranks, int sharers, bool absent);
memory_room room_of_host(const core_count *cores, int sharers);

/* Collective. Counts the ranks that have this rank's card. `be` may be unopened. */
status room_count_sharers(int *out, const backend *be, comm *ranks);

/* What `ranks` unbound ranks would each have of the machine that one process has `alone`. */
core_count room_divide_machine(core_count alone, int ranks);

#endif

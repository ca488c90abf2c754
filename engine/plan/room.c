#include "engine/plan/room.h"

#include "comm/machine/cgroup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Allowances, in MiB. The context and the libraries' handles exist before free memory is read.
 * Kernels that load on first use, CUDA graphs and NCCL's buffers come after the arena. */
enum { CONTEXT_MIB = 512, LATER_MIB = 512, NCCL_MIB = 512 };

memory_room room_of_gpu(const backend *be, int ranks, int sharers, bool absent)
{
    size_t context = (size_t)CONTEXT_MIB << 20;
    size_t later = (size_t)(LATER_MIB + (ranks > 1 && sharers == 1 ? NCCL_MIB : 0)) << 20;
    size_t share = (be->free_bytes - (absent ? context : 0)) / (size_t)sharers;
    /* A guess must not shut a small job out of a card that is nearly full. */
    size_t reserve = later < share / 4 ? later : share / 4;
    return (memory_room){share - reserve, reserve, context + reserve, sharers};
}

memory_room room_of_host(const core_count *cores, int sharers)
{
    /* For page tables, and for the error in the host's planned bytes. */
    size_t reserve = cores->memory_bytes / 32;
    return (memory_room){cores->memory_bytes - reserve, reserve, 0, sharers};
}

status room_count_sharers(int *out, const backend *be, comm *ranks)
{
    const size_t each = sizeof be->identity;
    char *all = calloc((size_t)comm_size(ranks), each);
    status st = comm_agree(ranks, all ? OK : fail_memory());
    if (st == OK)
        st = comm_share(ranks, all, be->identity, (int)each);
    *out = 0;
    for (size_t i = 0; all && st == OK && i < (size_t)comm_size(ranks); i++)
        *out += memcmp(all + i * each, be->identity, each) == 0;
    free(all);
    return st;
}

core_count room_divide_machine(core_count alone, int ranks)
{
    double share = fmin(alone.used, cgroup_cpu_quota("")) / ranks;
    core_count each = alone;
    each.per_rank = (int)fmax(fmin(share + 1e-6, alone.per_rank), 1);
    each.memory_bytes = memory_share(alone.memory, ranks);
    return each;
}

#include "comm/machine/cores.h"

#include "base/util.h"
#include "comm/machine/cgroup.h"

#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Marks the processors that this rank may use. With OMP_PROC_BIND, OpenMP has already narrowed
 * this thread's mask to one of its places. */
static void mark_usable(int32_t usable[CPU_SETSIZE], int online)
{
    cpu_set_t mask;
    bool known = sched_getaffinity(0, sizeof mask, &mask) == 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        usable[cpu] = known ? CPU_ISSET(cpu, &mask) != 0 : cpu < online;
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE], count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE)
            continue;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++)
            usable[ids[i] % CPU_SETSIZE] = 1;
    }
}

/* The cores that a rank would have without mpirun's binding. The kernel trims a wider mask to the
 * control group's set, and SLURM may grant fewer without one. */
static int count_permitted(int online, int slurm_cpus)
{
    cpu_set_t own, all;
    int permitted = online;
    memset(&all, 0xff, sizeof all);
    if (sched_getaffinity(0, sizeof own, &own) == 0 &&
        sched_setaffinity(0, sizeof all, &all) == 0) {
        if (sched_getaffinity(0, sizeof all, &all) == 0)
            permitted = CPU_COUNT(&all);
        sched_setaffinity(0, sizeof own, &own);
    }
    return slurm_cpus ? (int)min_i64(permitted, slurm_cpus) : permitted;
}

status cores_count(core_count *out, comm *c)
{
    *out = (core_count){.online = (int)sysconf(_SC_NPROCESSORS_ONLN),
                        .started = launch_detect(),
                        .memory = memory_measure("")};
    int32_t usable[CPU_SETSIZE], users[CPU_SETSIZE];
    mark_usable(usable, out->online);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        users[cpu] = usable[cpu];
    TRY(comm_node_sum(c, users, CPU_SETSIZE));
    double share = 0;
    int own = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        share += usable[cpu] ? 1.0 / users[cpu] : 0;
        out->used += users[cpu] > 0;
        own += usable[cpu];
    }
    if (out->started.launcher == LAUNCHER_MPIRUN) {
        int permitted = count_permitted(out->online, out->started.slurm_cpus);
        out->bound = out->used < permitted;
        out->confined = own < permitted;
    }
    share = fmin(share, cgroup_cpu_quota("") / comm_node_size(c));
    const char *asked = getenv("OMP_NUM_THREADS");
    if (asked && strtod(asked, NULL) >= 1)
        share = fmin(share, strtod(asked, NULL));
    int64_t least[] = {max_i64((int64_t)(share + 1e-6), 1),
                       (int64_t)memory_share(out->memory, comm_node_size(c))};
    TRY(comm_min(c, least, COUNT_OF(least)));
    out->per_rank = (int)least[0];
    out->memory_bytes = (size_t)least[1];
    return OK;
}

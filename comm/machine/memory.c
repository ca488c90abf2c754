#include "comm/machine/memory.h"

#include "comm/machine/cgroup.h"

#include <math.h>
#include <unistd.h>

/* A folder has the files of one version only. Version 1 also tells of limits above a container. */
static double group_limit(const char *folder)
{
    double v1 = fmin(kernel_number(folder, "memory.limit_in_bytes", NULL, INFINITY),
                     kernel_number(folder, "memory.stat", "hierarchical_memory_limit", INFINITY));
    double v2 = fmin(kernel_number(folder, "memory.max", NULL, INFINITY),
                     kernel_number(folder, "memory.high", NULL, INFINITY));
    return fmin(v1, v2);
}

static double statistic(const char *folder, const char *key)
{
    return kernel_number(folder, "memory.stat", key, 0);
}

/* Without what the kernel would drop to make room. Its `file` and `cache` figures will not do,
 * because they include shared memory. */
static double group_use(const char *folder)
{
    double v1 = kernel_number(folder, "memory.usage_in_bytes", NULL, 0) -
                statistic(folder, "total_active_file") - statistic(folder, "total_inactive_file");
    double v2 = kernel_number(folder, "memory.current", NULL, 0) -
                statistic(folder, "active_file") - statistic(folder, "inactive_file") -
                statistic(folder, "slab_reclaimable");
    return fmax(fmax(v1, v2), 0);
}

node_memory memory_measure(const char *root)
{
    double installed_kib = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 1024;
    double total_kib = kernel_number(root, "proc/meminfo", "MemTotal:", installed_kib);
    double available_kib = kernel_number(root, "proc/meminfo", "MemAvailable:", total_kib);
    node_memory least = {(size_t)available_kib * 1024, (size_t)total_kib * 1024, false};
    cgroup group;
    for (bool more = cgroup_find(&group, root, "memory"); more; more = cgroup_ascend(&group)) {
        double limit = group_limit(group.folder), left = fmax(limit - group_use(group.folder), 0);
        if (left < (double)least.free_bytes)
            least = (node_memory){(size_t)left, (size_t)limit, true};
    }
    return least;
}

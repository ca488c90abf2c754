/* The control groups that confine this process, in version 1 or 2. */
#ifndef COMM_MACHINE_CGROUP_H
#define COMM_MACHINE_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char folder[PATH_MAX];
    size_t top_length; /* of the mount point, which starts `folder` */
} cgroup;

/* The process's own group for a controller such as "memory". `root` is put before /proc and /sys:
 * "" means this machine. */
bool cgroup_find(cgroup *out, const char *root, const char *controller);

/* Moves to the enclosing group, whose limits apply too. False at the top. */
bool cgroup_ascend(cgroup *group);

/* In a file of the kernel's, the number after the word `key` at the start of a line; with a NULL
 * key, the file's first word. Gives `otherwise` when there is no such number, or it is negative. */
double kernel_number(const char *folder, const char *file, const char *key, double otherwise);

/* In cores; infinite when there is none. */
double cgroup_cpu_quota(const char *root);

#endif

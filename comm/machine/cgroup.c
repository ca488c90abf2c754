#include "comm/machine/cgroup.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *file)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, file) < PATH_MAX ? fopen(path, "re") : NULL;
}

static bool lists(const char *commas, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = commas; (at = strstr(at, name)); at++)
        if ((at == commas || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

/* Lines are "ID:CONTROLLERS:PATH". Version 2 lists none, and has those that no other line has.
 * Returns the version, or 0. */
static int find_membership(char path[PATH_MAX], const char *root, const char *controller)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return 0;
    int version = 0;
    char *line = NULL;
    for (size_t capacity = 0; version != 1 && getline(&line, &capacity, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !lists(controllers, controller)))
            continue;
        version = *controllers ? 1 : 2;
        snprintf(path, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    free(line);
    fclose(file);
    return version;
}

/* A line of mountinfo is "ID PARENT DEVICE SUBTREE POINT OPTIONS ... - TYPE SOURCE OPTIONS". A
 * container mounts only its own subtree. */
static bool place_in_mount(cgroup *out, char *line, const char *root, const char *path, int version,
                           const char *controller)
{
    char *tail = strstr(line, " - "), *fields[5];
    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    for (int i = 0; i < 5; i++)
        fields[i] = strsep(&line, " ");
    const char *type = strsep(&tail, " "), *subtree = fields[3], *point = fields[4];
    strsep(&tail, " ");
    if (!point || !tail || strcmp(type, version == 1 ? "cgroup" : "cgroup2") != 0)
        return false;
    if (version == 1 && !lists(strsep(&tail, "\n"), controller))
        return false;
    size_t length = strcmp(subtree, "/") == 0 ? 0 : strlen(subtree);
    if (strncmp(path, subtree, length) != 0 || (path[length] && path[length] != '/'))
        return false;
    const char *below = strcmp(path + length, "/") == 0 ? "" : path + length;
    out->top_length = strlen(root) + strlen(point);
    return snprintf(out->folder, sizeof out->folder, "%s%s%s", root, point, below) < PATH_MAX;
}

bool cgroup_find(cgroup *out, const char *root, const char *controller)
{
    char path[PATH_MAX], *line = NULL;
    int version = find_membership(path, root, controller);
    FILE *mounts = version ? open_in(root, "proc/self/mountinfo") : NULL;
    if (!mounts)
        return false;
    bool found = false;
    for (size_t capacity = 0; !found && getline(&line, &capacity, mounts) > 0;)
        found = place_in_mount(out, line, root, path, version, controller);
    free(line);
    fclose(mounts);
    return found;
}

bool cgroup_ascend(cgroup *group)
{
    char *slash = strrchr(group->folder + group->top_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

double kernel_number(const char *folder, const char *file, const char *key, double otherwise)
{
    FILE *stream = open_in(folder, file);
    if (!stream)
        return otherwise;
    double number = -1;
    size_t length = key ? strlen(key) : 0;
    for (char line[256], *end; fgets(line, sizeof line, stream);) {
        if (key && (strncmp(line, key, length) != 0 || !isblank((unsigned char)line[length])))
            continue;
        double read = strtod(line + length, &end);
        number = end > line + length ? read : -1;
        break;
    }
    fclose(stream);
    return number >= 0 ? number : otherwise;
}

static double own_cpu_quota(const char *folder)
{
    double quota = kernel_number(folder, "cpu.cfs_quota_us", NULL, 0);
    double period = kernel_number(folder, "cpu.cfs_period_us", NULL, 0);
    FILE *both = open_in(folder, "cpu.max");
    char line[64], *end;
    if (both && fgets(line, sizeof line, both)) {
        quota = strtod(line, &end);
        period = strtod(end, NULL);
    }
    if (both)
        fclose(both);
    return quota > 0 && period > 0 ? quota / period : INFINITY;
}

double cgroup_cpu_quota(const char *root)
{
    cgroup group;
    double cores = INFINITY;
    for (bool more = cgroup_find(&group, root, "cpu"); more; more = cgroup_ascend(&group))
        cores = fmin(cores, own_cpu_quota(group.folder));
    return cores;
}

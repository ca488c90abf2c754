/* Stands between trainer and the system, and does what these variables say:
 *
 *   FAULT_KILL=N    SIGKILL comes just before the Nth change to a file's name or length.
 *   FAULT_TRACE=F   File F gets a line for each such change and each sync.
 *   FAULT_SYNC=TEXT A sync fails, as on a full network disk, if the file's path has that text.
 *   FAULT_SUM=N     This process gets a wrong gradient from its Nth all-reduce. */
#include "comm/comm.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The linker sends trainer's calls of `name` to faulty_name. */
#define WRAPS(type, name, ...)                                                                     \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type faulty_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                      \
    type faulty_##name(__VA_ARGS__)

static bool is_turn(atomic_long *count, const char *variable)
{
    const char *turn = getenv(variable);
    return turn && ++*count == strtol(turn, NULL, 10);
}

static void trace(const char *call, const char *path)
{
    const char *name = getenv("FAULT_TRACE");
    FILE *file = name ? fopen(name, "ae") : NULL;
    if (file) {
        fprintf(file, "%s %s\n", call, path);
        fclose(file);
    }
}

static void before_change(const char *call, const char *path)
{
    static atomic_long count;
    if (is_turn(&count, "FAULT_KILL"))
        kill(getpid(), SIGKILL);
    trace(call, path);
}

static int sync_or_fail(int (*real)(int), int file)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const char *doomed = getenv("FAULT_SYNC");
    if (readlink(link, path, sizeof path - 1) > 0 && doomed && strstr(path, doomed)) {
        errno = ENOSPC;
        return -1;
    }
    trace("sync", path);
    return real(file);
}

WRAPS(int, fsync, int file)
{
    return sync_or_fail(real_fsync, file);
}

WRAPS(int, fdatasync, int file)
{
    return sync_or_fail(real_fdatasync, file);
}

WRAPS(int, ftruncate, int file, off_t size_bytes)
{
    before_change("truncate", "-");
    return real_ftruncate(file, size_bytes);
}

WRAPS(int, mkdir, const char *path, mode_t mode)
{
    if (access(path, F_OK) != 0)
        before_change("mkdir", path);
    return real_mkdir(path, mode);
}

WRAPS(int, rename, const char *from, const char *to)
{
    if (access(from, F_OK) == 0)
        before_change("rename", to);
    return real_rename(from, to);
}

WRAPS(int, symlink, const char *target, const char *path)
{
    before_change("link", path);
    return real_symlink(target, path);
}

WRAPS(int, unlink, const char *path)
{
    before_change("delete", path);
    return real_unlink(path);
}

WRAPS(status, comm_sum, comm *c, void *values, int64_t count, comm_type type)
{
    static atomic_long sums;
    status st = real_comm_sum(c, values, count, type);
    if (type == COMM_F32 && is_turn(&sums, "FAULT_SUM"))
        *(float *)values += 1;
    return st;
}

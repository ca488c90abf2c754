#include "comm/linger.h"

#include "base/text.h"
#include "comm/machine/process.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined SYS_pidfd_open && defined SYS_pidfd_send_signal

enum { GRACE_MS = 5000, MOST_WRAPPERS = 4, MOST_FILES = 1 << 16 };

static bool spans_hosts(void)
{
    const char *all = getenv("OMPI_COMM_WORLD_SIZE"), *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    return all && here && strcmp(all, here) != 0;
}

/* The daemons that `prte` starts serve other jobs too, and name each job after that program. */
static bool daemons_are_shared(void)
{
    const char *job = getenv("PMIX_NAMESPACE");
    return job && text_starts_with(job, "prte-");
}

static bool is_launcher(pid_t pid)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", (int)pid);
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    return name && (strcmp(name, "/orterun") == 0 || strcmp(name, "/orted") == 0 ||
                    strcmp(name, "/prte") == 0 || strcmp(name, "/prted") == 0);
}

/* A handle that cannot come to mean another process, or -1. */
static int open_launcher(void)
{
    pid_t pid = getppid();
    for (int i = 0; i <= MOST_WRAPPERS && pid > 0; i++, pid = process_parent(pid))
        if (is_launcher(pid))
            return (int)syscall(SYS_pidfd_open, pid, 0);
    return -1;
}

/* A child of a process with threads, so it makes only system calls. After one SIGTERM mpirun
 * goes on waiting, and a second crashes version 4.1. */
static _Noreturn void see_out(int launcher)
{
    for (int file = 0; file < MOST_FILES; file++)
        if (file != launcher)
            close(file);
    struct pollfd gone = {.fd = launcher, .events = POLLIN};
    if (poll(&gone, 1, GRACE_MS) == 0)
        syscall(SYS_pidfd_send_signal, launcher, SIGKILL, NULL, 0);
    _exit(0);
}

void linger_prevent(void)
{
    int launcher = spans_hosts() && !daemons_are_shared() ? open_launcher() : -1;
    if (launcher < 0)
        return;
    /* fork() would run the libraries' handlers, which take locks that a stuck thread may hold. */
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        see_out(launcher);
    /* The launcher kills a rank's whole process group. */
    if (child > 0)
        setpgid(child, child);
    close(launcher);
}

#else

void linger_prevent(void)
{
}

#endif

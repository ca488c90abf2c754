/* Preloaded into trainer, this makes something happen at an exact point of a run. HITCHES has rules
 * `RANK POINT N ACTION AMOUNT;`. A rank of -1 is every rank. A point is an MPI function,
 * `main.open` for a PNG file that the main thread opens, or part of the path of any that another
 * thread opens. From the point's N-th time on, the action is
 *
 *   signal  once: send signal AMOUNT to this process, and give it time to be noticed
 *   hang    never return
 *   crawl   sleep for AMOUNT milliseconds
 *
 * A rule's first turn creates the file HITCH_MARK. */
#undef _FORTIFY_SOURCE /* NOLINT(*-reserved-*): the name is glibc's. */

#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_RULES = 8, FIELDS = 5 };

typedef struct {
    const char *point, *action;
    long first, amount;
    atomic_long turns;
} rule;

static rule rules[MOST_RULES];
static int rule_count;

__attribute__((constructor)) static void read_rules(void)
{
    static char text[1024];
    const char *given = getenv("HITCHES"), *rank = getenv("PMIX_RANK");
    strncpy(text, given ? given : "", sizeof text - 1);
    for (char *rest = text; rule_count < MOST_RULES;) {
        char *words[FIELDS];
        for (int i = 0; i < FIELDS; i++)
            if (!(words[i] = strtok_r(rest, " ;", &rest)))
                return;
        if (*words[0] == '-' || strcmp(words[0], rank ? rank : "0") == 0)
            rules[rule_count++] = (rule){words[1], words[3], strtol(words[2], NULL, 10),
                                         strtol(words[4], NULL, 10), 0};
    }
}

static void send_signal(int number)
{
    kill(getpid(), number);
    for (sigset_t pending; sigpending(&pending) == 0 && sigismember(&pending, number);)
        usleep(1000);
    usleep(20000);
}

static void act(const rule *r, long turn)
{
    const char *mark = getenv("HITCH_MARK");
    if (turn == r->first && mark)
        mknod(mark, S_IFREG | 0600, 0);
    while (strcmp(r->action, "hang") == 0)
        pause();
    if (strcmp(r->action, "crawl") == 0)
        usleep((useconds_t)r->amount * 1000);
    if (turn == r->first && strcmp(r->action, "signal") == 0)
        send_signal((int)r->amount);
}

static void reach(const char *point)
{
    for (rule *r = rules; r < rules + rule_count; r++) {
        long turn = strstr(point, r->point) ? ++r->turns : 0;
        if (turn >= r->first)
            act(r, turn);
    }
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
    va_end(rest);
    /* Start-up reads files on the main thread, and loaders on others. */
    reach(gettid() != getpid() ? path : strstr(path, ".png") ? "main.open" : "");
    return openat(AT_FDCWD, path, flags, mode);
}

/* MPI calls this while it waits, and would otherwise keep every core busy. */
int sched_yield(void)
{
    return usleep(500);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    reach("MPI_Init");
    return PMPI_Init_thread(argc, argv, required, provided);
}

/* Only a step sums this many floats or 64-bit integers. */
int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    reach(op == MPI_SUM && type != MPI_INT32_T && count > 8 ? "MPI_Allreduce.step"
                                                            : "MPI_Allreduce");
    return PMPI_Allreduce(from, to, count, type, op, comm);
}

/* The simulated NCCL is all that uses it. */
int MPI_Isend(const void *from, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    reach("MPI_Isend");
    return PMPI_Isend(from, count, type, to, tag, comm, request);
}

int MPI_Abort(MPI_Comm comm, int code)
{
    reach("MPI_Abort");
    return PMPI_Abort(comm, code);
}

int MPI_Finalize(void)
{
    reach("MPI_Finalize");
    return PMPI_Finalize();
}

#include "engine/checkpoint/folder/lock.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A requeued job's predecessor may have died with its machine, and NFS frees that machine's locks
 * only when their lease ends, by default after 90 seconds. */
enum { PATIENCE_SECONDS = 5, REQUEUED_PATIENCE_SECONDS = 120, RETRY_MICROSECONDS = 50000 };

/* There are two locks. That on the folder needs no right to write, but a network file system
 * keeps it to one machine. They share the record lock on a file in it. */
struct folder_lock {
    int folder, file; /* or -1 */
    char path[PATH_MAX];
    int unsupported; /* why the file could not be locked, as an errno value */
};

static bool still_has_its_name(const folder_lock *lock)
{
    struct stat held, named;
    return fstat(lock->file, &held) == 0 && stat(lock->path, &named) == 0 &&
           held.st_ino == named.st_ino;
}

/* False if another process has it. */
static bool try_file(folder_lock *lock)
{
    lock->file = open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock->file < 0) {
        lock->unsupported = errno;
        return true;
    }
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int reason = fcntl(lock->file, F_SETLK, &whole) == 0 ? 0 : errno;
    /* A holder deletes the file as it leaves, and a lock on that file keeps no one out. */
    if (reason == EAGAIN || reason == EACCES || (!reason && !still_has_its_name(lock))) {
        close(lock->file);
        lock->file = -1;
        return false;
    }
    lock->unsupported = reason;
    return true;
}

static bool try_both(folder_lock *lock)
{
    if (lock->folder >= 0 && flock(lock->folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    return try_file(lock);
}

/* For the message of a job that finds the folder taken. */
static void sign(const folder_lock *lock)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (gethostname(host, HOST_NAME_MAX) == 0 && ftruncate(lock->file, 0) == 0)
        dprintf(lock->file, "process %ld on %s", (long)getpid(), host);
}

static status refuse(const folder_lock *lock, const char *folder)
{
    char *holder = NULL;
    bool is_signed = text_read(&holder, lock->path, 256) == OK && *holder;
    status st = fail(ERR_INPUT,
                     "%s: another job is using this folder%s%s%s; let it end, or choose another "
                     "run.output",
                     folder, is_signed ? " (" : "", is_signed ? holder : "", is_signed ? ")" : "");
    free(holder);
    return st;
}

static double patience_seconds(double most_seconds)
{
    const char *restarts = getenv("SLURM_RESTART_COUNT");
    bool is_requeued = restarts && strtol(restarts, NULL, 10) > 0;
    double seconds = is_requeued ? REQUEUED_PATIENCE_SECONDS : PATIENCE_SECONDS;
    return most_seconds > 0 && most_seconds < seconds ? most_seconds : seconds;
}

static status acquire(folder_lock *lock, const char *folder, double seconds)
{
    TRY(path_join(lock->path, folder, ".trainer.lock"));
    lock->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    double deadline = clock_seconds() + seconds;
    for (bool is_first = true; !try_both(lock); is_first = false) {
        if (clock_seconds() >= deadline)
            return refuse(lock, folder);
        if (is_first) {
            printf("%s is in use; waiting up to %s for it.\n", folder, text_duration(seconds).text);
            fflush(stdout);
        }
        usleep(RETRY_MICROSECONDS);
    }
    if (!lock->unsupported)
        sign(lock);
    else if (access(folder, W_OK) == 0)
        fprintf(stderr,
                "Warning  %s: cannot lock: %s; see that no job on another machine uses this "
                "folder\n",
                lock->path, strerror(lock->unsupported));
    return OK;
}

status folder_lock_take(folder_lock **out, const char *folder, double most_seconds)
{
    *out = NULL;
    folder_lock *lock = malloc(sizeof *lock);
    if (!lock)
        return fail_memory();
    *lock = (folder_lock){.folder = -1, .file = -1};
    status st = acquire(lock, folder, patience_seconds(most_seconds));
    if (st == OK)
        *out = lock;
    else
        folder_lock_release(lock);
    return st;
}

void folder_lock_release(folder_lock *lock)
{
    if (!lock)
        return;
    if (lock->file >= 0) {
        unlink(lock->path);
        close(lock->file);
    }
    if (lock->folder >= 0)
        close(lock->folder);
    free(lock);
}

#include "comm/ring/fifo.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

static fifo *map(int descriptor)
{
    void *memory =
        mmap(NULL, sizeof(fifo), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

fifo *fifo_create(fifo_ticket *ticket)
{
    int descriptor = memfd_create("trainer-sums", MFD_CLOEXEC);
    *ticket = (fifo_ticket){.process = getpid(), .descriptor = descriptor};
    struct stat info;
    /* Pages that are only promised could be refused later, with a signal. */
    if (descriptor >= 0 && fallocate(descriptor, 0, 0, sizeof(fifo)) == 0 &&
        fstat(descriptor, &info) == 0) {
        ticket->device = info.st_dev;
        ticket->inode = info.st_ino;
        fifo *f = map(descriptor);
        if (f)
            return f;
    }
    fifo_void_ticket(ticket);
    return NULL;
}

fifo *fifo_join(const fifo_ticket *ticket)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", (long)ticket->process,
             (long)ticket->descriptor);
    struct stat info;
    /* In another container the same number is some other process. */
    if (ticket->descriptor < 0 || stat(path, &info) != 0 || info.st_dev != ticket->device ||
        info.st_ino != ticket->inode)
        return NULL;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    fifo *f = map(descriptor);
    close(descriptor);
    return f;
}

void fifo_void_ticket(fifo_ticket *ticket)
{
    if (ticket->descriptor >= 0)
        close((int)ticket->descriptor);
    ticket->descriptor = -1;
}

void fifo_leave(fifo *f)
{
    if (f)
        munmap(f, sizeof *f);
}

/* The reader's cache holds the slot, and ordinary stores would first fetch each line from there.
 * With streaming stores, two ranks on an EPYC sum 1.7 MB in 0.21 ms and not 0.40. */
void fifo_write(fifo *f, const void *message, size_t size_bytes)
{
    char *slot = f->slots[f->written.value % MESSAGE_SLOTS];
    const char *from = message;
    size_t done = 0;
#ifdef __x86_64__
    for (; done + sizeof(__m128i) <= size_bytes; done += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(slot + done), _mm_loadu_si128((const __m128i *)(from + done)));
    _mm_sfence();
#endif
    memcpy(slot + done, from + done, size_bytes - done);
    fifo_count(&f->written);
}

void fifo_count(fifo_counter *counter)
{
    counter->value++;
    if (counter->has_sleeper)
        syscall(SYS_futex, &counter->value, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void fifo_sleep(fifo_counter *counter, uint32_t seen, long most_ns)
{
    const struct timespec limit = {.tv_nsec = most_ns};
    counter->has_sleeper = 1;
    syscall(SYS_futex, &counter->value, FUTEX_WAIT, seen, &limit, NULL, 0);
    counter->has_sleeper = 0;
}

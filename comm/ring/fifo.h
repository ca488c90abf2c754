/* A queue of messages from one process to another on its machine, in memory that both map. The
 * memory has no name, so it goes when they do, however they end. */
#ifndef COMM_RING_FIFO_H
#define COMM_RING_FIFO_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* A message is below the 64 KiB that Open MPI sends over TCP without asking the receiver first. */
enum { MESSAGE_BYTES = 60 << 10, MESSAGE_SLOTS = 16 };

typedef char message_slots[MESSAGE_SLOTS][MESSAGE_BYTES];

/* One process counts, and the other may sleep until it does. It wraps. */
typedef struct {
    alignas(64) _Atomic uint32_t value;
    _Atomic uint32_t has_sleeper;
} fifo_counter;

/* Message n is in slot n % MESSAGE_SLOTS. */
typedef struct {
    fifo_counter written, read;
    alignas(64) message_slots slots;
} fifo;

/* By which another process finds it. The descriptor is -1 if there is none. */
typedef struct {
    int64_t process, descriptor;
    uint64_t device, inode;
} fifo_ticket;

/* Both give NULL where the system refuses, as it does between containers. */
fifo *fifo_create(fifo_ticket *ticket);
fifo *fifo_join(const fifo_ticket *ticket);

/* For its creator, once nobody else will join. */
void fifo_void_ticket(fifo_ticket *ticket);
void fifo_leave(fifo *f);

/* Adds a message and counts it. Its slot must be free. */
void fifo_write(fifo *f, const void *message, size_t size_bytes);

void fifo_count(fifo_counter *counter);

/* Sleeps while the counter is at `seen`, for less than a second. It may return early. */
void fifo_sleep(fifo_counter *counter, uint32_t seen, long most_ns);

#endif

/* A rank's two links in a ring: messages come from the rank before it and go to the rank after it,
 * in order. A link within a machine is shared memory, and any other is MPI's. One thread at a time
 * makes the calls, and no other calls MPI meanwhile. */
#ifndef COMM_RING_LINKS_H
#define COMM_RING_LINKS_H

#include "comm/comm.h"
#include "comm/ring/fifo.h"

typedef struct ring_links ring_links;

/* Collective, for two ranks or more. Without `shares_memory`, all that this rank sends is MPI's. */
status links_create(ring_links **out, comm *ranks, bool shares_memory);
void links_destroy(ring_links *l);

/* Whether no link of the whole ring is MPI's. */
bool links_are_all_shared(const ring_links *l);

/* A patient wait sleeps at once, and leaves the core to a thread that computes. Otherwise it first
 * spins for a moment. This call alone may come from any thread at any time. */
void links_set_patient(ring_links *l, bool patient);

/* Waits for the next message, which stays until it is released. */
status links_receive(const void **message, ring_links *l);
status links_release(ring_links *l);

/* Sends a copy of up to MESSAGE_BYTES. It may wait while the next rank has MESSAGE_SLOTS messages
 * to release. */
status links_send(ring_links *l, const void *message, size_t size_bytes);

/* Waits until all that was sent will arrive without further calls. */
status links_flush(ring_links *l);

#endif

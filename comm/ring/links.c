#include "comm/ring/links.h"

#include "base/clock.h"
#include "comm/checked.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    SPIN_NS = 2000000,
    NAP_NS = 250000, /* MPI moves messages only while it is called, and wakes nobody */
    LONG_SLEEP_NS = 500000000,
};

/* It has either `shared`, or `slots` with their requests. */
typedef struct {
    int peer;
    uint32_t done; /* messages released or sent */
    fifo *shared;
    message_slots *slots;
    MPI_Request requests[MESSAGE_SLOTS];
} link_end;

struct ring_links {
    pulse *pulse;
    MPI_Comm group; /* MPI_COMM_NULL if all links are shared */
    _Atomic bool patient;
    link_end in, out;
};

typedef struct {
    int64_t host; /* its first rank */
    fifo_ticket ticket;
} rank_address;

static status post_receive(ring_links *l, uint32_t slot)
{
    link_end *in = &l->in;
    return CHECK_MPI(MPI_Irecv((*in->slots)[slot], MESSAGE_BYTES, MPI_BYTE, in->peer, 0, l->group,
                               &in->requests[slot]));
}

/* Each rank offers a queue to the one before it. `joined` tells which ranks took theirs. */
static status join_next(ring_links *l, rank_address *all, bool *joined, rank_address own,
                        comm *ranks, bool shares_memory)
{
    TRY(comm_node_broadcast(ranks, &own.host, sizeof own.host));
    TRY(comm_share(ranks, all, &own, sizeof own));
    if (shares_memory && all[l->out.peer].host == own.host)
        l->out.shared = fifo_join(&all[l->out.peer].ticket);
    return comm_share(ranks, joined, &(bool){l->out.shared != NULL}, sizeof(bool));
}

static status share_memory(bool *all_shared, ring_links *l, comm *ranks, bool shares_memory)
{
    size_t count = (size_t)comm_size(ranks);
    rank_address own = {.host = comm_rank(ranks)}, *all = calloc(count, sizeof *all);
    bool *joined = calloc(count, sizeof *joined);
    l->in.shared = fifo_create(&own.ticket);
    status st =
        all && joined ? join_next(l, all, joined, own, ranks, shares_memory) : fail_memory();
    fifo_void_ticket(&own.ticket);
    *all_shared = st == OK && !memchr(joined, false, count);
    if (st == OK && !joined[l->in.peer]) {
        fifo_leave(l->in.shared);
        l->in.shared = NULL;
    }
    free(all);
    free(joined);
    return st;
}

static status allocate_slots(link_end *end)
{
    if (end->shared)
        return OK;
    end->slots = malloc(sizeof *end->slots);
    return end->slots ? OK : fail_memory();
}

static status connect_ends(ring_links *l, comm *ranks, bool shares_memory)
{
    bool all_shared;
    TRY(share_memory(&all_shared, l, ranks, shares_memory));
    if (all_shared)
        return OK;
    pulse_call(l->pulse);
    status st = CHECK_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &l->group));
    pulse_call(l->pulse);
    TRY(st);
    TRY(allocate_slots(&l->in));
    TRY(allocate_slots(&l->out));
    for (uint32_t slot = 0; l->in.slots && slot < MESSAGE_SLOTS; slot++)
        TRY(post_receive(l, slot));
    return OK;
}

status links_create(ring_links **out, comm *ranks, bool shares_memory)
{
    *out = NULL;
    ring_links *l = calloc(1, sizeof *l);
    if (!l)
        return fail_memory();
    int rank = comm_rank(ranks), size = comm_size(ranks);
    l->pulse = comm_pulse(ranks);
    l->group = MPI_COMM_NULL;
    l->in.peer = (rank + size - 1) % size;
    l->out.peer = (rank + 1) % size;
    for (int slot = 0; slot < MESSAGE_SLOTS; slot++)
        l->in.requests[slot] = l->out.requests[slot] = MPI_REQUEST_NULL;
    status st = connect_ends(l, ranks, shares_memory);
    if (st == OK)
        *out = l;
    else
        links_destroy(l);
    return st;
}

void links_destroy(ring_links *l)
{
    if (!l)
        return;
    for (int slot = 0; slot < MESSAGE_SLOTS; slot++)
        if (l->in.requests[slot] != MPI_REQUEST_NULL) {
            MPI_Cancel(&l->in.requests[slot]);
            MPI_Request_free(&l->in.requests[slot]);
        }
    if (l->group != MPI_COMM_NULL)
        MPI_Comm_free(&l->group);
    fifo_leave(l->in.shared);
    fifo_leave(l->out.shared);
    free(l->in.slots);
    free(l->out.slots);
    free(l);
}

bool links_are_all_shared(const ring_links *l)
{
    return l->group == MPI_COMM_NULL;
}

void links_set_patient(ring_links *l, bool patient)
{
    l->patient = patient;
}

/* The end of a request, or else a counter's leaving a value. */
typedef struct {
    MPI_Request *request;
    fifo_counter *counter;
    uint32_t value;
} awaited;

static bool uses_mpi(const ring_links *l)
{
    return l->in.slots || l->out.slots;
}

static status has_come(int *out, const ring_links *l, const awaited *what)
{
    if (what->request)
        return CHECK_MPI(MPI_Test(what->request, out, MPI_STATUS_IGNORE));
    *out = what->counter->value != what->value;
    if (*out || !uses_mpi(l))
        return OK;
    /* Only to move the other link's messages, for which the ring may be waiting. */
    int found;
    return CHECK_MPI(MPI_Iprobe(l->in.peer, 1, l->group, &found, MPI_STATUS_IGNORE));
}

static void pass_time(const ring_links *l, const awaited *what, int64_t since_ns)
{
    if (!l->patient && clock_ns() - since_ns < SPIN_NS)
        sched_yield();
    else if (what->request)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    else
        fifo_sleep(what->counter, what->value, uses_mpi(l) ? NAP_NS : LONG_SLEEP_NS);
}

/* To the pulse this is one call of MPI's, however often it looks. */
static status await(const ring_links *l, awaited what)
{
    int64_t since_ns = clock_ns();
    int come;
    status st;
    pulse_call(l->pulse);
    while ((st = has_come(&come, l, &what)) == OK && !come)
        pass_time(l, &what, since_ns);
    pulse_call(l->pulse);
    return st;
}

status links_receive(const void **message, ring_links *l)
{
    link_end *in = &l->in;
    uint32_t slot = in->done % MESSAGE_SLOTS;
    *message = in->shared ? in->shared->slots[slot] : (*in->slots)[slot];
    return await(l, in->shared ? (awaited){.counter = &in->shared->written, .value = in->done}
                               : (awaited){.request = &in->requests[slot]});
}

status links_release(ring_links *l)
{
    uint32_t slot = l->in.done++ % MESSAGE_SLOTS;
    if (!l->in.shared)
        return post_receive(l, slot);
    fifo_count(&l->in.shared->read);
    return OK;
}

status links_send(ring_links *l, const void *message, size_t size_bytes)
{
    link_end *out = &l->out;
    uint32_t number = out->done++, slot = number % MESSAGE_SLOTS;
    if (out->shared) {
        TRY(await(l, (awaited){.counter = &out->shared->read, .value = number - MESSAGE_SLOTS}));
        fifo_write(out->shared, message, size_bytes);
        return OK;
    }
    TRY(await(l, (awaited){.request = &out->requests[slot]}));
    memcpy((*out->slots)[slot], message, size_bytes);
    return CHECK_MPI(MPI_Isend((*out->slots)[slot], (int)size_bytes, MPI_BYTE, out->peer, 0,
                               l->group, &out->requests[slot]));
}

status links_flush(ring_links *l)
{
    for (int slot = 0; l->out.slots && slot < MESSAGE_SLOTS; slot++)
        TRY(await(l, (awaited){.request = &l->out.requests[slot]}));
    return OK;
}

#include "comm/ring/ring.h"

#include "base/util.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* The chunks that a rank has under way. With fewer of them than slots, the ranks cannot all be
 * waiting for room. */
enum { WINDOW = MESSAGE_SLOTS / 2 };

static void add_f32(float *restrict values, const float *restrict received, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] += received[i];
}

/* Unsigned, since the sums of a step that has overflowed may wrap. */
static void add_i64(uint64_t *restrict values, const uint64_t *restrict received, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] += received[i];
}

/* To nearest, ties to even. A NaN's carry could make a number of it. */
static inline uint16_t to_bf16(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = isnan(value) ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1);
    return (uint16_t)(bits >> 16);
}

static inline float from_bf16(uint16_t half)
{
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void add_bf16(float *restrict values, const uint16_t *restrict received, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] += from_bf16(received[i]);
}

static void widen(float *restrict values, const uint16_t *restrict received, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = from_bf16(received[i]);
}

/* It leaves the values as the others get them. */
static status send_bf16(ring_links *links, float *values, int64_t count)
{
    uint16_t message[MESSAGE_BYTES / sizeof(uint16_t)];
    for (int64_t i = 0; i < count; i++) {
        message[i] = to_bf16(values[i]);
        values[i] = from_bf16(message[i]);
    }
    return links_send(links, message, (size_t)count * sizeof *message);
}

static size_t value_bytes(comm_type wire)
{
    return wire == COMM_I64 ? sizeof(int64_t) : sizeof(float);
}

/* A partial sum is added to the rank's own values, and a total replaces them. */
static status receive(ring_links *links, void *values, int64_t count, comm_type wire, bool is_total)
{
    const void *message;
    TRY(links_receive(&message, links));
    if (wire == COMM_BF16)
        (is_total ? widen : add_bf16)(values, message, count);
    else if (is_total)
        memcpy(values, message, (size_t)count * value_bytes(wire));
    else if (wire == COMM_I64)
        add_i64(values, message, count);
    else
        add_f32(values, message, count);
    return links_release(links);
}

/* The values are cut into rounds, each with one chunk for every rank to start. */
typedef struct {
    ring_links *links;
    comm_type wire;
    char *values;
    int64_t count, chunk_count, rounds;
    int rank, ranks;
} ring_job;

static int last_hop(const ring_job *j)
{
    return 2 * (j->ranks - 1);
}

/* Deals with the round's chunk that has come `hop` ranks so far. A chunk past the end is sent all
 * the same, empty, which keeps every rank's messages in step. */
static status relay(const ring_job *j, int64_t round, int hop)
{
    int starter = (j->rank + 2 * j->ranks - hop) % j->ranks;
    int64_t first = min_i64((round * j->ranks + starter) * j->chunk_count, j->count);
    int64_t count = min_i64(j->chunk_count, j->count - first);
    void *own = j->values + (size_t)first * value_bytes(j->wire);
    if (hop > 0)
        TRY(receive(j->links, own, count, j->wire, hop >= j->ranks));
    if (hop == last_hop(j))
        return OK;
    return j->wire == COMM_BF16 ? send_bf16(j->links, own, count)
                                : links_send(j->links, own, (size_t)count * value_bytes(j->wire));
}

/* Takes the started rounds from `first` on to their end. Each that ends starts another. */
static status finish_window(const ring_job *j, int64_t first)
{
    for (int hop = 1; hop <= last_hop(j); hop++)
        for (int64_t round = first; round < min_i64(first + WINDOW, j->rounds); round++) {
            TRY(relay(j, round, hop));
            if (hop == last_hop(j) && round + WINDOW < j->rounds)
                TRY(relay(j, round + WINDOW, 0));
        }
    return OK;
}

status ring_sum(ring_links *links, const comm *ranks, void *values, int64_t count, comm_type wire)
{
    assert(wire != COMM_F64 && comm_size(ranks) > 1);
    if (count == 0)
        return OK;
    ring_job j = {.links = links,
                  .wire = wire,
                  .values = values,
                  .count = count,
                  .rank = comm_rank(ranks),
                  .ranks = comm_size(ranks)};
    size_t wire_bytes = wire == COMM_BF16 ? sizeof(uint16_t) : value_bytes(wire);
    j.rounds = ceil_div(count, j.ranks * (int64_t)(MESSAGE_BYTES / wire_bytes));
    j.chunk_count = ceil_div(count, j.rounds * j.ranks);
    for (int64_t round = 0; round < min_i64(WINDOW, j.rounds); round++)
        TRY(relay(&j, round, 0));
    for (int64_t first = 0; first < j.rounds; first += WINDOW)
        TRY(finish_window(&j, first));
    return links_flush(links);
}

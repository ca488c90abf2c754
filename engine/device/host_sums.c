#include "engine/device/host_sums.h"

#include "comm/ring/ring.h"

#include <stdio.h>
#include <stdlib.h>

struct host_sums {
    const plan *plan;
    comm *ranks;
    ring_links *links;
    char *sums;
    bool overlaps;
    int next_bucket;
    status failure; /* after which the ring is out of step for good */
    char message[STATUS_MESSAGE_BYTES];
};

status host_sums_create(host_sums **out, const plan *p, comm *ranks, void *sums,
                        overlap_choice overlap)
{
    *out = NULL;
    ring_links *links;
    TRY(links_create(&links, ranks, true));
    host_sums *h = *out = malloc(sizeof *h);
    if (!h) {
        links_destroy(links);
        return fail_memory();
    }
    /* Within one machine a sum is all work for the cores, so there is no wait to hide. */
    bool wanted = overlap == OVERLAP_AUTO ? !links_are_all_shared(links) : overlap == OVERLAP_ON;
    *h = (host_sums){.plan = p,
                     .ranks = ranks,
                     .links = links,
                     .sums = sums,
                     .overlaps = wanted && p->buckets.reductions.count > 1};
    links_set_patient(links, h->overlaps);
    return OK;
}

void host_sums_destroy(host_sums *h)
{
    if (h)
        links_destroy(h->links);
    free(h);
}

bool host_sums_overlap(const host_sums *h)
{
    return h->overlaps;
}

static void move_fixed(int64_t *restrict to, int64_t *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        to[i] += from[i];
        from[i] = 0;
    }
}

static void merge_lanes(const plan *p, char *first, int64_t count)
{
    for (int lane = 1; lane < p->options.lanes; lane++) {
        assert(p->layout.sum_type == DTYPE_FIXED64);
        size_t distance = plan_lane_offset(p, lane) - plan_lane_offset(p, 0);
        move_fixed((int64_t *)first, (int64_t *)(first + distance), count);
    }
}

/* Gives the range's address, once it holds all that this rank adds. */
static void *collect(const host_sums *h, sum_range range)
{
    char *first = h->sums + (size_t)range.start * dtype_bytes(h->plan->layout.sum_type);
    if (h->overlaps)
        merge_lanes(h->plan, first, range.count);
    return first;
}

static comm_type sum_type(const plan *p)
{
    return p->layout.sum_type == DTYPE_FIXED64 ? COMM_I64 : COMM_F32;
}

static void add_gradients(host_sums *h, sum_range range)
{
    if (h->failure != OK)
        return;
    comm_type wire = h->plan->options.bf16_wire ? COMM_BF16 : sum_type(h->plan);
    h->failure = ring_sum(h->links, h->ranks, collect(h, range), range.count, wire);
    if (h->failure != OK)
        snprintf(h->message, sizeof h->message, "%s", status_message());
}

status host_sums_add_next(void *argument)
{
    host_sums *h = argument;
    add_gradients(h, h->plan->buckets.gradients[h->next_bucket++]);
    return OK;
}

status host_sums_add_rest(void *argument)
{
    host_sums *h = argument;
    const memory_layout *m = &h->plan->layout;
    int buckets = h->plan->buckets.reductions.count;
    if (buckets == 0)
        add_gradients(h, (sum_range){0, m->parameter_end});
    while (h->next_bucket < buckets)
        host_sums_add_next(h);
    h->next_bucket = 0;
    links_set_patient(h->links, h->overlaps);
    if (h->failure != OK)
        return fail(h->failure, "%s", h->message);
    /* What follows the gradients is short, and MPI's own sum takes fewer hops than a ring. */
    sum_range rest = {m->parameter_end, m->sum_count - m->parameter_end};
    return comm_sum(h->ranks, collect(h, rest), rest.count, sum_type(h->plan));
}

status host_sums_hurry(void *argument)
{
    links_set_patient(((host_sums *)argument)->links, false);
    return OK;
}

/* Buffers are placed one by one, each as low as those that it lives beside allow. No one order
 * suits every graph, so there are several tries. Each moves up the buffers that stuck out above the
 * peak of live bytes in the one before. */
#include "engine/compile/memory/planner.h"

#include "base/rng.h"

#include <stdbool.h>
#include <stdlib.h>

enum { TRIES_IN_ROUND = 10, MOST_ROUNDS = 40 };

typedef struct {
    lifetime life;
    int index;
    double urgency;
} item;

status planner_peak(size_t *out, const lifetime *buffers, int count)
{
    int64_t end = 0;
    for (int i = 0; i < count; i++)
        end = max_i64(end, buffers[i].last + 1);
    size_t *changes = calloc((size_t)end + 1, sizeof *changes), live = 0;
    if (!changes)
        return fail_memory();
    for (int i = 0; i < count; i++) {
        changes[buffers[i].first] += buffers[i].size_bytes;
        changes[buffers[i].last + 1] -= buffers[i].size_bytes;
    }
    *out = 0;
    for (int64_t time = 0; time < end; time++) {
        live += changes[time];
        *out = live > *out ? live : *out;
    }
    free(changes);
    return OK;
}

static int more_urgent_first(const void *left, const void *right)
{
    const item *a = left, *b = right;
    if (a->urgency != b->urgency)
        return a->urgency > b->urgency ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static size_t top_of(const lifetime *buffer)
{
    return buffer->offset + buffer->size_bytes;
}

/* `placed` is in order of offset. */
static size_t lowest_gap(const lifetime *buffer, const item *placed, int count)
{
    size_t free_from = 0;
    for (int i = 0; i < count && placed[i].life.offset < free_from + buffer->size_bytes; i++) {
        const lifetime *other = &placed[i].life;
        if (other->last >= buffer->first && other->first <= buffer->last &&
            top_of(other) > free_from)
            free_from = top_of(other);
    }
    return free_from;
}

static size_t pack_once(item *items, int count)
{
    qsort(items, (size_t)count, sizeof *items, more_urgent_first);
    size_t total_bytes = 0;
    /* The front of `items` becomes the placed ones. */
    for (int i = 0; i < count; i++) {
        item next = items[i];
        next.life.offset = lowest_gap(&next.life, items, i);
        total_bytes = top_of(&next.life) > total_bytes ? top_of(&next.life) : total_bytes;
        int place = i;
        for (; place > 0 && items[place - 1].life.offset > next.life.offset; place--)
            items[place] = items[place - 1];
        items[place] = next;
    }
    return total_bytes;
}

/* Large first suits a pass that keeps little, and long lives first stacks one as it unwinds. Later
 * rounds shake those orders, the same way every time. */
static void rank_items(item *items, int count, int round)
{
    for (item *it = items; it < items + count; it++) {
        it->urgency = round % 2 ? it->life.last - it->life.first + 1 : (double)it->life.size_bytes;
        if (round >= 2)
            it->urgency *= 0.2 + rng_uniform(rng_derive(0, (uint64_t)round), (uint32_t)it->index);
    }
}

status planner_pack(size_t *total_bytes, lifetime *buffers, int count)
{
    size_t peak;
    TRY(planner_peak(&peak, buffers, count));
    item *items = malloc(((size_t)count + 1) * sizeof *items);
    if (!items)
        return fail_memory();
    int used = 0;
    for (int i = 0; i < count; i++)
        if (buffers[i].size_bytes > 0)
            items[used++] = (item){.life = buffers[i], .index = i};

    /* A try takes used^2 steps, and all of them stay under about a second. */
    int64_t rounds = max_i64(min_i64(20000000 / ((int64_t)used * used + 1), MOST_ROUNDS), 2);
    size_t best = SIZE_MAX, enough = peak + peak / 200;
    for (int attempt = 0; best > enough && attempt < rounds * TRIES_IN_ROUND; attempt++) {
        if (attempt % TRIES_IN_ROUND == 0)
            rank_items(items, used, attempt / TRIES_IN_ROUND);
        size_t size_bytes = pack_once(items, used);
        for (item *it = items; it < items + used; it++) {
            if (size_bytes < best)
                buffers[it->index].offset = it->life.offset;
            if (top_of(&it->life) > peak)
                it->urgency *= 1.5;
        }
        best = size_bytes < best ? size_bytes : best;
    }
    *total_bytes = best;
    free(items);
    return OK;
}

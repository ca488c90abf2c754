#include "engine/compile/buckets.h"
#include "engine/compile/fusion/fusion.h"
#include "engine/compile/memory/place.h"

#include <stdlib.h>

enum { LONGEST_RUN = 32 };

typedef struct {
    const instruction *waiting[LONGEST_RUN];
    int count;
    size_t size_bytes;
} run;

static void flush(code *c, run *r)
{
    for (int i = 0; i < r->count; i++)
        code_append(c, r->waiting[i]);
    *r = (run){0};
}

/* What waits should add little to the memory, and should still be in a large card's L2 cache. */
static status find_room(size_t *out, const code *c)
{
    const int64_t least = 16 << 10, most = 8 << 20, share = 128;
    live_bytes live;
    TRY(code_measure(&live, c));
    *out = (size_t)min_i64(max_i64((int64_t)live.all / share, least), most);
    return OK;
}

static bool completes_bucket(const bucket_list *buckets, int done)
{
    for (int i = 0; i < buckets->reductions.count; i++)
        if (buckets->ready[i] == done)
            return true;
    return false;
}

static status gather(code *c, const bucket_list *buckets)
{
    size_t room_bytes;
    TRY(find_room(&room_bytes, c));
    int count;
    instruction *old = code_take(&count, c);
    run r = {0};
    for (const instruction *ins = old; ins < old + count; ins++) {
        if (r.count && (completes_bucket(buckets, (int)(ins - old)) || ins->kind == KERNEL_CLOCK ||
                        ins->origin.backward != r.waiting[0]->origin.backward))
            flush(c, &r);
        if (ins->kind != KERNEL_ACCUMULATE) {
            code_append(c, ins);
            continue;
        }
        r.waiting[r.count++] = ins;
        r.size_bytes += code_scratch_bytes(c, code_whole(c, ins->ids.in[0]));
        bool joined = ins + 1 < old + count && ins[1].kind == KERNEL_ACCUMULATE;
        if (r.count == LONGEST_RUN || (r.size_bytes > room_bytes && !joined))
            flush(c, &r);
    }
    flush(c, &r);
    free(old);
    return c->failure;
}

status code_gather_accumulates(code *c, const memory_layout *m, size_t bucket_bytes)
{
    bucket_list buckets = {0};
    status st = bucket_bytes ? buckets_make(&buckets, m, c, bucket_bytes) : OK;
    if (st == OK)
        st = gather(c, &buckets);
    buckets_release(&buckets);
    return st;
}

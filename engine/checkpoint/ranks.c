#include "engine/checkpoint/ranks.h"

#include "engine/checkpoint/digest.h"
#include "engine/config/compare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static status compare_settings(const char *own, const char *first, int rank, const config *cfg)
{
    while (*own && strcmp(own, first) == 0) {
        own += strlen(own) + 1;
        first += strlen(first) + 1;
    }
    if (!*own && !*first)
        return OK;
    const char *nothing = "no such section";
    return fail(ERR_INPUT,
                "%s: rank %d has %.300s, where rank 0 has %.300s; give every rank the same file, "
                "arguments and variables",
                cfg->path, rank, *own ? own : nothing, *first ? first : nothing);
}

/* The caller frees *out. */
static status hear_first_rank(char **out, comm *ranks, const char *own, size_t own_bytes)
{
    size_t size_bytes = own_bytes;
    TRY(comm_broadcast(ranks, &size_bytes, sizeof size_bytes));
    char *copy = *out = malloc(size_bytes);
    TRY(comm_agree(ranks, copy ? OK : fail_memory()));
    if (copy && comm_rank(ranks) == 0)
        memcpy(copy, own, size_bytes);
    return comm_broadcast(ranks, copy, (int)size_bytes);
}

status ranks_check_config(comm *ranks, const config *cfg)
{
    if (comm_size(ranks) == 1)
        return OK;
    char *own, *first = NULL;
    size_t own_bytes = 0;
    status st = comm_agree(ranks, config_list_shared(&own, &own_bytes, cfg));
    if (st == OK)
        st = hear_first_rank(&first, ranks, own, own_bytes);
    if (st == OK && first)
        st = comm_agree(ranks, compare_settings(own, first, comm_rank(ranks), cfg));
    free(first);
    free(own);
    return st;
}

static status compare_data(const data_digest *own, const data_digest *first, int rank,
                           const char *role, const char *place)
{
    static const char *const names[] = {[DIGEST_LABELS] = "labels",
                                        [DIGEST_NAMES] = "file or class names",
                                        [DIGEST_PIXELS] = "pixels"};
    const char *cure = "give every host the same copy of the data";
    if (own->parts[DIGEST_COUNT] != first->parts[DIGEST_COUNT])
        return fail(ERR_INPUT, "%s: rank %d has %s %s samples, and rank 0 has %s; %s", place, rank,
                    text_count((int64_t)own->parts[DIGEST_COUNT]).text, role,
                    text_count((int64_t)first->parts[DIGEST_COUNT]).text, cure);
    for (digest_part part = DIGEST_LABELS; part < DIGEST_PARTS; part++)
        if (own->parts[part] != first->parts[part])
            return fail(ERR_INPUT, "%s: rank %d has other %s in its %s set than rank 0; %s", place,
                        rank, names[part], role, cure);
    return OK;
}

static status check_set(const job *j, const dataset *set, const char *role, const char *path)
{
    data_digest own;
    TRY(comm_agree(j->ranks, digest_data(&own, set)));
    data_digest first = own;
    TRY(comm_broadcast(j->ranks, &first, sizeof first));
    const char *place = path ? path : j->cfg->path;
    return comm_agree(j->ranks, compare_data(&own, &first, comm_rank(j->ranks), role, place));
}

status ranks_check_data(const job *j)
{
    if (comm_size(j->ranks) == 1)
        return OK;
    const char *train = j->cfg->data.train, *val = j->cfg->data.val;
    TRY(check_set(j, j->train, "training", train));
    return check_set(j, j->val, "validation", val ? val : train);
}

status ranks_check_choices(const job *j)
{
    if (comm_size(j->ranks) == 1)
        return OK;
    const int64_t own[] = {j->batching.total_steps,
                           j->batching.global_batch,
                           j->batching.micro_batch,
                           j->batching.exact,
                           j->cfg->train.steps_per_execution,
                           j->plan->layout.sum_count,
                           (int64_t)j->plan->options.bucket_bytes,
                           j->device.is_gpu && j->cfg->run.capture};
    int64_t first[COUNT_OF(own)];
    memcpy(first, own, sizeof own);
    TRY(comm_broadcast(j->ranks, first, sizeof first));
    status st = OK;
    if (memcmp(first, own, sizeof own) != 0)
        st = fail(ERR_INPUT,
                  "%s: rank %d divides the work otherwise than rank 0; give every host the same "
                  "files, variables and build of trainer",
                  j->cfg->path, comm_rank(j->ranks));
    return comm_agree(j->ranks, st);
}

/* A rank whose state is not the most common one, and the first that has that; -1 if all agree. */
typedef struct {
    int odd, usual;
} disagreement;

static disagreement find_odd_rank(const uint64_t *digests, int count)
{
    disagreement found = {-1, 0};
    int most = 0;
    for (int rank = 0; rank < count && 2 * most <= count; rank++) {
        int alike = 0;
        for (int other = 0; other < count; other++)
            alike += digests[other] == digests[rank];
        found.usual = alike > most ? rank : found.usual;
        most = alike > most ? alike : most;
    }
    for (int rank = count - 1; rank >= 0; rank--)
        if (digests[rank] != digests[found.usual])
            found.odd = rank;
    return found;
}

static status compare_states(disagreement *out, const job *j, int sets)
{
    *out = (disagreement){-1, 0};
    int count = comm_size(j->ranks);
    if (count == 1)
        return OK;
    uint64_t own = 0, *all = calloc((size_t)count, sizeof *all);
    status st = comm_agree(j->ranks, all ? digest_state(&own, j, sets) : fail_memory());
    if (st == OK)
        st = comm_share(j->ranks, all, &own, sizeof own);
    if (st == OK && all)
        *out = find_odd_rank(all, count);
    free(all);
    return st;
}

status ranks_check_start(const job *j)
{
    disagreement found;
    int states = j->origin.is_checkpoint ? j->plan->layout.optimizer_state_count : 0;
    TRY(compare_states(&found, j, 1 + states));
    if (found.odd < 0)
        return OK;
    const char *cure = j->weights_path ? "give every host the same copy of this file"
                                       : "run the same build of trainer on every host";
    return comm_agree(j->ranks,
                      fail(ERR_INPUT, "%s: rank %d starts from other weights than rank %d; %s",
                           j->weights_path ? j->weights_path : j->cfg->path, found.odd, found.usual,
                           cure));
}

status ranks_check_weights(const job *j, int64_t step)
{
    disagreement found;
    TRY(compare_states(&found, j, 1));
    if (found.odd < 0)
        return OK;
    return comm_agree(j->ranks,
                      fail(ERR_RUNTIME,
                           "step %" PRId64 ": rank %d has other weights than rank %d, so this step "
                           "is not saved; suspect the memory or network of their hosts, or unlike "
                           "hardware or builds",
                           step, found.odd, found.usual));
}

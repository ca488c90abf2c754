#include "engine/run/caches.h"

#include "base/file.h"
#include "comm/machine/cgroup.h"
#include "data/cache/disk.h"
#include "data/cache/memory.h"
#include "data/footprint/sizes.h"
#include "engine/footprint/host.h"
#include "engine/report/terminal.h"
#include "engine/run/feed.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIB = 1 << 20, TEXT_BYTES = PATH_MAX + 512 };

typedef struct job_caches {
    memory_store *memory;
    disk_store *disk;
    sample_cache *sets[2]; /* training, validation */
    bool shared, warned;
    size_t floor_bytes;   /* of free memory, below which the memory cache stops */
    size_t checked_bytes; /* its size when free memory was last measured */
    char folder[PATH_MAX], description[TEXT_BYTES], warning[TEXT_BYTES];
} job_caches;

size_t caches_budget(node_memory memory, int node_ranks, size_t rank_bytes)
{
    double left = (double)memory.free_bytes - (double)node_ranks * (double)rank_bytes;
    /* Without a limit of its own, the job shares the machine with others that may grow. */
    double part = memory.confined ? 0.9 : 0.75;
    /* Each rank's page tables take 8 bytes for every 4 KiB that it maps. */
    return (size_t)(fmax(left, 0) * part / (1 + node_ranks / 512.0));
}

static size_t rank_need(const job *j)
{
    size_t need = host_bytes_without_cache(j).total;
    /* What CUDA takes is only an estimate until it has started. */
    if (j->device.is_gpu)
        need =
            (size_t)fmax((double)need, 1024 * kernel_number("/proc/self", "status", "VmRSS:", 0));
    else
        need += plan_measure(j->plan).total;
    /* For other libraries than the plan's, and for larger pictures than its survey met. */
    return need + (128 + 32 * (size_t)j->cfg->data.workers) * MIB;
}

static size_t node_budget(const job *j)
{
    return caches_budget(j->cores.memory, host_node_ranks(j), rank_need(j));
}

static int64_t sample_count(const job *j)
{
    return dataset_describe(j->train)->count + (j->val ? dataset_describe(j->val)->count : 0);
}

static size_t entries_bytes(const job *j, bool training, int64_t samples)
{
    image_request request = feed_request(j, training);
    size_t pixel_bytes = sizes_mean_pixel_bytes(training ? j->train : j->val, &request);
    return (size_t)samples * memory_store_entry_bytes(pixel_bytes);
}

size_t caches_bytes(const job *j)
{
    if (j->cfg->data.cache == CACHE_NONE || !dataset_describe(j->train)->has_files)
        return 0;
    if (j->cfg->data.cache == CACHE_DISK)
        return disk_cache_bytes(sample_count(j));
    const batching *b = &j->batching;
    int64_t met =
        b->total_steps < b->steps_per_epoch ? b->total_steps * b->global_batch : b->samples;
    size_t wanted = memory_store_index_bytes(sample_count(j)) + entries_bytes(j, true, met);
    if (j->val)
        wanted += entries_bytes(j, false, dataset_describe(j->val)->count);
    size_t budget = node_budget(j);
    return wanted < budget ? wanted : budget;
}

static void go_without(job_caches *c, const char *kind)
{
    snprintf(c->description, sizeof c->description, "none: %s", status_message());
    snprintf(c->warning, sizeof c->warning, "going on without a %s cache: %s", kind,
             status_message());
}

/* The node's first rank makes a store and the others join it, or else c->memory stays NULL on all
 * of them. Every rank makes the same calls, whatever it wants and whatever fails. */
static status share_store(job_caches *c, const job *j, bool wanted)
{
    uint64_t contents = 0;
    if (wanted)
        contents = cache_fingerprint(j->train, feed_request(j, true)) +
                   (j->val ? 3 * cache_fingerprint(j->val, feed_request(j, false)) : 0);
    struct {
        store_ticket ticket;
        uint64_t contents; /* 0 if there is no store */
    } offer = {0};
    if (wanted && comm_node_rank(j->ranks) == 0 &&
        memory_store_create(&c->memory, sample_count(j), node_budget(j)) == OK) {
        offer.ticket = memory_store_ticket(c->memory);
        offer.contents = contents;
    }
    TRY(comm_node_broadcast(j->ranks, &offer, sizeof offer));
    bool joined = c->memory || (offer.contents && offer.contents == contents &&
                                memory_store_join(&c->memory, offer.ticket) == OK);
    int32_t left_out = !joined;
    TRY(comm_node_sum(j->ranks, &left_out, 1));
    c->shared = !left_out;
    if (left_out) {
        memory_store_destroy(c->memory);
        c->memory = NULL;
    }
    return OK;
}

static void describe_memory(job_caches *c, const job *j)
{
    int ranks = comm_node_size(j->ranks);
    char sharing[128] = "";
    if (ranks > 1)
        snprintf(sharing, sizeof sharing,
                 c->shared ? ", shared by the node's %d ranks"
                           : " for each of the node's %d ranks, which cannot share one",
                 ranks);
    const node_memory *node = &j->cores.memory;
    snprintf(c->description, sizeof c->description, "memory, up to %s%s; %s %s, with %s free",
             text_bytes(memory_store_usage(c->memory).budget_bytes).text, sharing,
             node->confined ? "the job's limit is" : "the machine has",
             text_bytes(node->limit_bytes).text, text_bytes(node->free_bytes).text);
}

static status open_memory(job_caches *c, const job *j)
{
    size_t budget = node_budget(j), ranks = (size_t)comm_node_size(j->ranks);
    if (!c->memory && memory_store_create(&c->memory, sample_count(j), budget / ranks) != OK) {
        go_without(c, "memory");
        return OK;
    }
    c->floor_bytes = budget / 20;
    describe_memory(c, j);
    TRY(memory_cache_create(&c->sets[0], c->memory, 0));
    return memory_cache_create(&c->sets[1], c->memory, dataset_describe(j->train)->count);
}

static status choose_folder(char out[PATH_MAX], const char *configured)
{
    if (configured) {
        snprintf(out, PATH_MAX, "%s", configured);
        return OK;
    }
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (base && *base == '/')
        snprintf(out, PATH_MAX, "%s", base);
    else if (home && *home)
        snprintf(out, PATH_MAX, "%s/.cache", home);
    else
        return fail(ERR_INPUT, "HOME is not set; set data.cache_dir");
    TRY(folder_create(out));
    strncat(out, "/trainer", PATH_MAX - 1 - strlen(out));
    /* For this user alone. If it cannot be made, the store says so. */
    mkdir(out, 0700);
    return OK;
}

static status open_disk(job_caches *c, const job *j)
{
    size_t share = node_budget(j) / (size_t)comm_node_size(j->ranks);
    if (choose_folder(c->folder, j->cfg->data.cache_dir) != OK ||
        disk_store_create(&c->disk, c->folder, share) != OK) {
        go_without(c, "disk");
        return OK;
    }
    snprintf(c->description, sizeof c->description, "disk, in %s", c->folder);
    TRY(disk_cache_create(&c->sets[0], c->disk, j->train, feed_request(j, true)));
    return j->val ? disk_cache_create(&c->sets[1], c->disk, j->val, feed_request(j, false)) : OK;
}

status caches_open(job *j)
{
    job_caches *c = j->caches = calloc(1, sizeof *c);
    TRY(comm_agree(j->ranks, c ? OK : fail_memory()));
    assert(c);
    cache_kind kind = j->cfg->data.cache;
    if (kind != CACHE_NONE && !dataset_describe(j->train)->has_files) {
        strcpy(c->description, "none: this format has no image files to decode, so data.cache is "
                               "ignored");
        kind = CACHE_NONE;
    }
    TRY(share_store(c, j, kind == CACHE_MEMORY));
    status st = OK;
    if (kind != CACHE_NONE)
        st = kind == CACHE_MEMORY ? open_memory(c, j) : open_disk(c, j);
    return comm_agree(j->ranks, st);
}

void caches_close(job *j)
{
    if (!j || !j->caches)
        return;
    caches_watch(j);
    job_caches *c = j->caches;
    cache_destroy(c->sets[0]);
    cache_destroy(c->sets[1]);
    memory_store_destroy(c->memory);
    disk_store_destroy(c->disk);
    free(c);
    j->caches = NULL;
}

sample_cache *caches_get(const job *j, bool training)
{
    return j->caches ? j->caches->sets[!training] : NULL;
}

bool caches_are_full(const job *j)
{
    const job_caches *c = j->caches;
    return c && (*c->warning || (c->memory && memory_store_usage(c->memory).full) ||
                 (c->disk && disk_store_trouble(c->disk)));
}

/* The budget dates from the start, and another job may have filled its own cache since. */
static void watch_memory(job_caches *c)
{
    store_usage usage = memory_store_usage(c->memory);
    if (usage.used_bytes > c->checked_bytes + (size_t)32 * MIB) {
        c->checked_bytes = usage.used_bytes;
        if (memory_measure("").free_bytes < c->floor_bytes)
            memory_store_seal(c->memory);
    }
    if (usage.full)
        snprintf(c->warning, sizeof c->warning,
                 "%s is full at %s, with %s of %s images (%d%%); the others are decoded every "
                 "time. Give the job more memory, or set data.cache=disk",
                 c->shared ? "the memory cache" : "a rank's memory cache",
                 text_bytes(usage.used_bytes).text, text_count(usage.kept).text,
                 text_count(usage.samples).text, (int)(100 * usage.kept / usage.samples));
}

void caches_watch(const job *j)
{
    job_caches *c = j->caches;
    if (!c || c->warned)
        return;
    if (c->memory)
        watch_memory(c);
    if (c->disk && disk_store_trouble(c->disk))
        snprintf(c->warning, sizeof c->warning,
                 "%s: nothing more is added to this cache: %s. Images that it lacks are decoded "
                 "every time; data.cache_dir names another folder",
                 c->folder, disk_store_trouble(c->disk));
    c->warned = *c->warning;
    if (c->warned && comm_node_rank(j->ranks) == 0)
        fprintf(stderr, "%strainer: warning: %s\n",
                isatty(STDERR_FILENO) && terminal_columns() ? "\r\033[K" : "", c->warning);
}

const char *caches_describe(const job *j)
{
    return j->caches && *j->caches->description ? j->caches->description : NULL;
}

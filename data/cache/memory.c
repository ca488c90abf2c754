/* The store is a memfd. It has no name, so it goes when its last process does, however that ends,
 * and the size of /dev/shm does not bound it. Other ranks open it through /proc. */
#include "data/cache/memory.h"

#include "base/text.h"
#include "base/util.h"
#include "data/cache/kind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linux has had these since 5.14, and refuses them before that. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

_Static_assert(ATOMIC_LONG_LOCK_FREE == 2, "processes can share only lock-free atomics");

enum { ABSENT = 0, CLAIMED = 1, ENTRY_ALIGNMENT = 8 };

/* Entries follow it, each a stored_image and its pixels. */
typedef struct {
    int64_t samples;
    atomic_size_t used_bytes;
    atomic_long kept, full;
    atomic_size_t places[]; /* ABSENT, CLAIMED, or the offset of a finished entry */
} store_head;

struct memory_store {
    int descriptor;
    store_ticket ticket;
    store_head *head;
    size_t size_bytes, page_bytes;
    atomic_size_t mapped_bytes; /* see follow_others */
};

typedef struct {
    sample_cache kind;
    memory_store *store;
    int64_t first;
} memory_cache;

static status refused(const char *call)
{
    return fail(ERR_MEMORY, "%s: %s", call, strerror(errno));
}

static int advise(const memory_store *store, size_t begin, size_t end, int advice)
{
    begin -= begin % store->page_bytes;
    return madvise((uint8_t *)store->head + begin, end - begin, advice);
}

/* These calls report a shortage of memory, where a plain write would get SIGBUS. */
static bool obtain_pages(const memory_store *store, size_t begin, size_t end)
{
    if (advise(store, begin, end, MADV_POPULATE_WRITE) == 0)
        return true;
    return errno == EINVAL &&
           fallocate(store->descriptor, 0, (off_t)begin, (off_t)(end - begin)) == 0;
}

/* Takes over the descriptor. */
static status map_store(memory_store **out, int descriptor)
{
    memory_store *store = malloc(sizeof *store);
    struct stat info;
    void *head = MAP_FAILED;
    if (store && fstat(descriptor, &info) == 0)
        head = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (head == MAP_FAILED) {
        status st = refused("mmap");
        close(descriptor);
        free(store);
        return st;
    }
    *store = (memory_store){.descriptor = descriptor,
                            .ticket = {getpid(), descriptor, info.st_dev, info.st_ino},
                            .head = head,
                            .size_bytes = (size_t)info.st_size,
                            .page_bytes = (size_t)sysconf(_SC_PAGESIZE)};
    /* A core dump would fill in every page of the budget. */
    advise(store, 0, store->size_bytes, MADV_DONTDUMP);
    *out = store;
    return OK;
}

/* Under `ulimit -v`, most of the address space is left to the run. */
static size_t within_limits(size_t size_bytes)
{
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && size_bytes > space.rlim_cur / 4)
        size_bytes = space.rlim_cur / 4;
    return size_bytes < cache_file_limit() ? size_bytes : cache_file_limit();
}

size_t memory_store_index_bytes(int64_t samples)
{
    return sizeof(store_head) + (size_t)samples * sizeof(atomic_size_t);
}

size_t memory_store_entry_bytes(size_t pixel_bytes)
{
    return align_up(sizeof(stored_image) + pixel_bytes, ENTRY_ALIGNMENT);
}

status memory_store_create(memory_store **out, int64_t samples, size_t budget_bytes)
{
    *out = NULL;
    size_t head_bytes = memory_store_index_bytes(samples);
    budget_bytes = within_limits(budget_bytes);
    if (budget_bytes < head_bytes + CACHE_SLACK_BYTES)
        return fail(ERR_MEMORY, "the run leaves it only %s", text_bytes(budget_bytes).text);
    int descriptor = memfd_create("trainer-cache", MFD_CLOEXEC);
    if (descriptor < 0)
        return refused("memfd_create");
    if (ftruncate(descriptor, (off_t)budget_bytes) != 0) {
        status st = refused("ftruncate");
        close(descriptor);
        return st;
    }
    memory_store *store;
    TRY(map_store(&store, descriptor));
    if (!obtain_pages(store, 0, head_bytes)) {
        status st = refused("its index");
        memory_store_destroy(store);
        return st;
    }
    store->head->samples = samples;
    store->head->used_bytes = head_bytes;
    *out = store;
    return OK;
}

status memory_store_join(memory_store **out, store_ticket ticket)
{
    *out = NULL;
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", (long)ticket.process, (long)ticket.descriptor);
    struct stat info;
    if (stat(path, &info) != 0)
        return refused(path);
    /* In another container the same number is some other process. */
    if (info.st_dev != ticket.device || info.st_ino != ticket.inode)
        return fail(ERR_RUNTIME, "%s is another process's", path);
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    return descriptor < 0 ? refused(path) : map_store(out, descriptor);
}

void memory_store_destroy(memory_store *store)
{
    if (!store)
        return;
    munmap(store->head, store->size_bytes);
    close(store->descriptor);
    free(store);
}

void memory_store_seal(memory_store *store)
{
    store->head->full = true;
}

store_ticket memory_store_ticket(const memory_store *store)
{
    return store->ticket;
}

store_usage memory_store_usage(const memory_store *store)
{
    store_head *head = store->head;
    return (store_usage){store->size_bytes, head->used_bytes, head->samples, head->kept,
                         head->full != 0};
}

/* Maps what other ranks have added, in bulk. Left to page faults, that would slow later epochs,
 * and this rank's resident size would creep up through all of them. */
static void follow_others(memory_store *store)
{
    size_t mapped = store->mapped_bytes, used = store->head->used_bytes;
    if (mapped < used && atomic_compare_exchange_strong(&store->mapped_bytes, &mapped, used))
        advise(store, mapped, used, MADV_POPULATE_READ);
}

static bool find(decoded_image *out, cache_visit *visit)
{
    const memory_cache *cache = (const memory_cache *)visit->cache;
    store_head *head = cache->store->head;
    follow_others(cache->store);
    size_t place = head->places[cache->first + visit->index];
    visit->wanted = place == ABSENT && !head->full;
    if (place <= CLAIMED)
        return false;
    const stored_image *stored = (const stored_image *)((const uint8_t *)head + place);
    *out = stored_with(stored, (const uint8_t *)(stored + 1));
    return true;
}

/* The offset of new room, or 0. */
static size_t take_room(memory_store *store, size_t size_bytes)
{
    size_t begin = store->head->used_bytes;
    do {
        if (size_bytes + CACHE_SLACK_BYTES > store->size_bytes - begin)
            return 0;
    } while (!atomic_compare_exchange_weak(&store->head->used_bytes, &begin, begin + size_bytes));
    return obtain_pages(store, begin, begin + size_bytes + CACHE_SLACK_BYTES) ? begin : 0;
}

static void keep(const cache_visit *visit, const decoded_image *whole)
{
    const memory_cache *cache = (const memory_cache *)visit->cache;
    store_head *head = cache->store->head;
    atomic_size_t *place = &head->places[cache->first + visit->index];
    if (!atomic_compare_exchange_strong(place, &(size_t){ABSENT}, CLAIMED))
        return;
    size_t pixel_bytes = image_bytes(whole->picture.shape);
    size_t begin = take_room(cache->store, memory_store_entry_bytes(pixel_bytes));
    if (!begin) {
        memory_store_seal(cache->store);
        return;
    }
    stored_image *stored = (stored_image *)((uint8_t *)head + begin);
    *stored = stored_from(whole);
    memcpy(stored + 1, whole->picture.pixels, pixel_bytes);
    head->kept++;
    *place = begin;
}

status memory_cache_create(sample_cache **out, memory_store *store, int64_t first)
{
    *out = NULL;
    memory_cache *cache = malloc(sizeof *cache);
    if (!cache)
        return fail_memory();
    *cache = (memory_cache){{.find = find, .keep = keep}, store, first};
    *out = &cache->kind;
    return OK;
}

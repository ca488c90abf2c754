/* The memory cache: a store that a node's ranks fill together, without locks. Nothing is evicted:
 * under a full shuffle every sample is as likely to come next, so no choice beats the first. */
#ifndef DATA_CACHE_MEMORY_H
#define DATA_CACHE_MEMORY_H

#include "data/cache/cache.h"

typedef struct memory_store memory_store;

/* Plain bytes with which another process of this machine joins a store. */
typedef struct {
    int64_t process, descriptor;
    uint64_t device, inode;
} store_ticket;

typedef struct {
    size_t budget_bytes, used_bytes;
    int64_t samples, kept;
    bool full;
} store_usage;

/* A store takes its index, and an entry for each sample that it keeps. */
size_t memory_store_index_bytes(int64_t samples);
size_t memory_store_entry_bytes(size_t pixel_bytes);

/* Pages are taken as it fills. The budget includes the index, and may be cut to what `ulimit`
 * allows. */
status memory_store_create(memory_store **out, int64_t samples, size_t budget_bytes);
status memory_store_join(memory_store **out, store_ticket ticket);
void memory_store_destroy(memory_store *store);

/* Makes it full, for every process. */
void memory_store_seal(memory_store *store);

store_ticket memory_store_ticket(const memory_store *store);
store_usage memory_store_usage(const memory_store *store);

/* For a set whose sample 0 is the store's sample `first`. It borrows the store. */
status memory_cache_create(sample_cache **out, memory_store *store, int64_t first);

#endif

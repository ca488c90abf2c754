/* The disk cache: a file for each image, renamed into place when whole, and mapped only while it is
 * used. It takes no locks, so any number of jobs and machines may share a folder. */
#ifndef DATA_CACHE_DISK_H
#define DATA_CACHE_DISK_H

#include "data/cache/cache.h"

typedef struct disk_store disk_store;

/* A folder that cannot be written is no failure: what it holds is still used. If it is a tmpfs,
 * whose files count as the job's memory, no more than `memory_bytes` are added. */
status disk_store_create(disk_store **out, const char *folder, size_t memory_bytes);
void disk_store_destroy(disk_store *store);

/* Why it takes no more entries, or NULL while it does. */
const char *disk_store_trouble(const disk_store *store);

/* It borrows the store and the set. */
status disk_cache_create(sample_cache **out, disk_store *store, const dataset *set,
                         image_request request);

/* The memory that one set's cache holds. */
size_t disk_cache_bytes(int64_t samples);

#endif

/* Many workers on one cache. The set is so small that they meet on the same samples. */
#include "base/file.h"
#include "base/hash.h"
#include "data/cache/disk.h"
#include "data/cache/memory.h"
#include "tests/data/fixtures.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILES = 6, EPOCHS = 12, SIDE = 24, WORKERS = 4 };

static const image_shape shape = {3, SIDE, SIDE};

/* The last file is damaged, and is skipped. */
static dataset *open_set(void)
{
    assert_ok(folder_create("set/a"));
    for (int i = 0; i < FILES - 1; i++) {
        char path[32];
        snprintf(path, sizeof path, "set/a/%d.%s", i, i % 2 ? "jpg" : "png");
        image picture = noise_image(shape, (uint64_t)i);
        assert_ok(i % 2 ? image_write_jpeg(path, &picture, 90) : image_write_png(path, &picture));
        image_release(&picture);
    }
    write_text("set/b/damaged.png", "\x89PNG\r\n\x1a\n");
    dataset *set, *none;
    assert_ok(dataset_open(&set, &none, &(dataset_options){FORMAT_FOLDER, "set", .shape = shape}));
    return set;
}

/* A digest of all the passes. */
static uint64_t load(int64_t *hits, const dataset *set, sample_cache *cache, int workers)
{
    loader_rig rig = {.epochs = EPOCHS,
                      .options = {.capacity = 2,
                                  .workers = workers,
                                  .slots = 2 * workers,
                                  .shuffle = true,
                                  .training = true,
                                  .augment = &(augment_options){.flip = 0.5},
                                  .cache = cache,
                                  .bad_samples = BAD_SAMPLES_SKIP}};
    rig_start(&rig, set);
    uint64_t digest = 0;
    for (loader_slot *slot; (slot = rig_next(&rig)); loader_release(slot)) {
        digest = hash_bytes(digest, slot->block, rig.options.slot_bytes);
        require(loader_measure(rig.input).bad <= 1);
    }
    *hits = loader_measure(rig.input).cache_hits;
    rig_stop(&rig);
    return digest;
}

/* Returns how many samples came from the cache, which it destroys. */
static int64_t compare_with_one_worker(const dataset *set, sample_cache *cache)
{
    int64_t hits;
    uint64_t expected = load(&hits, set, NULL, 1);
    require(load(&hits, set, cache, WORKERS) == expected);
    require(load(&hits, set, cache, WORKERS) == expected);
    cache_destroy(cache);
    return hits;
}

static void workers_fill_the_memory_cache_together(void **state)
{
    (void)state;
    dataset *set = open_set();
    size_t entry_bytes = memory_store_entry_bytes(image_bytes(shape));
    const int rooms[] = {FILES, 2};
    for (size_t i = 0; i < COUNT_OF(rooms); i++) {
        memory_store *store;
        sample_cache *cache;
        size_t budget_bytes = memory_store_index_bytes(FILES) + rooms[i] * entry_bytes;
        assert_ok(memory_store_create(&store, FILES, budget_bytes + CACHE_SLACK_BYTES));
        assert_ok(memory_cache_create(&cache, store, 0));
        int64_t hits = compare_with_one_worker(set, cache);
        store_usage usage = memory_store_usage(store);
        require(usage.kept == min_i64(rooms[i], FILES - 1) && usage.full == (rooms[i] < FILES));
        require(hits >= usage.kept * EPOCHS);
        memory_store_destroy(store);
    }
    dataset_destroy(set);
}

static void workers_fill_the_disk_cache_together(void **state)
{
    (void)state;
    dataset *set = open_set();
    /* The cache leaves out files whose times have not settled. */
    struct stat info;
    require(stat(".", &info) == 0);
    usleep(info.st_ctim.tv_nsec ? 30000 : 2100000);
    for (int broken = 0; broken < 2; broken++) {
        disk_store *store;
        sample_cache *cache;
        assert_ok(disk_store_create(&store, "cache", SIZE_MAX));
        assert_ok(disk_cache_create(&cache, store, set, loader_request(set, &(loader_options){0})));
        if (broken) {
            require(rename("cache", "elsewhere") == 0);
            write_text("cache", "is no folder");
        }
        assert_int_equal(compare_with_one_worker(set, cache), broken ? 0 : FILES * EPOCHS);
        require((disk_store_trouble(store) != NULL) == broken);
        disk_store_destroy(store);
    }
    dataset_destroy(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(workers_fill_the_memory_cache_together),
        scratch_test(workers_fill_the_disk_cache_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

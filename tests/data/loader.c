#include "tests/data/fixtures.h"

#include "base/util.h"
#include "data/formats/format.h"
#include "data/loading/sampler.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static dataset *open_train(dataset_options options)
{
    dataset *train, *val;
    assert_ok(dataset_open(&train, &val, &options));
    return train;
}

static dataset *open_synthetic(int64_t count)
{
    return open_train((dataset_options){.format = FORMAT_SYNTHETIC, .limit = count});
}

static void assert_slot_holds_its_samples(const loader_rig *rig, const loader_slot *slot)
{
    int64_t count = dataset_describe(rig->set)->count;
    for (int i = 0; i < slot->request.count; i++) {
        int64_t index = slot->request.first + i;
        if (rig->options.shuffle)
            index = sampler_index(rig->options.seed, slot->request.epoch, count, index);
        image view;
        assert_ok(dataset_read(&view, NULL, rig->set, index));
        require(memcmp(rig_pixels(rig, slot, i), view.pixels, rig->sample_bytes) == 0);
        assert_int_equal(*(const int32_t *)rig_targets(rig, slot, i),
                         dataset_label(rig->set, index));
        require(slot->placements[i].width == 32 && slot->placements[i].scale_y == 1);
    }
}

static void passes_arrive_in_order_with_any_workers_and_slots(void **state)
{
    (void)state;
    dataset *set = open_synthetic(103);
    for (int k = 0; k < 12; k++) {
        loader_rig rig = {.epochs = 3,
                          .options = {.capacity = k < 6 ? 3 : 50,
                                      .workers = 1 + k % 3 * 2,
                                      .slots = k % 2 ? 4 : 1,
                                      .shuffle = k % 4 < 2,
                                      .seed = 9}};
        rig_start(&rig, set);
        int64_t samples = 0;
        for (loader_slot *slot; (slot = rig_next(&rig)); loader_release(slot)) {
            assert_int_equal(slot->request.epoch * 103 + slot->request.first, samples);
            assert_slot_holds_its_samples(&rig, slot);
            samples += slot->request.count;
        }
        assert_int_equal(samples, 3 * 103);
        require(!rig_next(&rig));
        rig_stop(&rig);
    }
    dataset_destroy(set);
}

static void a_short_pass_touches_nothing_else(void **state)
{
    (void)state;
    dataset *set = open_synthetic(3);
    loader_rig rig = {.epochs = 1, .options = {.capacity = 5, .workers = 2, .slots = 1}};
    rig_start(&rig, set);
    loader_slot *slot = rig_next(&rig);
    require(slot);
    assert_slot_holds_its_samples(&rig, slot);
    memset(slot->block + rig.options.pixels_offset, RIG_UNTOUCHED, 3 * rig.sample_bytes);
    memset(slot->block + rig.options.targets_offset, RIG_UNTOUCHED, 3 * rig.target_bytes);
    for (size_t i = 0; i < rig.options.slot_bytes; i++)
        assert_int_equal(slot->block[i], RIG_UNTOUCHED);
    require(!rig_next(&rig)); /* with the only slot still held */
    rig_stop(&rig);
    dataset_destroy(set);
}

static void it_stops_at_any_time(void **state)
{
    (void)state;
    dataset *set = open_synthetic(500);
    loader_rig idle = {.epochs = 0, .options = {.capacity = 5, .workers = 2, .slots = 2}};
    rig_start(&idle, set);
    require(!rig_next(&idle) && !rig_next(&idle));
    rig_stop(&idle);
    for (int k = 0; k < 40; k++) {
        loader_rig rig = {.epochs = 1000, .options = {.capacity = 40, .workers = 3, .slots = 3}};
        rig_start(&rig, set);
        for (int held = 0; held < k % 4; held++)
            require(rig_next(&rig));
        rig_stop(&rig);
        assert_in_range(rig.passes_made, 1, 3 + 1);
    }
    loader_destroy(NULL);
    dataset_destroy(set);
}

static void *release_slot(void *slot)
{
    loader_release(slot);
    return NULL;
}

static void slots_come_back_in_any_order_from_any_thread(void **state)
{
    (void)state;
    dataset *set = open_synthetic(200);
    loader_rig rig = {.epochs = 1, .options = {.capacity = 4, .workers = 2, .slots = 2}};
    rig_start(&rig, set);
    loader_slot *kept = rig_next(&rig), *slot = rig_next(&rig);
    require(kept);
    int passes = 1;
    for (; slot; passes++) {
        assert_slot_holds_its_samples(&rig, slot);
        pthread_t thread;
        require(pthread_create(&thread, NULL, release_slot, slot) == 0);
        slot = rig_next(&rig);
        require(pthread_join(thread, NULL) == 0);
    }
    require(passes == 50 && kept->request.first == 0);
    assert_slot_holds_its_samples(&rig, kept);
    rig_stop(&rig);
    dataset_destroy(set);
}

static dataset *open_copies(int count, image_shape frame, const char *labels)
{
    for (int i = 0; i < count; i++) {
        char stem[16];
        snprintf(stem, sizeof stem, "%02d", i);
        write_frame("images", "labels", stem, frame, labels);
    }
    dataset_options options = car_options(".");
    options.shape = (image_shape){3, 96, 128};
    return open_train(options);
}

enum { COPIES = 16, EPOCHS = 2, CROPS = COPIES * EPOCHS };

/* A checksum of each sample's pixels and maps, by epoch and position. */
static void collect_crops(uLong sums[CROPS], const dataset *set, int ranks, int workers,
                          int capacity, uint64_t seed)
{
    const augment_options crop = {.crop_probability = 1, .shift = 64, .shift_y = 64};
    for (int rank = 0; rank < ranks; rank++) {
        loader_rig rig = {.epochs = EPOCHS,
                          .rank = rank,
                          .ranks = ranks,
                          .options = {.capacity = capacity,
                                      .workers = workers,
                                      .slots = 3,
                                      .shuffle = true,
                                      .training = true,
                                      .seed = seed,
                                      .augment = &crop}};
        rig_start(&rig, set);
        for (loader_slot *slot; (slot = rig_next(&rig)); loader_release(slot))
            for (int i = 0; i < slot->request.count; i++)
                sums[slot->request.epoch * COPIES + slot->request.first + i] =
                    crc32_z(crc32_z(0, rig_pixels(&rig, slot, i), rig.sample_bytes),
                            rig_targets(&rig, slot, i), rig.target_bytes);
        rig_stop(&rig);
    }
}

static void crops_vary_by_sample_and_epoch_but_not_by_rank_or_thread(void **state)
{
    (void)state;
    dataset *set = open_copies(COPIES, (image_shape){3, 90, 120}, LABEL("Car", "40 30 80 60"));
    uLong two_ranks[CROPS] = {0}, one_rank[CROPS] = {0}, three_ranks[CROPS] = {0};
    uLong other_seed[CROPS] = {0};
    collect_crops(two_ranks, set, 2, 4, 2, 1);
    collect_crops(one_rank, set, 1, 1, 5, 1);
    collect_crops(three_ranks, set, 3, 2, 1, 1);
    collect_crops(other_seed, set, 2, 4, 2, 2);
    assert_memory_equal(two_ranks, one_rank, sizeof one_rank);
    assert_memory_equal(two_ranks, three_ranks, sizeof one_rank);
    int repeats = 0;
    for (int i = 0; i < CROPS; i++) {
        repeats += two_ranks[i] == other_seed[i];
        for (int j = 0; j < i; j++)
            repeats += two_ranks[i] == two_ranks[j];
    }
    assert_in_range(repeats, 0, 2); /* 528 pairs among 65 x 65 offsets: 0.13 by chance */
    dataset_destroy(set);
}

/* The left edge of every cell's box is one of the two. Returns the cells of the second. */
static int count_cells(const float *maps, float left, float other_left)
{
    int cells[2] = {0};
    for (int i = 0; i < 6 * 8; i++, maps += TARGET_COVERAGE + 1) {
        if (maps[TARGET_COVERAGE] == 0)
            continue;
        float edge = maps[TARGET_BOX] + (float)(i % 8 * 16);
        require(edge == left || edge == other_left);
        cells[edge == other_left]++;
    }
    require(cells[0] > 0);
    return cells[1];
}

static void maps_hold_only_the_trained_class_where_the_frame_went(void **state)
{
    (void)state;
    dataset *set = open_copies(1, (image_shape){3, 160, 256},
                               LABEL("car", "20 20 80 60") LABEL("Car", "200 100 224 150")
                                   LABEL("DontCare", "100 20 180 60") LABEL("Van", "8 90 90 150"));
    const augment_options mirror = {.flip = 1};
    for (int training = 0; training <= 1; training++) {
        loader_rig rig = {.epochs = 1,
                          .options = {.capacity = 1,
                                      .workers = 1,
                                      .slots = 1,
                                      .training = training,
                                      .augment = training ? &mirror : NULL,
                                      .targets.val_min_box = 25}};
        rig_start(&rig, set);
        loader_slot *slot = rig_next(&rig);
        require(slot);
        assert_memory_equal(slot->placements, (&(image_placement){256, 160, 0.5F, 0.5F}),
                            sizeof(image_placement));
        /* The second car is 24 wide in the original, and the first 20 high in the input. */
        if (training)
            require(count_cells(rig_targets(&rig, slot, 0), 127 - 40, 127 - 112) > 0);
        else
            require(count_cells(rig_targets(&rig, slot, 0), 10, 100) == 0);
        rig_stop(&rig);
    }
    dataset_destroy(set);
}

static void the_first_bad_sample_fails_its_pass_and_all_later_ones(void **state)
{
    (void)state;
    dataset *set = open_copies(12, (image_shape){3, 20, 20}, LABEL("Car", "1 1 9 9"));
    require(truncate("images/07.png", 600) == 0 && truncate("images/08.png", 0) == 0);
    require(unlink("images/10.png") == 0);
    for (int k = 0; k < 20; k++) {
        loader_rig rig = {.epochs = 2,
                          .options = {.capacity = 3, .workers = 4, .slots = 1 + k % 5}};
        rig_start(&rig, set);
        loader_release(rig_next(&rig));
        loader_release(rig_next(&rig));
        for (int call = 0; call < 2; call++) {
            loader_slot *slot;
            assert_error(loader_next(&slot, rig.input), ERR_INPUT, "images/07.png: damaged");
            require(!slot);
        }
        rig_stop(&rig);
    }
    dataset_destroy(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_arrive_in_order_with_any_workers_and_slots),
        cmocka_unit_test(a_short_pass_touches_nothing_else),
        cmocka_unit_test(it_stops_at_any_time),
        cmocka_unit_test(slots_come_back_in_any_order_from_any_thread),
        scratch_test(crops_vary_by_sample_and_epoch_but_not_by_rank_or_thread),
        scratch_test(maps_hold_only_the_trained_class_where_the_frame_went),
        scratch_test(the_first_bad_sample_fails_its_pass_and_all_later_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

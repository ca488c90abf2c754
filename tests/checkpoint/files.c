/* Which checkpoints are sound, which is chosen, and which are kept. */
#include "tests/checkpoint/samples.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_damaged(int64_t step)
{
    checkpoint_facts facts;
    assert_ok(checkpoint_examine(&facts, FOLDER, step));
    return facts.damaged;
}

static void every_flipped_bit_and_every_cut_is_damage(void **state)
{
    (void)state;
    sample_store((sample){.step = 7, .values = {1, 2, 3}});
    int file = open(sample_path(7), O_RDWR | O_CLOEXEC);
    require(file >= 0);
    uint8_t bytes[512];
    ssize_t size = read(file, bytes, sizeof bytes);
    require(size > 100 && size < (ssize_t)sizeof bytes);
    for (ssize_t at = 0; at < size; at++) {
        /* 3 turns format 2 into format 1. */
        for (const uint8_t *mask = (const uint8_t[]){1, 2, 3, 4, 8, 16, 32, 64, 128, 0};; mask++) {
            require(pwrite(file, &(uint8_t){bytes[at] ^ *mask}, 1, at) == 1);
            if (is_damaged(7) != (*mask != 0))
                fail_test("byte %zd with mask %d", at, *mask);
            if (!*mask)
                break;
        }
    }
    for (ssize_t length = size + 1; length >= 0; length--) {
        require(ftruncate(file, length) == 0);
        assert_int_equal(is_damaged(7), length != size);
    }
    close(file);
}

static void other_faults_are_not_damage(void **state)
{
    (void)state;
    int64_t step;
    checkpoint_facts facts;
    sample_store((sample){.step = 1});
    sample_store((sample){.step = 2, .format = "3"});
    assert_error(checkpoint_choose(&step, &facts, FOLDER, stderr), ERR_INPUT, "newer trainer");
    sample_store((sample){.step = 3});
    require(rename(sample_path(3), FOLDER "/step-00000004.safetensors") == 0);
    assert_error(checkpoint_choose(&step, &facts, FOLDER, stderr), ERR_INPUT, "not this run's");
    /* Reading this file at its start is an I/O error, for root too. */
    require(symlink("/proc/self/mem", sample_path(5)) == 0);
    assert_error(checkpoint_choose(&step, &facts, FOLDER, stderr), ERR_INPUT,
                 "05.safetensors: cannot read: Input/output error\nIt may be sound");
    require(mkfifo(sample_path(6), 0600) == 0);
    assert_error(checkpoint_choose(&step, &facts, FOLDER, stderr), ERR_INPUT, "not a file");
}

static void a_second_damaged_file_leaves_the_first(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        sample_store((sample){.step = 1});
        assert_ok(checkpoint_mark_damaged(FOLDER, 1));
    }
    assert_true(path_exists(FOLDER "/step-00000001.safetensors.damaged"));
    assert_true(path_exists(FOLDER "/step-00000001.safetensors.2.damaged"));
    assert_string_equal(steps_on_disk().text, "");
}

/* A letter for each step from 1: routine, best, final, damaged, old format, newer format. */
static void store_all(const char *letters)
{
    for (int i = 0; letters[i]; i++) {
        char c = letters[i];
        checkpoint_kind kind = c == 'b' ? CHECKPOINT_BEST : CHECKPOINT_ROUTINE;
        const char *format = c == 'o' ? "1" : c == 'n' ? "3" : NULL;
        sample_store((sample){i + 1, c == 'f' ? CHECKPOINT_FINAL : kind, format, {0}});
        if (c == 'd')
            sample_damage(i + 1);
    }
}

static shelf make_shelf(int64_t keep)
{
    shelf s = {.folder = FOLDER, .best_link = BEST_LINK, .keep = keep, .warnings = tmpfile()};
    require(s.warnings);
    return s;
}

/* Whether it warned. */
static bool close_shelf(shelf *s)
{
    bool warned = ftell(s->warnings) > 0;
    fclose(s->warnings);
    shelf_release(s);
    return warned;
}

static void what_is_kept(void **state)
{
    (void)state;
    static const struct {
        const char *letters;
        int64_t keep;
        shelf_favourites favourites;
        const char *kept;
    } cases[] = {
        {"rrrrr", 3, {0, 0}, "3 4 5"},
        {"rbrbr", 0, {2, 0}, "1 2 3 4 5"},
        {"rrrrf", 3, {0, 0}, "2 3 4 5"},
        {"rrrrr", 2, {1, 0}, "1 4 5"},
        {"rbrbrf", 3, {4, 0}, "1 3 4 5 6"},
        {"rbbf", 1, {4, 3}, "1 3 4"},
        {"bbbbb", 3, {5, 0}, "3 4 5"},
        {"rbbbb", 3, {5, 0}, "1 4 5"},
        {"rrrbbb", 3, {6, 0}, "1 2 3 6"},
        {"bbdb", 2, {4, 0}, "2 4"},
        {"rfrr", 3, {0, 0}, "2 3 4"},
        {"rrb", 1, {0, 0}, "2 3"},
        {"rrdr", 2, {0, 0}, "2 4"},
        {"bd", 1, {0, 0}, "1"},
        {"drr", 1, {0, 0}, "3"},
        {"oorrnr", 2, {0, 0}, "1 2 4 5 6"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *letters = cases[i].letters, *damaged = strchr(letters, 'd');
        require(mkdir("case", 0700) == 0 && chdir("case") == 0);
        store_all(letters);
        shelf s = make_shelf(cases[i].keep);
        shelf_tidy(&s, cases[i].favourites);
        assert_string_equal(steps_on_disk().text, cases[i].kept);
        assert_int_equal(shelf_linked_step(BEST_LINK), cases[i].favourites.best);
        assert_int_equal(path_exists(BEST_LINK), cases[i].favourites.best != 0);
        assert_int_equal(close_shelf(&s), strpbrk(letters, "dn") != NULL);
        char marked[PATH_MAX + 8];
        snprintf(marked, sizeof marked, "%s.damaged",
                 sample_path(damaged ? damaged - letters + 1 : 1));
        assert_int_equal(path_exists(marked), damaged != NULL);
    }
}

static void a_keeper_that_is_damaged_later_no_longer_counts(void **state)
{
    (void)state;
    shelf s = make_shelf(2);
    store_all("rr");
    shelf_tidy(&s, (shelf_favourites){.best = 2});
    sample_damage(2);
    sample_store((sample){.step = 3});
    shelf_tidy(&s, (shelf_favourites){.best = 2});
    assert_string_equal(steps_on_disk().text, "1 3");
    assert_int_equal(shelf_linked_step(BEST_LINK), 0);
    assert_true(close_shelf(&s));
}

static void a_file_in_the_links_place_is_left(void **state)
{
    (void)state;
    shelf s = make_shelf(1);
    store_all("brr");
    write_text(BEST_LINK, "mine");
    shelf_tidy(&s, (shelf_favourites){.best = 1});
    assert_string_equal(steps_on_disk().text, "1 3");
    assert_int_equal(shelf_linked_step(BEST_LINK), 0);
    assert_true(close_shelf(&s));
}

static void a_copy_in_the_links_place_is_replaced(void **state)
{
    (void)state;
    shelf s = make_shelf(1);
    store_all("bb");
    require(link(sample_path(1), BEST_LINK) == 0);
    shelf_tidy(&s, (shelf_favourites){.best = 2});
    assert_int_equal(shelf_linked_step(BEST_LINK), 2);
    assert_false(close_shelf(&s));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_flipped_bit_and_every_cut_is_damage),
        scratch_test(other_faults_are_not_damage),
        scratch_test(a_second_damaged_file_leaves_the_first),
        scratch_test(what_is_kept),
        scratch_test(a_keeper_that_is_damaged_later_no_longer_counts),
        scratch_test(a_file_in_the_links_place_is_left),
        scratch_test(a_copy_in_the_links_place_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

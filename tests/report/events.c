/* Continuing event files after any cut or damage. tests/e2e/commands/test_report.py checks the
 * format. */
#include "engine/report/page/events/events.h"
#include "base/file.h"
#include "engine/report/page/events/record.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The steps pass 127, where their encoding grows. */
enum { FIRST = 125, LAST = 130, VALIDATION = 127 };

static void run(int64_t done_steps, int64_t last)
{
    event_log *log;
    assert_ok(event_log_create(&log, "events", done_steps));
    for (int64_t step = FIRST; step <= last; step++) {
        event_log_add(log, "train", step, 1);
        assert_ok(event_log_flush(log));
        if (step == VALIDATION)
            event_log_add(log, "val", step, 1);
    }
    assert_ok(event_log_flush(log));
    event_log_destroy(log);
}

static void first_file(char *path)
{
    folder_entries entries;
    assert_ok(folder_list(&entries, "events"));
    assert_ok(path_join(path, "events", strings_at(&entries.files, 0)));
    folder_entries_release(&entries);
}

/* Adds the steps of the file's scalars to `seen`, and removes the file. */
static void take_steps(int64_t *seen, int *count, const char *path)
{
    crc_table crc;
    crc_table_fill(&crc);
    FILE *file = fopen(path, "rbe");
    require(file);
    event_stamp stamp;
    long end = 0;
    for (int i = 0; record_read(&stamp, file, &crc); i++, end = ftell(file))
        if (i >= 2 && *count < 32)
            seen[(*count)++] = stamp.step;
    require(feof(file) && ftell(file) == end);
    fclose(file);
    unlink(path);
}

static void expect_each_step_once(void)
{
    static const int64_t wanted[] = {125, 126, 127, 127, 128, 129, 130};
    int64_t seen[32];
    int count = 0;
    folder_entries entries;
    assert_ok(folder_list(&entries, "events"));
    for (int i = 0; i < entries.files.count; i++) {
        char path[PATH_MAX];
        assert_ok(path_join(path, "events", strings_at(&entries.files, i)));
        take_steps(seen, &count, path);
    }
    folder_entries_release(&entries);
    assert_int_equal(count * sizeof *seen, sizeof wanted);
    assert_memory_equal(seen, wanted, sizeof wanted);
}

static void after_a_cut_or_a_flip_at_any_byte(void **state)
{
    (void)state;
    char path[PATH_MAX], *bytes;
    size_t size_bytes;
    run(0, LAST);
    first_file(path);
    assert_ok(file_read(&bytes, &size_bytes, path, 1 << 20));
    expect_each_step_once();
    for (size_t at = 0; at < size_bytes; at++) {
        write_bytes(path, bytes, at);
        run(VALIDATION + (int64_t)(at % 2), LAST);
        expect_each_step_once();
        bytes[at] ^= 0x10;
        write_bytes(path, bytes, size_bytes);
        bytes[at] ^= 0x10;
        run(LAST - 1, LAST);
        expect_each_step_once();
    }
    free(bytes);
}

static void after_several_starts_in_any_order(void **state)
{
    (void)state;
    for (int64_t second = FIRST; second < LAST; second++)
        for (int64_t third = FIRST; third <= LAST; third++) {
            run(0, LAST - 1);
            run(second, LAST);
            run(third, LAST);
            expect_each_step_once();
        }
}

static void other_files_are_left_alone(void **state)
{
    (void)state;
    const char *path = "events/events.out.tfevents.9999999999.host.1.0";
    char *text;
    size_t size_bytes;
    write_text(path, "someone else's");
    run(0, LAST);
    run(VALIDATION, LAST);
    assert_ok(file_read(&text, &size_bytes, path, 100));
    assert_string_equal(text, "someone else's");
    free(text);
    unlink(path);
    expect_each_step_once();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(after_a_cut_or_a_flip_at_any_byte),
        scratch_test(after_several_starts_in_any_order),
        scratch_test(other_files_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

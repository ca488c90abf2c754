/* The writer's thread beside its caller. Also for ThreadSanitizer. */
#include "engine/checkpoint/disk/writer.h"

#include "base/rng.h"
#include "engine/io/safetensors.h"
#include "tests/checkpoint/samples.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>

typedef struct {
    checkpoint_writer *writer;
    FILE *log;
    sample sample;
    sem_t go;
} rig;

static void rig_start(rig *r, int64_t keep)
{
    *r = (rig){.log = fopen("log", "we")};
    require(r->log && sem_init(&r->go, 0, 0) == 0);
    shelf place = {.folder = FOLDER, .best_link = BEST_LINK, .keep = keep, .warnings = stderr};
    assert_ok(writer_create(&r->writer, place, fileno(r->log), "log"));
}

static void rig_end(rig *r)
{
    writer_destroy(r->writer);
    sem_destroy(&r->go);
    fclose(r->log);
}

static status save(rig *r, int64_t step, contents_timing when)
{
    TRY(writer_wait(r->writer));
    r->sample = (sample){.step = step, .values = {(float)step}};
    return writer_save(r->writer, step, (file_contents){sample_write, &r->sample}, when);
}

static float stored_value(int64_t step)
{
    checksum_verdict verdict;
    assert_ok(checksum_examine(&verdict, sample_path(step)));
    assert_int_equal(verdict, CHECKSUM_RIGHT);
    safetensors *file;
    float value;
    assert_ok(safetensors_open(&file, sample_path(step)));
    assert_ok(safetensors_read(&value, file, 0, 0, 1));
    safetensors_close(file);
    return value;
}

static status write_when_told(byte_sink to, void *context)
{
    rig *r = context;
    sem_wait(&r->go);
    return sample_write(to, &r->sample);
}

static void the_caller_goes_on_and_nothing_is_pruned_early(void **state)
{
    (void)state;
    rig r;
    rig_start(&r, 1);
    assert_ok(save(&r, 1, CONTENTS_NOW));
    r.sample.step = 2;
    assert_ok(writer_save(r.writer, 2, (file_contents){write_when_told, &r}, CONTENTS_LATER));
    writer_tidy(r.writer, (shelf_favourites){0});
    assert_ok(writer_poll(r.writer));
    assert_string_equal(steps_on_disk().text, "1");
    sem_post(&r.go);
    rig_end(&r);
    assert_string_equal(steps_on_disk().text, "2");
}

static void many_saves_each_hold_their_own_step(void **state)
{
    (void)state;
    rig r;
    rig_start(&r, 2);
    for (int64_t step = 1; step <= 60; step++) {
        uint64_t dice = rng_derive(1, (uint64_t)step);
        assert_ok(save(&r, step, dice & 1 ? CONTENTS_NOW : CONTENTS_LATER));
        if (!(dice & 1) && (dice & 2))
            assert_ok(writer_wait(r.writer));
        if (dice & 3)
            r.sample.values[0] = -1;
        writer_tidy(r.writer, (shelf_favourites){.best = step / 25 * 25});
        fprintf(r.log, "%d\n", (int)step);
        fflush(r.log);
        assert_ok(writer_poll(r.writer));
        if (step > 1)
            assert_true(stored_value(step - 1) == (float)(step - 1));
    }
    rig_end(&r);
    assert_string_equal(steps_on_disk().text, "50 59 60");
    assert_int_equal(shelf_linked_step(BEST_LINK), 50);
}

static void fail_a_save(contents_timing when)
{
    rig r;
    rig_start(&r, 1);
    assert_ok(save(&r, 1, when));
    assert_ok(save(&r, 2, when));
    assert_ok(writer_wait(r.writer));
    struct rlimit usual;
    require(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max}) == 0);
    status begun = save(&r, 3, when);
    writer_tidy(r.writer, (shelf_favourites){0});
    while (writer_poll(r.writer) == OK)
        sched_yield();
    require(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    assert_int_equal(begun, when == CONTENTS_NOW ? ERR_RUNTIME : OK);
    assert_error(save(&r, 4, when), ERR_RUNTIME, "03.safetensors: cannot write: File too large");
    rig_end(&r);
    folder_entries left;
    assert_ok(folder_list(&left, FOLDER));
    assert_int_equal(left.files.count, 2);
    folder_entries_release(&left);
    assert_string_equal(steps_on_disk().text, "1 2");
}

static void a_failure_is_heard_and_costs_no_checkpoint(void **state)
{
    (void)state;
    signal(SIGXFSZ, SIG_IGN);
    fail_a_save(CONTENTS_LATER);
    fail_a_save(CONTENTS_NOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_caller_goes_on_and_nothing_is_pruned_early),
        scratch_test(many_saves_each_hold_their_own_step),
        scratch_test(a_failure_is_heard_and_costs_no_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

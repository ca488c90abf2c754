#include "engine/report/speed/verdict.h"
#include "tests/support/testing.h"

#include <string.h>

/* A GPU with four cores, whose three workers decode all the time. */
static const speed_facts FILES = {.cores = 4,
                                  .workers = 3,
                                  .prefetch = 8,
                                  .has_files = true,
                                  .fits_in_memory = true,
                                  .steps_per_trip = 100,
                                  .accumulation = 1};

static time_split spent(double compute, double input, double communication, double host)
{
    return (time_split){.steps = 1000,
                        .trips = 10,
                        .processor_seconds = 100,
                        .seconds = {compute, input, communication, host},
                        .read_seconds = 10,
                        .decode_seconds = 250,
                        .other_seconds = 40,
                        .prepared = 1000};
}

static void expect(time_split s, speed_facts f, const char *said, const char *unsaid)
{
    verdict v = verdict_of(&s, &f);
    if (!strstr(v.text, said) || strstr(v.text, unsaid))
        fail_test("wanted \"%s\" and not \"%s\" in: %s", said, unsaid, v.text);
}

static void slow_decoding_asks_for_the_right_cache(void **state)
{
    (void)state;
    time_split s = spent(28, 71, 0, 1);
    speed_facts f = FILES;
    assert_string_equal(verdict_of(&s, &f).text,
                        "input-bound: 71% of the time waits on image decoding; a larger model "
                        "would take no longer; try data.cache=memory");
    f.fits_in_memory = false;
    expect(s, f, "try data.cache=disk", "memory");
    f = FILES;
    f.one_epoch = true;
    expect(s, f, "try data.cache=disk", "=memory");
    f = FILES;
    f.cache = CACHE_MEMORY;
    expect(s, f, "filled the cache", "try");
    s.cache_full = true;
    s.cache_hits = 250;
    expect(s, f, "too small, and served 25% of the samples; try data.cache=disk", "filled");
    f.cache = CACHE_DISK;
    expect(s, f, "data.cache_dir", "data.cache=");
}

static void other_slow_input_gets_other_advice(void **state)
{
    (void)state;
    time_split s = spent(28, 71, 0, 1);
    speed_facts f = FILES;
    s.read_seconds = 260;
    s.decode_seconds = 20;
    expect(s, f, "try data.cache=memory; for more reads at once, try data.workers=6", "decoding");
    s.read_seconds = 1;
    s.other_seconds = 270;
    f.augments = true;
    expect(s, f, "no core is idle: try more cores, or smaller images, or less in [augment]",
           "cache");
    f.cores = 16;
    expect(s, f, "try data.workers=15", "no core");
    f.bound = true;
    expect(s, f, "--bind-to none", "data.workers");
    f = FILES;
    f.prefetch = 1;
    s.other_seconds = 60;
    expect(s, f, "try data.prefetch=8", "data.workers");
}

static void shared_cores_add_up(void **state)
{
    (void)state;
    time_split s = spent(40, 60, 0, 0);
    speed_facts f = FILES;
    f.threads = 4;
    s.crowded_seconds = 55;
    expect(s, f, "input-bound: 60% of the time goes to image decoding, on cores", "larger model");
    expect(spent(5, 95, 0, 0), f, "would take little longer", "data.cache=disk");
}

static void a_compute_bound_run_is_never_called_input_bound(void **state)
{
    (void)state;
    speed_facts f = FILES;
    expect(spent(95, 4, 0, 1), f, "compute-bound: 95%", "data.");
    expect(spent(60, 39, 0, 1), f, "but 39% of the time waits on image decoding; try data.cache",
           "input-bound");
    f.could_use_bf16 = true;
    expect(spent(95, 4, 0, 1), f, "train.precision=bf16", "run.threads");
    f = FILES;
    f.threads = 1;
    expect(spent(95, 4, 0, 1), f, "run.threads=4", "bf16");
    f.few_grains = true;
    expect(spent(95, 4, 0, 1), f, "smaller train.exact_grain", "run.threads");
    f.lanes_cut = true;
    expect(spent(95, 4, 0, 1), f, "try more memory", "train.exact_grain");
    f.threads = 4;
    expect(spent(100, 0, 0, 0), f, "ran for only 25% of that: other programs", "try");
}

static void a_slow_host_needs_longer_trips_or_passes(void **state)
{
    (void)state;
    time_split s = spent(30, 0, 0, 70);
    speed_facts f = FILES;
    expect(s, f, "larger train.batch_size", "steps_per_execution");
    f.pass_cut = true;
    expect(s, f, "try more memory", "batch_size");
    f.exact = true;
    expect(s, f, "larger train.exact_grain", "batch_size");
    f.event_steps = 3;
    expect(s, f, "train.val_every", "steps_per_execution");
    f.steps_per_trip = 2;
    expect(s, f,
           "host-bound: 70% of the time waits on the host; try train.steps_per_execution=auto",
           "val_every");
    f.steps_measured = true;
    expect(s, f, "too little work", "steps_per_execution");
    f.steps_per_trip = 0;
    expect(s, f, "has been chosen", "try");
    f.uncaptured = true;
    expect(s, f, "run.capture=true", "too little work");
}

static void communication_and_late_ranks(void **state)
{
    (void)state;
    time_split s = spent(30, 0, 70, 0);
    speed_facts f = FILES;
    f.accumulation = 3;
    expect(s, f, "train.batch_accumulation=6", "keeps the others");
    f.shared_gpu = true;
    expect(s, f, "one rank for each", "accumulation");
    s = spent(30, 70, 0, 0);
    s.late_rank = 5;
    s.late_seconds = 50;
    expect(s, FILES, "rank 5 keeps the others waiting", "accumulation");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_decoding_asks_for_the_right_cache),
        cmocka_unit_test(other_slow_input_gets_other_advice),
        cmocka_unit_test(shared_cores_add_up),
        cmocka_unit_test(a_compute_bound_run_is_never_called_input_bound),
        cmocka_unit_test(a_slow_host_needs_longer_trips_or_passes),
        cmocka_unit_test(communication_and_late_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

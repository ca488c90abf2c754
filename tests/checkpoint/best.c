#include "engine/checkpoint/best.h"

#include "tests/support/testing.h"

static validation_mark mark(const char *text)
{
    json_t *val = json_loads(text, 0, NULL);
    require(val);
    validation_mark out = mark_of_validation(1, val);
    json_decref(val);
    return out;
}

static void expect_order(const char *worse, const char *better)
{
    assert_true(mark_beats(mark(better), mark(worse)));
    assert_false(mark_beats(mark(worse), mark(better)));
    assert_false(mark_beats(mark(worse), mark(worse)));
}

static void classifiers_rank_by_accuracy_and_then_by_loss(void **state)
{
    (void)state;
    expect_order("{\"accuracy\": 0.5, \"loss\": 1}", "{\"accuracy\": 0.6, \"loss\": 2}");
    expect_order("{\"accuracy\": 0.5, \"loss\": 2}", "{\"accuracy\": 0.5, \"loss\": 1}");
    expect_order("{\"accuracy\": 1, \"loss\": null}", "{\"accuracy\": 0, \"loss\": 9}");
}

#define DETECTOR(loss, car, van)                                                                   \
    "{\"loss\": " #loss ", \"ap\": {\"Car\": {\"easy\": 99, \"moderate\": " #car                   \
    "}, \"Van\": {\"moderate\": " #van "}}}"

static void detectors_rank_by_mean_moderate_ap(void **state)
{
    (void)state;
    assert_true(mark(DETECTOR(1, 40, 20)).score == 30);
    assert_true(mark(DETECTOR(1, 40, null)).score == 40);
    expect_order(DETECTOR(1, 50, 10), DETECTOR(2, 40, 30));
    expect_order(DETECTOR(2, null, null), DETECTOR(1, null, null));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classifiers_rank_by_accuracy_and_then_by_loss),
        cmocka_unit_test(detectors_rank_by_mean_moderate_ap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

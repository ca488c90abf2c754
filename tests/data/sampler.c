#include "data/loading/sampler.h"

#include "base/util.h"
#include "tests/support/testing.h"

#include <stdbool.h>
#include <stdlib.h>

static void an_epoch_has_every_sample_once(void **state)
{
    (void)state;
    static const int64_t counts[] = {1, 2, 3, 11, 255, 256, 257, 1024, 1025, 60000};
    for (size_t k = 0; k < COUNT_OF(counts); k++) {
        bool *seen = calloc(counts[k], sizeof *seen);
        require(seen);
        for (int64_t i = 0; i < counts[k]; i++) {
            int64_t index = sampler_index(5, 2, counts[k], i);
            require(index >= 0 && index < counts[k] && !seen[index]);
            seen[index] = true;
        }
        free(seen);
    }
}

/* Two random orders agree at one place on average, and neighbours lie a third of the set apart. */
static void orders_are_unrelated(void **state)
{
    (void)state;
    enum { COUNT = 9000 };
    int64_t across_epochs = 0, across_seeds = 0, distance = 0;
    for (int64_t i = 1; i < COUNT; i++) {
        int64_t index = sampler_index(0, 0, COUNT, i);
        across_epochs += index == sampler_index(0, 1, COUNT, i);
        across_seeds += index == sampler_index(1, 0, COUNT, i);
        distance += llabs(index - sampler_index(0, 0, COUNT, i - 1));
    }
    require(across_epochs < 8 && across_seeds < 8);
    assert_in_range(distance / COUNT, 2900, 3100);
}

static void every_order_of_four_is_equally_likely(void **state)
{
    (void)state;
    int counts[256] = {0}, orders = 0;
    for (int64_t epoch = 0; epoch < 9600; epoch++) {
        int64_t code = 0;
        for (int64_t i = 0; i < 4; i++)
            code = code * 4 + sampler_index(0, epoch, 4, i);
        counts[code]++;
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        orders += counts[i] > 0;
        if (counts[i] > 0)
            assert_in_range(counts[i], 320, 480); /* 400, within four standard deviations */
    }
    assert_int_equal(orders, 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epoch_has_every_sample_once),
        cmocka_unit_test(orders_are_unrelated),
        cmocka_unit_test(every_order_of_four_is_equally_likely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

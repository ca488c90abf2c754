/* The confusion matrix and its lists, against a full table of counts. */
#include "engine/eval/confusion.h"
#include "base/rng.h"
#include "tests/support/testing.h"

#include <stdlib.h>

/* Column `classes` is for NO_CLASS. */
typedef struct {
    int classes;
    int32_t *cells;
} table;

static int32_t *cell(const table *t, int truth, int predicted)
{
    return &t->cells[truth * (t->classes + 1) + (predicted == NO_CLASS ? t->classes : predicted)];
}

static int64_t row_sum(const table *t, int truth)
{
    int64_t sum = 0;
    for (int predicted = NO_CLASS; predicted < t->classes; predicted++)
        sum += *cell(t, truth, predicted);
    return sum;
}

static void check_matrix(const confusion *c, const table *t)
{
    require(c->side == min_i64(c->occurring, CONFUSION_SIDE));
    for (int row = 0; row < c->side; row++) {
        int64_t rest = row_sum(t, c->classes[row]);
        for (int column = 0; column < c->side; column++) {
            assert_int_equal(c->cells[row][column], *cell(t, c->classes[row], c->classes[column]));
            rest -= c->cells[row][column];
        }
        assert_int_equal(c->cells[row][c->side], rest);
        require(row == 0 || c->side < c->occurring || c->classes[row - 1] < c->classes[row]);
    }
    if (c->side < c->occurring)
        require(c->classes[0] == c->mistakes[0].pair.truth &&
                c->classes[1] == c->mistakes[0].pair.predicted);
}

/* Takes the commonest mistake out of the table, again and again. */
static void check_mistakes(const confusion *c, table *t)
{
    for (int i = 0; i < CONFUSION_SIDE; i++) {
        pair_tally most = {0};
        for (int truth = 0; truth < t->classes; truth++)
            for (int predicted = 0; predicted < t->classes; predicted++)
                if (predicted != truth && *cell(t, truth, predicted) > most.count)
                    most = (pair_tally){{truth, predicted}, *cell(t, truth, predicted), 0};
        require((i < c->mistake_count) == (most.count > 0));
        if (most.count == 0)
            return;
        assert_memory_equal(&c->mistakes[i].pair, &most.pair, sizeof most.pair);
        assert_int_equal(c->mistakes[i].count, most.count);
        *cell(t, most.pair.truth, most.pair.predicted) = 0;
    }
}

static double recall(const table *t, int truth)
{
    int64_t samples = row_sum(t, truth);
    return samples ? *cell(t, truth, truth) / (double)samples : 1;
}

static void check_weakest(const confusion *c, const table *t)
{
    for (int i = 0; i < c->weakest_count; i++) {
        int own = c->weakest[i].pair.truth, weaker = 0;
        double share = recall(t, own);
        require(share == (double)c->weakest[i].count / (double)c->weakest[i].samples);
        for (int truth = 0; truth < t->classes; truth++)
            weaker += recall(t, truth) < share || (recall(t, truth) == share && truth < own);
        assert_int_equal(weaker, i);
    }
}

/* Only every `spacing`th class occurs. */
static void check_case(int occurring, int spacing, int count)
{
    table t = {.classes = occurring * spacing};
    t.cells = calloc((size_t)t.classes * (t.classes + 1), sizeof *t.cells);
    class_pair *pairs = calloc((size_t)count, sizeof *pairs);
    require(t.cells && pairs);
    uint64_t key = rng_derive(occurring, spacing);
    for (int i = 0; i < count; i++) {
        int truth = i % occurring, off = (int)(rng_bits(key, i) % 16) - 9;
        int predicted = (truth + (off > 0 ? off * off : 0)) % occurring;
        pairs[i] = (class_pair){truth * spacing, off == 0 ? NO_CLASS : predicted * spacing};
        ++*cell(&t, pairs[i].truth, pairs[i].predicted);
    }
    confusion c;
    assert_ok(confusion_count(&c, pairs, count, t.classes));
    assert_int_equal(c.occurring, occurring);
    assert_int_equal(c.weakest_count, min_i64(occurring, CONFUSION_LISTED));
    check_matrix(&c, &t);
    check_weakest(&c, &t);
    check_mistakes(&c, &t);
    free(pairs);
    free(t.cells);
}

static void few_classes_and_many(void **state)
{
    (void)state;
    check_case(1, 1, 100);
    check_case(2, 1, 100);
    check_case(5, 20, 300);
    check_case(CONFUSION_SIDE, 1, 1000);
    check_case(CONFUSION_SIDE + 1, 2, 1000);
    check_case(1000, 1, 20000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(few_classes_and_many)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Thinned curves, and the axes that they are drawn on. */
#include "base/rng.h"
#include "engine/report/page/history.h"
#include "engine/report/page/html/axis.h"
#include "engine/report/page/html/chart.h"
#include "engine/report/page/html/markup.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void ten_million_steps_keep_their_spikes(void **state)
{
    (void)state;
    enum { STEPS = 10000000, SPIKE = 1234567, DIP = 9876543 };
    history h = {0};
    for (int64_t step = 1; step <= STEPS; step++)
        assert_ok(history_add(&h, "x", step, step == SPIKE ? 900 : step == DIP ? -7 : 1));
    const curve *c = history_find(&h, "x");
    require(c && c->count > CURVE_POINTS / 2 && c->count <= CURVE_POINTS);
    for (int i = 0; i < c->count; i++) {
        require(c->points[i].high == (i == SPIKE / c->stretch ? 900 : 1));
        require(c->points[i].low == (i == DIP / c->stretch ? -7 : 1));
    }
    assert_int_equal(curve_span(c, 0, c->count - 1).count, STEPS);
    history_release(&h);
}

/* With gaps between the steps, as a validation's curve has. */
static void points_are_those_of_their_stretches(void **state)
{
    (void)state;
    enum { MOST = 3000 };
    for (uint64_t seed = 0; seed < 20; seed++) {
        uint64_t key = rng_derive(1, seed);
        int count = 1 + (int)(rng_bits(key, 0) % MOST);
        int64_t steps[MOST], step = 0;
        history h = {0};
        for (int i = 0; i < count; i++) {
            steps[i] = step += 1 + rng_bits(key, MOST + i) % (1U << seed);
            assert_ok(history_add(&h, "x", step, rng_uniform(key, i)));
        }
        const curve *c = history_find(&h, "x");
        require(c && c->count <= CURVE_POINTS && c->last_step == step);
        const curve_point *p = c->points;
        for (int first = 0, end = 0; first < count; first = end, p++) {
            double sum = 0, low = 1, high = 0;
            int64_t stretch = (steps[first] - 1) / c->stretch;
            for (; end < count && (steps[end] - 1) / c->stretch == stretch; end++) {
                sum += rng_uniform(key, end);
                low = fmin(low, rng_uniform(key, end));
                high = fmax(high, rng_uniform(key, end));
            }
            require(p < c->points + c->count && p->count == end - first);
            require(p->low == low && p->high == high && fabs(p->mean - sum / p->count) < 1e-12);
        }
        require(p == c->points + c->count);
        history_release(&h);
    }
}

static double label_value(double tick)
{
    short_text label = axis_label(tick);
    char *unit;
    double value = strtod(label.text, &unit);
    return value * (*unit == 'k' ? 1e3 : *unit == 'M' ? 1e6 : 1);
}

static void check_axis(chart_axis a, double low, double high)
{
    double slack = 1e-5 * (a.high - a.low);
    require(a.low <= low + slack && a.high >= high - slack && a.tick_count >= 2);
    for (int i = 0; i < a.tick_count; i++) {
        require(i == 0 || axis_place(&a, a.ticks[i]) - axis_place(&a, a.ticks[i - 1]) > 0.1);
        require(fabs(label_value(a.ticks[i]) - a.ticks[i]) <= 1e-9 * fabs(a.ticks[i]));
        require(strlen(axis_label(a.ticks[i]).text) <= 10);
    }
    require(axis_place(&a, a.ticks[a.tick_count - 1]) > 0.5);
}

static void axes_cover_their_values_with_true_labels(void **state)
{
    (void)state;
    uint64_t key = rng_derive(2, 0);
    for (uint32_t i = 0; i < 20000; i += 2) {
        double low = pow(10, 40 * rng_uniform(key, i) - 20);
        double ratio = pow(10, 12 * pow(rng_uniform(key, i + 1), 6));
        check_axis(axis_linear(low, low * ratio), low, low * ratio);
        check_axis(axis_linear(0, low), 0, low);
        check_axis(axis_logarithmic(low, 10 * low * ratio), low, 10 * low * ratio);
        check_axis(axis_of_steps((int64_t)ratio), 0, floor(ratio));
    }
    check_axis(axis_linear(0, 0), 0, 0);
    check_axis(axis_of_steps(0), 0, 0);
    assert_string_equal(axis_label(2500000).text, "2.5M");
    assert_string_equal(axis_label(0.00003).text, "3e-5");
    assert_string_equal(html_number(12345.6, 4).text, "12346");
}

static void scores_of_zero_have_the_whole_scale(void **state)
{
    (void)state;
    history h = {0};
    assert_ok(history_add(&h, "x", 1, 0));
    for (chart_kind kind = CHART_SHARES; kind <= CHART_SCORES; kind++) {
        char text[4096] = "";
        FILE *out = fmemopen(text, sizeof text - 1, "w");
        require(out);
        chart c = {.title = "x", .kind = kind};
        chart_add(&c, history_find(&h, "x"), "x");
        chart_write(out, &c, 1);
        fclose(out);
        require(strstr(text, "y='0.00%' dy=4>100") && strstr(text, "y='100.00%' dy=4>0"));
    }
    history_release(&h);
}

static void long_tags_are_cut_between_characters(void **state)
{
    (void)state;
    char name[3 * TAG_BYTES + 1] = "";
    for (int i = 0; i < TAG_BYTES; i++) {
        text_append(name, sizeof name, "\xe7\x8c\xab");
        const char *groups[] = {"a", "ab", "abc", name};
        for (size_t k = 0; k < COUNT_OF(groups); k++) {
            json_t *valid = json_string(scalars_tag(groups[k], name).text);
            require(valid);
            json_decref(valid);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_million_steps_keep_their_spikes),
        cmocka_unit_test(points_are_those_of_their_stretches),
        cmocka_unit_test(axes_cover_their_values_with_true_labels),
        cmocka_unit_test(scores_of_zero_have_the_whole_scale),
        cmocka_unit_test(long_tags_are_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

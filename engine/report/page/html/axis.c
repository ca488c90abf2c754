#include "engine/report/page/html/axis.h"

#include "base/util.h"
#include "engine/report/page/html/markup.h"

#include <math.h>

/* So that a bound which is a tick but for rounding counts as one. */
#define SLACK 1e-6

enum { MOST_GAPS = 5 };

/* The least of 1, 2 and 5 times a power of ten that divides `span` into at most MOST_GAPS. */
static double round_gap(double span)
{
    double rough = span / MOST_GAPS * (1 - SLACK), unit = pow(10, floor(log10(rough)));
    return unit * (rough <= unit ? 1 : rough <= 2 * unit ? 2 : rough <= 5 * unit ? 5 : 10);
}

static void add_tick(chart_axis *a, double tick)
{
    if (a->tick_count < AXIS_TICKS)
        a->ticks[a->tick_count++] = tick;
}

chart_axis axis_linear(double low, double high)
{
    /* Ticks that are any closer need more digits than there is room for. */
    double least_span = fmax(fabs(low), fabs(high)) / 500;
    if (high - low < least_span) {
        low -= least_span / 2;
        high += least_span / 2;
    }
    if (high - low < 1e-100)
        high = low + 1;
    double gap = round_gap(high - low);
    int64_t first = (int64_t)floor(low / gap + SLACK), last = (int64_t)ceil(high / gap - SLACK);
    chart_axis a = {.low = (double)first * gap, .high = (double)last * gap};
    for (int64_t i = first; i <= last; i++)
        add_tick(&a, (double)i * gap);
    return a;
}

chart_axis axis_logarithmic(double low, double high)
{
    static const double marks[][3] = {{1, 2, 5}, {1, 3}, {1}};
    double margin = pow(high / low, 0.03), decades = log10(high / low * margin * margin);
    chart_axis a = {.low = low / margin, .high = high * margin, .logarithmic = true};
    const double *within = marks[decades <= 2 ? 0 : decades <= 3.3 ? 1 : 2];
    int stride = (int)ceil(decades / (AXIS_TICKS - 2));
    for (int power = (int)floor(log10(a.low)); power <= log10(a.high); power++)
        for (int i = 0; i < 3 && power % stride == 0; i++) {
            double tick = within[i] * pow(10, power);
            if (tick >= a.low && tick <= a.high)
                add_tick(&a, tick);
        }
    return a;
}

chart_axis axis_of_steps(int64_t last)
{
    chart_axis a = {.high = (double)max_i64(last, 1)};
    double gap = fmax(round_gap(a.high), 1);
    for (int i = 0; i * gap <= a.high; i++)
        add_tick(&a, i * gap);
    return a;
}

double axis_place(const chart_axis *a, double value)
{
    value = fmin(fmax(value, a->low), a->high);
    return a->logarithmic ? log(value / a->low) / log(a->high / a->low)
                          : (value - a->low) / (a->high - a->low);
}

short_text axis_label(double tick)
{
    double size = fabs(tick);
    if (size < 1e3 || size >= 1e9)
        return html_number(tick, 5);
    short_text out = html_number(tick / (size < 1e6 ? 1e3 : 1e6), 5);
    text_append(out.text, sizeof out.text, size < 1e6 ? "k" : "M");
    return out;
}

/* A chart's axis: its range, and round numbers to mark on it. */
#ifndef ENGINE_REPORT_PAGE_HTML_AXIS_H
#define ENGINE_REPORT_PAGE_HTML_AXIS_H

#include "base/text.h"

#include <stdbool.h>

enum { AXIS_TICKS = 8 };

typedef struct {
    double low, high;
    bool logarithmic;
    int tick_count;
    double ticks[AXIS_TICKS];
} chart_axis;

/* Each covers its arguments, which are finite and in order, and has at least two ticks. */
chart_axis axis_linear(double low, double high);      /* it ends on ticks */
chart_axis axis_logarithmic(double low, double high); /* for 0 < 10 low <= high */
chart_axis axis_of_steps(int64_t last);               /* from 0, with whole numbers */

/* From 0 at `low` to 1 at `high`, and never outside them. */
double axis_place(const chart_axis *a, double value);

/* "0.25", "20k", "1.5M", "1e-5" */
short_text axis_label(double tick);

#endif

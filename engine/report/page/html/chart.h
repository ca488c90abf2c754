/* A line chart over the steps. The plot stretches to any width, and its text keeps its size. */
#ifndef ENGINE_REPORT_PAGE_HTML_CHART_H
#define ENGINE_REPORT_PAGE_HTML_CHART_H

#include "engine/report/page/history.h"

#include <stdio.h>

/* The style sheet has so many colours. */
enum { CHART_LINES = 6 };

typedef enum {
    CHART_POSITIVE, /* on a logarithmic axis once the values are far apart */
    CHART_FROM_ZERO,
    CHART_SHARES, /* 0 to 1, shown in percent */
    CHART_SCORES, /* 0 to 100 */
} chart_kind;

typedef struct {
    const char *title;
    chart_kind kind;
    int count;
    struct {
        const curve *curve;
        const char *label;
        int reach;
    } lines[CHART_LINES];
} chart;

/* A NULL curve adds nothing. */
void chart_add(chart *c, const curve *line, const char *label);

/* Likewise, but it is drawn as a moving mean over its band. */
void chart_add_noisy(chart *c, const curve *line, const char *label);

/* The last whole window of that mean, which is the figure that the chart gives. */
curve_point chart_recent(const curve *noisy);

/* A chart without lines writes nothing. */
void chart_write(FILE *out, const chart *c, int64_t last_step);

#endif

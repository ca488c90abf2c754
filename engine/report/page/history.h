/* A run's curves, thinned so that their size does not depend on its length. */
#ifndef ENGINE_REPORT_PAGE_HISTORY_H
#define ENGINE_REPORT_PAGE_HISTORY_H

#include "engine/report/page/scalars.h"

enum { CURVE_POINTS = 512, HISTORY_CURVES = 32 };

/* The values of one stretch of steps. Its extremes are kept, so that a spike always shows. */
typedef struct {
    double step, mean; /* both are means */
    float low, high;
    int64_t count;
} curve_point;

typedef struct {
    char tag[TAG_BYTES];
    curve_point *points; /* in order of step; at least one */
    int count;
    int64_t stretch; /* steps that share a point; it doubles whenever the points run out */
    int64_t last_step;
    double last;
} curve;

/* Starts zeroed. */
typedef struct {
    curve curves[HISTORY_CURVES];
    int count;
} history;

/* A curve's steps start at 1 and rise. Tags beyond the first HISTORY_CURVES are left out. */
status history_add(history *h, const char *tag, int64_t step, double value);

/* NULL if there is none. */
const curve *history_find(const history *h, const char *tag);

/* The points from `first` to `last` as one. */
curve_point curve_span(const curve *c, int first, int last);

void history_release(history *h);

#endif

#include "engine/report/page/history.h"

#include "base/array.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static int find(const history *h, const char *tag)
{
    int i = 0;
    while (i < h->count && strcmp(h->curves[i].tag, tag) != 0)
        i++;
    return i;
}

const curve *history_find(const history *h, const char *tag)
{
    int i = find(h, tag);
    return i < h->count ? &h->curves[i] : NULL;
}

static void join(curve_point *into, const curve_point *more)
{
    into->count += more->count;
    double share = (double)more->count / (double)into->count;
    into->step += share * (more->step - into->step);
    into->mean += share * (more->mean - into->mean);
    into->low = fminf(into->low, more->low);
    into->high = fmaxf(into->high, more->high);
}

curve_point curve_span(const curve *c, int first, int last)
{
    curve_point all = c->points[first];
    for (int i = first + 1; i <= last; i++)
        join(&all, &c->points[i]);
    return all;
}

/* Whether it could: only points of one stretch merge. */
static bool merge(curve_point *into, const curve_point *more, int64_t stretch)
{
    if ((llround(into->step) - 1) / stretch != (llround(more->step) - 1) / stretch)
        return false;
    join(into, more);
    return true;
}

static void thin(curve *c)
{
    int kept = 1;
    c->stretch *= 2;
    for (int i = 1; i < c->count; i++)
        if (!merge(&c->points[kept - 1], &c->points[i], c->stretch))
            c->points[kept++] = c->points[i];
    c->count = kept;
}

static status curve_add(curve *c, int64_t step, double value)
{
    value = fmax(fmin(value, FLT_MAX), -FLT_MAX);
    curve_point point = {(double)step, value, (float)value, (float)value, 1};
    c->last_step = step;
    c->last = value;
    while (c->count == 0 || !merge(&c->points[c->count - 1], &point, c->stretch)) {
        if (c->count == CURVE_POINTS) {
            thin(c);
            continue;
        }
        curve_point *points = array_grow(c->points, c->count, sizeof *points);
        if (!points)
            return fail_memory();
        c->points = points;
        c->points[c->count++] = point;
        break;
    }
    return OK;
}

status history_add(history *h, const char *tag, int64_t step, double value)
{
    int i = find(h, tag);
    if (i == HISTORY_CURVES)
        return OK;
    curve *c = &h->curves[i];
    if (i < h->count)
        return curve_add(c, step, value);
    *c = (curve){.stretch = 1};
    snprintf(c->tag, sizeof c->tag, "%s", tag);
    TRY(curve_add(c, step, value));
    h->count++;
    return OK;
}

void history_release(history *h)
{
    for (int i = 0; i < h->count; i++)
        free(h->curves[i].points);
    h->count = 0;
}

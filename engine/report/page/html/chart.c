#include "engine/report/page/html/chart.h"

#include "engine/report/page/html/axis.h"
#include "engine/report/page/html/markup.h"

#include <math.h>

/* Lines are drawn in whole numbers on a square of PLOT_SIDE. */
enum { PLOT_SIDE = 2000, MOST_DOTS = 40, LOGARITHMIC_RATIO = 20 };

/* A moving mean reaches this part of the curve to each side. */
enum { REACH_DIVISOR = 64 };

typedef struct {
    FILE *out;
    chart_axis x, y;
    double factor; /* from a value to the axis */
    const char *unit;
} plot;

void chart_add(chart *c, const curve *line, const char *label)
{
    if (!line || c->count == CHART_LINES)
        return;
    c->lines[c->count].curve = line;
    c->lines[c->count++].label = label;
}

void chart_add_noisy(chart *c, const curve *line, const char *label)
{
    if (line && c->count < CHART_LINES)
        c->lines[c->count].reach = line->count / REACH_DIVISOR;
    chart_add(c, line, label);
}

curve_point chart_recent(const curve *noisy)
{
    int last = noisy->count - 1;
    return curve_span(noisy, last - 2 * (noisy->count / REACH_DIVISOR), last);
}

static chart_axis value_axis(const chart *c, double factor)
{
    double low = INFINITY, least_mean = INFINITY, high = -INFINITY;
    for (int i = 0; i < c->count; i++) {
        const curve *line = c->lines[i].curve;
        for (const curve_point *p = line->points; p < line->points + line->count; p++) {
            low = fmin(low, p->low);
            least_mean = fmin(least_mean, p->mean);
            high = fmax(high, p->high);
        }
    }
    /* One easy batch may have next to no loss, and would take most of a logarithmic axis. */
    if (c->kind == CHART_POSITIVE && least_mean > 0 && high > LOGARITHMIC_RATIO * least_mean)
        return axis_logarithmic(fmax(low, least_mean / 10), high);
    bool out_of_100 = c->kind == CHART_SHARES || c->kind == CHART_SCORES;
    if (out_of_100 && high == 0)
        return axis_linear(0, 100);
    if (c->kind == CHART_FROM_ZERO || low == high)
        low = fmin(low, 0);
    chart_axis a = axis_linear(low * factor, high * factor);
    return out_of_100 && a.high > 100.001 ? axis_linear(99, 100) : a;
}

static double across(const plot *p, double step)
{
    return axis_place(&p->x, step);
}

static double down(const plot *p, double value)
{
    return 1 - axis_place(&p->y, value * p->factor);
}

static void write_axes(const plot *p)
{
    for (int i = 0; i < p->y.tick_count; i++) {
        double y = 100 * (1 - axis_place(&p->y, p->y.ticks[i]));
        fprintf(p->out,
                "<line x2='100%%' y1='%.2f%%' y2='%.2f%%'/>"
                "<text class=y x=-8 y='%.2f%%' dy=4>%s%s</text>",
                y, y, y, axis_label(p->y.ticks[i]).text, p->unit);
    }
    fputs("<line class=base x2='100%' y1='100%' y2='100%'/>", p->out);
    for (int i = 0; i < p->x.tick_count; i++)
        fprintf(p->out, "<text class=x x='%.2f%%' y='100%%' dy=18>%s</text>",
                100 * across(p, p->x.ticks[i]), i ? axis_label(p->x.ticks[i]).text : "step 0");
}

static void write_vertex(const plot *p, double step, double value)
{
    fprintf(p->out, "%ld,%ld ", lround(PLOT_SIDE * across(p, step)),
            lround(PLOT_SIDE * down(p, value)));
}

static void write_line(const plot *p, const curve *line, int reach)
{
    const curve_point *points = line->points;
    fprintf(p->out, "<svg viewBox='0 0 %d %d' preserveAspectRatio=none>", PLOT_SIDE, PLOT_SIDE);
    if (line->stretch > 1 || reach > 0) {
        fputs("<polygon points='", p->out);
        for (int i = 0; i < line->count; i++)
            write_vertex(p, points[i].step, points[i].high);
        for (int i = line->count - 1; i >= 0; i--)
            write_vertex(p, points[i].step, points[i].low);
        fputs("'/>", p->out);
    }
    fputs("<polyline points='", p->out);
    /* The window narrows toward the start, where a loss falls fast, and stops short of the end. */
    for (int i = 0; i + reach < line->count; i++) {
        int own = (int)min_i64(reach, i / 4);
        curve_point around = curve_span(line, i - own, i + own);
        write_vertex(p, around.step, around.mean);
    }
    fputs("'/></svg>", p->out);
    for (int i = 0; line->count <= MOST_DOTS && i < line->count; i++)
        fprintf(p->out, "<circle cx='%.2f%%' cy='%.2f%%' r=3><title>step %s: %s%s</title></circle>",
                100 * across(p, points[i].step), 100 * down(p, points[i].mean),
                text_count(llround(points[i].step)).text,
                html_number(points[i].mean * p->factor, 4).text, p->unit);
}

static void write_caption(const plot *p, const chart *c)
{
    fputs("<figcaption><h3>", p->out);
    html_text(p->out, c->title);
    fprintf(p->out, "%s</h3>", p->y.logarithmic ? " <small>log scale</small>" : "");
    for (int i = 0; i < c->count; i++) {
        const curve *line = c->lines[i].curve;
        double latest = c->lines[i].reach > 0 ? chart_recent(line).mean : line->last;
        fprintf(p->out, "<span class='key c%d'><bdi>", i);
        html_text(p->out, c->lines[i].label);
        fprintf(p->out, "</bdi> <b>%s%s</b></span>", html_number(latest * p->factor, 4).text,
                p->unit);
    }
    fputs("</figcaption>", p->out);
}

void chart_write(FILE *out, const chart *c, int64_t last_step)
{
    if (c->count == 0)
        return;
    double factor = c->kind == CHART_SHARES ? 100 : 1;
    plot p = {out, axis_of_steps(last_step), value_axis(c, factor), factor,
              c->kind == CHART_SHARES ? "%" : ""};
    fputs("<figure class='card chart'>", out);
    write_caption(&p, c);
    fputs("<div class=plot><svg role=img aria-label='", out);
    html_text(out, c->title);
    fputs(" by step'>", out);
    write_axes(&p);
    for (int i = 0; i < c->count; i++) {
        fprintf(out, "\n<g class=c%d>", i);
        write_line(&p, c->lines[i].curve, c->lines[i].reach);
        fputs("</g>", out);
    }
    fputs("</svg></div></figure>\n", out);
}

/* Which curves the page draws, and the headline figures that come from them. */
#include "engine/report/page/html/page.h"

#include "base/text.h"
#include "engine/report/json.h"
#include "engine/report/page/html/chart.h"
#include "engine/report/page/html/markup.h"

#include <string.h>

static const char *const levels[] = {"easy", "moderate", "hard"};

/* One class gets a line for each level. Of several, the first ones get a line each. */
static int precision_lines(const job *j)
{
    int classes = j->cfg->detect.class_count;
    if (!job_is_detector(j))
        return 0;
    return classes == 1 ? (int)COUNT_OF(levels) : (int)min_i64(classes, CHART_LINES);
}

static scalar_tag precision_tag(const job *j, int line)
{
    bool alone = j->cfg->detect.class_count == 1;
    return scalars_precision_tag(j->cfg->detect.classes[alone ? 0 : line],
                                 levels[alone ? line : 1]);
}

bool page_charts(const job *j, const char *tag)
{
    if (!text_starts_with(tag, "val_"))
        return true;
    for (int i = 0; i < precision_lines(j); i++)
        if (strcmp(tag, precision_tag(j, i).text) == 0)
            return true;
    return false;
}

static void write_score(FILE *out, const char *label, const curve *c, double factor, int decimals,
                        const char *unit)
{
    if (!c)
        return;
    char value[64], note[64];
    snprintf(value, sizeof value, "%.*f%s", decimals, c->last * factor, unit);
    snprintf(note, sizeof note, "at step %s", text_count(c->last_step).text);
    html_tile(out, label, decimals ? value : html_number(c->last, 4).text, note);
}

static void write_recent_loss(FILE *out, const curve *c)
{
    curve_point recent = chart_recent(c);
    char note[96];
    if (recent.count == 1)
        snprintf(note, sizeof note, "at step %s", text_count(c->last_step).text);
    else
        snprintf(note, sizeof note, "last %s steps", text_count(recent.count).text);
    html_tile(out, "Training loss", html_number(recent.mean, 4).text, note);
}

void page_write_scores(FILE *out, const page_facts *f)
{
    const history *h = &f->history;
    const job *j = f->job;
    if (job_is_detector(j)) {
        char label[OBJECT_TYPE_BYTES + 32];
        snprintf(label, sizeof label, "%s AP, moderate", j->cfg->detect.classes[0]);
        scalar_tag tag = scalars_precision_tag(j->cfg->detect.classes[0], "moderate");
        write_score(out, label, history_find(h, tag.text), 1, 1, "");
    }
    write_score(out, "Accuracy", history_find(h, "val/accuracy"), 100, 2, "%");
    write_score(out, "Validation loss", history_find(h, "val/loss"), 1, 0, "");
    if (history_find(h, "train/loss"))
        write_recent_loss(out, history_find(h, "train/loss"));
}

static void write_loss(FILE *out, const page_facts *f, const char *title, const char *name)
{
    chart c = {.title = title, .kind = CHART_POSITIVE};
    chart_add_noisy(&c, history_find(&f->history, scalars_tag("train", name).text), "training");
    chart_add(&c, history_find(&f->history, scalars_tag("val", name).text), "validation");
    chart_write(out, &c, f->step);
}

static void write_precision(FILE *out, const page_facts *f)
{
    const job *j = f->job;
    bool alone = j->cfg->detect.class_count == 1;
    chart c = {.title = alone ? "Average precision" : "Average precision, moderate",
               .kind = CHART_SCORES};
    for (int i = 0; i < precision_lines(j); i++)
        chart_add(&c, history_find(&f->history, precision_tag(j, i).text),
                  alone ? levels[i] : j->cfg->detect.classes[i]);
    chart_write(out, &c, f->step);
}

/* A chart whose tags the run does not have is left out. */
static void write_scores(FILE *out, const page_facts *f)
{
    const history *h = &f->history;
    chart shares = {.title = "Validation scores", .kind = CHART_SHARES};
    chart_add(&shares, history_find(h, "val/accuracy"), "accuracy");
    chart_add(&shares, history_find(h, "val/top5_accuracy"), "top-5");
    chart_add(&shares, history_find(h, "val/auc"), "ROC AUC");
    chart_write(out, &shares, f->step);
    chart digits = {.title = "DIGITS scores", .kind = CHART_SCORES};
    chart_add(&digits, history_find(h, "val/digits_map"), "mAP");
    chart_add(&digits, history_find(h, "val/digits_precision"), "precision");
    chart_add(&digits, history_find(h, "val/digits_recall"), "recall");
    chart_write(out, &digits, f->step);
}

static void write_optimizer(FILE *out, const page_facts *f)
{
    const history *h = &f->history;
    chart charts[] = {{.title = "Learning rate", .kind = CHART_FROM_ZERO},
                      {.title = "Gradient norm", .kind = CHART_POSITIVE},
                      {.title = "Loss scale", .kind = CHART_POSITIVE}};
    chart_add(&charts[0], history_find(h, "train/lr"), "latest");
    chart_add_noisy(&charts[1], history_find(h, "train/grad_norm"), "before clipping");
    chart_add(&charts[2], history_find(h, "train/loss_scale"), "latest");
    for (size_t i = 0; i < COUNT_OF(charts); i++)
        chart_write(out, &charts[i], f->step);
}

void page_write_curves(FILE *out, const page_facts *f)
{
    const graph *g = f->job->graph;
    const curve *rate = history_find(&f->history, "train/lr");
    if (!rate)
        return;
    fputs("<section id=curves><h2>Curves</h2>", out);
    if (chart_recent(rate).count > 1)
        fputs("<p class=note>Training losses and the gradient norm are moving means. The pale band "
              "spans the values of single steps.</p>",
              out);
    fputs("<div class=grid>\n", out);
    write_loss(out, f, "Loss", "loss");
    write_precision(out, f);
    for (int i = 0; g->loss_count > 1 && i < g->loss_count; i++) {
        const char *name = json_loss_name(g, i);
        char title[TAG_BYTES];
        snprintf(title, sizeof title, "%s, weighted \xc3\x97%g in the loss", name,
                 g->losses[i].weight);
        write_loss(out, f, g->losses[i].weight == 1 ? name : title, name);
    }
    write_scores(out, f);
    write_optimizer(out, f);
    fputs("</div></section>\n", out);
}

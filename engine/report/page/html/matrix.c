/* A classifier's confusion matrix, and lists of where it goes wrong. */
#include "engine/report/page/html/page.h"

#include "engine/report/page/html/markup.h"

#include <math.h>
#include <string.h>

/* A column's name is set upright if none is longer. */
enum { UPRIGHT_NAME_BYTES = 3, ROOMY_SIDE = 4, ROOMY_NAME_BYTES = 12 };

typedef struct {
    FILE *out;
    const confusion *counts;
    class_labels labels;
    int columns; /* with the one for other predictions, if there are any */
} matrix;

static void write_name(const matrix *m, int class_index)
{
    if (class_index < m->labels.count)
        html_text(m->out, m->labels.names[class_index]);
    else
        fprintf(m->out, "%d", class_index);
}

/* The style sheet cuts a long name short, so it is a tooltip too. */
static void write_label(const matrix *m, int class_index)
{
    fputs("<bdi title='", m->out);
    write_name(m, class_index);
    fputs("'>", m->out);
    write_name(m, class_index);
    fputs("</bdi>", m->out);
}

static void write_share(FILE *out, int64_t part, int64_t whole)
{
    if (whole > 0)
        fprintf(out, "<td class=share>%.1f%%", 100 * (double)part / (double)whole);
    else
        fputs("<td class=share>&ndash;", out);
}

static void write_row(const matrix *m, int row)
{
    const int64_t *cells = m->counts->cells[row];
    int64_t samples = 0;
    for (int column = 0; column < m->columns; column++)
        samples += cells[column];
    fputs("\n<tr><th scope=row>", m->out);
    write_label(m, m->counts->classes[row]);
    for (int column = 0; column < m->columns; column++) {
        if (cells[column] == 0) {
            fputs("<td>", m->out);
            continue;
        }
        /* The root keeps rare mistakes visible. */
        double depth = sqrt((double)cells[column] / (double)samples);
        fprintf(m->out, "<td class=%s style='--depth:%.2f'>%s", row == column ? "right" : "wrong",
                depth, text_count(cells[column]).text);
    }
    write_share(m->out, cells[row], samples);
}

static void write_precisions(const matrix *m)
{
    const confusion *c = m->counts;
    fputs("\n<tr class=foot><th scope=row>precision", m->out);
    for (int column = 0; column < c->side; column++) {
        int64_t predicted = 0;
        for (int row = 0; row < c->side; row++)
            predicted += c->cells[row][column];
        if (predicted > 0)
            fprintf(m->out, "<td class=share>%.0f%%",
                    100 * (double)c->cells[column][column] / (double)predicted);
        else
            fputs("<td class=share>&ndash;", m->out);
    }
}

static bool names_fit_upright(const matrix *m)
{
    const confusion *c = m->counts;
    size_t most_bytes = c->side <= ROOMY_SIDE ? ROOMY_NAME_BYTES : UPRIGHT_NAME_BYTES;
    for (int i = 0; i < c->side; i++)
        if (c->classes[i] < m->labels.count && strlen(m->labels.names[c->classes[i]]) > most_bytes)
            return false;
    return true;
}

static void write_table(const matrix *m)
{
    const confusion *c = m->counts;
    bool whole = c->side == c->occurring;
    fputs("<div class='card wide'><h3>Confusion matrix</h3><p class=note>Rows are the truth, and "
          "columns the prediction.",
          m->out);
    if (!whole)
        fprintf(m->out, " It shows %d of %s classes, starting with the commonest mistakes.",
                c->side, text_count(c->occurring).text);
    else if (m->columns > c->side)
        fputs(" &ldquo;Other&rdquo; counts outputs that were not finite.", m->out);
    fprintf(m->out, "</p><div class=scroll><table class='matrix%s%s'><tr><td>",
            names_fit_upright(m) ? "" : " turned", c->side <= ROOMY_SIDE ? " roomy" : "");
    for (int column = 0; column < c->side; column++) {
        fputs("<th scope=col>", m->out);
        write_label(m, c->classes[column]);
    }
    if (m->columns > c->side)
        fputs("<th scope=col><i>other</i>", m->out);
    fputs("<th scope=col class=share>recall", m->out);
    for (int row = 0; row < c->side; row++)
        write_row(m, row);
    if (whole)
        write_precisions(m);
    fputs("</table></div></div>\n", m->out);
}

static void write_list(const matrix *m, const char *title, const pair_tally *list, int count)
{
    fprintf(m->out, "<h3>%s</h3><table class='rows names'>", title);
    for (const pair_tally *t = list; t < list + min_i64(count, CONFUSION_LISTED); t++) {
        fputs("\n<tr><th scope=row>", m->out);
        write_label(m, t->pair.truth);
        if (t->pair.predicted != t->pair.truth) {
            fputs(" <span class=note>as</span> ", m->out);
            write_label(m, t->pair.predicted);
        }
        fprintf(m->out, "<td>%s of %s", text_count(t->count).text, text_count(t->samples).text);
        write_share(m->out, t->count, t->samples);
    }
    fputs("</table>", m->out);
}

void page_write_matrix(FILE *out, const page_facts *f)
{
    const confusion *c = &f->examples.confusion;
    matrix m = {out, c, class_labels_of(f->job->val), c->side};
    for (int row = 0; row < c->side; row++)
        if (c->cells[row][c->side] > 0)
            m.columns = c->side + 1;
    fputs("<div class=beside>", out);
    write_table(&m);
    if (c->side > ROOMY_SIDE && c->mistake_count > 0) {
        fputs("<div class=card>", out);
        write_list(&m, "Commonest mistakes", c->mistakes, c->mistake_count);
        fputs("</div>", out);
    }
    if (c->side < c->occurring && c->weakest_count > 0) {
        fputs("<div class=card>", out);
        write_list(&m, "Lowest recall", c->weakest, c->weakest_count);
        fputs("</div>", out);
    }
    fputs("</div>", out);
}

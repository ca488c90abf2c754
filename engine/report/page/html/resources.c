/* Where time and memory go. */
#include "engine/report/page/html/page.h"

#include "engine/report/page/html/markup.h"

#include <string.h>

typedef struct {
    const char *name, *meaning;
    double amount;
} portion;

static short_text in_bytes(double amount)
{
    return text_bytes((size_t)amount);
}

/* A bar, and a row for each of its parts. */
static void write_portions(FILE *out, const portion *parts, int count, short_text (*say)(double))
{
    double total = 0;
    for (int i = 0; i < count; i++)
        total += parts[i].amount;
    fputs("<div class=bar>", out);
    for (int i = 0; i < count; i++)
        if (parts[i].amount > total / 1000)
            fprintf(out, "<i class=c%d style='flex:%.1f' title=%s></i>", i,
                    100 * parts[i].amount / total, parts[i].name);
    fputs("</div><table class=rows>", out);
    for (int i = 0; i < count; i++)
        fprintf(out,
                "\n<tr><th scope=row><span class='key c%d'>%s</span> <small>%s</small><td>%s"
                "<td class=share>%.0f%%",
                i, parts[i].name, parts[i].meaning, say(parts[i].amount).text,
                total > 0 ? 100 * parts[i].amount / total : 0);
    fputs("</table>", out);
}

static void write_time(FILE *out, const page_facts *f)
{
    static const char *const meanings[SPENT_COUNT] = {
        [SPENT_COMPUTE] = "the model and the update",
        [SPENT_INPUT] = "reading and preparing samples",
        [SPENT_COMMUNICATION] = "waiting for all-reduces",
        [SPENT_HOST] = "enqueuing, copies and metrics"};
    const time_split *timed = &f->totals->timed;
    portion parts[SPENT_COUNT];
    for (int i = 0; i < SPENT_COUNT; i++)
        parts[i] = (portion){spent_name(i), meanings[i], timed->seconds[i]};
    fputs("<section id=time><h2>Where time goes</h2><div class='card halves'><div>", out);
    write_portions(out, parts, SPENT_COUNT, text_duration);
    verdict v = totals_verdict(f->totals, f->job);
    char *reason = strchr(v.text, ':');
    if (reason)
        *reason++ = '\0';
    fputs("</div><div><p class=verdict><b>", out);
    html_text(out, v.text);
    fputs("</b>", out);
    html_text(out, reason ? reason : "");
    fprintf(out,
            "</p><p class=note>Means over the ranks, in %s step%s%s. Another %s went to starting, "
            "validation, saving and this page.</p></div></div></section>\n",
            text_count(timed->steps).text, text_plural(timed->steps),
            f->first_step ? " since the run continued" : "",
            text_duration(fmax(f->seconds - split_seconds(timed), 0)).text);
}

static void write_memory(FILE *out, const page_facts *f)
{
    plan_bytes arena = plan_measure(f->job->plan);
    const host_bytes *host = &f->host;
    const portion on_device[] = {{"parameters", "", (double)arena.parameters},
                                 {"gradients", "", (double)arena.gradients},
                                 {"optimizer", "", (double)arena.optimizer},
                                 {"activations", "", (double)arena.activations},
                                 {"workspace", "", (double)arena.workspace},
                                 {"input", "", (double)arena.input}};
    const portion on_host[] = {
        {"program", host->estimated ? "with an estimate for CUDA" : "code, libraries and threads",
         (double)host->program},
        {"prefetch", "the loader's slots", (double)host->prefetch},
        {"cache", "once it is full", (double)host->cache},
        {"index", "the data sets", (double)host->index},
        {"results", "validation and saving", (double)host->results},
        {"steps", "rows of metrics", (double)host->steps}};
    bool gpu = f->job->device.is_gpu;
    fprintf(out,
            "<section id=memory><h2>Where memory goes</h2><p class=note>As planned, for one rank."
            "</p><div class=grid><div class=card><div class=caption><h3>%s</h3><b>%s</b></div>",
            gpu ? "On the GPU" : "The model's arena", text_bytes(arena.total).text);
    write_portions(out, on_device, COUNT_OF(on_device), in_bytes);
    fprintf(out, "</div><div class=card><div class=caption><h3>%s</h3><b>%s</b></div>",
            gpu ? "On the host" : "The rest of the process", text_bytes(host->total).text);
    write_portions(out, on_host, COUNT_OF(on_host), in_bytes);
    fputs("</div></div></section>\n", out);
}

void page_write_resources(FILE *out, const page_facts *f)
{
    if (f->totals->timed.steps > 0)
        write_time(out, f);
    write_memory(out, f);
}

#include "engine/report/page/report.h"

#include "base/clock.h"
#include "base/file.h"
#include "engine/classes/ranking.h"
#include "engine/report/page/events/events.h"
#include "engine/report/page/html/page.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* No page is begun while pages have taken more than one part in so many of the run's time. */
enum { BUDGET_DIVISOR = 500 };
enum { FIRST_REFRESH_SECONDS = 1 };

struct report {
    page_facts facts;
    const run_folder *folder;
    progress *bar;
    event_log *events; /* NULL once it has failed */
    bool warned_of_page, has_news;
    double started, wanted_at, allowed_at; /* on clock_seconds */
};

static void warn(progress *bar, const char *lost)
{
    progress_clear(bar);
    fprintf(stderr, "Warning  %s; training goes on, but %s\n", status_message(), lost);
}

static void check_page(report *r, status st)
{
    if (st != OK && !r->warned_of_page)
        warn(r->bar, "report.html may be incomplete");
    r->warned_of_page |= st != OK;
}

static void check_events(report *r, status st)
{
    if (st == OK)
        return;
    warn(r->bar, "TensorBoard gets no more events");
    event_log_destroy(r->events);
    r->events = NULL;
}

static void flush_events(report *r)
{
    if (r->events)
        check_events(r, event_log_flush(r->events));
}

static void take_scalar(void *context, const char *tag, int64_t step, double value)
{
    report *r = context;
    if (r->events)
        event_log_add(r->events, tag, step, value);
    if (page_charts(r->facts.job, tag))
        check_page(r, history_add(&r->facts.history, tag, step, value));
}

/* The folder is locked, so one name serves, and what a kill leaves there is reused. Only a last
 * page is worth a wait for the disk. */
static status write_page(const report *r)
{
    const char *path = run_folder_file(r->folder, FILE_REPORT);
    char partial[PATH_MAX + sizeof ".partial"];
    snprintf(partial, sizeof partial, "%s.partial", path);
    FILE *out = fopen(partial, "we");
    if (!out)
        return fail(ERR_RUNTIME, "%s: cannot write: %s", path, strerror(errno));
    status st = page_write(out, &r->facts);
    bool written = fflush(out) == 0 && !ferror(out) &&
                   (r->facts.state == RUN_RUNNING || fsync(fileno(out)) == 0);
    written &= fclose(out) == 0;
    if (st == OK && !(written && rename(partial, path) == 0))
        st = fail(ERR_RUNTIME, "%s: cannot write: %s", path, strerror(errno));
    if (st != OK)
        unlink(partial);
    return st;
}

/* Pages come quickly at first, and then at the pace at which the browser reloads them. */
static void publish(report *r)
{
    double before = clock_seconds();
    r->facts.seconds = before - r->started;
    check_page(r, write_page(r));
    double now = clock_seconds();
    r->allowed_at += BUDGET_DIVISOR * (now - before);
    r->wanted_at = now + fmin(fmax(r->facts.seconds, FIRST_REFRESH_SECONDS), PAGE_RELOAD_SECONDS);
    r->has_news = false;
}

report *report_create(const job *j, const run_folder *folder, const run_totals *totals,
                      progress *bar, int64_t done_steps)
{
    report *r = folder ? calloc(1, sizeof *r) : NULL;
    if (folder && !r) {
        (void)fail_memory();
        warn(bar, "there will be no report");
    }
    if (!r)
        return NULL;
    /* A write past `ulimit -f` then fails like any other, and does not end the process. */
    signal(SIGXFSZ, SIG_IGN);
    r->folder = folder;
    r->bar = bar;
    r->facts.job = j;
    r->facts.totals = totals;
    r->facts.host = host_bytes_plan(j);
    r->facts.step = r->facts.first_step = done_steps;
    check_events(r, event_log_create(&r->events, run_folder_file(folder, FILE_EVENTS), done_steps));
    check_page(
        r, scalars_of_file(&(scalar_sink){take_scalar, r}, run_folder_file(folder, FILE_METRICS)));
    flush_events(r);
    r->started = clock_seconds();
    publish(r);
    /* That page paid for cold caches, and the first steps are the ones that a user waits for. */
    r->allowed_at = r->started;
    return r;
}

void report_destroy(report *r)
{
    if (!r)
        return;
    event_log_destroy(r->events);
    history_release(&r->facts.history);
    frame_pictures_release(&r->facts.pictures);
    json_decref(r->facts.val);
    free(r);
}

void report_steps(report *r, const step_state *rows, int64_t count)
{
    if (!r || count == 0)
        return;
    for (int64_t i = 0; i < count; i++)
        scalars_of_step(&(scalar_sink){take_scalar, r}, r->facts.job->graph, &rows[i]);
    r->facts.step = rows[count - 1].step;
    flush_events(r);
}

void report_validation(report *r, int64_t step, const val_examples *examples)
{
    if (!r)
        return;
    json_decref(r->facts.val);
    r->facts.val = ranking_brief(r->facts.totals->val);
    scalars_of_validation(&(scalar_sink){take_scalar, r}, step, r->facts.val);
    flush_events(r);
    r->facts.examples = *examples;
    r->facts.val_step = step;
    check_page(r, frame_pictures_update(&r->facts.pictures, r->facts.job->val, examples));
    r->has_news = true;
}

bool report_is_due(const report *r)
{
    if (!r)
        return false;
    double now = clock_seconds();
    return now >= r->allowed_at && (r->has_news || now >= r->wanted_at);
}

void report_refresh(report *r)
{
    if (report_is_due(r))
        publish(r);
}

void report_end(report *r, run_state state, const char *message)
{
    if (!r)
        return;
    char kept[STATUS_MESSAGE_BYTES];
    memcpy(kept, status_message(), sizeof kept);
    r->facts.state = state;
    snprintf(r->facts.message, sizeof r->facts.message, "%s", message ? message : "");
    publish(r);
    status_set_message("%s", kept);
}

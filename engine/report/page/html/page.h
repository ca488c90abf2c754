/* The report as one HTML page, with no script and nothing to fetch. */
#ifndef ENGINE_REPORT_PAGE_HTML_PAGE_H
#define ENGINE_REPORT_PAGE_HTML_PAGE_H

#include "engine/footprint/host.h"
#include "engine/report/page/history.h"
#include "engine/report/page/pictures.h"
#include "engine/report/page/report.h"

enum { PAGE_RELOAD_SECONDS = 15 };

typedef struct {
    const job *job;
    const run_totals *totals;
    run_state state;
    char message[STATUS_MESSAGE_BYTES];
    int64_t step, first_step; /* done now, and when this process started */
    double seconds;           /* since then */
    host_bytes host;
    history history;
    json_t *val; /* this and the rest are of the process's latest validation, if any */
    int64_t val_step;
    val_examples examples;
    frame_pictures pictures;
} page_facts;

/* The caller checks the stream. */
status page_write(FILE *out, const page_facts *f);

/* Whether the page has a use for that tag's history. */
bool page_charts(const job *j, const char *tag);

/* The page's parts. */
void page_write_style(FILE *out);
void page_write_scores(FILE *out, const page_facts *f); /* their tiles among the headline figures */
void page_write_curves(FILE *out, const page_facts *f);
void page_write_matrix(FILE *out, const page_facts *f);
void page_write_frames(FILE *out, const page_facts *f);
void page_write_resources(FILE *out, const page_facts *f);
status page_write_settings(FILE *out, const config *cfg);

#endif

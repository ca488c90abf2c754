/* report.html and the TensorBoard events of a training run. Nothing here fails or talks to another
 * rank: trouble gives one warning. Every function accepts a
 * NULL report, which is what ranks without the folder have. */
#ifndef ENGINE_REPORT_PAGE_REPORT_H
#define ENGINE_REPORT_PAGE_REPORT_H

#include "engine/eval/examples.h"
#include "engine/report/progress.h"

typedef enum { RUN_RUNNING, RUN_STOPPED, RUN_FAILED, RUN_FINISHED } run_state;

typedef struct report report;

/* After run_folder_begin: reads the steps so far from metrics.jsonl, and writes a first page. It
 * borrows the pointers until it is destroyed; `bar` is taken off the screen before a warning. */
report *report_create(const job *j, const run_folder *folder, const run_totals *totals,
                      progress *bar, int64_t done_steps);
void report_destroy(report *r);

/* Each follows the same lines of metrics.jsonl. The second reads totals->val. */
void report_steps(report *r, const step_state *rows, int64_t count);
void report_validation(report *r, int64_t step, const val_examples *examples);

/* Whether report_refresh would write the page. The ranks then leave that time out of their steps'.
 */
bool report_is_due(const report *r);
void report_refresh(report *r);

/* Writes the last page, which does not reload itself. `message` says why, or is NULL. A later call
 * replaces that page. status_message() stays as it was. */
void report_end(report *r, run_state state, const char *message);

#endif

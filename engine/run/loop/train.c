#include "engine/run/loop/train.h"

#include "base/file.h"
#include "engine/eval/validate.h"
#include "engine/report/page/report.h"
#include "engine/report/progress.h"
#include "engine/run/checkpoint.h"
#include "engine/run/choices.h"
#include "engine/run/loop/stepper.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    job *job;
    run_folder *folder; /* NULL on ranks that write nothing */
    report *report;     /* likewise */
    progress progress;
    batching_cursor cursor;
    stepper steps;
    validator *validator;
    int64_t good_steps; /* updates done, with those of a round trip that then failed */
    int64_t first_step, saved_step;
    trip_probes probes;
    bool files_counted;
    run_totals totals;
} trainer;

static status read_rows(trainer *t, int64_t count)
{
    const stepper *s = &t->steps;
    int64_t good = stepper_good_steps(s, count);
    t->good_steps = s->step + good;
    if (good > 0)
        t->totals.skipped_steps = t->good_steps - s->rows[good - 1].scaling.updates;
    if (t->folder && good > 0) {
        TRY(metrics_write_steps(t->folder, t->job->graph, s->rows, good));
        progress_steps(&t->progress, s->rows, good);
        report_steps(t->report, s->rows, good);
    }
    return stepper_explain_halt(s, count);
}

static status round_trip(trainer *t, int64_t count)
{
    run_totals *totals = &t->totals;
    time_split trip;
    TRY(stepper_run(&t->steps, count));
    TRY(comm_agree(t->job->ranks, read_rows(t, count)));
    t->steps.own.wants_pause = report_is_due(t->report);
    TRY(stepper_finish(&trip, &t->steps, count));
    /* The first step pays for cold caches and an empty loader, so later ones replace it. */
    if (totals->round_trips == 1)
        totals->timed = (time_split){0};
    split_add(&totals->timed, &trip);
    bool first = totals->round_trips++ == 0;
    split_add(first ? &totals->epochs.first_step : &totals->epochs.since, &trip);
    if (job_steps_per_trip(t->job) != CONFIG_AUTO)
        return OK;
    split_add(&t->probes.all, &trip);
    if (!first)
        t->probes.trips[t->probes.count++] = trip;
    return OK;
}

static bool is_due(const trainer *t, int64_t period)
{
    return period > 0 && t->steps.step > 0 && t->steps.step % period == 0;
}

static int64_t steps_until(const trainer *t, int64_t period)
{
    return period > 0 ? period - t->steps.step % period : INT64_MAX;
}

static int64_t trip_length(const trainer *t)
{
    const job *j = t->job;
    if (t->totals.round_trips == 0 || job_steps_per_trip(j) == CONFIG_AUTO)
        return 1;
    int64_t steps = min_i64(job_steps_per_trip(j), j->batching.total_steps - t->steps.step);
    int64_t epoch = j->batching.steps_per_epoch;
    /* So that each of the first epochs has a report of its own. */
    if (t->totals.steps_measured && t->steps.step / epoch - t->first_step / epoch < PROMPT_REPORTS)
        steps = min_i64(steps, steps_until(t, epoch));
    steps = min_i64(steps, steps_until(t, job_validation_period(j)));
    return min_i64(steps, steps_until(t, j->cfg->run.checkpoint_every));
}

static status record_choice(trainer *t)
{
    progress_trip_steps(&t->progress, job_steps_per_trip(t->job));
    char *text;
    TRY(config_format(&text, t->job->cfg));
    status st = file_write(run_folder_file(t->folder, FILE_CONFIG), text, strlen(text));
    free(text);
    return st;
}

/* Every rank has the same probes, and so makes the same choice. */
static status settle_trip_steps(trainer *t)
{
    t->job->cfg->train.steps_per_execution =
        choose_trip_steps(&t->probes, t->job->cfg->data.workers);
    TRY(comm_agree(t->job->ranks, t->folder ? record_choice(t) : OK));
    stepper_restart_clock(&t->steps);
    return OK;
}

/* The first epoch that this process runs whole, or else the one that it starts in. */
static int64_t epoch_to_count(const batching *b, int64_t done_steps)
{
    int64_t whole = ceil_div(done_steps, b->steps_per_epoch);
    return whole < b->total_steps / b->steps_per_epoch ? whole : done_steps / b->steps_per_epoch;
}

static status count_files(trainer *t)
{
    int64_t counts[] = {t->steps.bad, t->steps.rotated};
    TRY(comm_sum(t->job->ranks, counts, COUNT_OF(counts), COMM_I64));
    t->files_counted = true;
    t->totals.bad_samples = counts[0];
    t->totals.rotated_images = counts[1];
    int64_t samples = t->job->batching.samples;
    if (2 * counts[0] > samples)
        return comm_agree(
            t->job->ranks,
            fail(ERR_INPUT,
                 "%s: %s of the %s training images could not be read, and data.bad_samples=skip "
                 "allows at most half; trainer check lists them",
                 t->job->cfg->data.train, text_count(counts[0]).text, text_count(samples).text));
    if (t->folder)
        progress_files(&t->progress, &t->totals, !job_is_detector(t->job));
    return OK;
}

/* An epoch's end need not end a round trip, so this comes after the one that passed it. */
static status report_epochs(trainer *t)
{
    const batching *b = &t->job->batching;
    int64_t step = t->steps.step;
    epoch_log *log = &t->totals.epochs;
    if (!t->files_counted &&
        (step == b->total_steps || step / b->steps_per_epoch > t->steps.counted_epoch))
        TRY(count_files(t));
    if (!t->folder || !epoch_log_is_due(log, b, step))
        return OK;
    progress_clear(&t->progress);
    speed_facts facts = speed_facts_of(t->job, t->totals.steps_measured);
    return epoch_log_report(log, b, step, &facts);
}

static status save_checkpoint(trainer *t)
{
    if (t->folder && t->saved_step < t->good_steps)
        TRY(MARKED(
            &t->job->device, "checkpoint",
            checkpoint_save(t->job, run_folder_file(t->folder, FILE_CHECKPOINTS), t->good_steps)));
    t->saved_step = t->good_steps;
    return OK;
}

static status validate_now(trainer *t)
{
    json_decref(t->totals.val);
    TRY(validate(&t->totals.val, t->validator));
    if (!t->folder)
        return comm_agree(t->job->ranks, OK);
    progress_validation(&t->progress, t->totals.val);
    report_validation(t->report, t->steps.step, validator_examples(t->validator));
    return comm_agree(t->job->ranks,
                      metrics_write_validation(t->folder, t->steps.step, t->totals.val));
}

/* The other ranks wait here, and not in the next all-reduce, where it would count as a step's. */
static status refresh_report(trainer *t)
{
    report_refresh(t->report);
    return comm_agree(t->job->ranks, OK);
}

/* A checkpoint comes before its step's validation, so a run that continues from it validates. */
static status loop(trainer *t)
{
    const job *j = t->job;
    for (;;) {
        bool last = t->steps.step == j->batching.total_steps;
        bool saves = is_due(t, j->cfg->run.checkpoint_every);
        bool validates = j->val && (last || is_due(t, job_validation_period(j)));
        if (job_steps_per_trip(j) == CONFIG_AUTO && t->probes.count >= (last ? 1 : TRIP_PROBES))
            TRY(settle_trip_steps(t));
        if (t->totals.round_trips > 0)
            TRY(report_epochs(t));
        if (saves)
            TRY(comm_agree(j->ranks, save_checkpoint(t)));
        if (validates)
            TRY(validate_now(t));
        if (last)
            return OK;
        bool reports = validates || t->steps.timings[0].wants_pause;
        if (reports)
            TRY(refresh_report(t));
        if (saves || reports)
            stepper_restart_clock(&t->steps);
        TRY(MARKED(&j->device, "round trip", round_trip(t, trip_length(t))));
    }
}

static status start(trainer *t)
{
    job *j = t->job;
    stepper *s = &t->steps;
    t->totals.steps_measured = job_steps_per_trip(j) == CONFIG_AUTO;
    int64_t most = t->totals.steps_measured ? MOST_AUTO_STEPS : job_steps_per_trip(j);
    TRY(stepper_init(s, min_i64(most, j->batching.total_steps)));
    TRY(executor_read_step(s->rows, j->executor));
    t->totals.skipped_steps = s->step - s->rows->scaling.updates;
    if (j->val)
        TRY(validator_create(&t->validator, j));
    stepper_restart_clock(s);
    return feed_start(s->feed, batching_next, &t->cursor);
}

static status finish(trainer *t)
{
    if (t->totals.skipped_steps == t->steps.step)
        return fail_for_skips(t->steps.step, t->steps.step);
    TRY(job_save(t->job, run_folder_file(t->folder, FILE_WEIGHTS), 1, (const char *[]){NULL}));
    report_end(t->report, RUN_FINISHED, NULL);
    /* Last, because it marks the run as finished. */
    TRY(metrics_write_summary(t->folder, t->job, &t->totals));
    progress_finish(&t->progress, t->job, &t->totals, run_folder_file(t->folder, FILE_WEIGHTS));
    return OK;
}

/* After a bad sample. A halted step changes nothing, so the device still holds the step before it.
 */
static void keep_work(trainer *t)
{
    char reason[STATUS_MESSAGE_BYTES];
    memcpy(reason, status_message(), sizeof reason);
    if (save_checkpoint(t) == OK)
        status_set_message("%s\nThe run is saved after step %" PRId64
                           ". Once that is mended, the same command continues it.",
                           reason, t->good_steps);
    else
        status_set_message("%s\nThe run could not be saved: %s", reason, status_message());
}

status train(job *j, run_folder *folder, int64_t done_steps)
{
    trainer t = {
        .job = j,
        .folder = folder,
        .cursor = {.batching = &j->batching, .rank = comm_rank(j->ranks), .step = done_steps},
        .steps = {.job = j,
                  .batching = &j->batching,
                  .step = done_steps,
                  .counted_epoch = epoch_to_count(&j->batching, done_steps)},
        .totals.epochs.reported_step = done_steps,
        .good_steps = done_steps,
        .first_step = done_steps,
        .saved_step = done_steps};
    t.report = report_create(j, folder, &t.totals, &t.progress, done_steps);
    if (folder)
        progress_start(&t.progress, &j->batching, done_steps);
    status st = refresh_report(&t);
    if (st == OK)
        st = comm_agree(j->ranks, start(&t));
    if (st == OK)
        st = loop(&t);
    if (st == OK)
        st = comm_agree(j->ranks, folder ? finish(&t) : OK);
    else if (st == ERR_INPUT && folder && t.good_steps > 0)
        keep_work(&t);
    if (st != OK)
        report_end(t.report, RUN_FAILED, status_message());
    report_destroy(t.report);
    progress_clear(&t.progress);
    stepper_release(&t.steps);
    validator_destroy(t.validator);
    json_decref(t.totals.epochs.records);
    json_decref(t.totals.val);
    return st;
}

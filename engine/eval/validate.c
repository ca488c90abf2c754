#include "engine/eval/validate.h"

#include "engine/eval/scores.h"
#include "engine/run/feed.h"
#include "engine/watch/input.h"

#include <stdlib.h>

/* The ranks agree after this many passes each, so that a stop that reached one soon ends them all.
 */
enum { ROUND_PASSES = 32 };

/* A pass that the device has been given and the host has not scored yet. */
typedef struct {
    loader_slot *slot;
    void *results;
    device_event *done;
} flight;

struct validator {
    job *job;
    batching batching;
    batching_cursor cursor;
    feed *feed;
    stopper *stop;
    FILE *records;
    val_examples examples;
    int depth;
    flight flights[];
};

/* Two for each lane, so that the device works on one while the host scores the other. */
static int flight_count(const job *j)
{
    return 2 * j->plan->options.lanes;
}

int validate_slots(const job *j)
{
    return flight_count(j) + (int)min_i64(j->cfg->data.workers, j->cfg->data.prefetch);
}

size_t validate_result_bytes(const job *j, int64_t samples)
{
    return sizeof(validator) + (size_t)flight_count(j) * j->plan->result_bytes +
           scores_peak_bytes(j, samples);
}

static status allocate(validator *v)
{
    job *j = v->job;
    backend *be = &j->device;
    for (flight *f = v->flights; f < v->flights + v->depth; f++) {
        TRY(be->allocate_pinned(&f->results, be, j->plan->result_bytes));
        TRY(be->event_create(&f->done, be));
    }
    return feed_create(&v->feed, j, false, validate_slots(j));
}

status validator_create(validator **out, job *j)
{
    *out = NULL;
    validator *v = calloc(1, sizeof *v + (size_t)flight_count(j) * sizeof(flight));
    if (!v)
        return fail_memory();
    v->job = j;
    v->depth = flight_count(j);
    /* The whole set as one step of grains, so a pass's samples do not depend on the rank count. */
    int64_t samples = dataset_describe(j->val)->count;
    v->batching = (batching){.samples = samples,
                             .global_batch = samples,
                             .steps_per_epoch = 1,
                             .total_steps = 1,
                             .ranks = comm_size(j->ranks),
                             .exact = true,
                             .micro_batch = job_pass_size(j)};
    status st = allocate(v);
    if (st == OK)
        *out = v;
    else
        validator_destroy(v);
    return st;
}

void validator_destroy(validator *v)
{
    if (!v)
        return;
    backend *be = &v->job->device;
    feed_destroy(v->feed);
    for (flight *f = v->flights; f < v->flights + v->depth; f++) {
        be->event_destroy(f->done);
        be->release_pinned(be, f->results);
    }
    free(v);
}

void validator_heed(validator *v, stopper *stop)
{
    v->stop = stop;
}

static bool is_cut_short(const validator *v)
{
    return v->stop && v->stop->cause != STOP_NONE;
}

static status land(validator *v, flight *f)
{
    if (!f->slot)
        return OK;
    pulse *p = comm_pulse(v->job->ranks);
    pulse_wait(p, executor_wait_kind(v->job->executor));
    status st = v->job->device.event_wait(f->done);
    pulse_wait(p, WAIT_NONE);
    TRY(st);
    TRY(scores_record(v->records, v->job, f->slot, f->results));
    loader_release(f->slot);
    f->slot = NULL;
    return OK;
}

/* Turn i scores an earlier pass and starts pass i, where there are such. */
static status take_turns(validator *v, int64_t first, int64_t end)
{
    job *j = v->job;
    int64_t passes = batching_pass_count(&v->batching, 0, v->cursor.rank);
    for (int64_t i = first; i < end; i++) {
        flight *f = &v->flights[i % v->depth];
        TRY(land(v, f));
        if (i >= passes)
            continue;
        if (!input_await(v->feed, comm_pulse(j->ranks), v->stop))
            return OK;
        int lane = (int)(i % j->plan->options.lanes);
        TRY(feed_next(&f->slot, v->feed));
        TRY(executor_upload(j->executor, lane, f->slot->block, NULL));
        TRY(executor_evaluate(j->executor, lane, f->results, f->done));
    }
    return OK;
}

static status take_last_turns(validator *v, int64_t first, int64_t end)
{
    TRY(take_turns(v, first, end));
    TRY(executor_wait(v->job->executor));
    return fflush(v->records) == 0 ? OK : fail_memory();
}

/* Collective, and all ranks get the same result. `st` is this rank's so far. */
static status run_rounds(validator *v, status st)
{
    const batching *b = &v->batching;
    int64_t most = ceil_div(ceil_div(b->samples, b->micro_batch), b->ranks), first = 0;
    for (; v->stop && first + ROUND_PASSES < most; first += ROUND_PASSES) {
        st = st == OK ? take_turns(v, first, first + ROUND_PASSES) : st;
        TRY(stopper_agree(v->stop, st, NULL, 0));
        if (is_cut_short(v))
            return OK;
    }
    st = st == OK ? take_last_turns(v, first, most + v->depth) : st;
    return v->stop ? stopper_agree(v->stop, st, NULL, 0) : comm_agree(v->job->ranks, st);
}

/* Likewise. The caller frees *records, after a failure too. */
static status score_own_samples(char **records, size_t *size_bytes, validator *v)
{
    v->cursor = (batching_cursor){.batching = &v->batching, .rank = comm_rank(v->job->ranks)};
    v->records = open_memstream(records, size_bytes);
    status st =
        run_rounds(v, v->records ? feed_start(v->feed, batching_next, &v->cursor) : fail_memory());
    /* That would wait for the loader's threads, and the checkpoint comes first. */
    if (!is_cut_short(v))
        feed_stop(v->feed);
    return v->records && fclose(v->records) != 0 && st == OK ? fail_memory() : st;
}

status validate(json_t **out, validator *v)
{
    *out = NULL;
    job *j = v->job;
    char *own = NULL, *all = NULL;
    size_t own_bytes = 0, all_bytes = 0;
    status st = MARKED(&j->device, "validation", score_own_samples(&own, &own_bytes, v));
    if (st == OK && !is_cut_short(v))
        st = comm_gather(&all, &all_bytes, j->ranks, own, own_bytes);
    if (st == OK && !is_cut_short(v))
        st = comm_agree(j->ranks, all ? scores_total(out, &v->examples, j, all, all_bytes) : OK);
    free(all);
    free(own);
    return st;
}

const val_examples *validator_examples(const validator *v)
{
    return &v->examples;
}

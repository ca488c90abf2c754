#include "engine/eval/validate.h"

#include "engine/eval/scores.h"
#include "engine/run/feed.h"

#include <stdlib.h>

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

static status land(validator *v, flight *f)
{
    if (!f->slot)
        return OK;
    TRY(v->job->device.event_wait(f->done));
    TRY(scores_record(v->records, v->job, f->slot, f->results));
    loader_release(f->slot);
    f->slot = NULL;
    return OK;
}

static status run_passes(validator *v)
{
    job *j = v->job;
    v->cursor = (batching_cursor){.batching = &v->batching, .rank = comm_rank(j->ranks)};
    int64_t passes = batching_pass_count(&v->batching, 0, v->cursor.rank);
    TRY(feed_start(v->feed, batching_next, &v->cursor));
    for (int64_t i = 0; i < passes + v->depth; i++) {
        flight *f = &v->flights[i % v->depth];
        TRY(land(v, f));
        if (i >= passes)
            continue;
        int lane = (int)(i % j->plan->options.lanes);
        TRY(feed_next(&f->slot, v->feed));
        TRY(executor_upload(j->executor, lane, f->slot->block, NULL));
        TRY(executor_evaluate(j->executor, lane, f->results, f->done));
    }
    return executor_wait(j->executor);
}

/* The caller frees *records, after a failure too. */
static status score_own_samples(char **records, size_t *size_bytes, validator *v)
{
    v->records = open_memstream(records, size_bytes);
    if (!v->records)
        return fail_memory();
    status st = run_passes(v);
    feed_stop(v->feed);
    return fclose(v->records) != 0 && st == OK ? fail_memory() : st;
}

status validate(json_t **out, validator *v)
{
    *out = NULL;
    job *j = v->job;
    char *own = NULL, *all = NULL;
    size_t own_bytes = 0, all_bytes = 0;
    status st = comm_agree(
        j->ranks, MARKED(&j->device, "validation", score_own_samples(&own, &own_bytes, v)));
    if (st == OK)
        st = comm_gather(&all, &all_bytes, j->ranks, own, own_bytes);
    if (st == OK)
        st = comm_agree(j->ranks, all ? scores_total(out, &v->examples, j, all, all_bytes) : OK);
    free(all);
    free(own);
    return st;
}

const val_examples *validator_examples(const validator *v)
{
    return &v->examples;
}

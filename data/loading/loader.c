/* A slot is free, then queued while workers fill it, then held by the caller. Workers take runs
 * of samples from the newest queued slot, and queue another only when all of those are taken. */
#include "data/loading/loader.h"

#include "base/clock.h"
#include "base/util.h"
#include "data/loading/sample.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Small samples are taken in runs of about this size, so that the lock is rarely needed. */
enum { RUN_BYTES = 32768 };

enum { SLOT_FLAGS = 3 };

typedef struct slot_state {
    loader_slot slot;        /* first, so that a pointer to it is one to the state */
    struct slot_state *next; /* in the free list or the queue */
    int64_t sequence;        /* of its pass */
    int taken, finished;     /* samples */
    bool held;
} slot_state;

/* The earliest sample that failed. Keeping the earliest makes the report independent of timing. */
typedef struct {
    status code;
    int64_t sequence;
    int place;
    char message[STATUS_MESSAGE_BYTES];
} failure;

struct loader {
    const dataset *set;
    loader_options options;
    int run_samples;
    slot_state *slots;
    image_placement *placements;
    bool *flags; /* those of all the slots */
    file_log *own_log;
    pthread_t *threads;
    int threads_started;

    pthread_mutex_t lock; /* guards all below, and the slots' states */
    pthread_cond_t work_ready, pass_ready;
    slot_state *free_slots, *oldest, *newest;
    /* The source is asked one pass ahead, so its end is known even while every slot is held. */
    pass_request upcoming;
    bool has_upcoming, stopping;
    int64_t passes_queued;
    failure failed;
    loader_totals totals;
};

static void ask_source(loader *input)
{
    pass_request *pass = &input->upcoming;
    input->has_upcoming = input->options.source(pass, input->options.source_context);
    assert(!input->has_upcoming ||
           (pass->count >= 1 && pass->count <= input->options.capacity && pass->first >= 0 &&
            pass->first < dataset_describe(input->set)->count));
}

/* A slot with samples that no worker has taken, or NULL. */
static slot_state *find_work(loader *input)
{
    if (input->newest && input->newest->taken < input->newest->slot.request.count)
        return input->newest;
    slot_state *state = input->free_slots;
    if (!state || !input->has_upcoming || input->failed.code != OK)
        return NULL;
    input->free_slots = state->next;
    state->next = NULL;
    state->slot.request = input->upcoming;
    state->sequence = input->passes_queued++;
    state->taken = state->finished = 0;
    *(input->newest ? &input->newest->next : &input->oldest) = state;
    input->newest = state;
    ask_source(input);
    pthread_cond_broadcast(&input->work_ready);
    return state;
}

static void record_failure(failure *failed, status code, int64_t sequence, int place)
{
    if (failed->code != OK &&
        (failed->sequence < sequence || (failed->sequence == sequence && failed->place < place)))
        return;
    failed->code = code;
    failed->sequence = sequence;
    failed->place = place;
    snprintf(failed->message, sizeof failed->message, "%s", status_message());
}

static void add_run(loader_totals *totals, const loader_totals *run, int samples, double seconds)
{
    totals->samples += samples;
    totals->cache_hits += run->cache_hits;
    totals->read_seconds += run->read_seconds;
    totals->decode_seconds += run->decode_seconds;
    totals->other_seconds += seconds - run->read_seconds - run->decode_seconds;
}

/* Called with the lock, which it gives up while it works. */
static void fill_run(loader *input, slot_state *state, sample_scratch *scratch)
{
    int first = state->taken;
    int end = (int)min_i64(state->slot.request.count, (int64_t)first + input->run_samples);
    state->taken = end;
    pthread_mutex_unlock(&input->lock);
    scratch->totals = (loader_totals){0};
    double started = clock_seconds();
    status st = OK;
    for (int place = first; place < end && st == OK; place++)
        st = sample_prepare(&state->slot, place, scratch, input->set, &input->options);
    double seconds = clock_seconds() - started;
    pthread_mutex_lock(&input->lock);
    add_run(&input->totals, &scratch->totals, end - first, seconds);
    if (st != OK)
        record_failure(&input->failed, st, state->sequence, first);
    state->finished += end - first;
    if (state->finished == state->slot.request.count)
        pthread_cond_signal(&input->pass_ready);
}

static void *work(void *argument)
{
    loader *input = argument;
    sample_scratch scratch = {0};
    pthread_mutex_lock(&input->lock);
    while (!input->stopping) {
        slot_state *state = find_work(input);
        if (state)
            fill_run(input, state, &scratch);
        else
            pthread_cond_wait(&input->work_ready, &input->lock);
    }
    pthread_mutex_unlock(&input->lock);
    sample_scratch_release(&scratch);
    return NULL;
}

static status start(loader *input)
{
    const loader_options *options = &input->options;
    input->slots = calloc(options->slots, sizeof *input->slots);
    input->placements =
        calloc((size_t)options->slots * options->capacity, sizeof *input->placements);
    input->threads = calloc(options->workers, sizeof *input->threads);
    input->flags = calloc((size_t)options->slots * options->capacity, SLOT_FLAGS * sizeof(bool));
    if (!input->slots || !input->placements || !input->threads || !input->flags)
        return fail_memory();
    if (!options->log) {
        TRY(file_log_create(&input->own_log, dataset_describe(input->set)->count));
        input->options.log = input->own_log;
    }
    for (size_t i = options->slots; i-- > 0;) {
        size_t capacity = (size_t)options->capacity;
        bool *flags = input->flags + i * SLOT_FLAGS * capacity;
        input->slots[i].slot =
            (loader_slot){.owner = input,
                          .block = options->memory + i * options->slot_bytes,
                          .placements = input->placements + i * options->capacity,
                          .unreadable = flags,
                          .is_bad = flags + capacity,
                          .is_rotated = flags + 2 * capacity};
        input->slots[i].next = input->free_slots;
        input->free_slots = &input->slots[i];
    }
    ask_source(input);
    for (int i = 0; i < options->workers; i++) {
        int reason = pthread_create(&input->threads[i], NULL, work, input);
        if (reason != 0)
            return fail(ERR_RUNTIME, "cannot start loader thread %d of %d: %s; lower data.workers",
                        i + 1, options->workers, strerror(reason));
        input->threads_started++;
    }
    return OK;
}

status loader_create(loader **out, const dataset *set, const loader_options *options)
{
    assert(options->capacity >= 1 && options->workers >= 1 && options->slots >= 1);
    *out = NULL;
    loader *input = malloc(sizeof *input);
    if (!input)
        return fail_memory();
    size_t sample_bytes = image_bytes(dataset_describe(set)->shape);
    *input = (loader){.set = set,
                      .options = *options,
                      .run_samples = (int)ceil_div(RUN_BYTES, (int64_t)sample_bytes),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .work_ready = PTHREAD_COND_INITIALIZER,
                      .pass_ready = PTHREAD_COND_INITIALIZER};
    status st = start(input);
    if (st == OK)
        *out = input;
    else
        loader_destroy(input);
    return st;
}

void loader_destroy(loader *input)
{
    if (!input)
        return;
    pthread_mutex_lock(&input->lock);
    input->stopping = true;
    pthread_cond_broadcast(&input->work_ready);
    pthread_mutex_unlock(&input->lock);
    for (int i = 0; i < input->threads_started; i++)
        pthread_join(input->threads[i], NULL);
    pthread_cond_destroy(&input->pass_ready);
    pthread_cond_destroy(&input->work_ready);
    pthread_mutex_destroy(&input->lock);
    file_log_destroy(input->own_log);
    free(input->flags);
    free(input->threads);
    free(input->placements);
    free(input->slots);
    free(input);
}

static bool must_wait(const loader *input)
{
    const slot_state *state = input->oldest;
    return state ? state->finished < state->slot.request.count : input->has_upcoming;
}

bool loader_wait(loader *input, double seconds)
{
    const int64_t second_ns = 1000000000;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t ns = until.tv_nsec + (int64_t)(seconds * (double)second_ns);
    until = (struct timespec){until.tv_sec + ns / second_ns, ns % second_ns};
    pthread_mutex_lock(&input->lock);
    int late = 0;
    while (must_wait(input) && !late)
        late = pthread_cond_timedwait(&input->pass_ready, &input->lock, &until);
    bool ready = !must_wait(input);
    pthread_mutex_unlock(&input->lock);
    return ready;
}

status loader_next(loader_slot **out, loader *input)
{
    *out = NULL;
    status st = OK;
    pthread_mutex_lock(&input->lock);
    while (must_wait(input))
        pthread_cond_wait(&input->pass_ready, &input->lock);
    slot_state *state = input->oldest;
    /* A failed pass stays at the head of the queue, and so fails every later call. */
    if (state && input->failed.code != OK && input->failed.sequence == state->sequence) {
        st = fail(input->failed.code, "%s", input->failed.message);
    } else if (state) {
        input->oldest = state->next;
        if (!input->oldest)
            input->newest = NULL;
        state->held = true;
        *out = &state->slot;
    }
    pthread_mutex_unlock(&input->lock);
    return st;
}

loader_totals loader_measure(loader *input)
{
    pthread_mutex_lock(&input->lock);
    loader_totals totals = input->totals;
    pthread_mutex_unlock(&input->lock);
    totals.rotated = file_log_count(input->options.log, FILE_ROTATED);
    totals.bad = file_log_count(input->options.log, FILE_BAD);
    for (int i = 0; i < input->threads_started; i++) {
        clockid_t clock;
        struct timespec used;
        if (pthread_getcpuclockid(input->threads[i], &clock) == 0 &&
            clock_gettime(clock, &used) == 0)
            totals.processor_seconds += (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
    }
    return totals;
}

void loader_release(loader_slot *slot)
{
    loader *input = slot->owner;
    slot_state *state = (slot_state *)slot;
    pthread_mutex_lock(&input->lock);
    assert(state->held);
    state->held = false;
    state->next = input->free_slots;
    input->free_slots = state;
    pthread_cond_signal(&input->work_ready);
    pthread_mutex_unlock(&input->lock);
}

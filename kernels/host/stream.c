/* A stream is a thread with a bounded queue, so the engine meets the same asynchrony on the CPU as
 * on a GPU. */
#include "kernels/host/host.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

enum { QUEUE_LENGTH = 256 };

typedef enum { WORK_LAUNCH, WORK_COPY, WORK_CALL, WORK_WAIT } work_kind;

typedef struct {
    work_kind kind;
    void *target; /* the program, the copy's destination, the call's argument or the other stream */
    const void *source;
    uint64_t amount; /* bytes to copy, or work that the other stream must have finished */
    status (*function)(void *);
} work;

struct device_stream {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t submitted_more, reached_goal;
    uint64_t submitted, finished;
    uint64_t goal; /* the least count that someone waits for; waking them for less wastes a core */
    bool closing;
    status failure;
    char message[STATUS_MESSAGE_BYTES];
    work queue[QUEUE_LENGTH];
};

/* A place in a stream. */
struct device_event {
    device_stream *stream;
    uint64_t position;
};

static void wait_locked(device_stream *s, uint64_t position)
{
    while (s->finished < position) {
        if (position < s->goal)
            s->goal = position;
        pthread_cond_wait(&s->reached_goal, &s->lock);
    }
}

static void wait_for(device_stream *s, uint64_t position)
{
    pthread_mutex_lock(&s->lock);
    wait_locked(s, position);
    pthread_mutex_unlock(&s->lock);
}

static status perform(const work *w)
{
    switch (w->kind) {
    case WORK_LAUNCH:
        return host_program_run(w->target);
    case WORK_COPY:
        memcpy(w->target, w->source, w->amount);
        return OK;
    case WORK_CALL:
        return w->function(w->target);
    default:
        wait_for(w->target, w->amount);
        return OK;
    }
}

static void *serve(void *argument)
{
    device_stream *s = argument;
#ifdef __x86_64__
    /* Denormals take a slow path in many processors. OpenMP's threads inherit this setting. */
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
    pthread_mutex_lock(&s->lock);
    while (s->finished < s->submitted || !s->closing) {
        if (s->finished == s->submitted) {
            pthread_cond_wait(&s->submitted_more, &s->lock);
            continue;
        }
        work w = s->queue[s->finished % QUEUE_LENGTH];
        pthread_mutex_unlock(&s->lock);
        status st = perform(&w);
        pthread_mutex_lock(&s->lock);
        if (st != OK && s->failure == OK) {
            s->failure = st;
            snprintf(s->message, sizeof s->message, "%s", status_message());
        }
        if (++s->finished >= s->goal) {
            s->goal = UINT64_MAX;
            pthread_cond_broadcast(&s->reached_goal);
        }
    }
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

static status submit(device_stream *s, work w)
{
    pthread_mutex_lock(&s->lock);
    if (s->submitted - s->finished == QUEUE_LENGTH)
        wait_locked(s, s->submitted - QUEUE_LENGTH / 2);
    s->queue[s->submitted++ % QUEUE_LENGTH] = w;
    pthread_mutex_unlock(&s->lock);
    pthread_cond_signal(&s->submitted_more);
    return OK;
}

/* An ordinary thread that wakes soon gets a core from one that computes. Among real-time threads,
 * as under chrt, that takes a higher priority. A refusal costs only speed. */
static void put_first(pthread_t thread)
{
    int policy;
    struct sched_param param;
    if (pthread_getschedparam(thread, &policy, &param) == 0 &&
        (policy == SCHED_FIFO || policy == SCHED_RR))
        (void)pthread_setschedprio(thread, param.sched_priority + 1);
}

static status stream_create(device_stream **out, backend *be, bool urgent)
{
    (void)be;
    *out = NULL;
    device_stream *s = malloc(sizeof *s);
    if (!s)
        return fail_memory();
    *s = (device_stream){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .submitted_more = PTHREAD_COND_INITIALIZER,
                         .reached_goal = PTHREAD_COND_INITIALIZER,
                         .goal = UINT64_MAX};
    int error = pthread_create(&s->thread, NULL, serve, s);
    if (error) {
        free(s);
        return fail(ERR_RUNTIME, "cannot start a compute thread: %s; lower run.threads",
                    strerror(error));
    }
    if (urgent)
        put_first(s->thread);
    *out = s;
    return OK;
}

static void stream_destroy(device_stream *s)
{
    if (!s)
        return;
    pthread_mutex_lock(&s->lock);
    s->closing = true;
    pthread_cond_signal(&s->submitted_more);
    pthread_mutex_unlock(&s->lock);
    pthread_join(s->thread, NULL);
    free(s);
}

static status stream_wait_idle(device_stream *s)
{
    wait_for(s, s->submitted);
    return s->failure == OK ? OK : fail(s->failure, "%s", s->message);
}

static status launch(device_stream *s, device_program *program)
{
    return submit(s, (work){.kind = WORK_LAUNCH, .target = program});
}

static status copy(device_stream *s, void *to, const void *from, size_t size_bytes)
{
    return submit(s, (work){.kind = WORK_COPY, .target = to, .source = from, .amount = size_bytes});
}

static status call_host(device_stream *s, status (*function)(void *), void *argument)
{
    return submit(s, (work){.kind = WORK_CALL, .target = argument, .function = function});
}

static status event_create(device_event **out, backend *be)
{
    (void)be;
    *out = calloc(1, sizeof **out);
    return *out ? OK : fail_memory();
}

static void event_destroy(device_event *event)
{
    free(event);
}

static status event_record(device_stream *s, device_event *event)
{
    *event = (device_event){s, s->submitted};
    return OK;
}

static status stream_wait_event(device_stream *s, device_event *event)
{
    if (!event->stream)
        return OK;
    return submit(s, (work){.kind = WORK_WAIT, .target = event->stream, .amount = event->position});
}

static status event_wait(device_event *event)
{
    if (event->stream)
        wait_for(event->stream, event->position);
    return OK;
}

static status event_query(bool *complete, device_event *event)
{
    *complete = true;
    if (event->stream) {
        pthread_mutex_lock(&event->stream->lock);
        *complete = event->stream->finished >= event->position;
        pthread_mutex_unlock(&event->stream->lock);
    }
    return OK;
}

void host_streams_init(backend *be)
{
    be->stream_create = stream_create;
    be->stream_destroy = stream_destroy;
    be->stream_wait_idle = stream_wait_idle;
    be->launch = launch;
    be->upload = copy;
    be->download = copy;
    be->copy = copy;
    be->call_host = call_host;
    be->event_create = event_create;
    be->event_destroy = event_destroy;
    be->event_record = event_record;
    be->stream_wait_event = stream_wait_event;
    be->event_wait = event_wait;
    be->event_query = event_query;
}

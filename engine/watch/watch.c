#include "engine/watch/watch.h"

#include "base/clock.h"
#include "base/text.h"
#include "comm/linger.h"
#include "engine/watch/stall.h"
#include "engine/watch/stopper.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* docs/stopping.md states these. */
#define GRACE_SECONDS 2.0 /* for the main thread or MPI to end the process in good order */
#define ECHO_SECONDS 0.5  /* within which a second SIGINT is a launcher's copy of the first */
#define KEEPER_TICK_SECONDS 0.1

typedef struct {
    pthread_t thread;
    int quit; /* an eventfd */
    bool running;
} helper;

struct watch {
    pulse pulse;
    int signals; /* a signalfd */
    roster launched, met;
    _Atomic(const roster *) job;
    char *folder;
    stall_detector stalls;
    /* The keeper touches no file, so it outlasts a file system that hangs the watchdog. */
    helper keeper, watchdog;
    _Atomic double timeout_seconds;
    _Atomic int64_t watchdog_ticks;
    _Atomic bool ending;
};

static void pause_for(double seconds)
{
    poll(NULL, 0, (int)(1000 * seconds));
}

typedef struct {
    const char *message; /* NULL to leave the first word to another rank */
    int exit_status;
} last_words;

static void *say_and_end(void *argument)
{
    const last_words *words = argument;
    if (words->message)
        dprintf(STDERR_FILENO, "trainer: %s\n", words->message);
    else
        pause_for(GRACE_SECONDS / 2);
    /* An abort would kill ranks that are about to leave with the right status. */
    if (words->exit_status != EXIT_STOPPED) {
        linger_prevent();
        comm_abort_job(words->exit_status);
    }
    _exit(words->exit_status);
}

/* Both printing and MPI_Abort can hang, so another thread does them. */
static _Noreturn void end_process(watch *w, const char *message, int exit_status)
{
    last_words words = {message, exit_status};
    pthread_t thread;
    bool first = !atomic_exchange(&w->ending, true);
    if (first && pthread_create(&thread, NULL, say_and_end, &words) != 0)
        say_and_end(&words);
    pause_for(first ? GRACE_SECONDS : 2 * GRACE_SECONDS);
    _exit(exit_status);
}

/* Sleeps until `seconds` are over or `other` can be read. False once the thread should end. */
static bool await(const helper *h, int other, double seconds)
{
    struct pollfd waits[] = {{.fd = h->quit, .events = POLLIN}, {.fd = other, .events = POLLIN}};
    poll(waits, 2, (int)fmin(ceil(1000 * seconds), INT32_MAX));
    return waits[0].revents == 0;
}

static void *run_watchdog(void *argument)
{
    watch *w = argument;
    notes_clear(w->folder);
    while (await(&w->watchdog, -1, w->stalls.timeout_seconds / TIMEOUT_TICKS)) {
        verdict_text verdict;
        stall_state state = stall_tick(&verdict, &w->stalls, w->job);
        w->watchdog_ticks++;
        if (state != STALL_NONE && !w->pulse.stopped)
            end_process(w, state == STALL_TO_REPORT ? verdict.text : NULL, EXIT_FAILURE);
    }
    stall_release(&w->stalls);
    return NULL;
}

/* The keeper's memory. Spans are sums of ticks, so they leave out time spent suspended. */
typedef struct {
    double interrupted_at; /* by the first SIGINT, or 0 */
    double asked_seconds, stopped_seconds, frozen_seconds, still_seconds;
    int64_t watchdog_ticks, signs;
} vigil;

static void die_of_interrupt(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(SIGINT);
}

static void take_signals(watch *w, vigil *v)
{
    for (struct signalfd_siginfo got; read(w->signals, &got, sizeof got) == sizeof got;) {
        if (w->pulse.signal == 0)
            w->pulse.signal = (int)got.ssi_signo;
        if (got.ssi_signo == SIGINT && v->interrupted_at == 0)
            v->interrupted_at = clock_seconds();
        else if (got.ssi_signo == SIGINT && clock_seconds() - v->interrupted_at > ECHO_SECONDS)
            die_of_interrupt();
    }
}

/* Start-up has long calls that look for no stop, and nothing to lose. Other ranks than the first
 * wait longer, since the launcher ends them once that has spoken. */
static void hurry_start_up(watch *w, vigil *v)
{
    if (w->pulse.signal == 0 || pulse_read(&w->pulse.task) != TASK_START)
        return;
    v->asked_seconds += KEEPER_TICK_SECONDS;
    double patience = w->job->rank == 0 ? GRACE_SECONDS : 3 * GRACE_SECONDS;
    if (v->asked_seconds < patience || atomic_exchange(&w->pulse.stopped, true))
        return;
    char message[128];
    snprintf(message, sizeof message,
             "stopped by %s during start-up. Nothing is lost; run the same command again.",
             stop_cause_name(w->pulse.signal));
    end_process(w, message, EXIT_STOPPED);
}

/* Once a stopped run is saved, a loader thread that is stuck on a file must not hold it up. */
static void hurry_exit(watch *w, vigil *v)
{
    v->stopped_seconds += w->pulse.stopped ? KEEPER_TICK_SECONDS : 0;
    if (v->stopped_seconds >= GRACE_SECONDS)
        _exit(EXIT_STOPPED);
}

static void back_up_watchdog(watch *w, vigil *v)
{
    int64_t ticks = w->watchdog_ticks, step = pulse_read(&w->pulse.step);
    int64_t signs = pulse_read(&w->pulse.waits) + pulse_read(&w->pulse.calls);
    v->frozen_seconds = ticks == v->watchdog_ticks ? v->frozen_seconds + KEEPER_TICK_SECONDS : 0;
    v->still_seconds = signs == v->signs ? v->still_seconds + KEEPER_TICK_SECONDS : 0;
    v->watchdog_ticks = ticks;
    v->signs = signs;
    double timeout = w->timeout_seconds;
    if (timeout == 0 || v->still_seconds < timeout || v->frozen_seconds < timeout / 2)
        return;
    char message[STATUS_MESSAGE_BYTES];
    snprintf(message, sizeof message,
             "step %" PRId64 ": rank %d on %s gave up (run.timeout is %s): the job is not moving, "
             "and the file system of %s does not answer",
             step, w->job->rank, host_name_own().text, text_duration(timeout).text, w->folder);
    end_process(w, message, EXIT_FAILURE);
}

static void *run_keeper(void *argument)
{
    watch *w = argument;
    vigil v = {0};
    double due = clock_seconds() + KEEPER_TICK_SECONDS;
    while (await(&w->keeper, w->signals, fmax(due - clock_seconds(), 0))) {
        take_signals(w, &v);
        if (clock_seconds() < due)
            continue;
        due = clock_seconds() + KEEPER_TICK_SECONDS;
        hurry_start_up(w, &v);
        hurry_exit(w, &v);
        back_up_watchdog(w, &v);
    }
    return NULL;
}

static status cannot_watch(int reason)
{
    return fail(ERR_RUNTIME, "cannot start watching for signals and stalls: %s; check ulimit -a",
                strerror(reason));
}

static status helper_start(helper *h, void *(*run)(void *), watch *w)
{
    h->quit = eventfd(0, EFD_CLOEXEC);
    if (h->quit < 0)
        return cannot_watch(errno);
    int reason = pthread_create(&h->thread, NULL, run, w);
    h->running = reason == 0;
    if (reason != 0)
        close(h->quit);
    return h->running ? OK : cannot_watch(reason);
}

static void helper_end(const helper *h)
{
    if (!h->running)
        return;
    eventfd_write(h->quit, 1);
    pthread_join(h->thread, NULL);
    close(h->quit);
}

static status start(watch *w)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGUSR1);
    /* A script's background job ignores SIGINT, so that Ctrl-C ends only the script. */
    struct sigaction inherited;
    if (sigaction(SIGINT, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaddset(&set, SIGINT);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    w->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (w->signals < 0)
        return cannot_watch(errno);
    w->pulse.started = clock_seconds();
    comm_launched_as(&w->launched.rank, &w->launched.size);
    w->job = &w->launched;
    return helper_start(&w->keeper, run_keeper, w);
}

status watch_create(watch **out)
{
    *out = NULL;
    watch *w = calloc(1, sizeof *w);
    if (!w)
        return fail_memory();
    status st = start(w);
    if (st == OK)
        *out = w;
    else
        watch_destroy(w);
    return st;
}

void watch_destroy(watch *w)
{
    if (!w)
        return;
    helper_end(&w->watchdog);
    helper_end(&w->keeper);
    if (w->signals >= 0)
        close(w->signals);
    free(w->met.hosts);
    free(w->folder);
    free(w);
}

pulse *watch_pulse(watch *w)
{
    return w ? &w->pulse : NULL;
}

status watch_for_stalls(watch *w, double timeout_seconds, const char *output)
{
    if (!w || timeout_seconds == 0)
        return OK;
    w->folder = text_format("%s/.stall", output);
    if (!w->folder)
        return fail_memory();
    w->stalls = (stall_detector){
        .pulse = &w->pulse, .folder = w->folder, .timeout_seconds = timeout_seconds};
    int reason = pthread_getcpuclockid(pthread_self(), &w->stalls.main_clock);
    if (reason != 0)
        return cannot_watch(reason);
    TRY(helper_start(&w->watchdog, run_watchdog, w));
    w->timeout_seconds = timeout_seconds;
    return OK;
}

status watch_meet(watch *w, comm *ranks)
{
    if (!w)
        return OK;
    host_name own = host_name_own();
    w->met = (roster){comm_rank(ranks), comm_size(ranks),
                      calloc((size_t)comm_size(ranks), sizeof *w->met.hosts)};
    TRY(w->met.hosts ? comm_share(ranks, w->met.hosts, &own, sizeof own) : fail_memory());
    w->job = &w->met;
    return OK;
}

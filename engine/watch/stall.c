#include "engine/watch/stall.h"

#include <stdlib.h>

enum {
    QUIET_TICKS = 4,  /* before notes are written and read; a job that moves touches no file */
    PATIENT_TICKS = 3 /* that the others leave to the rank that should speak */
};

static int64_t read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Work such as listing a data set, planning or a pass on the CPU gives no signs of life, but it
 * does use the processor. The threads of MPI and CUDA wake now and then, so only the main thread
 * counts however little it runs. */
static bool has_worked(stall_detector *d)
{
    int64_t main_ns = read_ns(d->main_clock), wall_ns = read_ns(CLOCK_MONOTONIC);
    int64_t others_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID) - read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool worked = main_ns != d->main_ns || others_ns - d->others_ns > (wall_ns - d->wall_ns) / 50;
    d->main_ns = main_ns;
    d->others_ns = others_ns;
    d->wall_ns = wall_ns;
    return worked;
}

static void take_pulse(stall_detector *d)
{
    const pulse *p = d->pulse;
    int64_t waits = pulse_read(&p->waits), calls = pulse_read(&p->calls);
    int64_t step = pulse_read(&p->step);
    rank_wait wait = (rank_wait)(waits % WAIT_COUNT);
    if (calls % 2 && wait != WAIT_INPUT)
        wait = WAIT_RANKS;
    bool worked = has_worked(d) && wait == WAIT_NONE;
    bool together = calls != d->calls || step != d->step;
    d->quiet_ticks = together ? 0 : d->quiet_ticks + 1;
    d->own = (rank_note){.serial = d->own.serial + 1,
                         .idle_ticks =
                             together || worked || waits != d->waits ? 0 : d->own.idle_ticks + 1,
                         .step = step,
                         .task = (int32_t)pulse_read(&p->task),
                         .wait = (int32_t)wait,
                         .host = host_name_own()};
    d->waits = waits;
    d->calls = calls;
    d->step = step;
}

static void withdraw_note(stall_detector *d)
{
    if (d->noted_as)
        note_remove(d->folder, d->noted_as - 1);
    d->noted_as = 0;
}

static void forget_news(stall_detector *d)
{
    free(d->news);
    d->news = NULL;
    d->news_count = 0;
    d->stuck_ticks = 0;
}

/* A rank with no note has been silent for as long as this one has been idle. */
static bool start_listening(stall_detector *d, const roster *job)
{
    forget_news(d);
    d->news = calloc((size_t)job->size, sizeof *d->news);
    d->news_count = d->news ? job->size : 0;
    for (int rank = 0; rank < d->news_count; rank++) {
        d->news[rank].silent_ticks = d->own.idle_ticks - 1;
        if (job->hosts)
            d->news[rank].note.host = job->hosts[rank];
    }
    return d->news;
}

static void listen_to(stall_detector *d, const roster *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        rank_news *news = &d->news[rank];
        rank_note note = d->own;
        bool found = rank == job->rank || note_read(&note, d->folder, rank);
        if (found && note.serial != news->note.serial)
            *news = (rank_news){note, 0};
        else
            news->silent_ticks++;
    }
}

stall_state stall_tick(verdict_text *out, stall_detector *d, const roster *job)
{
    take_pulse(d);
    /* A rank that is busy writes too: that is how the ranks that wait for it know to go on. */
    if (job->size > 1 && d->quiet_ticks >= QUIET_TICKS) {
        note_write(d->folder, job->rank, &d->own);
        d->noted_as = 1 + job->rank;
    } else {
        withdraw_note(d);
    }
    if (d->own.idle_ticks < QUIET_TICKS) {
        forget_news(d);
        return STALL_NONE;
    }
    if (d->news_count != job->size && !start_listening(d, job))
        return STALL_NONE;
    listen_to(d, job);
    d->stuck_ticks = verdict_is_stuck(d->news, job->size, job->rank) ? d->stuck_ticks + 1 : 0;
    /* The lowest rank is the likeliest to be on the launcher's side of a cut network. */
    if (d->stuck_ticks <= (verdict_speaker(d->news, job->size) == job->rank ? 0 : PATIENT_TICKS))
        return STALL_NONE;
    *out = verdict_describe(d->news, job->size, job->rank, d->timeout_seconds);
    return job->size == 1 || notes_claim(d->folder, out->text) ? STALL_TO_REPORT : STALL_REPORTED;
}

void stall_release(stall_detector *d)
{
    withdraw_note(d);
    forget_news(d);
}

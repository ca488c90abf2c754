#include "engine/watch/verdict.h"

#include "base/text.h"
#include "comm/pulse.h"

#include <inttypes.h>

/* From the likeliest cause of a stall to the least. */
typedef enum { SILENT, STARVED, BLOCKED, ON_GPU, ON_RANKS } plight;

enum { MOST_NAMED = 4 };

#define ADD(out, ...) text_append((out)->text, sizeof((out)->text), __VA_ARGS__)

static plight plight_of(const rank_news *rank)
{
    static const plight by_wait[WAIT_COUNT] = {[WAIT_NONE] = BLOCKED,
                                               [WAIT_INPUT] = STARVED,
                                               [WAIT_GPU] = ON_GPU,
                                               [WAIT_RANKS] = ON_RANKS};
    return rank->silent_ticks >= STUCK_TICKS ? SILENT : by_wait[rank->note.wait];
}

bool verdict_is_stuck(const rank_news *ranks, int count, int own)
{
    bool all_idle = true, some_silent = false;
    for (const rank_news *r = ranks; r < ranks + count; r++) {
        all_idle &= r->note.idle_ticks >= STUCK_TICKS;
        some_silent |= plight_of(r) == SILENT;
    }
    return ranks[own].note.idle_ticks >= STUCK_TICKS && (all_idle || some_silent);
}

int verdict_speaker(const rank_news *ranks, int count)
{
    int rank = 0;
    while (rank + 1 < count && plight_of(&ranks[rank]) == SILENT)
        rank++;
    return rank;
}

static void add_place(verdict_text *out, const rank_note *note)
{
    static const char *const tasks[TASK_COUNT] = {[TASK_VALIDATION] = "the validation after ",
                                                  [TASK_CHECKPOINT] = "the checkpoint of ",
                                                  [TASK_RESULTS] = "the results after ",
                                                  [TASK_EXIT] = "the exit after ",
                                                  [TASK_STEP] = ""};
    if (note->task == TASK_START)
        ADD(out, "start-up");
    else
        ADD(out, "%sstep %" PRId64, tasks[note->task], note->step);
}

static void add_ranks(verdict_text *out, const rank_news *ranks, int count, plight worst,
                      int sharing)
{
    for (int rank = 0, named = 0; rank < count && named < MOST_NAMED; rank++) {
        if (plight_of(&ranks[rank]) != worst)
            continue;
        const char *host = ranks[rank].note.host.text;
        named++;
        ADD(out, "%srank %d%s%s",
            named == 1         ? ""
            : named == sharing ? " and "
                               : ", ",
            rank, *host ? " on " : "", host);
    }
    if (sharing > MOST_NAMED)
        ADD(out, " and %d more", sharing - MOST_NAMED);
}

static void add_cause(verdict_text *out, const rank_news *ranks, int count)
{
    static const char *const findings[] = {
        [SILENT] = "no answer from ",
        [STARVED] = "no input from the loader of ",
        [BLOCKED] = "no activity in ",
        [ON_GPU] = "no result from the GPU of ",
        [ON_RANKS] = "",
    };
    static const char *const advice[] = {
        [SILENT] = "it is dead, stopped or cut off, or does not share run.output",
        [STARVED] = "check the file system that holds the data",
        [BLOCKED] = "check the file systems of the data and of run.output",
        [ON_GPU] = "check the card with nvidia-smi and dmesg",
        [ON_RANKS] = "",
    };
    plight worst = ON_RANKS;
    int sharing = 0;
    for (const rank_news *r = ranks; r < ranks + count; r++) {
        plight own = plight_of(r);
        sharing = own < worst ? 1 : sharing + (own == worst);
        worst = own < worst ? own : worst;
    }
    if (worst == ON_RANKS) {
        ADD(out, "every rank is waiting in MPI; check the network between the hosts");
    } else if (worst == ON_GPU && sharing == count && count > 1) {
        ADD(out, "every rank is waiting for its GPU or NCCL's all-reduce; check the cards and the "
                 "network, or run again with NCCL_DEBUG=INFO");
    } else {
        ADD(out, "%s", findings[worst]);
        add_ranks(out, ranks, count, worst, sharing);
        ADD(out, "; %s", advice[worst]);
    }
}

verdict_text verdict_describe(const rank_news *ranks, int count, int own, double timeout_seconds)
{
    static const char *const waits[WAIT_COUNT] = {[WAIT_NONE] = "",
                                                  [WAIT_INPUT] = " waiting for input",
                                                  [WAIT_GPU] = " waiting for the GPU",
                                                  [WAIT_RANKS] = " waiting for the other ranks"};
    verdict_text out = {""};
    add_place(&out, &ranks[own].note);
    ADD(&out, ": gave up%s (run.timeout is %s): ", waits[ranks[own].note.wait],
        text_duration(timeout_seconds).text);
    add_cause(&out, ranks, count);
    ADD(&out, ". A rerun continues from the newest checkpoint.");
    return out;
}

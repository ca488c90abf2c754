#include "engine/tune/tuning.h"

#include "base/clock.h"
#include "engine/tune/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For each rank. The first is shared out among its calls. The second also covers what the device's
 * clock does not see, such as loading kernels from a slow disk. */
static const double budget_device_seconds = 10, budget_seconds = 60;

/* A job that predicts is on its own. */
static status agree(const job *j, status own)
{
    return j->purpose == JOB_PREDICT ? own : comm_agree(j->ranks, own);
}

/* Replaces each rank's *text by that of rank 0. Either may be NULL. */
static status broadcast_text(char **text, comm *ranks)
{
    size_t size_bytes = *text ? strlen(*text) + 1 : 0;
    TRY(comm_broadcast(ranks, &size_bytes, sizeof size_bytes));
    if (comm_rank(ranks) > 0) {
        free(*text);
        *text = size_bytes ? malloc(size_bytes) : NULL;
    }
    TRY(comm_agree(ranks, *text || !size_bytes ? OK : fail_memory()));
    return size_bytes ? comm_broadcast(ranks, *text, (int)size_bytes) : OK;
}

/* *text stays NULL if there is no source. Scores hardly depend on engines, so only training stops
 * for a bad one. */
static status read_source(char **text, struct tuning *t, const job *j)
{
    const char *path = j->cfg->run.engines;
    if (!path || j->only_plans)
        return OK;
    if (!(t->source = strdup(path)))
        return fail_memory();
    status st = record_read_text(text, path);
    if (st == OK)
        st = record_parse(t->cards, *text, path);
    if (st != ERR_INPUT)
        return st;
    free(*text);
    *text = NULL;
    json_object_clear(t->cards);
    if (j->purpose != JOB_TRAIN)
        return (t->trouble = strdup(status_message())) ? OK : fail_memory();
    return fail(st,
                "%s; run.engines names it. Restore it to repeat that run's bits, or give "
                "run.engines= to time the engines anew",
                status_message());
}

static status load(job *j)
{
    struct tuning *t = j->tuning = calloc(1, sizeof *t);
    TRY(agree(j, t && (t->cards = json_object()) ? OK : fail_memory()));
    assert(t);
    bool alone = j->purpose == JOB_PREDICT, reads = alone || comm_rank(j->ranks) == 0;
    char *text = NULL;
    status st = agree(j, reads ? read_source(&text, t, j) : OK);
    if (st == OK && !alone)
        st = broadcast_text(&text, j->ranks);
    if (st == OK)
        st = agree(j, text && !reads ? record_parse(t->cards, text, RECORD_FILE) : OK);
    if (text || j->purpose == JOB_TRAIN)
        j->device.engines->leave_room(&j->device);
    free(text);
    return st;
}

status tuning_open(job *j)
{
    /* Only training makes its ranks compare their settings, so even a rank that will not tune must
     * take part. */
    int64_t all_can = j->device.engines && j->cfg->run.tune && j->cfg->train.exact_grain == 0;
    if (j->purpose != JOB_PREDICT)
        TRY(comm_min(j->ranks, &all_can, 1));
    return all_can && j->device.engines ? load(j) : OK;
}

typedef struct {
    kernel_call call;
    engine_text name;
    bool settled;
} contest;

/* The job's distinct calls that have a choice, in an order that ranks with one card share. */
typedef struct {
    job *job;
    engine_text card;
    contest *contests;
    int count;
} agenda;

static void add_call(agenda *a, const kernel_call *call)
{
    engine_text name = a->job->device.engines->name_call(call);
    bool is_new = *name.text;
    for (int i = 0; is_new && i < a->count; i++)
        is_new = strcmp(a->contests[i].name.text, name.text) != 0;
    if (is_new)
        a->contests[a->count++] = (contest){.call = *call, .name = name};
}

static status list_calls(agenda *a)
{
    const code *programs[] = {&a->job->plan->programs[PROGRAM_PASS],
                              &a->job->plan->programs[PROGRAM_EVALUATE]};
    a->contests = calloc((size_t)programs[0]->count + programs[1]->count + 1, sizeof(contest));
    if (!a->contests)
        return fail_memory();
    for (size_t p = 0; p < COUNT_OF(programs); p++) {
        for (int i = 0; i < programs[p]->count; i++) {
            kernel_call call = code_describe(programs[p], &programs[p]->instructions[i]);
            add_call(a, &call);
        }
    }
    return OK;
}

static status settle(record_entry *entry, agenda *a, contest *c)
{
    backend *be = &a->job->device;
    *entry = record_find(a->job->tuning->cards, a->card.text, c->name.text);
    return entry->engine ? be->engines->use(&c->settled, be, &c->call, entry->engine) : OK;
}

static status use_kept(agenda *a)
{
    struct tuning *t = a->job->tuning;
    TRY(list_calls(a));
    t->calls = a->count;
    t->knew_card = json_object_get(t->cards, a->card.text);
    for (contest *c = a->contests; c < a->contests + a->count; c++) {
        record_entry entry;
        TRY(settle(&entry, a, c));
        t->kept += c->settled;
        t->refused += entry.engine && !c->settled;
    }
    return OK;
}

typedef struct {
    engine_text model;
    char identity[sizeof((backend *)0)->identity];
} seat;

/* Ranks with one model of card take its calls in turn. Of those that share a card only the first
 * takes any, since they would disturb each other's times: the others' *turn is -1. */
static status take_turn(int *turn, agenda *a)
{
    comm *ranks = a->job->ranks;
    seat own = {0}, *all = calloc((size_t)comm_size(ranks), sizeof *all);
    snprintf(own.model.text, sizeof own.model.text, "%s", a->card.text);
    memcpy(own.identity, a->job->device.identity, sizeof own.identity);
    status st = comm_agree(ranks, all ? OK : fail_memory());
    if (st == OK)
        st = comm_share(ranks, all, &own, sizeof own);
    *turn = -1;
    for (int rank = 0; st == OK && all && rank < comm_size(ranks); rank++) {
        bool takes = strcmp(all[rank].model.text, own.model.text) == 0;
        for (int before = 0; takes && before < rank; before++)
            takes = memcmp(all[before].identity, all[rank].identity, sizeof own.identity) != 0 ||
                    strcmp(all[before].model.text, own.model.text) != 0;
        if (takes && rank == comm_rank(ranks))
            *turn = a->job->tuning->timers;
        a->job->tuning->timers += takes;
    }
    free(all);
    return st;
}

static bool is_own(const agenda *a, int index, int turn)
{
    return !a->contests[index].settled && index % a->job->tuning->timers == turn;
}

/* A call that there is no time for is recorded too, so that the run never times it later. */
static status time_own(json_t *found, const agenda *a, int turn)
{
    job *j = a->job;
    pulse *life = comm_pulse(j->ranks);
    int left = 0;
    for (int i = 0; i < a->count; i++)
        left += is_own(a, i, turn);
    double budget = budget_device_seconds, deadline = clock_seconds() + budget_seconds;
    for (int i = 0; i < a->count; i++) {
        if (!is_own(a, i, turn))
            continue;
        const contest *c = &a->contests[i];
        /* Twice an even share, because most calls need far less. */
        double allowed = budget * fmin(2.0 / left--, 1);
        bool hurries = clock_seconds() > deadline || life->signal;
        race_limits limits = {hurries ? 0 : allowed, j->cfg->run.capture};
        race_result result;
        rank_wait before = pulse_wait(life, WAIT_GPU);
        status st = j->device.engines->race(&result, &j->device, &c->call, limits);
        pulse_wait(life, before);
        if (st != OK)
            return fail(st, "timing the engines of %s: %s; run.tune=false times none", c->name.text,
                        status_message());
        budget -= result.spent_seconds;
        TRY(record_add(found, a->card.text, c->name.text, &result));
    }
    return OK;
}

/* Every rank's record gains what each has found. */
static status pool(struct tuning *t, comm *ranks, const char *own)
{
    char *all = NULL;
    size_t all_bytes = 0;
    status st = comm_gather(&all, &all_bytes, ranks, own, strlen(own) + 1);
    for (size_t at = 0; st == OK && all && at < all_bytes; at += strlen(all + at) + 1)
        st = record_parse(t->cards, all + at, RECORD_FILE);
    free(all);
    TRY(comm_agree(ranks, st == OK ? record_format(&t->text, t->cards) : st));
    TRY(broadcast_text(&t->text, ranks));
    return comm_agree(ranks, record_parse(t->cards, t->text, RECORD_FILE));
}

static status time_the_rest(agenda *a)
{
    job *j = a->job;
    int turn;
    TRY(take_turn(&turn, a));
    char *own = NULL;
    json_t *found = json_object();
    status st = found ? time_own(found, a, turn) : fail_memory();
    st = comm_agree(j->ranks, st == OK ? record_format(&own, found) : st);
    if (st == OK && own)
        st = pool(j->tuning, j->ranks, own);
    free(own);
    json_decref(found);
    return st;
}

static status use_timed(agenda *a)
{
    for (contest *c = a->contests; c < a->contests + a->count; c++) {
        record_entry entry = {0};
        if (!c->settled)
            TRY(settle(&entry, a, c));
        a->job->tuning->timed += entry.timed;
        a->job->tuning->faster += entry.faster && c->settled;
    }
    return OK;
}

status tuning_choose(job *j)
{
    struct tuning *t = j->tuning;
    bool trains = j->purpose == JOB_TRAIN;
    /* A path from the folder, so that it holds when the run is moved or set aside. */
    j->cfg->run.engines = t && trains ? RECORD_FILE : NULL;
    if (!t)
        return OK;
    double started = clock_seconds();
    agenda a = {.job = j, .card = j->device.engines->name_card(&j->device)};
    status st = agree(j, use_kept(&a));
    if (st == OK && trains)
        st = time_the_rest(&a);
    if (st == OK && trains)
        st = agree(j, use_timed(&a));
    free(a.contests);
    t->seconds = clock_seconds() - started;
    return st;
}

void tuning_destroy(struct tuning *t)
{
    if (!t)
        return;
    json_decref(t->cards);
    free(t->source);
    free(t->trouble);
    free(t->text);
    free(t);
}

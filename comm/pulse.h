/* What a rank is doing, for a thread that watches it. Each field has one writer at a time, and none
 * guards other memory, so a change costs one plain store. */
#ifndef COMM_PULSE_H
#define COMM_PULSE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    TASK_START,
    TASK_STEP,
    TASK_VALIDATION,
    TASK_CHECKPOINT,
    TASK_RESULTS, /* writing the report or the final weights */
    TASK_EXIT,
    TASK_COUNT
} rank_task;

/* Waits that use the processor while they get nowhere. */
typedef enum { WAIT_NONE, WAIT_INPUT, WAIT_GPU, WAIT_RANKS, WAIT_COUNT } rank_wait;

typedef struct {
    double started;        /* clock_seconds() when the program began; it never changes */
    _Atomic int64_t task;  /* a rank_task */
    _Atomic int64_t step;  /* that the task is about */
    _Atomic int64_t waits; /* WAIT_COUNT for each sign of life, plus the main thread's rank_wait */
    _Atomic int64_t calls; /* of MPI, begun and ended: odd during one */
    _Atomic int signal;    /* that has asked for a stop, or 0 */
    _Atomic bool stopped;  /* early, with nothing left to save */
} pulse;

static inline int64_t pulse_read(const _Atomic int64_t *field)
{
    return atomic_load_explicit(field, memory_order_relaxed);
}

static inline void pulse_write(_Atomic int64_t *field, int64_t value)
{
    atomic_store_explicit(field, value, memory_order_relaxed);
}

static inline void pulse_task(pulse *p, rank_task task, int64_t step)
{
    pulse_write(&p->task, task);
    pulse_write(&p->step, step);
}

/* A sign of life from the main thread, which then waits for `what`. Returns the wait before. */
static inline rank_wait pulse_wait(pulse *p, rank_wait what)
{
    int64_t waits = pulse_read(&p->waits), before = waits % WAIT_COUNT;
    pulse_write(&p->waits, waits - before + WAIT_COUNT + what);
    return (rank_wait)before;
}

/* Before and after each collective. */
static inline void pulse_call(pulse *p)
{
    pulse_write(&p->calls, pulse_read(&p->calls) + 1);
}

#endif

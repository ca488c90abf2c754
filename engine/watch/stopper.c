#include "engine/watch/stopper.h"

#include "base/clock.h"

#include <assert.h>
#include <signal.h>

bool stopper_poll(stopper *s)
{
    if (!s)
        return false;
    if (s->own_cause == STOP_NONE)
        s->own_cause = atomic_load_explicit(&comm_pulse(s->ranks)->signal, memory_order_relaxed);
    if (s->own_cause == STOP_NONE && s->deadline != 0 && clock_seconds() >= s->deadline)
        s->own_cause = STOP_TIME_LIMIT;
    return s->own_cause != STOP_NONE;
}

status stopper_agree(stopper *s, status own, int64_t *least, int count)
{
    assert(count < COMM_MOST_AGREED);
    int64_t all[COMM_MOST_AGREED] = {s->own_cause == STOP_NONE ? INT64_MAX : s->own_cause};
    for (int i = 0; i < count; i++)
        all[1 + i] = least[i];
    TRY(comm_agree_least(s->ranks, own, all, 1 + count));
    for (int i = 0; i < count; i++)
        least[i] = all[1 + i];
    s->cause = all[0] == INT64_MAX ? STOP_NONE : (int)all[0];
    return OK;
}

const char *stop_cause_name(int cause)
{
    switch (cause) {
    case SIGINT:
        return "SIGINT";
    case SIGTERM:
        return "SIGTERM";
    case SIGUSR1:
        return "SIGUSR1";
    default:
        return "run.time_limit";
    }
}

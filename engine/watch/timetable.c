#include "engine/watch/timetable.h"

#include "base/clock.h"

/* docs/stopping.md states these. Saves that go on beside training cannot tell how long the last one
 * would take, so this assumes a slow shared disk. */
#define SAVE_BYTES_PER_SECOND 50e6
#define EXIT_SECONDS 1.0

timetable timetable_start(int64_t saved_step)
{
    return (timetable){saved_step, clock_seconds(), {INT64_MAX, INT64_MAX}};
}

void timetable_note_save(timetable *t, int64_t saved_step)
{
    if (saved_step != t->saved_step)
        t->saved_at = clock_seconds();
    t->saved_step = saved_step;
}

static int64_t steps_in(double seconds, double step_seconds)
{
    return seconds > 0 ? (int64_t)fmin(ceil(seconds / step_seconds), 1e18) : 0;
}

void timetable_update(timetable *t, const config *cfg, double step_seconds)
{
    double interval = cfg->run.checkpoint_interval > 0 ? cfg->run.checkpoint_interval : INFINITY;
    double left = t->saved_at + interval - clock_seconds();
    t->steps[STEPS_TO_SAVE] = steps_in(left, step_seconds);
    t->steps[STEPS_MOST_NEXT] = max_i64(steps_in(left > 0 ? left : interval, step_seconds), 1);
}

double timetable_deadline(const job *j, double step_seconds)
{
    if (j->cfg->run.time_limit == 0)
        return 0;
    const memory_layout *m = &j->plan->layout;
    double values = (double)(m->weight_count + m->optimizer_state_count * m->parameter_end);
    /* The steps that are under way end first, and as many more pass before all ranks know. */
    int64_t under_way = min_i64(max_i64(job_steps_per_trip(j), 1), EXECUTOR_STEPS_AHEAD);
    double reserve = (double)(2 * under_way - 1) * step_seconds +
                     values * sizeof(float) / SAVE_BYTES_PER_SECOND + EXIT_SECONDS;
    return comm_pulse(j->ranks)->started + fmax(j->cfg->run.time_limit - reserve, 0);
}

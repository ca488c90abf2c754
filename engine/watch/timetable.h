/* When the clock calls for a checkpoint, and for the end of the process. */
#ifndef ENGINE_WATCH_TIMETABLE_H
#define ENGINE_WATCH_TIMETABLE_H

#include "engine/run/job.h"

/* Ranks differ in their clocks, so they take the least of each. */
enum {
    STEPS_TO_SAVE,   /* until a checkpoint is due by time; 0 if it is due now */
    STEPS_MOST_NEXT, /* that the next round trip may take, so as to end when one is due */
    TIMETABLE_COUNT
};

typedef struct {
    int64_t saved_step;
    double saved_at;
    int64_t steps[TIMETABLE_COUNT];
} timetable;

timetable timetable_start(int64_t saved_step);

/* Restarts the interval if that checkpoint is new. */
void timetable_note_save(timetable *t, int64_t saved_step);

/* Fills in t->steps, after a round trip whose steps took `step_seconds` each. */
void timetable_update(timetable *t, const config *cfg, double step_seconds);

/* When to ask for a stop, so as to be gone by run.time_limit; 0 if there is none. */
double timetable_deadline(const job *j, double step_seconds);

#endif

/* From what is known of each rank to whether the job is stuck, and on what. */
#ifndef ENGINE_WATCH_VERDICT_H
#define ENGINE_WATCH_VERDICT_H

#include "engine/watch/notes.h"

/* Time is counted in a watchdog's own ticks, so a process that is suspended loses one at most. The
 * last two of a timeout are for the notes to go round. */
enum { TIMEOUT_TICKS = 20, STUCK_TICKS = TIMEOUT_TICKS - 2 };

typedef struct {
    rank_note note;       /* the latest; only a host, or nothing, if there has been none */
    int64_t silent_ticks; /* since it changed */
} rank_news;

typedef struct {
    char text[768];
} verdict_text;

/* As rank `own` sees it: it has waited too long, and either a rank is silent or all have waited. */
bool verdict_is_stuck(const rank_news *ranks, int count, int own);

/* The lowest rank that is not silent. */
int verdict_speaker(const rank_news *ranks, int count);

verdict_text verdict_describe(const rank_news *ranks, int count, int own, double timeout_seconds);

#endif

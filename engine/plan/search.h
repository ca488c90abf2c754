/* Finds the largest size that fits, with few trials, since each may take seconds. */
#ifndef ENGINE_PLAN_SEARCH_H
#define ENGINE_PLAN_SEARCH_H

#include "base/status.h"

typedef struct {
    int size;
    double excess; /* bytes needed less bytes available; infinite if the size cannot be planned */
} size_trial;

typedef struct {
    int most;
    status (*measure)(double *excess, void *context, int size);
    /* The largest size worth trying up to `size`; 1 always is. NULL if all are. */
    int (*round_down)(void *context, int size);
    void *context;
} size_search;

/* *out is a size that was measured and fits, while the next one worth trying does not or is above
 * `most`; or 0, if 1 does not fit. That is the largest if bytes never fall as the size grows. It is
 * quickest if they grow in a line. `known` are earlier trials. */
status search_largest(int *out, const size_search *s, const size_trial *known, int known_count);

#endif

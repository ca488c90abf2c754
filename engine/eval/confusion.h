/* Which classes a classifier takes for which, in a size that does not depend on their number. */
#ifndef ENGINE_EVAL_CONFUSION_H
#define ENGINE_EVAL_CONFUSION_H

#include "base/status.h"

#include <stdint.h>

enum { CONFUSION_SIDE = 20, CONFUSION_LISTED = 10 };

/* The prediction of logits that are not finite. */
enum { NO_CLASS = -1 };

typedef struct {
    int32_t truth, predicted;
} class_pair;

/* So many of the `samples` of class pair.truth were taken for pair.predicted. */
typedef struct {
    class_pair pair;
    int64_t count, samples;
} pair_tally;

typedef struct {
    int occurring; /* classes, as a truth or as a prediction */
    /* The matrix has all of those, in order, if they fit. Otherwise it has the ones in the
     * commonest mistakes, with the two of a mistake side by side where they can be. */
    int side;
    int32_t classes[CONFUSION_SIDE];
    /* By truth, then by prediction. Column `side` has all other predictions. */
    int64_t cells[CONFUSION_SIDE][CONFUSION_SIDE + 1];
    int mistake_count, weakest_count;
    pair_tally mistakes[CONFUSION_SIDE];  /* the commonest first */
    pair_tally weakest[CONFUSION_LISTED]; /* right answers, the lowest share first */
} confusion;

/* It reorders the pairs. Ties go to the lower class. */
status confusion_count(confusion *out, class_pair *pairs, int64_t count, int classes);

#endif

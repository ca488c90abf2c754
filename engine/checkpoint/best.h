/* Ranking validations. */
#ifndef ENGINE_CHECKPOINT_BEST_H
#define ENGINE_CHECKPOINT_BEST_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t step; /* 0 for none */
    double score; /* the accuracy, or the mean over a detector's classes of moderate AP */
    double loss;
} validation_mark;

/* A validation whose loss is not finite gives none. */
validation_mark mark_of_validation(int64_t step, const json_t *val);

/* By score, and then by loss. */
bool mark_beats(validation_mark challenger, validation_mark holder);

#endif

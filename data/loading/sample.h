/* Turns one position of an epoch into the pixels and targets that a network takes. */
#ifndef DATA_LOADING_SAMPLE_H
#define DATA_LOADING_SAMPLE_H

#include "data/augment/plan.h"
#include "data/loading/loader.h"

/* One thread's working memory. Starts zeroed. */
typedef struct {
    image_scratch decoding;
    buffer filter, fitted, boxes;
    warp_scratch warp;
    int64_t hits_in_a_row;
    loader_totals totals; /* sample_prepare adds its hits and its time on files */
} sample_scratch;

/* Writes sample `place` of the slot's pass: pixels, targets and placement. options->log is set. */
status sample_prepare(const loader_slot *slot, int place, sample_scratch *scratch,
                      const dataset *set, const loader_options *options);
void sample_scratch_release(sample_scratch *scratch);

#endif

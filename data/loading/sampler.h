/* The order of samples. A permutation is computed one entry at a time and never stored, so any
 * thread can look up any position of any epoch. */
#ifndef DATA_LOADING_SAMPLER_H
#define DATA_LOADING_SAMPLER_H

#include <stdint.h>

/* Entry `position` of the permutation of [0, count) that `key` picks. */
int64_t sampler_permute(uint64_t key, int64_t count, int64_t position);

/* The sample at `position` of a shuffled epoch. */
int64_t sampler_index(uint64_t seed, int64_t epoch, int64_t count, int64_t position);

#endif

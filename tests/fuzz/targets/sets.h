/* What holds for a data set of any format. */
#ifndef TESTS_FUZZ_TARGETS_SETS_H
#define TESTS_FUZZ_TARGETS_SETS_H

#include "data/dataset.h"
#include "tests/fuzz/harness/fuzz.h"

/* Adds the choices that all formats share: `outputs=N`, `limit=N`, `split`, `skip` and `eval`. */
dataset_options set_options(dataset_options options, span choices);

/* Opens the sets as training does, and checks every sample. Returns a digest of all that a run
 * would see of them, or 0 if they were refused. */
uint64_t set_digest(const dataset_options *options);

/* Likewise, and expects `trainer check` to come to the same verdict. */
uint64_t set_digest_checked(const dataset_options *options);

#endif

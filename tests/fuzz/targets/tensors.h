/* What the targets of safetensors files share. */
#ifndef TESTS_FUZZ_TARGETS_TENSORS_H
#define TESTS_FUZZ_TARGETS_TENSORS_H

#include "engine/run/job.h"
#include "tests/fuzz/harness/fuzz.h"

enum { LENGTH_BYTES = 8 };

/* Makes a file of two parts, the JSON header and the data, which is repeated to the size that the
 * header calls for. With `short` the data is left as it is, and with `raw` the first part is the
 * whole file. The caller frees the result. */
char *assemble_file(size_t *size_bytes, span choices, span header, span data);

/* A training job of 4 steps on the reference device: a convolution, a BatchNorm and a linear layer,
 * in fp32 with Adam or in fp16 with plain SGD. It is kept for as long as the process lives. */
job *tiny_job(bool fp16);

#endif

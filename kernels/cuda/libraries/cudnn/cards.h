/* The cards that can be planned for without being present. */
#ifndef KERNELS_CUDA_LIBRARIES_CUDNN_CARDS_H
#define KERNELS_CUDA_LIBRARIES_CUDNN_CARDS_H

#include "kernels/cuda/libraries/cudnn/descriptor.h"
#include "kernels/cuda/libraries/libraries.h"

/* `name` may be in any letter case, with any spaces and dashes. The caller destroys *description.
 */
status cards_describe(descriptor *description, cuda_card *card, const char *name);

#endif

/* The CUDA back end's choice of engines, which only convolutions have. */
#ifndef KERNELS_CUDA_CHOOSER_H
#define KERNELS_CUDA_CHOOSER_H

#include "kernels/engines.h"

extern const engine_chooser gpu_engine_chooser;

#endif

/* Other engines for a convolution than the heuristics' choice: their room, names and times. */
#ifndef KERNELS_CUDA_LIBRARIES_CUDNN_TUNING_CHOICE_H
#define KERNELS_CUDA_LIBRARIES_CUDNN_TUNING_CHOICE_H

#include "kernels/cuda/libraries/cudnn/conv.h"
#include "kernels/engines.h"

/* Raises conv_workspace_bytes to what any rival needs. It times nothing, and needs no device. */
status choice_leave_room(conv_plan *plan, const cudnn_device *device);

/* As in an engine_chooser. */
engine_text choice_name_call(const kernel_call *call);
status choice_race(race_result *out, const conv_plan *plan, const cudnn_device *device,
                   const kernel_call *call, int processors, race_limits limits);
status choice_use(bool *found, conv_plan *plan, const cudnn_device *device, const char *engine);

#endif

/* The calls that NVIDIA's libraries compute: convolutions in cuDNN, linear layers in cuBLAS. */
#ifndef KERNELS_CUDA_LIBRARIES_LIBRARIES_H
#define KERNELS_CUDA_LIBRARIES_LIBRARIES_H

#include "base/status.h"
#include "base/text.h"
#include "kernels/cuda/launchers.h"
#include "kernels/engines.h"

typedef struct {
    char name[96];
    int arch;       /* 10 x major + minor */
    int processors; /* SMs */
    size_t memory_bytes;
} cuda_card;

/* The libraries' handles, and the plans made so far. */
typedef struct cuda_libraries cuda_libraries;

/* For the current device, which `card` describes. An ERR_INPUT names the library that cannot be
 * used, and why. */
status libraries_create(cuda_libraries **out, const cuda_card *card);

/* For planning alone, with no GPU, from the nominal figures of the card with this name. An unknown
 * name is an ERR_INPUT that lists the known ones. */
status libraries_create_deviceless(cuda_libraries **out, cuda_card *card, const char *name);

void libraries_destroy(cuda_libraries *libs);

/* Such as "cuDNN 9.19.0, cuBLAS 13.1.0". */
short_text libraries_versions(void);

/* As in an engine_chooser. The last two take convolutions. */
void libraries_leave_room(cuda_libraries *libs);
status libraries_race(race_result *out, cuda_libraries *libs, const kernel_call *call,
                      race_limits limits);
status libraries_use_engine(bool *found, cuda_libraries *libs, const kernel_call *call,
                            const char *engine);

/* Both take KERNEL_CONV and KERNEL_LINEAR, and their _DATA and _WEIGHTS kinds. The first plans the
 * call from its shapes and parameters, and remembers the plan. The second can be captured. */
status libraries_workspace_bytes(size_t *out, cuda_libraries *libs, const kernel_call *call);
status libraries_launch(cuda_libraries *libs, const kernel_call *call, cuda_target on);

/* Beyond the call's operands: what a bias, or its gradient, moves in a launch of its own. */
status libraries_extra_bytes(double *out, cuda_libraries *libs, const kernel_call *call);

/* As a back end's, for those calls. Only a convolution's y can be a slice. */
status libraries_takes_slices(bool *out, cuda_libraries *libs, const kernel_call *call);
status libraries_takes_fusion(bool *out, cuda_libraries *libs, const kernel_call *call);

#endif

/* The cuDNN engines that may run a graph. Nothing here is timed and free memory is not looked at,
 * so one model of card with one release of cuDNN always gets the same answers. */
#ifndef KERNELS_CUDA_LIBRARIES_CUDNN_ENGINE_H
#define KERNELS_CUDA_LIBRARIES_CUDNN_ENGINE_H

#include "kernels/cuda/libraries/cudnn/descriptor.h"
#include "kernels/precision.h"

typedef struct {
    precision precision;
    size_t workspace_cap_bytes;
    bool prefers_tensor_cores; /* one with them, within the cap, goes before all without */
} engine_rules;

typedef struct {
    descriptor plan, config;
    size_t workspace_bytes;
    int64_t index; /* cuDNN's number for the engine, among those for such graphs */
    bool tensor_cores;
} engine_choice;

/* Takes the heuristics' first engine that is accurate, repeatable and within the cap, or else the
 * accurate and repeatable one with the least workspace. Having none is a failure. The caller
 * releases `out`, also after a failure. */
status engine_choose(engine_choice *out, const cudnn_device *device, descriptor graph,
                     const engine_rules *rules);

/* The heuristics' first engines that are accurate, repeatable and within the cap, up to `most`. The
 * caller releases *count of them, also after a failure. */
status engine_list(engine_choice *out, int *count, int most, const cudnn_device *device,
                   descriptor graph, const engine_rules *rules);
void engine_release(engine_choice *choice);

#endif

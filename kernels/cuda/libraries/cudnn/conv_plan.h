/* The inside of a convolution's plan, for conv.c and tuning/. */
#ifndef KERNELS_CUDA_LIBRARIES_CUDNN_CONV_PLAN_H
#define KERNELS_CUDA_LIBRARIES_CUDNN_CONV_PLAN_H

#include "kernels/cuda/libraries/cudnn/conv.h"
#include "kernels/cuda/libraries/cudnn/conv_graph.h"
#include "kernels/cuda/libraries/cudnn/engine.h"

/* One way to run a problem. The graph is kept for as long as the plans that were made from it. */
typedef struct {
    conv_graph graph;
    engine_choice engine;
    bool fused;
} conv_method;

struct conv_plan {
    conv_plan *next;
    conv_problem problem;
    /* The heuristics' choice. It alone decides on slices and fusion, so that the calls of a pass
     * never depend on a timing. */
    conv_method method;
    engine_choice chosen; /* runs in its place, if it has a plan */
    bool has_room;
    size_t room_bytes; /* then the most workspace that one of its rivals needs */
};

conv_problem conv_problem_of(const kernel_call *call);
engine_rules conv_rules(const conv_problem *p);

/* As conv_launch, on this engine. */
status conv_launch_on(const engine_choice *engine, const conv_plan *plan, cudnnHandle_t handle,
                      const kernel_call *call, cuda_target on);

#endif

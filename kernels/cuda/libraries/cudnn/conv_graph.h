/* One convolution, described to cuDNN as a graph of operations. */
#ifndef KERNELS_CUDA_LIBRARIES_CUDNN_CONV_GRAPH_H
#define KERNELS_CUDA_LIBRARIES_CUDNN_CONV_GRAPH_H

#include "kernels/call.h"
#include "kernels/cuda/libraries/cudnn/descriptor.h"

/* All that a plan depends on. A gradient goes by the name of its tensor. The fields have one type,
 * so there is no padding and memcmp compares problems. */
typedef struct {
    int64_t kind, precision;
    int64_t x[4], w[4], y[4]; /* NHWC and OHWI; the number of groups follows from them */
    int64_t y_pitch;          /* more than y's channels in a slice */
    int64_t stride[2], pad[2], dilation[2];
    int64_t bias, relu; /* of the forward convolution */
    int64_t adds;       /* a gradient is added to what its tensor holds */
} conv_problem;

/* The ids by which a launch gives cuDNN the tensors' addresses. */
enum { CONV_X = 1, CONV_W, CONV_Y, CONV_BIAS };

/* Of every tensor's start: the most that any engine asks for. Filters and biases have no more than
 * 32. */
enum { CONV_ALIGNMENT_BYTES = 16 };

enum { CONV_GRAPH_MAX_PARTS = 12 };

typedef struct {
    descriptor graph;
    descriptor parts[CONV_GRAPH_MAX_PARTS];
    int part_count;
} conv_graph;

/* A fused graph adds a bias, whether or not the problem has one, and then applies the problem's
 * ReLU. Any other is the convolution alone. The caller releases `g`, also after a failure. */
status conv_graph_build(conv_graph *g, const conv_problem *p, bool fused, cudnnHandle_t handle);
void conv_graph_release(conv_graph *g);

#endif

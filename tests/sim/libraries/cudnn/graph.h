/* An operation graph as its descriptors state it, and its execution. */
#ifndef TESTS_SIM_LIBRARIES_CUDNN_GRAPH_H
#define TESTS_SIM_LIBRARIES_CUDNN_GRAPH_H

#include <cudnn.h>

#include <map>
#include <string>
#include <vector>

#include "tests/sim/libraries/cudnn/convolution.h"
#include "tests/sim/libraries/numbers.h"

namespace sim::dnn
{

struct tensor {
    format type;
    extents dims, strides;
    int64_t alignment_bytes;
    bool is_virtual;

    int64_t count() const;
    /* From the first element to the end of the last. */
    size_t span_bytes() const;
};

/* Tensors are named by their unique ids. */
struct operation {
    bool is_convolution;
    /* x and w, dy and w, or x and dy; for a pointwise operation x and perhaps b. */
    std::vector<int64_t> inputs;
    int64_t output;
    /* A convolution gives scales[0] * result + scales[1] * output. A pointwise operation scales
     * its inputs. */
    float scales[2];

    convolution_pass pass;
    convolution_shape shape;

    cudnnPointwiseMode_t mode;
    float lower_clip, upper_clip, lower_slope;
    bool propagates_nan;
};

struct operation_graph {
    std::map<int64_t, tensor> tensors;
    /* Each comes after those that write its inputs. */
    std::vector<operation> operations;
    /* Why it cannot be executed here, though cuDNN accepts it; empty if it can. */
    std::string obstacle;
};

/* How the chosen engine computes. */
struct arithmetic {
    /* What a convolution rounds fp32 inputs to. */
    format input_precision;
    bool nondeterministic;
    std::string name;
};

/* Device pointers by unique id. */
using bindings = std::map<int64_t, void *>;

/* `pointers` has every tensor that is not virtual, and their memory is accessible. */
void evaluate(const operation_graph &graph, const arithmetic &engine, const bindings &pointers);

} // namespace sim::dnn

#endif

/* A model as a list of nodes in running order, with every shape known. */
#ifndef ENGINE_GRAPH_GRAPH_H
#define ENGINE_GRAPH_GRAPH_H

#include "base/status.h"
#include "base/text.h"
#include "kernels/call.h"

/* An index into the graph's tensors; 0 is none. */
typedef int tensor_id;

typedef enum {
    ROLE_ACTIVATION,
    ROLE_PIXELS,    /* uploaded with each pass */
    ROLE_TARGETS,   /* likewise */
    ROLE_PARAMETER, /* learned and saved */
    ROLE_FROZEN,    /* a parameter with no gradient, sum or optimizer state */
    ROLE_STATISTIC, /* saved, but not learned by gradient */
    ROLE_SUM,       /* summed over the step beside the gradients */
} tensor_role;

/* Starting values: uniform in centre +- spread, or normal with that standard deviation. */
typedef struct {
    double centre, spread;
    bool normal;
} filler;

typedef struct {
    char *name;
    tensor_shape shape;
    tensor_role role;
    filler start;
    bool saved_flat; /* a linear layer's weight: files hold it as [O, I*H*W] */
    bool per_class;  /* part of the head: its first dimension is the class count */
    bool constant;   /* a ROLE_STATISTIC that keeps its starting values, so no file need have it */
    double lr_mult, decay_mult;
} graph_tensor;

static inline bool tensor_is_parameter(const graph_tensor *t)
{
    return t->role == ROLE_PARAMETER || t->role == ROLE_FROZEN;
}

typedef struct op op;

enum { NODE_MAX_INPUTS = 16, NODE_MAX_WEIGHTS = 6, GRAPH_MAX_OUTPUTS = 8, GRAPH_MAX_FIGURES = 32 };

/* Which blobs a BatchNorm has in a caffemodel. */
typedef enum {
    BLOBS_NONE, /* it is not from a Caffe network */
    BLOBS_BVLC, /* two sums and their weight; scale and bias belong to a Scale layer, if any */
    BLOBS_NV15, /* scale, bias, mean, variance and an unused number */
    BLOBS_NV17, /* mean, variance, a number, and then any scale and bias */
} norm_blobs;

/* Neighbours that stay nodes of their own, so that exporters see them, but share kernels. Each
 * member has the mark. */
typedef enum {
    GROUP_NONE,
    GROUP_NORM_POOL, /* a BatchNorm, and the max pool that alone reads it */
    GROUP_EXCITE,    /* a BatchNorm, and its two readers: a global average, and then a product */
    GROUP_RECTIFIED, /* a convolution, and the pool or LRN that takes over its ReLU's gradient */
} node_group;

typedef struct {
    const op *op;
    const char *name;
    const char *where; /* "file:line" for messages, or NULL */
    kernel_params params;
    int channels; /* conv and linear: outputs */
    bool bias;
    norm_blobs blobs;
    /* BatchNorm: the layer that names its scale and bias, where that is another. Not owned. */
    const char *scale_layer;
    tensor_id inputs[NODE_MAX_INPUTS];
    /* graph_add makes those that are 0. Any other is shared with an earlier node. */
    tensor_id weights[NODE_MAX_WEIGHTS];
    /* Set by graph_add: */
    int input_count;
    tensor_id output;
    node_group group; /* set by graph_fuse */
} graph_node;

typedef enum {
    FIGURE_LOSS,
    FIGURE_ACCURACY,
    FIGURE_MAP,
    FIGURE_PRECISION,
    FIGURE_RECALL
} figure_kind;

/* A number that a Caffe network ends in, and that its logs give by name. */
typedef struct {
    const char *name; /* not owned */
    figure_kind kind;
    int index; /* into the graph's losses, or its outputs for an accuracy; else a class */
    int top_k, ignored_label; /* of an accuracy; the second is -1 for none */
    double scale; /* Caffe's value over ours, where a loss has another divisor; else 1 */
    bool in_training, in_validation;
} graph_figure;

/* Building never stops to report: after a failure, calls do nothing and `failure` says why. */
typedef struct {
    status failure;
    dtype compute; /* of weights, statistics, sums and losses */
    dtype storage; /* of activations */
    precision precision;
    int tensor_count, node_count, loss_count, output_count;
    graph_tensor *tensors;
    graph_node *nodes;
    tensor_id pixels, targets;
    tensor_id outputs[GRAPH_MAX_OUTPUTS]; /* what evaluation hands back: see model.h */
    int figure_count;
    graph_figure figures[GRAPH_MAX_FIGURES]; /* in the order of their names */
    struct {
        tensor_id values; /* [N,2], as loss kernels write them */
        double weight;
    } losses[MAX_LOSSES];
    float *mean_image;    /* owned, or NULL: the starting values of op_normalize's weight */
    float *class_weights; /* owned, or NULL: one for each output, for training's cross-entropy */
} graph;

status graph_create(graph **out, dtype compute);
/* Before any node is added; fp32 otherwise. */
void graph_set_precision(graph *g, precision p);
void graph_destroy(graph *g);

/* Adds a tensor named `name` followed by `suffix`. */
tensor_id graph_add_tensor(graph *g, const char *name, const char *suffix, tensor_role role,
                           tensor_shape shape);

/* Adds a node, infers its output and makes its weights. Returns the output. */
tensor_id graph_add(graph *g, graph_node node);

/* Folds each activation and sum into a node that feeds it, where that node can and nothing else
 * reads it. Tensors keep their ids, and gradients are added in the same order. Then marks groups.
 */
void graph_fuse(graph *g);

/* How often nodes read the tensor; being an output counts too. */
int graph_reader_count(const graph *g, tensor_id id);

/* The node that makes the tensor, and the first node of that op to read it; or NULL. */
const graph_node *graph_producer(const graph *g, tensor_id id);
const graph_node *graph_reader(const graph *g, tensor_id id, const op *kind);

/* In values. The first includes the second. */
int64_t graph_parameter_count(const graph *g);
int64_t graph_frozen_count(const graph *g);

static inline tensor_shape graph_shape(const graph *g, tensor_id id)
{
    return g->tensors[id].shape;
}

/* One sample of an image tensor as users write it: "CxHxW". */
short_text shape_text(tensor_shape shape);

#endif

/* An op says what shape it makes and which kernels compute it and its gradients. */
#ifndef ENGINE_OPS_OP_H
#define ENGINE_OPS_OP_H

#include "engine/compile/lower.h"
#include "engine/graph/graph.h"

struct op {
    /* Checks the inputs, makes the node's weights, and changes *shape from the first input's to the
     * output's. */
    status (*define)(tensor_shape *shape, graph *g, graph_node *node);
    void (*forward)(lowering *l, const graph_node *node);
    /* Hands each wanted gradient to lower_gradient. Called only if one is wanted. */
    void (*backward)(lowering *l, const graph_node *node, value_id dy);
    /* Optional: before any node's forward pass, and last node first, puts inputs inside the output.
     */
    void (*hold_inputs)(lowering *l, const graph_node *node);
    /* Optional: work after the optimizer's, once a step. */
    void (*after_step)(lowering *l, const graph_node *node);
    /* Optional: make the node finish by applying an activation, or by adding a tensor of its
     * output's shape. If it cannot, they change nothing and return false. */
    bool (*absorb_activation)(graph_node *node, activation_kind kind);
    bool (*absorb_addend)(graph_node *node, tensor_id addend);
    /* Optional: the node's parameters are all frozen, so let nothing else of it change either. */
    void (*freeze)(graph *g, graph_node *node);
    /* A loss starts the backward pass, so its dy is 0. */
    bool is_loss;
};

/* The comment names the member of kernel_params that the op reads. */
extern const op
    op_normalize;          /* normalize; weights[0]? is a mean image, no smaller than the input */
extern const op op_conv;   /* conv */
extern const op op_linear; /* flattens its input */
extern const op op_batch_norm; /* norm */
extern const op op_activation; /* activation */
extern const op op_max_pool;   /* pool */
extern const op op_avg_pool;   /* pool */
extern const op op_lrn;        /* lrn */
extern const op op_dropout;    /* dropout */
extern const op op_add;        /* two inputs; one may be Cx1x1 */
extern const op op_mul;        /* likewise */
extern const op op_concat;     /* along channels */
extern const op op_max;        /* two inputs of one shape; the second wins a tie, as in Caffe */
extern const op op_map;        /* map */
extern const op op_slice;      /* copy: `count` channels, starting at `from` */
extern const op op_reshape;    /* reshape */
extern const op op_scale;      /* x * a weight for each channel, plus a bias if the node asks */
extern const op op_softmax;    /* over channels, at each pixel */
extern const op op_cast;       /* the targets as activations; a label becomes 1x1x1 */
/* Each takes two activations with as many values, in one shape, and gives both a gradient. A
 * sample's loss is half the sum of squared differences, or the sum of their magnitudes. */
extern const op op_squared_loss;  /* loss */
extern const op op_absolute_loss; /* loss */
/* The other losses take a prediction and the targets. */
extern const op op_cross_entropy; /* loss */
extern const op op_coverage_loss; /* loss */
extern const op op_box_loss;      /* loss */

/* Places in a node's weights. A scale's are a convolution's. */
enum { WEIGHT_FILTER, WEIGHT_BIAS };
enum { NORM_GAMMA, NORM_BETA, NORM_MEAN, NORM_VARIANCE, NORM_MOMENTS, NORM_HISTORY };

/* For a place in a node's weights: a new tensor, unless the node shares one there already. Its name
 * is `layer`, or else the node's, followed by `suffix`. */
typedef struct {
    int place;
    tensor_role role;
    const char *layer, *suffix;
    tensor_shape shape;
    filler start;
    bool saved_flat, constant;
} weight_request;

status op_add_weight(graph *g, graph_node *node, weight_request w);

/* WEIGHT_BIAS, if the node asks for one. */
status op_add_bias(graph *g, graph_node *node, int64_t channels, filler start);

/* Refuses the pixels and the targets as they are uploaded, for an op that takes activations. */
status op_check_activations(const graph *g, const graph_node *node);

/* The same, for two inputs that must have one shape. */
status op_check_pair(const graph *g, const graph_node *node);

/* For ops whose output has their input's shape. */
status op_keep_shape(tensor_shape *shape, graph *g, graph_node *node);

/* A new scratch value for the node's taps. */
value_id max_pool_taps(lowering *l, const graph_node *node);

static inline window window_square(int kernel, int stride, int pad, int dilation)
{
    return (window){{kernel, kernel}, {stride, stride}, {pad, pad}, {dilation, dilation}};
}

/* Changes an image's height and width to those after sliding `w` over it. */
status window_slide(tensor_shape *shape, const window *w, bool ceil_mode);

#endif

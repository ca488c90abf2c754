/* The kernels that every back end provides, and their operands.
 *
 * Images are NHWC and filters OHWI. A kernel overwrites its outputs unless it says "+=". A "?"
 * marks an operand that may be absent, and "~" an output that may be the same memory as in[0].
 * dv is the gradient of the summed loss with respect to v. Padding samples have finite values and
 * zero gradients everywhere, so only the kernels that say "valid" look at the pass's header.
 *
 * Activations and their gradients have the precision's storage type. So have w and bias, and a
 * convolution's dw. Everything else that is a real number is fp32: dbias, a linear layer's dw,
 * BatchNorm's vectors, targets and losses. */
#ifndef KERNELS_CALL_H
#define KERNELS_CALL_H

#include "kernels/math/optimizer.h"
#include "kernels/math/schedule.h"
#include "kernels/precision.h"
#include "kernels/state.h"
#include "kernels/tensor.h"

#include <assert.h>

typedef enum {
    /* pixels, mean image?, cuts? -> (pixels - image - mean) / std; zero past valid. See
     * math/normalize.h. */
    KERNEL_NORMALIZE,
    /* x, w, bias? -> y. It and the next read in[CONV_PACKED] in place of w, if they have that. */
    KERNEL_CONV,
    /* dy, w, addend?, gate? -> dx = addend + the gradient, and then 0 where gate <= 0. The addend
     * is dx's own memory. The gate is x, where a ReLU made that. */
    KERNEL_CONV_DATA,
    KERNEL_CONV_WEIGHTS, /* dy, x -> dw, dbias?; both "+=" if it `adds` */
    /* The same three, for a filter that covers the whole sample, without addend or gate. */
    KERNEL_LINEAR,
    KERNEL_LINEAR_DATA,
    KERNEL_LINEAR_WEIGHTS,
    KERNEL_NORM_STATISTICS, /* x -> mean, biased variance, moments; over valid samples */
    /* x, gamma, beta, mean, variance, addend? -> ~y = activation(normalized x + addend), and
     * without an addend averages?: y's over H and W. Both are zero past valid. */
    KERNEL_NORM,
    /* dy, x, gamma, beta, mean, variance, addend? -> ~dx?, dgamma, dbeta, daddend?; valid, and zero
     * past it. The last of each list come only with an activation: without one, daddend is dy.
     * A ReLU takes y in place of the addend, since the next layer keeps y anyway. */
    KERNEL_NORM_BACKWARD,
    /* Squeeze-and-excitation, where z is KERNEL_NORM's y times [N,1,1,C] factors, and y is not
     * kept. dz, x, gamma, beta, mean, variance -> dfactors, [N,1,EXCITE_SUM_COUNT,C] sums over H
     * and W. Both are zero past valid. */
    KERNEL_EXCITE_BACKWARD,
    /* The same six, factors, those sums, daverages? -> ~dx?, dgamma, dbeta, as KERNEL_NORM_BACKWARD
     * would make them of dy = dz * factors + daverages / (H * W). */
    KERNEL_SQUEEZE_BACKWARD,
    /* x, dy, taps, gamma, mean, variance, dgamma, dbeta -> ~dx: what KERNEL_MAX_POOL_BACKWARD makes
     * of dy and taps, plus what reaches x through its mean and variance; zero past valid. */
    KERNEL_NORM_POOL_BACKWARD,
    KERNEL_ACTIVATION, /* x -> ~y */
    /* dy, y (x for SiLU; for ReLU, y or its mask) -> ~dx, dbias?: a ReLU's dx, summed over pixels
     */
    KERNEL_ACTIVATION_BACKWARD,
    KERNEL_RELU_MASK,        /* y -> its shape_mask, with a 0 where y <= 0 */
    KERNEL_MAP,              /* x -> ~y; zero past valid */
    KERNEL_MAP_BACKWARD,     /* dy, what map_gradient_reads? -> ~dx; zero past valid */
    KERNEL_SOFTMAX,          /* x -> y, over each pixel's channels */
    KERNEL_SOFTMAX_BACKWARD, /* dy, y -> dx */
    /* x, gamma? -> y, taps?: each first maximum's index in its window. A channel whose gamma has
     * its sign bit set takes minima. */
    KERNEL_MAX_POOL,
    KERNEL_MAX_POOL_BACKWARD, /* dy, taps -> dx */
    KERNEL_AVG_POOL,          /* x -> y; the divisor is the window within the padded image */
    KERNEL_AVG_POOL_BACKWARD, /* dy -> dx */
    KERNEL_LRN,               /* x -> y */
    KERNEL_LRN_BACKWARD,      /* dy, x -> dx */
    KERNEL_DROPOUT,           /* x -> ~y, and so also dy -> ~dx */
    KERNEL_ADD,               /* a, b -> ~y; b may be [N,1,1,C] */
    KERNEL_MUL,               /* likewise */
    KERNEL_MAX,               /* a, b -> ~y: a where it is the greater or a NaN, and else b */
    KERNEL_MAX_BACKWARD,      /* dy, a, b -> ~da?, db? */
    KERNEL_SPATIAL_SUM,       /* a, b? -> the sum of a * b over H and W */
    KERNEL_COPY_CHANNELS,     /* x -> a range of y's channels; the others are kept */
    /* x -> y, which has the same values in CHW order; zero past valid. x may be fp32 or int32. */
    KERNEL_RESHAPE,
    /* Losses: prediction, targets, step_state? -> losses?, weight * dprediction?. `losses` is
     * [N,2]: each sample's loss and its share of the denominator. Both outputs are zero past valid.
     * Given the state, the gradient is multiplied by its loss scale too. */
    KERNEL_CROSS_ENTROPY, /* a fourth input? has each class's weight; the label's is the share */
    KERNEL_COVERAGE_LOSS,
    KERNEL_BOX_LOSS,
    KERNEL_SQUARED_LOSS,  /* the targets are activations, and a third output? is their gradient */
    KERNEL_ABSOLUTE_LOSS, /* likewise */
    KERNEL_TALLY, /* losses -> their two column sums, in an order that padding does not change */
    KERNEL_ACCUMULATE,   /* v -> sums += v, overflow flag (set for FIXED64 only) */
    KERNEL_MERGE,        /* other sums -> sums += those */
    KERNEL_FILL,         /* -> y */
    KERNEL_SQUARED_NORM, /* sums -> one F64; the order of additions does not depend on threads */
    KERNEL_BEGIN_UPDATE, /* squared norm, tail -> step_state, advanced */
    /* sums, parameter_spans, step_state -> weights, state?, state?, the weights in 16 bits?. Spans
     * are in order, and start at multiples of 16; what lies between them is left alone. */
    KERNEL_UPDATE,
    /* summed moments, step_state -> running mean and variance, moved, and if debiased the history
     */
    KERNEL_NORM_RUNNING,
    KERNEL_CLOCK,   /* -> stream_clock, with the time since its last reading added to a phase */
    KERNEL_CONVERT, /* x -> y, between fp32 and a 16-bit type */
    /* -> sums, more sums?, each added over all ranks in place. Only a back end that can `connect`
     * has it. */
    KERNEL_ALL_REDUCE,
    /* w -> w as one convolution's loops read it. Only a back end with `packed_bytes` has it. */
    KERNEL_PACK_FILTER,
    KERNEL_COUNT,
} kernel_kind;

#ifndef __cplusplus
static inline const char *kernel_name(kernel_kind kind)
{
    static const char *const names[] = {
        [KERNEL_NORMALIZE] = "normalize",
        [KERNEL_CONV] = "conv",
        [KERNEL_CONV_DATA] = "conv_data",
        [KERNEL_CONV_WEIGHTS] = "conv_weights",
        [KERNEL_LINEAR] = "linear",
        [KERNEL_LINEAR_DATA] = "linear_data",
        [KERNEL_LINEAR_WEIGHTS] = "linear_weights",
        [KERNEL_NORM_STATISTICS] = "norm_statistics",
        [KERNEL_NORM] = "norm",
        [KERNEL_NORM_BACKWARD] = "norm_backward",
        [KERNEL_EXCITE_BACKWARD] = "excite_backward",
        [KERNEL_SQUEEZE_BACKWARD] = "squeeze_backward",
        [KERNEL_NORM_POOL_BACKWARD] = "norm_pool_backward",
        [KERNEL_ACTIVATION] = "activation",
        [KERNEL_ACTIVATION_BACKWARD] = "activation_backward",
        [KERNEL_RELU_MASK] = "relu_mask",
        [KERNEL_MAP] = "map",
        [KERNEL_MAP_BACKWARD] = "map_backward",
        [KERNEL_SOFTMAX] = "softmax",
        [KERNEL_SOFTMAX_BACKWARD] = "softmax_backward",
        [KERNEL_MAX_POOL] = "max_pool",
        [KERNEL_MAX_POOL_BACKWARD] = "max_pool_backward",
        [KERNEL_AVG_POOL] = "avg_pool",
        [KERNEL_AVG_POOL_BACKWARD] = "avg_pool_backward",
        [KERNEL_LRN] = "lrn",
        [KERNEL_LRN_BACKWARD] = "lrn_backward",
        [KERNEL_DROPOUT] = "dropout",
        [KERNEL_ADD] = "add",
        [KERNEL_MUL] = "mul",
        [KERNEL_MAX] = "max",
        [KERNEL_MAX_BACKWARD] = "max_backward",
        [KERNEL_SPATIAL_SUM] = "spatial_sum",
        [KERNEL_COPY_CHANNELS] = "copy_channels",
        [KERNEL_RESHAPE] = "reshape",
        [KERNEL_CROSS_ENTROPY] = "cross_entropy",
        [KERNEL_COVERAGE_LOSS] = "coverage_loss",
        [KERNEL_BOX_LOSS] = "box_loss",
        [KERNEL_SQUARED_LOSS] = "squared_loss",
        [KERNEL_ABSOLUTE_LOSS] = "absolute_loss",
        [KERNEL_TALLY] = "tally",
        [KERNEL_ACCUMULATE] = "accumulate",
        [KERNEL_MERGE] = "merge",
        [KERNEL_FILL] = "fill",
        [KERNEL_SQUARED_NORM] = "squared_norm",
        [KERNEL_BEGIN_UPDATE] = "begin_update",
        [KERNEL_UPDATE] = "update",
        [KERNEL_NORM_RUNNING] = "norm_running",
        [KERNEL_CLOCK] = "clock",
        [KERNEL_CONVERT] = "convert",
        [KERNEL_ALL_REDUCE] = "all_reduce",
        [KERNEL_PACK_FILTER] = "pack_filter",
    };
    static_assert(COUNT_OF(names) == KERNEL_COUNT, "every kernel has a name");
    assert(names[kind]);
    return names[kind];
}
#endif

/* Whether out[0] is marked "~" above. */
PORTABLE bool kernel_works_in_place(kernel_kind kind)
{
    return kind == KERNEL_NORM || kind == KERNEL_NORM_BACKWARD || kind == KERNEL_ACTIVATION ||
           kind == KERNEL_ACTIVATION_BACKWARD || kind == KERNEL_DROPOUT || kind == KERNEL_ADD ||
           kind == KERNEL_MUL || kind == KERNEL_MAP || kind == KERNEL_MAP_BACKWARD ||
           kind == KERNEL_MAX || kind == KERNEL_MAX_BACKWARD || kind == KERNEL_SQUEEZE_BACKWARD ||
           kind == KERNEL_NORM_POOL_BACKWARD;
}

/* Each pair is height, width. */
typedef struct window {
    int kernel[2], stride[2], pad[2], dilation[2];
} window;

/* A tap is stored in a byte. */
enum { MAX_POOL_MAX_KERNEL = 16 };

typedef struct {
    float mean[3], std[3];
} normalize_params;

typedef struct {
    struct window window;
    int groups;
    bool relu; /* KERNEL_CONV only */
    bool bf16; /* fp32 inputs may be rounded to bf16: see backend.bf16_products */
               /* A linear layer reads only these: */
    bool tf32; /* fp32 inputs may be rounded to TF32 */
    bool adds; /* the weights' gradients only, and never in 16 bits */
} conv_params;

enum { CONV_PACKED = 4 };

/* The call that will read a packed filter. */
typedef struct {
    kernel_kind kind;
    conv_params conv;
    tensor_shape in, out;
    bool biased;
} pack_params;

typedef enum { ACTIVATION_RELU, ACTIVATION_SILU, ACTIVATION_SIGMOID } activation_kind;

/* `moments` is [2C + 2]: a * mean, b * unbiased variance, a, b. a is the share of the pass that
 * is valid; b is the same, or 0 when a channel has a single value. */
typedef struct {
    double eps, momentum;
    bool activates;
    activation_kind activation;
    bool frozen; /* mean and variance are constants, not functions of x */
    bool plain;  /* gamma and beta are constants, 1 and 0 */
    /* BVLC's average, which owes nothing to the starting values. A one-value statistic, the
     * history, becomes history * (1 - momentum) + 1, and the others move by 1 / history. */
    bool debiased;
} norm_params;

/* The rows of KERNEL_EXCITE_BACKWARD's sums. s is the activation's slope, and c is x - mean. */
enum { EXCITE_DZ_S, EXCITE_DZ_S_C, EXCITE_S, EXCITE_S_C, EXCITE_SUM_COUNT };

typedef struct {
    struct window window;
    bool ceil_mode; /* kernels read the output's size instead */
} pool_params;

typedef struct {
    struct window window;
    double eps;
} norm_pool_params;

/* y = x (k + alpha / size * sum of x^2)^-beta, over channels c - size/2 to c + (size-1)/2. */
typedef struct {
    int size;
    double alpha, beta, k;
    bool rectified; /* a ReLU made x, and dx is of its input: 0 where x <= 0 */
} lrn_params;

typedef struct {
    double rate;
    uint64_t key;
    bool whole_samples; /* one draw for each sample, not each value: stochastic depth */
} dropout_params;

typedef struct {
    int64_t from, to, count;
} copy_params;

typedef enum { MAP_POWER, MAP_TANH, MAP_LEAKY_RELU } map_kind;

/* A power is (shift + scale * x)^power. A leaky ReLU is scale * x where x is not positive. */
typedef struct {
    map_kind kind;
    double power, scale, shift;
} map_params;

typedef enum { MAP_READS_NOTHING, MAP_READS_X, MAP_READS_Y } map_operand;

/* Reading y lets the forward pass overwrite x. */
PORTABLE map_operand map_gradient_reads(const map_params *p)
{
    if (p->kind != MAP_POWER)
        return p->kind == MAP_TANH || p->scale >= 0 ? MAP_READS_Y : MAP_READS_X;
    return p->power == 1 || p->power * p->scale == 0 ? MAP_READS_NOTHING : MAP_READS_X;
}

/* One sample's new shape. Values keep their order as CHW has it, not their order in memory. */
typedef struct {
    int64_t channels, height, width;
} reshape_params;

/* Channels of the targets that DetectNet's losses read. */
typedef struct {
    int foreground, box, size, object, coverage;
} target_channels;

/* Cross-entropy is -sum of t[c] log p[c] over the C classes. As in PyTorch, t[c] is the class's
 * weight times smoothing / C, plus its weight times 1 - smoothing at the label. */
typedef struct {
    double weight;
    target_channels channels;
    double smoothing;
    /* A sample with this label has no loss, and no share of the denominator unless it `counts`. */
    struct {
        bool any, counts;
        int32_t label;
    } ignored;
} loss_params;

typedef struct {
    lr_schedule schedule;
    double clip_norm;
    bool scales_loss; /* an overflow skips the step, and does not halt */
    int loss_count;
    double loss_weights[MAX_LOSSES];
} begin_update_params;

typedef union {
    normalize_params normalize;
    conv_params conv;
    pack_params pack;
    norm_params norm;
    activation_kind activation;
    pool_params pool;
    norm_pool_params norm_pool;
    lrn_params lrn;
    dropout_params dropout;
    copy_params copy;
    map_params map;
    reshape_params reshape;
    loss_params loss;
    float accumulate_limit; /* the largest magnitude that may be added in fixed point */
    double fill_value;
    begin_update_params begin_update;
    optimizer_rule update;
    clock_phase phase;
} kernel_params;

enum { CALL_MAX_INPUTS = 9, CALL_MAX_OUTPUTS = 4 };

typedef struct {
    kernel_kind kind;
    kernel_params params;
    tensor in[CALL_MAX_INPUTS], out[CALL_MAX_OUTPUTS];
    const pass_header *pass; /* in device memory */
    void *workspace;         /* as large as the back end asked for; holds nothing between calls */
} kernel_call;

static inline bool call_may_be_packed(const kernel_call *call)
{
    return call->kind == KERNEL_CONV || call->kind == KERNEL_CONV_DATA;
}

static inline bool call_is_packed(const kernel_call *call)
{
    return call_may_be_packed(call) && tensor_present(&call->in[CONV_PACKED]);
}

static inline pack_params pack_params_for(const kernel_call *reader)
{
    pack_params p = {reader->kind, reader->params.conv, reader->in[0].shape, reader->out[0].shape,
                     reader->kind == KERNEL_CONV && tensor_present(&reader->in[2])};
    return p;
}

/* Whether the call asks for something that a back end may decline: see takes_fusion. */
static inline bool call_is_fused(const kernel_call *call)
{
    if (call->kind == KERNEL_CONV_WEIGHTS || call->kind == KERNEL_LINEAR_WEIGHTS)
        return call->params.conv.adds;
    if (call->kind == KERNEL_CONV_DATA)
        return tensor_present(&call->in[2]) || tensor_present(&call->in[3]);
    return call->kind == KERNEL_ACTIVATION_BACKWARD && tensor_present(&call->out[1]);
}

#endif

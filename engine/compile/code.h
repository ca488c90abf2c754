/* A flat list of kernel calls whose operands have places but no addresses yet. */
#ifndef ENGINE_COMPILE_CODE_H
#define ENGINE_COMPILE_CODE_H

#include "kernels/backend.h"

/* An index into the code's values; 0 is an absent operand. */
typedef int value_id;

/* What an offset counts from. A lane is one stream with memory for one pass. */
typedef enum { SPACE_SCRATCH, SPACE_LANE, SPACE_FIRST_LANE, SPACE_SHARED, SPACE_COUNT } space;

/* Each element of a value in scratch is written once, but for a convolution's addend. */
typedef struct {
    tensor_shape shape;
    space space;
    size_t offset;   /* in scratch, set by code_place */
    value_id whole;  /* the value that owns its memory: itself, unless it is a slice or reshaped */
    int64_t channel; /* where a slice starts in each pixel */
    int64_t pitch;   /* the channels of such a pixel; 0 for a dense value */
    int node;        /* of the graph, which made it */
    bool result;     /* read after the code ends */
    bool transient;  /* a workspace or a weight's gradient, not an activation */
} code_value;

enum { CALL_MAX_OPERANDS = CALL_MAX_INPUTS + CALL_MAX_OUTPUTS };

typedef union {
    struct {
        value_id in[CALL_MAX_INPUTS], out[CALL_MAX_OUTPUTS];
    };
    value_id all[CALL_MAX_OPERANDS];
} operand_ids;

typedef struct {
    int node;
    bool backward; /* these follow all the others */
} code_origin;

typedef struct {
    kernel_kind kind;
    kernel_params params;
    operand_ids ids;
    value_id workspace;
    code_origin origin;
} instruction;

/* Starts zeroed. As with a graph, building goes on after a failure and `failure` says why. */
typedef struct {
    status failure;
    int value_count, count;
    code_value *values;
    instruction *instructions;
    code_origin origin; /* of what is added next */
    size_t scratch_bytes;
} code;

void code_release(code *c);

value_id code_scratch(code *c, tensor_shape shape);
value_id code_view(code *c, tensor_shape shape, space where, size_t offset);

/* `count` of an image's channels, in its own memory. */
value_id code_slice(code *c, value_id of, int64_t first, int64_t count);

/* The memory of a dense value, under another shape of the same type and size. */
value_id code_reshape(code *c, value_id of, tensor_shape shape);

/* What `part` is of its whole, but of another value with that one's shape. */
value_id code_same_part(code *c, value_id part, value_id whole);

/* Moves a value that owns its memory, and its views, into another of its shape. Returns false and
 * changes nothing if it is a view itself, or has any and `onto` is a slice. */
bool code_alias(code *c, value_id id, value_id onto);

void code_emit(code *c, kernel_kind kind, kernel_params params, operand_ids ids);

void code_fill(code *c, value_id target, double value);

/* Between two images of one shape, either of which may be a slice. It emits nothing where they are
 * the same memory. */
void code_copy(code *c, value_id to, value_id from);
instruction code_make_copy(code *c, value_id to, value_id from, code_origin origin);

/* To rewrite the code, take its instructions, which the caller frees, and append the new ones.
 * Appending also sets the origin. */
instruction *code_take(int *count, code *c);
void code_append(code *c, const instruction *ins);

/* One instruction with addresses. With no `bases`, it has shapes only. */
kernel_call code_bind(const code *c, int index, char *const bases[SPACE_COUNT]);
kernel_call code_describe(const code *c, const instruction *ins);

static inline value_id code_whole(const code *c, value_id id)
{
    return c->values[id].whole;
}

static inline bool code_is_slice(const code *c, value_id id)
{
    return c->values[id].pitch != 0;
}

static inline bool instruction_is_relu_gradient(const instruction *ins)
{
    return ins->kind == KERNEL_ACTIVATION_BACKWARD && ins->params.activation == ACTIVATION_RELU;
}

/* What the value takes in scratch; 0 for one that is elsewhere, absent or not its own whole. */
size_t code_scratch_bytes(const code *c, value_id id);

#endif

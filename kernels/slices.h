/* Which operands may be slices in our own fast kernels, on the CPU and on a GPU alike. A kernel
 * touches no element between a slice's pixels, and never works in place on a slice. */
#ifndef KERNELS_SLICES_H
#define KERNELS_SLICES_H

#include "kernels/call.h"

/* A bit for each index. */
typedef struct {
    unsigned in, out;
} operand_set;

static inline operand_set call_slices(const kernel_call *call)
{
    operand_set set = {0, 0};
    for (int i = 0; i < CALL_MAX_INPUTS; i++)
        set.in |= (unsigned)(call->in[i].pitch != 0) << i;
    for (int i = 0; i < CALL_MAX_OUTPUTS; i++)
        set.out |= (unsigned)(call->out[i].pitch != 0) << i;
    return set;
}

static inline bool call_slices_within(const kernel_call *call, operand_set allowed)
{
    operand_set slices = call_slices(call);
    return !(slices.in & ~allowed.in) && !(slices.out & ~allowed.out);
}

static inline bool call_is_dense(const kernel_call *call)
{
    operand_set slices = call_slices(call);
    return !slices.in && !slices.out;
}

/* What can be an input of a concatenation, or the gradient of one. */
static inline operand_set kernel_slices(kernel_kind kind)
{
    operand_set set = {0, 0};
    switch (kind) {
    case KERNEL_NORM:
    case KERNEL_ACTIVATION:
    case KERNEL_MAX_POOL:
        set.out = 1U << 0;
        break;
    case KERNEL_NORM_BACKWARD:
        set.in = 1U << 0 | 1U << 6;
        break;
    case KERNEL_ACTIVATION_BACKWARD:
        set.in = 1U << 0 | 1U << 1;
        break;
    case KERNEL_RELU_MASK:
    case KERNEL_MAX_POOL_BACKWARD:
        set.in = 1U << 0;
        break;
    default:
        break;
    }
    return set;
}

/* From a tensor's first element to the end of its last. */
static inline size_t tensor_span_bytes(const tensor *t)
{
    if (!t->pitch)
        return shape_bytes(&t->shape);
    int64_t pixels = t->shape.dims[AXIS_N] * shape_area(&t->shape);
    return (size_t)((pixels - 1) * t->pitch + t->shape.dims[AXIS_C]) * dtype_bytes(t->shape.type);
}

#endif

/* What a call asks of a device, from its shapes. */
#ifndef KERNELS_WORK_H
#define KERNELS_WORK_H

#include "kernels/call.h"

/* Of a convolution or a linear layer, or else NULL. */
static inline const tensor *call_filter(const kernel_call *call)
{
    switch (call->kind) {
    case KERNEL_CONV:
    case KERNEL_CONV_DATA:
    case KERNEL_LINEAR:
    case KERNEL_LINEAR_DATA:
        return &call->in[1];
    case KERNEL_CONV_WEIGHTS:
    case KERNEL_LINEAR_WEIGHTS:
        return &call->out[0];
    default:
        return NULL;
    }
}

/* Multiplications and additions of the textbook formula, for those kernels alone. */
static inline double call_flops(const kernel_call *call)
{
    const tensor *filter = call_filter(call);
    bool forward = call->kind == KERNEL_CONV || call->kind == KERNEL_LINEAR;
    const tensor *y = forward ? &call->out[0] : &call->in[0];
    return filter ? 2 * (double)shape_count(&y->shape) * (double)shape_sample_count(&filter->shape)
                  : 0;
}

/* Each operand once, and twice if it is read and written. */
static inline double call_bytes(const kernel_call *call)
{
    const tensor *first = &call->in[0];
    if (call->kind == KERNEL_COPY_CHANNELS)
        return 2 * (double)shape_bytes(&first->shape) * (double)call->params.copy.count /
               (double)first->shape.dims[AXIS_C];
    bool changes = call->kind == KERNEL_ACCUMULATE || call->kind == KERNEL_MERGE ||
                   call->kind == KERNEL_UPDATE || call->kind == KERNEL_NORM_RUNNING ||
                   (call_filter(call) == &call->out[0] && call->params.conv.adds);
    double total = 0;
    for (int i = 0; i < CALL_MAX_INPUTS; i++)
        total += i == 1 && call_is_packed(call) ? 0 : (double)shape_bytes(&call->in[i].shape);
    for (int i = 0; i < CALL_MAX_OUTPUTS; i++)
        total += (changes ? 2 : 1) * (double)shape_bytes(&call->out[i].shape);
    return total;
}

#endif

/* Local response normalization, but for its loops, which are in wide/. */
#include "kernels/cpu/norm/lrn_strip.h"
#include "kernels/cpu/wide/wide.h"

size_t cpu_lrn_workspace(const kernel_call *call, int threads)
{
    strip s = strip_shape(call);
    return (size_t)threads * strip_bytes(&s);
}

static void over_pixels(range_function function, const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    cpu_parallel(function, call, shape->dims[AXIS_N] * shape_area(shape), shape->dims[AXIS_C]);
}

void cpu_lrn(const kernel_call *call)
{
    over_pixels(CHOOSE_WIDE(lrn)->forward, call);
}

void cpu_lrn_backward(const kernel_call *call)
{
    over_pixels(CHOOSE_WIDE(lrn)->backward, call);
}

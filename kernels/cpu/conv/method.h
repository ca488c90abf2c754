/* The ways in which the CPU convolves. */
#ifndef KERNELS_CPU_CONV_METHOD_H
#define KERNELS_CPU_CONV_METHOD_H

#include "kernels/backend.h"
#include "kernels/cpu/cpu.h"

/* One of our own. Any image may be a slice. */
typedef struct {
    bool (*suits)(const kernel_call *call); /* it can run the call, and should */
    size_t (*workspace)(const kernel_call *call, int threads);
    void (*run)(const kernel_call *call);
    /* The fused calls that it takes: an addend and a gate for dx, and a dw that adds. Each gives
     * the bits of the separate calls. */
    bool ends_input, adds_filter;
    /* Unless its filters are too small to matter: the size of a packed one, and a function for
     * every thread of a team that writes it to in[CONV_PACKED]. */
    int64_t (*packed_floats)(const kernel_call *call);
    void (*pack)(const kernel_call *call);
} conv_method;

/* wide/ is compiled once for each of these instruction sets. The first that suits a call runs it.
 */
#define CONV_METHODS(each)                                                                         \
    each(depthwise), each(winograd), each(tile_sums), each(stem), each(products),                  \
        each(filter_sums), each(scatter)
#define IN_BOTH_SETS(name) name##_avx2, name##_avx512
extern const conv_method CONV_METHODS(IN_BOTH_SETS);

status cpu_takes_fusion(bool *out, backend *be, const kernel_call *call);

status cpu_packed_bytes(size_t *out, backend *be, const kernel_call *call, int threads);

/* oneDNN takes the rest, if it is dense. */
status library_conv_create(void **state, size_t *workspace_bytes, const kernel_call *call);
status library_conv_execute(const kernel_call *call, void *state);
void library_conv_destroy(void *state);
size_t library_conv_packed_bytes(const void *state);
status library_conv_pack(const kernel_call *call, void *state); /* to in[CONV_PACKED] */

/* The call's operands by their part in the forward formula; some are gradients. */
typedef struct {
    const tensor *x, *y, *bias, *filter;
} conv_operands;

static inline conv_operands conv_operands_of(const kernel_call *call)
{
    if (call->kind == KERNEL_CONV)
        return (conv_operands){&call->in[0], &call->out[0], &call->in[2], &call->in[1]};
    if (call->kind == KERNEL_CONV_DATA)
        return (conv_operands){&call->out[0], &call->in[0], &call->in[2], &call->in[1]};
    return (conv_operands){&call->in[1], &call->in[0], &call->out[1], &call->out[0]};
}

#endif

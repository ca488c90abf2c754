/* A convolution's method follows from its shape and the instruction set, never from a timing. */
#include "kernels/cpu/conv/method.h"

static const conv_method *own_method(const kernel_call *call)
{
#ifdef __x86_64__
#define BY_SET(name)                                                                               \
    {                                                                                              \
        &name##_avx2, &name##_avx512                                                               \
    }
    static const conv_method *const methods[][2] = {CONV_METHODS(BY_SET)};
    vector_set set = cpu_vector_set();
    for (size_t i = 0; set != VECTORS_BASELINE && i < COUNT_OF(methods); i++)
        if (methods[i][set - VECTORS_AVX2]->suits(call))
            return methods[i][set - VECTORS_AVX2];
#else
    (void)call;
#endif
    return NULL;
}

bool cpu_conv_is_own(const kernel_call *call)
{
    return own_method(call) != NULL;
}

status cpu_takes_fusion(bool *out, backend *be, const kernel_call *call)
{
    (void)be;
    bool data = call->kind == KERNEL_CONV_DATA;
    const conv_method *method = data || call->kind == KERNEL_CONV_WEIGHTS ? own_method(call) : NULL;
    *out = call->kind == KERNEL_LINEAR_WEIGHTS ||
           (method && (data ? method->ends_input : method->adds_filter));
    return OK;
}

size_t cpu_conv_workspace(const kernel_call *call, int threads)
{
    const conv_method *method = own_method(call);
    return method ? method->workspace(call, threads) : 0;
}

status cpu_conv_create(void **state, size_t *workspace_bytes, const kernel_call *call)
{
    return own_method(call) ? OK : library_conv_create(state, workspace_bytes, call);
}

status cpu_conv_execute(const kernel_call *call, void *state)
{
    if (state)
        return library_conv_execute(call, state);
    own_method(call)->run(call);
    return OK;
}

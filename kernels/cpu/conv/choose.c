/* A convolution's method follows from its shape and the instruction set, never from a timing. */
#include "kernels/cpu/conv/method.h"

#include <omp.h>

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

status cpu_packed_bytes(size_t *out, backend *be, const kernel_call *call, int threads)
{
    (void)be;
    const conv_method *method = own_method(call);
    *out = method && method->pack ? (size_t)method->packed_floats(call) * sizeof(float) : 0;
    if (method)
        return OK;
    omp_set_num_threads(threads);
    void *state = NULL;
    size_t workspace_bytes;
    status st = library_conv_create(&state, &workspace_bytes, call);
    *out = st == OK ? library_conv_packed_bytes(state) : 0;
    library_conv_destroy(state);
    return st;
}

/* The convolution that a KERNEL_PACK_FILTER serves. Its images have shapes only. */
static kernel_call reader_of(const kernel_call *pack)
{
    const pack_params *p = &pack->params.pack;
    kernel_call call = {.kind = p->kind,
                        .params.conv = p->conv,
                        .in = {{.shape = p->in}, pack->in[0], [CONV_PACKED] = pack->out[0]},
                        .out = {{.shape = p->out}},
                        .workspace = pack->workspace};
    if (p->biased)
        call.in[2].shape = shape_vector(DTYPE_F32, p->out.dims[AXIS_C]);
    return call;
}

status cpu_pack_create(void **state, size_t *workspace_bytes, const kernel_call *call)
{
    const kernel_call reader = reader_of(call);
    return cpu_conv_create(state, workspace_bytes, &reader);
}

status cpu_pack_execute(const kernel_call *call, void *state)
{
    const kernel_call reader = reader_of(call);
    if (state)
        return library_conv_pack(&reader, state);
    const conv_method *method = own_method(&reader);
    const bool large = shape_count(&call->in[0].shape) >= CPU_LEAST_SHARED;
#pragma omp parallel default(none) shared(method, reader) if (large)
    method->pack(&reader);
    return OK;
}

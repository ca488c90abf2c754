/* Programs: lists of calls that are launched one by one until they are captured as a graph. */
#include "kernels/cuda/runtime/gpu.h"
#include "kernels/slices.h"

#include <stdlib.h>

struct device_program {
    gpu *gpu;
    cudaGraphExec_t graph; /* once captured */
    int count;
    kernel_call calls[];
};

static status workspace_bytes(size_t *out, backend *be, const kernel_call *call, int threads)
{
    (void)threads;
    gpu *g = be->internal;
    *out = 0;
    if (call->kind == KERNEL_ALL_REDUCE)
        return OK;
    cuda_kernel own = cuda_kernel_for(call->kind);
    if (!own.launch)
        return libraries_workspace_bytes(out, g->libraries, call);
    if (own.workspace)
        *out = own.workspace(call, (cuda_target){.processors = g->card.processors});
    return OK;
}

static status takes_slices(bool *out, backend *be, const kernel_call *call)
{
    gpu *g = be->internal;
    if (call->kind != KERNEL_ALL_REDUCE && !cuda_kernel_for(call->kind).launch)
        return libraries_takes_slices(out, g->libraries, call);
    *out = call_slices_within(call, kernel_slices(call->kind));
    return OK;
}

static status program_create(device_program **out, backend *be, const kernel_call *calls, int count,
                             int threads)
{
    *out = NULL;
    gpu *g = be->internal;
    /* Every library plan is made now, so that none is made during a capture. */
    for (int i = 0; i < count; i++) {
        size_t unused;
        bool taken;
        TRY(takes_slices(&taken, be, &calls[i]));
        if (!taken)
            return fail(ERR_RUNTIME, "the cuda back end's %s kernel cannot take these slices",
                        kernel_name(calls[i].kind));
        TRY(workspace_bytes(&unused, be, &calls[i], threads));
        assert(calls[i].kind != KERNEL_ALL_REDUCE || g->ring);
    }
    device_program *program = calloc(1, sizeof *program + (size_t)count * sizeof *calls);
    if (!program)
        return fail_memory();
    program->gpu = g;
    program->count = count;
    memcpy(program->calls, calls, (size_t)count * sizeof *calls);
    *out = program;
    return OK;
}

static void program_destroy(device_program *program)
{
    if (program && program->graph && !program->gpu->lost)
        (void)cudaGraphExecDestroy(program->graph);
    free(program);
}

static status all_reduce(gpu *g, const kernel_call *call, cudaStream_t stream)
{
    gpu_ring_part parts[CALL_MAX_OUTPUTS];
    int count = 0;
    for (const tensor *t = call->out; t < call->out + CALL_MAX_OUTPUTS; t++)
        if (tensor_present(t))
            parts[count++] = (gpu_ring_part){t->data, shape_count(&t->shape),
                                             t->shape.type == DTYPE_FIXED64 ? COMM_I64
                                             : t->shape.type == DTYPE_BF16  ? COMM_BF16
                                                                            : COMM_F32};
    return gpu_ring_sum(g->ring, parts, count, stream);
}

static status launch_call(gpu *g, const kernel_call *call, cudaStream_t stream)
{
    if (call->kind == KERNEL_ALL_REDUCE)
        return all_reduce(g, call, stream);
    cuda_kernel own = cuda_kernel_for(call->kind);
    if (!own.launch)
        return libraries_launch(g->libraries, call, stream);
    cuda_target on = {.stream = stream, .processors = g->card.processors};
    return cuda_check(own.launch(call, on), "a launch");
}

static status launch_calls(device_stream *s, const device_program *program)
{
    for (const kernel_call *call = program->calls; call < program->calls + program->count; call++) {
        status st = launch_call(program->gpu, call, s->handle);
        if (st != OK)
            return fail(st, "kernel %s: %s", kernel_name(call->kind), status_message());
    }
    return OK;
}

static status launch(device_stream *s, device_program *program)
{
    if (program->graph)
        return CHECK_CUDA(cudaGraphLaunch(program->graph, s->handle));
    return launch_calls(s, program);
}

static status capture(device_stream *s, device_program *program)
{
    /* Thread-local, because NCCL's own threads go on calling CUDA. */
    TRY_CUDA(cudaStreamBeginCapture(s->handle, cudaStreamCaptureModeThreadLocal));
    status st = launch_calls(s, program);
    cudaGraph_t graph = NULL;
    cudaError_t ended = cudaStreamEndCapture(s->handle, &graph);
    if (st == OK)
        st = cuda_check(ended, "cudaStreamEndCapture");
    if (st == OK)
        st = CHECK_CUDA(cudaGraphInstantiateWithFlags(&program->graph, graph, 0));
    if (graph)
        (void)cudaGraphDestroy(graph);
    TRY(st);
    /* Or the first launch would allocate. */
    return CHECK_CUDA(cudaGraphUpload(program->graph, s->handle));
}

static status program_capture(device_stream *s, device_program *program)
{
    status st = capture(s, program);
    if (st == OK)
        return OK;
    return fail(st, "cannot capture a CUDA graph: %s; run.capture=false runs without graphs",
                status_message());
}

void gpu_programs_init(backend *be)
{
    be->workspace_bytes = workspace_bytes;
    be->takes_slices = takes_slices;
    be->program_create = program_create;
    be->program_destroy = program_destroy;
    be->launch = launch;
    be->program_capture = program_capture;
}

/* Programs: lists of calls that are launched one by one until they are captured as a graph. */
#include "kernels/cuda/runtime/batches.h"
#include "kernels/cuda/runtime/gpu.h"
#include "kernels/cuda/runtime/relu_bias.h"
#include "kernels/slices.h"
#include "kernels/work.h"

#include <stdlib.h>

struct device_program {
    gpu *gpu;
    cudaGraphExec_t graph; /* once captured */
    int count;
    kernel_call calls[];
};

static bool sums_relu(const kernel_call *call)
{
    return call->kind == KERNEL_ACTIVATION_BACKWARD && call_is_fused(call);
}

static cuda_kernel kernel_of(const kernel_call *call)
{
    if (sums_relu(call))
        return (cuda_kernel){cuda_relu_bias_backward, cuda_relu_bias_backward_workspace};
    return cuda_kernel_for(call->kind);
}

static status workspace_bytes(size_t *out, backend *be, const kernel_call *call, int threads)
{
    (void)threads;
    gpu *g = be->internal;
    *out = 0;
    if (call->kind == KERNEL_ALL_REDUCE)
        return OK;
    cuda_kernel own = kernel_of(call);
    if (!own.launch && !call_filter(call))
        return fail(ERR_RUNTIME,
                    "the cuda back end has no %s kernel; add it to kernels/cuda/launchers.c",
                    kernel_name(call->kind));
    if (!own.launch)
        return libraries_workspace_bytes(out, g->libraries, call);
    if (own.workspace)
        *out = own.workspace(call, (cuda_target){.processors = g->card.processors});
    return OK;
}

static status takes_slices(bool *out, backend *be, const kernel_call *call)
{
    gpu *g = be->internal;
    if (call->kind != KERNEL_ALL_REDUCE && !kernel_of(call).launch)
        return libraries_takes_slices(out, g->libraries, call);
    *out = sums_relu(call) || call_slices_within(call, kernel_slices(call->kind));
    return OK;
}

static status takes_fusion(bool *out, backend *be, const kernel_call *call)
{
    *out = sums_relu(call);
    return *out ? OK : libraries_takes_fusion(out, ((gpu *)be->internal)->libraries, call);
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

static status launch_call(gpu *g, const kernel_call *call, cuda_target on)
{
    if (call->kind == KERNEL_ALL_REDUCE)
        return all_reduce(g, call, on.stream);
    cuda_kernel own = kernel_of(call);
    if (!own.launch)
        return libraries_launch(g->libraries, call, on);
    return cuda_check(own.launch(call, on), "a launch");
}

/* Launches the first call, with any that can share its launch, and says how many that was. */
static status launch_next(int *done, gpu *g, const kernel_call *calls, int count, cuda_target on)
{
    call_batch batch = batch_at(calls, count);
    *done = batch.count;
    status st = batch.launch ? cuda_check(batch.launch(calls, batch.count, on), "a launch")
                             : launch_call(g, calls, on);
    return st == OK ? OK : fail(st, "kernel %s: %s", kernel_name(calls->kind), status_message());
}

static status launch_calls(device_stream *s, const device_program *program)
{
    cuda_target on = {.stream = s->handle, .processors = program->gpu->card.processors};
    for (int i = 0, done; i < program->count; i += done)
        TRY(launch_next(&done, program->gpu, program->calls + i, program->count - i, on));
    return OK;
}

/* Of our own kernels, only BatchNorm's gradient reads anything twice: x, and dy or daddend. */
static double bytes_read_again(const kernel_call *call)
{
    if (call->kind != KERNEL_NORM_BACKWARD || call->params.norm.frozen ||
        !tensor_present(&call->out[0]))
        return 0;
    bool reads_daddend =
        tensor_present(&call->out[3]) && call->params.norm.activation == ACTIVATION_RELU;
    return (reads_daddend || !tensor_present(&call->in[6]) ? 2 : 3) *
           (double)shape_bytes(&call->in[0].shape);
}

/* The launchers themselves count, so that the count cannot stray from what they do. */
static status count_work(device_work *out, backend *be, const kernel_call *calls, int count)
{
    gpu *g = be->internal;
    for (int i = 0; i < count; i++) {
        assert(calls[i].kind != KERNEL_ALL_REDUCE);
        out[i] = (device_work){.bytes = bytes_read_again(&calls[i])};
        if (call_filter(&calls[i]))
            TRY(libraries_extra_bytes(&out[i].bytes, g->libraries, &calls[i]));
        out[i].bytes += call_bytes(&calls[i]);
    }
    for (int i = 0, done; i < count; i += done) {
        cuda_target on = {.processors = g->card.processors, .counter = &out[i].launches};
        TRY(launch_next(&done, g, calls + i, count - i, on));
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
    be->takes_fusion = takes_fusion;
    be->batches = true;
    be->count_work = count_work;
    be->program_create = program_create;
    be->program_destroy = program_destroy;
    be->launch = launch;
    be->program_capture = program_capture;
}

/* Memory and programs on the host. */
#include "base/text.h"
#include "kernels/host/host.h"
#include "kernels/slices.h"

#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef struct {
    kernel_call call;
    const host_kernel *kernel;
    void *state;
} bound_call;

struct device_program {
    int count, threads;
    bound_call calls[];
};

static status allocate(void **out, backend *be, size_t size_bytes)
{
    (void)be;
    const size_t huge_page_bytes = (size_t)2 << 20;
    bool huge = size_bytes >= huge_page_bytes;
    *out = NULL;
    if (posix_memalign(out, huge ? huge_page_bytes : DEVICE_ALIGNMENT, size_bytes) != 0)
        return fail(ERR_MEMORY, "cannot allocate %s; lower train.batch_size or train.exact_grain",
                    text_bytes(size_bytes).text);
    /* Only advice: a kernel without huge pages refuses it, and the memory works all the same. */
    if (huge)
        (void)madvise(*out, size_bytes, MADV_HUGEPAGE);
    return OK;
}

static void release(backend *be, void *memory)
{
    (void)be;
    free(memory);
}

static bool has_fitting_slices(const host_kernel_table *table, const kernel_call *call)
{
    const host_kernel *kernel = &table->kernels[call->kind];
    return table->takes_any_slices || call_slices_within(call, kernel_slices(call->kind)) ||
           (kernel->takes_slices && kernel->takes_slices(call));
}

static status takes_slices(bool *out, backend *be, const kernel_call *call)
{
    *out = has_fitting_slices(be->internal, call);
    return OK;
}

static status find_kernel(const host_kernel **out, const backend *be, const kernel_call *call)
{
    const host_kernel_table *table = be->internal;
    *out = &table->kernels[call->kind];
    dtype from = call->in[0].shape.type, to = call->out[0].shape.type;
    bool other_type =
        (from == DTYPE_F64 && to == DTYPE_F64) || dtype_is_narrow(from) || dtype_is_narrow(to);
    if (!(*out)->run && !(*out)->execute)
        return fail(ERR_RUNTIME, "the %s back end has no %s kernel; add it to its backend.c",
                    be->name, kernel_name(call->kind));
    if (other_type && !table->takes_any_type)
        return fail(ERR_RUNTIME, "the %s back end has no %s kernel for these types", be->name,
                    kernel_name(call->kind));
    if (!has_fitting_slices(table, call))
        return fail(ERR_RUNTIME, "the %s back end's %s kernel cannot take these slices", be->name,
                    kernel_name(call->kind));
    return OK;
}

static status workspace_bytes(size_t *out, backend *be, const kernel_call *call, int threads)
{
    const host_kernel *kernel;
    TRY(find_kernel(&kernel, be, call));
    *out = kernel->workspace ? kernel->workspace(call, threads) : 0;
    if (!kernel->create)
        return OK;
    /* oneDNN fits a kernel to the thread count that is in force when it is made. */
    omp_set_num_threads(threads);
    void *state = NULL;
    status st = kernel->create(&state, out, call);
    kernel->destroy(state);
    return st;
}

static void program_destroy(device_program *program)
{
    for (int i = 0; program && i < program->count; i++)
        if (program->calls[i].state)
            program->calls[i].kernel->destroy(program->calls[i].state);
    free(program);
}

static status program_create(device_program **out, backend *be, const kernel_call *calls, int count,
                             int threads)
{
    *out = NULL;
    device_program *program = calloc(1, sizeof *program + (size_t)count * sizeof(bound_call));
    if (!program)
        return fail_memory();
    program->count = count;
    program->threads = threads;
    omp_set_num_threads(threads);
    for (int i = 0; i < count; i++) {
        bound_call *bound = &program->calls[i];
        bound->call = calls[i];
        size_t planned_bytes;
        status st = find_kernel(&bound->kernel, be, &calls[i]);
        if (st == OK && bound->kernel->create)
            st = bound->kernel->create(&bound->state, &planned_bytes, &calls[i]);
        if (st != OK) {
            program_destroy(program);
            return st;
        }
    }
    *out = program;
    return OK;
}

status host_program_run(device_program *program)
{
    omp_set_dynamic(0);
    omp_set_num_threads(program->threads);
    for (int i = 0; i < program->count; i++) {
        const bound_call *bound = &program->calls[i];
        if (bound->kernel->run)
            bound->kernel->run(&bound->call);
        else
            TRY(bound->kernel->execute(&bound->call, bound->state));
    }
    return OK;
}

void host_backend_init(backend *be, const host_kernel_table *table)
{
    *be = (backend){
        .precisions = precision_bit(PRECISION_FP32),
        .internal = (void *)table,
        .allocate = allocate,
        .release = release,
        .allocate_pinned = allocate,
        .release_pinned = release,
        .workspace_bytes = workspace_bytes,
        .takes_slices = takes_slices,
        .program_create = program_create,
        .program_destroy = program_destroy,
    };
    host_streams_init(be);
}

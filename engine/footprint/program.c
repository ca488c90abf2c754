/* Libraries do not say what they keep, so these sizes are fitted to measurements, which
 * `scripts/bench --footprint` repeats. They are from one x86-64 processor with AVX2. */
#include "engine/footprint/program.h"

#include "base/rng.h"
#include "comm/ring/fifo.h"
#include "engine/footprint/host.h"

#include <string.h>

enum {
    KIB = 1 << 10,
    THREAD_BYTES = 64 * KIB,
    PLANNED_CALL_BYTES = 1536,
    BOUND_CALL_BYTES = 1152,    /* on each lane */
    BOUND_CONV_BYTES = 7 * KIB, /* likewise */
    MPI_BYTES = 8700 * KIB,
    MPI_NEIGHBOUR_BYTES = 256 * KIB,
    /* The driver, cuBLAS, cuDNN and NCCL. It has not been measured. */
    CUDA_ALLOWANCE_BYTES = 1 << 30,
};

typedef struct {
    size_t process_kib;      /* with the code that oneDNN generates for matrix products */
    size_t conv_library_kib; /* of oneDNN's own code, which any convolution of its pages in */
    size_t conv_code_kib;    /* generated for each distinct one */
} library_sizes;

/* From Debian 12's oneDNN 2.6 and Open MPI 4.1, and conda-forge's 3.13 and 5. */
static library_sizes sizes_of(const backend *be)
{
    bool older = strstr(be->description, "oneDNN 2.");
    return older ? (library_sizes){12800, 3500, 24} : (library_sizes){24200, 8500, 50};
}

static uint64_t add_shape(uint64_t key, const tensor_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        key = rng_derive(key, (uint64_t)shape->dims[axis]);
    return key;
}

/* Convolutions with the same key share their generated code. */
static uint64_t conv_key(const kernel_call *call)
{
    uint64_t key = rng_derive(call->kind, call->params.conv.relu);
    key = add_shape(add_shape(key, &call->in[0].shape), &call->in[1].shape);
    return add_shape(key, &call->out[0].shape);
}

static bool has_avx512(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512f");
#else
    return false;
#endif
}

/* How many terms of its sums dnnl_sgemm takes at a time, as oneDNN's source has it. */
static int64_t packed_depth(int64_t k)
{
    return has_avx512() ? min_i64(k, 384) : k > 256 ? 192 : k;
}

/* The buffer in which dnnl_sgemm packs blocks of its operands, for an m x n result. */
static int64_t packed_floats(int64_t m, int64_t n, int64_t k, int threads)
{
    const int64_t least_side = 378, most_rows = 384, most_columns = 10000;
    if (m < least_side || n < least_side)
        return 0;
    int64_t floats = (min_i64(n, threads * most_columns) + threads * most_rows) * packed_depth(k);
    /* Some products give each thread a buffer, and others share one. */
    return threads > 1 ? floats * 7 / 5 : floats;
}

static int64_t call_packed_floats(const kernel_call *call, int threads)
{
    const tensor_shape *in = &call->in[0].shape, *out = &call->out[0].shape;
    int64_t rows = out->dims[0];
    if (call->kind == KERNEL_LINEAR || call->kind == KERNEL_LINEAR_DATA)
        return packed_floats(rows, shape_sample_count(out), shape_sample_count(in), threads);
    if (call->kind == KERNEL_LINEAR_WEIGHTS)
        return packed_floats(rows, shape_sample_count(out), in->dims[0], threads);
    return 0;
}

typedef struct {
    size_t calls, convs, distinct_convs;
    int64_t packed_floats; /* the most of any call */
    uint64_t keys[1024];   /* of the latest distinct ones, as many as oneDNN's cache holds */
} call_census;

static void count_call(call_census *census, const backend *be, const kernel_call *call, int threads)
{
    census->calls++;
    census->packed_floats = max_i64(census->packed_floats, call_packed_floats(call, threads));
    if (!be->generates_code || !be->generates_code(call))
        return;
    census->convs++;
    uint64_t key = conv_key(call);
    for (size_t i = 0; i < census->distinct_convs && i < COUNT_OF(census->keys); i++)
        if (census->keys[i] == key)
            return;
    census->keys[census->distinct_convs++ % COUNT_OF(census->keys)] = key;
}

static size_t kernel_bytes(const plan *p, const backend *be)
{
    call_census census = {0};
    for (const code *c = p->programs; c < p->programs + PROGRAM_COUNT; c++)
        for (int i = 0; i < c->count; i++) {
            kernel_call call = code_bind(c, i, NULL);
            count_call(&census, be, &call, p->options.threads);
        }
    size_t lanes = (size_t)p->options.lanes;
    size_t own = census.calls * (PLANNED_CALL_BYTES + lanes * BOUND_CALL_BYTES);
    if (strcmp(be->name, "cpu") != 0)
        return own;
    size_t lane = census.convs * BOUND_CONV_BYTES + (size_t)census.packed_floats * sizeof(float);
    library_sizes sizes = sizes_of(be);
    size_t code_kib =
        (census.convs ? sizes.conv_library_kib : 0) + census.distinct_convs * sizes.conv_code_kib;
    return own + lanes * lane + code_kib * KIB;
}

static size_t mpi_bytes(const job *j)
{
    if (j->rank_count == 1)
        return 0;
    /* The ring has a queue from the rank before, and one to the rank after. */
    return MPI_BYTES + (size_t)host_node_ranks(j) * MPI_NEIGHBOUR_BYTES + 2 * sizeof(fifo);
}

size_t program_start_bytes(const job *j)
{
    return sizes_of(&j->device).process_kib * KIB + mpi_bytes(j) +
           (j->device.is_gpu ? CUDA_ALLOWANCE_BYTES : 0);
}

size_t program_bytes(const job *j)
{
    const plan_options *options = &j->plan->options;
    size_t threads =
        (size_t)options->lanes * (size_t)options->threads + (size_t)j->cfg->data.workers;
    return program_start_bytes(j) + threads * THREAD_BYTES + kernel_bytes(j->plan, &j->device);
}

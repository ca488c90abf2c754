#include "base/clock.h"
#include "base/text.h"
#include "kernels/cpu/conv/method.h"
#include "kernels/cpu/wide/wide.h"
#include "kernels/host/host.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cpu_parallel(range_function function, const kernel_call *call, int64_t count,
                  int64_t item_elements)
{
    if (omp_get_max_threads() == 1 || count == 1 || count * item_elements < CPU_LEAST_SHARED) {
        function(call, (work_range){0, count, 0});
        return;
    }
#pragma omp parallel default(none) shared(function, call, count)
    {
        int thread = omp_get_thread_num(), threads = omp_get_num_threads();
        function(call, (work_range){part_start(count, threads, thread),
                                    part_start(count, threads, thread + 1), thread});
    }
}

void cpu_zero_padding(const tensor *t, const kernel_call *call)
{
    int64_t valid = call->pass->valid * shape_sample_count(&t->shape);
    memset((float *)t->data + valid, 0, (size_t)(shape_count(&t->shape) - valid) * sizeof(float));
}

/* Rises whenever a kernel rounds otherwise, so that a run which continues here is told. */
enum { KERNEL_REVISION = 3 };

#define CONVOLUTION                                                                                \
    .takes_slices = cpu_conv_is_own, .workspace = cpu_conv_workspace, .create = cpu_conv_create,   \
    .execute = cpu_conv_execute, .destroy = library_conv_destroy

static const host_kernel_table table = {
    .kernels = {
        [KERNEL_NORMALIZE] = {.run = cpu_normalize},
        [KERNEL_CONV] = {CONVOLUTION},
        [KERNEL_CONV_DATA] = {CONVOLUTION},
        [KERNEL_CONV_WEIGHTS] = {CONVOLUTION},
        [KERNEL_LINEAR] = {.execute = cpu_linear_execute},
        [KERNEL_LINEAR_DATA] = {.execute = cpu_linear_execute},
        [KERNEL_LINEAR_WEIGHTS] = {.execute = cpu_linear_execute},
        [KERNEL_NORM_STATISTICS] = {.run = cpu_norm_statistics, .workspace = cpu_norm_workspace},
        [KERNEL_NORM] = {.run = cpu_norm, .workspace = cpu_norm_workspace},
        [KERNEL_NORM_BACKWARD] = {.run = cpu_norm_backward, .workspace = cpu_norm_workspace},
        [KERNEL_EXCITE_BACKWARD] = {.run = cpu_excite_backward, .workspace = cpu_norm_workspace},
        [KERNEL_SQUEEZE_BACKWARD] = {.run = cpu_squeeze_backward, .workspace = cpu_norm_workspace},
        [KERNEL_NORM_POOL_BACKWARD] = {.run = cpu_norm_pool_backward,
                                       .workspace = cpu_norm_workspace},
        [KERNEL_ACTIVATION] = {.run = cpu_activation},
        [KERNEL_ACTIVATION_BACKWARD] = {.run = cpu_activation_backward},
        [KERNEL_RELU_MASK] = {.run = cpu_relu_mask},
        [KERNEL_MAP] = {.run = cpu_map},
        [KERNEL_MAP_BACKWARD] = {.run = cpu_map},
        [KERNEL_SOFTMAX] = {.run = cpu_softmax},
        [KERNEL_SOFTMAX_BACKWARD] = {.run = cpu_softmax},
        [KERNEL_MAX_POOL] = {.run = cpu_max_pool},
        [KERNEL_MAX_POOL_BACKWARD] = {.run = cpu_pool_backward},
        [KERNEL_AVG_POOL] = {.run = cpu_avg_pool},
        [KERNEL_AVG_POOL_BACKWARD] = {.run = cpu_pool_backward},
        [KERNEL_LRN] = {.run = cpu_lrn, .workspace = cpu_lrn_workspace},
        [KERNEL_LRN_BACKWARD] = {.run = cpu_lrn_backward, .workspace = cpu_lrn_workspace},
        [KERNEL_DROPOUT] = {.run = cpu_dropout},
        [KERNEL_ADD] = {.run = cpu_binary},
        [KERNEL_MUL] = {.run = cpu_binary},
        [KERNEL_MAX] = {.run = cpu_max},
        [KERNEL_MAX_BACKWARD] = {.run = cpu_max_backward},
        [KERNEL_SPATIAL_SUM] = {.run = cpu_spatial_sum},
        [KERNEL_COPY_CHANNELS] = {.run = cpu_copy_channels},
        [KERNEL_RESHAPE] = {.run = cpu_reshape},
        [KERNEL_CROSS_ENTROPY] = {.run = cpu_loss},
        [KERNEL_COVERAGE_LOSS] = {.run = cpu_loss},
        [KERNEL_BOX_LOSS] = {.run = cpu_loss},
        [KERNEL_SQUARED_LOSS] = {.run = cpu_loss},
        [KERNEL_ABSOLUTE_LOSS] = {.run = cpu_loss},
        [KERNEL_ACCUMULATE] = {.run = cpu_accumulate},
        [KERNEL_MERGE] = {.run = cpu_merge},
        [KERNEL_SQUARED_NORM] = {.run = cpu_squared_norm, .workspace = cpu_squared_norm_workspace},
        [KERNEL_UPDATE] = {.run = cpu_update},
        [KERNEL_PACK_FILTER] = {.create = cpu_pack_create,
                                .execute = cpu_pack_execute,
                                .destroy = library_conv_destroy},
        HOST_BOOKKEEPING_KERNELS,
    }};

vector_set cpu_vector_set(void)
{
#ifdef __x86_64__
    dnnl_cpu_isa_t allowed = dnnl_get_effective_cpu_isa();
    if ((allowed & dnnl_cpu_isa_avx512_core) == dnnl_cpu_isa_avx512_core)
        return VECTORS_AVX512;
    if ((allowed & dnnl_cpu_isa_avx2) == dnnl_cpu_isa_avx2 && __builtin_cpu_supports("fma"))
        return VECTORS_AVX2;
#endif
    return VECTORS_BASELINE;
}

/* The variable lets AVX2 imitate the instruction, to try that arithmetic. */
static bool has_bf16(void)
{
#ifdef __x86_64__
    dnnl_cpu_isa_t allowed = dnnl_get_effective_cpu_isa();
    if ((allowed & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16)
        return true;
#endif
    const char *imitate = getenv("TRAINER_IMITATE_BF16");
    return cpu_vector_set() == VECTORS_AVX2 && imitate && strcmp(imitate, "1") == 0;
}

static const char *instruction_set(void)
{
    static const char *const names[] = {"baseline instructions", "AVX2", "AVX-512"};
    return names[cpu_vector_set()];
}

/* Returns a part of `line`, or a constant. */
static const char *processor_name(char *line, int size)
{
    const char *name = NULL;
    FILE *info = fopen("/proc/cpuinfo", "re");
    while (info && !name && fgets(line, size, info))
        if (strncmp(line, "model name", 10) == 0 && strchr(line, ':'))
            name = text_trim(strchr(line, ':') + 1);
    if (info)
        fclose(info);
    return name ? name : "unnamed processor";
}

static bool generates_code(const kernel_call *call)
{
    return table.kernels[call->kind].create == cpu_conv_create && !cpu_conv_is_own(call);
}

static double measure_peak_flops(int threads)
{
    enum { TRIALS = 20, ROUNDS = 1 << 21 };
    const peak_loop *loop = CHOOSE_WIDE(peak);
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double started = clock_seconds(), done = 0;
#pragma omp parallel default(none) shared(loop) num_threads(threads) reduction(+ : done)
        done += loop->run(ROUNDS);
        best = fmax(best, done / (clock_seconds() - started));
    }
    return best;
}

void backend_init_cpu(backend *be)
{
    host_backend_init(be, &table);
    be->name = "cpu";
    be->bf16_products = has_bf16();
    be->takes_fusion = cpu_takes_fusion;
    be->packed_bytes = cpu_packed_bytes;
    be->generates_code = generates_code;
    be->measure_peak_flops = measure_peak_flops;
    char line[100];
    const dnnl_version_t *version = dnnl_version();
    snprintf(be->description, sizeof be->description, "%s, %s, kernels %d, oneDNN %d.%d.%d",
             processor_name(line, sizeof line), instruction_set(), KERNEL_REVISION, version->major,
             version->minor, version->patch);
}

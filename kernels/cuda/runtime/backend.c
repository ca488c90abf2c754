/* Opens a card, or says why it cannot be used. */
#include "kernels/cuda/chooser.h"
#include "kernels/cuda/module.h"
#include "kernels/cuda/runtime/gpu.h"

#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

/* Rises whenever a step rounds otherwise, so that a run which continues here is told. It is no part
 * of the name under which engines are stored: those depend on cuDNN alone. */
enum { KERNEL_REVISION = 2 };

static unsigned precisions_of(const cuda_card *card)
{
    unsigned set = precision_bit(PRECISION_FP32);
    /* Those that it has tensor cores for. */
    if (card->arch >= 70)
        set |= precision_bit(PRECISION_FP16);
    if (card->arch >= 80)
        set |= precision_bit(PRECISION_TF32) | precision_bit(PRECISION_BF16);
    return set;
}

static void abandon_gpu(backend *be)
{
    ((gpu *)be->internal)->lost = true;
}

static void close_gpu(backend *be)
{
    gpu *g = be->internal;
    if (!g->lost) {
        gpu_ring_destroy(g->ring);
        libraries_destroy(g->libraries);
    }
    free(g);
}

static status group_create(device_group *out, backend *be)
{
    (void)be;
    static_assert(sizeof out->bytes == GPU_RING_NAME_BYTES, "a group is named as a ring is");
    return gpu_ring_name(out->bytes);
}

static status connect_gpu(backend *be, const device_group *group, int rank, int ranks)
{
    gpu *g = be->internal;
    return g->ring ? OK : gpu_ring_create(&g->ring, group->bytes, rank, ranks);
}

static void range_begin(const char *name)
{
    nvtxRangePushA(name);
}

static void range_end(void)
{
    nvtxRangePop();
}

static status begin(backend *be)
{
    gpu *g = calloc(1, sizeof *g);
    if (!g)
        return fail_memory();
    *be = (backend){.name = "cuda",
                    .is_gpu = true,
                    .internal = g,
                    .engines = &gpu_engine_chooser,
                    .group_create = group_create,
                    .connect = connect_gpu,
                    .range_begin = range_begin,
                    .range_end = range_end,
                    .abandon = abandon_gpu,
                    .close = close_gpu};
    gpu_streams_init(be);
    gpu_programs_init(be);
    return OK;
}

/* A driver serves every runtime of its own major version. */
static status check_driver(void)
{
    const int major = CUDART_VERSION / 1000;
    int driver = 0;
    TRY_CUDA(cudaDriverGetVersion(&driver));
    if (driver / 1000 >= major)
        return OK;
    return fail(ERR_INPUT,
                "the NVIDIA driver is too old: it runs CUDA %d.%d, and this build needs %d.0; "
                "update the driver, or build with an older CUDA (12 at least)",
                driver / 1000, driver % 1000 / 10, major);
}

static status check_card(const cuda_card *card)
{
    const int oldest_of_cuda_12 = 50, oldest_of_cuda_13 = 75;
    const char *cure = "build with it in CMAKE_CUDA_ARCHITECTURES";
    if (card->arch < oldest_of_cuda_12)
        cure = "no CUDA since version 12 supports it";
    else if (card->arch < oldest_of_cuda_13 && CUDART_VERSION >= 13000)
        cure = "build with CUDA 12 and cuDNN 9.10 (docs/gpu.md)";
    if (card->arch < OLDEST_ARCHITECTURE)
        return fail(ERR_INPUT,
                    "the %s (sm_%d) is too old for this build, which starts at sm_%d; %s",
                    card->name, card->arch, OLDEST_ARCHITECTURE, cure);
    cudaError_t error = cuda_check_kernels();
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion)
        return fail(ERR_INPUT, "this build has no code for the %s (sm_%d); %s", card->name,
                    card->arch, cure);
    return cuda_check(error, "loading the kernels");
}

static status start(backend *be, int ordinal)
{
    gpu *g = be->internal;
    TRY(check_driver());
    struct cudaDeviceProp properties;
    TRY_CUDA(cudaGetDeviceProperties(&properties, ordinal));
    g->card = (cuda_card){.arch = 10 * properties.major + properties.minor,
                          .processors = properties.multiProcessorCount,
                          .memory_bytes = properties.totalGlobalMem};
    snprintf(g->card.name, sizeof g->card.name, "%.*s", (int)sizeof g->card.name - 1,
             properties.name);
    static_assert(sizeof be->identity == sizeof properties.uuid, "the identity is the UUID");
    memcpy(be->identity, &properties.uuid, sizeof be->identity);
    if (g->card.arch >= OLDEST_ARCHITECTURE && CHECK_CUDA(cudaSetDevice(ordinal)) != OK)
        return fail(ERR_INPUT, "GPU %d (%s): %s; see what nvidia-smi says, and who else uses it",
                    ordinal, g->card.name, status_message());
    TRY(check_card(&g->card));
    TRY(libraries_create(&g->libraries, &g->card));
    size_t total_bytes;
    TRY_CUDA(cudaMemGetInfo(&be->free_bytes, &total_bytes));
    be->precisions = precisions_of(&g->card);
    snprintf(be->description, sizeof be->description, "%s, sm_%d, kernels %d, CUDA %d.%d, %s, %s",
             g->card.name, g->card.arch, KERNEL_REVISION, CUDART_VERSION / 1000,
             CUDART_VERSION % 1000 / 10, libraries_versions().text, gpu_ring_version().text);
    return OK;
}

static status open_gpu(backend *be, int ordinal)
{
    TRY(begin(be));
    return start(be, ordinal) == OK ? OK : ERR_INPUT;
}

static status open_for_planning(backend *be, const char *card)
{
    TRY(begin(be));
    gpu *g = be->internal;
    TRY(libraries_create_deviceless(&g->libraries, &g->card, card));
    be->precisions = precisions_of(&g->card);
    be->free_bytes = g->card.memory_bytes;
    snprintf(be->description, sizeof be->description, "%s, sm_%d, from nominal figures",
             g->card.name, g->card.arch);
    return OK;
}

extern const cuda_module trainer_cuda_module;
const cuda_module trainer_cuda_module = {CUDA_INTERFACE, open_gpu, open_for_planning};

#include "kernels/cuda/libraries/cudnn/cards.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Figures that cards of each model report, which vary a little with the variant and the driver. */
typedef struct {
    const char *name;
    int arch, processors, memory_mib, l2_mib;
    int blocks, threads, shared_kib; /* the most on one SM, and the most shared memory of a block */
    int core_mhz, memory_mhz;
} card_figures;

enum { OLDEST_OF_TOOLKIT = CUDART_VERSION >= 13000 ? 75 : 50 };

static const card_figures cards[] = {
    {"V100", 70, 80, 16128, 6, 32, 2048, 96, 1530, 877},
    {"T4", 75, 40, 14930, 4, 16, 1024, 64, 1590, 5001},
    {"A100", 80, 108, 81152, 40, 32, 2048, 163, 1410, 1593},
    {"A10", 86, 72, 22 << 10, 6, 16, 1536, 99, 1695, 6251},
    {"L4", 89, 58, 22 << 10, 48, 24, 1536, 99, 2040, 6251},
    {"H100", 90, 132, 81079, 50, 32, 2048, 227, 1980, 2619},
    {"A100-40GB", 80, 108, 40536, 40, 32, 2048, 163, 1410, 1215},
    {"L40S", 89, 142, 45373, 96, 24, 1536, 99, 2520, 9001},
    {"H200", 90, 132, 143156, 60, 32, 2048, 227, 1980, 3201},
    {"RTX3090", 86, 82, 24238, 6, 16, 1536, 99, 1695, 9751},
    {"RTX4090", 89, 128, 24081, 72, 24, 1536, 99, 2520, 10501},
};

static status describe(descriptor *out, const card_figures *f, size_t memory_bytes)
{
#if CUDNN_VERSION >= DEVICELESS_CUDNN_VERSION
    /* cuDNN requires every one of these keys. */
    char json[1024];
    int length = snprintf(
        json, sizeof json,
        "{\"deviceName\":\"%s\",\"deviceVer\":%d,\"multiProcessorCount\":%d,"
        "\"totalGlobalMem\":%zu,\"l2CacheSize\":%d,\"maxCtasPerSM\":%d,\"maxThreadsPerSM\":%d,"
        "\"maxSharedMemoryPerBlockOptin\":%d,\"reservedSharedMemoryPerBlock\":%d,"
        "\"smClockRateKHz\":%d,\"memClockRateKHz\":%d,\"driverVer\":%d,"
        "\"maxSharedMemoryPerBlock\":49152,\"maxRegistersPerSM\":65536,\"regsPerBlock\":65536,"
        "\"warpSize\":32,\"maxThreadsPerBlock\":1024,\"maxBlockSize\":[1024,1024,64],"
        "\"maxGridSize\":[2147483647,65535,65535],\"supportCoopLaunch\":1,"
        "\"cudaDeviceId\":0,\"pciDeviceId\":0,\"isTccDriver\":0}",
        f->name, f->arch * 10, f->processors, memory_bytes, f->l2_mib << 20, f->blocks, f->threads,
        f->shared_kib << 10, f->arch >= 80 ? 1024 : 0, f->core_mhz * 1000, f->memory_mhz * 1000,
        CUDART_VERSION);
    assert(length > 0 && length < (int)sizeof json);
    attribute text = {CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, length, json};
    if (cudnnGetVersion() >= DEVICELESS_CUDNN_VERSION)
        return descriptor_create(out, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &text, 1);
#else
    (void)memory_bytes;
#endif
    *out = NULL;
    return fail(ERR_INPUT,
                "planning for an absent %s needs cuDNN 9.8 or newer, both to build and to run",
                f->name);
}

/* "rtx 4090" is the RTX4090. */
static bool same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " -_");
        b += strspn(b, " -_");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

status cards_describe(descriptor *description, cuda_card *card, const char *name)
{
    char known[128] = "";
    for (const card_figures *f = cards; f < cards + COUNT_OF(cards); f++) {
        bool found = same_name(name, f->name);
        if (found && f->arch < OLDEST_OF_TOOLKIT)
            return fail(
                ERR_INPUT,
                "CUDA 13 does not support the %s; build with CUDA 12 and cuDNN 9.10 (docs/gpu.md)",
                f->name);
        if (found) {
            *card = (cuda_card){.arch = f->arch,
                                .processors = f->processors,
                                .memory_bytes = (size_t)f->memory_mib << 20};
            snprintf(card->name, sizeof card->name, "%s", f->name);
            return describe(description, f, card->memory_bytes);
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", f->name);
    }
    return fail(ERR_INPUT, "there are no figures for a GPU named '%.80s'; the known ones are %s",
                name, known);
}

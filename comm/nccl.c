#include "comm/nccl.h"

#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(GPU_RING_NAME_BYTES == sizeof(ncclUniqueId), "a ring's name is NCCL's id");

struct gpu_ring {
    ncclComm_t ranks;
};

static status check(ncclResult_t result, const char *what)
{
    if (result == ncclSuccess)
        return OK;
    /* NCCL keeps one such message for the process, and ignores the argument. */
    const char *detail = ncclGetLastError(NULL);
    bool detailed = detail && *detail;
    return fail(ERR_RUNTIME, "%.*s failed: %s%s%s; run again with NCCL_DEBUG=INFO to see why",
                (int)strcspn(what, "("), what, ncclGetErrorString(result), detailed ? ": " : "",
                detailed ? detail : "");
}

#define CHECK_NCCL(call) check(call, #call)

status gpu_ring_name(char *out)
{
    ncclUniqueId id;
    TRY(CHECK_NCCL(ncclGetUniqueId(&id)));
    memcpy(out, &id, sizeof id);
    return OK;
}

status gpu_ring_create(gpu_ring **out, const char *name, int rank, int ranks)
{
    *out = NULL;
    gpu_ring *ring = calloc(1, sizeof *ring);
    if (!ring)
        return fail_memory();
    /* Capture would register the buffers with the network. That is optional, and NCCL has hung
     * without an error when calls of different sizes followed each other on such buffers. */
    setenv("NCCL_GRAPH_REGISTER", "0", 0);
    ncclUniqueId id;
    memcpy(&id, name, sizeof id);
    status st = CHECK_NCCL(ncclCommInitRank(&ring->ranks, ranks, id, rank));
    if (st == OK)
        *out = ring;
    else
        free(ring);
    return st;
}

void gpu_ring_destroy(gpu_ring *ring)
{
    if (ring)
        (void)ncclCommDestroy(ring->ranks);
    free(ring);
}

status gpu_ring_sum(gpu_ring *ring, const gpu_ring_part *parts, int count, cudaStream_t stream)
{
    static const ncclDataType_t types[] = {[COMM_F32] = ncclFloat32,
                                           [COMM_F64] = ncclFloat64,
                                           [COMM_I64] = ncclInt64,
                                           [COMM_BF16] = ncclBfloat16};
    TRY(CHECK_NCCL(ncclGroupStart()));
    status st = OK;
    for (const gpu_ring_part *p = parts; st == OK && p < parts + count; p++)
        st = CHECK_NCCL(ncclAllReduce(p->values, p->values, (size_t)p->count, types[p->type],
                                      ncclSum, ring->ranks, stream));
    ncclResult_t ended = ncclGroupEnd();
    return st == OK ? check(ended, "ncclGroupEnd") : st;
}

status gpu_ring_check(gpu_ring *ring)
{
    ncclResult_t state;
    TRY(CHECK_NCCL(ncclCommGetAsyncError(ring->ranks, &state)));
    return state == ncclInProgress ? OK : check(state, "an NCCL all-reduce");
}

short_text gpu_ring_version(void)
{
    short_text out = {"NCCL"};
    int version;
    if (ncclGetVersion(&version) == ncclSuccess)
        snprintf(out.text, sizeof out.text, "NCCL %d.%d.%d", version / 10000, version / 100 % 100,
                 version % 100);
    return out;
}

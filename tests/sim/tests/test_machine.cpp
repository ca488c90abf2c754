/* Cards, the driver, errors and the trace. */
#include "tests/sim/tests/scenario.h"

#include "tests/sim/sim.h"

#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

using namespace scenario;

static __global__ void nothing()
{
}

static cudaDeviceProp properties(int ordinal)
{
    cudaDeviceProp p{};
    MUST(cudaGetDeviceProperties(&p, ordinal));
    return p;
}

PASSES(there_are_four_distinct_h100s, "")
{
    int count = 0;
    EXPECT(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);
    EXPECT(cuInit(0) == CUDA_SUCCESS && cuDeviceGetCount(&count) == CUDA_SUCCESS && count == 4);
    EXPECT(properties(3).major == 9);
    EXPECT(memcmp(properties(0).uuid.bytes, properties(1).uuid.bytes, sizeof(cudaUUID_t)) != 0);
    EXPECT(cudaSetDevice(4) == cudaErrorInvalidDevice);
    EXPECT(cudaPeekAtLastError() == cudaErrorInvalidDevice);
    EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);
    MUST(cudaGetLastError());
}

PASSES(uuids_follow_the_visible_list, "SIM_GPU=T4 CUDA_VISIBLE_DEVICES=2,0,9,1")
{
    int count = 0;
    int minor = 0;
    MUST(cudaGetDeviceCount(&count));
    MUST(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 1));
    EXPECT(count == 2 && minor == 5);
    EXPECT(properties(0).uuid.bytes[15] == 2 && properties(1).uuid.bytes[15] == 0);
}

PASSES(there_may_be_no_card, "SIM_GPU_COUNT=0")
{
    int count = 0;
    EXPECT(cuInit(0) == CUDA_ERROR_NO_DEVICE);
    EXPECT(cudaGetDeviceCount(&count) == cudaErrorNoDevice);
}

PASSES(an_old_driver_is_refused, "SIM_DRIVER_VERSION=11080")
{
    int value = -1;
    EXPECT(cudaGetDeviceCount(&value) == cudaErrorInsufficientDriver && value == -1);
    MUST(cudaDriverGetVersion(&value));
    EXPECT(value == 11080);
}

PASSES(only_cuda_12_serves_a_k2200, "SIM_GPU=K2200")
{
    const cudaError_t expected =
        CUDART_VERSION >= 13000 ? cudaErrorNoKernelImageForDevice : cudaSuccess;
    cudaFuncAttributes attributes;
    EXPECT(cudaFuncGetAttributes(&attributes, nothing) == expected);
    EXPECT(launch(new_stream(), 1, 1, nothing) == expected);
}

SCENARIO(a_bad_setting_is_named, "SIM_WARP_ORDER=backward", violation, "SIM_WARP_ORDER")
{
    new_stream();
}

REPORTS(a_stream_belongs_to_its_device, "another device")
{
    cudaStream_t stream = new_stream();
    MUST(cudaSetDevice(1));
    EXPECT(launch(stream, 1, 1, nothing) == cudaErrorInvalidResourceHandle);
}

PASSES(a_fault_is_sticky, "")
{
    cudaStream_t stream = new_stream();
    MUST(sim::enqueue(stream, "a fault", [] { return sim::outcome::failed; }));
    EXPECT(cudaStreamSynchronize(stream) == cudaErrorLaunchFailure);
    EXPECT(cudaGetLastError() == cudaErrorLaunchFailure);
    EXPECT(cudaSetDevice(0) == cudaErrorLaunchFailure);
}

DIES(a_range_must_be_open_to_close, "no open range")
{
    nvtxRangePop();
}

PASSES(the_trace_is_in_host_order, "SIM_TRACE=simulator-trace PMIX_RANK=3")
{
    char folder[] = "/tmp/simulator-XXXXXX";
    EXPECT(mkdtemp(folder) && chdir(folder) == 0);
    cudaStream_t first = new_stream();
    cudaStream_t second = new_stream();
    int *device = device_ints(2);
    nvtxRangePushA("step");
    MUST(cudaMemcpyAsync(device, pinned_ints(1), 4, cudaMemcpyHostToDevice, second));
    nvtxRangePop();
    enqueue_store(first, device + 1, 1);
    MUST(cudaStreamSynchronize(second));
    follow(second, first);
    cudaGraphExec_t graph = capture(second, [&] { enqueue_store(second, device, 2); });
    MUST(cudaGraphLaunch(graph, second));
    MUST(cudaStreamSynchronize(second));
    MUST(cudaFree(device));

    char text[512] = "";
    FILE *file = fopen("simulator-trace.3", "r");
    EXPECT(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    EXPECT(unlink("simulator-trace.3") == 0 && rmdir(folder) == 0);
    /* A kernel's name is the compiler's. */
    const char *const start = "alloc device 8\nrange step\nalloc pinned 4\nupload 4 2\n"
                              "work cudaMemcpyAsync\nkernel launch\nwork ";
    EXPECT(strncmp(text, start, strlen(start)) == 0);
    EXPECT(strcmp(strchr(text + strlen(start), '\n'),
                  "\nwait partial\ncapture\ngraph launch\nwait draining\nfree device 8\n") == 0);
}

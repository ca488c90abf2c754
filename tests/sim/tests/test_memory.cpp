#include "tests/sim/tests/scenario.h"

using namespace scenario;

static __global__ void store_byte(int *ints, int offset)
{
    reinterpret_cast<char *>(ints)[offset] = -1;
}

static __global__ void load_at(int *ints, int index)
{
    ints[0] = ints[index];
}

static __global__ void load_vector(int *ints, int index)
{
    *reinterpret_cast<int4 *>(ints) = *reinterpret_cast<const int4 *>(ints + index);
}

static void run_on(int *ints, void (*kernel)(int *, int), int argument)
{
    cudaStream_t stream = new_stream();
    MUST(launch(stream, 1, 1, kernel, ints, argument));
    MUST(cudaStreamSynchronize(stream));
}

PASSES(memory_starts_poisoned_and_holds_what_is_put_there, "")
{
    constexpr size_t count = 3 << 20;
    cudaStream_t stream = new_stream();
    int *device = device_ints(count);
    int *host = pinned_ints(1);
    *host = 7;
    MUST(cudaMemcpyAsync(device + 1, host, 4, cudaMemcpyHostToDevice, stream));
    MUST(cudaMemcpyAsync(device + count - 1, device + 1, 4, cudaMemcpyDeviceToDevice, stream));
    MUST(cudaMemsetAsync(device + 2, 1, 4, stream));
    const int *seen = download(device, count, stream);
    EXPECT(seen[1] == 7 && seen[2] == 0x01010101 && seen[count - 1] == 7);
    EXPECT(isnan(__int_as_float(seen[0])) && seen[count / 2] == poison);
}

PASSES(accesses_at_the_edges_are_fine, "")
{
    int *ints = device_ints(9);
    run_on(ints, store_byte, 0);
    run_on(ints, store_byte, 35);
    run_on(ints, load_vector, 4);
    EXPECT(reinterpret_cast<uintptr_t>(ints) % 256 == 0);
}

DIES(the_host_cannot_read_device_memory, "the host touched byte 4 of a device allocation of 8")
{
    int *ints = device_ints(2);
    run_on(ints, store_byte, 0);
    EXPECT(static_cast<volatile int *>(ints)[1] == poison);
}

DIES(device_memory_starts_closed, "the host touched byte 4 of a device allocation of 8")
{
    EXPECT(static_cast<volatile int *>(device_ints(2))[1] == poison);
}

DIES(a_write_just_past_the_end_is_caught, "wrote byte 36 of a device allocation of 36")
{
    run_on(device_ints(9), store_byte, 36);
}

DIES(a_write_just_before_the_start_is_caught, "wrote byte -1 ")
{
    run_on(device_ints(9), store_byte, -1);
}

DIES(a_read_past_the_last_page_is_caught, "touched byte 256 of a device allocation of 256")
{
    run_on(device_ints(64), load_at, 64);
}

DIES(a_null_pointer_is_caught, "illegal address")
{
    run_on(nullptr, load_at, 1);
}

DIES(a_misaligned_vector_is_caught, "misaligned address")
{
    run_on(device_ints(16), load_vector, 2);
}

DIES(freed_memory_faults, "of a freed device allocation")
{
    cudaStream_t stream = new_stream();
    int *ints = device_ints(1);
    cudaGraphExec_t graph = capture(stream, [&] { enqueue_store(stream, ints, 1); });
    MUST(cudaFree(ints));
    MUST(cudaGraphLaunch(graph, stream));
    MUST(cudaStreamSynchronize(stream));
}

DIES(the_host_cannot_overrun_pinned_memory, "the host wrote byte 4 of a pinned allocation")
{
    int *ints = pinned_ints(1);
    ints[1] = 0;
    MUST(cudaFreeHost(ints));
}

REPORTS(only_a_live_allocation_can_be_freed, "not a live allocation")
{
    int *ints = device_ints(2);
    EXPECT(cudaFree(ints + 1) == cudaErrorInvalidValue);
    EXPECT(cudaFreeHost(ints) == cudaErrorInvalidValue);
    MUST(cudaFree(ints));
    EXPECT(cudaFree(ints) == cudaErrorInvalidValue);
}

REPORTS(copies_need_pinned_memory_and_the_right_direction, "pinned host memory")
{
    cudaStream_t stream = new_stream();
    int *device = device_ints(2);
    int *pinned = pinned_ints(3);
    int pageable = 0;
    const auto refused = [&](void *to, const void *from, size_t count, cudaMemcpyKind kind) {
        return cudaMemcpyAsync(to, from, count, kind, stream) == cudaErrorInvalidValue;
    };
    EXPECT(refused(device, &pageable, 4, cudaMemcpyHostToDevice));
    EXPECT(refused(device, pinned, 4, cudaMemcpyDeviceToHost));
    EXPECT(refused(device, pinned, 9, cudaMemcpyHostToDevice));
    EXPECT(refused(device, device, 4, cudaMemcpyDeviceToDevice));
    EXPECT(cudaMemsetAsync(device, 0, 9, stream) == cudaErrorInvalidValue);
    MUST(cudaMemcpyAsync(device, pinned, 8, cudaMemcpyDefault, stream));
}

REPORTS(a_kernel_cannot_be_given_pageable_memory, "argument 1")
{
    int pageable = 0;
    EXPECT(launch(new_stream(), 1, 1, load_at, &pageable, 0) == cudaErrorInvalidValue);
}

PASSES(memory_runs_out, "SIM_MEMORY_BYTES=4096")
{
    int *first = device_ints(768);
    int *second = nullptr;
    size_t free = 0;
    size_t total = 0;
    MUST(cudaMemGetInfo(&free, &total));
    EXPECT(free == 1024 && total == 4096);
    EXPECT(cudaMalloc(&second, 1025) == cudaErrorMemoryAllocation);
    MUST(cudaFree(first));
    MUST(cudaMalloc(&second, 4096));
}

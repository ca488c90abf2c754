/* What the simulated GPU's runtime offers to the simulated libraries. The simulator serves one
 * host thread at a time; closures run on whichever thread waits for them. */
#ifndef TESTS_SIM_SIM_H
#define TESTS_SIM_SIM_H

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <memory>

namespace sim
{

/* ---- The card ---- */

/* The calling thread's device, as cudaGetDevice gives it. */
int current_ordinal();
/* Of the calling thread's device. `uuid` names the physical card, the same in every process. */
const cudaDeviceProp &current_properties();
/* cudaSuccess, or what every runtime call returns: no device, an old driver, a sticky fault. */
cudaError_t device_status();

/* ---- Streams ---- */

enum class outcome {
    done,
    /* A device fault: every later runtime call returns cudaErrorLaunchFailure. Call report()
     * first to say why. */
    failed,
    /* Waiting for another process. The closure is called again, what follows it stays pending,
     * queries give cudaErrorNotReady and synchronizing calls keep trying. */
    blocked,
    /* Blocked for good. Queries behave the same, and a synchronizing call is a violation. */
    stuck,
};

/* Puts `work` behind all that is in `stream`. It runs when something waits for it, with device
 * memory accessible, and must not call the runtime API; the functions of this header other than
 * enqueue and retain_in_capture are allowed. While the stream is capturing, `work` becomes a node
 * that runs at each launch of the graph, so it must hold its arguments by value and be repeatable.
 * `name` appears in fault messages and must be a string literal. Fails for a dead or legacy
 * stream, an invalidated capture and a sticky fault. */
cudaError_t enqueue(cudaStream_t stream, const char *name, std::function<outcome()> work);

/* For such work: moves on the clock that events read. Nothing else moves it. */
void spend(double seconds);

/* Whether `stream` was created and not yet destroyed. The legacy stream is not. */
bool is_live_stream(cudaStream_t stream);
/* Streams are numbered from 1 in order of creation, as in the trace; 0 if not live. */
int stream_number(cudaStream_t stream);
/* 0 unless `stream` is capturing. Streams in one capture share an id, which is never reused. */
unsigned long long capture_id(cudaStream_t stream);

inline bool is_capturing(cudaStream_t stream)
{
    return capture_id(stream) != 0;
}

/* Holds `token` until the capture of `stream`, its graph and every executable made from that are
 * all gone. Does nothing if the stream is not capturing. */
void retain_in_capture(cudaStream_t stream, std::shared_ptr<void> token);

/* For a library call that allocates or synchronizes. If a capture forbids that to this thread,
 * reports `call`, invalidates the capture and returns false. */
bool allow_unsafe_call(const char *call);

/* ---- Memory ---- */

/* Whether all of [pointer, pointer + size_bytes) lies in one live cudaMalloc allocation. */
bool is_device_memory(const void *pointer, size_t size_bytes);

/* ---- Reports ---- */

/* N if this variable is RANK:N and names this process's rank; else 0. */
long doomed_call(const char *variable);
/* Appends a line to the SIM_TRACE file, if there is one. The newline is added. */
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints "simulated GPU: MESSAGE" on standard error; the caller then returns its error code. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same, and ends the process with violation_exit_status: for a broken rule that hardware
 * answers with a hang or with garbage, where no error code exists. */
[[noreturn]] void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
constexpr int violation_exit_status = 70;

} // namespace sim

#endif

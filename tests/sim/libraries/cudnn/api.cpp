/* cuDNN's handles and errors, and cudnnBackendExecute with its checks of the variant pack. */
#include <cstdio>

#include "tests/sim/libraries/cudnn/engines.h"
#include "tests/sim/libraries/cudnn/real.h"
#include "tests/sim/libraries/cudnn/state.h"

namespace sim::dnn
{

handle_table<cudnnHandle_t, context> contexts("cuDNN handle");

namespace
{

/* The simulator's own last refusal, until it is read. */
thread_local std::string last_error;

/* All that a launch freezes. Its plan and variant pack may be destroyed once it is enqueued. */
struct launch {
    std::shared_ptr<const operation_graph> graph;
    arithmetic engine;
    bindings pointers;
    void *workspace;
    size_t workspace_bytes;
    double seconds;

    size_t span_bytes(int64_t uid) const
    {
        return graph->tensors.at(uid).span_bytes();
    }
};

cudnnStatus_t refuse_tensor(cudnnStatus_t status, int64_t uid, const std::string &fault)
{
    return refuse(status, "cudnnBackendExecute: tensor " + std::to_string(uid) + " " + fault);
}

cudnnStatus_t bind(launch &l, const descriptor &pack)
{
    auto uids = pack.list<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    auto pointers = pack.list<void *>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    if (uids.size() != pointers.size())
        return refuse(CUDNN_STATUS_BAD_PARAM,
                      "cudnnBackendExecute: the numbers of unique ids and pointers differ");
    bindings offered;
    for (size_t i = 0; i < uids.size(); i++)
        if (!offered.emplace(uids[i], pointers[i]).second)
            return refuse_tensor(CUDNN_STATUS_BAD_PARAM_DUPLICATED_ENTRIES, uids[i],
                                 "is bound twice");
    for (const auto &[uid, t] : l.graph->tensors) {
        if (t.is_virtual)
            continue;
        void *data = offered[uid];
        if (!data)
            return refuse_tensor(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, uid, "is not bound");
        if (!is_aligned(data, t.alignment_bytes) || !is_aligned(data, element_bytes(t.type)))
            return refuse_tensor(CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, uid,
                                 "lacks its declared alignment of " +
                                     std::to_string(t.alignment_bytes) + " bytes");
        l.pointers[uid] = data;
    }
    l.workspace = pack.value<void *>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, nullptr);
    if (l.workspace_bytes > 0 && !l.workspace)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER,
                      "cudnnBackendExecute: the plan needs a workspace");
    if (l.workspace_bytes > 0 && !is_aligned(l.workspace, 16))
        return refuse(CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER,
                      "cudnnBackendExecute: the workspace is not aligned to 16 bytes");
    return CUDNN_STATUS_SUCCESS;
}

/* A pointwise input may be updated in place, but a convolution reads each input many times. */
void check_overlaps(const launch &l)
{
    for (const auto &[uid, data] : l.pointers)
        if (overlap(data, l.span_bytes(uid), l.workspace, l.workspace_bytes))
            violation("cudnnBackendExecute: tensor %ld overlaps the workspace", uid);
    /* Tensors with gaps may interleave without sharing an element. */
    auto is_packed = [&](int64_t uid) {
        const tensor &t = l.graph->tensors.at(uid);
        return !t.is_virtual && t.span_bytes() == t.count() * element_bytes(t.type);
    };
    for (const operation &writer : l.graph->operations) {
        const int64_t out = writer.output;
        for (const operation &reader : l.graph->operations)
            for (int64_t in : reader.inputs)
                if (reader.is_convolution && in != out && is_packed(in) && is_packed(out) &&
                    overlap(l.pointers.at(in), l.span_bytes(in), l.pointers.at(out),
                            l.span_bytes(out)))
                    violation("cudnnBackendExecute: output %ld overlaps input %ld", out, in);
    }
}

/* Memory is checked here, not at the call, because it may be freed in between. */
outcome run(const launch &l)
{
    for (const auto &[uid, data] : l.pointers) {
        if (!is_device_memory(data, l.span_bytes(uid))) {
            report("cudnnBackendExecute: tensor %ld (%zu bytes) is not inside a device allocation",
                   uid, l.span_bytes(uid));
            return outcome::failed;
        }
    }
    if (l.workspace_bytes > 0) {
        if (!is_device_memory(l.workspace, l.workspace_bytes)) {
            report("cudnnBackendExecute: the workspace is not %zu bytes of a device allocation",
                   l.workspace_bytes);
            return outcome::failed;
        }
        std::memset(l.workspace, workspace_poison, l.workspace_bytes);
    }
    evaluate(*l.graph, l.engine, l.pointers);
    spend(l.seconds);
    return outcome::done;
}

bool is_finalized(const std::shared_ptr<descriptor> &d, cudnnBackendDescriptorType_t type)
{
    return d && d->type == type && d->finalized;
}

} // namespace

cudnnStatus_t decline(cudnnStatus_t status, const std::string &why)
{
    last_error = why;
    return status;
}

cudnnStatus_t refuse(cudnnStatus_t status, const std::string &why)
{
    report("%s", why.c_str());
    return decline(status, why);
}

} // namespace sim::dnn

using namespace sim::dnn;

size_t cudnnGetVersion()
{
    return real().get_version();
}

size_t cudnnGetCudartVersion()
{
    return real().get_cudart_version();
}

size_t cudnnGetMaxDeviceVersion()
{
    return real().get_max_device_version();
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value)
{
    return real().get_property(type, value);
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    return real().get_error_string(status);
}

void cudnnGetLastErrorString(char *message, size_t max_size)
{
    real().get_last_error_string(message, max_size);
    if (message && max_size > 0 && !last_error.empty())
        std::snprintf(message, max_size, "%s", last_error.c_str());
    last_error.clear();
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    if (!handle)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "cudnnCreate: null");
    if (sim::device_status() != cudaSuccess || !sim::allow_unsafe_call("cudnnCreate"))
        return decline(CUDNN_STATUS_NOT_INITIALIZED, "the CUDA runtime is not usable now");
    *handle = contexts.add(std::make_shared<context>(context{sim::current_ordinal()}));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    if (!contexts.find(handle, "cudnnDestroy"))
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "cudnnDestroy: null");
    contexts.remove(handle);
    /* The manual says that destruction synchronizes the device. It reports no fault. */
    (void)cudaDeviceSynchronize();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    auto h = contexts.find(handle, "cudnnSetStream");
    if (!h)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "cudnnSetStream: null");
    if (streamId && !sim::is_live_stream(streamId))
        return refuse(CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH, "cudnnSetStream: no such stream");
    h->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    const char *call = "cudnnBackendExecute";
    auto h = contexts.find(handle, call);
    auto plan = descriptors.find(executionPlan, call), pack = descriptors.find(variantPack, call);
    if (!h || !is_finalized(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) ||
        !is_finalized(pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR))
        return refuse(CUDNN_STATUS_BAD_PARAM, "cudnnBackendExecute: it needs a handle, a finalized "
                                              "plan and a finalized variant pack");
    sim::require_device(h->ordinal, call);
    if (auto maker = contexts.find(
            plan->value<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, nullptr), call))
        sim::require_device(maker->ordinal, call);
    if (!plan->graph)
        return refuse(CUDNN_STATUS_NOT_SUPPORTED,
                      "cudnnBackendExecute: plans read from JSON are not simulated");
    if (!plan->graph->obstacle.empty())
        return refuse(CUDNN_STATUS_NOT_SUPPORTED, "cudnnBackendExecute: " + plan->graph->obstacle);

    const std::string problem = name_problem(*plan->graph);
    launch l = {plan->graph,
                plan->engine,
                {},
                nullptr,
                static_cast<size_t>(plan->workspace_bytes),
                launch_seconds(plan->engine.name, problem)};
    cudnnStatus_t status = bind(l, *pack);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    check_overlaps(l);
    sim::trace("engine %s %s %.9f", problem.c_str(), l.engine.name.c_str(), l.seconds);
    if (sim::enqueue(h->stream, "cudnnBackendExecute", [l] { return run(l); }) != cudaSuccess)
        return decline(CUDNN_STATUS_EXECUTION_FAILED_CUDART, "the launch failed");
    return CUDNN_STATUS_SUCCESS;
}

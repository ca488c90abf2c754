#include "tests/sim/runtime/streams.h"

#include "tests/sim/runtime/api.h"

#include <algorithm>
#include <cmath>

using namespace sim;

struct CUevent_st {
    int ordinal;
    stream_point recorded;
    bool is_timed;
    std::shared_ptr<double>
        seconds; /* what the clock read at its latest record, once that has run */
};

namespace
{

int streams_created;
double clock_seconds;
cudaStream_t main_stream;

cudaError_t check_event(const char *call, cudaEvent_t event)
{
    return is_live(event) ? cudaSuccess
                          : refuse(cudaErrorInvalidResourceHandle, call, "not a live event");
}

enum class patience { query, synchronize };

cudaError_t reach(const char *call, stream_point &point, patience how, cudaError_t if_captured)
{
    if (point.in_capture)
        return break_capture(*point.in_capture, if_captured, call,
                             "the host cannot wait for captured work or ask about it");
    if (!allow_unsafe_call(call))
        return cudaErrorStreamCaptureUnsupported;
    return how == patience::query ? poll(point.tasks, point.polls) : wait_for(point.tasks);
}

cudaError_t reach_stream(const char *call, cudaStream_t stream, patience how)
{
    return api_call([&] {
        if (const cudaError_t error = check_stream(call, stream))
            return error;
        return reach(call, stream->end, how, cudaErrorStreamCaptureUnsupported);
    });
}

cudaError_t reach_event(const char *call, cudaEvent_t event, patience how)
{
    return api_call([&] {
        if (const cudaError_t error = check_event(call, event))
            return error;
        return reach(call, event->recorded, how, cudaErrorCapturedEvent);
    });
}

cudaError_t wait_for_captured_event(const char *call, stream_point &end, const stream_point &event)
{
    if (!event.in_capture->body)
        return refuse(cudaErrorCapturedEvent, call,
                      "the event was last recorded in a capture that has ended");
    if (end.in_capture && end.in_capture != event.in_capture) {
        event.in_capture->invalidated = true;
        return break_capture(*end.in_capture, cudaErrorStreamCaptureMerge, call,
                             "the event belongs to another capture");
    }
    if (event.in_capture->invalidated)
        return cudaErrorStreamCaptureInvalidated;
    end.in_capture = event.in_capture;
    for (const size_t node : event.nodes)
        if (std::find(end.nodes.begin(), end.nodes.end(), node) == end.nodes.end())
            end.nodes.push_back(node);
    return cudaSuccess;
}

} // namespace

cudaError_t sim::check_stream(const char *call, cudaStream_t stream)
{
    if (is_live(stream))
        return cudaSuccess;
    const bool is_default = !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
    return refuse(cudaErrorInvalidResourceHandle, call,
                  is_default ? "the legacy and default streams are refused; create a stream"
                             : "not a live stream");
}

cudaError_t sim::check_stream_for_work(const char *call, cudaStream_t stream)
{
    if (const cudaError_t error = check_stream(call, stream))
        return error;
    if (stream->ordinal != current_ordinal())
        return refuse(cudaErrorInvalidResourceHandle, call, "the stream is on another device");
    return cudaSuccess;
}

void sim::spend(double seconds)
{
    clock_seconds += seconds;
}

void sim::note_computation(cudaStream_t stream)
{
    if (!is_live(main_stream))
        main_stream = stream;
}

bool sim::is_side_stream(cudaStream_t stream)
{
    return stream != main_stream;
}

bool sim::is_live_stream(cudaStream_t stream)
{
    const api_lock lock;
    return is_live(stream);
}

int sim::stream_number(cudaStream_t stream)
{
    const api_lock lock;
    return is_live(stream) ? stream->number : 0;
}

cudaError_t sim::enqueue(cudaStream_t stream, const char *name, std::function<outcome()> work)
{
    return api_call([&] {
        if (const cudaError_t error = check_stream_for_work(name, stream))
            return error;
        auto item = std::make_shared<const work_item>(work_item{name, std::move(work)});
        stream_point &end = stream->end;
        if (!end.in_capture) {
            trace("work %s", name);
            end.tasks = {schedule(item, end.tasks, is_side_stream(stream))};
            return cudaSuccess;
        }
        if (end.in_capture->invalidated)
            return cudaErrorStreamCaptureInvalidated;
        std::vector<graph_node> &nodes = end.in_capture->body->nodes;
        nodes.push_back({item, end.nodes, stream != end.in_capture->origin});
        end.nodes = {nodes.size() - 1};
        return cudaSuccess;
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    return api_call([&] {
        if (!pStream || flags > cudaStreamNonBlocking)
            return cudaErrorInvalidValue;
        *pStream = instance<handles<CUstream_st>>().create();
        (*pStream)->number = ++streams_created;
        (*pStream)->ordinal = current_ordinal();
        return cudaSuccess;
    });
}

/* A priority is a hint that guarantees no order, so it has no effect. */
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned int flags,
                                         int /*priority*/)
{
    return cudaStreamCreateWithFlags(pStream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    const char *const call = __func__;
    return api_call([&] {
        if (const cudaError_t error = check_stream(call, stream))
            return error;
        const std::shared_ptr<capture> open = stream->end.in_capture;
        if (open && open->origin == stream)
            finish_capture(open);
        instance<handles<CUstream_st>>().destroy(stream);
        return cudaSuccess;
    });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return reach_stream(__func__, stream, patience::synchronize);
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return reach_stream(__func__, stream, patience::query);
}

cudaError_t cudaDeviceSynchronize()
{
    const char *const call = __func__;
    return api_call([&] {
        for (cudaStream_t stream : instance<handles<CUstream_st>>().live())
            if (stream->end.in_capture)
                return break_capture(*stream->end.in_capture, cudaErrorStreamCaptureUnsupported,
                                     call, "a stream of the device is capturing");
        return wait_for(all_pending());
    });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags)
{
    const char *const call = __func__;
    return api_call([&] {
        if (const cudaError_t error = check_stream(call, stream))
            return error;
        if (const cudaError_t error = check_event(call, event))
            return error;
        if (flags != cudaEventWaitDefault)
            return refuse(cudaErrorNotSupported, call, "external events are not simulated");
        if (event->recorded.in_capture)
            return wait_for_captured_event(call, stream->end, event->recorded);
        if (stream->end.in_capture)
            return break_capture(*stream->end.in_capture, cudaErrorStreamCaptureIsolation, call,
                                 "the event was not recorded in this capture");
        merge(stream->end.tasks, event->recorded.tasks);
        return cudaSuccess;
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    return api_call([&] {
        if (!event || flags & ~(cudaEventBlockingSync | cudaEventDisableTiming))
            return cudaErrorInvalidValue;
        *event = instance<handles<CUevent_st>>().create();
        (*event)->ordinal = current_ordinal();
        (*event)->is_timed = !(flags & cudaEventDisableTiming);
        return cudaSuccess;
    });
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    const char *const call = __func__;
    return api_call([&] {
        if (const cudaError_t error = check_event(call, event))
            return error;
        instance<handles<CUevent_st>>().destroy(event);
        return cudaSuccess;
    });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    const char *const call = __func__;
    return api_call([&] {
        if (const cudaError_t error = check_stream(call, stream))
            return error;
        if (const cudaError_t error = check_event(call, event))
            return error;
        if (event->ordinal != stream->ordinal)
            return refuse(cudaErrorInvalidResourceHandle, call,
                          "the event and the stream are on different devices");
        if (stream->end.in_capture && stream->end.in_capture->invalidated)
            return cudaErrorStreamCaptureInvalidated;
        event->seconds = nullptr;
        if (event->is_timed && !stream->end.in_capture) {
            auto seconds = event->seconds = std::make_shared<double>(NAN);
            enqueue(stream, "cudaEventRecord", [seconds] {
                *seconds = clock_seconds;
                return outcome::done;
            });
        }
        event->recorded = stream->end;
        event->recorded.polls = {};
        return cudaSuccess;
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return reach_event(__func__, event, patience::synchronize);
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    const char *const call = __func__;
    return api_call([&] {
        if (!is_live(start) || !is_live(end) || !start->seconds || !end->seconds)
            return refuse(cudaErrorInvalidResourceHandle, call,
                          "both events must be live, made for timing, and recorded");
        const double seconds = *end->seconds - *start->seconds;
        if (std::isnan(seconds))
            return cudaErrorNotReady;
        *ms = static_cast<float>(1e3 * seconds);
        return cudaSuccess;
    });
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return reach_event(__func__, event, patience::query);
}

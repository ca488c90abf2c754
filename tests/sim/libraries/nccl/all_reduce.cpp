/* What happens when a stream reaches an all-reduce. */
#include <algorithm>
#include <type_traits>

#include "kernels/host/narrow.h"
#include "tests/sim/libraries/nccl/state.h"

namespace sim::nccl
{
namespace
{

template <typename T> T combine(T a, T b, ncclRedOp_t op)
{
    if constexpr (std::is_integral_v<T>) {
        using wrapping = std::make_unsigned_t<T>;
        if (op == ncclSum)
            return static_cast<T>(static_cast<wrapping>(a) + static_cast<wrapping>(b));
    }
    return op == ncclSum ? T(a + b) : op == ncclMax ? std::max(a, b) : std::min(a, b);
}

/* All ranks combine the same values in the same order, and so get the same bits. */
template <typename T> void reduce(void *result, const std::vector<message> &parts, const call &c)
{
    T *out = static_cast<T *>(result);
    std::memcpy(result, parts[0].data() + sizeof c, c.count * sizeof(T));
    for (size_t rank = 1; rank < parts.size(); rank++) {
        const T *part = reinterpret_cast<const T *>(parts[rank].data() + sizeof c);
        for (int64_t i = 0; i < c.count; i++)
            out[i] = combine(out[i], part[i], static_cast<ncclRedOp_t>(c.op));
    }
}

/* It rounds after each addition, as each rank of a ring does. */
struct bfloat16 {
    uint16_t bits;

    explicit bfloat16(double value) : bits(narrow_from_double(value, DTYPE_BF16))
    {
    }
    operator double() const
    {
        return narrow_to_double(bits, DTYPE_BF16);
    }
};

struct element_type {
    ncclDataType_t type;
    const char *name;
    size_t size_bytes;
    void (*reduce)(void *, const std::vector<message> &, const call &);
};

template <typename T> constexpr element_type row(ncclDataType_t type, const char *name)
{
    return {type, name, sizeof(T), reduce<T>};
}

constexpr element_type element_types[] = {
    row<int32_t>(ncclInt32, "int32"),        row<uint32_t>(ncclUint32, "uint32"),
    row<int64_t>(ncclInt64, "int64"),        row<uint64_t>(ncclUint64, "uint64"),
    row<float>(ncclFloat32, "float32"),      row<double>(ncclFloat64, "float64"),
    row<bfloat16>(ncclBfloat16, "bfloat16"),
};

const element_type *find_type(int type)
{
    for (const element_type &t : element_types)
        if (t.type == type)
            return &t;
    return nullptr;
}

std::string describe(const call &c)
{
    const std::string number = std::to_string(c.number);
    if (c.what != action::all_reduce)
        return "the communicator's destruction after " + number + " all-reduce calls";
    const char *op = c.op == ncclSum ? "sum" : c.op == ncclMax ? "max" : "min";
    return "all-reduce call " + number + " (" + op + " of " + std::to_string(c.count) + " " +
           find_type(c.type)->name + ", " +
           (c.capture ? "in capture " + std::to_string(c.capture) : "not captured") + ")";
}

/* The farthest that one can go back from `pointer` and stay in its allocation. */
size_t offset_in_allocation(const void *pointer)
{
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    size_t offset = 0;
    for (size_t step = size_t{1} << 40; step > 0; step /= 2) {
        const size_t back = offset + step;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be outside any object. */
        if (back < address && is_device_memory(reinterpret_cast<void *>(address - back), back + 1))
            offset = back;
    }
    return offset;
}

/* The closure in the stream or graph. It is called until it completes, and again at each replay. */
struct kernel {
    all_reduce request;
    int stream;
    std::shared_ptr<exchange> running;

    outcome operator()()
    {
        communicator &c = *request.owner;
        const call &mine = request.signature;
        const element_type &type = *find_type(mine.type);
        const size_t size_bytes = mine.count * type.size_bytes;
        if (c.aborted)
            return outcome::done;
        if (c.async_error != ncclSuccess)
            return outcome::stuck;
        if (!is_device_memory(request.send, size_bytes) ||
            !is_device_memory(request.receive, size_bytes)) {
            report("ncclAllReduce: a buffer was freed before the reduction ran");
            return outcome::failed;
        }

        if (!running) {
            if (++c.executed == c.doomed) {
                c.async_error = ncclSystemError;
                return outcome::stuck;
            }
            message m = pack(mine, size_bytes);
            std::memcpy(m.data() + sizeof mine, request.send, size_bytes);
            running = c.others->start(std::move(m));
        }
        if (!running->poll()) {
            if (running->is_overdue())
                violation("NCCL would hang: rank %d has waited %g s at %s, but rank %d skipped "
                          "that call or has not waited for it",
                          c.rank, timeout_seconds(), describe(mine).c_str(), running->laggard());
            return outcome::blocked;
        }
        std::shared_ptr<exchange> completed = std::move(running);
        if (!require_same_call(c, mine, *completed)) {
            c.async_error = ncclRemoteError;
            return outcome::stuck;
        }

        type.reduce(request.receive, completed->messages(), mine);
        c.plain_in_flight -= mine.capture == 0;
        trace("allreduce %zu %ld %s %s %d", offset_in_allocation(request.receive), mine.count,
              type.name, mine.capture ? "captured" : "plain", stream);
        return outcome::done;
    }
};

} // namespace

size_t reducible_bytes(ncclDataType_t type, ncclRedOp_t op)
{
    const element_type *found = find_type(type);
    return found && (op == ncclSum || op == ncclMax || op == ncclMin) ? found->size_bytes : 0;
}

cudaError_t enqueue_all_reduce(const all_reduce &request)
{
    retain_in_capture(request.stream, request.owner->graph_token);
    request.owner->plain_in_flight += request.signature.capture == 0;
    /* The runtime may copy a closure between the calls that make up one execution. */
    auto k = std::make_shared<kernel>(kernel{request, stream_number(request.stream), nullptr});
    return enqueue(request.stream, "ncclAllReduce", [k] { return (*k)(); });
}

bool require_same_call(const communicator &c, const call &mine, const exchange &completed)
{
    static_assert(std::has_unique_object_representations_v<call>);
    bool all_present = true;
    for (size_t rank = 0; rank < completed.messages().size(); rank++) {
        const call theirs = header_of<call>(completed.messages()[rank]);
        if (theirs.what == action::abort)
            all_present = false;
        else if (std::memcmp(&mine, &theirs, sizeof mine) != 0)
            violation("NCCL ranks make different calls: rank %d is at %s, but rank %zu is at %s",
                      c.rank, describe(mine).c_str(), rank, describe(theirs).c_str());
    }
    return all_present;
}

} // namespace sim::nccl

/* An allocation is laid out as
 *
 *     fence | guard | data | guard | fence
 *
 * Fences are pages that always fault. Guards fill what the data leaves of its first and last page,
 * and are compared after each piece of work. The data lies as near the second fence as its
 * alignment allows. Freed addresses stay reserved, so they fault for good. */
#include "tests/sim/runtime/memory.h"

#include "tests/sim/runtime/api.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

namespace sim
{
namespace
{

constexpr size_t alignment_bytes = 256;
constexpr size_t fence_bytes = size_t{1} << 20;
constexpr size_t poison_file_bytes = size_t{4} << 20;
constexpr int reserve_flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct allocation {
    memory_kind kind;
    int ordinal;
    char *pages;
    size_t pages_bytes;
    char *data;
    size_t size_bytes;
};

bool holds(const allocation &a, const void *pointer, size_t count)
{
    const auto *p = static_cast<const char *>(pointer);
    return p >= a.data && count <= a.size_bytes && p <= a.data + (a.size_bytes - count);
}

size_t page_bytes()
{
    return static_cast<size_t>(getpagesize());
}

/* NaN like the poison, but different from it, so that copied poison also shows. */
std::vector<char> make_guard_page()
{
    std::vector<char> page(page_bytes());
    for (size_t i = 0; i < page.size(); i++)
        page[i] = static_cast<char>(i % 2 ? 0x7f : 0xa5);
    return page;
}

struct memory_state {
    std::vector<allocation> live, freed;
    const std::vector<char> guard_page = make_guard_page();
    /* Opens and closes all device memory at once, for one thread. Where the system has no such
     * keys it is -1, and each allocation's pages are protected in turn, which is much slower. */
    const int protection_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    int poison_file = -1;
    struct sigaction host_handler = {};
};

thread_local const char *work_name;

memory_state &state()
{
    return instance<memory_state>();
}

size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

const char *name_of(memory_kind kind)
{
    return kind == memory_kind::device ? "device" : "pinned";
}

/* ---- Faults ---- */

void blame_if_near(const allocation &a, const char *address, const char *condition)
{
    if (address >= a.pages - fence_bytes && address < a.pages + a.pages_bytes + fence_bytes)
        violation("%s touched byte %td of a %s%s allocation of %zu bytes",
                  work_name ? work_name : "the host", address - a.data, condition, name_of(a.kind),
                  a.size_bytes);
}

void on_fault(int signal, siginfo_t *info, void * /*context*/)
{
    const auto *address = static_cast<const char *>(info->si_addr);
    for (const allocation &a : state().live)
        blame_if_near(a, address, "");
    for (const allocation &a : state().freed)
        blame_if_near(a, address, "freed ");
    if (work_name)
        violation("%s touched the illegal address %p", work_name, info->si_addr);
    /* Not ours: the instruction faults again, into the program's own handler. */
    sigaction(signal, &state().host_handler, nullptr);
}

/* Repeated often, because MPI and test frameworks install handlers of their own. */
void catch_faults()
{
    struct sigaction ours = {};
    struct sigaction before = {};
    ours.sa_sigaction = on_fault;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
    if (sigaction(SIGSEGV, &ours, &before) != 0)
        violation("sigaction: %s", strerror(errno));
    if (before.sa_sigaction != on_fault)
        state().host_handler = before;
}

void protect(const allocation &a, int protection)
{
    if (a.kind == memory_kind::device && mprotect(a.pages, a.pages_bytes, protection) != 0)
        violation("mprotect: %s", strerror(errno));
}

void close_new_allocation(const allocation &a)
{
    const int key = state().protection_key;
    if (key < 0)
        protect(a, PROT_NONE);
    else if (a.kind == memory_kind::device &&
             pkey_mprotect(a.pages, a.pages_bytes, PROT_READ | PROT_WRITE, key) != 0)
        violation("pkey_mprotect: %s", strerror(errno));
}

void set_device_memory_open(bool is_open)
{
    const int key = state().protection_key;
    if (key < 0) {
        for (const allocation &a : state().live)
            protect(a, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
    } else if (pkey_set(key, is_open ? 0 : PKEY_DISABLE_ACCESS) != 0) {
        violation("pkey_set: %s", strerror(errno));
    }
}

/* ---- Poison and guards ---- */

int poison_file()
{
    int &file = state().poison_file;
    if (file < 0) {
        const std::vector<unsigned char> poison(poison_file_bytes, poison_byte);
        file = memfd_create("poison", MFD_CLOEXEC);
        if (file < 0 || write(file, poison.data(), poison.size()) != ssize_t{poison_file_bytes})
            violation("cannot make the poison file: %s", strerror(errno));
    }
    return file;
}

/* Copy-on-write views of one file, so that memory which nothing writes costs the host nothing. */
bool map_poison(const allocation &a)
{
    for (size_t offset = 0; offset < a.pages_bytes; offset += poison_file_bytes)
        if (mmap(a.pages + offset, std::min(poison_file_bytes, a.pages_bytes - offset),
                 PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, poison_file(),
                 0) == MAP_FAILED)
            return false;
    return true;
}

/* Calls visit(guard, expected contents, size) for both guards. */
template <typename Visit> void for_guards(const allocation &a, Visit visit)
{
    const std::vector<char> &pattern = state().guard_page;
    char *end = a.data + a.size_bytes;
    const size_t after = a.pages + a.pages_bytes - end;
    visit(a.pages, pattern.data(), a.data - a.pages);
    visit(end, pattern.data() + pattern.size() - after, after);
}

void check_guards(const allocation &a, const char *culprit)
{
    for_guards(a, [&](const char *guard, const char *expected, size_t count) {
        if (memcmp(guard, expected, count) != 0)
            violation("%s wrote byte %td of a %s allocation of %zu bytes", culprit,
                      std::mismatch(guard, guard + count, expected).first - a.data, name_of(a.kind),
                      a.size_bytes);
    });
}

bool is_memory(memory_kind kind, const void *pointer, size_t size_bytes)
{
    const api_lock lock;
    return std::any_of(state().live.begin(), state().live.end(), [&](const allocation &a) {
        return a.kind == kind && holds(a, pointer, size_bytes) &&
               (kind == memory_kind::pinned || work_name || a.ordinal == current_ordinal());
    });
}

} // namespace

void *memory_allocate(memory_kind kind, size_t size_bytes)
{
    if (size_bytes > size_t{1} << 40)
        return nullptr;
    catch_faults();
    const size_t padded_bytes = round_up(size_bytes, alignment_bytes);
    const size_t pages_bytes = round_up(padded_bytes, page_bytes());
    const size_t reserved_bytes = pages_bytes + 2 * fence_bytes;
    void *reserved = mmap(nullptr, reserved_bytes, PROT_NONE, reserve_flags, -1, 0);
    if (reserved == MAP_FAILED)
        return nullptr;

    char *pages = static_cast<char *>(reserved) + fence_bytes;
    const allocation a = {
        kind,      current_ordinal(), pages, pages_bytes, pages + pages_bytes - padded_bytes,
        size_bytes};
    if (!map_poison(a)) {
        munmap(reserved, reserved_bytes);
        return nullptr;
    }
    for_guards(a, memcpy);
    close_new_allocation(a);
    state().live.push_back(a);
    trace("alloc %s %zu", name_of(kind), size_bytes);
    return a.data;
}

size_t memory_release(memory_kind kind, void *pointer)
{
    std::vector<allocation> &live = state().live;
    const auto found = std::find_if(live.begin(), live.end(), [&](const allocation &a) {
        return a.kind == kind && a.data == pointer;
    });
    if (found == live.end())
        return 0;
    const allocation a = *found;
    if (kind == memory_kind::pinned)
        check_guards(a, "the host");
    if (mmap(a.pages, a.pages_bytes, PROT_NONE, reserve_flags | MAP_FIXED, -1, 0) == MAP_FAILED)
        violation("mmap: %s", strerror(errno));
    live.erase(found);
    state().freed.push_back(a);
    trace("free %s %zu", name_of(kind), a.size_bytes);
    return a.size_bytes;
}

size_t memory_used_bytes()
{
    size_t total = 0;
    for (const allocation &a : state().live)
        if (a.kind == memory_kind::device && a.ordinal == current_ordinal())
            total += round_up(a.size_bytes, alignment_bytes);
    return total;
}

bool is_device_memory(const void *pointer, size_t size_bytes)
{
    return is_memory(memory_kind::device, pointer, size_bytes);
}

bool is_pinned_memory(const void *pointer, size_t size_bytes)
{
    return is_memory(memory_kind::pinned, pointer, size_bytes);
}

device_access::device_access()
{
    catch_faults();
    for (const allocation &a : state().live)
        if (a.kind == memory_kind::pinned)
            check_guards(a, "the host");
    set_device_memory_open(true);
}

device_access::~device_access()
{
    set_device_memory_open(false);
}

void device_access::begin_work(const char *name)
{
    work_name = name;
}

void device_access::end_work()
{
    for (const allocation &a : state().live)
        check_guards(a, work_name);
    work_name = nullptr;
}

const char *running_work()
{
    return work_name;
}

} // namespace sim

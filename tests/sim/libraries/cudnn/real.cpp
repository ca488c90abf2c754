#include "tests/sim/libraries/cudnn/real.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

#include "tests/sim/sim.h"

namespace sim::dnn
{
namespace
{

template <typename Function> void find(Function &function, void *library, const char *name)
{
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (!function)
        violation("%s has no %s", CUDNN_LIBRARY, name);
}

/* cuDNN's libraries are linked with -Bsymbolic and find each other with dlsym, so the simulator's
 * functions of the same names never receive their internal calls. */
real_library load()
{
    void *library = dlopen(CUDNN_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        violation("cannot load the real cuDNN: %s", dlerror());
    real_library r = {};
    find(r.get_version, library, "cudnnGetVersion");
    find(r.get_cudart_version, library, "cudnnGetCudartVersion");
    find(r.get_max_device_version, library, "cudnnGetMaxDeviceVersion");
    find(r.get_property, library, "cudnnGetProperty");
    find(r.get_error_string, library, "cudnnGetErrorString");
    find(r.get_last_error_string, library, "cudnnGetLastErrorString");
    find(r.create, library, "cudnnBackendCreateDescriptor");
    find(r.destroy, library, "cudnnBackendDestroyDescriptor");
    find(r.set, library, "cudnnBackendSetAttribute");
    find(r.get, library, "cudnnBackendGetAttribute");
    find(r.finalize, library, "cudnnBackendFinalize");
    return r;
}

/* A program that is linked with cuDNN has it from the start, and may look for its parts beside it.
 */
__attribute__((constructor)) void load_early()
{
    (void)dlopen(CUDNN_LIBRARY, RTLD_NOW | RTLD_LOCAL);
}

cudnnBackendDescriptor_t make_card()
{
    std::string json = describe_card();
    cudnnBackendDescriptor_t card = nullptr;
    cudnnStatus_t status = real().create(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card);
    if (status == CUDNN_STATUS_SUCCESS)
        status = real().set(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                            json.size(), json.c_str());
    if (status == CUDNN_STATUS_SUCCESS)
        status = real().finalize(card);
    if (status != CUDNN_STATUS_SUCCESS)
        violation("the real cuDNN cannot plan without a device (%s): it refuses %s",
                  real().get_error_string(status), json.c_str());
    return card;
}

template <typename T>
T read_one(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name,
           cudnnBackendAttributeType_t type)
{
    T value = {};
    int64_t count = 0;
    if (real().get(d, name, type, 1, &count, &value) != CUDNN_STATUS_SUCCESS)
        violation("the real cuDNN does not give attribute %d", name);
    return value;
}

std::string name_engine(cudnnBackendDescriptor_t engine, cudnnBackendDescriptor_t config)
{
    std::vector<cudnnBackendDescriptor_t> choices(CUDNN_KNOB_TYPE_COUNTS);
    for (auto &choice : choices)
        real().create(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, &choice);
    int64_t count = 0;
    if (real().get(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                   CUDNN_KNOB_TYPE_COUNTS, &count, choices.data()) != CUDNN_STATUS_SUCCESS)
        violation("the real cuDNN does not give an engine's knobs");
    std::map<int, int64_t> knobs;
    for (int64_t i = 0; i < count; i++)
        knobs[read_one<int>(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE)] =
            read_one<int64_t>(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64);
    for (auto *choice : choices)
        real().destroy(choice);
    std::string name =
        "eng" +
        std::to_string(read_one<int64_t>(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64));
    for (const auto &[type, value] : knobs)
        name += "_k" + std::to_string(type) + "=" + std::to_string(value);
    return name;
}

} // namespace

const real_library &real()
{
    static const real_library library = load();
    return library;
}

std::string describe_card()
{
    const cudaDeviceProp &p = current_properties();
    /* cudaDeviceProp has no clock rates in CUDA 13. Heuristics only rank engines with them. */
    const int sm_khz = p.major >= 9 ? 1980000 : 1410000;
    const int memory_khz = p.major >= 9 ? 2619000 : p.major == 8 ? 1593000 : 5001000;
    char json[1280];
    std::snprintf(
        json, sizeof json,
        R"({"deviceName":"%s","deviceVer":%d,"driverVer":%d,"cudaDeviceId":0,"pciDeviceId":0,)"
        R"("isTccDriver":0,"supportCoopLaunch":1,"warpSize":32,"multiProcessorCount":%d,)"
        R"("maxCtasPerSM":%d,"maxThreadsPerSM":%d,"maxThreadsPerBlock":1024,)"
        R"("maxBlockSize":[1024,1024,64],"maxGridSize":[2147483647,65535,65535],)"
        R"("maxRegistersPerSM":65536,"regsPerBlock":65536,"maxSharedMemoryPerBlock":%zu,)"
        R"("maxSharedMemoryPerBlockOptin":%zu,"reservedSharedMemoryPerBlock":%zu,)"
        R"("l2CacheSize":%d,"totalGlobalMem":%zu,"smClockRateKHz":%d,"memClockRateKHz":%d})",
        p.name, p.major * 100 + p.minor * 10, CUDART_VERSION, p.multiProcessorCount,
        p.maxBlocksPerMultiProcessor, p.maxThreadsPerMultiProcessor, p.sharedMemPerBlock,
        p.sharedMemPerBlockOptin, p.reservedSharedMemPerBlock, p.l2CacheSize, p.totalGlobalMem,
        sm_khz, memory_khz);
    return json;
}

cudnnBackendDescriptor_t real_card()
{
    /* All the simulated cards of a process are of one model. */
    static cudnnBackendDescriptor_t card = make_card();
    return card;
}

cudnnStatus_t read_notes(engine_notes &notes, cudnnBackendDescriptor_t config)
{
    cudnnBackendNumericalNote_t numerical[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    cudnnBackendBehaviorNote_t behavior[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    int64_t engines = 0, numerical_count = 0, behavior_count = 0;
    cudnnBackendDescriptor_t engine = nullptr;
    cudnnStatus_t status = real().create(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    status = real().get(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                        &engines, &engine);
    if (status == CUDNN_STATUS_SUCCESS)
        status = real().get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                            CUDNN_NUMERICAL_NOTE_TYPE_COUNT, &numerical_count, numerical);
    if (status == CUDNN_STATUS_SUCCESS)
        status = real().get(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                            CUDNN_BEHAVIOR_NOTE_TYPE_COUNT, &behavior_count, behavior);
    if (status == CUDNN_STATUS_SUCCESS)
        notes.name = name_engine(engine, config);
    cudnnStatus_t destroyed = real().destroy(engine);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;

    auto noted = [&](cudnnBackendNumericalNote_t note) {
        return std::count(numerical, numerical + numerical_count, note) > 0;
    };
    notes.lowers_precision =
        noted(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) || noted(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
    notes.nondeterministic = noted(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
    notes.compiled_at_run_time = std::count(behavior, behavior + behavior_count,
                                            CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
    return destroyed;
}

} // namespace sim::dnn

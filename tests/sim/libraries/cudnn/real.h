/* NVIDIA's cuDNN, which validates descriptors and makes plans for the simulated one. */
#ifndef TESTS_SIM_LIBRARIES_CUDNN_REAL_H
#define TESTS_SIM_LIBRARIES_CUDNN_REAL_H

#include <cudnn.h>

#include <string>

namespace sim::dnn
{

struct real_library {
    decltype(&cudnnGetVersion) get_version;
    decltype(&cudnnGetCudartVersion) get_cudart_version;
    decltype(&cudnnGetMaxDeviceVersion) get_max_device_version;
    decltype(&cudnnGetProperty) get_property;
    decltype(&cudnnGetErrorString) get_error_string;
    decltype(&cudnnGetLastErrorString) get_last_error_string;
    decltype(&cudnnBackendCreateDescriptor) create;
    decltype(&cudnnBackendDestroyDescriptor) destroy;
    decltype(&cudnnBackendSetAttribute) set;
    decltype(&cudnnBackendGetAttribute) get;
    decltype(&cudnnBackendFinalize) finalize;
};

/* Loaded at the first call, and never unloaded. */
const real_library &real();

/* The simulated card, as CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION. */
std::string describe_card();
/* A finalized DEVICEPROP descriptor of the real library for that card. Borrowed. */
cudnnBackendDescriptor_t real_card();

/* What an engine's notes and knobs say. */
struct engine_notes {
    bool lowers_precision, nondeterministic, compiled_at_run_time;
    std::string name; /* its index and knobs: eng45_k2=4_k5=3 */
};

/* `config` is an engine configuration of the real library. */
cudnnStatus_t read_notes(engine_notes &notes, cudnnBackendDescriptor_t config);

} // namespace sim::dnn

#endif

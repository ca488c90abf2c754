/* cuDNN's descriptor calls. Each goes to the real library, with a description of the simulated
 * card in place of a handle, and what it accepts is recorded for cudnnBackendExecute. */
#include <utility>

#include "tests/sim/libraries/cudnn/real.h"
#include "tests/sim/libraries/cudnn/state.h"

namespace sim::dnn
{

handle_table<cudnnBackendDescriptor_t, descriptor> descriptors("cuDNN descriptor");

namespace
{

size_t attribute_bytes(cudnnBackendAttributeType_t type)
{
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
        return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return 8;
    case CUDNN_TYPE_FRACTION:
        return sizeof(cudnnFraction_t);
    default:
        return 4;
    }
}

/* The real counterparts of an array of descriptors. Their records are appended to `records`. */
std::vector<cudnnBackendDescriptor_t> translate(std::vector<std::shared_ptr<descriptor>> &records,
                                                const void *array, int64_t count, const char *call)
{
    std::vector<cudnnBackendDescriptor_t> counterparts;
    for (int64_t i = 0; i < count; i++) {
        auto d = descriptors.find(static_cast<const cudnnBackendDescriptor_t *>(array)[i], call);
        counterparts.push_back(d ? d->real : nullptr);
        records.push_back(std::move(d));
    }
    return counterparts;
}

/* The attributes that name a device, which the real library must not see. */
cudnnStatus_t set_device(descriptor &d, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t count, const void *array)
{
    cudnnBackendDescriptorType_t owner = CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR;
    if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE)
        owner = CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
    if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
        owner = CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    const bool by_id = name == CUDNN_ATTR_DEVICEPROP_DEVICE_ID;
    if (d.type != owner || d.finalized || count != 1 || !array ||
        type != (by_id ? CUDNN_TYPE_INT32 : CUDNN_TYPE_HANDLE) ||
        (!by_id &&
         !contexts.find(*static_cast<const cudnnHandle_t *>(array), "cudnnBackendSetAttribute")))
        return refuse(CUDNN_STATUS_BAD_PARAM,
                      "cudnnBackendSetAttribute: a handle or device is null or does not go here");
    if (owner != CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
        return CUDNN_STATUS_SUCCESS;
    std::string json = describe_card();
    return real().set(d.real, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                      json.size(), json.c_str());
}

/* Unless the caller described a device itself, the handle that `holder` was given names it. */
cudnnStatus_t supply_card(descriptor &d, cudnnBackendAttributeName_t card, const descriptor &holder,
                          cudnnBackendAttributeName_t handle)
{
    if (d.has(card))
        return CUDNN_STATUS_SUCCESS;
    if (!contexts.find(holder.value<cudnnHandle_t>(handle, nullptr), "cudnnBackendFinalize"))
        return refuse(CUDNN_STATUS_BAD_PARAM,
                      std::string("cudnnBackendFinalize: the ") +
                          (&holder == &d ? "execution plan" : "operation graph") +
                          " has no handle");
    cudnnBackendDescriptor_t properties = real_card();
    return real().set(d.real, card, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &properties);
}

cudnnStatus_t finalize_plan(descriptor &plan)
{
    engine_notes notes = {};
    cudnnStatus_t status = supply_card(plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, plan,
                                       CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    if (status == CUDNN_STATUS_SUCCESS)
        status = read_notes(notes, plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).real);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    if (notes.compiled_at_run_time)
        return decline(CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING,
                       "an engine that is compiled at run time needs a real driver");
    status = real().finalize(plan.real);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;

    /* Before Ampere the tensor cores take fp32 data only as fp16. */
    format lowered = current_properties().major >= 8 ? format::tf32 : format::fp16;
    plan.engine = {notes.lowers_precision ? lowered : format::fp32, notes.nondeterministic,
                   notes.name};
    int64_t count = 0;
    return real().get(plan.real, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                      &count, &plan.workspace_bytes);
}

cudnnStatus_t finalize(descriptor &d)
{
    if (d.has(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG))
        return finalize_plan(d);
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    if (d.has(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH))
        status = supply_card(d, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                             d.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
                             CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    if (d.has(CUDNN_ATTR_ENGINE_OPERATION_GRAPH))
        status =
            supply_card(d, CUDNN_ATTR_ENGINE_DEVICEPROP, d.link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH),
                        CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    if (status == CUDNN_STATUS_SUCCESS)
        status = real().finalize(d.real);
    if (status == CUDNN_STATUS_SUCCESS && d.has(CUDNN_ATTR_OPERATIONGRAPH_OPS))
        d.graph = std::make_shared<operation_graph>(read_graph(d));
    return status;
}

} // namespace
} // namespace sim::dnn

using namespace sim::dnn;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor)
{
    if (!descriptor)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "cudnnBackendCreateDescriptor: null");
    auto d = std::make_shared<sim::dnn::descriptor>();
    d->type = descriptorType;
    cudnnStatus_t status = real().create(descriptorType, &d->real);
    if (status == CUDNN_STATUS_SUCCESS)
        *descriptor = descriptors.add(std::move(d));
    return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    auto d = descriptors.find(descriptor, "cudnnBackendDestroyDescriptor");
    if (!d)
        return real().destroy(nullptr);
    descriptors.remove(descriptor);
    return real().destroy(std::exchange(d->real, nullptr));
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements)
{
    const char *call = "cudnnBackendSetAttribute";
    auto d = descriptors.find(descriptor, call);
    if (!d)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "cudnnBackendSetAttribute: null");
    attribute record = {attributeType, {}, {}};
    cudnnStatus_t status;
    if (attributeName == CUDNN_ATTR_OPERATIONGRAPH_HANDLE ||
        attributeName == CUDNN_ATTR_EXECUTION_PLAN_HANDLE ||
        attributeName == CUDNN_ATTR_DEVICEPROP_HANDLE ||
        attributeName == CUDNN_ATTR_DEVICEPROP_DEVICE_ID) {
        status = set_device(*d, attributeName, attributeType, elementCount, arrayOfElements);
    } else if (attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR && arrayOfElements) {
        auto counterparts = translate(record.links, arrayOfElements, elementCount, call);
        for (const auto &link : record.links)
            if (!link)
                return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER,
                              "cudnnBackendSetAttribute: the value is a null descriptor");
        status =
            real().set(d->real, attributeName, attributeType, elementCount, counterparts.data());
    } else {
        status = real().set(d->real, attributeName, attributeType, elementCount, arrayOfElements);
    }
    if (status != CUDNN_STATUS_SUCCESS || !arrayOfElements || elementCount < 1)
        return status;

    const char *bytes = static_cast<const char *>(arrayOfElements);
    record.bytes.assign(bytes, bytes + elementCount * attribute_bytes(attributeType));
    for (const auto &link : record.links)
        if (link->graph)
            d->graph = link->graph;
    d->attributes[attributeName] = std::move(record);
    return status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements)
{
    const char *call = "cudnnBackendGetAttribute";
    auto d = descriptors.find(descriptor, call);
    if (!d)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "cudnnBackendGetAttribute: null");
    if (attributeType != CUDNN_TYPE_BACKEND_DESCRIPTOR || !arrayOfElements)
        return real().get(d->real, attributeName, attributeType, requestedElementCount,
                          elementCount, arrayOfElements);

    /* Descriptors are returned by filling in ones that the caller created. */
    std::vector<std::shared_ptr<sim::dnn::descriptor>> outputs;
    auto counterparts = translate(outputs, arrayOfElements, requestedElementCount, call);
    cudnnStatus_t status = real().get(d->real, attributeName, attributeType, requestedElementCount,
                                      elementCount, counterparts.data());
    for (const auto &output : outputs)
        if (output && status == CUDNN_STATUS_SUCCESS)
            output->graph = d->graph;
    return status;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    auto d = descriptors.find(descriptor, "cudnnBackendFinalize");
    if (!d)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "cudnnBackendFinalize: null");
    /* Nothing promises that setting a descriptor as an attribute copies it. */
    for (const auto &[name, record] : d->attributes)
        for (const auto &link : record.links)
            if (!link->real)
                sim::violation("cudnnBackendFinalize: the descriptor in attribute %d was destroyed",
                               name);
    cudnnStatus_t status = finalize(*d);
    d->finalized = d->finalized || status == CUDNN_STATUS_SUCCESS;
    return status;
}

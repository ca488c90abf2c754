#include "tests/cuda/witness.h"

#include "base/util.h"
#include "tests/support/testing.h"

#include <dlfcn.h>
#include <string.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define assert_cudnn(call) assert_int_equal(call, CUDNN_STATUS_SUCCESS)

cudnn_witness witness;

/* The plan that has its engine and is not finalized yet. */
static seen_plan pending;

static void read_notes(seen_plan *seen, cudnnBackendDescriptor_t config)
{
    cudnnBackendDescriptor_t engine = NULL;
    cudnnBackendNumericalNote_t numerical[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    cudnnBackendBehaviorNote_t behavior[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    int64_t count = 0;
    assert_cudnn(cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
    assert_cudnn(cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine));
    assert_cudnn(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                          CUDNN_TYPE_NUMERICAL_NOTE, COUNT_OF(numerical), &count,
                                          numerical));
    while (count > 0)
        seen->numerical[numerical[--count]] = true;
    assert_cudnn(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                          CUDNN_TYPE_BEHAVIOR_NOTE, COUNT_OF(behavior), &count,
                                          behavior));
    while (count > 0)
        seen->behavior[behavior[--count]] = true;
    assert_cudnn(cudnnBackendDestroyDescriptor(engine));
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements)
{
    if (attributeName == CUDNN_ATTR_OPERATIONGRAPH_OPS)
        witness.operations = (int)elementCount;
    if (attributeName == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
        pending = (seen_plan){descriptor, ++witness.tried, .operations = witness.operations};
        read_notes(&pending, *(const cudnnBackendDescriptor_t *)arrayOfElements);
    }
    return REAL(cudnnBackendSetAttribute)(descriptor, attributeName, attributeType, elementCount,
                                          arrayOfElements);
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements)
{
    cudnnStatus_t code =
        REAL(cudnnBackendGetAttribute)(descriptor, attributeName, attributeType,
                                       requestedElementCount, elementCount, arrayOfElements);
    if (code == CUDNN_STATUS_SUCCESS && attributeName == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
        int64_t *size_bytes = arrayOfElements;
        *size_bytes += witness.extra_workspace_bytes;
        witness.least_workspace_bytes = min_i64(witness.least_workspace_bytes, *size_bytes);
    }
    return code;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    if (descriptor != pending.plan)
        return REAL(cudnnBackendFinalize)(descriptor);
    seen_plan seen = pending;
    pending.plan = NULL;
    if (witness.declines > 0) {
        witness.declines--;
        return witness.decline_code;
    }
    cudnnStatus_t code = REAL(cudnnBackendFinalize)(descriptor);
    if (code == CUDNN_STATUS_SUCCESS) {
        int64_t count = 0;
        assert_cudnn(cudnnBackendGetAttribute(descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                              CUDNN_TYPE_INT64, 1, &count, &seen.workspace_bytes));
        require(witness.plan_count < (int)COUNT_OF(witness.plans));
        witness.plans[witness.plan_count++] = seen;
        if (witness.on_plan)
            witness.on_plan(&seen);
    }
    return code;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    for (int i = witness.plan_count - 1; i >= 0; i--) {
        seen_plan *seen = &witness.plans[i];
        if (seen->plan == descriptor)
            memmove(seen, seen + 1, (size_t)(--witness.plan_count - i) * sizeof *seen);
    }
    return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

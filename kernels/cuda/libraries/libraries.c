#include "kernels/cuda/libraries/libraries.h"

#include "kernels/cuda/check.h"
#include "kernels/cuda/libraries/cudnn/cards.h"
#include "kernels/cuda/libraries/cudnn/conv.h"
#include "kernels/cuda/libraries/cudnn/installation.h"
#include "kernels/cuda/libraries/cudnn/tuning/choice.h"
#include "kernels/cuda/libraries/linear.h"
#include "kernels/cuda/libraries/product.h"
#include "kernels/slices.h"

#include <stdio.h>
#include <stdlib.h>

/* The first cards with bf16 and TF32. */
enum { AMPERE = 80 };

struct cuda_libraries {
    cuda_card card;
    cudnn_device cudnn;
    cublasHandle_t cublas;
    conv_plan *plans;
    bool leaves_room;
};

static status check_cudnn(const cuda_card *card)
{
    cudnn_release release = {cudnnGetVersion(), cudnnGetCudartVersion(),
                             cudnnGetMaxDeviceVersion()};
    return installation_check(release, card);
}

/* A library that does not start, with memory to spare, is badly installed. */
static status started(status st, const char *library, const cuda_card *card)
{
    if (st == OK || st == ERR_MEMORY)
        return st;
    return fail(ERR_INPUT,
                "%s cannot start on the %s: %s; check that all of its libraries come from one "
                "release, for CUDA %d, and that the GPU has free memory",
                library, card->name, status_message(), CUDART_VERSION / 1000);
}

static status open_device(cuda_libraries *libs, const cuda_card *card)
{
    libs->card = *card;
    TRY(installation_load());
    TRY(check_cudnn(card));
    cudnnHandle_t handle = NULL;
    TRY(started(CHECK_CUDNN(cudnnCreate(&handle)), "cuDNN", card));
    libs->cudnn.handle = handle;
    return started(linear_create_handle(&libs->cublas), "cuBLAS", card);
}

static status open_description(cuda_libraries *libs, cuda_card *card, const char *name)
{
    TRY(installation_load());
    TRY(cards_describe(&libs->cudnn.description, card, name));
    libs->card = *card;
    return check_cudnn(card);
}

static status keep_if_open(cuda_libraries **libs, status st)
{
    if (st != OK) {
        libraries_destroy(*libs);
        *libs = NULL;
    }
    return st;
}

status libraries_create(cuda_libraries **out, const cuda_card *card)
{
    *out = calloc(1, sizeof **out);
    return *out ? keep_if_open(out, open_device(*out, card)) : fail_memory();
}

status libraries_create_deviceless(cuda_libraries **out, cuda_card *card, const char *name)
{
    *out = calloc(1, sizeof **out);
    return *out ? keep_if_open(out, open_description(*out, card, name)) : fail_memory();
}

void libraries_destroy(cuda_libraries *libs)
{
    if (!libs)
        return;
    conv_destroy_plans(libs->plans);
    descriptor_destroy(libs->cudnn.description);
    if (libs->cudnn.handle)
        (void)cudnnDestroy(libs->cudnn.handle);
    if (libs->cublas)
        (void)cublasDestroy(libs->cublas);
    free(libs);
}

short_text libraries_versions(void)
{
    static const libraryPropertyType parts[] = {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL};
    int cublas[3] = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (cublasGetProperty(parts[i], &cublas[i]) != CUBLAS_STATUS_SUCCESS)
            cublas[i] = 0;
    short_text s;
    snprintf(s.text, sizeof s.text, "cuDNN %.10s, cuBLAS %d.%d.%d",
             installation_version_text(cudnnGetVersion()).text, cublas[0], cublas[1], cublas[2]);
    return s;
}

static bool is_linear(kernel_kind kind)
{
    return kind == KERNEL_LINEAR || kind == KERNEL_LINEAR_DATA || kind == KERNEL_LINEAR_WEIGHTS;
}

static status check_precision(const cuda_card *card, const kernel_call *call)
{
    precision p = product_precision(call);
    if (call->in[0].shape.type != precision_storage(p))
        return fail(ERR_INPUT, "on a GPU, %s takes only fp32, bf16 or fp16 tensors",
                    kernel_name(call->kind));
    if ((p == PRECISION_TF32 || p == PRECISION_BF16) && card->arch < AMPERE)
        return fail(ERR_INPUT,
                    "the %s (compute capability %d.%d) has no %s, which needs 8.0; set "
                    "train.precision to fp32 or fp16",
                    card->name, card->arch / 10, card->arch % 10, precision_name(p));
    return OK;
}

void libraries_leave_room(cuda_libraries *libs)
{
    libs->leaves_room = true;
}

status libraries_race(race_result *out, cuda_libraries *libs, const kernel_call *call,
                      race_limits limits)
{
    conv_plan *plan;
    TRY(conv_find_plan(&plan, &libs->plans, &libs->cudnn, call));
    return choice_race(out, plan, &libs->cudnn, call, libs->card.processors, limits);
}

status libraries_use_engine(bool *found, cuda_libraries *libs, const kernel_call *call,
                            const char *engine)
{
    conv_plan *plan;
    TRY(conv_find_plan(&plan, &libs->plans, &libs->cudnn, call));
    return choice_use(found, plan, &libs->cudnn, engine);
}

status libraries_workspace_bytes(size_t *out, cuda_libraries *libs, const kernel_call *call)
{
    TRY(check_precision(&libs->card, call));
    if (is_linear(call->kind)) {
        TRY(linear_workspace_bytes(out, call, libs->card.arch));
    } else {
        conv_plan *plan;
        TRY(conv_find_plan(&plan, &libs->plans, &libs->cudnn, call));
        if (libs->leaves_room)
            TRY(choice_leave_room(plan, &libs->cudnn));
        *out = conv_workspace_bytes(plan);
    }
    /* The bias's gradient is summed once the library has finished with the workspace. */
    product_operands t = product_operands_of(call);
    cuda_target on = {.processors = libs->card.processors};
    size_t sum_bytes = t.dbias ? cuda_sum_rows_workspace(t.y, on) : 0;
    *out = sum_bytes > *out ? sum_bytes : *out;
    return OK;
}

status libraries_takes_slices(bool *out, cuda_libraries *libs, const kernel_call *call)
{
    *out = call_is_dense(call);
    if (*out || call->kind != KERNEL_CONV || !call_slices_within(call, (operand_set){.out = 1}))
        return OK;
    TRY(check_precision(&libs->card, call));
    return conv_takes_slice(out, &libs->plans, &libs->cudnn, call);
}

status libraries_takes_fusion(bool *out, cuda_libraries *libs, const kernel_call *call)
{
    TRY(check_precision(&libs->card, call));
    *out = is_linear(call->kind);
    return *out ? OK : conv_takes_fusion(out, &libs->plans, &libs->cudnn, call);
}

status libraries_launch(cuda_libraries *libs, const kernel_call *call, cuda_target on)
{
    assert(libs->cudnn.handle || on.counter);
    if (is_linear(call->kind)) {
        TRY(linear_launch(libs->cublas, call, libs->card.arch, on));
    } else {
        conv_plan *plan;
        TRY(conv_find_plan(&plan, &libs->plans, &libs->cudnn, call));
        TRY(conv_launch(plan, libs->cudnn.handle, call, on));
    }
    product_operands t = product_operands_of(call);
    if (t.dbias && call->params.conv.adds)
        return CHECK_CUDA(cuda_add_rows(t.dbias, t.y, call->workspace, on));
    return t.dbias ? CHECK_CUDA(cuda_sum_rows(t.dbias, t.y, call->workspace, on)) : OK;
}

status libraries_extra_bytes(double *out, cuda_libraries *libs, const kernel_call *call)
{
    product_operands t = product_operands_of(call);
    bool apart = t.bias != NULL;
    if (call->kind == KERNEL_CONV) {
        conv_plan *plan;
        TRY(conv_find_plan(&plan, &libs->plans, &libs->cudnn, call));
        apart = conv_adds_bias_apart(plan);
    }
    *out = (apart ? 2 : t.dbias ? 1 : 0) * (double)shape_bytes(&t.y->shape);
    return OK;
}

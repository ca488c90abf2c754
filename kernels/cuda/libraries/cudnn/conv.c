#include "kernels/cuda/libraries/cudnn/conv.h"

#include "kernels/backend.h"
#include "kernels/cuda/check.h"
#include "kernels/cuda/libraries/cudnn/conv_plan.h"
#include "kernels/cuda/libraries/product.h"

#include <inttypes.h>
#include <stdlib.h>

conv_problem conv_problem_of(const kernel_call *call)
{
    product_operands t = product_operands_of(call);
    const conv_params *params = &call->params.conv;
    conv_problem p = {.kind = call->kind,
                      .precision = product_precision(call),
                      .y_pitch = tensor_pitch(t.y),
                      .bias = t.bias != NULL,
                      .relu = call->kind == KERNEL_CONV && params->relu,
                      .adds = call_is_fused(call)};
    memcpy(p.x, t.x->shape.dims, sizeof p.x);
    memcpy(p.w, t.w->shape.dims, sizeof p.w);
    memcpy(p.y, t.y->shape.dims, sizeof p.y);
    for (int i = 0; i < 2; i++) {
        p.stride[i] = params->window.stride[i];
        p.pad[i] = params->window.pad[i];
        p.dilation[i] = params->window.dilation[i];
    }
    assert(p.x[AXIS_C] == p.w[AXIS_C] * params->groups);
    return p;
}

static int64_t elements(const int64_t dims[4])
{
    return dims[0] * dims[1] * dims[2] * dims[3];
}

static bool is_grouped(const conv_problem *p)
{
    return p->x[AXIS_C] != p->w[AXIS_C];
}

static size_t element_bytes(const conv_problem *p)
{
    return dtype_bytes(precision_storage((precision)p->precision));
}

/* Many fast engines transpose or round a copy of each operand, so that much is always allowed.
 * Padding a few channels to a vector, or splitting a sum, takes several times more, and that is
 * allowed while it is small beside a 4 GB card. */
static size_t workspace_cap_bytes(const conv_problem *p)
{
    const size_t least_extra = (size_t)32 << 20, most_extra = (size_t)256 << 20;
    size_t operands = (size_t)(elements(p->x) + elements(p->w) + elements(p->y)) * element_bytes(p);
    size_t extra = least_extra + 3 * operands;
    return operands + (extra < most_extra ? extra : most_extra);
}

/* At small batches the heuristics sometimes rank a transposing fp32 kernel above all tensor-core
 * ones, as cuDNN 9.19's do for some of GoogLeNet's fp16 1x1 convolutions on an H100. Their order is
 * followed only where tensor cores would need the channels padded, or a launch for each group. */
static bool suits_tensor_cores(const conv_problem *p)
{
    return p->precision != PRECISION_FP32 && !is_grouped(p) && p->x[AXIS_C] % 8 == 0 &&
           p->y[AXIS_C] % 8 == 0;
}

engine_rules conv_rules(const conv_problem *p)
{
    return (engine_rules){(precision)p->precision, workspace_cap_bytes(p), suits_tensor_cores(p)};
}

static void method_release(conv_method *m)
{
    engine_release(&m->engine);
    conv_graph_release(&m->graph);
}

/* After a failure `m` holds nothing. */
static status method_create(conv_method *m, const conv_problem *p, bool fused,
                            const cudnn_device *device)
{
    *m = (conv_method){.fused = fused};
    engine_rules rules = conv_rules(p);
    status st = conv_graph_build(&m->graph, p, fused, device->handle);
    if (st == OK)
        st = engine_choose(&m->engine, device, m->graph.graph, &rules);
    if (st != OK)
        method_release(m);
    return st;
}

/* Fusing saves a pass over y, which is not worth a slower kind of engine. cuDNN has fewer fused
 * engines than plain ones, and for groups it has none like its fast depthwise kernels. With `plain`
 * NULL, this says whether fusing wins whatever the plain engine is. */
static bool fusing_wins(const conv_problem *p, const engine_choice *fused,
                        const engine_choice *plain)
{
    if (!fused->plan || fused->workspace_bytes > workspace_cap_bytes(p))
        return false;
    if (is_grouped(p))
        return fused->tensor_cores && plain && plain->tensor_cores;
    return fused->tensor_cores || p->precision == PRECISION_FP32 || (plain && !plain->tensor_cores);
}

static status choose_method(conv_method *out, const conv_problem *p, const cudnn_device *device)
{
    conv_method fused = {0}, plain = {0};
    if ((p->bias || p->relu) && method_create(&fused, p, true, device) == ERR_MEMORY)
        return ERR_MEMORY;
    bool fuse = fusing_wins(p, &fused.engine, NULL);
    status st = fuse ? OK : method_create(&plain, p, false, device);
    fuse = fuse || (st == OK && fusing_wins(p, &fused.engine, &plain.engine));
    method_release(fuse ? &plain : &fused);
    *out = fuse ? fused : plain;
    return st;
}

/* Puts the problem before the latest message, and the cure after it. */
static status refuse(const conv_problem *p, const char *cure)
{
    const char *what = p->kind == KERNEL_CONV        ? "a convolution"
                       : p->kind == KERNEL_CONV_DATA ? "the input gradient of a convolution"
                                                     : "the filter gradient of a convolution";
    return fail(ERR_INPUT,
                "cuDNN cannot compute %s in %s (%" PRId64 " samples of %" PRId64 "x%" PRId64
                "x%" PRId64 " to %" PRId64 " channels, kernel %" PRId64 "x%" PRId64
                ", stride %" PRId64 "x%" PRId64 ", pad %" PRId64 "x%" PRId64 ", dilation %" PRId64
                "x%" PRId64 ", groups %" PRId64 "): %s; %s",
                what, precision_name((precision)p->precision), p->x[AXIS_N], p->x[AXIS_C],
                p->x[AXIS_H], p->x[AXIS_W], p->y[AXIS_C], p->w[AXIS_H], p->w[AXIS_W], p->stride[0],
                p->stride[1], p->pad[0], p->pad[1], p->dilation[0], p->dilation[1],
                p->x[AXIS_C] / p->w[AXIS_C], status_message(), cure);
}

static status plan_problem(conv_method *out, const conv_problem *p, const cudnn_device *device)
{
    if (elements(p->x) > INT32_MAX || elements(p->y) > INT32_MAX || elements(p->w) > INT32_MAX) {
        status_set_message("a tensor has 2^31 elements or more");
        return refuse(p, elements(p->w) > INT32_MAX
                             ? "give the layer fewer channels"
                             : "make a pass smaller: lower train.batch_size and raise "
                               "train.batch_accumulation, or lower train.exact_grain if it is set");
    }
    status st = choose_method(out, p, device);
    if (st == OK || st == ERR_MEMORY)
        return st;
    return refuse(p, "change the layer or train.precision, or set run.device = cpu");
}

status conv_find_plan(conv_plan **out, conv_plan **list, const cudnn_device *device,
                      const kernel_call *call)
{
    conv_problem problem = conv_problem_of(call);
    for (*out = *list; *out; *out = (*out)->next)
        if (memcmp(&(*out)->problem, &problem, sizeof problem) == 0)
            return OK;

    conv_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return fail_memory();
    *plan = (conv_plan){.next = *list, .problem = problem};
    status st = plan_problem(&plan->method, &problem, device);
    if (st != OK) {
        free(plan);
        return st;
    }
    *out = *list = plan;
    return OK;
}

/* cuDNN accepts any pitch, but most of its tensor-core engines then write y to the workspace and
 * copy it. That shows only in the workspace's size. */
static bool is_as_good(const conv_method *sliced, const conv_method *dense)
{
    return sliced->fused == dense->fused && sliced->engine.index == dense->engine.index &&
           sliced->engine.tensor_cores == dense->engine.tensor_cores &&
           sliced->engine.workspace_bytes <= dense->engine.workspace_bytes;
}

status conv_takes_slice(bool *out, conv_plan **list, const cudnn_device *device,
                        const kernel_call *call)
{
    *out = false;
    const tensor *y = &call->out[0];
    if ((uintptr_t)y->data % CONV_ALIGNMENT_BYTES != 0 ||
        y->shape.dims[AXIS_N] * shape_area(&y->shape) * y->pitch > INT32_MAX)
        return OK;
    kernel_call dense_call = *call;
    dense_call.out[0].pitch = 0;
    conv_plan *dense, *sliced;
    TRY(conv_find_plan(&dense, list, device, &dense_call));
    status st = conv_find_plan(&sliced, list, device, call);
    *out = st == OK && is_as_good(&sliced->method, &dense->method);
    return st == ERR_MEMORY ? st : OK;
}

/* An engine that cannot add in place writes to its workspace and adds from there, which is no
 * better than a call of our own. */
static bool adds_as_well(const conv_method *adding, const conv_method *plain, size_t result_bytes)
{
    return adding->engine.tensor_cores == plain->engine.tensor_cores &&
           adding->engine.workspace_bytes < plain->engine.workspace_bytes + result_bytes;
}

status conv_takes_fusion(bool *out, conv_plan **list, const cudnn_device *device,
                         const kernel_call *call)
{
    *out = false;
    /* Only engines that are compiled at run time apply a ReLU's gradient. */
    if (tensor_present(&call->in[3]))
        return OK;
    kernel_call adding_call = *call;
    adding_call.in[0].pitch = 0;
    kernel_call plain_call = adding_call;
    plain_call.in[2] = (tensor){0};
    plain_call.params.conv.adds = false;
    conv_plan *plain, *adding;
    TRY(conv_find_plan(&plain, list, device, &plain_call));
    status st = conv_find_plan(&adding, list, device, &adding_call);
    *out =
        st == OK && adds_as_well(&adding->method, &plain->method, shape_bytes(&call->out[0].shape));
    return st == ERR_MEMORY ? st : OK;
}

void conv_destroy_plans(conv_plan *list)
{
    while (list) {
        conv_plan *next = list->next;
        engine_release(&list->chosen);
        method_release(&list->method);
        free(list);
        list = next;
    }
}

/* cuDNN's precompiled engines fuse a ReLU only behind a bias. A convolution that has none gets one
 * of zeros, at the start of its workspace. */
static size_t zero_bias_bytes(const conv_plan *plan)
{
    const conv_problem *p = &plan->problem;
    if (!plan->method.fused || p->bias)
        return 0;
    return align_up((size_t)p->y[AXIS_C] * element_bytes(p), DEVICE_ALIGNMENT);
}

size_t conv_workspace_bytes(const conv_plan *plan)
{
    size_t own_bytes = plan->method.engine.workspace_bytes;
    return zero_bias_bytes(plan) + (plan->room_bytes > own_bytes ? plan->room_bytes : own_bytes);
}

bool conv_adds_bias_apart(const conv_plan *plan)
{
    return !plan->method.fused && (plan->problem.bias || plan->problem.relu);
}

static status execute(const engine_choice *engine, const conv_plan *plan, cudnnHandle_t handle,
                      const kernel_call *call, cudaStream_t stream)
{
    product_operands t = product_operands_of(call);
    size_t zero_bytes = zero_bias_bytes(plan);
    if (zero_bytes)
        TRY_CUDA(cudaMemsetAsync(call->workspace, 0, zero_bytes, stream));

    const int64_t ids[] = {CONV_X, CONV_W, CONV_Y, CONV_BIAS}, count = plan->method.fused ? 4 : 3;
    void *addresses[] = {t.x->data, t.w->data, t.y->data, t.bias ? t.bias->data : call->workspace};
    void *workspace = engine->workspace_bytes ? (char *)call->workspace + zero_bytes : NULL;
    attribute list[] = {
        {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids},
        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, addresses},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace},
    };
    TRY_CUDNN(cudnnSetStream(handle, stream));
    descriptor pack;
    TRY(descriptor_create(&pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, list, COUNT_OF(list)));
    status st = CHECK_CUDNN(cudnnBackendExecute(handle, engine->plan, pack));
    descriptor_destroy(pack);
    return st;
}

status conv_launch_on(const engine_choice *engine, const conv_plan *plan, cudnnHandle_t handle,
                      const kernel_call *call, cuda_target on)
{
    if (on.counter)
        *on.counter += 1 + (zero_bias_bytes(plan) > 0);
    else
        TRY(execute(engine, plan, handle, call, on.stream));
    if (!conv_adds_bias_apart(plan))
        return OK;
    return CHECK_CUDA(cuda_add_bias(&call->out[0], &call->in[2], plan->problem.relu, on));
}

status conv_launch(const conv_plan *plan, cudnnHandle_t handle, const kernel_call *call,
                   cuda_target on)
{
    const engine_choice *engine = plan->chosen.plan ? &plan->chosen : &plan->method.engine;
    return conv_launch_on(engine, plan, handle, call, on);
}

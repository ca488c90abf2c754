/* Convolutions through oneDNN. Images stay NHWC. The filter is repacked between our OHWI and the
 * blocked layout that oneDNN's kernel chooses: in the workspace, unless the call has it packed. */
#include "kernels/backend.h"
#include "kernels/cpu/conv/method.h"
#include "kernels/cpu/onednn.h"

#include <stdlib.h>

typedef enum {
    SLOT_X,
    SLOT_Y,
    SLOT_BIAS,
    SLOT_FILTER,
    SLOT_PACKED,
    SLOT_SCRATCH,
    SLOT_REPACK_SCRATCH,
    SLOT_COUNT,
} slot;

typedef struct {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_attr_t attributes, plain_attributes;
    dnnl_post_ops_t post_ops;
    onednn_layout layouts[SLOT_PACKED + 1]; /* the packed one is "any" */
    dnnl_primitive_desc_t forward_plan, backward_plan, repack_plan;
    dnnl_primitive_t convolve, repack;
    dnnl_memory_t memory[SLOT_COUNT];
    size_t packed_bytes;
} convolution;

static status describe_image(onednn_layout *out, const tensor *t)
{
    const int64_t *d = t->shape.dims;
    dnnl_dims_t dims = {d[AXIS_N], d[AXIS_C], d[AXIS_H], d[AXIS_W]};
    TRY_DNNL(dnnl_memory_desc_create_with_tag(out, 4, dims, dnnl_f32, dnnl_nhwc));
    return OK;
}

static status describe_operands(convolution *c, const kernel_call *call)
{
    conv_operands o = conv_operands_of(call);
    TRY(describe_image(&c->layouts[SLOT_X], o.x));
    TRY(describe_image(&c->layouts[SLOT_Y], o.y));
    const int64_t *d = o.filter->shape.dims;
    if (tensor_present(o.bias))
        TRY_DNNL(dnnl_memory_desc_create_with_tag(&c->layouts[SLOT_BIAS], 1,
                                                  (dnnl_dims_t){d[AXIS_N]}, dnnl_f32, dnnl_x));
    int groups = call->params.conv.groups, rank = groups > 1 ? 5 : 4;
    dnnl_dims_t grouped = {groups, d[AXIS_N] / groups, d[AXIS_C], d[AXIS_H], d[AXIS_W]};
    dnnl_dims_t whole = {d[AXIS_N], d[AXIS_C], d[AXIS_H], d[AXIS_W]};
    const dnnl_dim_t *dims = groups > 1 ? grouped : whole;
    TRY_DNNL(dnnl_memory_desc_create_with_tag(&c->layouts[SLOT_FILTER], rank, dims, dnnl_f32,
                                              groups > 1 ? dnnl_gohwi : dnnl_ohwi));
    TRY_DNNL(dnnl_memory_desc_create_with_tag(&c->layouts[SLOT_PACKED], rank, dims, dnnl_f32,
                                              dnnl_format_tag_any));
    return OK;
}

static status make_attributes(convolution *c, const kernel_call *call)
{
    TRY_DNNL(dnnl_primitive_attr_create(&c->plain_attributes));
    TRY_DNNL(
        dnnl_primitive_attr_set_scratchpad_mode(c->plain_attributes, dnnl_scratchpad_mode_user));
    TRY_DNNL(dnnl_primitive_attr_clone(&c->attributes, c->plain_attributes));
    if (call->kind == KERNEL_CONV && call->params.conv.relu) {
        TRY_DNNL(dnnl_post_ops_create(&c->post_ops));
        TRY_DNNL(dnnl_post_ops_append_eltwise(c->post_ops, dnnl_eltwise_relu, 0, 0));
        TRY_DNNL(dnnl_primitive_attr_set_post_ops(c->attributes, c->post_ops));
    }
    return OK;
}

static status plan_convolution(convolution *c, const kernel_call *call)
{
    const window *w = &call->params.conv.window;
    dnnl_dims_t stride = {w->stride[0], w->stride[1]}, pad = {w->pad[0], w->pad[1]};
    dnnl_dims_t gap = {w->dilation[0] - 1, w->dilation[1] - 1};
    onednn_const_layout x = c->layouts[SLOT_X], y = c->layouts[SLOT_Y];
    onednn_const_layout filter = c->layouts[SLOT_PACKED], bias = c->layouts[SLOT_BIAS];
    TRY_DNNL(dnnl_convolution_forward_primitive_desc_create(
        &c->forward_plan, c->engine, dnnl_forward_training, dnnl_convolution_direct, x, filter,
        bias, y, stride, gap, pad, pad, c->attributes));
    if (call->kind == KERNEL_CONV_DATA)
        TRY_DNNL(dnnl_convolution_backward_data_primitive_desc_create(
            &c->backward_plan, c->engine, dnnl_convolution_direct, x, filter, y, stride, gap, pad,
            pad, c->forward_plan, c->attributes));
    if (call->kind == KERNEL_CONV_WEIGHTS)
        TRY_DNNL(dnnl_convolution_backward_weights_primitive_desc_create(
            &c->backward_plan, c->engine, dnnl_convolution_direct, x, filter, bias, y, stride, gap,
            pad, pad, c->forward_plan, c->attributes));
    return OK;
}

static dnnl_primitive_desc_t main_plan(const convolution *c)
{
    return c->backward_plan ? c->backward_plan : c->forward_plan;
}

static onednn_const_layout packed_layout(const convolution *c, const kernel_call *call)
{
    bool writes_filter = call->kind == KERNEL_CONV_WEIGHTS;
    return dnnl_primitive_desc_query_md(
        main_plan(c), writes_filter ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0);
}

static onednn_const_layout scratch_layout(dnnl_primitive_desc_t plan)
{
    return dnnl_primitive_desc_query_md(plan, dnnl_query_scratchpad_md, 0);
}

static status plan_repacking(convolution *c, size_t *workspace_bytes, const kernel_call *call)
{
    bool writes_filter = call->kind == KERNEL_CONV_WEIGHTS;
    onednn_const_layout plain = c->layouts[SLOT_FILTER], packed = packed_layout(c, call);
    TRY_DNNL(dnnl_reorder_primitive_desc_create(&c->repack_plan, writes_filter ? packed : plain,
                                                c->engine, writes_filter ? plain : packed,
                                                c->engine, c->plain_attributes));
    c->packed_bytes = align_up(dnnl_memory_desc_get_size(packed), DEVICE_ALIGNMENT);
    size_t scratch_bytes = max_i64(dnnl_memory_desc_get_size(scratch_layout(main_plan(c))),
                                   dnnl_memory_desc_get_size(scratch_layout(c->repack_plan)));
    /* Never none, since that marks a call that is only being measured. */
    *workspace_bytes =
        call_is_packed(call) ? (size_t)max_i64(scratch_bytes, 1) : c->packed_bytes + scratch_bytes;
    return OK;
}

/* This is where oneDNN generates code, which it then keeps in a cache until the process ends. */
static status make_primitives(convolution *c, const kernel_call *call)
{
    TRY_DNNL(dnnl_stream_create(&c->stream, c->engine, dnnl_stream_default_flags));
    TRY_DNNL(dnnl_primitive_create(&c->convolve, main_plan(c)));
    TRY_DNNL(dnnl_primitive_create(&c->repack, c->repack_plan));
    onednn_const_layout layouts[SLOT_COUNT] = {
        c->layouts[SLOT_X],
        c->layouts[SLOT_Y],
        c->layouts[SLOT_BIAS],
        c->layouts[SLOT_FILTER],
        packed_layout(c, call),
        scratch_layout(main_plan(c)),
        scratch_layout(c->repack_plan),
    };
    for (int i = 0; i < SLOT_COUNT; i++)
        if (layouts[i])
            TRY_DNNL(dnnl_memory_create(&c->memory[i], layouts[i], c->engine, DNNL_MEMORY_NONE));
    return OK;
}

/* Primitives and memory objects keep their own copies of what they need. */
static void drop_descriptions(convolution *c)
{
    dnnl_primitive_desc_t *plans[] = {&c->repack_plan, &c->backward_plan, &c->forward_plan};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        dnnl_primitive_desc_destroy(*plans[i]);
        *plans[i] = NULL;
    }
    for (size_t i = 0; i < COUNT_OF(c->layouts); i++) {
        dnnl_memory_desc_destroy(c->layouts[i]);
        c->layouts[i] = NULL;
    }
    dnnl_post_ops_destroy(c->post_ops);
    dnnl_primitive_attr_destroy(c->attributes);
    dnnl_primitive_attr_destroy(c->plain_attributes);
    c->post_ops = NULL;
    c->attributes = c->plain_attributes = NULL;
}

static status prepare(convolution *c, size_t *workspace_bytes, const kernel_call *call)
{
    TRY_DNNL(dnnl_engine_create(&c->engine, dnnl_cpu, 0));
    TRY(describe_operands(c, call));
    TRY(make_attributes(c, call));
    TRY(plan_convolution(c, call));
    TRY(plan_repacking(c, workspace_bytes, call));
    /* A call that has no workspace yet is only being measured. */
    return call->workspace ? make_primitives(c, call) : OK;
}

status library_conv_create(void **state, size_t *workspace_bytes, const kernel_call *call)
{
    convolution *c = *state = calloc(1, sizeof *c);
    if (!c)
        return fail_memory();
    status st = prepare(c, workspace_bytes, call);
    drop_descriptions(c);
    return st;
}

void library_conv_destroy(void *state)
{
    convolution *c = state;
    if (!c)
        return;
    for (int i = 0; i < SLOT_COUNT; i++)
        dnnl_memory_destroy(c->memory[i]);
    dnnl_primitive_destroy(c->repack);
    dnnl_primitive_destroy(c->convolve);
    dnnl_stream_destroy(c->stream);
    dnnl_engine_destroy(c->engine);
    free(c);
}

static status repack(const convolution *c, slot to, slot from)
{
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, c->memory[from]},
                                   {DNNL_ARG_TO, c->memory[to]},
                                   {DNNL_ARG_SCRATCHPAD, c->memory[SLOT_REPACK_SCRATCH]}};
    TRY_DNNL(dnnl_primitive_execute(c->repack, c->stream, COUNT_OF(arguments), arguments));
    return OK;
}

static status convolve(const convolution *c, kernel_kind kind)
{
    bool weights = kind == KERNEL_CONV_WEIGHTS;
    dnnl_exec_arg_t arguments[] = {
        {kind == KERNEL_CONV_DATA ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, c->memory[SLOT_X]},
        {kind == KERNEL_CONV ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, c->memory[SLOT_Y]},
        {weights ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, c->memory[SLOT_PACKED]},
        {DNNL_ARG_SCRATCHPAD, c->memory[SLOT_SCRATCH]},
        {weights ? DNNL_ARG_DIFF_BIAS : DNNL_ARG_BIAS, c->memory[SLOT_BIAS]},
    };
    int count = (int)COUNT_OF(arguments) - !c->memory[SLOT_BIAS];
    TRY_DNNL(dnnl_primitive_execute(c->convolve, c->stream, count, arguments));
    return OK;
}

static status point_at_operands(const convolution *c, const kernel_call *call)
{
    conv_operands o = conv_operands_of(call);
    const bool kept = call_is_packed(call);
    void *packed = kept ? call->in[CONV_PACKED].data : call->workspace;
    char *scratch = (char *)call->workspace + (kept ? 0 : c->packed_bytes);
    void *addresses[SLOT_COUNT] = {o.x->data, o.y->data, o.bias->data, o.filter->data,
                                   packed,    scratch,   scratch};
    for (int i = 0; i < SLOT_COUNT; i++)
        if (c->memory[i] && addresses[i])
            TRY_DNNL(dnnl_memory_set_data_handle(c->memory[i], addresses[i]));
    return OK;
}

size_t library_conv_packed_bytes(const void *state)
{
    return ((const convolution *)state)->packed_bytes;
}

status library_conv_pack(const kernel_call *call, void *state)
{
    const convolution *c = state;
    TRY(point_at_operands(c, call));
    TRY(repack(c, SLOT_PACKED, SLOT_FILTER));
    TRY_DNNL(dnnl_stream_wait(c->stream));
    return OK;
}

status library_conv_execute(const kernel_call *call, void *state)
{
    const convolution *c = state;
    TRY(point_at_operands(c, call));
    if (call->kind != KERNEL_CONV_WEIGHTS && !call_is_packed(call))
        TRY(repack(c, SLOT_PACKED, SLOT_FILTER));
    TRY(convolve(c, call->kind));
    if (call->kind == KERNEL_CONV_WEIGHTS)
        TRY(repack(c, SLOT_FILTER, SLOT_PACKED));
    TRY_DNNL(dnnl_stream_wait(c->stream));
    return OK;
}

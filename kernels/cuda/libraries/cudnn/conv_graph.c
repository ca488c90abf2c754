#include "kernels/cuda/libraries/cudnn/conv_graph.h"

/* Values between fused operations, which never reach memory. */
enum { VIRTUAL_PRODUCT = CONV_BIAS + 1, VIRTUAL_SUM };

static const int64_t alignment_bytes = CONV_ALIGNMENT_BYTES;
static const cudnnDataType_t accumulator = CUDNN_DATA_FLOAT;

/* What cuDNN calls the parts of one direction's operation. */
typedef struct {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x, w, y, settings, alpha, beta;
} operation_names;

static const operation_names forward = {
    CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
};
static const operation_names backward_data = {
    CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
};
static const operation_names backward_filter = {
    CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
};

/* `g` owns the part, and *out borrows it. */
static status add_part(descriptor *out, conv_graph *g, cudnnBackendDescriptorType_t type,
                       const attribute *attributes, size_t count)
{
    assert(g->part_count < CONV_GRAPH_MAX_PARTS);
    TRY(descriptor_create(out, type, attributes, count));
    g->parts[g->part_count++] = *out;
    return OK;
}

static status add_tensor(descriptor *out, conv_graph *g, const conv_problem *p, int64_t id,
                         const int64_t nhwc[4])
{
    bool is_virtual = id >= VIRTUAL_PRODUCT;
    cudnnDataType_t type = is_virtual                       ? accumulator
                           : p->precision == PRECISION_BF16 ? CUDNN_DATA_BFLOAT16
                           : p->precision == PRECISION_FP16 ? CUDNN_DATA_HALF
                                                            : CUDNN_DATA_FLOAT;
    /* cuDNN lists axes as N, C, H, W, and learns the layout from the strides. An axis of size 1
     * gets its packed NHWC stride too, or the tensor could be taken for NCHW and transposed. */
    int64_t h = nhwc[AXIS_H], w = nhwc[AXIS_W], c = nhwc[AXIS_C];
    int64_t pitch = id == CONV_Y ? p->y_pitch : c;
    int64_t dims[] = {nhwc[AXIS_N], c, h, w}, strides[] = {h * w * pitch, 1, w * pitch, pitch};
    attribute list[] = {
        {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
        {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, dims},
        {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, strides},
        {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
        {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment_bytes},
        {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual},
    };
    return add_part(out, g, CUDNN_BACKEND_TENSOR_DESCRIPTOR, list, COUNT_OF(list));
}

static status add_convolution(descriptor *out, conv_graph *g, const conv_problem *p, descriptor y)
{
    descriptor x, w, settings;
    TRY(add_tensor(&x, g, p, CONV_X, p->x));
    TRY(add_tensor(&w, g, p, CONV_W, p->w));

    const int64_t spatial_axes = 2;
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    attribute geometry[] = {
        {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &accumulator},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &spatial_axes},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, p->pad},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, p->pad},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, p->stride},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, p->dilation},
    };
    TRY(add_part(&settings, g, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, geometry, COUNT_OF(geometry)));

    const operation_names *names = p->kind == KERNEL_CONV        ? &forward
                                   : p->kind == KERNEL_CONV_DATA ? &backward_data
                                                                 : &backward_filter;
    const float alpha = 1, beta = p->adds ? 1 : 0;
    attribute list[] = {
        attribute_link(names->x, &x),
        attribute_link(names->w, &w),
        attribute_link(names->y, &y),
        attribute_link(names->settings, &settings),
        {names->alpha, CUDNN_TYPE_FLOAT, 1, &alpha},
        {names->beta, CUDNN_TYPE_FLOAT, 1, &beta},
    };
    return add_part(out, g, names->type, list, COUNT_OF(list));
}

/* y = x + bias, or ReLU(x) when there is no bias. */
static status add_pointwise(descriptor *out, conv_graph *g, descriptor x, descriptor bias,
                            descriptor y)
{
    const cudnnPointwiseMode_t mode = bias ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD;
    /* A request only: engines without the note STRICT_NAN_PROP may still turn a NaN into 0. */
    const cudnnNanPropagation_t keep_nan = CUDNN_PROPAGATE_NAN;
    attribute function[] = {
        {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode},
        {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &accumulator},
        {CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, bias ? 0 : 1, &keep_nan},
    };
    descriptor settings;
    TRY(add_part(&settings, g, CUDNN_BACKEND_POINTWISE_DESCRIPTOR, function, COUNT_OF(function)));
    attribute list[] = {
        attribute_link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, &settings),
        attribute_link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, &x),
        attribute_link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, &bias),
        attribute_link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, &y),
    };
    return add_part(out, g, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, list, COUNT_OF(list));
}

status conv_graph_build(conv_graph *g, const conv_problem *p, bool fused, cudnnHandle_t handle)
{
    *g = (conv_graph){0};
    descriptor operations[3], product, bias, sum, y;
    int count = 0;
    TRY(add_tensor(&product, g, p, fused ? VIRTUAL_PRODUCT : CONV_Y, p->y));
    TRY(add_convolution(&operations[count++], g, p, product));
    if (fused) {
        TRY(add_tensor(&bias, g, p, CONV_BIAS, (int64_t[]){1, 1, 1, p->y[AXIS_C]}));
        TRY(add_tensor(&sum, g, p, p->relu ? VIRTUAL_SUM : CONV_Y, p->y));
        TRY(add_pointwise(&operations[count++], g, product, bias, sum));
        if (p->relu) {
            TRY(add_tensor(&y, g, p, CONV_Y, p->y));
            TRY(add_pointwise(&operations[count++], g, sum, NULL, y));
        }
    }
    attribute list[] = {
        {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, operations},
        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle ? 1 : 0, &handle},
    };
    return descriptor_create(&g->graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, list,
                             COUNT_OF(list));
}

void conv_graph_release(conv_graph *g)
{
    descriptor_destroy(g->graph);
    g->graph = NULL;
    while (g->part_count > 0)
        descriptor_destroy(g->parts[--g->part_count]);
}

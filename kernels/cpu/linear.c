/* Linear layers through oneDNN's row-major matrix product. */
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/onednn.h"
#include "kernels/cpu/packing.h"

#include <string.h>

static status forward(const kernel_call *call, int64_t samples)
{
    int64_t outputs = call->in[1].shape.dims[0], inputs = shape_sample_count(&call->in[1].shape);
    float *y = call->out[0].data;
    bool biased = tensor_present(&call->in[2]);
    for (int64_t n = 0; biased && n < samples; n++)
        memcpy(y + n * outputs, call->in[2].data, (size_t)outputs * sizeof *y);
    TRY_DNNL(dnnl_sgemm('N', 'T', samples, outputs, inputs, 1, call->in[0].data, inputs,
                        call->in[1].data, inputs, biased, y, outputs));
    return OK;
}

static status backward_data(const kernel_call *call, int64_t samples)
{
    int64_t outputs = call->in[1].shape.dims[0], inputs = shape_sample_count(&call->in[1].shape);
    TRY_DNNL(dnnl_sgemm('N', 'N', samples, inputs, outputs, 1, call->in[0].data, outputs,
                        call->in[1].data, inputs, 0, call->out[0].data, inputs));
    return OK;
}

static status backward_weights(const kernel_call *call, int64_t samples)
{
    int64_t outputs = call->out[0].shape.dims[0], inputs = shape_sample_count(&call->out[0].shape);
    const float *dy = call->in[0].data;
    TRY_DNNL(dnnl_sgemm('T', 'N', outputs, inputs, samples, 1, dy, outputs, call->in[1].data,
                        inputs, call->params.conv.adds, call->out[0].data, inputs));
    float *dbias = call->out[1].data;
    for (int64_t first = 0; dbias && first < outputs; first += TILE) {
        float sums[TILE] = {0};
        int64_t count = min_i64(TILE, outputs - first);
        for (int64_t n = 0; n < samples; n++)
            for (int64_t o = 0; o < count; o++)
                sums[o] += dy[n * outputs + first + o];
        for (int64_t o = 0; o < count; o++)
            dbias[first + o] = call->params.conv.adds ? dbias[first + o] + sums[o] : sums[o];
    }
    return OK;
}

static void prepare_threads(const kernel_call *call)
{
    /* Smaller layers have small buffers, and are too quick to spare the time. */
    const int64_t least_weights = 1 << 16;
    const tensor *weights = call->kind == KERNEL_LINEAR_WEIGHTS ? &call->out[0] : &call->in[1];
    if (shape_count(&weights->shape) < least_weights)
        return;
#pragma omp parallel default(none)
    packing_prepare();
}

status cpu_linear_execute(const kernel_call *call, void *state)
{
    (void)state;
    prepare_threads(call);
    int64_t samples = call->in[0].shape.dims[0];
    if (call->kind == KERNEL_LINEAR)
        return forward(call, samples);
    if (call->kind == KERNEL_LINEAR_DATA)
        return backward_data(call, samples);
    return backward_weights(call, samples);
}

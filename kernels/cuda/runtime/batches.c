#include "kernels/cuda/runtime/batches.h"

#include "kernels/slices.h"

static bool overlap(const tensor *a, const tensor *b)
{
    uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return tensor_present(a) && tensor_present(b) && first < second + tensor_span_bytes(b) &&
           second < first + tensor_span_bytes(a);
}

static bool disturbs(const kernel_call *writer, const kernel_call *other)
{
    /* Accumulates may share an overflow flag, since all store the same value in it. */
    int outputs = writer->kind == KERNEL_ACCUMULATE ? 1 : CALL_MAX_OUTPUTS;
    bool any = false;
    for (const tensor *written = writer->out; written < writer->out + outputs; written++) {
        for (int k = 0; k < CALL_MAX_INPUTS; k++)
            any |= overlap(written, &other->in[k]);
        for (int k = 0; k < CALL_MAX_OUTPUTS; k++)
            any |= overlap(written, &other->out[k]);
    }
    return any;
}

static bool joins(const kernel_call *first, const kernel_call *next)
{
    bool fits = next->kind == first->kind && next->out[0].shape.type == first->out[0].shape.type;
    for (const kernel_call *call = first; fits && call < next; call++)
        fits = !disturbs(call, next) && !disturbs(next, call);
    return fits;
}

call_batch batch_at(const kernel_call *calls, int count)
{
    static const call_batch longest[KERNEL_COUNT] = {
        [KERNEL_ACCUMULATE] = {cuda_accumulate_batch, MOST_ACCUMULATES},
        [KERNEL_COPY_CHANNELS] = {cuda_copy_batch, MOST_COPIES},
        [KERNEL_NORM_RUNNING] = {cuda_norm_running_batch, MOST_RUNNING_NORMS},
    };
    call_batch batch = {longest[calls->kind].launch, 1};
    while (batch.count < min_i64(count, longest[calls->kind].count) &&
           joins(calls, calls + batch.count))
        batch.count++;
    return batch;
}

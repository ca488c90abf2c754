/* Activations, and the masks that stand for a ReLU's output. */
#include "kernels/cpu/wide/wide.h"
#include "kernels/slices.h"

enum { BYTE_BITS = 8, WORD_BITS = 32 };

static const uint32_t bit_values[WORD_BITS] = {
#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
    FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
    FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

static bool has_mask(const kernel_call *call)
{
    return call->kind == KERNEL_RELU_MASK ||
           (call->kind == KERNEL_ACTIVATION_BACKWARD && call->in[1].shape.type == DTYPE_U8);
}

/* Whether no operand has a gap between pixels, so that all can be seen as one long pixel. */
static bool is_flat(const kernel_call *call)
{
    return call_is_dense(call) &&
           (!has_mask(call) || call->in[0].shape.dims[AXIS_C] % BYTE_BITS == 0);
}

/* One thread's work: `count` channels from `channel` on, in each of some pixels. */
typedef struct {
    int64_t first_pixel, end_pixel, channel, count;
} share;

/* Threads divide pixels, or else elements in whole bytes of a mask. */
static void run_in_shares(range_function function, const kernel_call *call)
{
    const tensor_shape *shape = &call->in[0].shape;
    int64_t item = is_flat(call) ? BYTE_BITS : shape->dims[AXIS_C];
    cpu_parallel(function, call, ceil_div(shape_count(shape), item), item);
}

static share share_of(const kernel_call *call, work_range range)
{
    const tensor_shape *shape = &call->in[0].shape;
    if (!is_flat(call))
        return (share){range.begin, range.end, 0, shape->dims[AXIS_C]};
    int64_t begin = range.begin * BYTE_BITS;
    return (share){0, 1, begin, min_i64(range.end * BYTE_BITS, shape_count(shape)) - begin};
}

PORTABLE uint8_t *mask_at(const tensor *mask, int64_t pixel, int64_t channel)
{
    return (uint8_t *)mask->data + pixel * tensor_pitch(mask) + channel / BYTE_BITS;
}

static void forward(const kernel_call *call, work_range range)
{
    const activation_loops *loops = CHOOSE_WIDE(activation);
    share s = share_of(call, range);
    for (int64_t pixel = s.first_pixel; pixel < s.end_pixel; pixel++)
        loops->forward(cpu_pixel(&call->out[0], pixel) + s.channel,
                       cpu_pixel(&call->in[0], pixel) + s.channel, s.count,
                       call->params.activation);
}

static void backward(const kernel_call *call, work_range range)
{
    const activation_loops *loops = CHOOSE_WIDE(activation);
    share s = share_of(call, range);
    for (int64_t pixel = s.first_pixel; pixel < s.end_pixel; pixel++)
        loops->backward(
            cpu_pixel(&call->out[0], pixel) + s.channel, cpu_pixel(&call->in[0], pixel) + s.channel,
            cpu_pixel(&call->in[1], pixel) + s.channel, s.count, call->params.activation);
}

/* Both take up to a word's bits. With a constant `width` they are a few vector instructions. */
PORTABLE void write_bits(uint8_t *mask, const float *y, int width)
{
    uint32_t word = 0;
#pragma omp simd reduction(| : word)
    for (int k = 0; k < width; k++)
        word |= bit_values[k] & (y[k] <= 0 ? 0 : UINT32_MAX);
    for (int k = 0; k < width; k += BYTE_BITS)
        mask[k / BYTE_BITS] = (uint8_t)(word >> k);
}

PORTABLE void apply_bits(float *dx, const float *dy, const uint8_t *mask, int width)
{
    uint32_t word = 0;
    for (int k = 0; k < width; k += BYTE_BITS)
        word |= (uint32_t)mask[k / BYTE_BITS] << k;
    INDEPENDENT
    for (int k = 0; k < width; k++) {
        float g = dy[k];
        dx[k] = word & bit_values[k] ? g : 0;
    }
}

VECTORIZED static void make_mask(const kernel_call *call, work_range range)
{
    share s = share_of(call, range);
    for (int64_t pixel = s.first_pixel; pixel < s.end_pixel; pixel++) {
        const float *y = cpu_pixel(&call->in[0], pixel) + s.channel;
        uint8_t *mask = mask_at(&call->out[0], pixel, s.channel);
        int64_t c = 0;
        for (; c + WORD_BITS <= s.count; c += WORD_BITS)
            write_bits(mask + c / BYTE_BITS, y + c, WORD_BITS);
        for (; c + BYTE_BITS <= s.count; c += BYTE_BITS)
            write_bits(mask + c / BYTE_BITS, y + c, BYTE_BITS);
        if (c < s.count)
            write_bits(mask + c / BYTE_BITS, y + c, (int)(s.count - c));
    }
}

VECTORIZED static void masked_backward(const kernel_call *call, work_range range)
{
    share s = share_of(call, range);
    for (int64_t pixel = s.first_pixel; pixel < s.end_pixel; pixel++) {
        const float *dy = cpu_pixel(&call->in[0], pixel) + s.channel;
        const uint8_t *mask = mask_at(&call->in[1], pixel, s.channel);
        float *dx = cpu_pixel(&call->out[0], pixel) + s.channel;
        int64_t c = 0;
        for (; c + WORD_BITS <= s.count; c += WORD_BITS)
            apply_bits(dx + c, dy + c, mask + c / BYTE_BITS, WORD_BITS);
        for (; c + BYTE_BITS <= s.count; c += BYTE_BITS)
            apply_bits(dx + c, dy + c, mask + c / BYTE_BITS, BYTE_BITS);
        if (c < s.count)
            apply_bits(dx + c, dy + c, mask + c / BYTE_BITS, (int)(s.count - c));
    }
}

void cpu_activation(const kernel_call *call)
{
    run_in_shares(forward, call);
}

void cpu_activation_backward(const kernel_call *call)
{
    run_in_shares(has_mask(call) ? masked_backward : backward, call);
}

void cpu_relu_mask(const kernel_call *call)
{
    run_in_shares(make_mask, call);
}

/* Gradient sums and the optimizer, over the flat parameters. */
#include "kernels/cpu/cpu.h"
#include "kernels/math/fixed.h"
#include "kernels/math/step.h"

VECTORIZED static void add_floats(const kernel_call *call, work_range range)
{
    const float *values = call->in[0].data;
    float *sums = call->out[0].data;
    INDEPENDENT
    for (int64_t i = range.begin; i < range.end; i++)
        sums[i] += values[i];
}

VECTORIZED static void add_rounded(const kernel_call *call, work_range range)
{
    const float *values = call->in[0].data, limit = call->params.accumulate_limit;
    int64_t *sums = call->out[0].data;
    int32_t overflow = 0;
#pragma omp simd reduction(| : overflow)
    for (int64_t i = range.begin; i < range.end; i++) {
        float v = values[i];
        bool fits = fabsf(v) <= limit;
        overflow |= !fits;
        sums[i] += fixed_from_float(fits ? v : 0);
    }
    if (overflow)
        __atomic_store_n((int64_t *)call->out[1].data, (int64_t)FIXED_ONE, __ATOMIC_RELAXED);
}

VECTORIZED static void add_fixed(const kernel_call *call, work_range range)
{
    const int64_t *values = call->in[0].data;
    int64_t *sums = call->out[0].data;
    INDEPENDENT
    for (int64_t i = range.begin; i < range.end; i++)
        sums[i] += values[i];
}

void cpu_accumulate(const kernel_call *call)
{
    const tensor_shape *sums = &call->out[0].shape;
    cpu_parallel(sums->type == DTYPE_FIXED64 ? add_rounded : add_floats, call, shape_count(sums),
                 1);
}

void cpu_merge(const kernel_call *call)
{
    const tensor_shape *sums = &call->out[0].shape;
    cpu_parallel(sums->type == DTYPE_FIXED64 ? add_fixed : add_floats, call, shape_count(sums), 1);
}

/* fixed_to_double's result, for which AVX2 has no instruction. Each half of the integer is put into
 * the low bits of a large constant, and only their last sum rounds. */
PORTABLE double fixed_by_halves(int64_t value)
{
    uint64_t halves[] = {(((uint64_t)value >> 32) ^ 0x80000000) | double_bits(0x1p52),
                         ((uint64_t)value & 0xffffffff) | double_bits(0x1p20)};
    double high, low;
    memcpy(&high, &halves[0], sizeof high);
    memcpy(&low, &halves[1], sizeof low);
    return (high - (0x1p52 + 0x1p31 + 0x1p20)) + low;
}

/* out = sums[start ...] * scale. */
PORTABLE void read_sums(float *out, const tensor *sums, int64_t start, int64_t count, double scale)
{
    if (sums->shape.type == DTYPE_FIXED64) {
        const int64_t *fixed = (const int64_t *)sums->data + start;
        for (int64_t i = 0; i < count; i++)
            out[i] = (float)(fixed_by_halves(fixed[i]) * scale);
    } else {
        const float *floats = (const float *)sums->data + start;
        for (int64_t i = 0; i < count; i++)
            out[i] = floats[i] * (float)scale;
    }
}

size_t cpu_squared_norm_workspace(const kernel_call *call, int threads)
{
    (void)call, (void)threads;
    return sizeof(double[REDUCTION_PARTS]);
}

PORTABLE double square_at(const void *sums, int64_t i, dtype type)
{
    double value = type == DTYPE_F32 ? ((const float *)sums)[i]
                                     : (float)fixed_by_halves(((const int64_t *)sums)[i]);
    return value * value;
}

/* The conversions leave the processor's own prefetching too little lead. */
PORTABLE double sum_squares(const void *sums, int64_t start, int64_t end, dtype type)
{
    enum { SQUARES = 32 /* which stay in registers */, AHEAD_BYTES = 2048, LINE_BYTES = 64 };
    const size_t size_bytes = type == DTYPE_F32 ? sizeof(float) : sizeof(int64_t);
    double squares[SQUARES] = {0}, sum = 0;
    for (; start + SQUARES <= end; start += SQUARES) {
        uintptr_t next = (uintptr_t)sums + (size_t)start * size_bytes + AHEAD_BYTES;
#pragma GCC unroll 4
        for (size_t at = 0; at < SQUARES * size_bytes; at += LINE_BYTES)
            __builtin_prefetch((const void *)(next + at)); /* NOLINT(performance-no-int-to-ptr) */
        INDEPENDENT
        for (int i = 0; i < SQUARES; i++)
            squares[i] += square_at(sums, start + i, type);
    }
    for (int i = 0; i < SQUARES; i++)
        sum += squares[i];
    for (; start < end; start++)
        sum += square_at(sums, start, type);
    return sum;
}

VECTORIZED static void square_parts(const kernel_call *call, work_range range)
{
    enum { BLOCK = 4 * TILE };
    const tensor *sums = &call->in[0];
    int64_t total = shape_count(&sums->shape);
    for (int64_t part = range.begin; part < range.end; part++) {
        double sum = 0;
        int64_t end = part_start(total, REDUCTION_PARTS, part + 1);
        for (int64_t start = part_start(total, REDUCTION_PARTS, part); start < end;
             start += BLOCK) {
            int64_t stop = min_i64(start + BLOCK, end);
            sum += sums->shape.type == DTYPE_FIXED64
                       ? sum_squares(sums->data, start, stop, DTYPE_FIXED64)
                       : sum_squares(sums->data, start, stop, DTYPE_F32);
        }
        ((double *)call->workspace)[part] = sum;
    }
}

void cpu_squared_norm(const kernel_call *call)
{
    cpu_parallel(square_parts, call, REDUCTION_PARTS,
                 shape_count(&call->in[0].shape) / REDUCTION_PARTS);
    double sum = 0;
    for (int part = 0; part < REDUCTION_PARTS; part++)
        sum += ((const double *)call->workspace)[part];
    *(double *)call->out[0].data = sum;
}

PORTABLE void update_tile_by_squares(const kernel_call *call, const float *gradient, int64_t start,
                                     int64_t count, update_factors f)
{
    float *w = (float *)call->out[0].data + start, *squares = (float *)call->out[1].data + start;
    if (!call->out[2].data) {
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            w[i] = update_rmsprop(&squares[i], w[i], gradient[i], &f);
        return;
    }
    float *second = (float *)call->out[2].data + start;
    if (call->params.update.type == OPTIMIZER_ADADELTA) {
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            w[i] = update_adadelta(&squares[i], &second[i], w[i], gradient[i], &f);
        return;
    }
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        w[i] = update_rmsprop_momentum(&squares[i], &second[i], w[i], gradient[i], &f);
}

/* May overwrite `gradient`. */
PORTABLE void update_tile(const kernel_call *call, float *gradient, int64_t start, int64_t count,
                          update_factors f)
{
    float *w = (float *)call->out[0].data + start;
    if (f.sign_decay != 0)
        for (int64_t i = 0; i < count; i++)
            gradient[i] = with_sign_decay(gradient[i], w[i], &f);
    if (optimizer_starts_with_squares(&call->params.update)) {
        update_tile_by_squares(call, gradient, start, count, f);
    } else if (call->out[2].data) {
        float *m = (float *)call->out[1].data + start, *v = (float *)call->out[2].data + start;
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            w[i] = update_adam(&m[i], &v[i], w[i], gradient[i], &f);
    } else if (call->out[1].data) {
        float *history = (float *)call->out[1].data + start;
        bool nesterov = call->params.update.type == OPTIMIZER_NESTEROV;
        for (int64_t i = 0; i < count; i++)
            w[i] = update_momentum(&history[i], w[i], gradient[i], nesterov, &f);
    } else {
        for (int64_t i = 0; i < count; i++)
            w[i] = update_plain(w[i], gradient[i], &f);
    }
}

VECTORIZED static void update_range(const kernel_call *call, work_range range)
{
    const parameter_span *spans = call->in[1].data;
    const step_state *state = call->in[2].data;
    for (size_t s = 0; s < shape_bytes(&call->in[1].shape) / sizeof *spans; s++) {
        int64_t start = max_i64(range.begin, spans[s].offset);
        int64_t end = min_i64(range.end, spans[s].offset + spans[s].count);
        if (start >= end)
            continue;
        update_factors f = optimizer_factors(&call->params.update, state->rate * spans[s].lr_mult,
                                             spans[s].decay_mult, state->scaling.updates);
        for (; start < end; start += TILE) {
            float gradient[TILE];
            int64_t count = min_i64(TILE, end - start);
            read_sums(gradient, &call->in[0], start, count, state->gradient_scale);
            update_tile(call, gradient, start, count, f);
        }
    }
}

void cpu_update(const kernel_call *call)
{
    if (step_applies(call->in[2].data))
        cpu_parallel(update_range, call, shape_count(&call->out[0].shape), 1);
}

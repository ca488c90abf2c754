#include "engine/selftest/trial.h"

#include "base/rng.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static bool is_wanted(const bench *b, case_size size)
{
    if (size == CASE_HUGE)
        return b->large;
    if (b->quick || size != CASE_LARGE)
        return !b->quick || size == CASE_QUICK;
    bool last = b->device->precisions < precision_bit(b->precision + 1);
    return b->precision == PRECISION_FP32 || (last && dtype_is_narrow(b->storage));
}

bool trial_begin(trial *t, bench *b, case_size size)
{
    bench_clear(b);
    *t = (trial){.bench = b,
                 .call.kind = b->kind,
                 .pass = bench_take(b, sizeof *t->pass),
                 .where.replay = size == CASE_QUICK};
    *t->pass = (pass_header){.valid = 1};
    t->call.pass = t->pass;
    return is_wanted(b, size);
}

void trial_note(trial *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->note, sizeof t->note, format, arguments);
    va_end(arguments);
}

tensor_shape trial_image(const trial *t, extent size)
{
    return shape_image(t->bench->storage, size.n, size.h, size.w, size.c);
}

double trial_draw(trial *t, double low, double high)
{
    t->bench->key = rng_derive(t->bench->key, 0);
    return low + (high - low) * (double)(t->bench->key >> 11) * 0x1p-53;
}

void trial_fill(trial *t, const tensor *values, double low, double high)
{
    for (int64_t i = 0, count = shape_count(&values->shape); i < count; i++)
        element_set(values, i, trial_draw(t, low, high));
}

static tensor take_tensor(const trial *t, tensor_shape shape)
{
    return (tensor){.data = bench_take(t->bench, shape_bytes(&shape)), .shape = shape};
}

const tensor *trial_input(trial *t, int index, tensor_shape shape, double low, double high)
{
    t->call.in[index] = take_tensor(t, shape);
    trial_fill(t, &t->call.in[index], low, high);
    if (index == 0 && shape.rank == 4)
        t->pass->valid = shape.dims[AXIS_N];
    return &t->call.in[index];
}

const tensor *trial_output(trial *t, int index, tensor_shape shape, tolerance allowed)
{
    t->call.out[index] = take_tensor(t, shape);
    memset(t->call.out[index].data, POISON, shape_bytes(&shape));
    t->tolerances[index] = allowed;
    return &t->call.out[index];
}

void *trial_struct(trial *t, tensor *operand, const void *contents, size_t size_bytes)
{
    *operand = take_tensor(t, shape_vector(DTYPE_U8, (int64_t)size_bytes));
    return memcpy(operand->data, contents, size_bytes);
}

void trial_plant(const tensor *values, const double *specials, int count)
{
    int64_t last = shape_count(&values->shape) - 1;
    for (int i = 0; i < count; i++)
        element_set(values, last - last * i / count, specials[i]);
}

void trial_misalign(trial *t, int slot)
{
    t->where.offsets[slot] = 32;
}

void trial_slice(trial *t, int slot, margins around)
{
    tensor *slice = (tensor *)call_slot(&t->call, slot), dense = *slice;
    size_t element_bytes = dtype_bytes(dense.shape.type);
    slice->pitch = around.before + dense.shape.dims[AXIS_C] + around.after;
    slice->data = bench_take(t->bench, tensor_span_bytes(slice));
    memset(slice->data, POISON, tensor_span_bytes(slice));
    for (int64_t i = 0, count = shape_count(&dense.shape); i < count; i++)
        element_set(slice, i, element_get(&dense, i));
    t->where.offsets[slot] = (size_t)around.before * element_bytes;
    t->where.in_place &= slot != 0 && slot != SLOT_OUT;
}

void trial_slice_all(trial *t, margins around)
{
    if (!around.before && !around.after)
        return;
    operand_set allowed = kernel_slices(t->call.kind);
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        const tensor *operand = call_slot(&t->call, slot);
        if ((allowed.in | allowed.out << SLOT_OUT) >> slot & 1 && tensor_present(operand) &&
            operand->shape.type != DTYPE_U8) {
            trial_slice(t, slot, around);
            around.after += 8;
        }
    }
}

/* The reference writes doubles for outputs with a tolerance, so that it adds no error itself. */
static kernel_call reference_call(const trial *t)
{
    kernel_call call = t->call;
    for (int i = 0; i < CALL_MAX_OUTPUTS; i++) {
        const tensor *start = &t->call.out[i];
        if (!tensor_present(start))
            continue;
        tensor_shape shape = start->shape;
        shape.type = t->tolerances[i].limit > 0 ? DTYPE_F64 : shape.type;
        call.out[i] = take_tensor(t, shape);
        if (shape.type == start->shape.type && !start->pitch)
            memcpy(call.out[i].data, start->data, shape_bytes(&shape));
        else
            for (int64_t j = 0, count = shape_count(&shape); j < count; j++)
                element_set(&call.out[i], j, element_get(start, j));
    }
    return call;
}

static status judge(const trial *t)
{
    bench *b = t->bench;
    void *after[SLOT_COUNT];
    TRY(bench_run_device(after, b, &t->call, &t->where));
    kernel_call wanted = reference_call(t);
    TRY(bench_run_reference(b, wanted));
    for (int i = t->where.in_place; i < CALL_MAX_INPUTS; i++) {
        const tensor *in = &t->call.in[i];
        if (after[i] && memcmp(after[i], in->data, tensor_span_bytes(in)) != 0)
            return fail(ERR_RUNTIME, "it changed in[%d]", i);
    }
    if (b->kind == KERNEL_BEGIN_UPDATE)
        return compare_step_states(b->cell, after[SLOT_OUT], wanted.out[0].data, LIMIT_DOUBLE);
    for (int i = 0; i < CALL_MAX_OUTPUTS; i++) {
        tensor got = t->call.out[i];
        got.data = after[SLOT_OUT + i];
        if (got.data && compare_tensors(b->cell, &got, &wanted.out[i], t->tolerances[i]) != OK)
            return fail(ERR_RUNTIME, "out[%d] %s", i, status_message());
    }
    return OK;
}

/* As in "in[0] bf16 2x9x7x3, ". */
static void describe_operand(FILE *out, const trial *t, int slot)
{
    static const char *const types[] = {
        [DTYPE_F32] = "f32",         [DTYPE_F64] = "f64",   [DTYPE_U8] = "u8",  [DTYPE_I32] = "i32",
        [DTYPE_FIXED64] = "fixed64", [DTYPE_BF16] = "bf16", [DTYPE_F16] = "f16"};
    const tensor *operand = call_slot(&t->call, slot);
    const tensor_shape *shape = &operand->shape;
    if (shape->rank == 0)
        return;
    fprintf(out, "%s[%d] %s ", slot < SLOT_OUT ? "in" : "out", slot % SLOT_OUT, types[shape->type]);
    for (int i = 0; i < shape->rank; i++)
        fprintf(out, "%s%" PRId64, i ? "x" : "", shape->dims[i]);
    if (operand->pitch)
        fprintf(out, " with pitch %" PRId64, operand->pitch);
    if (t->where.offsets[slot])
        fprintf(out, " at +%zu", t->where.offsets[slot]);
    fputs(", ", out);
}

void trial_conclude(const trial *t, status st)
{
    outcome *cell = t->bench->cell;
    cell->cases++;
    if (st == OK)
        return;
    char operands[DETAIL_BYTES] = "";
    FILE *out = fmemopen(operands, sizeof operands - 1, "w");
    for (int slot = 0; out && slot < SLOT_COUNT; slot++)
        describe_operand(out, t, slot);
    if (out)
        fclose(out);
    outcome_fail(cell, "%s (%svalid %" PRId64 "%s%s%s)", status_message(), operands, t->pass->valid,
                 t->where.in_place ? ", in place" : "", t->note[0] ? ", " : "", t->note);
}

void trial_run(trial *t)
{
    trial_conclude(t, judge(t));
}

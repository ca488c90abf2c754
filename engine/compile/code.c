#include "engine/compile/code.h"

#include "base/array.h"

void code_release(code *c)
{
    free(c->values);
    free(c->instructions);
    *c = (code){0};
}

static value_id append_value(code *c, code_value value)
{
    code_value *grown = array_grow(c->values, c->value_count, sizeof *grown);
    if (!grown) {
        c->failure = fail_memory();
        return 0;
    }
    c->values = grown;
    value.whole = value.whole ? value.whole : c->value_count;
    value.node = c->origin.node;
    c->values[c->value_count] = value;
    return c->value_count++;
}

value_id code_view(code *c, tensor_shape shape, space where, size_t offset)
{
    if (c->value_count == 0)
        append_value(c, (code_value){0});
    if (shape.rank == 0 || c->failure != OK)
        return 0;
    return append_value(c, (code_value){.shape = shape, .space = where, .offset = offset});
}

value_id code_scratch(code *c, tensor_shape shape)
{
    return code_view(c, shape, SPACE_SCRATCH, 0);
}

value_id code_slice(code *c, value_id of, int64_t first, int64_t count)
{
    if (c->failure != OK)
        return 0;
    code_value slice = c->values[of];
    assert(first + count <= slice.shape.dims[AXIS_C]);
    if (count == slice.shape.dims[AXIS_C])
        return of;
    slice.pitch = slice.pitch ? slice.pitch : slice.shape.dims[AXIS_C];
    slice.channel += first;
    slice.shape.dims[AXIS_C] = count;
    return append_value(c, slice);
}

value_id code_reshape(code *c, value_id of, tensor_shape shape)
{
    if (c->failure != OK)
        return 0;
    code_value view = c->values[of];
    assert(!view.pitch && shape_bytes(&shape) == shape_bytes(&view.shape));
    if (shape_equal(&shape, &view.shape))
        return of;
    if (shape_equal(&shape, &c->values[view.whole].shape))
        return view.whole;
    view.shape = shape;
    return append_value(c, view);
}

value_id code_same_part(code *c, value_id part, value_id whole)
{
    if (c->failure != OK || part == code_whole(c, part))
        return whole;
    code_value view = c->values[part];
    view.whole = whole;
    return append_value(c, view);
}

bool code_alias(code *c, value_id id, value_id onto)
{
    const code_value target = c->values[onto];
    bool movable = code_whole(c, id) == id;
    for (value_id view = 1; target.pitch && view < c->value_count; view++)
        movable &= view == id || code_whole(c, view) != id;
    if (!movable)
        return false;
    c->values[id].channel = target.channel;
    c->values[id].pitch = target.pitch;
    for (code_value *v = c->values; v < c->values + c->value_count; v++)
        v->whole = v->whole == id ? target.whole : v->whole;
    return true;
}

/* The dense image that a slice is a part of; any other value itself. */
static value_id surroundings(code *c, value_id id)
{
    if (!code_is_slice(c, id))
        return id;
    tensor_shape shape = c->values[id].shape;
    shape.dims[AXIS_C] = c->values[id].pitch;
    return code_reshape(c, code_whole(c, id), shape);
}

void code_append(code *c, const instruction *ins)
{
    instruction *grown = array_grow(c->instructions, c->count, sizeof *grown);
    if (!grown) {
        c->failure = fail_memory();
        return;
    }
    c->instructions = grown;
    c->instructions[c->count++] = *ins;
    c->origin = ins->origin;
}

void code_emit(code *c, kernel_kind kind, kernel_params params, operand_ids ids)
{
    code_append(c, &(instruction){.kind = kind, .params = params, .ids = ids, .origin = c->origin});
}

void code_fill(code *c, value_id target, double value)
{
    code_emit(c, KERNEL_FILL, (kernel_params){.fill_value = value}, (operand_ids){.out = {target}});
}

instruction code_make_copy(code *c, value_id to, value_id from, code_origin origin)
{
    const code_value *target = &c->values[to], *source = &c->values[from];
    copy_params range = {source->channel, target->channel, source->shape.dims[AXIS_C]};
    value_id x = surroundings(c, from), y = surroundings(c, to);
    return (instruction){.kind = KERNEL_COPY_CHANNELS,
                         .params.copy = range,
                         .ids = {.in = {x}, .out = {y}},
                         .origin = origin};
}

void code_copy(code *c, value_id to, value_id from)
{
    if (c->failure != OK || (code_whole(c, to) == code_whole(c, from) &&
                             c->values[to].channel == c->values[from].channel))
        return;
    instruction copy = code_make_copy(c, to, from, c->origin);
    code_append(c, &copy);
}

instruction *code_take(int *count, code *c)
{
    instruction *taken = c->instructions;
    *count = c->count;
    c->instructions = NULL;
    c->count = 0;
    return taken;
}

size_t code_scratch_bytes(const code *c, value_id id)
{
    const code_value *v = &c->values[id];
    bool owns = v->space == SPACE_SCRATCH && v->whole == id;
    return owns ? align_up(shape_bytes(&v->shape), DEVICE_ALIGNMENT) : 0;
}

static tensor bind_value(const code *c, value_id id, char *const bases[SPACE_COUNT])
{
    const code_value *v = &c->values[id], *whole = &c->values[v->whole];
    size_t inset = (size_t)v->channel * dtype_bytes(v->shape.type);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it shows the alignment, and is never read. */
    void *data = id && bases ? bases[v->space] + whole->offset + inset : (void *)inset;
    return (tensor){data, v->shape, v->pitch};
}

static kernel_call bind(const code *c, const instruction *ins, char *const bases[SPACE_COUNT])
{
    kernel_call call = {.kind = ins->kind, .params = ins->params};
    for (int i = 0; i < CALL_MAX_INPUTS; i++)
        call.in[i] = bind_value(c, ins->ids.in[i], bases);
    for (int i = 0; i < CALL_MAX_OUTPUTS; i++)
        call.out[i] = bind_value(c, ins->ids.out[i], bases);
    call.workspace = bind_value(c, ins->workspace, bases).data;
    return call;
}

kernel_call code_bind(const code *c, int index, char *const bases[SPACE_COUNT])
{
    return bind(c, &c->instructions[index], bases);
}

kernel_call code_describe(const code *c, const instruction *ins)
{
    return bind(c, ins, NULL);
}

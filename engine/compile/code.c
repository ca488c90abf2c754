#include "engine/compile/code.h"

#include "base/array.h"
#include "engine/compile/planner.h"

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

void code_emit(code *c, kernel_kind kind, kernel_params params, operand_ids ids)
{
    instruction *grown = array_grow(c->instructions, c->count, sizeof *grown);
    if (!grown) {
        c->failure = fail_memory();
        return;
    }
    c->instructions = grown;
    c->instructions[c->count++] = (instruction){.kind = kind, .params = params, .ids = ids};
}

static tensor bind_value(const code *c, value_id id, char *const bases[SPACE_COUNT])
{
    const code_value *v = &c->values[id];
    return (tensor){.data = id && bases ? bases[v->space] + v->offset : NULL, .shape = v->shape};
}

kernel_call code_bind(const code *c, int index, char *const bases[SPACE_COUNT])
{
    const instruction *ins = &c->instructions[index];
    kernel_call call = {.kind = ins->kind, .params = ins->params};
    for (int i = 0; i < CALL_MAX_INPUTS; i++)
        call.in[i] = bind_value(c, ins->ids.in[i], bases);
    for (int i = 0; i < CALL_MAX_OUTPUTS; i++)
        call.out[i] = bind_value(c, ins->ids.out[i], bases);
    call.workspace = bind_value(c, ins->workspace, bases).data;
    return call;
}

static void use(lifetime *lives, const code *c, value_id id, int time)
{
    const code_value *v = &c->values[id];
    if (!id || v->space != SPACE_SCRATCH)
        return;
    if (lives[id].size_bytes == 0)
        lives[id] = (lifetime){align_up(shape_bytes(&v->shape), DEVICE_ALIGNMENT), time, time, 0};
    lives[id].last = v->result ? c->count : time;
}

static void find_lifetimes(lifetime *lives, const code *c)
{
    for (int time = 0; time < c->count; time++) {
        const instruction *ins = &c->instructions[time];
        for (int i = 0; i < CALL_MAX_INPUTS; i++)
            use(lives, c, ins->ids.in[i], time);
        for (int i = 0; i < CALL_MAX_OUTPUTS; i++)
            use(lives, c, ins->ids.out[i], time);
        use(lives, c, ins->workspace, time);
    }
}

/* An output takes over the buffer of an input that dies in the same instruction. `owners` gives
 * the value whose lifetime stands for each value's buffer. */
static void share_in_place(lifetime *lives, value_id *owners, const code *c)
{
    for (value_id id = 0; id < c->value_count; id++)
        owners[id] = id;
    for (int time = 0; time < c->count; time++) {
        const instruction *ins = &c->instructions[time];
        value_id from = owners[ins->ids.in[0]], to = ins->ids.out[0];
        if (!kernel_works_in_place(ins->kind) || lives[to].size_bytes == 0 ||
            lives[to].size_bytes != lives[from].size_bytes || lives[from].last != time)
            continue;
        lives[from].last = lives[to].last;
        lives[to].size_bytes = 0;
        owners[to] = from;
    }
}

static status add_workspaces(code *c, backend *be, int threads)
{
    for (int i = 0; i < c->count && c->failure == OK; i++) {
        kernel_call call = code_bind(c, i, NULL);
        size_t size_bytes;
        TRY(be->workspace_bytes(&size_bytes, be, &call, threads));
        if (size_bytes > 0)
            c->instructions[i].workspace =
                code_scratch(c, shape_vector(DTYPE_U8, (int64_t)size_bytes));
    }
    return c->failure;
}

status code_place(code *c, backend *be, int threads)
{
    TRY(add_workspaces(c, be, threads));
    if (c->count == 0)
        return OK;
    lifetime *lives = calloc((size_t)c->value_count, sizeof *lives);
    value_id *owners = calloc((size_t)c->value_count, sizeof *owners);
    status st = lives && owners ? OK : fail_memory();
    if (st == OK) {
        find_lifetimes(lives, c);
        share_in_place(lives, owners, c);
        st = planner_pack(&c->scratch_bytes, lives, c->value_count);
    }
    for (value_id id = 1; st == OK && id < c->value_count; id++)
        if (c->values[id].space == SPACE_SCRATCH)
            c->values[id].offset = lives[owners[id]].offset;
    free(owners);
    free(lives);
    return st;
}

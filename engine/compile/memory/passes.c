#include "engine/compile/memory/passes.h"

#include <stdlib.h>

typedef struct {
    bool gates;  /* it is the y of a ReLU's gradient */
    bool needed; /* the backward pass reads some of it for another reason */
    value_id mask;
} relu_output;

static void find_relu_outputs(relu_output *outputs, const code *c)
{
    for (const instruction *ins = c->instructions; ins < c->instructions + c->count; ins++)
        for (int k = 0; ins->origin.backward && k < CALL_MAX_INPUTS; k++) {
            if (k == 1 && instruction_is_relu_gradient(ins))
                outputs[ins->ids.in[k]].gates = true;
            else
                outputs[code_whole(c, ins->ids.in[k])].needed = true;
        }
}

/* What an instruction makes. A copy names its whole image, and may make a ReLU's output in that. */
static value_id made_by(const code *c, const instruction *ins, const relu_output *outputs,
                        int output_count)
{
    const copy_params *p = &ins->params.copy;
    for (value_id id = 1; ins->kind == KERNEL_COPY_CHANNELS && id < output_count; id++) {
        const code_value *v = &c->values[id];
        if (outputs[id].gates && v->whole == code_whole(c, ins->ids.out[0]) &&
            v->pitch == c->values[ins->ids.out[0]].shape.dims[AXIS_C] && v->channel == p->to &&
            v->shape.dims[AXIS_C] == p->count)
            return id;
    }
    return ins->ids.out[0];
}

status code_mask_relus(code *c)
{
    relu_output *outputs = calloc((size_t)c->value_count, sizeof *outputs);
    if (!outputs)
        return fail_memory();
    find_relu_outputs(outputs, c);
    int count, output_count = c->value_count;
    instruction *old = code_take(&count, c);
    for (instruction *ins = old; ins < old + count && c->failure == OK; ins++) {
        if (instruction_is_relu_gradient(ins) && outputs[ins->ids.in[1]].mask)
            ins->ids.in[1] = outputs[ins->ids.in[1]].mask;
        code_append(c, ins);
        value_id y = made_by(c, ins, outputs, output_count);
        if (!outputs[y].gates || outputs[code_whole(c, y)].needed)
            continue;
        outputs[y].mask = code_scratch(c, shape_mask(c->values[y].shape));
        code_emit(c, KERNEL_RELU_MASK, (kernel_params){0},
                  (operand_ids){.in = {y}, .out = {outputs[y].mask}});
    }
    free(old);
    free(outputs);
    return c->failure;
}

static status runs_as_it_is(bool *out, const code *c, const instruction *ins, backend *be)
{
    *out = true;
    for (int k = 0; k < CALL_MAX_OPERANDS; k++)
        *out &= !code_is_slice(c, ins->ids.all[k]);
    if (*out || !be->takes_slices)
        return OK;
    kernel_call call = code_describe(c, ins);
    return be->takes_slices(out, be, &call);
}

/* `copies` has the dense copy of each slice that has been read. No slice is read in both the
 * forward and the backward pass but by a mask, so sharing them keeps none for long. */
static void append_dense(code *c, const instruction *ins, value_id *copies)
{
    instruction dense = *ins;
    c->origin = ins->origin;
    for (int k = 0; k < CALL_MAX_INPUTS; k++) {
        value_id id = ins->ids.in[k];
        if (code_is_slice(c, id) && !copies[id]) {
            copies[id] = code_scratch(c, c->values[id].shape);
            code_copy(c, copies[id], id);
        }
        dense.ids.in[k] = code_is_slice(c, id) ? copies[id] : id;
    }
    for (int k = 0; k < CALL_MAX_OUTPUTS; k++)
        if (code_is_slice(c, ins->ids.out[k]))
            dense.ids.out[k] = code_scratch(c, c->values[ins->ids.out[k]].shape);
    code_append(c, &dense);
    for (int k = 0; k < CALL_MAX_OUTPUTS; k++)
        code_copy(c, ins->ids.out[k], dense.ids.out[k]);
}

status code_copy_slices(code *c, backend *be)
{
    value_id *copies = calloc((size_t)c->value_count, sizeof *copies);
    if (!copies)
        return fail_memory();
    int count;
    instruction *old = code_take(&count, c);
    status st = OK;
    for (int i = 0; i < count && st == OK; i++) {
        bool runs;
        st = runs_as_it_is(&runs, c, &old[i], be);
        if (runs)
            code_append(c, &old[i]);
        else
            append_dense(c, &old[i], copies);
    }
    free(old);
    free(copies);
    return st == OK ? c->failure : st;
}

status code_add_workspaces(code *c, backend *be, int threads)
{
    for (instruction *ins = c->instructions; ins < c->instructions + c->count; ins++) {
        kernel_call call = code_describe(c, ins);
        size_t size_bytes;
        TRY(be->workspace_bytes(&size_bytes, be, &call, threads));
        if (size_bytes == 0)
            continue;
        c->origin = ins->origin;
        ins->workspace = code_scratch(c, shape_vector(DTYPE_U8, (int64_t)size_bytes));
        TRY(c->failure);
        c->values[ins->workspace].transient = true;
    }
    return OK;
}

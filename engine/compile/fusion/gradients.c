#include "engine/compile/fusion/fusion.h"

#include "engine/compile/fusion/siblings.h"

#include <stdlib.h>

/* Places in KERNEL_CONV_DATA's inputs. */
enum { ADDEND = 2, GATE = 3 };

/* A walk over the old instructions, while the new ones are appended to the code. A rule may change
 * later ones, or drop them. */
typedef struct {
    code *code;
    backend *be;
    instruction *old, *end;
} sweep;

typedef status rule(const sweep *s, instruction *ins);

static void drop(instruction *ins)
{
    *ins = (instruction){.kind = KERNEL_COUNT};
}

static status apply(rule *function, code *c, backend *be)
{
    int count;
    sweep s = {.code = c, .be = be, .old = code_take(&count, c)};
    s.end = s.old + count;
    status st = c->failure;
    for (instruction *ins = s.old; ins < s.end && st == OK; ins++) {
        if (ins->kind != KERNEL_COUNT) {
            c->origin = ins->origin;
            st = function(&s, ins);
        }
        if (ins->kind != KERNEL_COUNT)
            code_append(c, ins);
        st = st == OK ? c->failure : st;
    }
    free(s.old);
    return st;
}

static status is_taken(bool *out, const sweep *s, const instruction *ins)
{
    TRY(s->code->failure);
    kernel_call call = code_describe(s->code, ins);
    return s->be->takes_fusion(out, s->be, &call);
}

static int reads_of(const code *c, const instruction *ins, value_id id)
{
    int count = 0;
    for (int k = 0; k < CALL_MAX_INPUTS; k++)
        count += code_whole(c, ins->ids.in[k]) == code_whole(c, id);
    return count;
}

/* The next instruction to read any of the value's whole, or NULL. */
static instruction *next_reader(const sweep *s, instruction *after, value_id id)
{
    for (instruction *ins = after + 1; id && ins < s->end; ins++)
        if (reads_of(s->code, ins, id))
            return ins;
    return NULL;
}

static instruction *only_reader(const sweep *s, instruction *after, value_id id, kernel_kind kind)
{
    instruction *reader = next_reader(s, after, id);
    return reader && reader->kind == kind && !next_reader(s, reader, id) ? reader : NULL;
}

static status take_addend(const sweep *s, instruction *ins)
{
    if (ins->kind != KERNEL_CONV_DATA)
        return OK;
    value_id dx = ins->ids.out[0];
    instruction *sum = only_reader(s, ins, dx, KERNEL_ADD), fused = *ins;
    if (sum != ins + 1 || sum->origin.node != ins->origin.node)
        return OK;
    fused.ids.in[ADDEND] = sum->ids.in[0];
    bool taken;
    TRY(is_taken(&taken, s, &fused));
    if (taken) {
        fused.ids.out[0] = sum->ids.out[0];
        *ins = fused;
        drop(sum);
    }
    return OK;
}

/* The convolution's x, if its weights' gradient keeps that anyway. */
static value_id kept_input(const code *c, int node)
{
    for (int i = c->count - 1; i >= 0 && c->instructions[i].origin.node == node; i--)
        if (c->instructions[i].kind == KERNEL_CONV_WEIGHTS)
            return c->instructions[i].ids.in[1];
    return 0;
}

/* Whether it is the gradient of a ReLU whose output is to x as its dy is to their gradient. */
static bool gates_by(const code *c, const instruction *ins, value_id x)
{
    const code_value *dy = &c->values[ins->ids.in[0]], *y = &c->values[ins->ids.in[1]];
    return instruction_is_relu_gradient(ins) && y->whole == code_whole(c, x) &&
           y->channel == dy->channel && y->pitch == dy->pitch && shape_equal(&y->shape, &dy->shape);
}

/* A copy takes only dense operands. */
static bool is_copied(const sweep *s, instruction *after, value_id id)
{
    instruction *reader = next_reader(s, after, id);
    while (reader && reader->kind != KERNEL_COPY_CHANNELS)
        reader = next_reader(s, reader, id);
    return reader != NULL;
}

/* What is left of a ReLU's gradient whose dy comes gated: its result is its dy, or a copy. */
static void pass_on(const sweep *s, instruction *relu, const instruction *conv)
{
    code *c = s->code;
    value_id dy = relu->ids.in[0], dx = relu->ids.out[0];
    bool made_there = dy == conv->ids.out[0] && !conv->ids.in[ADDEND] && code_is_slice(c, dx) &&
                      code_alias(c, dy, dx);
    if (made_there || (!(code_is_slice(c, dy) && is_copied(s, relu, dx)) && code_alias(c, dx, dy)))
        drop(relu);
    else
        *relu = code_make_copy(c, dx, dy, relu->origin);
}

static status take_gate(const sweep *s, instruction *ins)
{
    code *c = s->code;
    value_id x = ins->kind == KERNEL_CONV_DATA ? kept_input(c, ins->origin.node) : 0;
    value_id dx = ins->ids.out[0];
    if (!x || code_is_slice(c, x))
        return OK;
    instruction *relus[NODE_MAX_INPUTS], fused = *ins;
    int count = 0;
    for (instruction *next = next_reader(s, ins, dx); next; next = next_reader(s, next, dx)) {
        if (count == COUNT_OF(relus) || !gates_by(c, next, x))
            return OK;
        relus[count++] = next;
    }
    fused.ids.in[GATE] = x;
    bool taken;
    TRY(is_taken(&taken, s, &fused));
    if (!taken || count == 0)
        return OK;
    *ins = fused;
    for (int i = 0; i < count; i++)
        pass_on(s, relus[i], ins);
    return OK;
}

/* Recomputation may make a value of the forward pass twice, so those are never overwritten. */
static bool can_overwrite(const sweep *s, instruction *ins, value_id id)
{
    const code *c = s->code;
    for (int i = 0; i < c->count && !c->instructions[i].origin.backward; i++)
        for (int k = 0; k < CALL_MAX_OUTPUTS; k++)
            if (code_whole(c, c->instructions[i].ids.out[k]) == code_whole(c, id))
                return false;
    return !code_is_slice(c, id) && reads_of(c, ins, id) == 1 && !next_reader(s, ins, id);
}

/* An addend that something else needs is copied, which moves no more than the sum did. So how a
 * gradient rounds does not depend on which values share memory. */
static status place_addend(const sweep *s, instruction *ins)
{
    value_id addend = ins->ids.in[ADDEND], dx = ins->ids.out[0];
    if (ins->kind != KERNEL_CONV_DATA || !addend)
        return OK;
    if (!can_overwrite(s, ins, addend) || !code_alias(s->code, dx, addend))
        code_copy(s->code, dx, addend);
    ins->ids.in[ADDEND] = dx;
    return OK;
}

static bool makes_weights_gradient(const instruction *ins)
{
    return ins->kind == KERNEL_CONV_WEIGHTS || ins->kind == KERNEL_LINEAR_WEIGHTS;
}

static value_id part_of_sums(code *c, value_id sums, value_id channels)
{
    const code_value all = c->values[sums], part = c->values[channels];
    return code_view(c, shape_vector(all.shape.type, part.shape.dims[AXIS_C]), all.space,
                     all.offset + (size_t)part.channel * dtype_bytes(all.shape.type));
}

/* The places in the new code of the ReLUs' gradients that make all of dy between them. Returns how
 * many there are, or 0 if anything else makes any of it. */
static int find_relus(int places[MOST_SIBLINGS], const code *c, value_id dy)
{
    const tensor_shape *whole = &c->values[dy].shape;
    int count = 0;
    int64_t missing = whole->dims[AXIS_C];
    for (int i = c->count - 1; i >= 0 && missing > 0 && count < MOST_SIBLINGS; i--) {
        const instruction *ins = &c->instructions[i];
        const code_value *part = &c->values[ins->ids.out[0]];
        if (part->whole != dy)
            continue;
        bool fits = ins->ids.out[0] == dy || part->pitch == whole->dims[AXIS_C];
        if (!instruction_is_relu_gradient(ins) || ins->ids.out[1] || !fits)
            return 0;
        places[count++] = i;
        missing -= part->shape.dims[AXIS_C];
    }
    return missing == 0 ? count : 0;
}

static status take_bias_sums(const sweep *s, instruction *ins)
{
    code *c = s->code;
    value_id dbias = makes_weights_gradient(ins) ? ins->ids.out[1] : 0;
    instruction *accumulate = only_reader(s, ins, dbias, KERNEL_ACCUMULATE);
    int places[MOST_SIBLINGS], count = accumulate ? find_relus(places, c, ins->ids.in[0]) : 0;
    instruction fused[MOST_SIBLINGS];
    bool taken = count > 0;
    for (int i = 0; i < count && taken; i++) {
        fused[i] = c->instructions[places[i]];
        int64_t channels = c->values[fused[i].ids.out[0]].shape.dims[AXIS_C];
        fused[i].ids.out[1] = code_scratch(c, shape_vector(c->values[dbias].shape.type, channels));
        TRY(is_taken(&taken, s, &fused[i]));
    }
    for (int i = 0; i < count && taken; i++) {
        c->instructions[places[i]] = fused[i];
        c->values[fused[i].ids.out[1]].transient = true;
        instruction part = *accumulate;
        part.ids.in[0] = fused[i].ids.out[1];
        part.ids.out[0] = part_of_sums(c, accumulate->ids.out[0], fused[i].ids.out[0]);
        code_append(c, &part);
    }
    if (taken) {
        ins->ids.out[1] = 0;
        drop(accumulate);
    }
    return OK;
}

static status add_to_sums(const sweep *s, instruction *ins)
{
    if (!makes_weights_gradient(ins))
        return OK;
    code *c = s->code;
    value_id dw = ins->ids.out[0];
    instruction *filter = only_reader(s, ins, dw, KERNEL_ACCUMULATE), fused = *ins;
    instruction *bias = only_reader(s, ins, ins->ids.out[1], KERNEL_ACCUMULATE);
    if (!filter || c->values[filter->ids.out[0]].shape.type != c->values[dw].shape.type)
        return OK;
    const code_value sums = c->values[filter->ids.out[0]];
    fused.params.conv.adds = true;
    fused.ids.out[0] = code_view(c, c->values[dw].shape, sums.space, sums.offset);
    fused.ids.out[1] = bias ? bias->ids.out[0] : 0;
    bool taken;
    TRY(is_taken(&taken, s, &fused));
    if (!taken)
        return OK;
    *ins = fused;
    drop(filter);
    if (bias)
        drop(bias);
    return OK;
}

status code_fuse_gradients(code *c, backend *be)
{
    static rule *const rules[] = {take_addend, take_gate, place_addend, take_bias_sums,
                                  add_to_sums};
    for (size_t i = 0; be->takes_fusion && i < COUNT_OF(rules); i++)
        TRY(apply(rules[i], c, be));
    return OK;
}

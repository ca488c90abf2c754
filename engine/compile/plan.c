#include "engine/compile/plan.h"

#include "engine/compile/fusion/fusion.h"
#include "engine/compile/memory/passes.h"
#include "engine/compile/memory/place.h"
#include "engine/ops/op.h"

#include <stdlib.h>

static value_id bytes_view(code *c, space where, size_t offset, size_t size_bytes)
{
    return code_view(c, shape_vector(DTYPE_U8, (int64_t)size_bytes), where, offset);
}

static value_id clock_view(lowering *l)
{
    return bytes_view(l->code, SPACE_LANE, l->layout->clock_at, sizeof(stream_clock));
}

/* Charges the time since the last reading to `phase`. */
static void emit_clock(lowering *l, clock_phase phase)
{
    code_emit(l->code, KERNEL_CLOCK, (kernel_params){.phase = phase},
              (operand_ids){.out = {clock_view(l)}});
}

static void emit_merge(lowering *l)
{
    const memory_layout *m = l->layout;
    value_id own = lower_sums(l, 0, m->sum_count);
    value_id first =
        code_view(l->code, shape_vector(m->sum_type, m->sum_count), SPACE_FIRST_LANE, m->sums_at);
    code_emit(l->code, KERNEL_MERGE, (kernel_params){0},
              (operand_ids){.in = {own}, .out = {first}});
    code_fill(l->code, own, 0);
}

/* The first `count` weights in 16 bits, or 0 if the precision has no such copy. */
static value_id stored_view(lowering *l, int64_t count)
{
    const graph *g = l->graph;
    if (g->storage == g->compute || count == 0)
        return 0;
    return code_view(l->code, shape_vector(g->storage, count), SPACE_SHARED, l->layout->stored_at);
}

static void emit_convert(code *c, value_id to, value_id from)
{
    if (to)
        code_emit(c, KERNEL_CONVERT, (kernel_params){0}, (operand_ids){.in = {from}, .out = {to}});
}

static void emit_update(lowering *l, const plan_options *options)
{
    const graph *g = l->graph;
    const memory_layout *m = l->layout;
    code *c = l->code;
    value_id gradients = lower_sums(l, 0, m->parameter_end);
    value_id norm = code_scratch(c, shape_vector(DTYPE_F64, 1));
    code_emit(c, KERNEL_SQUARED_NORM, (kernel_params){0},
              (operand_ids){.in = {gradients}, .out = {norm}});

    begin_update_params begin = {.schedule = options->schedule,
                                 .clip_norm = options->rule->clip_norm,
                                 .scales_loss = g->precision == PRECISION_FP16,
                                 .loss_count = g->loss_count};
    for (int i = 0; i < g->loss_count; i++)
        begin.loss_weights[i] = g->losses[i].weight;
    value_id tail = lower_sums(l, m->tail_start, tail_count(g->loss_count));
    code_emit(c, KERNEL_BEGIN_UPDATE, (kernel_params){.begin_update = begin},
              (operand_ids){.in = {norm, tail}, .out = {l->step_state}});

    tensor_shape flat = shape_vector(g->compute, m->parameter_end);
    value_id spans = bytes_view(c, SPACE_SHARED, m->spans_at, m->span_count * sizeof *m->spans);
    operand_ids ids = {.in = {gradients, spans, l->step_state}};
    for (int i = 0; i <= m->optimizer_state_count; i++)
        ids.out[i] = code_view(c, flat, SPACE_SHARED, i == 0 ? 0 : m->optimizer_at[i - 1]);
    ids.out[3] = stored_view(l, m->parameter_end);
    code_emit(c, KERNEL_UPDATE, (kernel_params){.update = *options->rule}, ids);

    for (int i = 0; i < g->node_count; i++)
        if (g->nodes[i].op->after_step)
            g->nodes[i].op->after_step(l, &g->nodes[i]);
    code_fill(c, lower_sums(l, 0, m->sum_count), 0);
}

static void emit_program(lowering *l, program_kind kind, const plan *p)
{
    const plan_options *options = &p->options;
    switch (kind) {
    case PROGRAM_STORE_WEIGHTS:
        emit_convert(l->code, stored_view(l, l->layout->frozen_end),
                     code_view(l->code, shape_vector(l->graph->compute, l->layout->frozen_end),
                               SPACE_SHARED, 0));
        filters_emit_packing(l->code, &p->filters, l->graph, false);
        break;
    case PROGRAM_PASS:
        l->grains = max_i64(options->grains, 1);
        emit_clock(l, PHASE_IDLE);
        lower_forward(l);
        lower_backward(l);
        emit_clock(l, PHASE_COMPUTE);
        break;
    case PROGRAM_MERGE:
        emit_merge(l);
        break;
    case PROGRAM_REQUEST_STOP:
        code_fill(l->code, lower_sums(l, l->layout->tail_start + TAIL_STOP, 1), 1);
        break;
    case PROGRAM_AFTER_MERGE:
        emit_clock(l, PHASE_MERGE);
        break;
    case PROGRAM_UPDATE:
        emit_clock(l, PHASE_COMMUNICATE);
        emit_update(l, options);
        filters_emit_packing(l->code, &p->filters, l->graph, true);
        emit_clock(l, PHASE_COMPUTE);
        break;
    default:
        code_fill(l->code, clock_view(l), 0);
        emit_clock(l, PHASE_IDLE);
    }
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static status place(plan *p, code *c, backend *be)
{
    if (c->failure != OK || c->count == 0)
        return c->failure;
    bool is_pass = c == &p->programs[PROGRAM_PASS], fuses = is_pass && !p->options.unfused;
    if (fuses)
        TRY(code_fuse_gradients(c, be));
    if (!p->options.apart)
        TRY(code_mask_relus(c));
    TRY(code_copy_slices(c, be));
    if (fuses && be->batches)
        TRY(code_gather_accumulates(c, &p->layout, p->options.bucket_bytes));
    if (p->options.keeps_filters && be->packed_bytes)
        TRY(filters_keep(&p->filters, c, &p->layout, be, p->options.threads));
    TRY(code_add_workspaces(c, be, p->options.threads));
    if (is_pass)
        TRY(code_recompute(&p->recomputed_share, c, p->options.recompute));
    if (p->options.apart)
        code_place_apart(c);
    else
        TRY(code_place(c));
    live_bytes live;
    TRY(code_measure(&live, c));
    p->live_bytes = larger(p->live_bytes, live.all);
    p->activation_bytes = larger(p->activation_bytes, live.activations);
    p->scratch_bytes = larger(p->scratch_bytes, c->scratch_bytes);
    return OK;
}

static size_t transient_bytes(const code *c, const instruction *ins)
{
    size_t size_bytes = code_scratch_bytes(c, ins->workspace);
    for (const value_id *id = ins->ids.out; id < ins->ids.out + CALL_MAX_OUTPUTS; id++)
        size_bytes += c->values[*id].transient ? code_scratch_bytes(c, *id) : 0;
    return size_bytes;
}

static status measure_layers(plan *p)
{
    const code *c = &p->programs[p->options.rule ? PROGRAM_PASS : PROGRAM_EVALUATE];
    bool *uncounted = calloc((size_t)c->value_count, sizeof *uncounted);
    p->layers = calloc((size_t)p->graph->node_count, sizeof *p->layers);
    for (int i = 0; uncounted && p->layers && i < c->count; i++) {
        const instruction *ins = &c->instructions[i];
        size_t *workspace_bytes = &p->layers[ins->origin.node].workspace_bytes;
        *workspace_bytes = larger(*workspace_bytes, transient_bytes(c, ins));
        for (int k = 0; k < CALL_MAX_OPERANDS; k++) {
            value_id id = code_whole(c, ins->ids.all[k]);
            if (ins->origin.backward && uncounted[id])
                p->layers[c->values[id].node].kept_bytes += code_scratch_bytes(c, id);
            uncounted[id] = !ins->origin.backward;
        }
    }
    status st = uncounted && p->layers ? OK : fail_memory();
    free(uncounted);
    return st;
}

static status compile_evaluation(plan *p, lowering *l, backend *be)
{
    const graph *g = p->graph;
    lower_forward(l);
    value_id ids[COUNT_OF(p->results)] = {0};
    p->result_count = g->output_count + g->loss_count;
    for (int i = 0; i < p->result_count; i++) {
        ids[i] =
            l->values[i < g->output_count ? g->outputs[i] : g->losses[i - g->output_count].values];
        if (i < g->output_count && g->storage != g->compute) {
            value_id narrow = ids[i];
            tensor_shape shape = graph_shape(g, g->outputs[i]);
            shape.type = g->compute;
            ids[i] = code_scratch(l->code, shape);
            emit_convert(l->code, ids[i], narrow);
        }
        TRY(l->code->failure);
        l->code->values[code_whole(l->code, ids[i])].result = true;
    }
    TRY(place(p, l->code, be));
    for (int i = 0; i < p->result_count; i++) {
        const code_value *v = &l->code->values[code_whole(l->code, ids[i])];
        p->results[i] = (plan_result){v->offset, p->result_bytes, shape_bytes(&v->shape)};
        p->result_bytes += align_up(shape_bytes(&v->shape), DEVICE_ALIGNMENT);
    }
    return OK;
}

static status compile(plan *p, program_kind kind, backend *be)
{
    code *c = &p->programs[kind];
    lowering l;
    status st = lower_begin(&l, c, p->graph, &p->layout, kind != PROGRAM_EVALUATE);
    l.shares = !p->options.apart;
    l.merges_backward = !p->options.unfused;
    /* On a CPU, DetectNet's merged products are no faster, and splitting them costs 0.6% of a pass.
     */
    l.merges_forward = l.merges_backward && be->batches;
    if (st == OK && kind == PROGRAM_EVALUATE) {
        st = compile_evaluation(p, &l, be);
    } else if (st == OK) {
        emit_program(&l, kind, p);
        st = place(p, c, be);
    }
    lower_end(&l);
    return st;
}

static status build(plan *p, backend *be)
{
    TRY(layout_init(&p->layout, p->graph, p->options.rule, p->options.grains > 0));
    TRY(compile(p, PROGRAM_EVALUATE, be));
    for (int kind = PROGRAM_PASS; p->options.rule && kind < PROGRAM_COUNT; kind++)
        TRY(compile(p, kind, be));
    /* Last, when all the filters to pack are known. */
    TRY(compile(p, PROGRAM_STORE_WEIGHTS, be));
    TRY(measure_layers(p));
    if (p->options.bucket_bytes)
        TRY(buckets_make(&p->buckets, &p->layout, &p->programs[PROGRAM_PASS],
                         p->options.bucket_bytes));
    p->staging_bytes = be->is_gpu ? p->layout.input_bytes : 0;
    p->wire_bytes = be->is_gpu && p->options.bf16_wire ? buckets_wire_bytes(&p->buckets) : 0;
    code *reset = &p->programs[PROGRAM_RESET];
    code_fill(reset, bytes_view(reset, SPACE_SHARED, 0, plan_measure(p).total), 0);
    return reset->failure;
}

status plan_create(plan **out, const graph *g, backend *be, const plan_options *options)
{
    *out = NULL;
    plan *p = calloc(1, sizeof *p);
    if (!p)
        return fail_memory();
    p->graph = g;
    p->options = *options;
    status st = build(p, be);
    if (st == OK)
        *out = p;
    else
        plan_destroy(p);
    return st;
}

void plan_destroy(plan *p)
{
    if (!p)
        return;
    for (int i = 0; i < PROGRAM_COUNT; i++)
        code_release(&p->programs[i]);
    buckets_release(&p->buckets);
    filters_release(&p->filters);
    layout_release(&p->layout);
    free(p->layers);
    free(p);
}

size_t plan_lane_offset(const plan *p, int lane)
{
    return p->layout.shared_bytes + (size_t)lane * (p->layout.lane_bytes + p->scratch_bytes);
}

plan_bytes plan_measure(const plan *p)
{
    const memory_layout *m = &p->layout;
    size_t lanes = (size_t)p->options.lanes;
    plan_bytes bytes = {
        .parameters = m->optimizer_state_count ? m->optimizer_at[0] : m->spans_at,
        .gradients = lanes * (m->lane_bytes - m->input_bytes) + p->wire_bytes,
        .activations = lanes * p->activation_bytes,
        .workspace = lanes * (p->scratch_bytes - p->activation_bytes) + p->filters.size_bytes,
        .input = lanes * m->input_bytes + p->staging_bytes,
        .total = plan_lane_offset(p, p->options.lanes) + p->staging_bytes + p->wire_bytes};
    bytes.optimizer = m->shared_bytes - bytes.parameters - p->filters.size_bytes;
    return bytes;
}

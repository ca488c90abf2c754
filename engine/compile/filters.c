#include "engine/compile/filters.h"

#include "base/array.h"
#include "engine/ops/op.h"

void filters_release(kept_filters *kept)
{
    free(kept->filters);
    *kept = (kept_filters){0};
}

/* Training and evaluation make the same call for a node, unless only one of them merges it. */
static const kept_filter *find(const kept_filters *kept, const kept_filter *wanted)
{
    for (int i = 0; i < kept->count; i++) {
        const kept_filter *f = &kept->filters[i];
        if (f->node == wanted->node && f->reader.kind == wanted->reader.kind &&
            f->filter_at == wanted->filter_at && shape_equal(&f->shape, &wanted->shape))
            return f;
    }
    return NULL;
}

static status append(kept_filters *kept, kept_filter *f, memory_layout *m)
{
    kept_filter *grown = array_grow(kept->filters, kept->count, sizeof *grown);
    if (!grown)
        return fail_memory();
    size_t size_bytes = align_up(f->packed_bytes, DEVICE_ALIGNMENT);
    f->packed_at = m->shared_bytes;
    m->shared_bytes += size_bytes;
    kept->size_bytes += size_bytes;
    kept->filters = grown;
    kept->filters[kept->count++] = *f;
    return OK;
}

static value_id packed_view(code *c, const kept_filter *f)
{
    return code_view(c, shape_vector(DTYPE_U8, (int64_t)f->packed_bytes), SPACE_SHARED,
                     f->packed_at);
}

status filters_keep(kept_filters *kept, code *c, memory_layout *m, backend *be, int threads)
{
    for (instruction *ins = c->instructions; ins < c->instructions + c->count; ins++) {
        const kernel_call call = code_describe(c, ins);
        if (!call_may_be_packed(&call))
            continue;
        kept_filter f = {.reader = pack_params_for(&call),
                         .node = ins->origin.node,
                         .shape = call.in[1].shape,
                         .filter_at = c->values[ins->ids.in[1]].offset};
        const kept_filter *known = find(kept, &f);
        if (known)
            f = *known;
        else
            TRY(be->packed_bytes(&f.packed_bytes, be, &call, threads));
        if (f.packed_bytes == 0)
            continue;
        if (!known)
            TRY(append(kept, &f, m));
        ins->ids.in[CONV_PACKED] = packed_view(c, &f);
    }
    return c->failure;
}

void filters_emit_packing(code *c, const kept_filters *kept, const graph *g, bool only_learned)
{
    for (int i = 0; i < kept->count; i++) {
        const kept_filter *f = &kept->filters[i];
        const graph_tensor *weights = &g->tensors[g->nodes[f->node].weights[WEIGHT_FILTER]];
        if (only_learned && (weights->role != ROLE_PARAMETER || weights->lr_mult == 0))
            continue;
        c->origin.node = f->node;
        value_id filter = code_view(c, f->shape, SPACE_SHARED, f->filter_at);
        code_emit(c, KERNEL_PACK_FILTER, (kernel_params){.pack = f->reader},
                  (operand_ids){.in = {filter}, .out = {packed_view(c, f)}});
    }
}

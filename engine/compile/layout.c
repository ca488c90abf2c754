#include "engine/compile/layout.h"

#include "engine/compile/fusion/siblings.h"
#include "kernels/backend.h"
#include "kernels/math/normalize.h"

#include <stdlib.h>

int layout_user_count(const graph *g, tensor_id id)
{
    int users = 0;
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++)
        for (int k = 0; k < NODE_MAX_WEIGHTS; k++)
            users += node->weights[k] == id;
    return users;
}

/* A tensor's neighbours in the flat layout, where it must have them; else 0. */
typedef struct {
    tensor_id before, after;
} neighbours;

static void link_siblings(neighbours *links, const graph *g)
{
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        siblings s = siblings_of(g, node);
        for (int i = 1; s.earliest == node && i < s.count; i++)
            for (int k = 0; k < NODE_MAX_WEIGHTS && node->weights[k]; k++) {
                tensor_id first = s.nodes[i - 1]->weights[k], second = s.nodes[i]->weights[k];
                links[first].after = second;
                links[second].before = first;
            }
    }
}

static int64_t flatten(memory_layout *m, const graph *g, const neighbours *links, tensor_role role,
                       int64_t end)
{
    for (tensor_id first = 1; first < g->tensor_count; first++) {
        if (g->tensors[first].role != role || links[first].before)
            continue;
        for (tensor_id id = first; id; id = links[id].after) {
            m->starts[id] = end;
            end += ceil_div(shape_count(&g->tensors[id].shape), FLAT_ALIGNMENT) * FLAT_ALIGNMENT;
        }
    }
    return end;
}

static status place_flat(memory_layout *m, const graph *g, bool with_sums)
{
    neighbours *links = calloc((size_t)g->tensor_count, sizeof *links);
    if (!links)
        return fail_memory();
    link_siblings(links, g);
    m->parameter_end = flatten(m, g, links, ROLE_PARAMETER, 0);
    m->frozen_end = flatten(m, g, links, ROLE_FROZEN, m->parameter_end);
    m->weight_count = flatten(m, g, links, ROLE_STATISTIC, m->frozen_end);
    if (with_sums)
        m->tail_start = flatten(m, g, links, ROLE_SUM, m->parameter_end);
    free(links);
    return OK;
}

static size_t reserve(size_t *end, size_t size_bytes)
{
    size_t offset = *end;
    *end += align_up(size_bytes, DEVICE_ALIGNMENT);
    return offset;
}

static int by_offset(const void *a, const void *b)
{
    int64_t left = ((const parameter_span *)a)->offset, right = ((const parameter_span *)b)->offset;
    return (left > right) - (left < right);
}

static void list_spans(memory_layout *m, const graph *g)
{
    for (tensor_id id = 1; id < g->tensor_count; id++) {
        const graph_tensor *t = &g->tensors[id];
        if (t->role == ROLE_PARAMETER && t->lr_mult != 0)
            m->spans[m->span_count++] =
                (parameter_span){m->starts[id], shape_count(&t->shape), t->lr_mult, t->decay_mult};
    }
    qsort(m->spans, (size_t)m->span_count, sizeof *m->spans, by_offset);
}

status layout_init(memory_layout *out, const graph *g, const optimizer_rule *rule, bool exact)
{
    memory_layout *m = out;
    *m = (memory_layout){.starts = calloc((size_t)g->tensor_count, sizeof *m->starts),
                         .spans = calloc((size_t)g->tensor_count, sizeof *m->spans),
                         .sum_type = exact ? DTYPE_FIXED64 : g->compute};
    if (!m->starts || !m->spans)
        return fail_memory();
    TRY(place_flat(m, g, rule != NULL));
    if (rule) {
        m->sum_count = m->tail_start + tail_count(g->loss_count);
        m->optimizer_state_count = optimizer_state_count(rule);
        list_spans(m, g);
    }

    size_t real_bytes = dtype_bytes(g->compute);
    reserve(&m->shared_bytes, (size_t)m->weight_count * real_bytes);
    if (g->storage != g->compute)
        m->stored_at = reserve(&m->shared_bytes, (size_t)m->frozen_end * dtype_bytes(g->storage));
    for (int i = 0; i < m->optimizer_state_count; i++)
        m->optimizer_at[i] = reserve(&m->shared_bytes, (size_t)m->parameter_end * real_bytes);
    m->spans_at = reserve(&m->shared_bytes, (size_t)m->span_count * sizeof *m->spans);
    if (g->class_weights)
        m->class_weights_bytes =
            (size_t)graph_shape(g, g->outputs[0]).dims[AXIS_C] * sizeof *g->class_weights;
    m->class_weights_at = reserve(&m->shared_bytes, m->class_weights_bytes);
    m->step_state_at = reserve(&m->shared_bytes, sizeof(step_state));

    reserve(&m->lane_bytes, sizeof(pass_header));
    m->pixels_at = reserve(&m->lane_bytes, shape_bytes(&g->tensors[g->pixels].shape));
    if (g->mean_image) {
        tensor_shape cuts = shape_cuts(graph_shape(g, g->pixels).dims[AXIS_N]);
        m->cuts_at = reserve(&m->lane_bytes, shape_bytes(&cuts));
    }
    m->targets_at = reserve(&m->lane_bytes, shape_bytes(&g->tensors[g->targets].shape));
    m->input_bytes = m->lane_bytes;
    m->sums_at = reserve(&m->lane_bytes, (size_t)m->sum_count * dtype_bytes(m->sum_type));
    m->clock_at = reserve(&m->lane_bytes, sizeof(stream_clock));
    return OK;
}

void layout_release(memory_layout *layout)
{
    free(layout->starts);
    free(layout->spans);
    *layout = (memory_layout){0};
}

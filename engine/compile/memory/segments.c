/* The backward pass meets each segment with the earlier ones' kept values still in memory. So the
 * best way to reach a cut is the one that keeps least, which one sweep finds. Early layers have the
 * most bytes for their arithmetic, so the longest tail is also nearly the cheapest choice. */
#include "engine/compile/memory/segments.h"

#include <stdlib.h>

/* An instruction, and the place before it. */
struct forward_point {
    size_t made_bytes, saved_bytes; /* of the values that it writes first: all, and the saved */
    size_t working_bytes;           /* its operands; their gradients will take as much */
    value_id ending;                /* the first of the values that it uses last */
    bool starts_node;
    size_t kept_bytes; /* the least of any way to a cut here; SIZE_MAX if there is none */
    int previous_cut;  /* on that way */
};

static void note_uses(segments *s, const code *c, int time)
{
    const instruction *ins = &c->instructions[time];
    for (int k = 0; k < CALL_MAX_OPERANDS; k++) {
        value_id id = code_whole(c, ins->ids.all[k]);
        forward_value *v = &s->values[id];
        const tensor_shape *shape = &c->values[id].shape;
        if (ins->origin.backward) {
            v->saved = true;
            continue;
        }
        if (v->size_bytes == 0)
            *v = (forward_value){.size_bytes = code_scratch_bytes(c, id), .first = time};
        v->droppable = v->size_bytes && shape->rank == 4 && shape->type != DTYPE_U8;
        v->last = time;
        s->points[time].working_bytes += v->size_bytes;
    }
}

status segments_init(segments *s, const code *c)
{
    *s = (segments){0};
    while (s->length < c->count && !c->instructions[s->length].origin.backward)
        s->length++;
    s->values = calloc((size_t)c->value_count, sizeof *s->values);
    s->points = calloc((size_t)s->length + 1, sizeof *s->points);
    s->cuts = calloc((size_t)s->length + 1, sizeof *s->cuts);
    if (!s->values || !s->points || !s->cuts)
        return fail_memory();
    for (int time = 0; time < c->count; time++)
        note_uses(s, c, time);
    for (int time = 1; time < s->length; time++)
        s->points[time].starts_node =
            c->instructions[time].origin.node != c->instructions[time - 1].origin.node;
    for (value_id id = 1; id < c->value_count; id++) {
        forward_value *v = &s->values[id];
        if (v->size_bytes == 0)
            continue;
        s->points[v->first].made_bytes += v->size_bytes;
        s->points[v->first].saved_bytes += v->saved ? v->size_bytes : 0;
        v->next_to_end = s->points[v->last].ending;
        s->points[v->last].ending = id;
    }
    return OK;
}

void segments_release(segments *s)
{
    free(s->values);
    free(s->points);
    free(s->cuts);
}

size_t segments_uncut_bytes(const segments *s)
{
    size_t saved = 0, most = 0;
    for (const forward_point *at = s->points; at < s->points + s->length; at++) {
        saved += at->saved_bytes;
        most = saved + at->working_bytes > most ? saved + at->working_bytes : most;
    }
    return most;
}

/* What a segment from `start` need not keep once it is past `at`. */
static size_t freed_bytes(const segments *s, const forward_point *at, int start)
{
    size_t size_bytes = 0;
    for (value_id id = at->ending; id; id = s->values[id].next_to_end) {
        const forward_value *v = &s->values[id];
        if (v->first >= start && (v->droppable || !v->saved))
            size_bytes += v->size_bytes;
    }
    return size_bytes;
}

/* Offers each later cut a segment from `start`. Returns whether one fits up to the end. */
static bool extend(const segments *s, int start, size_t budget_bytes)
{
    size_t kept = s->points[start].kept_bytes, held = kept;
    for (forward_point *at = s->points + start; at < s->points + s->length; at++) {
        held += at->saved_bytes;
        if (held + at->working_bytes > budget_bytes)
            return false;
        kept += at->made_bytes - freed_bytes(s, at, start);
        if (at[1].starts_node && kept < at[1].kept_bytes) {
            at[1].kept_bytes = kept;
            at[1].previous_cut = start;
        }
    }
    return true;
}

bool segments_choose(segments *s, size_t budget_bytes)
{
    for (int time = 1; time <= s->length; time++)
        s->points[time].kept_bytes = SIZE_MAX;
    int tail = 0;
    while (s->points[tail].kept_bytes == SIZE_MAX || !extend(s, tail, budget_bytes))
        if (++tail >= s->length)
            return false;
    s->cut_count = 0;
    for (int cut = tail; cut > 0; cut = s->points[cut].previous_cut)
        s->cut_count++;
    for (int cut = tail, k = s->cut_count; cut > 0; cut = s->points[cut].previous_cut)
        s->cuts[--k] = cut;
    return true;
}

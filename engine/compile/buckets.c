#include "engine/compile/buckets.h"

#include "kernels/backend.h"

#include <stdlib.h>

static size_t sums_offset(const memory_layout *m, int64_t index)
{
    return m->sums_at + (size_t)index * dtype_bytes(m->sum_type);
}

static value_id sums_view(code *c, const memory_layout *m, int64_t start, int64_t end)
{
    return code_view(c, shape_vector(m->sum_type, end - start), SPACE_LANE, sums_offset(m, start));
}

/* Writes where each bucket starts, from the first layers on, and returns how many there are. */
static int find_starts(int64_t *starts, const memory_layout *m, size_t most_bytes)
{
    int64_t most = max_i64((int64_t)(most_bytes / dtype_bytes(m->sum_type)), 1);
    int64_t room = max_i64(most / 32, 1);
    int count = 1;
    starts[0] = 0;
    for (int i = 1; i < m->span_count; i++)
        if (m->spans[i].offset + m->spans[i].count - starts[count - 1] > room) {
            starts[count++] = m->spans[i].offset;
            room = min_i64(4 * room, most);
        }
    return count;
}

/* How many instructions it takes to be done with the parameters' sums from `start` on. An operand
 * may span several parameters. */
static int instructions_through(const code *pass, const memory_layout *m, int64_t start)
{
    int count = 0;
    for (int i = 0; i < pass->count; i++)
        for (int k = 0; k < CALL_MAX_OPERANDS; k++) {
            const code_value *v = &pass->values[pass->instructions[i].ids.all[k]];
            if (v->space == SPACE_LANE &&
                v->offset + shape_bytes(&v->shape) > sums_offset(m, start) &&
                v->offset < sums_offset(m, m->parameter_end))
                count = i + 1;
        }
    return count;
}

static void emit_buckets(bucket_list *out, const int64_t *starts, int count, const memory_layout *m,
                         const code *pass)
{
    code *c = &out->reductions;
    int64_t end = count > 1 ? m->parameter_end : m->sum_count;
    for (int i = 0; i < count; i++) {
        int64_t start = starts[count - 1 - i];
        operand_ids ids = {.out = {sums_view(c, m, start, end)}};
        if (start == 0 && count > 1)
            ids.out[1] = sums_view(c, m, m->parameter_end, m->sum_count);
        code_emit(c, KERNEL_ALL_REDUCE, (kernel_params){0}, ids);
        out->ready[i] = start == 0 ? pass->count : instructions_through(pass, m, start);
        out->gradients[i] = (sum_range){start, min_i64(end, m->parameter_end) - start};
        end = start;
    }
}

status buckets_make(bucket_list *out, const memory_layout *m, const code *pass, size_t most_bytes)
{
    size_t room = (size_t)m->span_count + 1;
    int64_t *starts = calloc(room, sizeof *starts);
    *out = (bucket_list){.ready = calloc(room, sizeof *out->ready),
                         .gradients = calloc(room, sizeof *out->gradients)};
    bool allocated = starts && out->ready && out->gradients;
    if (allocated)
        emit_buckets(out, starts, find_starts(starts, m, most_bytes), m, pass);
    status st = allocated ? out->reductions.failure : fail_memory();
    free(starts);
    return st;
}

void buckets_release(bucket_list *buckets)
{
    code_release(&buckets->reductions);
    free(buckets->ready);
    free(buckets->gradients);
    buckets->ready = NULL;
    buckets->gradients = NULL;
}

size_t buckets_wire_bytes(const bucket_list *buckets)
{
    int64_t most = 0;
    for (int i = 0; i < buckets->reductions.count; i++)
        most = max_i64(most, buckets->gradients[i].count);
    return align_up((size_t)most * dtype_bytes(DTYPE_BF16), DEVICE_ALIGNMENT);
}

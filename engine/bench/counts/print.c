#include "engine/bench/counts/counts.h"
#include "engine/report/json.h"

#include <stdlib.h>

static work_count step_of(const work_parts *parts, int64_t passes)
{
    return (work_count){.launches = passes * parts->pass.launches + parts->update.launches,
                        .bytes = (double)passes * parts->pass.bytes + parts->update.bytes};
}

typedef struct {
    kernel_kind kind;
    work_count work;
} kernel_row;

static int by_bytes(const void *a, const void *b)
{
    const kernel_row *left = a, *right = b;
    if (left->work.bytes != right->work.bytes)
        return left->work.bytes < right->work.bytes ? 1 : -1;
    return (int)left->kind - (int)right->kind;
}

static int list_kernels(kernel_row rows[KERNEL_COUNT], const step_counts *s)
{
    int count = 0;
    for (kernel_kind kind = 0; kind < KERNEL_COUNT; kind++)
        if (s->kernels[kind].calls)
            rows[count++] = (kernel_row){kind, s->kernels[kind]};
    qsort(rows, (size_t)count, sizeof *rows, by_bytes);
    return count;
}

static void print_part(FILE *out, const char *name, work_count planned, work_count least)
{
    fprintf(out, "%-20s %9s %9s %11s %11s", name, text_count(planned.launches).text,
            text_count(least.launches).text, text_bytes((size_t)planned.bytes).text,
            text_bytes((size_t)least.bytes).text);
    if (least.bytes > 0)
        fprintf(out, " %6.2f", planned.bytes / least.bytes);
    fputc('\n', out);
}

static void print_text(FILE *out, const step_counts *s, const job *j)
{
    work_count step = step_of(&s->planned, s->passes);
    fprintf(out, "\nCounts, not timings, for a step of %s pass%s of %d sample%s and one update.\n",
            text_count(s->passes).text, s->passes == 1 ? "" : "es", job_pass_size(j),
            text_plural(job_pass_size(j)));
    fprintf(out, "\n%-20s %9s %9s %11s %11s %6s\n", "", "launches", "least", "bytes", "least",
            "ratio");
    print_part(out, "Pass", s->planned.pass, s->least.pass);
    print_part(out, "Update", s->planned.update, s->least.update);
    print_part(out, "Step", step, step_of(&s->least, s->passes));
    fprintf(out, "\n%-20s %9s %9s %11s %11s\n", "Kernel, in a step", "calls", "launches", "bytes",
            "share");
    kernel_row rows[KERNEL_COUNT];
    for (const kernel_row *r = rows, *end = rows + list_kernels(rows, s); r < end; r++)
        fprintf(out, "%-20s %9s %9s %11s %10.1f%%\n", kernel_name(r->kind),
                text_count(r->work.calls).text, text_count(r->work.launches).text,
                text_bytes((size_t)r->work.bytes).text, 100 * r->work.bytes / step.bytes);
    fputs("\nA call of cuDNN or cuBLAS counts as one launch, and a launch moves each operand once."
          "\nThe least is that of the convolutions, the linear layers and the optimizer alone.\n",
          out);
}

static json_t *json_part(work_count planned, work_count least)
{
    return json_pack("{s:I, s:I, s:I, s:I}", "launches", (json_int_t)planned.launches, "bytes",
                     (json_int_t)planned.bytes, "least_launches", (json_int_t)least.launches,
                     "least_bytes", (json_int_t)least.bytes);
}

static json_t *json_kernels(const step_counts *s)
{
    json_t *list = json_array();
    kernel_row rows[KERNEL_COUNT];
    for (const kernel_row *r = rows, *end = rows + list_kernels(rows, s); r < end; r++) {
        json_t *row = json_pack("{s:s, s:I, s:I, s:I}", "kernel", kernel_name(r->kind), "calls",
                                (json_int_t)r->work.calls, "launches", (json_int_t)r->work.launches,
                                "bytes", (json_int_t)r->work.bytes);
        if (json_array_append_new(list, row)) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

status counts_print(FILE *out, const step_counts *s, const job *j, bool as_json)
{
    if (!as_json) {
        print_text(out, s, j);
        return OK;
    }
    json_t *step = json_part(step_of(&s->planned, s->passes), step_of(&s->least, s->passes));
    return json_write_line(out, "standard output",
                           json_pack("{s:o, s:s, s:i, s:I, s:o, s:o, s:o, s:o}", "gpu",
                                     json_text(j->device.description), "precision",
                                     precision_name(j->graph->precision), "pass_size",
                                     job_pass_size(j), "passes", (json_int_t)s->passes, "pass",
                                     json_part(s->planned.pass, s->least.pass), "update",
                                     json_part(s->planned.update, s->least.update), "step", step,
                                     "kernels", json_kernels(s)));
}

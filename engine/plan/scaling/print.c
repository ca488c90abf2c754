/* The estimate as a table and as JSON. */
#include "engine/plan/scaling/scaling.h"
#include "engine/report/json.h"

#include <math.h>

static const char *wire_name(comm_type wire)
{
    return wire == COMM_I64 ? "int64" : wire == COMM_BF16 ? "bf16" : "fp32";
}

static void print_input(FILE *out, const char *option, double value, const char *unit, bool given,
                        const char *meaning)
{
    fprintf(out, "  %-14s%9.6g %-6s%-9s%s\n", option, value, unit, given ? "given" : "assumed",
            meaning);
}

static void print_inputs(FILE *out, const scaling_estimate *e)
{
    const scaling_inputs *given = &e->given, *used = &e->used;
    char basis[128] = "a rank alone";
    if (given->step_seconds == 0)
        text_append(basis, sizeof basis, ", at %g TFLOP/s and %g GB/s; trainer bench measures it",
                    e->rates.flops / 1e12, e->rates.bytes_per_second / 1e9);
    print_input(out, "--step-time", round(used->step_seconds * 1e6) / 1e3, "ms",
                given->step_seconds > 0, basis);
    print_input(out, "--link", used->link_speed * 8e-9, "Gb/s", given->link_speed > 0,
                "from a node to the others");
    print_input(out, "--latency", used->latency_seconds * 1e6, "us", given->latency_seconds > 0,
                "of that link");
    print_input(out, "--node-ranks", used->node_ranks, "", given->node_ranks > 0, "on each node");
    print_input(out, "--node-link", used->node_link_speed * 1e-9, "GB/s",
                given->node_link_speed > 0, "between those");
}

void scaling_print(FILE *out, const scaling_estimate *e)
{
    const char *who = e->job->device.is_gpu ? "GPUs" : "CPU ranks";
    fprintf(out, "\nScaling: an estimate, not a measurement, for %s that each keep this work\n",
            who);
    print_inputs(out, e);
    fprintf(out, "  A step sums %s of %s in %d bucket%s, once for %s pass%s in a row.\n",
            text_bytes(e->wire_bytes).text, wire_name(e->wire), e->bucket_count,
            text_plural(e->bucket_count), text_count(e->passes).text, e->passes == 1 ? "" : "es");
    bool narrows = e->wire == COMM_F32;
    fprintf(out, "%11s%7s%15s%15s%12s%13s%s\n", who, "nodes", "all-reduce ms", "not hidden ms",
            "efficiency", "overlap off", narrows ? "   in bf16" : "");
    for (const scaling_row *r = e->rows; r < e->rows + e->row_count; r++) {
        fprintf(out, "%11s%7s%15.2f%15.2f%11.1f%%%12.1f%%", text_count(r->ranks).text,
                text_count(r->nodes).text, 1e3 * r->allreduce_seconds, 1e3 * r->exposed_seconds,
                100 * r->efficiency, 100 * r->efficiency_without_overlap);
        if (narrows)
            fprintf(out, "%9.1f%%", 100 * r->efficiency_in_bf16);
        fputc('\n', out);
    }
    fputs("It leaves out slow ranks, input, a busy network and the device's own work in summing.\n",
          out);
}

/* The inputs by name, and the names of those that nobody gave. */
static int set_inputs(json_t *all, const scaling_estimate *e)
{
    const scaling_inputs *given = &e->given, *used = &e->used;
    const struct {
        const char *name;
        double given;
        json_t *used;
    } inputs[] = {
        {"step_seconds", given->step_seconds, json_real(used->step_seconds)},
        {"link_bytes_per_second", given->link_speed, json_real(used->link_speed)},
        {"latency_seconds", given->latency_seconds, json_real(used->latency_seconds)},
        {"node_ranks", given->node_ranks, json_integer(used->node_ranks)},
        {"node_link_bytes_per_second", given->node_link_speed, json_real(used->node_link_speed)}};
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        failed |= json_object_set_new(all, inputs[i].name, inputs[i].used);
        if (inputs[i].given == 0)
            failed |=
                json_array_append_new(json_object_get(all, "assumed"), json_string(inputs[i].name));
    }
    return failed;
}

static json_t *row_json(const scaling_row *r)
{
    return json_pack("{si si sf sf sf sf so}", "ranks", r->ranks, "nodes", r->nodes,
                     "allreduce_seconds", r->allreduce_seconds, "exposed_seconds",
                     r->exposed_seconds, "efficiency", r->efficiency, "efficiency_without_overlap",
                     r->efficiency_without_overlap, "efficiency_in_bf16",
                     json_measure(r->efficiency_in_bf16));
}

json_t *scaling_json(const scaling_estimate *e)
{
    json_t *all =
        json_pack("{sb s[] sI sf ss sI s[] s[]}", "estimate", true, "assumed", "passes",
                  (json_int_t)e->passes, "update_seconds", e->update_seconds, "wire",
                  wire_name(e->wire), "wire_bytes", (json_int_t)e->wire_bytes, "buckets", "rows");
    int failed = set_inputs(all, e);
    for (const scaling_bucket *b = e->buckets; b < e->buckets + e->bucket_count; b++)
        failed |= json_array_append_new(json_object_get(all, "buckets"),
                                        json_pack("{sI sf}", "bytes", (json_int_t)b->size_bytes,
                                                  "ready_seconds", b->ready_seconds));
    for (int i = 0; i < e->row_count; i++)
        failed |= json_array_append_new(json_object_get(all, "rows"), row_json(&e->rows[i]));
    if (!failed)
        return all;
    json_decref(all);
    return NULL;
}

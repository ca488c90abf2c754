/* An outlook as a table and as JSON. */
#include "engine/plan/fit.h"
#include "engine/plan/outlook.h"
#include "engine/report/json.h"

static void print_part(FILE *out, const char *name, size_t bytes, const char *note)
{
    fprintf(out, "  %-14s%11s%s%s\n", name, text_bytes(bytes).text, *note ? "  " : "", note);
}

static void print_fixed(FILE *out, const char *name, size_t bytes, const outlook *o)
{
    char note[64];
    snprintf(note, sizeof note, "fixed: %.1f bytes a parameter",
             (double)bytes / (double)graph_parameter_count(o->job->graph));
    print_part(out, name, bytes, note);
}

static void print_growing(FILE *out, const char *name, size_t bytes, const outlook *o)
{
    size_t samples = (size_t)o->cost.pass_size * (size_t)o->cost.lanes;
    char note[64];
    snprintf(note, sizeof note, "%s a sample", text_bytes(bytes / samples).text);
    print_part(out, name, bytes, note);
}

static void print_device(FILE *out, const outlook *o)
{
    const job *j = o->job;
    const plan_bytes *bytes = &o->cost.device;
    fputs("\nDevice memory of each rank\n", out);
    print_fixed(out, "parameters", bytes->parameters, o);
    print_fixed(out, "gradients", bytes->gradients, o);
    print_fixed(out, "optimizer", bytes->optimizer, o);
    print_growing(out, "activations", bytes->activations, o);
    char note[224] = "what kernels' work areas and a layer's gradient add to the peak";
    if (j->plan->filters.count > 0)
        text_append(note, sizeof note, ", and %s for run.keep_filters",
                    text_bytes(j->plan->filters.size_bytes).text);
    print_part(out, "workspace", bytes->workspace, note);
    print_growing(out, "input", bytes->input, o);
    snprintf(note, sizeof note, "%s bytes; %s is fixed, and a sample more in a pass adds about %s",
             text_count((int64_t)bytes->total).text, text_bytes(o->fixed_bytes).text,
             text_bytes(o->sample_bytes).text);
    print_part(out, "total", bytes->total, note);
    if (j->device.is_gpu)
        print_part(out, "allowance", j->fit.room.allowance_bytes,
                   "beside that, for CUDA's context and libraries; an allowance, not measured");
    print_part(out, "available", o->cost.available_bytes,
               o->cost.is_stated  ? "run.memory_limit"
               : j->card          ? "the card's memory, less the allowance"
               : j->device.is_gpu ? "free on the card now, less what the libraries take later"
                                  : "a rank's share of what is free now, less the host's needs");
}

static void print_host(FILE *out, const outlook *o)
{
    const host_bytes *host = &o->host;
    const char *unknown = host->lacks_data ? "unknown without the data" : NULL;
    fputs("\nHost memory of each rank, beside that\n", out);
    print_part(out, "program", host->program,
               host->estimated ? "code, threads and an unmeasured allowance for CUDA's libraries"
                               : "code, libraries and threads");
    print_part(out, "prefetch", host->prefetch, "prepared passes, and the loader's threads");
    print_part(out, "steps", host->steps, "the metrics of one round trip");
    print_part(out, "cache", host->cache,
               unknown && o->job->cfg->data.cache != CACHE_NONE
                   ? unknown
                   : "one for a machine's ranks; it yields to the rest");
    print_part(out, "index", host->index, unknown ? unknown : "names and labels, or whole sets");
    print_part(out, "results", host->results, "validation, saving and loading");
    print_part(out, "total", host->total, "");
}

static void print_layers(FILE *out, const outlook *o)
{
    int width = 22;
    for (int i = 0; i < o->layer_count; i++)
        width = (int)max_i64(width, snprintf(NULL, 0, "%s", o->layers[i].name));
    fprintf(out, "\n%-*s%13s%19s%13s\n", width + 2, "Largest layers", "parameters",
            "kept for backward", "workspace");
    for (const outlook_layer *l = o->layers; l < o->layers + o->layer_count; l++)
        fprintf(out, "  %-*s%13s%19s%13s\n", width, l->name, text_bytes(l->parameter_bytes).text,
                text_bytes(l->kept_bytes).text, text_bytes(l->workspace_bytes).text);
}

static void print_row(FILE *out, const outlook *o, int row)
{
    fprintf(out, "%11s%8s", text_count(outlook_setting(o, o->sizes[row])).text,
            text_count(o->sizes[row]).text);
    for (int c = 0; c < o->column_count; c++) {
        const job_cost *cost = &o->columns[c].costs[row];
        bool fits = cost_excess(cost) <= 0;
        fprintf(out, "%18s%s",
                cost->device.total ? text_bytes(cost->device.total).text : "too large",
                !fits                     ? " *"
                : c + 1 < o->column_count ? "  "
                                          : "");
    }
    fputc('\n', out);
}

static void print_largest(FILE *out, const outlook *o, const outlook_column *column)
{
    const job_cost *cost = &column->largest;
    const char *key = o->job->batching.exact ? "exact_grain" : "batch_size";
    if (column == o->columns)
        fprintf(out, "The largest %s that fits%s: ", key,
                !o->job->batching.exact ? " in one pass"
                : o->cost.lanes > 1     ? ", one at a time"
                                        : "");
    else
        fprintf(out, "With run.recompute=%s: ", recompute_name(column->recompute));
    if (cost->pass_size)
        fprintf(out, "%s (%s)%s\n", text_count(outlook_setting(o, cost->pass_size)).text,
                text_bytes(cost->device.total).text,
                cost->pass_size == o->most_size && o->job->train ? ", which is all the data" : "");
    else
        fputs("none\n", out);
}

static void print_sizes(FILE *out, const outlook *o)
{
    fprintf(out, "\n%11s%8s", o->job->batching.exact ? "exact_grain" : "batch_size", "a pass");
    bool all_fit = true;
    for (int c = 0; c < o->column_count; c++) {
        char title[32];
        snprintf(title, sizeof title, "recompute=%s", recompute_name(o->columns[c].recompute));
        fprintf(out, "%*s", c ? 20 : 18, title);
        for (int row = 0; row < o->size_count; row++)
            all_fit &= cost_excess(&o->columns[c].costs[row]) <= 0;
    }
    fputc('\n', out);
    for (int row = 0; row < o->size_count; row++)
        print_row(out, o, row);
    if (!all_fit)
        fputs("* does not fit\n", out);
    if (o->cost.lanes > 1)
        fprintf(out, "These are for %d grains side by side on each rank.\n", o->cost.lanes);
    for (int c = 0; c < o->column_count; c++)
        print_largest(out, o, &o->columns[c]);
}

void outlook_print(FILE *out, const outlook *o)
{
    print_device(out, o);
    print_host(out, o);
    print_layers(out, o);
    print_sizes(out, o);
    if (o->scaling)
        scaling_print(out, o->scaling);
}

/* For json_pack's "I". */
static json_int_t whole(size_t bytes)
{
    return (json_int_t)bytes;
}

static json_t *device_json(const plan_bytes *b)
{
    return json_pack("{sI sI sI sI sI sI sI}", "parameters", whole(b->parameters), "gradients",
                     whole(b->gradients), "optimizer", whole(b->optimizer), "activations",
                     whole(b->activations), "workspace", whole(b->workspace), "input",
                     whole(b->input), "total", whole(b->total));
}

static json_t *host_json(const host_bytes *b)
{
    return json_pack("{sI sI sI sI sI sI}", "program", whole(b->program), "prefetch",
                     whole(b->prefetch), "steps", whole(b->steps), "cache", whole(b->cache),
                     "index", whole(b->index), "results", whole(b->results));
}

static json_t *layers_json(const outlook *o)
{
    json_t *all = json_array();
    for (const outlook_layer *l = o->layers; l < o->layers + o->layer_count; l++)
        all = json_append(all,
                          json_pack("{so sI sI sI}", "name", json_text(l->name), "parameter_bytes",
                                    whole(l->parameter_bytes), "kept_bytes", whole(l->kept_bytes),
                                    "workspace_bytes", whole(l->workspace_bytes)));
    return all;
}

static json_t *size_json(const outlook *o, int size, const job_cost *cost)
{
    if (size == 0)
        return json_null();
    json_t *bytes = cost->device.total ? json_integer(whole(cost->device.total)) : json_null();
    return json_pack("{sI si so sb}", o->job->batching.exact ? "exact_grain" : "batch_size",
                     (json_int_t)outlook_setting(o, size), "pass_size", size, "device_bytes", bytes,
                     "fits", cost_excess(cost) <= 0);
}

static json_t *columns_json(const outlook *o)
{
    json_t *all = json_array();
    for (const outlook_column *c = o->columns; c < o->columns + o->column_count; c++) {
        json_t *rows = json_array();
        for (int row = 0; row < o->size_count; row++)
            rows = json_append(rows, size_json(o, o->sizes[row], &c->costs[row]));
        all = json_append(all, json_pack("{ss so so}", "recompute", recompute_name(c->recompute),
                                         "sizes", rows, "largest",
                                         size_json(o, c->largest.pass_size, &c->largest)));
    }
    return all;
}

status outlook_print_json(FILE *out, const outlook *o)
{
    const job *j = o->job;
    const batching *b = &j->batching;
    json_t *all = json_pack(
        "{so sI sI sI sI sb ss ss si sb si sI si sI si ss sI sI sI so so so so}", "device_bytes",
        device_json(&o->cost.device), "host_bytes", whole(o->host.total), "parameter_count",
        (json_int_t)graph_parameter_count(j->graph), "allowance_bytes",
        whole(j->fit.room.allowance_bytes), "available_bytes", whole(o->cost.available_bytes),
        "fits", !j->fit.refused, "device", j->device.name, "precision",
        precision_name(j->graph->precision), "ranks", j->rank_count, "has_data", j->train != NULL,
        "batch_size", j->cfg->train.batch_size, "global_batch", (json_int_t)b->global_batch,
        "pass_size", b->pass_size, "passes", (json_int_t)batching_pass_count(b, 0, 0), "lanes",
        o->cost.lanes, "recompute",
        recompute_name(j->plan->recomputed_share > 0 ? j->fit.shape.recompute : RECOMPUTE_NONE),
        "fixed_bytes", whole(o->fixed_bytes), "sample_bytes", whole(o->sample_bytes), "live_bytes",
        whole(j->plan->live_bytes), "host_parts", host_json(&o->host), "largest_layers",
        layers_json(o), "tables", columns_json(o), "scaling",
        o->scaling ? scaling_json(o->scaling) : json_null());
    return json_write_line(out, "standard output", all);
}

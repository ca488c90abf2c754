#include "engine/report/metrics.h"

#include "base/file.h"
#include "engine/classes/ranking.h"
#include "engine/footprint/host.h"
#include "engine/plan/fit.h"
#include "engine/report/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Of the run folder as a whole. */
enum { FORMAT_VERSION = 1 };

verdict totals_verdict(const run_totals *totals, const job *j)
{
    speed_facts facts = speed_facts_of(j, totals->steps_measured);
    return totals->timed.steps ? verdict_of(&totals->timed, &facts) : (verdict){""};
}

static status write_line(run_folder *folder, json_t *line)
{
    return json_write_line(run_folder_metrics(folder), run_folder_file(folder, FILE_METRICS), line);
}

static status flush(run_folder *folder)
{
    if (fflush(run_folder_metrics(folder)) == 0)
        return OK;
    return fail(ERR_RUNTIME, "%s: cannot write: %s", run_folder_file(folder, FILE_METRICS),
                strerror(errno));
}

static int set_scaling(json_t *line, const loss_scaling *s)
{
    return json_object_set_new(line, "skipped", json_boolean(s->skips_in_row > 0)) ||
           json_object_set_new(line, "loss_scale", json_measure(s->scale));
}

status metrics_write_steps(run_folder *folder, const graph *g, const step_state *rows,
                           int64_t count)
{
    for (const step_state *row = rows; row < rows + count; row++) {
        json_t *line = json_pack("{s:I}", "step", (json_int_t)row->step);
        if (json_set_losses(line, g, row->loss, row->losses) != OK ||
            json_object_set_new(line, "lr", json_measure(row->rate)) ||
            json_object_set_new(line, "grad_norm", json_measure(row->gradient_norm)) ||
            (g->precision == PRECISION_FP16 && set_scaling(line, &row->scaling))) {
            json_decref(line);
            return fail_memory();
        }
        TRY(write_line(folder, line));
    }
    return flush(folder);
}

status metrics_write_validation(run_folder *folder, int64_t step, json_t *val)
{
    TRY(write_line(folder,
                   json_pack("{s:I, s:o}", "step", (json_int_t)step, "val", ranking_brief(val))));
    return flush(folder);
}

static json_t *make_summary(const job *j, const run_totals *totals)
{
    static const char *const methods[] = {[REDUCE_ALONE] = "none",
                                          [REDUCE_MPI] = "mpi",
                                          [REDUCE_NCCL] = "nccl",
                                          [REDUCE_SHARED_GPU] = "mpi"};
    const reducer_facts *reduction = executor_reduction(j->executor);
    const time_split *timed = &totals->timed;
    json_t *epochs = totals->epochs.records;
    int failed = 0;
    int ranks = comm_size(j->ranks), trip_steps = job_steps_per_trip(j);
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"format_version", json_integer(FORMAT_VERSION)},
        {"steps", json_integer(j->batching.total_steps)},
        {"ranks", json_integer(ranks)},
        {"device", json_string(j->device.name)},
        {"precision", json_string(precision_name(j->graph->precision))},
        {"parameter_count", json_integer(graph_parameter_count(j->graph))},
        {"global_batch", json_integer(j->batching.global_batch)},
        {"pass_size", json_integer(job_pass_size(j))},
        {"passes", json_integer(batching_pass_count(&j->batching, 0, 0))},
        {"recompute", json_string(recompute_name(j->fit.shape.recompute))},
        {"generated_data", json_boolean(dataset_describe(j->train)->generated)},
        {"samples_per_second", json_measure(split_samples_per_second(timed))},
        {"allreduces", json_integer(reduction->steps)},
        {"reduction", json_string(methods[reduction->method])},
        {"skipped_steps", json_integer(totals->skipped_steps)},
        {"steps_per_execution", trip_steps == CONFIG_AUTO ? json_null() : json_integer(trip_steps)},
        {"host_round_trips", json_integer(totals->round_trips)},
        {"input_wait_fraction", json_measure(timed->waited_seconds / split_seconds(timed))},
        {"time_fractions", json_shares(timed)},
        {"bottleneck", json_string(spent_name(split_largest(timed)))},
        {"verdict", timed->steps ? json_string(totals_verdict(totals, j).text) : json_null()},
        {"bad_samples", json_integer(totals->bad_samples)},
        {"rotated_images", json_integer(totals->rotated_images)},
        {"device_bytes_peak", json_integer((json_int_t)executor_device_bytes(j->executor))},
        {"host_bytes_planned", json_integer((json_int_t)host_bytes_plan(j).total)},
        {"val", totals->val ? json_incref(totals->val) : json_null()},
        {"epoch_times", epochs ? json_incref(epochs) : json_array()},
    };
    json_t *summary = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        failed |= json_object_set_new(summary, fields[i].key, fields[i].value);
    if (!failed)
        return summary;
    json_decref(summary);
    return NULL;
}

status metrics_write_summary(run_folder *folder, const job *j, const run_totals *totals)
{
    json_t *summary = make_summary(j, totals);
    char *text = json_dumps(summary, JSON_INDENT(2) | JSON_DIGITS);
    json_decref(summary);
    if (!text)
        return fail_memory();
    size_t length = strlen(text);
    text[length] = '\n';
    status st = file_write(run_folder_file(folder, FILE_SUMMARY), text, length + 1);
    free(text);
    return st;
}

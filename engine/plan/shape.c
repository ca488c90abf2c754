#include "engine/plan/shape.h"

#include "engine/classes/weights.h"
#include "engine/eval/validate.h"
#include "engine/footprint/host.h"
#include "engine/models/model.h"
#include "engine/ops/op.h"
#include "engine/run/choices.h"

#include <stdlib.h>

/* A job that is planned without its data has as many samples as any batch could take. */
static int64_t training_samples(const job *j)
{
    if (j->train)
        return dataset_describe(j->train)->count;
    return j->cfg->data.limit ? j->cfg->data.limit : CONFIG_MAX_BATCH;
}

int job_most_samples(const job *j, int passes_per_step)
{
    int64_t passes = (int64_t)passes_per_step * j->rank_count;
    return (int)max_i64(min_i64(ceil_div(training_samples(j), passes), CONFIG_MAX_BATCH / passes),
                        1);
}

int job_least_pass(const job *j)
{
    const graph *g = j->graph;
    for (int i = 0; j->purpose == JOB_TRAIN && i < g->node_count; i++) {
        const graph_node *node = &g->nodes[i];
        if (node->op == &op_batch_norm && !node->params.norm.frozen &&
            shape_area(&g->tensors[node->output].shape) == 1)
            return 2;
    }
    return 1;
}

/* As many samples as all ranks hold at one time. */
static int automatic_batch(const job *j, job_shape shape)
{
    const config *cfg = j->cfg;
    int64_t each =
        cfg->train.exact_grain ? (int64_t)cfg->train.exact_grain * shape.lanes : shape.pass_size;
    int64_t most = min_i64(ceil_div(training_samples(j), cfg->train.batch_accumulation),
                           CONFIG_MAX_BATCH / cfg->train.batch_accumulation);
    return (int)min_i64(min_i64(each, most) * j->rank_count, most);
}

/* Gives the passes that the first rank has in a step. */
static int64_t divide_training(plan_options *options, job *j, job_shape shape)
{
    config *cfg = j->cfg;
    const batching *b = &j->batching;
    if (j->fit.chooses_batch)
        cfg->train.batch_size = automatic_batch(j, shape);
    else
        cfg->run.pass_size =
            shape.pass_size == SHAPE_AS_ASKED ? j->fit.given.pass_size : shape.pass_size;
    j->batching = batching_make(cfg, training_samples(j), j->rank_count);
    options->recompute = shape.recompute;
    options->rule = &cfg->optimizer.rule;
    options->schedule = choose_schedule(cfg, b->total_steps);
    options->grains = b->exact ? ceil_div(b->global_batch, b->micro_batch) : 0;
    options->bf16_wire = cfg->train.allreduce_precision == PRECISION_BF16;
    if (j->rank_count > 1)
        options->bucket_bytes = (size_t)max_i64((int64_t)cfg->run.bucket_size, 1);
    return batching_pass_count(b, 0, 0);
}

static status add_class_weights(job *j)
{
    if (j->train)
        return class_weights_make(&j->graph->class_weights, j->cfg, j->train);
    if (!j->cfg->train.class_weights || job_is_detector(j))
        return OK;
    /* Without data the job never runs, and only their size matters. */
    j->graph->class_weights = calloc((size_t)j->cfg->model.classes, sizeof(float));
    return j->graph->class_weights ? OK : fail_memory();
}

static void discard_plan(job *j)
{
    plan_destroy(j->plan);
    graph_destroy(j->graph);
    j->plan = NULL;
    j->graph = NULL;
}

status job_compile(job *j, job_shape shape)
{
    config *cfg = j->cfg;
    discard_plan(j);
    j->fit.shape = shape;
    plan_options options = {.lanes = 1, .threads = 1, .keeps_filters = cfg->run.keep_filters};
    int pass_size = 1;
    int64_t passes = 1;
    if (j->purpose == JOB_TRAIN) {
        passes = divide_training(&options, j, shape);
        pass_size = j->batching.pass_size;
    } else if (j->purpose == JOB_EVALUATE) {
        int64_t samples = dataset_describe(j->val)->count;
        pass_size =
            (int)min_i64(batching_make(cfg, samples, j->rank_count).pass_size, shape.pass_size);
        passes = ceil_div(samples, (int64_t)pass_size * j->rank_count);
    }
    if (!j->device.is_gpu)
        choose_threads(&options, cfg, j->cores.per_rank, min_i64(passes, shape.lanes),
                       j->purpose != JOB_PREDICT);
    TRY(model_build(&j->graph, cfg, pass_size, j->purpose != JOB_PREDICT));
    if (j->purpose == JOB_TRAIN)
        TRY(add_class_weights(j));
    TRY(plan_create(&j->plan, j->graph, &j->device, &options));
    cfg->data.workers = j->fit.given.workers;
    cfg->data.prefetch = j->fit.given.prefetch;
    choose_loader(j);
    return OK;
}

static size_t firm_host_bytes(const job *j)
{
    if (j->purpose == JOB_PREDICT)
        return 0;
    if (j->purpose == JOB_EVALUATE)
        return dataset_describe(j->val)->host_bytes +
               (size_t)validate_slots(j) * j->plan->layout.input_bytes;
    host_bytes host = host_bytes_plan(j);
    return host.total - host.cache;
}

static size_t bytes_left(size_t of, size_t taken)
{
    return of > taken ? of - taken : 0;
}

job_cost job_cost_now(const job *j)
{
    if (!j->plan)
        return (job_cost){0};
    job_cost cost = {.pass_size = job_pass_size(j),
                     .lanes = j->plan->options.lanes,
                     .device = plan_measure(j->plan),
                     .recomputed_share = j->plan->recomputed_share};
    cost.host_bytes = j->device.is_gpu ? 0 : firm_host_bytes(j);
    size_t safe = j->fit.room.free_bytes, limit = j->cfg->run.memory_limit;
    cost.free_bytes = bytes_left(safe + j->fit.room.reserve_bytes, cost.host_bytes);
    cost.is_stated = limit && limit <= cost.free_bytes;
    cost.available_bytes = cost.is_stated ? limit : bytes_left(safe, cost.host_bytes);
    return cost;
}

status job_cost_with(job_cost *out, const job *j, config settings, job_shape shape)
{
    job other = *j;
    other.cfg = &settings;
    other.graph = NULL;
    other.plan = NULL;
    other.fit.chooses_batch = false;
    other.fit.given.pass_size = settings.run.pass_size;
    status st = job_compile(&other, shape);
    *out = job_cost_now(&other);
    discard_plan(&other);
    return st == ERR_MEMORY ? st : OK;
}

config job_settings_for_pass(const job *j, int size)
{
    config settings = *j->cfg;
    int64_t passes = (int64_t)j->rank_count * j->plan->options.lanes;
    settings.train.batch_size = (int)min_i64(size * passes, CONFIG_MAX_BATCH);
    settings.train.batch_accumulation = 1;
    settings.train.exact_grain = settings.train.exact_grain ? size : 0;
    settings.run.pass_size = CONFIG_AUTO;
    return settings;
}

double cost_excess(const job_cost *cost)
{
    return cost->device.total ? (double)cost->device.total - (double)cost->available_bytes
                              : INFINITY;
}

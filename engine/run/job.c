#include "engine/run/job.h"

#include "engine/classes/weights.h"
#include "engine/models/input_notes.h"
#include "engine/models/model.h"
#include "engine/run/choices.h"

#include <stdlib.h>
#include <string.h>

static status open_device(job *j)
{
    config *cfg = j->cfg;
    TRY(device_open(&j->device, &j->gpus, cfg->run.device, config_where(cfg, "run.device"),
                    j->ranks));
    /* Saved weights are fp32, so any device can score them, whatever they were trained in. */
    if (j->purpose != JOB_TRAIN && !(j->device.precisions & precision_bit(cfg->train.precision)))
        cfg->train.precision = PRECISION_AUTO;
    return device_choose_precision(cfg, &j->device);
}

static status open_data(job *j, problem_list *problems)
{
    config *cfg = j->cfg;
    if (!config_is_set(cfg, "data.format"))
        return fail(ERR_INPUT,
                    "%s: data.format is not set; add format = folder, list, csv, cifar, idx, kitti "
                    "or synthetic under [data]",
                    cfg->path);
    bool validates_alone = j->purpose != JOB_TRAIN && cfg->data.val;
    if (cfg->data.format != FORMAT_SYNTHETIC && !cfg->data.train && !validates_alone)
        return fail(ERR_INPUT, "%s: data.train is not set; add `train = PATH` under [data]%s",
                    config_where(cfg, "data.train"),
                    j->purpose == JOB_PREDICT ? ", or set data.shape and model.classes" : "");
    dataset_options options = {.format = cfg->data.format,
                               .train = cfg->data.train,
                               .val = cfg->data.val,
                               .val_fraction = cfg->data.val_fraction,
                               .limit = cfg->data.limit,
                               .shape = cfg->data.shape,
                               .classes = cfg->model.classes,
                               .class_names = job_is_detector(j) ? cfg->detect.classes : NULL,
                               .val_only = j->purpose == JOB_EVALUATE || validates_alone,
                               .root = cfg->data.root,
                               .class_names_file = cfg->data.class_names,
                               .image_column = cfg->data.image_column,
                               .label_column = cfg->data.label_column,
                               .output = cfg->run.output,
                               .cache_dir = cfg->data.cache_dir,
                               .known_names = j->trained_labels.names,
                               .known_name_count = j->trained_labels.count,
                               .bad_samples = cfg->data.bad_samples,
                               .problems = problems};
    dataset_destroy(j->val);
    dataset_destroy(j->train);
    TRY(dataset_open(&j->train, &j->val, &options));
    if (j->purpose == JOB_EVALUATE && !j->val)
        return fail(ERR_INPUT, "%s: there is no validation set; set %sdata.val_fraction",
                    config_where(cfg, "data.val"),
                    cfg->data.format == FORMAT_SYNTHETIC ? "" : "data.val or ");
    if (!j->train && !j->val)
        return OK;
    const dataset_info *info = dataset_describe(j->train ? j->train : j->val);
    const double *mean = cfg->data.mean, *std = cfg->data.std;
    bool one_mean = mean[0] == mean[1] && mean[1] == mean[2];
    if (info->shape.channels == 1 && !(one_mean && std[0] == std[1] && std[1] == std[2]))
        return fail(ERR_INPUT, "%s: the images have one channel, so give one value, not three",
                    config_where(cfg, one_mean ? "data.std" : "data.mean"));
    cfg->data.shape = info->shape;
    cfg->model.classes = info->classes;
    return OK;
}

/* Settles the input's shape and the class count. Our own weights files record both, so that
 * predicting needs no data. */
static status learn_sizes(job *j)
{
    config *cfg = j->cfg;
    if (j->purpose != JOB_TRAIN) {
        image_shape shape;
        int classes;
        TRY(weights_describe(&shape, &classes, j->weights_path));
        TRY(class_labels_read(&j->trained_labels, j->weights_path));
        cfg->data.shape = cfg->data.shape.channels ? cfg->data.shape : shape;
        cfg->model.classes = cfg->model.classes ? cfg->model.classes : classes;
    }
    if (job_is_detector(j) && !cfg->data.shape.channels)
        cfg->data.shape = DETECTION_SHAPE;
    bool has_own_shape = cfg->data.format == FORMAT_IDX || cfg->data.format == FORMAT_CIFAR;
    if (!has_own_shape && !cfg->data.shape.channels)
        cfg->data.shape = model_default_shape(cfg);
    bool classes_known =
        cfg->model.classes || (cfg->layer_count && cfg->layers[cfg->layer_count - 1].channels);
    if (j->purpose == JOB_PREDICT && cfg->data.shape.channels && classes_known)
        return OK;
    return open_data(j, j->problems);
}

/* Any problems are already in the job's list. */
static status reopen_data(job *j)
{
    problem_list repeated = {0};
    status st = open_data(j, j->problems ? &repeated : NULL);
    problems_release(&repeated);
    return st;
}

static status check_memory(const job *j)
{
    size_t needed = plan_measure(j->plan).total, limit = j->cfg->run.memory_limit;
    bool gpu = j->device.is_gpu;
    size_t share = gpu ? j->device.free_bytes : j->cores.memory_bytes;
    const char *cure = "lower train.batch_size and raise train.batch_accumulation to match";
    if (j->cfg->train.exact_grain)
        cure = gpu ? "lower train.exact_grain" : "lower train.exact_grain or run.threads";
    if (limit && needed > limit)
        return fail(ERR_INPUT, "%s: each rank needs %s (%zu bytes), and run.memory_limit is %s; %s",
                    config_where(j->cfg, "run.memory_limit"), text_bytes(needed).text, needed,
                    text_bytes(limit).text, cure);
    if (needed > share)
        return fail(ERR_INPUT, "%s: each rank needs %s, and %s has %s %s; %s",
                    config_where(j->cfg, "train.batch_size"), text_bytes(needed).text,
                    gpu ? "its GPU" : "this machine", text_bytes(share).text,
                    gpu ? "free" : "free for each", cure);
    return OK;
}

static status compile(job *j)
{
    config *cfg = j->cfg;
    int ranks = j->rank_count, pass_size = 1;
    int64_t passes = 1;
    plan_options options = {.lanes = 1, .threads = 1};
    if (j->purpose == JOB_TRAIN) {
        const batching *b = &j->batching;
        j->batching = batching_make(cfg, dataset_describe(j->train)->count, ranks);
        pass_size = b->pass_size;
        passes = batching_pass_count(b, 0, 0);
        options.recompute = cfg->run.recompute;
        options.rule = &cfg->optimizer.rule;
        options.schedule = choose_schedule(cfg, b->total_steps);
        options.grains = b->exact ? ceil_div(b->global_batch, b->micro_batch) : 0;
        options.bucket_bytes =
            j->device.is_gpu && ranks > 1 ? (size_t)max_i64((int64_t)cfg->run.bucket_size, 1) : 0;
    } else if (j->purpose == JOB_EVALUATE) {
        int64_t samples = dataset_describe(j->val)->count;
        pass_size = batching_make(cfg, samples, ranks).pass_size;
        passes = ceil_div(samples, (int64_t)pass_size * ranks);
    }
    if (!j->device.is_gpu)
        choose_threads(&options, cfg, j->cores.per_rank, passes, j->purpose != JOB_PREDICT);
    TRY(model_build(&j->graph, cfg, pass_size, j->purpose != JOB_PREDICT));
    /* Synthetic labels and the list of names depend on the class count, which is the model's. */
    bool relabel = j->purpose != JOB_PREDICT && cfg->model.classes != model_classes(j->graph) &&
                   (cfg->data.format == FORMAT_SYNTHETIC ||
                    dataset_describe(j->train ? j->train : j->val)->class_names);
    cfg->model.classes = model_classes(j->graph);
    if (relabel)
        TRY(reopen_data(j));
    if (j->purpose == JOB_TRAIN)
        TRY(class_weights_make(&j->graph->class_weights, cfg, j->train));
    TRY(plan_create(&j->plan, j->graph, &j->device, &options));
    choose_loader(j);
    if (j->purpose != JOB_TRAIN)
        return OK;
    if (j->plan->layout.span_count == 0)
        return fail(ERR_INPUT,
                    "%s: the model has nothing to learn; add a conv or linear layer, or "
                    "leave some lr_mult above 0",
                    cfg->path);
    return OK;
}

static status build(job *j)
{
    TRY(open_device(j));
    TRY(learn_sizes(j));
    TRY(compile(j));
    TRY(check_memory(j));
    return job_start(j);
}

status job_check_length(const config *cfg)
{
    if (cfg->train.epochs || cfg->train.steps)
        return OK;
    return fail(ERR_INPUT, "%s: the run has no length; set train.epochs or train.steps",
                config_where(cfg, "train.epochs"));
}

/* Goes through the stages of `build` that earlier failures leave possible. */
static status inspect(job *j)
{
    problem_list *problems = j->problems;
    status length = job_check_length(j->cfg);
    TRY(problems_take(problems, PROBLEM_SETUP, length));
    if (length != OK)
        j->cfg->train.epochs = 1;
    status device = open_device(j);
    TRY(problems_take(problems, PROBLEM_SETUP, device));
    status sizes = learn_sizes(j);
    TRY(problems_take(problems, PROBLEM_SETUP, sizes));
    if (device != OK || sizes != OK || !j->train)
        return OK;
    status compiled = compile(j);
    if (compiled != OK)
        return problems_take(problems, PROBLEM_SETUP, compiled);
    TRY(problems_take(problems, PROBLEM_SETUP, check_memory(j)));
    return j->weights_path ? problems_take(problems, PROBLEM_SETUP, job_start(j)) : OK;
}

static status create(job **out, job settings, const char *weights_path)
{
    *out = NULL;
    job *j = malloc(sizeof *j);
    if (!j)
        return fail_memory();
    *j = settings;
    j->rank_count = comm_size(j->ranks);
    status st = weights_path && !(j->weights_path = strdup(weights_path)) ? fail_memory() : OK;
    if (st == OK)
        st = j->problems ? inspect(j) : build(j);
    if (st == OK)
        *out = j;
    else
        job_destroy(j);
    return st;
}

status job_create(job **out, job_purpose purpose, config *cfg, comm *ranks, core_count cores,
                  const char *weights_path)
{
    return create(out, (job){.purpose = purpose, .cfg = cfg, .ranks = ranks, .cores = cores},
                  weights_path);
}

status job_inspect(job **out, problem_list *problems, config *cfg, comm *ranks, core_count cores,
                   const char *weights_path)
{
    job settings = {
        .purpose = JOB_TRAIN, .cfg = cfg, .ranks = ranks, .cores = cores, .problems = problems};
    return create(out, settings, weights_path);
}

void job_destroy(job *j)
{
    if (!j)
        return;
    executor_destroy(j->executor);
    plan_destroy(j->plan);
    graph_destroy(j->graph);
    dataset_destroy(j->val);
    dataset_destroy(j->train);
    device_close(&j->device);
    class_labels_release(&j->trained_labels);
    free(j->weights_path);
    free(j);
}

device_text job_device_text(const job *j)
{
    device_text out;
    snprintf(out.text, sizeof out.text, "%s (%s) in %s", j->device.name, j->device.description,
             precision_name(j->graph->precision));
    return out;
}

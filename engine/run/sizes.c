/* A job's data, the shape of its input and its class count. */
#include "base/file.h"
#include "engine/models/model.h"
#include "engine/run/job.h"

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

/* The first path or key that is missing, or NULL. */
static const char *missing_data(const config *cfg)
{
    if (cfg->data.format == FORMAT_SYNTHETIC)
        return NULL;
    if (!config_is_set(cfg, "data.format"))
        return "data.format";
    const char *paths[] = {cfg->data.train, cfg->data.val, cfg->data.root, cfg->data.class_names};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && !path_exists(paths[i]))
            return paths[i];
    return cfg->data.train ? NULL : "data.train";
}

static status go_without_data(job *j, const char *missing, bool classes_known)
{
    const int cifar_10 = 10, imagenet = 1000;
    config *cfg = j->cfg;
    bool cifar = cfg->data.format == FORMAT_CIFAR;
    if (cifar && !cfg->data.shape.channels)
        cfg->data.shape = (image_shape){3, 32, 32};
    j->guesses_classes = !classes_known && (cifar || cfg->model.name != MODEL_LAYERS);
    if (j->guesses_classes)
        cfg->model.classes = cifar ? cifar_10 : imagenet;
    bool has_shape = cfg->data.shape.channels, has_classes = classes_known || j->guesses_classes;
    if (has_shape && has_classes)
        return OK;
    return fail(ERR_INPUT, "%s: %s is missing; to plan without the data, set %s%s%s", cfg->path,
                missing, has_shape ? "" : "data.shape", has_shape || has_classes ? "" : " and ",
                has_classes ? "" : "model.classes");
}

/* Our own weights files record the shape and the class count, so that predicting needs no data. */
static status find_sizes(job *j)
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
    const char *missing = j->only_plans ? missing_data(cfg) : NULL;
    return missing ? go_without_data(j, missing, classes_known) : open_data(j, j->problems);
}

/* Any problems are already in the job's list. */
static status reopen_data(job *j)
{
    problem_list repeated = {0};
    status st = open_data(j, j->problems ? &repeated : NULL);
    problems_release(&repeated);
    return st;
}

/* Synthetic labels and the list of names depend on the class count, which is the model's. */
static status take_classes_from_model(job *j)
{
    config *cfg = j->cfg;
    const dataset *set = j->train ? j->train : j->val;
    graph *g;
    TRY(model_build(&g, cfg, 1, j->purpose != JOB_PREDICT));
    int before = cfg->model.classes;
    cfg->model.classes = model_classes(g);
    graph_destroy(g);
    bool relabel = set && j->purpose != JOB_PREDICT && cfg->model.classes != before &&
                   (cfg->data.format == FORMAT_SYNTHETIC || dataset_describe(set)->class_names);
    return relabel ? reopen_data(j) : OK;
}

status job_learn_sizes(job *j)
{
    TRY(find_sizes(j));
    /* Inspection records a training set that cannot be opened, and has nothing more to learn. */
    return j->problems && !j->train ? OK : take_classes_from_model(j);
}

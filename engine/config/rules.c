/* Defaults and checks that depend on more than one key. */
#include "engine/config/resolve.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/config/keys/lookup.h"
#include "engine/config/value/value.h"

#include <string.h>

/* Of two keys that disagree, the place to report: an override is the likelier cause. */
static const char *where_either(const config *cfg, const char *first, const char *second)
{
    bool second_wins =
        !config_is_set(cfg, first) || strcmp(config_where(cfg, second), COMMAND_LINE) == 0;
    return config_where(cfg, second_wins ? second : first);
}

/* torchvision's. Negative, and so unset, for a model that has no such layer of ours. */
static double usual_dropout(model_name name)
{
    if (name == MODEL_LAYERS || name == MODEL_DETECTNET)
        return -1;
    if (name >= MODEL_RESNET18 && name <= MODEL_RESNET50)
        return 0;
    return name == MODEL_EFFICIENTNET_B2 || name == MODEL_EFFICIENTNET_B3 ? 0.3 : 0.2;
}

static status resolve_model(config *cfg)
{
    const section_list *layers = &cfg->store->layers;
    if (!config_is_set(cfg, "model.name") && layers->count == 0)
        return fail(ERR_INPUT,
                    "%s: there is no model; add [layer NAME] sections, or a name such as resnet18 "
                    "under [model]",
                    cfg->path);
    if (!config_is_set(cfg, "model.dropout"))
        cfg->model.dropout = usual_dropout(cfg->model.name);
    bool classifier = cfg->model.name != MODEL_DETECTNET;
    if (classifier)
        cfg->model.backbone = BACKBONE_LAYERS;
    const char *chooser = classifier ? "model.name" : "model.backbone";
    bool layered =
        classifier ? cfg->model.name == MODEL_LAYERS : cfg->model.backbone == BACKBONE_LAYERS;
    if (layered && layers->count == 0)
        return fail(ERR_INPUT, "%s: %s = layers, but there are none; add [layer NAME] sections",
                    config_where(cfg, chooser), chooser);
    if (!layered && layers->count > 0)
        return fail(ERR_INPUT,
                    "%s: a built-in %s takes no [layer] sections; remove them, or set %s = layers",
                    layers->items[0].where, classifier ? "model" : "backbone", chooser);
    if (classifier)
        return OK;

    if (cfg->model.classes != 0 && cfg->model.classes != cfg->detect.class_count)
        return fail(ERR_INPUT,
                    "%s: model.classes is %d, but detect.classes names %d; remove model.classes, "
                    "or name every class",
                    where_either(cfg, "model.classes", "detect.classes"), cfg->model.classes,
                    cfg->detect.class_count);
    cfg->model.classes = cfg->detect.class_count;
    return OK;
}

static status check_grey(const config *cfg, const char *key, const double values[3])
{
    if (cfg->data.shape.channels != 1 || (values[0] == values[1] && values[0] == values[2]))
        return OK;
    return fail(ERR_INPUT, "%s: %s has three values, but data.shape has one channel; give one",
                where_either(cfg, key, "data.shape"), key);
}

static status check_data(config *cfg)
{
    /* Prediction needs no data, so the format may be missing until a set is opened. */
    const char *where = where_either(cfg, "data.format", "model.name");
    bool detector = cfg->model.name == MODEL_DETECTNET;
    if (!config_is_set(cfg, "data.format"))
        cfg->data.format = detector ? FORMAT_KITTI : FORMAT_FOLDER;
    if (cfg->data.format == FORMAT_KITTI && !detector)
        return fail(ERR_INPUT, "%s: kitti data is for a detector; set model.name = detectnet",
                    where);
    if (cfg->data.format != FORMAT_KITTI && cfg->data.format != FORMAT_SYNTHETIC && detector)
        return fail(ERR_INPUT, "%s: detectnet needs boxes; set data.format = kitti or synthetic",
                    where);
    TRY(check_grey(cfg, "data.mean", cfg->data.mean));
    return check_grey(cfg, "data.std", cfg->data.std);
}

static bool section_is_given(const section *s)
{
    for (int i = 0; i < s->spec->key_count; i++)
        if (s->settings[i].text)
            return true;
    return s->where != NULL;
}

static status resolve_augment(config *cfg)
{
    augment_options *a = &cfg->augment;
    if (!config_is_set(cfg, "augment.enabled"))
        cfg->augment_enabled = section_is_given(&cfg->store->plain[SECTION_AUGMENT]);
    if (!cfg->augment_enabled) {
        *a = (augment_options){0};
        return OK;
    }
    if (!config_is_set(cfg, "augment.scale_probability"))
        a->scale_probability =
            config_is_set(cfg, "augment.scale_min") || config_is_set(cfg, "augment.scale_max");
    if (!config_is_set(cfg, "augment.rotate_probability"))
        a->rotate_probability = config_is_set(cfg, "augment.rotate");
    if (!config_is_set(cfg, "augment.hue_probability"))
        a->hue_probability = config_is_set(cfg, "augment.hue");
    if (!config_is_set(cfg, "augment.desaturate_probability"))
        a->desaturate_probability = config_is_set(cfg, "augment.desaturate");
    if (a->resized_crop && cfg->model.name == MODEL_DETECTNET)
        return fail(ERR_INPUT,
                    "%s: augment.resized_crop is for classifiers; use scale_min and scale_max",
                    config_where(cfg, "augment.resized_crop"));
    if (a->scale_min > a->scale_max)
        return fail(ERR_INPUT, "%s: augment.scale_min (%g) is above scale_max (%g); change one",
                    where_either(cfg, "augment.scale_min", "augment.scale_max"), a->scale_min,
                    a->scale_max);
    return OK;
}

int config_usual_batch(const config *cfg)
{
    return cfg->model.name == MODEL_DETECTNET ? 2 : 32;
}

static status resolve_batch(config *cfg)
{
    if (!config_is_set(cfg, "train.batch_size"))
        cfg->train.batch_size = config_usual_batch(cfg);
    int64_t batch = (int64_t)cfg->train.batch_size * cfg->train.batch_accumulation;
    if (batch > CONFIG_MAX_BATCH)
        return fail(ERR_INPUT,
                    "%s: train.batch_size x train.batch_accumulation is %s, over the limit of %s; "
                    "lower one",
                    where_either(cfg, "train.batch_accumulation", "train.batch_size"),
                    text_count(batch).text, text_count(CONFIG_MAX_BATCH).text);
    return OK;
}

static status resolve_optimizer(config *cfg)
{
    bool adam = optimizer_is_adam(cfg);
    if (adam && !config_is_set(cfg, "optimizer.lr"))
        cfg->optimizer.lr = 0.001;

    /* momentum and beta1 share a field, so read the one that counts again. */
    const section *s = &cfg->store->plain[SECTION_OPTIMIZER];
    const char *source = adam && config_is_set(cfg, "optimizer.beta1") ? "beta1" : "momentum";
    cfg->optimizer.rule.momentum = adam ? 0.9 : 0;
    if (section_setting(s, source)->text)
        TRY(resolve_key(cfg, cfg, s, key_index(s->spec, source)));
    if (cfg->optimizer.rule.type == OPTIMIZER_NESTEROV && cfg->optimizer.rule.momentum == 0)
        return fail(ERR_INPUT, "%s: nesterov needs momentum; set optimizer.momentum, such as 0.9",
                    where_either(cfg, "optimizer.momentum", "optimizer.type"));
    return OK;
}

static status check_schedule(const config *cfg)
{
    schedule_policy policy = cfg->optimizer.schedule;
    const char *where = config_where(cfg, "optimizer.schedule");
    if ((policy == SCHEDULE_STEP || policy == SCHEDULE_SIGMOID) &&
        !config_is_set(cfg, "optimizer.step_size"))
        return fail(ERR_INPUT, "%s: this schedule needs optimizer.step_size, such as 1000 or 33%%",
                    where);
    if (policy == SCHEDULE_MULTISTEP && cfg->optimizer.milestone_count == 0)
        return fail(ERR_INPUT, "%s: this schedule needs optimizer.milestones, such as 50%%, 75%%",
                    where);
    if (policy == SCHEDULE_COSINE && cfg->optimizer.min_lr > cfg->optimizer.lr)
        return fail(ERR_INPUT, "%s: optimizer.min_lr (%g) is above optimizer.lr (%g); lower it",
                    where_either(cfg, "optimizer.min_lr", "optimizer.lr"), cfg->optimizer.min_lr,
                    cfg->optimizer.lr);
    bool needs_sign = policy == SCHEDULE_STEP || policy == SCHEDULE_MULTISTEP ||
                      policy == SCHEDULE_EXP || policy == SCHEDULE_INV;
    if (needs_sign && cfg->optimizer.gamma < 0)
        return fail(ERR_INPUT,
                    "%s: only sigmoid takes a negative optimizer.gamma; make it positive",
                    where_either(cfg, "optimizer.gamma", "optimizer.schedule"));
    return OK;
}

static status resolve_output(config *cfg)
{
    if (cfg->run.output)
        return OK;
    const char *name = path_name(cfg->path);
    const char *dot = strrchr(name + strspn(name, "."), '.');
    int length = (int)(dot ? (size_t)(dot - name) : strlen(name));
    const char *relative = store_format(cfg->store, "runs/%.*s", length, name);
    if (!relative)
        return fail_memory();
    status st = expand_path(&cfg->run.output, cfg->store, relative, NULL);
    return st == OK ? OK : fail(st, "%s: run.output: %s", cfg->path, status_message());
}

status resolve_rules(config *cfg)
{
    TRY(resolve_model(cfg));
    TRY(check_data(cfg));
    TRY(resolve_augment(cfg));
    TRY(resolve_batch(cfg));
    TRY(resolve_optimizer(cfg));
    TRY(check_schedule(cfg));
    return resolve_output(cfg);
}

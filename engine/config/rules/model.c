/* Rules of [model] and [detect] that join several keys. */
#include "engine/config/resolve.h"

/* A new model does not compile until it has a case below. */
#pragma GCC diagnostic error "-Wswitch"

/* torchvision's. Negative, and so unset, for a model that has no such layer of ours. */
static double usual_dropout(model_name name)
{
    switch (name) {
    case MODEL_RESNET18:
    case MODEL_RESNET34:
    case MODEL_RESNET50:
        return 0;
    case MODEL_GOOGLENET:
    case MODEL_EFFICIENTNET_B0:
    case MODEL_EFFICIENTNET_B1:
        return 0.2;
    case MODEL_EFFICIENTNET_B2:
    case MODEL_EFFICIENTNET_B3:
        return 0.3;
    case MODEL_LAYERS:
    case MODEL_DETECTNET:
    case MODEL_CAFFE:
        break;
    }
    return -1;
}

status resolve_model(config *cfg)
{
    const section_list *layers = &cfg->store->layers;
    if (!config_is_set(cfg, "model.name") && layers->count == 0)
        return fail(ERR_INPUT,
                    "%s: there is no model; add [layer NAME] sections, or a name such as resnet18 "
                    "under [model]",
                    cfg->path);
    if (cfg->model.name == MODEL_DETECTNET)
        cfg->model.goal = GOAL_DETECT;
    if (!config_is_set(cfg, "model.dropout"))
        cfg->model.dropout = usual_dropout(cfg->model.name);
    bool whole = cfg->model.name != MODEL_DETECTNET;
    if (whole)
        cfg->model.backbone = BACKBONE_LAYERS;
    const char *chooser = whole ? "model.name" : "model.backbone";
    bool layered = whole ? cfg->model.name == MODEL_LAYERS : cfg->model.backbone == BACKBONE_LAYERS;
    if (layered && layers->count == 0)
        return fail(ERR_INPUT, "%s: %s = layers, but there are none; add [layer NAME] sections",
                    config_where(cfg, chooser), chooser);
    if (!layered && layers->count > 0)
        return fail(ERR_INPUT,
                    "%s: a %s takes no [layer] sections; remove them, or set %s = layers",
                    layers->items[0].where,
                    cfg->model.name == MODEL_CAFFE ? "Caffe network"
                    : whole                        ? "built-in model"
                                                   : "built-in backbone",
                    chooser);
    if (cfg->model.name == MODEL_CAFFE && config_is_set(cfg, "model.dropout"))
        return fail(ERR_INPUT,
                    "%s: model.dropout is for built-in models; remove it, and change the network's "
                    "dropout_ratio",
                    config_where(cfg, "model.dropout"));
    if (!config_is_detector(cfg))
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

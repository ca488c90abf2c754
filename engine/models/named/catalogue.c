#include "engine/models/named/named.h"

#include "base/file.h"

static const struct {
    const char *title;
    int side; /* of the crop that torchvision scores it on */
    tensor_id (*add)(graph *g, const config *cfg, tensor_id x);
} models[] = {
    [MODEL_LAYERS] = {"the config's layers", 0, NULL},
    [MODEL_GOOGLENET] = {"GoogLeNet", 224, googlenet_add},
    [MODEL_RESNET18] = {"ResNet-18", 224, resnet_add},
    [MODEL_RESNET34] = {"ResNet-34", 224, resnet_add},
    [MODEL_RESNET50] = {"ResNet-50", 224, resnet_add},
    [MODEL_EFFICIENTNET_B0] = {"EfficientNet-B0", 224, efficientnet_add},
    [MODEL_EFFICIENTNET_B1] = {"EfficientNet-B1", 240, efficientnet_add},
    [MODEL_EFFICIENTNET_B2] = {"EfficientNet-B2", 288, efficientnet_add},
    [MODEL_EFFICIENTNET_B3] = {"EfficientNet-B3", 300, efficientnet_add},
    [MODEL_CAFFE] = {NULL, 0, NULL},
};

image_shape model_default_shape(const config *cfg)
{
    int side = models[cfg->model.name].side;
    return (image_shape){.channels = side ? 3 : 0, .height = side, .width = side};
}

const char *model_title(const config *cfg)
{
    static const char *const detectors[] = {
        [BACKBONE_GOOGLENET] = "DetectNet on GoogLeNet",
        [BACKBONE_LAYERS] = "DetectNet on the config's layers",
        [BACKBONE_RESNET18] = "DetectNet on ResNet-18",
    };
    if (cfg->model.name == MODEL_CAFFE)
        return path_name(cfg->model.network_path);
    return cfg->model.name == MODEL_DETECTNET ? detectors[cfg->model.backbone]
                                              : models[cfg->model.name].title;
}

tensor_id named_add(graph *g, const config *cfg, tensor_id x)
{
    if (models[cfg->model.name].add)
        return models[cfg->model.name].add(g, cfg, x);
    g->failure = fail(ERR_RUNTIME, "this model has no row in engine/models/named/catalogue.c");
    return 0;
}

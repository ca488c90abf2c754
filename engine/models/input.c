/* The uploaded pixels, and their normalization. */
#include "engine/models/input.h"

#include "base/file.h"
#include "data/caffe/label_ids.h"
#include "data/caffe/mean.h"
#include "data/footprint/sizes.h"
#include "data/formats/format.h"
#include "data/images/pixels.h"
#include "engine/io/safetensors.h"
#include "engine/models/input_notes.h"
#include "engine/models/model.h"
#include "engine/ops/op.h"

#include <stdlib.h>

static short_text size_text(image_shape s)
{
    return shape_text(shape_image(DTYPE_U8, 1, s.height, s.width, s.channels));
}

static status read_saved_mean(mean_image *out, const safetensors *file, int index, const char *path)
{
    const stored_tensor *t = safetensors_at(file, index);
    const int64_t *d = t->dims;
    if (t->rank != 4 || d[0] != 1 || (d[1] != 1 && d[1] != 3) || d[2] < 1 || d[3] < 1 ||
        d[2] > IMAGE_MAX_SIDE || d[3] > IMAGE_MAX_SIDE)
        return fail(ERR_INPUT, "%s: its " INPUT_MEAN_NAME " is no image; copy the file again",
                    path);
    out->shape = (image_shape){(int)d[1], (int)d[2], (int)d[3]};
    int64_t channels = d[1], area = d[2] * d[3];
    float *plane = malloc((size_t)area * sizeof *plane);
    out->values = malloc(image_bytes(out->shape) * sizeof *out->values);
    status st = plane && out->values ? OK : fail_memory();
    for (int64_t c = 0; st == OK && c < channels; c++) {
        st = safetensors_read(plane, file, index, c * area, area);
        for (int64_t i = 0; st == OK && i < area; i++)
            out->values[i * channels + c] = plane[i];
    }
    free(plane);
    return st;
}

/* From a mean.binaryproto, or from weights that hold one. The caller frees out->values, also after
 * a failure. */
static status read_mean(mean_image *out, const config *cfg)
{
    const char *path = cfg->data.mean_image;
    safetensors *file = NULL;
    *out = (mean_image){0};
    int index = safetensors_open(&file, path) == OK ? safetensors_find(file, INPUT_MEAN_NAME) : -1;
    status st = index < 0 ? mean_read(out, path) : read_saved_mean(out, file, index, path);
    safetensors_close(file);
    if (st != OK)
        return fail(st, "%s: data.mean_image: %s", config_where(cfg, "data.mean_image"),
                    status_message());
    return OK;
}

tensor_id model_add_input(graph *g, const config *cfg, int samples)
{
    image_shape in = cfg->data.shape;
    g->pixels = graph_add_tensor(g, "the input", "", ROLE_PIXELS,
                                 shape_image(DTYPE_U8, samples, in.height, in.width, in.channels));
    graph_node node = {.op = &op_normalize, .name = "input", .inputs = {g->pixels}};
    for (int c = 0; c < 3; c++) {
        node.params.normalize.mean[c] = (float)cfg->data.mean[c];
        node.params.normalize.std[c] = (float)cfg->data.std[c];
    }
    if (cfg->data.mean_image && g->failure == OK) {
        mean_image mean;
        g->failure = read_mean(&mean, cfg);
        g->mean_image = mean.values;
        image_shape s = mean.shape, whole = cfg->data.crop ? cfg->data.crop_from : in;
        if (g->failure == OK && (!shapes_equal(s, whole) || s.channels != in.channels))
            g->failure = fail(ERR_INPUT,
                              "%s: the mean image %s is %s, but the pictures that it is taken from "
                              "are %s; use their own mean, or set data.crop to cut a smaller input",
                              config_where(cfg, "data.mean_image"), cfg->data.mean_image,
                              size_text(s).text, size_text(whole).text);
        node.weights[0] =
            graph_add_tensor(g, INPUT_MEAN_NAME, "", ROLE_STATISTIC,
                             shape_image(g->compute, 1, s.height, s.width, s.channels));
        g->tensors[node.weights[0]].constant = true;
    }
    return graph_add(g, node);
}

void input_mean_colour(uint8_t out[3], const graph *g, const config *cfg)
{
    double sums[3] = {0};
    tensor_shape shape = graph_shape(g, input_mean_tensor(g));
    int64_t count = g->mean_image ? shape_count(&shape) : 0;
    for (int64_t i = 0; i < count; i++)
        sums[i % shape.dims[AXIS_C]] += g->mean_image[i] / (double)shape_area(&shape);
    for (int c = 0; c < 3; c++)
        out[c] = (uint8_t)lrint(fmin(fmax(cfg->data.mean[c] + sums[c], 0), 255));
}

static bool shape_from_data(const config *cfg)
{
    const format_table *format = format_of(cfg->data.format);
    return format->has_paths && !format_lists_files(format);
}

image_shape input_guess_shape(const config *cfg)
{
    int crop = cfg->data.crop;
    if (config_is_detector(cfg))
        return DETECTION_SHAPE;
    if (cfg->data.format == FORMAT_IDX)
        return (image_shape){0};
    if (crop || cfg->data.format == FORMAT_CIFAR)
        return (image_shape){3, crop ? crop : 32, crop ? crop : 32};
    return model_default_shape(cfg);
}

static status settle_shape(config *cfg, image_shape mean, bool predicts)
{
    image_shape *shape = &cfg->data.shape, *from = &cfg->data.crop_from;
    int crop = cfg->data.crop;
    if (crop && !from->channels)
        *from = mean;
    if (from->channels && (from->height < crop || from->width < crop))
        return fail(ERR_INPUT, "%s: data.crop is %d, but is cut from pictures of %s; lower it",
                    config_where(cfg, "data.crop"), crop, size_text(*from).text);
    image_shape implied = *from;
    if (crop)
        implied = (image_shape){from->channels    ? from->channels
                                : shape->channels ? shape->channels
                                                  : 3,
                                crop, crop};
    if (shape->channels && implied.channels && !shapes_equal(*shape, implied)) {
        const char *key = crop ? "data.crop" : "data.crop_from";
        return fail(ERR_INPUT, "%s: %s makes an input of %s, but data.shape is %s; change one",
                    config_where(cfg, key), key, size_text(implied).text, size_text(*shape).text);
    }
    bool data_decides = shape_from_data(cfg) && !from->channels;
    if (!shape->channels)
        *shape = implied.channels && !data_decides ? implied : mean;
    if (!shape->channels && (!data_decides || (predicts && config_is_detector(cfg))))
        *shape = input_guess_shape(cfg);
    return OK;
}

static status check_label_ids(const config *cfg)
{
    if (!config_is_detector(cfg) || !cfg->detect.label_ids)
        return OK;
    label_ids ids;
    status st =
        label_ids_parse(&ids, cfg->detect.label_ids, cfg->detect.classes, cfg->detect.class_count);
    return st == OK ? OK
                    : fail(st, "%s: %s", config_where(cfg, "detect.label_ids"), status_message());
}

status input_settle(config *cfg, input_use use)
{
    TRY(check_label_ids(cfg));
    if (use.trained_weights)
        TRY(input_notes_adopt(cfg, use.trained_weights, use.predicts));
    /* A plan without the data lacks the mean too. */
    if (use.only_plans && cfg->data.mean_image && !path_exists(cfg->data.mean_image) &&
        !(cfg->data.train && path_exists(cfg->data.train)))
        cfg->data.mean_image = NULL;
    mean_image mean = {0};
    status st = cfg->data.mean_image ? read_mean(&mean, cfg) : OK;
    free(mean.values);
    return st == OK ? settle_shape(cfg, mean.shape, use.predicts) : st;
}

status input_check_set(const config *cfg, const dataset *set)
{
    int crop = cfg->data.crop;
    if (!set || (!crop && !cfg->data.mean_image) || config_is_set(cfg, "data.crop_from") ||
        config_is_detector(cfg) || !shape_from_data(cfg))
        return OK;
    image_shape found = sizes_common_shape(set);
    image_shape mean = crop ? cfg->data.crop_from : cfg->data.shape;
    const char *origin = dataset_describe(set)->description;
    /* Stretching them all to the mean's size would hide that it is some other set's. */
    bool asks_to_fit = !crop && (config_is_set(cfg, "data.shape") || cfg->data.resize);
    if (found.channels && cfg->data.mean_image && !asks_to_fit && !shapes_equal(found, mean))
        return fail(ERR_INPUT,
                    "%s: its pictures are %s, but the mean image %s is %s; use their own mean, or "
                    "set data.crop_from = %s to stretch them",
                    origin, size_text(found).text, cfg->data.mean_image, size_text(mean).text,
                    size_text(mean).text);
    if (found.channels && !cfg->data.crop_from.channels &&
        min_i64(found.height, found.width) < crop)
        return fail(ERR_INPUT,
                    "%s: its pictures are %s, too small for data.crop = %d; lower that, or set "
                    "data.crop_from to a size to stretch them to",
                    origin, size_text(found).text, crop);
    return OK;
}

fit_rule input_rule(const config *cfg)
{
    return (fit_rule){.shape = cfg->data.shape,
                      .detection = config_is_detector(cfg),
                      .resize = cfg->data.resize,
                      .cuts = cfg->data.crop > 0,
                      .cut_from = cfg->data.crop_from};
}

/* Shrinking while decoding changes the pixels a little, so it is done only where training does. */
status input_prepare(uint8_t *out, image_placement *placement, const config *cfg, const char *path)
{
    fit_rule rule = input_rule(cfg);
    return image_prepare(out, placement, path, &rule,
                         format_lists_files(format_of(cfg->data.format)));
}

/* A job's settings: an INI file plus command-line overrides, parsed and checked. */
#ifndef ENGINE_CONFIG_CONFIG_H
#define ENGINE_CONFIG_CONFIG_H

#include "base/status.h"
#include "data/augment.h"
#include "data/cache/cache.h"
#include "data/dataset.h"
#include "engine/compile/memory/recompute.h"
#include "engine/detect/digits_rules.h"
#include "kernels/math/optimizer.h"
#include "kernels/math/schedule.h"
#include "kernels/precision.h"

#include <stdbool.h>
#include <stdio.h>

/* The value of a count whose key says `auto`. */
enum { CONFIG_AUTO = 0 };

/* Likewise for `all`. */
enum { CONFIG_ALL = 0 };

/* Of the global batch. */
enum { CONFIG_MAX_BATCH = 1 << 24 };

typedef enum {
    MODEL_LAYERS,
    MODEL_DETECTNET,
    MODEL_GOOGLENET,
    MODEL_RESNET18,
    MODEL_RESNET34,
    MODEL_RESNET50,
    MODEL_EFFICIENTNET_B0,
    MODEL_EFFICIENTNET_B1,
    MODEL_EFFICIENTNET_B2,
    MODEL_EFFICIENTNET_B3,
    MODEL_CAFFE, /* a prototxt file */
} model_name;
/* Only a Caffe network regresses: its loss is a distance, and its output is not class scores. */
typedef enum { GOAL_CLASSIFY, GOAL_DETECT, GOAL_REGRESS } model_goal;
typedef enum { DIALECT_AUTO, DIALECT_BVLC, DIALECT_NVCAFFE } caffe_dialect;
typedef enum { BACKBONE_GOOGLENET, BACKBONE_LAYERS, BACKBONE_RESNET18 } backbone_name;
typedef enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA, DEVICE_REFERENCE } device_choice;
typedef enum { OVERLAP_AUTO, OVERLAP_ON, OVERLAP_OFF } overlap_choice;

typedef enum {
    LAYER_CONV,
    LAYER_LINEAR,
    LAYER_BATCH_NORM,
    LAYER_RELU,
    LAYER_SILU,
    LAYER_SIGMOID,
    LAYER_MAX_POOL,
    LAYER_AVG_POOL,
    LAYER_GLOBAL_POOL,
    LAYER_LRN,
    LAYER_DROPOUT,
    LAYER_ADD,
    LAYER_MUL,
    LAYER_CONCAT,
} layer_type;

enum { LAYER_MAX_INPUTS = 16, LAYER_INPUT_IMAGE = -1 };

/* One [layer NAME], with defaults filled in. */
typedef struct {
    const char *name;
    const char *where; /* "file:line" of its heading */
    layer_type type;
    int input_count;
    int inputs[LAYER_MAX_INPUTS]; /* indices of earlier layers, or LAYER_INPUT_IMAGE */
    int channels;                 /* 0 only on a classifier's last layer: the class count */
    int kernel;                   /* lrn: the channels in its window */
    int stride, pad, groups, dilation;
    bool bias, ceil_mode;
    double rate;           /* dropout */
    double alpha, beta, k; /* lrn */
    double eps, momentum;  /* batch_norm */
} layer_config;

/* One [param PATTERN]. Later sections win. A multiplier that is not set is negative. */
typedef struct {
    const char *pattern; /* for fnmatch, against names such as conv1.weight */
    const char *where;
    double lr_mult, decay_mult;
} param_config;

/* A number of steps, or a percentage of the run's length. */
typedef struct {
    double value;
    bool percent;
} step_mark;

typedef struct config_store config_store;
typedef struct caffe_network caffe_network;

/* Strings are NULL when not set. Paths are absolute. */
typedef struct {
    const char *path; /* of the INI file, as the user gave it */
    struct {
        model_name name;
        model_goal goal;
        backbone_name backbone;
        const char *network_path, *val_network_path; /* of MODEL_CAFFE; the second may be NULL */
        const char *train_stages, *val_stages;       /* separated by commas */
        int level;
        caffe_dialect dialect;
        caffe_network *network; /* owned: those files, read */
        int classes;            /* 0: from the data; for detectnet, always detect.class_count */
        const char *weights;
        bool freeze_batch_norm;
        const char *freeze; /* patterns, separated by commas */
        double dropout;     /* of a built-in classifier */
        double stochastic_depth;
    } model;
    struct {
        int class_count;
        const char *const *classes;
        double coverage_scale, coverage_min, train_min_box, val_min_box; /* see target_options */
        double threshold; /* least score that predict reports */
        double nms_iou;
        double coverage_max; /* 0 is DIGITS' GRIDBOX_MIN rule */
        bool object_norm, clip_boxes;
        const char *label_ids; /* DIGITS' numbers for each class, as in "1+2, 8" */
        digits_rules cluster;
    } detect;
    struct {
        data_format format;
        const char *train, *val;
        double val_fraction;
        int64_t limit;
        image_shape shape;      /* all zero when not set */
        double mean[3], std[3]; /* a single value is repeated */
        const char *root, *val_root, *class_names, *image_column, *label_column;
        int resize;
        int crop;              /* the side of Caffe's crop_size, or 0 */
        image_shape crop_from; /* what is stretched to before that; all zero for nothing */
        const char *mean_image, *train_labels, *val_labels;
        bool wrap;
        cache_kind cache;
        const char *cache_dir;
        bad_sample_rule bad_samples;
        bool shuffle;
        int workers, prefetch; /* or CONFIG_AUTO */
    } data;
    bool augment_enabled;
    augment_options augment;
    struct {
        int batch_size; /* or CONFIG_AUTO */
        int batch_accumulation;
        int steps_per_execution; /* or CONFIG_AUTO */
        int exact_grain;
        int64_t epochs, steps;   /* 0 when not set */
        int64_t val_every;       /* epochs between validations; 0: after the last step only */
        int64_t val_every_steps; /* wins over val_every, unless it is 0 */
        bool val_at_start;
        uint64_t seed;
        precision precision;
        bool stores_fp32; /* not a key: the device has that precision for its products alone */
        precision allreduce_precision; /* fp32 or bf16 */
        double loss_scale;
        double label_smoothing;
        const char *class_weights; /* "balanced", or numbers */
    } train;
    struct {
        optimizer_rule rule;
        schedule_policy schedule;
        double lr, min_lr, gamma, power;
        step_mark warmup_steps, step_size;
        int milestone_count;
        step_mark milestones[SCHEDULE_MAX_MILESTONES];
    } optimizer;
    struct {
        const char *output;
        device_choice device;
        int threads;              /* or CONFIG_AUTO */
        int64_t checkpoint_every; /* steps, or 0 */
        size_t memory_limit;      /* bytes; 0 when not set */
        int pass_size;            /* or CONFIG_AUTO */
        recompute_level recompute;
        bool keep_filters, capture, tune;
        const char *engines;
        int64_t caffe_log_every; /* steps; 0 writes no such log */
        int caffe_log_average;
        size_t bucket_size;
        overlap_choice overlap;
        double checkpoint_interval, time_limit, timeout; /* seconds; 0 is off */
        int keep_checkpoints;                            /* or CONFIG_ALL */
    } run;
    int layer_count, param_count;
    layer_config *layers;
    param_config *params;
    config_store *store; /* owns the strings, and knows where each value came from */
} config;

/* `overrides` are section.key=value arguments. Neither they nor `path` need outlive the call. */
status config_load(config **out, const char *path, const char *const *overrides,
                   int override_count);
void config_destroy(config *cfg);

static inline bool config_is_detector(const config *cfg)
{
    return cfg->model.goal == GOAL_DETECT;
}

/* For a config that does not give train.batch_size. */
int config_usual_batch(const config *cfg);

/* Whether the file or the command line gave "section.key". */
bool config_is_set(const config *cfg, const char *key);

/* For the start of a message about "section.key": "file:line", "command line", or the file alone
 * when the key was not set. */
const char *config_where(const config *cfg, const char *key);

/* Every setting as its field now stands, as an INI file that loads to the same settings from any
 * folder and environment. The caller frees *out. */
status config_format(char **out, const config *cfg);

/* *out is NULL when both give the same trained weights, layout aside. Otherwise it describes the
 * first difference ("optimizer.lr was 0.1 and is now 0.01"), and the caller frees it. */
status config_compare(char **out, const config *before, const config *now);

/* Every key with its meaning and default: for --help, or as the Markdown reference page. */
void config_print_keys(FILE *out, bool markdown);

#endif

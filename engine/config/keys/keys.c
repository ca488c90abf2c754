#include "engine/config/keys/keys.h"

#include "base/util.h"
#include "kernels/math/step.h"

#include <assert.h>

static bool is_detectnet(const config *cfg)
{
    return cfg->model.name == MODEL_DETECTNET;
}

static bool is_classifier(const config *cfg)
{
    return !is_detectnet(cfg);
}

static bool is_efficientnet(const config *cfg)
{
    return cfg->model.name >= MODEL_EFFICIENTNET_B0 && cfg->model.name <= MODEL_EFFICIENTNET_B3;
}

static bool has_own_dropout(const config *cfg)
{
    return is_classifier(cfg) && cfg->model.name != MODEL_LAYERS;
}

static bool reads_csv(const config *cfg)
{
    return cfg->data.format == FORMAT_CSV;
}

static bool reads_paths(const config *cfg)
{
    return cfg->data.format == FORMAT_LIST || reads_csv(cfg);
}

static bool crops_resized(const config *cfg)
{
    return cfg->augment_enabled && cfg->augment.resized_crop;
}

static bool augments(const config *cfg)
{
    return cfg->augment_enabled;
}

static bool lacks_val(const config *cfg)
{
    return !cfg->data.val;
}

static bool scales_loss(const config *cfg)
{
    return cfg->train.precision == PRECISION_FP16;
}

static bool lacks_steps(const config *cfg)
{
    return cfg->train.steps == 0;
}

bool optimizer_is_adam(const config *cfg)
{
    return cfg->optimizer.rule.type == OPTIMIZER_ADAM ||
           cfg->optimizer.rule.type == OPTIMIZER_ADAMW;
}

static bool is_sgd(const config *cfg)
{
    return !optimizer_is_adam(cfg);
}

static bool uses_min_lr(const config *cfg)
{
    return cfg->optimizer.schedule == SCHEDULE_COSINE;
}

static bool uses_gamma(const config *cfg)
{
    schedule_policy policy = cfg->optimizer.schedule;
    return policy != SCHEDULE_CONSTANT && policy != SCHEDULE_COSINE && policy != SCHEDULE_POLY;
}

static bool uses_power(const config *cfg)
{
    return cfg->optimizer.schedule == SCHEDULE_INV || cfg->optimizer.schedule == SCHEDULE_POLY;
}

static bool uses_step_size(const config *cfg)
{
    return cfg->optimizer.schedule == SCHEDULE_STEP || cfg->optimizer.schedule == SCHEDULE_SIGMOID;
}

static bool uses_milestones(const config *cfg)
{
    return cfg->optimizer.schedule == SCHEDULE_MULTISTEP;
}

#define KEY(key, value_kind) .name = (key), .kind = KIND_##value_kind
#define FIELD(key, value_kind, field) KEY(key, value_kind), .offset = offsetof(config, field)
#define LAYER(field, value_kind) KEY(#field, value_kind), .offset = offsetof(layer_config, field)
#define PARAM(field) KEY(#field, REAL), .offset = offsetof(param_config, field)
#define AUGMENT(field, value_kind) FIELD(#field, value_kind, augment.field), .in_effect = augments
#define RANGE(low, high) .min = (low), .max = (high)
#define CHOICES(...) .choices = ((const key_choice[]){__VA_ARGS__, {NULL, 0}})
#define OF(type) (1U << LAYER_##type)
#define POOLS (OF(MAX_POOL) | OF(AVG_POOL))
#define MOST_STEPS 1e12
#define MOST_SECONDS (10000 * 86400.0)

/* The formatter would give each field of each row a line. */
/* clang-format off */
static const config_key model_keys[] = {
    {FIELD("name", CHOICE, model.name), .default_text = "layers, given [layer] sections",
     CHOICES({"layers", MODEL_LAYERS}, {"detectnet", MODEL_DETECTNET},
             {"googlenet", MODEL_GOOGLENET}, {"resnet18", MODEL_RESNET18},
             {"resnet34", MODEL_RESNET34}, {"resnet50", MODEL_RESNET50},
             {"efficientnet_b0", MODEL_EFFICIENTNET_B0}, {"efficientnet_b1", MODEL_EFFICIENTNET_B1},
             {"efficientnet_b2", MODEL_EFFICIENTNET_B2}, {"efficientnet_b3", MODEL_EFFICIENTNET_B3}),
     .unsupported = "*.prototxt", .hints = "network arch",
     .help = "A built-in classifier, one made of the [layer] sections, or the DetectNet detector."},
    {FIELD("backbone", CHOICE, model.backbone), .fallback = "googlenet", .flags = KEY_TRANSIENT,
     CHOICES({"googlenet", BACKBONE_GOOGLENET}, {"resnet18", BACKBONE_RESNET18},
             {"layers", BACKBONE_LAYERS}), .in_effect = is_detectnet,
     .help = "What feeds DetectNet's heads."},
    {FIELD("classes", INT, model.classes), RANGE(1, 1e6), .fallback = "auto",
     .flags = KEY_AUTO | KEY_FROM_DATA, .in_effect = is_classifier, .hints = "num_classes",
     .help = "Number of outputs; `auto` takes it from the data, or from `detect.classes`."},
    {FIELD("weights", PATH, model.weights), .hints = "pretrained",
     .help = "A safetensors file to start from."},
    {FIELD("freeze_batch_norm", BOOL, model.freeze_batch_norm), .fallback = "false",
     .help = "Normalize with the running statistics in training too."},
    {FIELD("freeze", TEXT, model.freeze), .hints = "frozen freeze_layers",
     .help = "Layers that do not learn: patterns, separated by commas, such as `conv1, layer1*`."},
    {FIELD("dropout", REAL, model.dropout), RANGE(0, 1), .flags = KEY_BELOW_MAX,
     .default_text = "the model's own", .in_effect = has_own_dropout,
     .help = "Built-in classifiers: the rate of the dropout before the last layer."},
    {FIELD("stochastic_depth", REAL, model.stochastic_depth), RANGE(0, 1), .flags = KEY_BELOW_MAX,
     .fallback = "0.2", .in_effect = is_efficientnet, .hints = "drop_path drop_connect",
     .help = "EfficientNet: block i of n is skipped for a sample with i / n of this probability."},
};

static const config_key detect_keys[] = {
    {FIELD("classes", NAMES, detect.classes), .count_offset = offsetof(config, detect.class_count),
     .fallback = "Car", .in_effect = is_detectnet,
     .help = "The object types to detect. They match labels without regard to case."},
    {FIELD("coverage_scale", REAL, detect.coverage_scale), RANGE(0, 1), .flags = KEY_ABOVE_MIN,
     .fallback = "0.4", .in_effect = is_detectnet, .hints = "scale_cvg",
     .help = "The share of a box's width and height that its coverage target spans."},
    {FIELD("coverage_min", REAL, detect.coverage_min), RANGE(0, 16384), .fallback = "20",
     .in_effect = is_detectnet, .hints = "min_cvg_len",
     .help = "Least side of a coverage target in input pixels, unless the box is smaller."},
    {FIELD("train_min_box", REAL, detect.train_min_box), RANGE(0, 16384), .fallback = "0",
     .in_effect = is_detectnet,
     .help = "Training targets leave out boxes with a side under this many input pixels."},
    {FIELD("val_min_box", REAL, detect.val_min_box), RANGE(0, 16384), .fallback = "25",
     .in_effect = is_detectnet, .hints = "min_box_size",
     .help = "Validation targets leave out boxes with a side under this many pixels."},
    {FIELD("threshold", REAL, detect.threshold), RANGE(0, 1), .flags = KEY_LAYOUT,
     .fallback = "0.5", .in_effect = is_detectnet, .help = "Least score that `predict` reports."},
    {FIELD("nms_iou", REAL, detect.nms_iou), RANGE(0, 1), .flags = KEY_LAYOUT, .fallback = "0.4",
     .in_effect = is_detectnet, .help = "Boxes that overlap by more than this are one object."},
};

static const config_key data_keys[] = {
    {FIELD("format", CHOICE, data.format), .default_text = "required, except to predict",
     .hints = "type dataset",
     CHOICES({"idx", FORMAT_IDX}, {"synthetic", FORMAT_SYNTHETIC}, {"kitti", FORMAT_KITTI},
             {"folder", FORMAT_FOLDER}, {"list", FORMAT_LIST}, {"csv", FORMAT_CSV},
             {"cifar", FORMAT_CIFAR}), .unsupported = "lmdb",
     .help = "How the samples are stored; `synthetic` makes random ones."},
    {FIELD("train", PATH, data.train), .hints = "path source",
     .help = "The training set: a file for `idx`, `list` and `csv`, and otherwise a folder."},
    {FIELD("val", PATH, data.val), .hints = "validation test", .help = "The validation set."},
    {FIELD("root", PATH, data.root), .in_effect = reads_paths, .hints = "images image_dir",
     .default_text = "the list's own folder", .help = "Where a list's or CSV's images are."},
    {FIELD("image_column", TEXT, data.image_column), .in_effect = reads_csv, .hints = "x_col",
     .default_text = "found by its name", .help = "The CSV's column of paths or ids."},
    {FIELD("label_column", TEXT, data.label_column), .in_effect = reads_csv, .hints = "y_col",
     .default_text = "found by its name", .help = "The CSV's column of class names or numbers."},
    {FIELD("class_names", PATH, data.class_names), .in_effect = is_classifier, .hints = "labels",
     .default_text = "from the data", .help = "A text file with a line for each class, in order."},
    {FIELD("val_fraction", REAL, data.val_fraction), RANGE(0, 1), .flags = KEY_BELOW_MAX,
     .fallback = "0", .in_effect = lacks_val, .hints = "validation_split",
     .help = "The share of `train` held out when there is no `val`."},
    {FIELD("limit", INT64, data.limit), RANGE(0, 1e12), .fallback = "0",
     .help = "Train on only the first N samples; 0 keeps all."},
    {FIELD("shape", SHAPE, data.shape), .flags = KEY_FROM_DATA, RANGE(1, 16384),
     .default_text = "the format's own", .hints = "image_size",
     .help = "The network's input. Images are resized to it; detection frames are padded, and "
             "first shrunk if they do not fit."},
    {FIELD("resize", INT, data.resize), RANGE(0, 16384), .fallback = "0", .in_effect = is_classifier,
     .hints = "center_crop centre_crop",
     .help = "Resize the shorter side to this and crop the centre; 0 stretches to `shape`."},
    {FIELD("mean", CHANNELS, data.mean), RANGE(-1e6, 1e6), .fallback = "0",
     .help = "Subtracted from each pixel, in 0-255 units and RGB order."},
    {FIELD("std", CHANNELS, data.std), RANGE(0, 1e6), .flags = KEY_ABOVE_MIN, .fallback = "255",
     .help = "Divides each pixel after that."},
    {FIELD("shuffle", BOOL, data.shuffle), .fallback = "true",
     .help = "Take the samples in a new order each epoch."},
    {FIELD("workers", INT, data.workers), RANGE(1, 1024), .flags = KEY_AUTO | KEY_LAYOUT,
     .fallback = "auto", .hints = "num_workers", .help = "Loader threads on each rank."},
    {FIELD("prefetch", INT, data.prefetch), RANGE(1, 4096), .flags = KEY_AUTO | KEY_LAYOUT,
     .fallback = "auto", .help = "Passes that the loader prepares ahead."},
    {FIELD("cache", CHOICE, data.cache), .flags = KEY_LAYOUT, .fallback = "none",
     CHOICES({"none", CACHE_NONE}, {"memory", CACHE_MEMORY}, {"disk", CACHE_DISK}),
     .help = "Where decoded image files are kept."},
    {FIELD("cache_dir", PATH, data.cache_dir), .flags = KEY_LAYOUT,
     .default_text = "trainer under XDG_CACHE_HOME or ~/.cache",
     .help = "The folder of a disk cache, which runs share."},
    {FIELD("bad_samples", CHOICE, data.bad_samples), .flags = KEY_LAYOUT, .fallback = "stop",
     CHOICES({"stop", BAD_SAMPLES_STOP}, {"skip", BAD_SAMPLES_SKIP}),
     .help = "What an unreadable image does to the run."},
};

static const config_key augment_keys[] = {
    {FIELD("enabled", BOOL, augment_enabled), .default_text = "true, given the section",
     .help = "`false` turns the whole section off."},
    {AUGMENT(flip, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT | KEY_TRUE_IS_HALF, .fallback = "0",
     .hints = "mirror flip_prob", .help = "Probability of a left-right mirror; `true` is 0.5."},
    {AUGMENT(flip_vertical, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT | KEY_TRUE_IS_HALF,
     .fallback = "0", .hints = "vflip", .help = "Probability of a top-bottom mirror; `true` is 0.5."},
    {AUGMENT(resized_crop, BOOL), .flags = KEY_TRANSIENT, .fallback = "false",
     .hints = "random_resized_crop", .help = "Classifiers: resize a random part of the image."},
    {FIELD("crop_area_min", REAL, augment.crop_area_min), RANGE(0, 1), .in_effect = crops_resized,
     .flags = KEY_ABOVE_MIN | KEY_TRANSIENT, .fallback = "0.08",
     .help = "That part's least share of the area."},
    {FIELD("crop_aspect", REAL, augment.crop_aspect), RANGE(1, 100), .in_effect = crops_resized,
     .flags = KEY_TRANSIENT, .fallback = "1.3333",
     .help = "The greatest ratio of that part's sides, either way."},
    {AUGMENT(pad, INT), RANGE(0, 8192), .flags = KEY_TRANSIENT, .fallback = "0", .hints = "padding",
     .help = "Pad each edge by this many pixels, then crop at random."},
    {AUGMENT(brightness, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT, .fallback = "0",
     .hints = "color_jitter", .help = "Brightness changes by a factor within this of 1."},
    {AUGMENT(contrast, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT, .fallback = "0",
     .help = "Contrast changes by a factor within this of 1."},
    {AUGMENT(saturation, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT, .fallback = "0",
     .help = "Saturation changes by a factor within this of 1."},
    {AUGMENT(crop_probability, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT, .fallback = "1",
     .hints = "crop_prob", .help = "Probability of a random place for the crop, else centred."},
    {AUGMENT(shift, INT), RANGE(0, 16384), .flags = KEY_TRANSIENT, .fallback = "0",
     .help = "A random crop reaches up to half this many pixels beyond each edge."},
    {AUGMENT(scale_probability, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT, .hints = "scale_prob",
     .default_text = "1, given scale_min or scale_max", .help = "Probability of a resize."},
    {AUGMENT(scale_min, REAL), RANGE(0.05, 20), .flags = KEY_TRANSIENT, .fallback = "1",
     .help = "The resize's least factor."},
    {AUGMENT(scale_max, REAL), RANGE(0.05, 20), .flags = KEY_TRANSIENT, .fallback = "1",
     .help = "The resize's greatest factor."},
    {AUGMENT(rotate_probability, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT,
     .default_text = "1, given rotate", .hints = "rotation_prob",
     .help = "Probability of a rotation, which moves the centres of boxes and keeps their sizes."},
    {AUGMENT(rotate, REAL), RANGE(0, 180), .flags = KEY_TRANSIENT, .fallback = "0",
     .hints = "max_rotate_degree", .help = "The rotation's greatest angle, in degrees."},
    {AUGMENT(hue_probability, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT,
     .default_text = "1, given hue", .hints = "hue_rotation_prob",
     .help = "Probability of a change of hue."},
    {AUGMENT(hue, REAL), RANGE(0, 180), .flags = KEY_TRANSIENT, .fallback = "0",
     .hints = "hue_rotation", .help = "The greatest change of hue, in degrees."},
    {AUGMENT(desaturate_probability, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT,
     .default_text = "1, given desaturate", .hints = "desaturation_prob",
     .help = "Probability of a loss of saturation."},
    {AUGMENT(desaturate, REAL), RANGE(0, 1), .flags = KEY_TRANSIENT, .fallback = "0",
     .hints = "desaturation_max", .help = "The greatest share of saturation that is lost."},
};

static const config_key train_keys[] = {
    {FIELD("batch_size", INT, train.batch_size), RANGE(1, CONFIG_MAX_BATCH),
     .flags = KEY_BATCH_FACTOR | KEY_AUTO | KEY_NEVER_ZERO | KEY_FROM_DATA,
     .default_text = "32; 2 for detectnet", .hints = "batch",
     .help = "Samples in a pass, over all ranks together; `auto` is the most that fit."},
    {FIELD("batch_accumulation", INT, train.batch_accumulation), RANGE(1, CONFIG_MAX_BATCH),
     .fallback = "1", .flags = KEY_BATCH_FACTOR,
     .hints = "iter_size accumulation gradient_accumulation_steps",
     .help = "Passes in an optimizer step. The global batch is the product of the two."},
    {FIELD("steps_per_execution", INT, train.steps_per_execution), RANGE(1, 1e6),
     .flags = KEY_AUTO | KEY_LAYOUT, .fallback = "auto",
     .help = "Steps that the device runs before the host waits for it."},
    {FIELD("exact_grain", INT, train.exact_grain), RANGE(0, CONFIG_MAX_BATCH), .fallback = "0",
     .help = "Samples in a grain of exact mode, where no split of the run changes a bit of the "
             "weights; 0 is off."},
    {FIELD("epochs", INT64, train.epochs), RANGE(1, 1e6), .in_effect = lacks_steps,
     .hints = "max_epochs num_epochs", .help = "The run's length in passes over the training set."},
    {FIELD("steps", INT64, train.steps), RANGE(1, MOST_STEPS), .hints = "max_iter iterations",
     .help = "The run's length in optimizer steps. It wins over `epochs`."},
    {FIELD("val_every", INT64, train.val_every), RANGE(0, 1e6), .flags = KEY_LAYOUT,
     .fallback = "1", .hints = "test_interval",
     .help = "Epochs between validations; 0 validates only after the last step."},
    {FIELD("seed", UINT64, train.seed), .fallback = "0", .hints = "random_seed",
     .help = "Decides initial weights, sample order, augmentation and dropout."},
    {FIELD("label_smoothing", REAL, train.label_smoothing), RANGE(0, 1), .flags = KEY_BELOW_MAX,
     .fallback = "0", .in_effect = is_classifier,
     .help = "The share of each label that is spread over all classes."},
    {FIELD("class_weights", TEXT, train.class_weights), .in_effect = is_classifier,
     .hints = "class_weight", .help = "A weight in the loss for each class, or `balanced`."},
    {FIELD("precision", CHOICE, train.precision), .flags = KEY_PRECISION, .fallback = "auto",
     CHOICES({"auto", PRECISION_AUTO}, {"fp32", PRECISION_FP32}, {"tf32", PRECISION_TF32},
             {"bf16", PRECISION_BF16}, {"fp16", PRECISION_FP16}), .hints = "amp dtype",
     .help = "The type of the arithmetic; `auto` is tf32 on a GPU that has it, else fp32."},
    {FIELD("loss_scale", REAL, train.loss_scale), RANGE(0.001, LOSS_SCALE_MAX),
     .fallback = "1024", .in_effect = scales_loss,
     .help = "fp16: the first loss scale. It halves at an overflow, and doubles after 2,000 steps "
             "with none."},
};

static const config_key optimizer_keys[] = {
    {FIELD("type", CHOICE, optimizer.rule.type), .fallback = "sgd", .hints = "name solver",
     CHOICES({"sgd", OPTIMIZER_SGD}, {"nesterov", OPTIMIZER_NESTEROV}, {"adam", OPTIMIZER_ADAM},
             {"adamw", OPTIMIZER_ADAMW}),
     .unsupported = "adagrad rmsprop adadelta", .help = "The update rule."},
    {FIELD("convention", CHOICE, optimizer.rule.convention), .fallback = "pytorch",
     CHOICES({"pytorch", CONVENTION_PYTORCH}, {"caffe", CONVENTION_CAFFE}),
     .help = "Whose formulas: Caffe puts the rate inside the momentum, and adds Adam's `eps` "
             "before the bias correction."},
    {FIELD("lr", REAL, optimizer.lr), RANGE(0, 1e30), .fallback = "0.01",
     .default_text = "0.01; 0.001 for adam and adamw", .hints = "learning_rate base_lr",
     .help = "The base learning rate."},
    {FIELD("momentum", REAL, optimizer.rule.momentum), RANGE(0, 1), .fallback = "0",
     .flags = KEY_BELOW_MAX | KEY_TRANSIENT, .in_effect = is_sgd,
     .help = "Momentum of `sgd`; `nesterov` needs it above 0."},
    {FIELD("beta1", REAL, optimizer.rule.momentum), RANGE(0, 1), .in_effect = optimizer_is_adam,
     .flags = KEY_BELOW_MAX | KEY_TRANSIENT, .default_text = "momentum if set, else 0.9",
     .help = "Decay of Adam's mean."},
    {FIELD("beta2", REAL, optimizer.rule.beta2), RANGE(0, 1), .flags = KEY_BELOW_MAX,
     .fallback = "0.999", .in_effect = optimizer_is_adam, .hints = "momentum2",
     .help = "Decay of Adam's variance."},
    {FIELD("eps", REAL, optimizer.rule.eps), RANGE(1e-30, 1e6), .fallback = "1e-8",
     .in_effect = optimizer_is_adam, .hints = "epsilon delta", .help = "Added to Adam's divisor."},
    {FIELD("weight_decay", REAL, optimizer.rule.weight_decay), RANGE(0, 1e6), .fallback = "0",
     .help = "L2 penalty; `adamw` shrinks the weights instead."},
    {FIELD("clip_norm", REAL, optimizer.rule.clip_norm), RANGE(0, 1e30), .fallback = "0",
     .hints = "clip_gradients max_grad_norm",
     .help = "A step's mean gradient is scaled down to this L2 norm; 0 is off."},
    {FIELD("schedule", CHOICE, optimizer.schedule), .fallback = "constant", .hints = "lr_policy",
     CHOICES({"constant", SCHEDULE_CONSTANT}, {"fixed", SCHEDULE_CONSTANT},
             {"cosine", SCHEDULE_COSINE}, {"step", SCHEDULE_STEP},
             {"multistep", SCHEDULE_MULTISTEP}, {"exp", SCHEDULE_EXP}, {"inv", SCHEDULE_INV},
             {"poly", SCHEDULE_POLY}, {"sigmoid", SCHEDULE_SIGMOID}),
     .help = "How the rate changes with the step."},
    {FIELD("warmup_steps", MARK, optimizer.warmup_steps), RANGE(0, MOST_STEPS), .fallback = "0",
     .hints = "warmup", .help = "The rate rises linearly for this long."},
    {FIELD("min_lr", REAL, optimizer.min_lr), RANGE(0, 1e30), .fallback = "0",
     .in_effect = uses_min_lr, .hints = "eta_min", .help = "Where `cosine` ends."},
    {FIELD("gamma", REAL, optimizer.gamma), RANGE(-1e6, 1e6), .fallback = "0.1",
     .in_effect = uses_gamma,
     .help = "The factor of `step`, `multistep` and `exp`; the slope of `inv` and `sigmoid`."},
    {FIELD("power", REAL, optimizer.power), RANGE(0, 1000), .fallback = "1",
     .in_effect = uses_power, .help = "The exponent of `inv` and `poly`."},
    {FIELD("step_size", MARK, optimizer.step_size), RANGE(0, MOST_STEPS), .flags = KEY_ABOVE_MIN,
     .in_effect = uses_step_size,
     .help = "The period of `step` and the midpoint of `sigmoid`, which need it."},
    {FIELD("milestones", MARKS, optimizer.milestones), RANGE(0, MOST_STEPS), .hints = "stepvalue",
     .count_offset = offsetof(config, optimizer.milestone_count), .in_effect = uses_milestones,
     .help = "Where the rate of `multistep` drops; it needs them."},
};

static const config_key run_keys[] = {
    {FIELD("output", PATH, run.output), .flags = KEY_LAYOUT, .hints = "output_dir",
     .default_text = "runs/NAME under the working directory, for NAME.ini",
     .help = "The run's folder."},
    {FIELD("device", CHOICE, run.device), .flags = KEY_LAYOUT, .fallback = "auto",
     CHOICES({"auto", DEVICE_AUTO}, {"cpu", DEVICE_CPU}, {"cuda", DEVICE_CUDA},
             {"reference", DEVICE_REFERENCE}), .hints = "solver_mode",
     .help = "The back end; `reference` is the slow, plain kernels that the others are tested by."},
    {FIELD("threads", INT, run.threads), RANGE(1, 4096), .flags = KEY_AUTO | KEY_LAYOUT,
     .fallback = "auto", .help = "Compute threads on each rank, on the CPU."},
    {FIELD("memory_limit", BYTES, run.memory_limit), RANGE(0, 0x1p50),
     .flags = KEY_AUTO | KEY_LAYOUT, .fallback = "0",
     .help = "Device memory for each rank; 0 or `auto` is what is free. Passes shrink to fit, and "
             "the global batch is kept."},
    {FIELD("pass_size", INT, run.pass_size), RANGE(1, CONFIG_MAX_BATCH), .fallback = "auto",
     .flags = KEY_AUTO | KEY_LAYOUT, .hints = "micro_batch micro_batch_size",
     .help = "Outside exact mode, the most samples in a pass on one rank; a larger share of the "
             "batch is split. `auto` splits only what does not fit."},
    {FIELD("recompute", CHOICE, run.recompute), .flags = KEY_LAYOUT, .fallback = "auto",
     CHOICES({"auto", RECOMPUTE_AUTO}, {"off", RECOMPUTE_NONE}, {"light", RECOMPUTE_LIGHT},
             {"on", RECOMPUTE_HALF}, {"most", RECOMPUTE_MOST}, {"half", RECOMPUTE_HALF},
             {"true", RECOMPUTE_HALF}, {"false", RECOMPUTE_NONE}),
     .hints = "gradient_checkpointing activation_checkpointing recomputation remat",
     .help = "Compute activations again instead of keeping them, which changes no bit; `auto` "
             "does when the smallest pass would not fit."},
    {FIELD("checkpoint_every", INT64, run.checkpoint_every), RANGE(0, 1e12), .flags = KEY_LAYOUT,
     .fallback = "0", .help = "Steps between checkpoints; 0 is off."},
    {FIELD("checkpoint_interval", DURATION, run.checkpoint_interval), RANGE(0, MOST_SECONDS),
     .flags = KEY_LAYOUT, .fallback = "10m", .help = "Time between checkpoints; 0 is off."},
    {FIELD("keep_checkpoints", INT, run.keep_checkpoints), RANGE(1, 1e6), .fallback = "3",
     .flags = KEY_LAYOUT | KEY_ALL, .hints = "max_to_keep save_top_k save_total_limit",
     .help = "How many of the newest checkpoints stay, beside the best."},
    {FIELD("capture", BOOL, run.capture), .flags = KEY_LAYOUT, .fallback = "true",
     .hints = "cuda_graphs graphs",
     .help = "Whether a GPU runs CUDA graphs. False launches each kernel alone, for debugging."},
    {FIELD("bucket_size", BYTES, run.bucket_size), RANGE(0, 0x1p50), .flags = KEY_LAYOUT,
     .fallback = "32MiB", .hints = "bucket_cap_mb",
     .help = "The most gradient in one of NCCL's calls, unless a single tensor is larger."},
    {FIELD("time_limit", DURATION, run.time_limit), RANGE(0, MOST_SECONDS), .flags = KEY_LAYOUT,
     .fallback = "0", .hints = "max_time walltime",
     .help = "Save and exit with status 75 by this long after the start; 0 is off."},
    {FIELD("timeout", DURATION, run.timeout), RANGE(0, MOST_SECONDS), .flags = KEY_LAYOUT,
     .fallback = "10m", .help = "End the job when no rank has moved for this long; 0 is off."},
};

const key_choice layer_type_choices[] = {
    {"conv", LAYER_CONV}, {"linear", LAYER_LINEAR}, {"batch_norm", LAYER_BATCH_NORM},
    {"relu", LAYER_RELU}, {"silu", LAYER_SILU}, {"sigmoid", LAYER_SIGMOID},
    {"max_pool", LAYER_MAX_POOL}, {"avg_pool", LAYER_AVG_POOL}, {"global_pool", LAYER_GLOBAL_POOL},
    {"lrn", LAYER_LRN}, {"dropout", LAYER_DROPOUT}, {"add", LAYER_ADD}, {"mul", LAYER_MUL},
    {"concat", LAYER_CONCAT}, {NULL, 0},
};

static const config_key layer_keys[] = {
    {LAYER(type, CHOICE), .choices = layer_type_choices, .default_text = "required",
     .help = "What the layer does; `global_pool` averages."},
    {KEY("input", INPUTS), .default_text = "the layer before", .hints = "bottom from",
     .help = "Earlier layers; `add`, `mul` and `concat` take two or more. The network's input is "
             "`input`, `data` or `image`, unless a layer has that name."},
    {LAYER(channels, INT), RANGE(1, 1e6), .layer_types = OF(CONV) | OF(LINEAR),
     .default_text = "required; the class count on a classifier's last layer",
     .hints = "num_output out_channels out_features filters units", .help = "Outputs."},
    {LAYER(kernel, INT), RANGE(1, 1024), .layer_types = OF(CONV) | POOLS | OF(LRN),
     .alias = "size", .default_text = "required; 5 for lrn", .hints = "kernel_size local_size",
     .help = "The window's side; for `lrn`, the channels in it."},
    {LAYER(stride, INT), RANGE(1, 1024), .layer_types = OF(CONV) | POOLS, .fallback = "1",
     .default_text = "1; a pool's kernel", .help = "Pixels between windows."},
    {LAYER(pad, INT), RANGE(0, 1024), .layer_types = OF(CONV) | POOLS, .fallback = "0",
     .hints = "padding", .help = "Pixels added on each side; for a pool, at most half its kernel."},
    {LAYER(groups, INT), RANGE(1, 1e6), .layer_types = OF(CONV), .fallback = "1",
     .help = "Groups of channels that are convolved apart."},
    {LAYER(dilation, INT), RANGE(1, 1024), .layer_types = OF(CONV) | OF(MAX_POOL), .fallback = "1",
     .help = "Pixels between a window's taps."},
    {LAYER(bias, BOOL), .layer_types = OF(CONV) | OF(LINEAR), .fallback = "true",
     .hints = "bias_term", .help = "Add a learned bias."},
    {LAYER(ceil_mode, BOOL), .layer_types = POOLS, .fallback = "false",
     .help = "Round the output's size up, as Caffe does."},
    {LAYER(rate, REAL), RANGE(0, 1), .flags = KEY_BELOW_MAX, .layer_types = OF(DROPOUT),
     .fallback = "0.5", .hints = "p dropout_ratio", .help = "The share of values dropped."},
    {LAYER(alpha, REAL), RANGE(0, 1e6), .layer_types = OF(LRN), .fallback = "1e-4",
     .help = "The output is x / (k + alpha * the window's mean square) ^ beta."},
    {LAYER(beta, REAL), RANGE(0, 100), .layer_types = OF(LRN), .fallback = "0.75",
     .help = "See `alpha`."},
    {LAYER(k, REAL), RANGE(1e-30, 1e6), .layer_types = OF(LRN), .fallback = "1",
     .help = "See `alpha`."},
    {LAYER(eps, REAL), RANGE(1e-30, 1e6), .layer_types = OF(BATCH_NORM), .fallback = "1e-5",
     .hints = "epsilon", .help = "Added to the variance."},
    {LAYER(momentum, REAL), RANGE(0, 1), .layer_types = OF(BATCH_NORM), .fallback = "0.1",
     .help = "How far the running statistics move in a step."},
};

static const config_key param_keys[] = {
    {PARAM(lr_mult), RANGE(0, 1e6), .default_text = "the model's own",
     .help = "Multiplies the learning rate; 0 freezes the parameter."},
    {PARAM(decay_mult), RANGE(0, 1e6), .default_text = "the model's own",
     .help = "Multiplies the weight decay."},
};
/* clang-format on */

#define KEYS(table) table, COUNT_OF(table)

const section_spec config_sections[SECTION_COUNT] = {
    {"model", NULL, "The network.", KEYS(model_keys)},
    {"detect", NULL, "DetectNet's classes, targets and boxes.", KEYS(detect_keys)},
    {"data", NULL, "The samples, and how they are loaded.", KEYS(data_keys)},
    {"augment", NULL, "Random changes to training samples; none without this section.",
     KEYS(augment_keys)},
    {"train", NULL, "The batch and the run's length.", KEYS(train_keys)},
    {"optimizer", NULL, "The update and its learning rate.", KEYS(optimizer_keys)},
    {"run", NULL, "Where the job runs and writes.", KEYS(run_keys)},
    {"layer", "NAME", "One layer of a `layers` model or backbone, in the order of the file.",
     KEYS(layer_keys)},
    {"param", "PATTERN",
     "Parameters whose names match a shell pattern, such as `*.bias`. Later sections win.",
     KEYS(param_keys)},
};

const char *choice_name(const key_choice *choices, int value)
{
    while (choices->name && choices->value != value)
        choices++;
    assert(choices->name);
    return choices->name;
}

bool key_in_effect(const config_key *key, const config *cfg)
{
    return !key->in_effect || key->in_effect(cfg);
}

bool key_fits_layer(const config_key *key, layer_type type)
{
    return key->layer_types == 0 || (key->layer_types >> type & 1U);
}

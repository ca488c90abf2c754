/* [train], [optimizer] and [run]. */
#include "engine/config/keys/sections/rows.h"
#include "kernels/math/step.h"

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
    return optimizer_corrects_bias(&cfg->optimizer.rule);
}

static bool uses_momentum(const config *cfg)
{
    optimizer_type type = cfg->optimizer.rule.type;
    return type == OPTIMIZER_SGD || type == OPTIMIZER_NESTEROV || type == OPTIMIZER_RMSPROP;
}

static bool uses_rho(const config *cfg)
{
    return cfg->optimizer.rule.type == OPTIMIZER_RMSPROP ||
           cfg->optimizer.rule.type == OPTIMIZER_ADADELTA;
}

static bool uses_eps(const config *cfg)
{
    return optimizer_is_adam(cfg) || optimizer_starts_with_squares(&cfg->optimizer.rule);
}

static bool lacks_val_steps(const config *cfg)
{
    return cfg->train.val_every_steps == 0;
}

static bool writes_caffe_log(const config *cfg)
{
    return cfg->run.caffe_log_every > 0;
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

#define MOST_STEPS 1e12
#define MOST_SECONDS (10000 * 86400.0)

/* clang-format off */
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
     .fallback = "1", .in_effect = lacks_val_steps,
     .help = "Epochs between validations; 0 validates only after the last step."},
    {FIELD("val_every_steps", INT64, train.val_every_steps), RANGE(0, MOST_STEPS),
     .flags = KEY_LAYOUT, .fallback = "0", .hints = "test_interval eval_steps",
     .help = "Steps between validations. It wins over `val_every`, unless it is 0."},
    {FIELD("val_at_start", BOOL, train.val_at_start), .flags = KEY_LAYOUT, .fallback = "false",
     .hints = "test_initialization eval_on_start",
     .help = "Whether the starting weights are validated, as step 0."},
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
    {FIELD("allreduce_precision", CHOICE, train.allreduce_precision), .fallback = "fp32",
     CHOICES({"fp32", PRECISION_FP32}, {"bf16", PRECISION_BF16}),
     .hints = "reduce_dtype communication_data_type gradient_compression comm_hook",
     .help = "The type in which gradients pass between ranks; `bf16` halves the bytes, and "
             "exact mode refuses it."},
    {FIELD("loss_scale", REAL, train.loss_scale), RANGE(0.001, LOSS_SCALE_MAX),
     .fallback = "1024", .in_effect = scales_loss,
     .help = "fp16: the first loss scale. It halves at an overflow, and doubles after 2,000 steps "
             "with none."},
};

static const config_key optimizer_keys[] = {
    {FIELD("type", CHOICE, optimizer.rule.type), .fallback = "sgd", .hints = "name solver",
     CHOICES({"sgd", OPTIMIZER_SGD}, {"nesterov", OPTIMIZER_NESTEROV}, {"adam", OPTIMIZER_ADAM},
             {"adamw", OPTIMIZER_ADAMW}, {"adagrad", OPTIMIZER_ADAGRAD},
             {"rmsprop", OPTIMIZER_RMSPROP}, {"adadelta", OPTIMIZER_ADADELTA}),
     .help = "The update rule."},
    {FIELD("convention", CHOICE, optimizer.rule.convention), .fallback = "pytorch",
     CHOICES({"pytorch", CONVENTION_PYTORCH}, {"caffe", CONVENTION_CAFFE}),
     .help = "Whose formulas: Caffe puts the rate inside the momentum, and adds Adam's `eps` "
             "before the bias correction."},
    {FIELD("lr", REAL, optimizer.lr), RANGE(0, 1e30), .fallback = "0.01",
     .default_text = "0.01; 0.001 for adam and adamw; 1 for adadelta",
     .hints = "learning_rate base_lr", .help = "The base learning rate."},
    {FIELD("momentum", REAL, optimizer.rule.momentum), RANGE(0, 1), .fallback = "0",
     .flags = KEY_BELOW_MAX | KEY_TRANSIENT, .in_effect = uses_momentum,
     .help = "Momentum of `sgd`, `nesterov` and PyTorch's `rmsprop`."},
    {FIELD("beta1", REAL, optimizer.rule.momentum), RANGE(0, 1), .in_effect = optimizer_is_adam,
     .flags = KEY_BELOW_MAX | KEY_TRANSIENT, .default_text = "momentum if set, else 0.9",
     .help = "Decay of Adam's mean."},
    {FIELD("beta2", REAL, optimizer.rule.beta2), RANGE(0, 1), .flags = KEY_BELOW_MAX,
     .fallback = "0.999", .in_effect = optimizer_is_adam, .hints = "momentum2",
     .help = "Decay of Adam's variance."},
    {FIELD("rho", REAL, optimizer.rule.rho), RANGE(0, 1), .flags = KEY_BELOW_MAX | KEY_TRANSIENT,
     .default_text = "0.99 for rmsprop; 0.9 for adadelta, or under `caffe` momentum if set",
     .in_effect = uses_rho, .hints = "rms_decay alpha",
     .help = "Decay of the averages of `rmsprop` and `adadelta`."},
    {FIELD("eps", REAL, optimizer.rule.eps), RANGE(1e-30, 1e6), .fallback = "1e-8",
     .default_text = "1e-8; under `pytorch`, 1e-10 for adagrad and 1e-6 for adadelta",
     .in_effect = uses_eps, .hints = "epsilon delta",
     .help = "Keeps the divisor of an adaptive rule above 0."},
    {FIELD("weight_decay", REAL, optimizer.rule.weight_decay), RANGE(0, 1e6), .fallback = "0",
     .help = "The penalty on weights; `adamw` shrinks them instead."},
    {FIELD("regularization", CHOICE, optimizer.rule.regularization), .fallback = "l2",
     CHOICES({"l2", REGULARIZE_L2}, {"l1", REGULARIZE_L1}), .hints = "regularization_type",
     .help = "Whether `weight_decay` adds the weight to the gradient, or its sign."},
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
    {FIELD("keep_filters", BOOL, run.keep_filters), .flags = KEY_LAYOUT, .fallback = "false",
     .hints = "prepack pack_weights reorder_weights cache_weights",
     .help = "Whether the CPU packs filters once a step, and not in each pass. That takes memory, "
             "changes no bit, and is faster only with many small passes."},
    {FIELD("capture", BOOL, run.capture), .flags = KEY_LAYOUT, .fallback = "true",
     .hints = "cuda_graphs graphs",
     .help = "Whether a GPU runs CUDA graphs. False launches each kernel alone, for debugging."},
    {FIELD("tune", BOOL, run.tune), .flags = KEY_LAYOUT, .fallback = "true",
     .hints = "autotune benchmark cudnn_benchmark",
     .help = "Outside exact mode, whether a GPU times cuDNN's engines at the start and keeps the "
             "fastest. False takes those of cuDNN's heuristics."},
    {FIELD("engines", PATH, run.engines), .flags = KEY_LAYOUT,
     .help = "Another run's engines.json, or one of its checkpoints. Its engines are used without "
             "timing, which repeats that run's bits."},
    {FIELD("bucket_size", BYTES, run.bucket_size), RANGE(0, 0x1p50), .flags = KEY_LAYOUT,
     .fallback = "32MiB", .hints = "bucket_cap_mb",
     .help = "The most gradient in one of the all-reduce's buckets, unless a tensor is larger."},
    {FIELD("overlap", CHOICE, run.overlap), .flags = KEY_LAYOUT, .fallback = "auto",
     CHOICES({"auto", OVERLAP_AUTO}, {"on", OVERLAP_ON}, {"off", OVERLAP_OFF},
             {"true", OVERLAP_ON}, {"false", OVERLAP_OFF}), .hints = "overlap_comm",
     .help = "Whether buckets are summed during the backward pass, which changes no bit; `auto` "
             "does so on GPUs, and on CPUs between hosts."},
    {FIELD("caffe_log_every", INT64, run.caffe_log_every), RANGE(0, MOST_STEPS), .flags = KEY_LAYOUT,
     .fallback = "0", .hints = "display",
     .help = "Steps between the loss lines of caffe_output.log; 0 writes no such file."},
    {FIELD("caffe_log_average", INT, run.caffe_log_average), RANGE(1, 1e5), .flags = KEY_LAYOUT,
     .fallback = "1", .in_effect = writes_caffe_log, .hints = "average_loss",
     .help = "The steps over which such a line averages the loss."},
    {FIELD("time_limit", DURATION, run.time_limit), RANGE(0, MOST_SECONDS), .flags = KEY_LAYOUT,
     .fallback = "0", .hints = "max_time walltime",
     .help = "Save and exit with status 75 by this long after the start; 0 is off."},
    {FIELD("timeout", DURATION, run.timeout), RANGE(0, MOST_SECONDS), .flags = KEY_LAYOUT,
     .fallback = "10m", .help = "End the job when no rank has moved for this long; 0 is off."},
};
/* clang-format on */

const section_spec train_section = {"train", NULL, "The batch and the run's length.",
                                    KEYS(train_keys)};

const section_spec optimizer_section = {"optimizer", NULL, "The update and its learning rate.",
                                        KEYS(optimizer_keys)};

const section_spec run_section = {"run", NULL, "Where the job runs and writes.", KEYS(run_keys)};

/* Rules of [train] and [optimizer] that join several keys. */
#include "engine/config/resolve.h"

#include "base/text.h"
#include "engine/config/keys/lookup.h"

int config_usual_batch(const config *cfg)
{
    return config_is_detector(cfg) ? 2 : 32;
}

status resolve_batch(config *cfg)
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

status check_allreduce(const config *cfg)
{
    if (cfg->train.exact_grain == 0 || cfg->train.allreduce_precision == PRECISION_FP32)
        return OK;
    return fail(ERR_INPUT,
                "%s: train.allreduce_precision=bf16 rounds each rank's gradient, so the bits would "
                "depend on the ranks, which exact mode rules out; set "
                "train.allreduce_precision=fp32 or train.exact_grain=0",
                where_either(cfg, "train.allreduce_precision", "train.exact_grain"));
}

static void choose_defaults(config *cfg)
{
    optimizer_rule *rule = &cfg->optimizer.rule;
    bool adadelta = rule->type == OPTIMIZER_ADADELTA;
    if (!config_is_set(cfg, "optimizer.lr") && (optimizer_is_adam(cfg) || adadelta))
        cfg->optimizer.lr = adadelta ? 1 : 0.001;
    if (!config_is_set(cfg, "optimizer.rho"))
        rule->rho = adadelta ? 0.9 : 0.99;
    if (!config_is_set(cfg, "optimizer.eps") && rule->convention == CONVENTION_PYTORCH &&
        (adadelta || rule->type == OPTIMIZER_ADAGRAD))
        rule->eps = adadelta ? 1e-6 : 1e-10;
}

/* momentum and beta1 share a field, so this reads the one that counts again. */
static status resolve_momentum(config *cfg)
{
    optimizer_rule *rule = &cfg->optimizer.rule;
    bool adam = optimizer_is_adam(cfg);
    const section *s = &cfg->store->plain[SECTION_OPTIMIZER];
    const char *source = adam && config_is_set(cfg, "optimizer.beta1") ? "beta1" : "momentum";
    rule->momentum = adam ? 0.9 : 0;
    if (!section_setting(s, source)->text)
        return OK;
    TRY(resolve_key(cfg, cfg, s, key_index(s->spec, source)));
    /* Caffe's name for AdaDelta's decay. */
    if (rule->type == OPTIMIZER_ADADELTA && rule->convention == CONVENTION_CAFFE) {
        if (!config_is_set(cfg, "optimizer.rho"))
            rule->rho = rule->momentum;
        rule->momentum = 0;
    }
    return OK;
}

/* Each convention refuses what its own program refuses or lacks. */
static status check_momentum(const config *cfg)
{
    const optimizer_rule *rule = &cfg->optimizer.rule;
    const char *where = where_either(cfg, "optimizer.momentum", "optimizer.type");
    bool caffe = rule->convention == CONVENTION_CAFFE;
    if (rule->type == OPTIMIZER_NESTEROV && rule->momentum == 0 && !caffe)
        return fail(ERR_INPUT, "%s: nesterov needs momentum; set optimizer.momentum, such as 0.9",
                    where);
    const char *lacking = rule->type == OPTIMIZER_ADAGRAD            ? "adagrad"
                          : rule->type == OPTIMIZER_ADADELTA         ? "PyTorch's adadelta"
                          : rule->type == OPTIMIZER_RMSPROP && caffe ? "Caffe's rmsprop"
                                                                     : NULL;
    if (lacking && rule->momentum != 0)
        return fail(ERR_INPUT, "%s: %s has no momentum; remove optimizer.momentum, or set it to 0",
                    where, lacking);
    return OK;
}

status resolve_optimizer(config *cfg)
{
    const optimizer_rule *rule = &cfg->optimizer.rule;
    choose_defaults(cfg);
    TRY(resolve_momentum(cfg));
    if (rule->type == OPTIMIZER_ADAMW && rule->regularization == REGULARIZE_L1)
        return fail(ERR_INPUT,
                    "%s: adamw adds no penalty to the gradient; use optimizer.type = adam for l1",
                    config_where(cfg, "optimizer.regularization"));
    return check_momentum(cfg);
}

status check_schedule(const config *cfg)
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

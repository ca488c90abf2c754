/* Why a job does not fit. Each setting that the message offers has been planned, and fits. */
#include "engine/plan/fit.h"
#include "engine/plan/search.h"
#include "engine/plan/shape.h"

typedef struct {
    const job *job;
    job_cost cost;
    char cures[1024];
} refusal;

#define OFFER(r, format, ...)                                                                      \
    text_append((r)->cures, sizeof(r)->cures, "%s" format, *(r)->cures ? ", or " : "", __VA_ARGS__)

static status would_fit(bool *out, const job *j, config settings, job_shape shape)
{
    job_cost cost;
    TRY(job_cost_with(&cost, j, settings, shape));
    *out = cost_excess(&cost) <= 0;
    return OK;
}

/* A value from `least` to `most`. */
static short_text limit_text(size_t least, size_t most)
{
    short_text out;
    size_t rounded = align_up(least, 1024);
    snprintf(out.text, sizeof out.text, "%zu%s", rounded <= most ? rounded / 1024 : least,
             rounded <= most ? "KiB" : "");
    return out;
}

static void offer_more_room(refusal *r)
{
    const job *j = r->job;
    const memory_room *room = &j->fit.room;
    size_t needed = r->cost.device.total, limit = j->cfg->run.memory_limit;
    size_t whole = room->free_bytes * (size_t)room->sharers;
    if (needed <= r->cost.free_bytes)
        OFFER(r, "%s%s%s",
              r->cost.is_stated ? "raise run.memory_limit to " : "set run.memory_limit=",
              limit_text(needed, r->cost.free_bytes).text,
              r->cost.is_stated ? "" : ", which leaves less to spare");
    else if (room->sharers > 1 && needed + r->cost.host_bytes <= whole &&
             (!limit || needed <= limit))
        OFFER(r, "start %s",
              j->device.is_gpu ? "one rank for each GPU" : "fewer ranks on this machine");
}

static status offer_recomputation(refusal *r)
{
    const job *j = r->job;
    job_shape shape = j->fit.shape;
    if (shape.recompute == RECOMPUTE_MOST)
        return OK;
    shape.recompute = RECOMPUTE_MOST;
    bool fits;
    TRY(would_fit(&fits, j, *j->cfg, shape));
    if (fits)
        OFFER(r, "set run.recompute=%s", recompute_name(RECOMPUTE_AUTO));
    return OK;
}

static status offer_packing_in_passes(refusal *r)
{
    const job *j = r->job;
    config settings = *j->cfg;
    settings.run.keep_filters = false;
    bool fits = false;
    if (j->plan->filters.count > 0)
        TRY(would_fit(&fits, j, settings, j->fit.shape));
    if (fits)
        OFFER(r, "set run.keep_filters=%s", "false");
    return OK;
}

static status measure_grain(double *excess, void *context, int size)
{
    const job *j = ((const refusal *)context)->job;
    job_cost cost;
    TRY(job_cost_with(&cost, j, job_settings_for_pass(j, size), j->fit.shape));
    *excess = cost_excess(&cost);
    return OK;
}

static status offer_grain(refusal *r)
{
    const job *j = r->job;
    size_trial now = {r->cost.pass_size, cost_excess(&r->cost)};
    int grain;
    TRY(search_largest(&grain, &(size_search){now.size, measure_grain, NULL, r}, &now, 1));
    config plain = *j->cfg;
    plain.train.exact_grain = 0;
    grain = grain < job_least_pass(j) ? 0 : grain;
    bool fits = grain > 0;
    if (!fits)
        TRY(would_fit(&fits, j, plain, (job_shape){job_least_pass(j), 1, j->fit.shape.recompute}));
    if (fits)
        OFFER(r, "set train.exact_grain=%d, which %s", grain,
              grain ? "changes the result" : "gives up exact mode and its 8-byte sums");
    return OK;
}

static status offer_precision(refusal *r)
{
    const job *j = r->job;
    config narrow = *j->cfg;
    bool fits = false, has_bf16 = j->device.precisions & precision_bit(PRECISION_BF16);
    narrow.train.precision = has_bf16 ? PRECISION_BF16 : PRECISION_FP16;
    if (j->device.is_gpu && j->graph->storage == j->graph->compute &&
        (j->device.precisions & precision_bit(narrow.train.precision)))
        TRY(would_fit(&fits, j, narrow, j->fit.shape));
    if (fits)
        OFFER(r, "set train.precision=%s", precision_name(narrow.train.precision));
    return OK;
}

/* These change the model, so there is no one setting to plan. */
static void offer_less_work(refusal *r)
{
    const plan_bytes *bytes = &r->cost.device;
    size_t available = r->cost.available_bytes;
    if (cost_fixed_bytes(&r->cost) < available)
        OFFER(r, "use a smaller %s", "data.shape");
    else if (bytes->total - bytes->gradients - bytes->optimizer < available)
        OFFER(r, "train fewer layers (%s)", "model.freeze");
    if (available > 0)
        OFFER(r, "use a smaller %s", "model");
    if (bytes->total > r->cost.free_bytes)
        OFFER(r, "find a %s with more free memory", r->job->device.is_gpu ? "GPU" : "machine");
}

static status find_cures(refusal *r)
{
    const job *j = r->job;
    offer_more_room(r);
    TRY(offer_packing_in_passes(r));
    if (j->purpose == JOB_TRAIN) {
        TRY(offer_recomputation(r));
        if (j->batching.exact)
            TRY(offer_grain(r));
        TRY(offer_precision(r));
    }
    if (!*r->cures)
        offer_less_work(r);
    return OK;
}

static void say_need(char *text, size_t capacity, const refusal *r)
{
    const job *j = r->job;
    size_t needed = r->cost.device.total;
    bool grains = j->purpose == JOB_TRAIN && j->batching.exact;
    text_append(text, capacity, "each rank needs %s (%zu bytes) for one %s of %d sample%s%s",
                text_bytes(needed).text, needed, grains ? "grain" : "pass", r->cost.pass_size,
                text_plural(r->cost.pass_size),
                r->cost.recomputed_share > 0 ? " with recomputation" : "");
}

static void say_room(char *text, size_t capacity, const refusal *r)
{
    const job *j = r->job;
    size_t available = r->cost.available_bytes;
    bool stated = r->cost.is_stated;
    text_append(text, capacity, ", and %s %s (%zu bytes)",
                stated             ? "run.memory_limit is"
                : j->device.is_gpu ? "its GPU has"
                                   : "this machine has",
                text_bytes(available).text, available);
    if (!stated && j->device.is_gpu)
        text_append(
            text, capacity, " free for it, after an allowance of %s",
            text_bytes(j->card ? j->fit.room.allowance_bytes : j->fit.room.reserve_bytes).text);
    else if (!stated)
        text_append(text, capacity, " free for it, after %s for the rest of the process",
                    text_bytes(r->cost.host_bytes).text);
}

status fit_refuse(const job *j)
{
    refusal r = {.job = j, .cost = job_cost_now(j)};
    TRY(find_cures(&r));
    char text[512] = "";
    say_need(text, sizeof text, &r);
    say_room(text, sizeof text, &r);
    size_t fixed = cost_fixed_bytes(&r.cost);
    if (2 * fixed > r.cost.device.total)
        text_append(text, sizeof text, ". %s take %s at any batch size",
                    j->purpose == JOB_TRAIN ? "Parameters, gradients and optimizer state"
                                            : "Parameters",
                    text_bytes(fixed).text);
    return fail(ERR_INPUT, "%s: %s; %s",
                r.cost.is_stated ? config_where(j->cfg, "run.memory_limit") : j->cfg->path, text,
                r.cures);
}

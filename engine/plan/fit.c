#include "engine/plan/fit.h"

#include "engine/plan/search.h"
#include "engine/plan/shape.h"

#include <math.h>
#include <string.h>

/* A search over one field of a shape. */
typedef struct {
    job *job;
    job_shape shape;
    bool over_lanes;
    int least; /* stands for any smaller size; 0 until a size of 1 proves useless */
    int most;
    int64_t total; /* a rank's samples or passes in a step, to divide evenly; or 0 */
} attempt;

static bool same_shape(job_shape a, job_shape b)
{
    return a.pass_size == b.pass_size && a.lanes == b.lanes && a.recompute == b.recompute;
}

static status compile_once(job *j, job_shape shape)
{
    return j->plan && same_shape(shape, j->fit.shape) ? OK : job_compile(j, shape);
}

static job_shape resized(const attempt *a, int size)
{
    job_shape shape = a->shape;
    *(a->over_lanes ? &shape.lanes : &shape.pass_size) = (int)max_i64(size, a->least);
    return shape;
}

/* A failure to plan is put down to the size, until the least size fails too. */
static status measure(double *excess, void *context, int size)
{
    attempt *a = context;
    status st = compile_once(a->job, resized(a, size));
    if (st == OK && size == 1 && !a->over_lanes) {
        a->least = (int)min_i64(job_least_pass(a->job), a->most);
        st = compile_once(a->job, resized(a, size));
    }
    job_cost cost = job_cost_now(a->job);
    *excess = cost_excess(&cost);
    return st == ERR_MEMORY || size == 1 ? st : OK;
}

/* The least size that takes no more turns than this one. */
static int even_out(void *context, int size)
{
    int64_t total = ((const attempt *)context)->total;
    return total ? (int)ceil_div(total, ceil_div(total, size)) : size;
}

/* Lowers a field of a->shape from `most` until it fits, or else to the least. */
static status shrink(bool *fits, attempt *a, int most, const size_trial *known)
{
    size_search search = {most, measure, even_out, a};
    int size;
    a->most = most;
    TRY(search_largest(&size, &search, known, known != NULL));
    *fits = size > 0;
    if (size < most || a->job->fit.chooses_batch)
        a->shape = resized(a, size ? size : 1);
    return compile_once(a->job, a->shape);
}

static recompute_level heaviest_level(const job *j, job_shape shape)
{
    bool open = j->purpose == JOB_TRAIN && j->cfg->run.recompute == RECOMPUTE_AUTO;
    return open ? RECOMPUTE_MOST : shape.recompute;
}

/* Recomputes only if the least size does not fit without. `first` may be a trial of `most`. */
static status shrink_or_recompute(bool *fits, attempt *a, int most, const size_trial *first)
{
    job_shape start = a->shape;
    TRY(shrink(fits, a, most, first));
    while (!*fits && start.recompute < heaviest_level(a->job, start)) {
        start.recompute++;
        a->shape = start;
        TRY(shrink(fits, a, most, NULL));
    }
    return OK;
}

/* In passes of one lane. The backward pass is taken to cost twice the forward one. */
static double step_time(const job *j, int64_t passes)
{
    int lanes = j->plan->options.lanes;
    double crowding = fmax((double)lanes / j->cores.per_rank, 1);
    return (double)ceil_div(passes, lanes) * crowding * (1 + j->plan->recomputed_share / 3);
}

/* Fewer lanes and recomputation both keep every bit, so this takes whichever is faster. */
static status trade_lanes(bool *fits, attempt *a, int most, const size_trial *first)
{
    job *j = a->job;
    job_shape start = a->shape, best = start;
    double least_time = INFINITY;
    for (job_shape s = start; s.recompute <= heaviest_level(j, start); s.recompute++) {
        a->shape = s;
        TRY(shrink(fits, a, most, s.recompute == start.recompute ? first : NULL));
        if (*fits && step_time(j, a->total) < least_time) {
            least_time = step_time(j, a->total);
            best = a->shape;
        }
        if (*fits && j->plan->options.lanes >= even_out(a, (int)min_i64(most, j->cores.per_rank)))
            break;
    }
    *fits = isfinite(least_time);
    a->shape = *fits ? best : a->shape;
    return compile_once(j, a->shape);
}

static status choose_batch(bool *fits, attempt *a)
{
    const job *j = a->job;
    const config *cfg = j->cfg;
    int most = job_most_samples(j, cfg->train.batch_accumulation);
    a->over_lanes = cfg->train.exact_grain > 0;
    if (a->over_lanes) {
        int threads = cfg->run.threads == CONFIG_AUTO ? j->cores.per_rank : cfg->run.threads;
        most = (int)min_i64(j->device.is_gpu ? 1 : threads, a->shape.lanes);
    } else {
        most = (int)min_i64(min_i64(most, a->shape.pass_size),
                            cfg->run.pass_size ? cfg->run.pass_size : INT_MAX);
    }
    return shrink_or_recompute(fits, a, most, NULL);
}

/* Evaluation has no grain to keep. */
static status shrink_evaluation(bool *fits, attempt *a, const job_cost *now)
{
    const job *j = a->job;
    int64_t samples = dataset_describe(j->val)->count;
    int most =
        (int)min_i64(batching_make(j->cfg, samples, j->rank_count).pass_size, a->shape.pass_size);
    a->over_lanes = now->lanes > 1;
    if (a->over_lanes)
        TRY(shrink(fits, a, now->lanes, &(size_trial){now->lanes, cost_excess(now)}));
    if (*fits)
        return OK;
    job_cost one_lane = job_cost_now(j);
    a->over_lanes = false;
    a->shape.lanes = j->cfg->train.exact_grain ? 1 : a->shape.lanes;
    return shrink(fits, a, most, &(size_trial){most, cost_excess(&one_lane)});
}

static status keep_batch(bool *fits, attempt *a)
{
    job *j = a->job;
    const batching *b = &j->batching;
    status st = compile_once(j, a->shape);
    job_cost now = job_cost_now(j);
    if (!j->fit.asked.pass_size)
        j->fit.asked = (job_request){j->purpose == JOB_TRAIN ? b->pass_size : now.pass_size,
                                     now.lanes, now.device.total, now.available_bytes};
    *fits = cost_excess(&now) <= 0;
    bool has_one_size = j->purpose == JOB_PREDICT || (j->purpose == JOB_TRAIN && b->exact);
    if (*fits || st == ERR_MEMORY || (st != OK && has_one_size) || j->purpose == JOB_PREDICT)
        return st;
    if (j->purpose == JOB_EVALUATE)
        return shrink_evaluation(fits, a, &now);
    a->over_lanes = b->exact;
    a->total = b->exact ? batching_pass_count(b, 0, 0) : ceil_div(b->global_batch, b->ranks);
    size_trial first = {b->exact ? now.lanes : b->pass_size, cost_excess(&now)};
    return b->exact ? trade_lanes(fits, a, first.size, &first)
                    : shrink_or_recompute(fits, a, first.size, &first);
}

/* Changes *shape no further than this rank needs. */
static status fit_alone(job_shape *shape, job *j)
{
    attempt a = {.job = j, .shape = *shape};
    bool fits = false;
    TRY(j->fit.chooses_batch ? choose_batch(&fits, &a) : keep_batch(&fits, &a));
    *shape = a.shape;
    if (!j->plan)
        return job_compile(j, a.shape); /* for its message */
    if (j->purpose == JOB_TRAIN && j->plan->layout.span_count == 0)
        return fail(ERR_INPUT,
                    "%s: the model has nothing to learn; add a conv or linear layer, or "
                    "leave some lr_mult above 0",
                    j->cfg->path);
    j->fit.refused = !fits;
    return fits ? OK : fit_refuse(j);
}

static status measure_room(job *j, bool ready)
{
    bool alone = j->purpose == JOB_PREDICT, pretends = j->rank_count != comm_size(j->ranks);
    int sharers = 1;
    if (!alone)
        TRY(room_count_sharers(&sharers, &j->device, j->ranks));
    if (j->card)
        sharers = 1;
    else if (!j->device.is_gpu)
        sharers = pretends ? j->rank_count : comm_node_size(j->ranks);
    else if (pretends)
        sharers = (int)ceil_div(j->rank_count, j->gpus.count);
    memory_room *room = &j->fit.room;
    *room = j->device.is_gpu ? room_of_gpu(&j->device, j->rank_count, sharers, j->card != NULL)
                             : room_of_host(&j->cores, sharers);
    int64_t least = ready ? (int64_t)room->free_bytes : INT64_MAX;
    if (!alone)
        TRY(comm_min(j->ranks, &least, 1));
    room->free_bytes = (size_t)least;
    return OK;
}

/* Ranks with other cards, limits or libraries need other shapes. All take the smallest, and plan
 * again, since a smaller shape is not sure to take fewer bytes. Shapes only shrink, so this ends.
 */
static status fit_together(job *j, job_shape agreed, bool ready)
{
    status own = OK;
    for (bool first = true;; first = false) {
        job_shape shape = agreed;
        if (ready && own == OK && (first || !same_shape(agreed, j->fit.shape)))
            own = fit_alone(&shape, j);
        shape = own == OK ? shape : agreed;
        int64_t least[] = {shape.pass_size, shape.lanes, -(int64_t)shape.recompute};
        TRY(comm_min(j->ranks, least, COUNT_OF(least)));
        job_shape next = {(int)least[0], (int)least[1], (recompute_level)-least[2]};
        /* Ranks may have started from different settings, so each says whether it has changed. */
        int64_t settled = same_shape(next, agreed);
        TRY(comm_min(j->ranks, &settled, 1));
        if (settled)
            return own;
        agreed = next;
    }
}

status job_fit(job *j, bool ready)
{
    const config *cfg = j->cfg;
    j->fit.given.pass_size = cfg->run.pass_size;
    j->fit.given.workers = cfg->data.workers;
    j->fit.given.prefetch = cfg->data.prefetch;
    j->fit.chooses_batch = j->purpose == JOB_TRAIN && cfg->train.batch_size == CONFIG_AUTO;
    bool stated = j->purpose == JOB_TRAIN && cfg->run.recompute != RECOMPUTE_AUTO;
    job_shape shape = {SHAPE_AS_ASKED, SHAPE_AS_ASKED,
                       stated ? cfg->run.recompute : RECOMPUTE_NONE};
    TRY(measure_room(j, ready));
    return j->purpose == JOB_PREDICT ? (ready ? fit_alone(&shape, j) : OK)
                                     : fit_together(j, shape, ready);
}

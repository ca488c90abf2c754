#include "engine/selftest/steps/training.h"

#include "base/rng.h"
#include "engine/models/weights.h"
#include "engine/ops/op.h"
#include "kernels/math/step.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 4, HEIGHT = 8, WIDTH = 6, CHANNELS = 16, CLASSES = 10 };

static tensor_id add_normalized_conv(graph *g, const char *conv, const char *norm, tensor_id x)
{
    x = graph_add(g, (graph_node){.op = &op_conv,
                                  .name = conv,
                                  .params.conv = {.window = window_square(3, 1, 1, 1), .groups = 1},
                                  .channels = CHANNELS,
                                  .inputs = {x}});
    return graph_add(g, (graph_node){.op = &op_batch_norm,
                                     .name = norm,
                                     .params.norm = {.eps = 1e-5, .momentum = 0.1},
                                     .inputs = {x}});
}

static tensor_id add_silu(graph *g, const char *name, tensor_id x)
{
    return graph_add(g, (graph_node){.op = &op_activation,
                                     .name = name,
                                     .params.activation = ACTIVATION_SILU,
                                     .inputs = {x}});
}

/* Smooth throughout. At a ReLU or a max pooling, a last bit could send a gradient another way, and
 * a sound device would fail by chance. */
static status build_network(graph *g, bool wide)
{
    g->pixels = graph_add_tensor(g, "pixels", "", ROLE_PIXELS,
                                 shape_image(DTYPE_U8, SAMPLES, HEIGHT, WIDTH, 3));
    g->targets = graph_add_tensor(g, "labels", "", ROLE_TARGETS, shape_vector(DTYPE_I32, SAMPLES));
    tensor_id x = graph_add(g, (graph_node){.op = &op_normalize,
                                            .name = "input",
                                            .params.normalize = {{120, 130, 110}, {70, 60, 80}},
                                            .inputs = {g->pixels}});
    tensor_id stem = add_silu(g, "silu1", add_normalized_conv(g, "conv1", "norm1", x));
    x = add_normalized_conv(g, "conv2", "norm2", stem);
    x = graph_add(g, (graph_node){.op = &op_add, .name = "sum", .inputs = {x, stem}});
    x = graph_add(g, (graph_node){.op = &op_avg_pool,
                                  .name = "pool",
                                  .params.pool.window = window_square(2, 2, 0, 1),
                                  .inputs = {add_silu(g, "silu2", x)}});
    x = graph_add(g, (graph_node){.op = &op_dropout,
                                  .name = "dropout",
                                  .params.dropout = {.rate = 0.25, .key = rng_key(1, RNG_DROPOUT)},
                                  .inputs = {x}});
    if (wide)
        x = graph_add(
            g, (graph_node){.op = &op_linear, .name = "wide", .channels = 32768, .inputs = {x}});
    x = graph_add(
        g,
        (graph_node){
            .op = &op_linear, .name = "linear", .channels = CLASSES, .bias = true, .inputs = {x}});
    g->outputs[g->output_count++] = x;
    graph_add(g, (graph_node){.op = &op_cross_entropy,
                              .name = "loss",
                              .params.loss.weight = 1,
                              .inputs = {x, g->targets}});
    if (g->failure == OK)
        graph_fuse(g);
    return g->failure;
}

static int most_passes(const training *t)
{
    return t->with.spread + 1;
}

/* Pass i is rank i's, and so on around. In even steps the first rank has two, and in odd ones the
 * last of several has none. */
static int pass_count(const training *t, int step)
{
    return step % 2 ? (int)max_i64(t->with.spread - 1, 1) : most_passes(t);
}

static char *block_of(const training *t, int step, int pass)
{
    return t->blocks + (size_t)(step * most_passes(t) + pass) * t->plan->layout.input_bytes;
}

static void make_input(const training *t, int step, int pass)
{
    const memory_layout *m = &t->plan->layout;
    char *block = memset(block_of(t, step, pass), 0, m->input_bytes);
    int64_t index = step * most_passes(t) + pass;
    *(pass_header *)block = (pass_header){SAMPLES - (step + pass) % 3, index * SAMPLES};
    uint64_t key = rng_key((uint64_t)index, RNG_SYNTHETIC);
    uint32_t counter = 0;
    for (int i = 0; i < SAMPLES * HEIGHT * WIDTH * 3; i++)
        ((uint8_t *)block)[m->pixels_at + i] = (uint8_t)rng_bits(key, counter++);
    /* Half of the classes never occur, so gradients do not cancel as ranks are added. */
    for (int i = 0; i < SAMPLES; i++)
        ((int32_t *)(block + m->targets_at))[i] =
            (int32_t)(rng_bits(key, counter++) % (CLASSES / 2));
}

static status make_plan(training *t)
{
    static const optimizer_rule rule = {OPTIMIZER_NESTEROV, .momentum = 0.9, .weight_decay = 0.001,
                                        .clip_norm = 3};
    TRY(graph_create(&t->graph, DTYPE_F32));
    graph_set_precision(t->graph, t->with.precision);
    TRY(build_network(t->graph, t->with.wide));
    plan_options options = {
        .lanes = 1,
        .threads = t->with.threads,
        .rule = &rule,
        .keeps_filters = true,
        .schedule = {SCHEDULE_COSINE, .lr = 0.2, .total_steps = TRAINING_STEPS + 1},
        .grains = t->with.exact ? most_passes(t) : 0,
        .bucket_bytes = t->with.buckets ? 8192 : 0};
    return plan_create(&t->plan, t->graph, t->with.be, &options);
}

status training_open(training *t, const training_options *options)
{
    *t = (training){.with = *options};
    backend *be = options->be;
    TRY(make_plan(t));
    const memory_layout *m = &t->plan->layout;
    t->start = calloc((size_t)m->weight_count, sizeof *t->start);
    t->weights = calloc((size_t)m->weight_count, sizeof *t->weights);
    if (!t->start || !t->weights)
        return fail_memory();
    weights_initialize(t->start, t->graph, m, 1);
    TRY(be->allocate_pinned((void **)&t->rows, be, TRAINING_STEPS * sizeof *t->rows));
    TRY(be->allocate_pinned((void **)&t->blocks, be,
                            (size_t)TRAINING_STEPS * most_passes(t) * m->input_bytes));
    for (int step = 0; step < TRAINING_STEPS; step++)
        for (int pass = 0; pass < pass_count(t, step); pass++)
            make_input(t, step, pass);
    TRY(executor_create(&t->executor, t->plan, be, options->ranks, options->capture));
    /* In fp16 the loss scale doubles after the second step. */
    const step_state state = {
        .scaling = {.scale = 256, .clean_steps = LOSS_SCALE_GROWTH_STEPS - 2}};
    return executor_write_state(t->executor, t->start, 1, &state);
}

void training_close(training *t)
{
    backend *be = t->with.be;
    if (!be)
        return;
    executor_destroy(t->executor);
    be->release_pinned(be, t->blocks);
    be->release_pinned(be, t->rows);
    free(t->weights);
    free(t->start);
    plan_destroy(t->plan);
    graph_destroy(t->graph);
}

status training_run(training *t)
{
    executor *ex = t->executor;
    int rank = comm_rank(t->with.ranks), ranks = comm_size(t->with.ranks);
    TRY(executor_connect(ex));
    TRY(executor_begin_trip(ex));
    for (int step = 0; step < TRAINING_STEPS; step++) {
        int passes = pass_count(t, step);
        for (int pass = rank; pass < passes; pass += ranks) {
            TRY(executor_upload(ex, 0, block_of(t, step, pass), NULL));
            TRY(executor_pass(ex, 0, pass + ranks >= passes));
        }
        TRY(executor_step(ex, &t->rows[step], step == TRAINING_STEPS - 1 && rank == ranks - 1));
    }
    stream_clock clock;
    TRY(executor_end_trip(&clock, ex));
    TRY(executor_read_state(t->weights, ex, 1));
    t->method = executor_reduction(ex)->method;
    /* So the next run has the device to itself, as a real one does. */
    executor_destroy(ex);
    t->executor = NULL;
    return OK;
}

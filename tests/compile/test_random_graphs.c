/* Whatever a plan shares, masks or recomputes, its sums and results are those of a plan in which
 * every tensor has its own buffer, bit for bit. Fusion changes them by rounding alone. */
#include "base/rng.h"
#include "kernels/host/element.h"
#include "kernels/load/load.h"
#include "tests/compile/checks.h"

#include <stdlib.h>

typedef struct {
    int slices, masks, in_place, repeated_norms, repeated_dropouts, smaller;
    int merged, addends, gates, bias_sums, adding;
} tally;

static void randomize(tensor t, uint64_t key, double low, double high)
{
    for (int64_t i = 0; i < shape_count(&t.shape); i++)
        element_set(&t, i, low + (high - low) * rng_uniform(key, (uint32_t)i));
}

static char *make_arena(const plan *p, backend *be, uint64_t seed)
{
    const memory_layout *m = &p->layout;
    size_t size_bytes = plan_measure(p).total;
    char *arena;
    assert_ok(be->allocate_pinned((void **)&arena, be, size_bytes));
    char *lane = arena + plan_lane_offset(p, 0);
    memset(arena, 0, size_bytes);
    /* All ones is a NaN, which spreads if anything reads scratch before writing it. */
    memset(lane + m->lane_bytes, 0xff, p->scratch_bytes);
    *(pass_header *)lane = (pass_header){.valid = 2 + (int64_t)(seed % 2), .first_sample = 99};
    ((step_state *)(arena + m->step_state_at))->scaling.scale = 1;
    for (tensor_id id = 1; id < p->graph->tensor_count; id++) {
        const graph_tensor *t = &p->graph->tensors[id];
        tensor view = {.data = arena + m->starts[id] * sizeof(float), .shape = t->shape};
        if (t->role == ROLE_PIXELS || t->role == ROLE_TARGETS)
            view.data = lane + (t->role == ROLE_PIXELS ? m->pixels_at : m->targets_at);
        if (t->role != ROLE_ACTIVATION && t->role != ROLE_SUM)
            randomize(view, rng_derive(seed, id), t->role == ROLE_PARAMETER ? -0.4 : 0.3,
                      t->role == ROLE_PIXELS ? 255 : 0.5);
    }
    return arena;
}

static void run(char *arena, const plan *p, program_kind kind, backend *be, device_stream *stream)
{
    const code *c = &p->programs[kind];
    char *lane = arena + plan_lane_offset(p, 0);
    char *bases[SPACE_COUNT] = {lane + p->layout.lane_bytes, lane, lane, arena};
    kernel_call *calls = calloc((size_t)c->count + 1, sizeof *calls);
    require(calls);
    for (int i = 0; i < c->count; i++) {
        calls[i] = code_bind(c, i, bases);
        calls[i].pass = (const pass_header *)lane;
    }
    device_program *program;
    assert_ok(be->program_create(&program, be, calls, c->count, 1));
    assert_ok(be->launch(stream, program));
    assert_ok(be->stream_wait_idle(stream));
    be->program_destroy(program);
    free(calls);
}

static void run_on_device(char *pinned, const plan *p, backend *be)
{
    size_t size_bytes = plan_measure(p).total;
    void *arena;
    device_stream *stream;
    assert_ok(be->allocate(&arena, be, size_bytes));
    assert_ok(be->stream_create(&stream, be, false));
    assert_ok(be->upload(stream, arena, pinned, size_bytes));
    run(arena, p, PROGRAM_STORE_WEIGHTS, be, stream);
    run(arena, p, PROGRAM_PASS, be, stream);
    run(arena, p, PROGRAM_EVALUATE, be, stream);
    assert_ok(be->download(stream, pinned, arena, size_bytes));
    assert_ok(be->stream_wait_idle(stream));
    be->stream_destroy(stream);
    be->release(be, arena);
}

/* The sums after a pass, and then the results of an evaluation. The caller frees them. */
static float *outcome_of(size_t *size_bytes, const plan *p, backend *be, uint64_t seed)
{
    size_t sum_bytes = (size_t)p->layout.sum_count * sizeof(float);
    *size_bytes = sum_bytes + p->result_bytes;
    char *arena = make_arena(p, be, seed);
    float *outcome = calloc(*size_bytes, 1);
    require(outcome);
    run_on_device(arena, p, be);
    const char *lane = arena + plan_lane_offset(p, 0);
    memcpy(outcome, lane + p->layout.sums_at, sum_bytes);
    for (const plan_result *r = p->results; r < p->results + p->result_count; r++)
        memcpy((char *)outcome + sum_bytes + r->block_offset,
               lane + p->layout.lane_bytes + r->scratch_offset, r->size_bytes);
    be->release_pinned(be, arena);
    return outcome;
}

static void count_features(tally *t, const code *c, const graph *g)
{
    for (const instruction *ins = c->instructions; ins < c->instructions + c->count; ins++) {
        value_id from = ins->ids.in[0], to = ins->ids.out[0];
        t->slices += code_is_slice(c, to);
        t->masks += ins->kind == KERNEL_RELU_MASK;
        t->in_place += code_scratch_bytes(c, from) && code_scratch_bytes(c, to) &&
                       c->values[from].offset == c->values[to].offset;
        t->repeated_norms += ins->origin.backward && ins->kind == KERNEL_NORM;
        t->repeated_dropouts += ins->kind == KERNEL_DROPOUT && ins->origin.backward &&
                                ins + 1 < c->instructions + c->count &&
                                ins[1].origin.node > ins->origin.node;
        t->merged += ins->kind == KERNEL_CONV_DATA &&
                     c->values[from].shape.dims[AXIS_C] > g->nodes[ins->origin.node].channels;
        t->addends += ins->kind == KERNEL_CONV_DATA && ins->ids.in[2];
        t->gates += ins->kind == KERNEL_CONV_DATA && ins->ids.in[3];
        t->bias_sums += ins->kind == KERNEL_ACTIVATION_BACKWARD && ins->ids.out[1];
        t->adding += ins->kind == KERNEL_CONV_WEIGHTS && ins->params.conv.adds;
    }
}

/* Sums cancel, so errors go by the largest value. Of the first 300 seeds, three are too sensitive
 * for this bound when the simulated GPU is compared with the reference:
 * - 46 normalizes a channel whose mean is 413 deviations, and 174 has a bias before a BatchNorm,
 *   whose gradient is 0 from terms that total 96,000 in size. In both, the reference itself is
 *   further than the bound from double precision, and further than the GPU.
 * - 266 has a ReLU whose input is -9e-9 in the reference and 2e-9 on the GPU. */
static void check_close(const float *got, const float *wanted, size_t size_bytes, uint64_t seed)
{
    double largest = 0;
    for (size_t i = 0; i < size_bytes / sizeof(float); i++)
        largest = fmax(largest, fabsf(wanted[i]));
    for (size_t i = 0; i < size_bytes / sizeof(float); i++)
        if (!(fabs((double)got[i] - wanted[i]) <= 3e-5 * largest))
            fail_test("seed %d, value %zu: got %g, wanted %g", (int)seed, i, got[i], wanted[i]);
}

static void check_against_unfused(const float *got, const graph *g, backend *be, uint64_t seed)
{
    const optimizer_rule rule = {0};
    plan_options options = {
        .lanes = 1, .threads = 1, .rule = &rule, .apart = true, .unfused = true};
    plan *p;
    assert_ok(plan_create(&p, g, be, &options));
    size_t size_bytes;
    float *wanted = outcome_of(&size_bytes, p, be, seed);
    check_close(got, wanted, size_bytes, seed);
    free(wanted);
    plan_destroy(p);
}

static void check_graph(tally *t, backend *be, uint64_t seed, precision type)
{
    graph *g = random_graph(seed, type);
    const optimizer_rule rule = {0};
    plan_options options = {.lanes = 1, .threads = 1, .rule = &rule, .apart = true};
    plan *p;
    assert_ok(plan_create(&p, g, be, &options));
    size_t size_bytes, live_bytes = SIZE_MAX;
    float *wanted = outcome_of(&size_bytes, p, be, seed);
    for (int64_t i = 0; i < p->layout.sum_count; i++)
        require(isfinite(wanted[i]));
    plan_destroy(p);
    if (type == PRECISION_FP32)
        check_against_unfused(wanted, g, be, seed);

    options.apart = false;
    const recompute_level levels[] = {RECOMPUTE_NONE, RECOMPUTE_LIGHT + seed % 3};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        options.recompute = levels[i];
        assert_ok(plan_create(&p, g, be, &options));
        for (program_kind kind = PROGRAM_EVALUATE; kind < PROGRAM_COUNT; kind++)
            check_no_overlap(&p->programs[kind]);
        float *got = outcome_of(&size_bytes, p, be, seed);
        if (memcmp(got, wanted, size_bytes) != 0)
            fail_test("seed %d differs at recomputation level %d", (int)seed, levels[i]);
        require(p->live_bytes <= live_bytes);
        t->smaller += i > 0 && p->live_bytes < live_bytes;
        live_bytes = p->live_bytes;
        count_features(t, &p->programs[PROGRAM_PASS], g);
        free(got);
        plan_destroy(p);
    }
    free(wanted);
    graph_destroy(g);
}

/* RANDOM_GRAPHS in the environment asks for that many instead. */
static int graph_count(int usual)
{
    const char *asked = getenv("RANDOM_GRAPHS");
    return asked ? (int)strtol(asked, NULL, 10) : usual;
}

static tally check_graphs(backend *be, int count, precision type)
{
    count = graph_count(count);
    tally t = {0};
    for (int i = 0; i < count; i++)
        check_graph(&t, be, (uint64_t)i + 1000 * (uint64_t)type, type);
    print_message("%d graphs: %d writes to slices, %d masks, %d calls in place, %d smaller by "
                  "recomputing, with %d BatchNorms and %d dropouts\n",
                  count, t.slices, t.masks, t.in_place, t.smaller, t.repeated_norms,
                  t.repeated_dropouts);
    require(t.slices && t.masks && t.in_place && t.smaller && t.repeated_norms &&
            t.repeated_dropouts);
    print_message("%d merged convolutions, %d addends, %d gates, %d ReLUs that sum, %d gradients "
                  "added at once\n",
                  t.merged, t.addends, t.gates, t.bias_sums, t.adding);
    return t;
}

static void on_the_reference(void **state)
{
    (void)state;
    backend be;
    backend_init_reference(&be);
    tally t = check_graphs(&be, 40, PRECISION_FP32);
    require(t.merged && t.addends && t.gates && t.bias_sums && t.adding);
    /* Planned as for a GPU. */
    be.batches = true;
    check_graphs(&be, 20, PRECISION_BF16);
}

static void on_the_cpu(void **state)
{
    (void)state;
    backend be;
    backend_init_cpu(&be);
    check_graphs(&be, 30, PRECISION_FP32);
}

/* A GPU's order of additions depends on alignment, so it is held to the reference's values and not
 * to its own bits. */
static void check_gpu_graph(tally *t, backend *gpu, uint64_t seed)
{
    graph *g = random_graph(seed, PRECISION_FP32);
    const optimizer_rule rule = {0};
    plan_options options = {
        .lanes = 1, .threads = 1, .rule = &rule, .recompute = RECOMPUTE_NONE + seed % 4};
    plan *p;
    assert_ok(plan_create(&p, g, gpu, &options));
    check_no_overlap(&p->programs[PROGRAM_PASS]);
    count_features(t, &p->programs[PROGRAM_PASS], g);
    size_t size_bytes;
    float *got = outcome_of(&size_bytes, p, gpu, seed);
    backend reference;
    backend_init_reference(&reference);
    check_against_unfused(got, g, &reference, seed);
    free(got);
    plan_destroy(p);
    graph_destroy(g);
}

static void on_a_gpu(void **state)
{
    const cuda_module *module;
    backend gpu;
    assert_ok(cuda_module_load(&module, *state));
    assert_ok(module->open(&gpu, 0));
    tally t = {0};
    for (int i = 0, count = graph_count(10); i < count; i++)
        check_gpu_graph(&t, &gpu, (uint64_t)i);
    require(t.merged && t.addends && t.bias_sums && t.adding);
    gpu.close(&gpu);
}

static int launches_of(backend *gpu, const kernel_call *calls, int count)
{
    device_work work[3];
    assert_ok(gpu->count_work(work, gpu, calls, count));
    int launches = 0;
    for (int i = 0; i < count; i++)
        launches += work[i].launches;
    return launches;
}

/* The simulated GPU runs one block at a time, so it would not show such a race. */
static void calls_that_meet_never_share_a_launch(void **state)
{
    const cuda_module *module;
    backend gpu;
    assert_ok(cuda_module_load(&module, *state));
    assert_ok(module->open(&gpu, 0));
    float memory[5][4] = {{0}};
    tensor t[COUNT_OF(memory)];
    for (size_t i = 0; i < COUNT_OF(t); i++)
        t[i] = (tensor){.data = memory[i], .shape = shape_image(DTYPE_F32, 1, 1, 1, 4)};
    const kernel_call sums[] = {{KERNEL_ACCUMULATE, .in = {t[0]}, .out = {t[1], t[4]}},
                                {KERNEL_ACCUMULATE, .in = {t[0]}, .out = {t[2], t[4]}},
                                {KERNEL_ACCUMULATE, .in = {t[3]}, .out = {t[1], t[4]}}};
    assert_int_equal(launches_of(&gpu, sums, 2), 1);
    assert_int_equal(launches_of(&gpu, sums, 3), 2);
    const kernel_params all = {.copy.count = 4};
    const kernel_call copies[] = {{KERNEL_COPY_CHANNELS, all, .in = {t[0]}, .out = {t[1]}},
                                  {KERNEL_COPY_CHANNELS, all, .in = {t[0]}, .out = {t[2]}},
                                  {KERNEL_COPY_CHANNELS, all, .in = {t[2]}, .out = {t[3]}},
                                  {KERNEL_COPY_CHANNELS, all, .in = {t[4]}, .out = {t[2]}}};
    assert_int_equal(launches_of(&gpu, copies, 2), 1);
    assert_int_equal(launches_of(&gpu, copies + 1, 2), 2);
    assert_int_equal(launches_of(&gpu, copies + 2, 2), 2);
    gpu.close(&gpu);
}

/* Only the CPU packs filters, so that kind stands for a new one. */
static void a_kind_without_a_launcher_is_named(void **state)
{
    const cuda_module *module;
    backend gpu;
    assert_ok(cuda_module_load(&module, *state));
    assert_ok(module->open(&gpu, 0));
    const kernel_call call = {.kind = KERNEL_PACK_FILTER};
    size_t size_bytes;
    assert_error(gpu.workspace_bytes(&size_bytes, &gpu, &call, 1), ERR_RUNTIME,
                 "no pack_filter kernel");
    gpu.close(&gpu);
}

/* An argument is the folder of a CUDA module, to test in place of the host. */
int main(int argc, char **argv)
{
    if (argc > 1) {
        const struct CMUnitTest gpu_tests[] = {
            cmocka_unit_test_prestate(on_a_gpu, argv[1]),
            cmocka_unit_test_prestate(calls_that_meet_never_share_a_launch, argv[1]),
            cmocka_unit_test_prestate(a_kind_without_a_launcher_is_named, argv[1])};
        return cmocka_run_group_tests(gpu_tests, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_reference),
        cmocka_unit_test(on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How small the shipped models' plans are, at full size on the CPU. */
#include "engine/compile/fusion/siblings.h"
#include "engine/models/model.h"
#include "tests/compile/checks.h"

#include <string.h>

typedef struct {
    config *cfg;
    graph *graph;
    backend be;
} model;

static model model_open(const char *path, const char *name, int samples)
{
    model m;
    backend_init_cpu(&m.be);
    assert_ok(config_load(&m.cfg, path, &name, name != NULL));
    if (!m.cfg->model.classes)
        m.cfg->model.classes = 10;
    if (!m.cfg->data.shape.channels)
        m.cfg->data.shape = (image_shape){.channels = 3, .height = 32, .width = 32};
    assert_ok(model_build(&m.graph, m.cfg, samples, true));
    return m;
}

static void model_close(model *m)
{
    graph_destroy(m->graph);
    config_destroy(m->cfg);
}

static plan *plan_of(model *m, recompute_level level)
{
    plan *p;
    plan_options options = {
        .lanes = 1, .threads = 1, .rule = &m->cfg->optimizer.rule, .recompute = level};
    assert_ok(plan_create(&p, m->graph, &m->be, &options));
    return p;
}

static void check_tight(const char *path, const char *name, int samples)
{
    model m = model_open(path, name, samples);
    for (recompute_level level = RECOMPUTE_NONE; level <= RECOMPUTE_MOST; level++) {
        plan *p = plan_of(&m, level);
        double live = (double)peak_live_bytes(&p->programs[PROGRAM_PASS]);
        print_message("%s %s, level %d: %.1f MiB, %.2f%% above the live peak, %.0f%% repeated\n",
                      strrchr(path, '/') + 1, name ? name : "", level,
                      (double)p->scratch_bytes / 0x1p20,
                      100 * ((double)p->scratch_bytes / live - 1), 100 * p->recomputed_share);
        /* Validation runs in the same scratch, so this shows too that it adds nothing. */
        require(p->scratch_bytes >= live && p->scratch_bytes <= 1.05 * live);
        plan_destroy(p);
    }
    model_close(&m);
}

#define CONFIG(name) SOURCE_DIR "/configs/" name ".ini"

static void scratch_is_within_5_percent_of_the_live_bytes(void **state)
{
    (void)state;
    check_tight(CONFIG("fashion"), NULL, 32);
    check_tight(CONFIG("cifar10"), NULL, 64);
    check_tight(CONFIG("kitti-small"), NULL, 1);
    check_tight(CONFIG("kitti"), NULL, 1);
    check_tight(CONFIG("kitti"), "model.backbone=resnet18", 2);
    const char *names[] = {"model.name=googlenet",       "model.name=resnet18",
                           "model.name=resnet34",        "model.name=resnet50",
                           "model.name=efficientnet_b0", "model.name=efficientnet_b1",
                           "model.name=efficientnet_b2", "model.name=efficientnet_b3"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_tight(CONFIG("imagenet-resnet50"), names[i], 16);
}

static void recomputing_halves_resnet50(void **state)
{
    (void)state;
    model m = model_open(CONFIG("imagenet-resnet50"), NULL, 16);
    plan *whole = plan_of(&m, RECOMPUTE_NONE), *half = plan_of(&m, RECOMPUTE_HALF);
    require(2 * plan_measure(half).activations <= plan_measure(whole).activations);
    require(2 * half->scratch_bytes <= whole->scratch_bytes);
    require(whole->recomputed_share == 0 && half->recomputed_share < 0.6);
    plan_destroy(whole);
    plan_destroy(half);
    model_close(&m);
}

static size_t kept_by(const plan *p, const char *name)
{
    for (int i = 0; i < p->graph->node_count; i++)
        if (strcmp(p->graph->nodes[i].name, name) == 0)
            return p->layers[i].kept_bytes;
    fail_test("there is no layer %s", name);
}

static void detectnet_keeps_bits_and_bytes_where_it_can(void **state)
{
    (void)state;
    model m = model_open(CONFIG("kitti"), NULL, 1);
    plan *p = plan_of(&m, RECOMPUTE_NONE);
    /* A ReLU before a pool: its gradient goes by the pool's output. */
    assert_int_equal(kept_by(p, "conv1/7x7_s2"), 0);
    /* The pool's output, which the LRN's gradient reads, and a byte for each tap. */
    assert_int_equal(kept_by(p, "pool1/3x3_s2"), 64 * 96 * 312 * (4 + 1));
    /* A branch lives in its block's output. */
    assert_int_equal(kept_by(p, "inception_4a/3x3"), 0);
    assert_int_equal(kept_by(p, "inception_4a/output"), 512 * 24 * 78 * 4);
    /* Dropout draws its mask again, and overwrites the last block's output. */
    assert_int_equal(kept_by(p, "pool5/drop_s1"), 1024 * 24 * 78 * 4);
    assert_int_equal(kept_by(p, "inception_5b/output"), 0);
    plan_destroy(p);
    model_close(&m);
}

static int count_merged(const graph *g)
{
    int count = 0;
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++)
        count += siblings_of(g, node).count > 0;
    return count;
}

/* In ResNet-50's first block, splitting 320 channels would cost more than reading 64 again. */
static void siblings_merge_where_that_saves_bytes(void **state)
{
    (void)state;
    model m = model_open(CONFIG("imagenet-resnet50"), NULL, 1);
    assert_int_equal(count_merged(m.graph), 0);
    model_close(&m);
    m = model_open(CONFIG("kitti"), NULL, 1);
    assert_int_equal(count_merged(m.graph), 9 * 3);
    model_close(&m);
}

static void siblings_keep_their_own_multipliers(void **state)
{
    (void)state;
    model m = model_open(CONFIG("kitti"), NULL, 1);
    graph *g = m.graph;
    for (tensor_id id = 1; id < g->tensor_count; id++)
        g->tensors[id].lr_mult = id;
    memory_layout layout;
    assert_ok(layout_init(&layout, g, &m.cfg->optimizer.rule, false));
    assert_int_equal(count_merged(g), 9 * 3);
    int64_t end = 0, values = 0;
    for (const parameter_span *s = layout.spans; s < layout.spans + layout.span_count; s++) {
        tensor_id id = (tensor_id)s->lr_mult;
        require(s->offset >= end && s->offset % 16 == 0 && s->offset == layout.starts[id]);
        assert_int_equal(s->count, shape_count(&g->tensors[id].shape));
        end = s->offset + s->count;
        values += s->count;
    }
    assert_int_equal(values, graph_parameter_count(g));
    layout_release(&layout);
    model_close(&m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scratch_is_within_5_percent_of_the_live_bytes),
        cmocka_unit_test(recomputing_halves_resnet50),
        cmocka_unit_test(detectnet_keeps_bits_and_bytes_where_it_can),
        cmocka_unit_test(siblings_merge_where_that_saves_bytes),
        cmocka_unit_test(siblings_keep_their_own_multipliers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

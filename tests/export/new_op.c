/* An op that was added only in part is refused, with the name of what it lacks. */
#include "tests/support/testing.h"

#include "engine/caffe/weights/export.h"
#include "engine/export/onnx/onnx.h"
#include "engine/models/model.h"
#include "engine/ops/op.h"

#include <stdlib.h>
#include <unistd.h>

enum { NODE_INPUT, NODE_RELU, NODE_LINEAR, NODE_COUNT };

static graph *build(config **cfg)
{
    write_text("job.ini", "[data]\nformat = synthetic\nshape = 1x2x2\n[model]\nclasses = 2\n"
                          "[layer act]\ntype = relu\n[layer fc]\ntype = linear\n");
    assert_ok(config_load(cfg, "job.ini", NULL, 0));
    graph *g;
    assert_ok(model_build(&g, *cfg, 1, false));
    require(g->node_count == NODE_COUNT);
    return g;
}

/* The exporters know an op by its address, so a copy is new to them. */
static void export_with_new_op(int node, const char *onnx_says, const char *caffe_says)
{
    config *cfg;
    graph *g = build(&cfg);
    memory_layout layout;
    assert_ok(layout_init(&layout, g, NULL, false));
    float *weights = calloc((size_t)layout.weight_count, sizeof *weights);
    const bool needed[NODE_COUNT] = {true, true, true};
    const exported_model model = {cfg, g, needed, 1, &layout, .weights = weights};
    const op copy = *g->nodes[node].op;
    g->nodes[node].op = &copy;

    char *deploy_path;
    assert_error(onnx_export(&model, "m.onnx"), ERR_INPUT, onnx_says);
    assert_error(caffe_export(&deploy_path, &model, "m.caffemodel"), ERR_INPUT, caffe_says);
    require(access("m.onnx", F_OK) != 0 && access("m.caffemodel", F_OK) != 0);
    free(weights);
    layout_release(&layout);
    graph_destroy(g);
    config_destroy(cfg);
}

static void without_rows(void **state)
{
    (void)state;
    export_with_new_op(NODE_RELU,
                       "job.ini:6: layer act cannot be written for ONNX, since its op has no rule",
                       "job.ini:6: layer act cannot be written for Caffe, since its op has no row");
}

static void with_weights_that_caffe_would_not_get(void **state)
{
    (void)state;
    export_with_new_op(NODE_LINEAR, "job.ini:8: layer fc cannot be written for ONNX",
                       "job.ini:8: layer fc cannot be written for Caffe, since its weights have");
}

static void without_a_backward_pass(void **state)
{
    (void)state;
    config *cfg;
    graph *g = build(&cfg);
    const op half = {.define = op_keep_shape, .forward = op_lrn.forward};
    graph_add(g, (graph_node){.op = &half, .name = "half", .inputs = {g->outputs[0]}});
    assert_error(g->failure, ERR_RUNTIME, "layer half: its op lacks");
    graph_destroy(g);
    config_destroy(cfg);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(without_rows),
        scratch_test(with_weights_that_caffe_would_not_get),
        scratch_test(without_a_backward_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

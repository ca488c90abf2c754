#include "base/rng.h"
#include "data/targets.h"
#include "kernels/host/element.h"
#include "tests/ops/harness.h"

#include <stdlib.h>

static tensor_id add_loss(graph *g, graph_node loss, tensor_id x)
{
    tensor_shape targets = graph_shape(g, x);
    targets.dims[AXIS_C] += TARGET_COVERAGE;
    if (loss.op == &op_cross_entropy)
        targets = shape_vector(DTYPE_I32, targets.dims[AXIS_N]);
    g->targets = graph_add_tensor(g, "targets", "", ROLE_TARGETS, targets);
    g->outputs[g->output_count++] = x;
    loss.name = "loss";
    loss.params.loss.weight = 1.5;
    loss.params.loss.channels = (target_channels){TARGET_FOREGROUND, TARGET_BOX, TARGET_SIZE,
                                                  TARGET_OBJECT, TARGET_COVERAGE};
    loss.inputs[0] = x;
    loss.inputs[1] = g->targets;
    return graph_add(g, loss);
}

/* Unless the op is a loss, its output's squared distance from random targets is the loss. */
static void build_graph(graph *g, const op_case *c)
{
    graph_node node = c->node;
    node.name = "op";
    for (size_t i = 0; i < COUNT_OF(c->inputs) && c->inputs[i].n; i++) {
        size4 s = c->inputs[i];
        node.inputs[i] = graph_add_tensor(g, "input", "", ROLE_PARAMETER,
                                          shape_image(g->compute, s.n, s.h, s.w, s.c));
    }
    if (c->class_weights) {
        size_t size_bytes = (size_t)c->inputs[0].c * sizeof *c->class_weights;
        require(g->class_weights = malloc(size_bytes));
        memcpy(g->class_weights, c->class_weights, size_bytes);
    }
    if (node.op == &op_squared_loss || node.op == &op_absolute_loss) {
        node.params.loss.weight = 1.5;
        graph_add(g, node);
        return;
    }
    if (node.op && node.op->is_loss) {
        add_loss(g, node, node.inputs[0]);
        return;
    }
    tensor_id y = c->build ? c->build(g, node.inputs) : graph_add(g, node);
    if (c->then_relu)
        y = graph_add(g, (graph_node){.op = &op_activation, .name = "relu", .inputs = {y}});
    assert_ok(g->failure);
    add_loss(g, (graph_node){.op = &op_coverage_loss}, y);
    if (!c->unfused)
        graph_fuse(g);
}

static void randomize(fixture *f, tensor_id id)
{
    const graph_tensor *t = &f->graph->tensors[id];
    const memory_layout *m = &f->plan->layout;
    tensor view = {.data = f->bases[SPACE_SHARED] + m->starts[id] * dtype_bytes(t->shape.type),
                   .shape = t->shape};
    double low = t->role == ROLE_STATISTIC ? 0.5 : -1, range = 2;
    if (t->role == ROLE_TARGETS || t->role == ROLE_PIXELS)
        view.data = f->bases[SPACE_LANE] + (t->role == ROLE_PIXELS ? m->pixels_at : m->targets_at);
    if (t->shape.type == DTYPE_U8 || t->shape.type == DTYPE_I32) {
        low = 0;
        range =
            t->role == ROLE_PIXELS ? 256 : graph_shape(f->graph, f->graph->outputs[0]).dims[AXIS_C];
    }
    for (int64_t i = 0; i < shape_count(&t->shape); i++)
        element_set(&view, i, low + range * rng_uniform(rng_derive(7, id), (uint32_t)i));
}

void fixture_open(fixture *f, const op_case *c, dtype compute, optimizer_rule rule, bool exact)
{
    *f = (fixture){.rule = rule};
    backend cpu;
    backend_init_cpu(&cpu);
    backend_init_reference(&f->reference);
    /* The plan's calls run on the CPU too. */
    f->reference.takes_fusion = cpu.takes_fusion;
    assert_ok(f->reference.stream_create(&f->stream, &f->reference, false));
    assert_ok(graph_create(&f->graph, compute));
    build_graph(f->graph, c);
    assert_ok(f->graph->failure);
    plan_options options = {.lanes = 2,
                            .threads = 1,
                            .rule = &f->rule,
                            .schedule = {.lr = 0.1},
                            .recompute = c->recompute,
                            .grains = exact ? 4 : 0};
    assert_ok(plan_create(&f->plan, f->graph, &f->reference, &options));

    const memory_layout *m = &f->plan->layout;
    char *arena = calloc(plan_measure(f->plan).total, 1);
    require(arena);
    f->bases[SPACE_SHARED] = arena;
    f->bases[SPACE_FIRST_LANE] = f->bases[SPACE_LANE] = arena + plan_lane_offset(f->plan, 0);
    f->bases[SPACE_SCRATCH] = f->bases[SPACE_LANE] + m->lane_bytes;
    memcpy(arena + m->spans_at, m->spans, (size_t)m->span_count * sizeof *m->spans);
    if (c->class_weights)
        memcpy(arena + m->class_weights_at, c->class_weights, m->class_weights_bytes);
    /* All ones is a NaN, which spreads if anything reads scratch before writing it. */
    memset(f->bases[SPACE_SCRATCH], 0xff, f->plan->scratch_bytes);
    for (tensor_id id = 1; id < f->graph->tensor_count; id++)
        if (f->graph->tensors[id].role != ROLE_ACTIVATION && f->graph->tensors[id].role != ROLE_SUM)
            randomize(f, id);
}

void fixture_close(fixture *f)
{
    f->reference.stream_destroy(f->stream);
    free(f->bases[SPACE_SHARED]);
    plan_destroy(f->plan);
    graph_destroy(f->graph);
}

void fixture_set_valid(fixture *f, int valid)
{
    *(pass_header *)f->bases[SPACE_LANE] = (pass_header){.valid = valid, .first_sample = 12345};
}

kernel_call fixture_call(const fixture *f, program_kind kind, int index)
{
    kernel_call call = code_bind(&f->plan->programs[kind], index, f->bases);
    call.pass = (const pass_header *)f->bases[SPACE_LANE];
    return call;
}

void fixture_run(fixture *f, backend *be, const kernel_call *call, int threads)
{
    device_program *program;
    assert_ok(be->program_create(&program, be, call, 1, threads));
    assert_ok(be->launch(f->stream, program));
    assert_ok(be->stream_wait_idle(f->stream));
    be->program_destroy(program);
}

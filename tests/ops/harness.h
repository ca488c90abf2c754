/* One description of an op drives both of its checks: its gradients on the reference back end
 * against finite differences, and each of its kernels on the CPU back end against the reference. */
#ifndef TESTS_OPS_HARNESS_H
#define TESTS_OPS_HARNESS_H

#include "engine/compile/plan.h"
#include "engine/ops/op.h"
#include "tests/support/testing.h"

typedef struct {
    int n, h, w, c;
} size4;

typedef struct op_case op_case;
struct op_case {
    size4 inputs[3]; /* they become parameters, so that their gradients are summed */
    graph_node node;
    bool then_relu, unfused;
    recompute_level recompute;
    const float *class_weights; /* of a cross-entropy: one for each channel, or NULL */
    /* Instead of `node`: adds nodes after the inputs and returns the last output. */
    tensor_id (*build)(graph *g, const tensor_id *inputs);
};

/* Each check runs with a full pass and with a padded one. */
void check_op(op_case c);

/* The second check alone, for tensors large enough to be shared among threads. */
void check_kernels(op_case c);

/* The second check, with the optimizer's kernels for this rule too. */
void check_step(op_case c, optimizer_rule rule, bool exact);

/* The rest is shared by the harness's files. */

/* A case compiled for the reference back end, in an arena that the test can see. */
typedef struct {
    backend reference;
    device_stream *stream;
    optimizer_rule rule;
    graph *graph;
    plan *plan;
    char *bases[SPACE_COUNT];
} fixture;

void fixture_open(fixture *f, const op_case *c, dtype compute, optimizer_rule rule, bool exact);
void fixture_close(fixture *f);
void fixture_set_valid(fixture *f, int valid);
kernel_call fixture_call(const fixture *f, program_kind kind, int index);
void fixture_run(fixture *f, backend *be, const kernel_call *call, int threads);

void compare_gradients(const op_case *c);

#endif

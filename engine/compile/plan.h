/* A graph compiled for one back end: its programs, and the one arena that they run in. Making a
 * plan allocates no device memory. */
#ifndef ENGINE_COMPILE_PLAN_H
#define ENGINE_COMPILE_PLAN_H

#include "engine/compile/buckets.h"
#include "engine/compile/filters.h"
#include "engine/compile/memory/recompute.h"

typedef enum {
    PROGRAM_RESET,         /* zeroes the whole arena */
    PROGRAM_EVALUATE,      /* forward only; leaves the results */
    PROGRAM_STORE_WEIGHTS, /* makes any 16-bit copy and packed filters, as updates do */
    /* The others are empty unless the plan trains. */
    PROGRAM_PASS,         /* forward and backward; adds to the lane's sums */
    PROGRAM_MERGE,        /* moves the lane's sums into the first lane's */
    PROGRAM_REQUEST_STOP, /* makes this step halt on every rank */
    PROGRAM_AFTER_MERGE,  /* reads the clock */
    PROGRAM_UPDATE,       /* after the all-reduce: divide, clip, update, zero the sums */
    PROGRAM_START_CLOCK,
    PROGRAM_COUNT,
} program_kind;

typedef struct {
    int lanes;                  /* passes that run side by side */
    int threads;                /* CPU threads that share each kernel */
    const optimizer_rule *rule; /* NULL plans evaluation alone */
    lr_schedule schedule;
    int64_t grains;      /* in one step of exact mode, over all ranks; 0 sums in floating point */
    size_t bucket_bytes; /* the most in one of KERNEL_ALL_REDUCE's buckets; 0 plans none */
    bool bf16_wire;      /* gradients pass between ranks in bf16 */
    recompute_level recompute;
    bool keeps_filters; /* packed, where the back end packs them */
    bool apart;   /* every tensor is dense and has its own buffer: what other plans are tested by */
    bool unfused; /* likewise, without the rewrites in fusion/ */
} plan_options;

/* A tensor that evaluation leaves in scratch, and its place in the block that the host gets. */
typedef struct {
    size_t scratch_offset, block_offset, size_bytes;
} plan_result;

/* Bytes of the arena, over all lanes; the others add up to `total`. `activations` is the most that
 * they and their gradients take at one time. `workspace` is the rest of the scratch: what kernels'
 * workspaces and one layer's weight gradients add to that, and gaps; and any packed filters. */
typedef struct {
    size_t parameters, gradients, optimizer, activations, workspace, input, total;
} plan_bytes;

/* One node's part in a pass, on one lane. */
typedef struct {
    size_t kept_bytes;      /* from the forward pass for the backward one */
    size_t workspace_bytes; /* of its hungriest kernel, with the weights' gradient */
} plan_layer;

typedef struct {
    const graph *graph;
    plan_options options;
    memory_layout layout;
    code programs[PROGRAM_COUNT];
    bucket_list buckets;
    kept_filters filters;
    size_t staging_bytes; /* a GPU's second input block, after the lanes */
    size_t wire_bytes;    /* a GPU's bf16 copy of a bucket, after that */
    size_t scratch_bytes; /* of one lane; all programs share it */
    int result_count;     /* the graph's outputs, then its losses */
    plan_result results[GRAPH_MAX_OUTPUTS + MAX_LOSSES];
    size_t result_bytes;
    size_t live_bytes;       /* the most of the scratch that is in use at one time */
    size_t activation_bytes; /* the same, of activations and their gradients alone */
    double recomputed_share; /* of the forward pass's arithmetic, which runs twice */
    plan_layer *layers;      /* for each of the graph's nodes */
} plan;

/* The plan borrows the graph and the rule. */
status plan_create(plan **out, const graph *g, backend *be, const plan_options *options);
void plan_destroy(plan *p);

/* Where a lane starts in the arena. Lane `lanes` is the staging buffer. */
size_t plan_lane_offset(const plan *p, int lane);

plan_bytes plan_measure(const plan *p);

#endif

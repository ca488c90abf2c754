/* Stands between the CUDA module and the real cuDNN. It learns from cuDNN itself which engines the
 * module keeps, and can make cuDNN seem less helpful than it is. */
#ifndef TESTS_CUDA_WITNESS_H
#define TESTS_CUDA_WITNESS_H

#include <cudnn.h>
#include <stdbool.h>

/* An execution plan that has been finalized and not destroyed. */
typedef struct {
    cudnnBackendDescriptor_t plan;
    int serial; /* counts the plans that were tried, from 1 */
    int operations;
    bool numerical[CUDNN_NUMERICAL_NOTE_TYPE_COUNT], behavior[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    int64_t workspace_bytes;
} seen_plan;

typedef struct {
    seen_plan plans[4096]; /* oldest first */
    int plan_count, tried;
    int operations;                         /* of the latest graph */
    int64_t least_workspace_bytes;          /* of all that were reported; set it to start again */
    void (*on_plan)(const seen_plan *seen); /* if set, it sees each plan as it is made */

    /* Faults. */
    int declines; /* this many more plans fail to finalize, with `decline_code` */
    cudnnStatus_t decline_code;
    int64_t extra_workspace_bytes;
} cudnn_witness;

extern cudnn_witness witness;

#endif

/* The cases of each kernel. A function that serves several kinds reads bench->kind. */
#ifndef ENGINE_SELFTEST_CASES_CASES_H
#define ENGINE_SELFTEST_CASES_CASES_H

#include "engine/selftest/trial.h"

typedef void kernel_cases(bench *b);

kernel_cases cases_normalize, cases_mean_image, cases_convert, cases_dropout, cases_binary,
    cases_spatial_sum, cases_copy_channels;
kernel_cases cases_activation, cases_relu_mask;
kernel_cases cases_map, cases_max, cases_softmax, cases_reshape;
kernel_cases cases_norm_statistics, cases_norm, cases_excite, cases_norm_running;
kernel_cases cases_conv, cases_linear, cases_relu_with_bias;
kernel_cases cases_pool, cases_lrn;
kernel_cases cases_cross_entropy, cases_detection_loss, cases_distance_loss, cases_tally;
kernel_cases cases_accumulate, cases_merge, cases_fill, cases_squared_norm;
kernel_cases cases_begin_update, cases_update, cases_clock;

#define FOR_EACH(item, array)                                                                      \
    for (__typeof__ (&(array)[0])(item) = (array); (item) < (array) + COUNT_OF(array); (item)++)

#define EXACT ((tolerance){0})

#define SQUARE(k, stride, pad, dilation)                                                           \
    {                                                                                              \
        {k, k}, {stride, stride}, {pad, pad},                                                      \
        {                                                                                          \
            dilation, dilation                                                                     \
        }                                                                                          \
    }

/* Changes an image's shape to the window's output, and notes the window. */
void slide_window(trial *t, tensor_shape *shape, const window *w, bool ceil_mode);

/* The types of a step's sums. */
static const dtype sum_types[] = {DTYPE_F32, DTYPE_FIXED64};

/* The device's state in a step that applies, in one that is skipped, and in one that has halted. */
typedef enum { STEP_APPLIES, STEP_SKIPPED, STEP_HALTED } step_fate;

static inline step_state step_with_fate(step_fate fate)
{
    return (step_state){
        .step = 5,
        .halt = fate == STEP_HALTED ? HALT_REQUESTED : HALT_NONE,
        .scaling = {.scale = 1024, .updates = 3, .skips_in_row = fate == STEP_SKIPPED},
        .rate = 0.1,
        .gradient_scale = 0.3};
}

static inline const char *activation_word(activation_kind kind)
{
    return kind == ACTIVATION_RELU ? "ReLU" : kind == ACTIVATION_SILU ? "SiLU" : "sigmoid";
}

#endif

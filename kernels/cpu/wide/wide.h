/* The inner loops that are written in vectors, for the instruction set in use. */
#ifndef KERNELS_CPU_WIDE_WIDE_H
#define KERNELS_CPU_WIDE_WIDE_H

#include "kernels/cpu/cpu.h"

typedef struct {
    range_function statistics, sums;   /* take parts */
    range_function outputs, gradients; /* take rows */
} norm_loops;

typedef struct {
    range_function outputs, sums; /* take parts */
    range_function gradients;     /* takes rows */
} excite_loops;

/* Each takes rows of the image that it writes. */
typedef struct {
    range_function forward, backward, norm_backward;
} max_pool_loops;

/* Each takes pixels. */
typedef struct {
    range_function forward, backward;
} lrn_loops;

/* Of `count` adjacent values. */
typedef struct {
    void (*forward)(float *y, const float *x, int64_t count, activation_kind kind);
    void (*backward)(float *dx, const float *dy, const float *saved, int64_t count,
                     activation_kind kind);
} activation_loops;

typedef struct {
    double (*run)(int64_t rounds); /* returns the operations that it did */
} peak_loop;

#ifdef __x86_64__
#define DECLARE_WIDE(type, name) extern const type name##_baseline, name##_avx2, name##_avx512
#define CHOOSE_WIDE(name)                                                                          \
    (cpu_vector_set() == VECTORS_AVX512 ? &name##_avx512                                           \
     : cpu_vector_set() == VECTORS_AVX2 ? &name##_avx2                                             \
                                        : &name##_baseline)
#else
#define DECLARE_WIDE(type, name) extern const type name##_baseline
#define CHOOSE_WIDE(name) (&name##_baseline)
#endif

DECLARE_WIDE(peak_loop, peak);
DECLARE_WIDE(norm_loops, norm);
DECLARE_WIDE(excite_loops, excite);
DECLARE_WIDE(max_pool_loops, max_pool);
DECLARE_WIDE(lrn_loops, lrn);
DECLARE_WIDE(activation_loops, activation);

#endif

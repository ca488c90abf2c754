/* The activations of kernels/math/activation.h, on vectors. All of them pass a NaN on. */
#ifndef KERNELS_CPU_WIDE_ACTIVATION_H
#define KERNELS_CPU_WIDE_ACTIVATION_H

#include "kernels/cpu/wide/vector.h"

/* e^-x is 2^n 2^f, and 2^f is (a + bf + f^2) / (a - bf + f^2), fitted on [-1/2, 1/2]. So one
 * division serves it and the logistic too. Above -16 it is within 8e-7 of its value, or 1.5e-6 with
 * no fused multiply-add. x is clamped to [-84, 84]. */
PORTABLE vector logistic(vector x)
{
    /* Adding this rounds to a whole number n, and leaves the exponent of 2^n in the low bits. */
    const vector bias = splat(0x1.8p23F + 127), log2_e = splat(-1.44269504F);
    const vector a = splat(25.039015F), b = splat(8.677808F);
    x = GREATER(splat(-84), x);
    x = LESSER(splat(84), x);
    vector biased = FUSED(x, log2_e, bias), f = FUSED(x, log2_e, bias - biased);
    vector even = FUSED(f, f, a), above = FUSED(f, b, even), below = FUSED(-f, b, even);
    return below / FUSED(above, (vector)((vector_bits)biased << 23), below);
}

PORTABLE vector activate(vector x, activation_kind kind)
{
    if (kind == ACTIVATION_RELU)
        return rectify(x, 0);
    return kind == ACTIVATION_SILU ? x * logistic(x) : logistic(x);
}

/* Of SiLU or of the sigmoid, from the output y and the logistic s. */
PORTABLE vector smooth_slope(vector y, vector s, activation_kind kind)
{
    return kind == ACTIVATION_SILU ? (vector)FUSED(y, 1 - s, s) : y * (1 - s);
}

/* `saved` is the output, but SiLU's input. A ReLU takes either. */
PORTABLE vector activation_gradient(vector dy, vector saved, activation_kind kind)
{
    if (kind == ACTIVATION_RELU)
        return gated(dy, saved);
    if (kind == ACTIVATION_SIGMOID)
        return dy * smooth_slope(saved, saved, kind);
    vector s = logistic(saved);
    return dy * smooth_slope(saved * s, s, kind);
}

#endif

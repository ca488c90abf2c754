/* Activations of a pack. The kind is a branch that all threads take alike, once for each pack. */
#ifndef KERNELS_CUDA_DEVICE_COMMON_ACTIVATION_CUH
#define KERNELS_CUDA_DEVICE_COMMON_ACTIVATION_CUH

#include "kernels/cuda/device/common/pack.cuh"
#include "kernels/math/activation.h"

template <int N> DEVICE floats<N> activate(activation_kind kind, const floats<N> &x)
{
    if (kind == ACTIVATION_RELU)
        return lanewise<N>([&](int k) { return relu(x.at[k]); });
    /* The two share one exponential, so choosing afterwards halves the code. */
    return lanewise<N>([&](int k) {
        float of_silu = silu(x.at[k]), of_sigmoid = sigmoid(x.at[k]);
        return kind == ACTIVATION_SILU ? of_silu : of_sigmoid;
    });
}

struct response {
    float value, slope;
};

DEVICE response respond(activation_kind kind, float x)
{
    if (kind == ACTIVATION_RELU)
        return {relu(x), relu_gradient(1, x)};
    float s = sigmoid(x), y = kind == ACTIVATION_SILU ? x * s : s;
    return {y, fmaf(y, 1 - s, kind == ACTIVATION_SILU ? s : 0)};
}

/* The gradient with respect to the activation's input x. */
template <int N>
DEVICE floats<N> gradient_from_input(activation_kind kind, const floats<N> &dy, const floats<N> &x)
{
    if (kind == ACTIVATION_RELU)
        return lanewise<N>([&](int k) { return relu_gradient(dy.at[k], x.at[k]); });
    return lanewise<N>([&](int k) {
        float of_silu = silu_gradient(dy.at[k], x.at[k]);
        float of_sigmoid = sigmoid_gradient(dy.at[k], sigmoid(x.at[k]));
        return kind == ACTIVATION_SILU ? of_silu : of_sigmoid;
    });
}

#endif

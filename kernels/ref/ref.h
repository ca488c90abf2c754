/* The reference kernels: each is its definition, computed in double precision on one thread. */
#ifndef KERNELS_REF_REF_H
#define KERNELS_REF_REF_H

#include "kernels/call.h"
#include "kernels/host/element.h"

/* A position in an image tensor. */
typedef struct {
    int64_t n, h, w, c;
} place;

static inline place place_of(const tensor *t, int64_t i)
{
    const int64_t *d = t->shape.dims;
    return (place){i / d[AXIS_C] / d[AXIS_W] / d[AXIS_H], i / d[AXIS_C] / d[AXIS_W] % d[AXIS_H],
                   i / d[AXIS_C] % d[AXIS_W], i % d[AXIS_C]};
}

/* The element's index, or -1 outside the image. */
static inline int64_t index_of(const tensor *t, int64_t n, int64_t h, int64_t w, int64_t c)
{
    const int64_t *d = t->shape.dims;
    if (h < 0 || h >= d[AXIS_H] || w < 0 || w >= d[AXIS_W])
        return -1;
    return ((n * d[AXIS_H] + h) * d[AXIS_W] + w) * d[AXIS_C] + c;
}

static inline int64_t count_of(const tensor *t)
{
    return shape_count(&t->shape);
}

/* The elements that belong to valid samples. */
static inline int64_t valid_count_of(const tensor *t, const kernel_call *call)
{
    return call->pass->valid * shape_sample_count(&t->shape);
}

/* Kernels that scatter gather their sums here, then round once into out[0]. */
size_t ref_sums_workspace(const kernel_call *call, int threads);
double *ref_sums_begin(const kernel_call *call);
void ref_sums_end(const kernel_call *call);

/* A bias's gradient, unless `sums` is absent. It is added to them if it `adds`. */
void ref_sum_pixels(const tensor *sums, const tensor *dy, bool adds);

/* Adds each of a max pool's gradients to the sum, in x's shape, that its tap is on. */
void ref_scatter_taps(double *sums, const tensor *x, const window *w, const tensor *dy,
                      const tensor *taps);

/* Of `count` elements from `first` on. */
double ref_log_sum_exp(const tensor *logits, int64_t first, int64_t count);

double ref_activate(activation_kind kind, double x);
/* `saved` is the activation's output, but SiLU's input. */
double ref_activation_gradient(activation_kind kind, double dy, double saved);

void ref_normalize(const kernel_call *call);
void ref_normalize_by_image(const kernel_call *call);
void ref_convert(const kernel_call *call);
void ref_conv(const kernel_call *call);
void ref_conv_data(const kernel_call *call);
void ref_conv_weights(const kernel_call *call);
void ref_norm_statistics(const kernel_call *call);
void ref_norm(const kernel_call *call);
void ref_norm_backward(const kernel_call *call);
void ref_excite_backward(const kernel_call *call);
void ref_squeeze_backward(const kernel_call *call);
void ref_norm_pool_backward(const kernel_call *call);
void ref_activation(const kernel_call *call);
void ref_activation_backward(const kernel_call *call);
void ref_relu_mask(const kernel_call *call);
void ref_map(const kernel_call *call);
void ref_map_backward(const kernel_call *call);
void ref_softmax(const kernel_call *call);
void ref_softmax_backward(const kernel_call *call);
void ref_max_pool(const kernel_call *call);
void ref_max_pool_backward(const kernel_call *call);
void ref_avg_pool(const kernel_call *call);
void ref_avg_pool_backward(const kernel_call *call);
void ref_lrn(const kernel_call *call);
void ref_lrn_backward(const kernel_call *call);
void ref_dropout(const kernel_call *call);
void ref_binary(const kernel_call *call);
void ref_max_backward(const kernel_call *call);
void ref_spatial_sum(const kernel_call *call);
void ref_copy_channels(const kernel_call *call);
void ref_reshape(const kernel_call *call);
void ref_cross_entropy(const kernel_call *call);
void ref_elementwise_loss(const kernel_call *call);
void ref_accumulate(const kernel_call *call);
void ref_merge(const kernel_call *call);
void ref_squared_norm(const kernel_call *call);
void ref_update(const kernel_call *call);

#endif

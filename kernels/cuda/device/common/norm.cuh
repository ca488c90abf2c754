/* What BatchNorm's kernels share. */
#ifndef KERNELS_CUDA_DEVICE_COMMON_NORM_CUH
#define KERNELS_CUDA_DEVICE_COMMON_NORM_CUH

#include "kernels/cuda/device/common/activation.cuh"
#include "kernels/cuda/device/common/columns.cuh"

/* An image as rows of channels. Any may be a slice. */
struct image {
    void *data; /* NULL if it is absent */
    int64_t pitch;

    template <class P> DEVICE P read(const strip &s, int64_t row) const
    {
        return load<P>(data, row * pitch + s.channel);
    }

    template <class P> DEVICE P read_optional(const strip &s, int64_t row) const
    {
        return load_optional<P>(data, row * pitch + s.channel);
    }

    template <class P> DEVICE void write(const strip &s, int64_t row, const P &value) const
    {
        store(data, row * pitch + s.channel, value);
    }

    template <class P> DEVICE void zero_rows(const strip &s, int64_t begin, int64_t end) const
    {
        s.laid_out(s.channel, pitch).zero_rows<P>(data, begin, end);
    }
};

inline image image_of(const tensor &t)
{
    return {data_of(t), tensor_pitch(&t)};
}

struct layer {
    image x, addend; /* in the backward pass of a ReLU, `addend` is y */
    const void *gamma, *beta, *mean, *variance;
    const pass_header *pass;
    int64_t area;
    float eps;
    bool activates;
    activation_kind activation;

    DEVICE int64_t valid_rows() const
    {
        return pass->valid * area;
    }
};

/* `in` starts at x. */
inline layer layer_of(const kernel_call *call, const tensor *in)
{
    const norm_params &p = call->params.norm;
    return {image_of(in[0]), image_of(in[5]), in[1].data,  in[2].data,
            in[3].data,      in[4].data,      call->pass,  shape_area(&in[0].shape),
            (float)p.eps,    p.activates,     p.activation};
}

template <int N> struct channel_factors {
    floats<N> mean, inverse_deviation, scale, beta;

    DEVICE channel_factors(const layer &l, int channel)
    {
        floats<N> gamma = load<floats<N>>(l.gamma, channel);
        floats<N> variance = load<floats<N>>(l.variance, channel);
        mean = load<floats<N>>(l.mean, channel);
        beta = load<floats<N>>(l.beta, channel);
        inverse_deviation = lanewise<N>([&](int k) { return rsqrtf(variance.at[k] + l.eps); });
        scale = lanewise<N>([&](int k) { return gamma.at[k] * inverse_deviation.at[k]; });
    }

    template <class P> DEVICE floats<N> centred(const P &loaded) const
    {
        floats<N> x = widen(loaded);
        return lanewise<N>([&](int k) { return x.at[k] - mean.at[k]; });
    }

    /* The fused multiply-add is spelled out so that forward and backward round alike, and agree on
     * which side of a ReLU's kink each value lies. */
    template <class P> DEVICE floats<N> before_activation(const P &x, const P &addend) const
    {
        floats<N> c = centred(x), a = widen(addend);
        return lanewise<N>([&](int k) { return fmaf(c.at[k], scale.at[k], beta.at[k]) + a.at[k]; });
    }
};

/* Of the gradient g, and of g (x - mean). */
struct gradient_sums {
    float plain, centred;
};

DEVICE gradient_sums merge(const gradient_sums &a, const gradient_sums &b)
{
    return {a.plain + b.plain, a.centred + b.centred};
}

struct store_gradients {
    float *dgamma, *dbeta;
    const float *variance;
    float eps;

    DEVICE void operator()(int64_t c, const gradient_sums &total) const
    {
        dgamma[c] = total.centred * rsqrtf(variance[c] + eps);
        dbeta[c] = total.plain;
    }
};

/* Of a call whose outputs are dx, dgamma and dbeta. */
inline store_gradients gradients_of(const kernel_call *call)
{
    return {(float *)call->out[1].data, (float *)call->out[2].data, (const float *)call->in[5].data,
            (float)call->params.norm.eps};
}

/* What the mean and the variance take from each gradient. `each` is a row's share in them. */
template <int N> struct corrections {
    floats<N> offset, slope;

    DEVICE corrections(const channel_factors<N> &f, const store_gradients &of, int channel,
                       float each)
    {
        floats<N> dbeta = load<floats<N>>(of.dbeta, channel),
                  dgamma = load<floats<N>>(of.dgamma, channel);
        offset = lanewise<N>([&](int k) { return dbeta.at[k] * each; });
        slope =
            lanewise<N>([&](int k) { return dgamma.at[k] * (each * f.inverse_deviation.at[k]); });
    }

    DEVICE floats<N> dx(const channel_factors<N> &f, const floats<N> &g,
                        const floats<N> &centred) const
    {
        return lanewise<N>([&](int k) {
            return (g.at[k] - offset.at[k] - centred.at[k] * slope.at[k]) * f.scale.at[k];
        });
    }
};

#endif

/* What the two max pools share, and the way to the faster. */
#ifndef KERNELS_CUDA_DEVICE_POOL_MAX_POOL_3X3_CUH
#define KERNELS_CUDA_DEVICE_POOL_MAX_POOL_3X3_CUH

#include "kernels/cuda/device/common/pack.cuh"

/* Whether a later tap replaces the best so far, which leaves the first maximum or the last NaN.
 * With || the compiler branches for each lane. */
DEVICE bool replaces(float later, float best)
{
    return (int)(later > best) | (int)isnan(later);
}

/* Zeros with gamma's signs, which `flipped` gives to values whose minima are wanted. */
template <class P> DEVICE P signs_of(const void *gamma, int channel)
{
    auto g = load_optional<floats<P::LANES>>(gamma, channel);
    return round_to<P>(lanewise<P::LANES>(
        [&](int k) { return same_bits<float>(same_bits<uint32_t>(g.at[k]) & 0x80000000U); }));
}

template <class P> DEVICE P flipped(P values, const P &signs)
{
    using bits = typename P::small_word;
    for_lanes<P::LANES / P::PER_WORD>([&](int k) {
        values.at[k] = same_bits<typename P::word>(
            (bits)(same_bits<bits>(values.at[k]) ^ same_bits<bits>(signs.at[k])));
    });
    return values;
}

/* KERNEL_NORM_POOL_BACKWARD's own operands. */
struct norm_path {
    const void *x, *gamma, *mean, *variance, *dgamma, *dbeta;
    const pass_header *pass;
    float eps, area;
};

/* What reaches one thread's channels of x through their mean and variance. */
template <int N> struct norm_share {
    floats<N> mean, slope, offset;
    bool valid;

    norm_share() = default;

    DEVICE norm_share(const norm_path &p, int64_t sample, int channel)
    {
        auto get = [&](const void *vector) { return load<floats<N>>(vector, channel); };
        floats<N> gamma = get(p.gamma), variance = get(p.variance);
        mean = get(p.mean);
        slope = get(p.dgamma);
        offset = get(p.dbeta);
        valid = sample < p.pass->valid;
        float each = __fdividef(-1, (float)p.pass->valid * p.area);
        for_lanes<N>([&](int k) {
            float inverse_deviation = rsqrtf(variance.at[k] + p.eps),
                  scale = each * gamma.at[k] * inverse_deviation;
            offset.at[k] *= scale;
            slope.at[k] *= scale * inverse_deviation;
        });
    }

    DEVICE floats<N> added_to(const floats<N> &sums, const floats<N> &x) const
    {
        return lanewise<N>([&](int k) {
            return valid ? sums.at[k] + fmaf(x.at[k] - mean.at[k], slope.at[k], offset.at[k]) : 0;
        });
    }
};

/* A call of any kind of pool, in common terms. */
struct pool_call {
    const kernel_call *call;
    window w;
    tensor read, written;
    void *taps;
    const void *gamma; /* of a forward pass, or NULL */
    norm_path norm;    /* its x is NULL in the other kinds */
    bool forward;
};

/* Whether max_pool_3x3 can take this max pool. */
bool is_max_pool_3x3(const pool_call &c);

cudaError_t max_pool_3x3(const pool_call &c, cuda_target on);

#endif

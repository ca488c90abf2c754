/* Packs: the consecutive elements that one thread moves in one access. A wide pack is 16 bytes, and
 * a narrow one a single element. Kernels are templates over the pack, and compute in fp32. */
#ifndef KERNELS_CUDA_DEVICE_COMMON_PACK_CUH
#define KERNELS_CUDA_DEVICE_COMMON_PACK_CUH

#include "kernels/cuda/device/common/launch.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

constexpr int WIDE_BYTES = 16;

/* Small elements stay inside 32-bit words until they are used. Taking them apart at the load would
 * double their registers, and make the next load wait for this one. */
template <class T, int N>
struct alignas(N * sizeof(T) < WIDE_BYTES ? N * sizeof(T) : WIDE_BYTES) pack {
    using element = T;
    using small_word =
        std::conditional_t<N * sizeof(T) >= 4, uint32_t,
                           std::conditional_t<N * sizeof(T) == 2, uint16_t, uint8_t>>;
    using word = std::conditional_t<sizeof(T) >= 4, T, small_word>;
    static constexpr int ELEMENT_BYTES = sizeof(T), WORD_BYTES = sizeof(word);
    static constexpr int LANES = N, PER_WORD = WORD_BYTES / ELEMENT_BYTES;

    word at[N / PER_WORD];
};

template <class T> using wide = pack<T, WIDE_BYTES / sizeof(T)>;
template <int N> using floats = pack<float, N>;

/* `i` counts elements. */
template <class P> DEVICE P load(const void *data, int64_t i)
{
    return *reinterpret_cast<const P *>(static_cast<const typename P::element *>(data) + i);
}

template <class P> DEVICE void store(void *data, int64_t i, const P &value)
{
    *reinterpret_cast<P *>(static_cast<typename P::element *>(data) + i) = value;
}

/* Zeros if the operand is absent. */
template <class P> DEVICE P load_optional(const void *data, int64_t i)
{
    P value = {};
    if (data)
        value = load<P>(data, i);
    return value;
}

template <int N, class Function> DEVICE void for_lanes(Function function)
{
#pragma unroll
    for (int k = 0; k < N; k++)
        function(k);
}

/* The floats function(0) to function(N - 1). */
template <int N, class Function> DEVICE floats<N> lanewise(Function function)
{
    floats<N> result;
    for_lanes<N>([&](int k) { result.at[k] = function(k); });
    return result;
}

template <class To, class From> DEVICE To same_bits(const From &from)
{
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, static_cast<const void *>(&from), sizeof to);
    return to;
}

/* Of a pack of 8-bit or 16-bit elements. */
template <class P> DEVICE uint32_t lane_bits(const P &p, int k)
{
    constexpr int BITS = 8 * sizeof(typename P::element);
    return (uint32_t)p.at[k / P::PER_WORD] >> (k % P::PER_WORD * BITS) & ((1U << BITS) - 1);
}

/* The bytes function(0) to function(N - 1), which must each be below 256. */
template <int N, class Function> DEVICE pack<uint8_t, N> pack_bytes(Function function)
{
    using P = pack<uint8_t, N>;
    P p = {};
    for_lanes<N>(
        [&](int k) { p.at[k / P::PER_WORD] += (uint32_t)function(k) << k % P::PER_WORD * 8; });
    return p;
}

template <class T, int N> DEVICE floats<N> widen(const pack<T, N> &p)
{
    return lanewise<N>([&](int k) {
        if constexpr (std::is_same_v<T, float>) {
            return p.at[k];
        } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
            return same_bits<float>(lane_bits(p, k) << 16);
        } else if constexpr (std::is_same_v<T, __half>) {
            __half_raw raw;
            raw.x = (unsigned short)lane_bits(p, k);
            return __half2float(raw);
        } else {
            return (float)lane_bits(p, k);
        }
    });
}

/* To nearest, ties to even. What is too large for fp16 becomes infinite, as loss scaling needs. */
template <class P> DEVICE P round_to(const floats<P::LANES> &v)
{
    using T = typename P::element;
    if constexpr (std::is_same_v<T, float>) {
        return v;
    } else {
        P p;
        for_lanes<P::LANES / P::PER_WORD>([&](int k) {
            float low = v.at[k * P::PER_WORD], high = v.at[(k + 1) * P::PER_WORD - 1];
            if constexpr (std::is_same_v<T, __half>)
                p.at[k] = (typename P::word)same_bits<uint32_t>(__floats2half2_rn(low, high));
            else
                p.at[k] = (typename P::word)same_bits<uint32_t>(__floats2bfloat162_rn(low, high));
        });
        return p;
    }
}

template <class T> DEVICE float load_float(const void *data, int64_t i)
{
    return widen(load<pack<T, 1>>(data, i)).at[0];
}

/* Stores function(k), rounded, for each lane k. */
template <class P, class Function> DEVICE void store_lanes(void *data, int64_t i, Function function)
{
    store(data, i, round_to<P>(lanewise<P::LANES>(function)));
}

template <class First, class Second = First> struct pack_pair {
    First first;
    Second second;
};

/* NULL if the operand is absent. */
inline void *data_of(const tensor &t)
{
    return tensor_present(&t) ? t.data : nullptr;
}

inline int wide_lanes(dtype type)
{
    return WIDE_BYTES / (int)dtype_bytes(type);
}

/* An image that may be a slice. */
struct slice {
    void *data;
    int64_t gap; /* elements between one pixel's last channel and the next one's first */

    /* Of the element that would be at `i` if the image were dense. */
    DEVICE int64_t place(int64_t i, int64_t pixel) const
    {
        return i + pixel * gap;
    }
};

inline slice slice_of(const tensor &t)
{
    return {data_of(t), tensor_pitch(&t) - t.shape.dims[AXIS_C]};
}

/* Its start, and in a slice every pixel's. */
inline bool is_aligned(const tensor &t)
{
    return ((uintptr_t)data_of(t) | t.pitch * dtype_bytes(t.shape.type)) % WIDE_BYTES == 0;
}

inline bool all_aligned(const kernel_call *call)
{
    bool aligned = true;
    for (const tensor &t : call->in)
        aligned &= is_aligned(t);
    for (const tensor &t : call->out)
        aligned &= is_aligned(t);
    return aligned;
}

/* Whether wide packs divide the last axis. */
inline bool has_wide_rows(const tensor &t)
{
    return t.shape.dims[t.shape.rank - 1] % wide_lanes(t.shape.type) == 0;
}

/* Calls `function` with a wide pack of a type that activations can have. */
template <class Function> cudaError_t with_wide_pack(dtype type, Function function)
{
    switch (type) {
    case DTYPE_F32:
        return function(wide<float>{});
    case DTYPE_BF16:
        return function(wide<__nv_bfloat16>{});
    case DTYPE_F16:
        return function(wide<__half>{});
    default:
        return cudaErrorNotSupported;
    }
}

/* The same, with a narrow pack unless `is_wide`. */
template <class Function> cudaError_t with_pack(dtype type, bool is_wide, Function function)
{
    return with_wide_pack(type, [&](auto p) {
        return is_wide ? function(p) : function(pack<typename decltype(p)::element, 1>{});
    });
}

/* Calls `function` with a wide pack of a type that gradient sums can have. */
template <class Function> cudaError_t with_sum_pack(dtype type, Function function)
{
    if (type == DTYPE_FIXED64)
        return function(wide<int64_t>{});
    return type == DTYPE_F32 ? function(wide<float>{}) : cudaErrorNotSupported;
}

#endif

/* CUDA's built-in device functions. Floating-point atomics are left out on purpose: their sums
 * depend on the order of threads, so a kernel that uses one must not compile. */
#ifndef TESTS_SIM_DEVICE_INTRINSICS_H
#define TESTS_SIM_DEVICE_INTRINSICS_H

#include "tests/sim/device/executor.h"

#include <limits>
#include <math.h>
#include <string.h>
#include <type_traits>

namespace sim
{

template <typename To, typename From> To copy_bits(const From &from)
{
    To to{};
    memcpy(static_cast<void *>(&to), &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

/* Lanes form groups of `width`; one that names a place outside its group keeps its value. */
template <typename T> T shuffle(unsigned mask, T value, int place, int width, int line)
{
    static_assert(sizeof(T) <= sizeof(uint64_t) && (std::is_arithmetic_v<T> || sizeof(T) <= 4));
    const int first = position.lane & -width;
    const int source = place >= 0 && place < width ? first + place : position.lane;
    return copy_bits<T>(warp_shuffle(mask, copy_bits<uint64_t>(value), source, line));
}

inline int place_in(int width)
{
    return position.lane & (width - 1);
}

/* A device saturates where the host's conversion is undefined. */
template <typename Integer> Integer saturate(double whole)
{
    using limits = std::numeric_limits<Integer>;
    if (isnan(whole))
        return sizeof(Integer) == 8 ? static_cast<Integer>(1ULL << 63) : 0;
    if (whole <= static_cast<double>(limits::min()))
        return limits::min();
    return whole >= static_cast<double>(limits::max()) ? limits::max()
                                                       : static_cast<Integer>(whole);
}

template <typename T, typename... Allowed>
using one_of = std::enable_if_t<(std::is_same_v<T, Allowed> || ...), T>;
template <typename T> using atomic_word = one_of<T, int, unsigned, unsigned long long>;
template <typename T> using ordered_word = one_of<T, int, unsigned, long long, unsigned long long>;

/* Only one thread runs at a time, so every update is atomic. */
template <typename T> T replace(T *address, T value)
{
    const T old = *address;
    *address = value;
    return old;
}

} // namespace sim

/* NOLINTBEGIN(*-reserved-*,bugprone-macro-parentheses): the names are CUDA's. */

#define SIM_CALL_SITE int line = __builtin_LINE()
#define SIM_FUNCTION(declaration, result)                                                          \
    inline declaration                                                                             \
    {                                                                                              \
        return result;                                                                             \
    }

/* clang-format off */

/* ---- Barriers and warps ---- */

SIM_FUNCTION(int __syncthreads_count(int p, SIM_CALL_SITE), sim::block_barrier(p, line))
SIM_FUNCTION(int __syncthreads_or(int p, SIM_CALL_SITE), sim::block_barrier(p, line) != 0)
SIM_FUNCTION(int __syncthreads_and(int p, SIM_CALL_SITE), sim::block_barrier(!p, line) == 0)
SIM_FUNCTION(void __syncthreads(SIM_CALL_SITE), (void)sim::block_barrier(false, line))
SIM_FUNCTION(void __threadfence(), __atomic_signal_fence(__ATOMIC_SEQ_CST))
SIM_FUNCTION(void __threadfence_block(), __threadfence())
SIM_FUNCTION(void __threadfence_system(), __threadfence())

SIM_FUNCTION(unsigned __ballot_sync(unsigned m, int p, SIM_CALL_SITE), sim::warp_ballot(m, p, line))
SIM_FUNCTION(int __any_sync(unsigned m, int p, SIM_CALL_SITE), sim::warp_ballot(m, p, line) != 0)
SIM_FUNCTION(int __all_sync(unsigned m, int p, SIM_CALL_SITE), sim::warp_ballot(m, !p, line) == 0)
SIM_FUNCTION(void __syncwarp(unsigned m = ~0U, SIM_CALL_SITE),
             (void)sim::warp_ballot(m, false, line))

template <typename T>
SIM_FUNCTION(T __shfl_sync(unsigned mask, T value, int lane, int width = 32, SIM_CALL_SITE),
             sim::shuffle(mask, value, lane & (width - 1), width, line))
template <typename T>
SIM_FUNCTION(T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32, SIM_CALL_SITE),
             sim::shuffle(mask, value, sim::place_in(width) - int(by), width, line))
template <typename T>
SIM_FUNCTION(T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32, SIM_CALL_SITE),
             sim::shuffle(mask, value, sim::place_in(width) + int(by), width, line))
/* This one may read an earlier group, but not a later one. */
template <typename T>
SIM_FUNCTION(T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, SIM_CALL_SITE),
             sim::shuffle(mask, value, sim::position.lane ^ bits,
                          (sim::position.lane ^ bits) > (sim::position.lane | (width - 1)) ? 1 : 32,
                          line))

/* ---- Memory ---- */

template <typename T> SIM_FUNCTION(T __ldg(const T *p), *p)
template <typename T> SIM_FUNCTION(T __ldcg(const T *p), *p)
template <typename T> SIM_FUNCTION(T __ldcs(const T *p), *p)

#define SIM_ATOMIC(name, word, updated) \
    template <typename T> SIM_FUNCTION(T name(T *p, sim::word<T> v), sim::replace<T>(p, updated))
SIM_ATOMIC(atomicAdd, atomic_word, std::make_unsigned_t<T>(*p) + v)
SIM_ATOMIC(atomicAnd, atomic_word, *p & v)
SIM_ATOMIC(atomicOr, atomic_word, *p | v)
SIM_ATOMIC(atomicXor, atomic_word, *p ^ v)
SIM_ATOMIC(atomicExch, atomic_word, v)
SIM_ATOMIC(atomicMin, ordered_word, v < *p ? v : *p)
SIM_ATOMIC(atomicMax, ordered_word, v > *p ? v : *p)
template <typename T>
SIM_FUNCTION(T atomicCAS(T *p, sim::atomic_word<T> expected, sim::atomic_word<T> v),
             sim::replace(p, *p == expected ? v : *p))
SIM_FUNCTION(unsigned atomicInc(unsigned *p, unsigned top), sim::replace(p, *p >= top ? 0 : *p + 1))

/* ---- Integers ---- */

SIM_FUNCTION(unsigned __umulhi(unsigned a, unsigned b), uint64_t{a} * b >> 32)
SIM_FUNCTION(int __mulhi(int a, int b), int64_t{a} * b >> 32)
SIM_FUNCTION(unsigned long long __umul64hi(unsigned long long a, unsigned long long b),
             __uint128_t{a} * b >> 64)
SIM_FUNCTION(int __popc(unsigned x), __builtin_popcount(x))
SIM_FUNCTION(int __ffs(int x), __builtin_ffs(x))
SIM_FUNCTION(int __clz(int x), x ? __builtin_clz(x) : 32)

template <typename A, typename B, typename T = std::common_type_t<A, B>>
SIM_FUNCTION(T min(A a, B b), T(b) < T(a) || a != a ? T(b) : T(a))
template <typename A, typename B, typename T = std::common_type_t<A, B>>
SIM_FUNCTION(T max(A a, B b), T(b) > T(a) || a != a ? T(b) : T(a))

/* ---- Floating point ---- */

/* glibc declares these names for its own use. */
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf
SIM_FUNCTION(float rsqrtf(float x), 1.0F / sqrtf(x))
SIM_FUNCTION(double rsqrt(double x), 1.0 / sqrt(x))
SIM_FUNCTION(float __fdividef(float a, float b), a / b)
SIM_FUNCTION(float __saturatef(float x), fminf(fmaxf(x, 0.0F), 1.0F))
SIM_FUNCTION(float __fadd_rn(float a, float b), a + b)
SIM_FUNCTION(float __fsub_rn(float a, float b), a - b)
SIM_FUNCTION(float __fmul_rn(float a, float b), a * b)
SIM_FUNCTION(float __fdiv_rn(float a, float b), a / b)
SIM_FUNCTION(float __fmaf_rn(float a, float b, float c), fmaf(a, b, c))
SIM_FUNCTION(float __frcp_rn(float x), 1.0F / x)
SIM_FUNCTION(float __fsqrt_rn(float x), sqrtf(x))

SIM_FUNCTION(float __int_as_float(int x), sim::copy_bits<float>(x))
SIM_FUNCTION(float __uint_as_float(unsigned x), sim::copy_bits<float>(x))
SIM_FUNCTION(int __float_as_int(float x), sim::copy_bits<int>(x))
SIM_FUNCTION(unsigned __float_as_uint(float x), sim::copy_bits<unsigned>(x))
SIM_FUNCTION(double __longlong_as_double(long long x), sim::copy_bits<double>(x))
SIM_FUNCTION(long long __double_as_longlong(double x), sim::copy_bits<long long>(x))
SIM_FUNCTION(int __float2int_rn(float x), sim::saturate<int>(rintf(x)))
SIM_FUNCTION(int __float2int_rz(float x), sim::saturate<int>(truncf(x)))
SIM_FUNCTION(int __float2int_rd(float x), sim::saturate<int>(floorf(x)))
SIM_FUNCTION(long long __float2ll_rn(float x), sim::saturate<long long>(rintf(x)))
SIM_FUNCTION(long long __double2ll_rn(double x), sim::saturate<long long>(rint(x)))
SIM_FUNCTION(float __ll2float_rn(long long x), static_cast<float>(x))
SIM_FUNCTION(double __ll2double_rn(long long x), static_cast<double>(x))

/* clang-format on */
/* NOLINTEND(*-reserved-*,bugprone-macro-parentheses) */

#endif

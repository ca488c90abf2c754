/* Vectors of the widest kind that one instruction set has. The files of this folder are compiled
 * once for each VECTOR_SET, and their public names end in that set's. They compute in whole vectors
 * throughout, so a value's bits do not depend on its place in a loop. */
#ifndef KERNELS_CPU_WIDE_VECTOR_H
#define KERNELS_CPU_WIDE_VECTOR_H

#include "kernels/cpu/cpu.h"

#include <string.h>

#define JOIN(name, set) name##_##set
#define IN_SET(name, set) JOIN(name, set)
#define WIDE(name) IN_SET(name, VECTOR_SET)

/* Unrolled, the sanitizers' checks take five times as long to compile. */
#ifdef __SANITIZE_ADDRESS__
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 28")
#endif

enum { LANES = VECTOR_LANES, LINE_FLOATS = 16 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));
typedef vector unaligned_vector __attribute__((aligned(4), may_alias));
typedef int32_t vector_mask __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t vector_bits __attribute__((vector_size(LANES * sizeof(float))));
typedef uint8_t vector_bytes __attribute__((vector_size(LANES)));

PORTABLE vector choose(vector_mask mask, vector yes, vector no)
{
    return (vector)((mask & (vector_mask)yes) | (~mask & (vector_mask)no));
}

/* FUSED is a * b + c. LESSER and GREATER give b if either is a NaN. */
#if VECTOR_LANES == 16
#include <immintrin.h>
#define FIRST_LANES(count) ((__mmask16)((1U << (count)) - 1))
#define LOAD_FIRST(from, count) _mm512_maskz_loadu_ps(FIRST_LANES(count), from)
#define STORE_FIRST(to, v, count) _mm512_mask_storeu_ps(to, FIRST_LANES(count), v)
#define FUSED _mm512_fmadd_ps
#define LESSER _mm512_min_ps
#define GREATER _mm512_max_ps
#define WIDEN(bytes) ((vector_mask)_mm512_cvtepu8_epi32((__m128i)(bytes)))
#define NARROW(v) ((vector_bytes)_mm512_cvtepi32_epi8((__m512i)(v)))
#elif VECTOR_LANES == 8
#include <immintrin.h>
#define FIRST_LANES(count) ((__m256i)((vector_mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)(count)))
#define LOAD_FIRST(from, count) _mm256_maskload_ps(from, FIRST_LANES(count))
#define STORE_FIRST(to, v, count) _mm256_maskstore_ps(to, FIRST_LANES(count), v)
#define FUSED _mm256_fmadd_ps
#define LESSER _mm256_min_ps
#define GREATER _mm256_max_ps
#define WIDEN(bytes) ((vector_mask)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)(bytes))))
#define NARROW(v) narrow((__m256i)(v))
PORTABLE vector_bytes narrow(__m256i v)
{
    __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
    return (vector_bytes)_mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));
}
#else
#define LOAD_FIRST(from, count)                                                                    \
    ((vector){(from)[0], (count) > 1 ? (from)[1] : 0, (count) > 2 ? (from)[2] : 0})
#define STORE_FIRST(to, v, count) memcpy(to, &(v), (size_t)(count) * sizeof(float))
#define FUSED(a, b, c) ((a) * (b) + (c))
#define LESSER(a, b) choose((a) < (b), a, b)
#define GREATER(a, b) choose((a) > (b), a, b)
#define WIDEN(bytes) __builtin_convertvector(bytes, vector_mask)
#define NARROW(v) __builtin_convertvector(v, vector_bytes)
#endif

PORTABLE vector splat(float value)
{
    return value - (vector){0};
}

PORTABLE vector zeros(void)
{
    return (vector){0};
}

PORTABLE vector load(const float *from)
{
    return *(const unaligned_vector *)from;
}

PORTABLE void store(float *to, vector v)
{
    *(unaligned_vector *)to = v;
}

/* These touch `count` values, if that is less than a vector. It is at least 1. */
PORTABLE vector load_some(const float *from, int64_t count)
{
    if (__builtin_expect(count >= LANES, 1))
        return load(from);
    return LOAD_FIRST(from, count);
}

PORTABLE void store_some(float *to, vector v, int64_t count)
{
    if (__builtin_expect(count >= LANES, 1))
        store(to, v);
    else
        STORE_FIRST(to, v, count);
}

/* Asks for the line that lies `floats` further on, which need not exist. */
PORTABLE void fetch_ahead(const float *from, int64_t floats)
{
    uintptr_t address = (uintptr_t)from + (uintptr_t)floats * sizeof *from;
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* A byte for each lane, likewise. */
PORTABLE vector_mask load_bytes(const uint8_t *from, int64_t count)
{
    vector_bytes bytes = {0};
    memcpy(&bytes, from, (size_t)min_i64(count, LANES));
    return WIDEN(bytes);
}

PORTABLE void store_bytes(uint8_t *to, vector_mask v, int64_t count)
{
    vector_bytes bytes = NARROW(v);
    memcpy(to, &bytes, (size_t)min_i64(count, LANES));
}

/* Runs `step(..., c, left)` on each vector of `count` values. `left` is a constant for whole ones.
 */
#define EACH_VECTOR(count, step, ...)                                                              \
    do {                                                                                           \
        int64_t each_at = 0;                                                                       \
        for (; each_at + LANES <= (count); each_at += LANES)                                       \
            step(__VA_ARGS__, each_at, LANES);                                                     \
        if (each_at < (count))                                                                     \
            step(__VA_ARGS__, each_at, ((count)-each_at) % LANES);                                 \
    } while (0)

PORTABLE vector_mask is_nan(vector v)
{
    vector same = v;
    return v != same;
}

PORTABLE bool any(vector_mask mask)
{
#if VECTOR_LANES == 16
    return _mm512_movepi32_mask((__m512i)mask);
#elif VECTOR_LANES == 8
    return _mm256_movemask_ps((vector)mask);
#else
    return mask[0] | mask[1] | mask[2] | mask[3];
#endif
}

/* `later` where it wins, and else `tap`, which is less. A blend would compete with the comparisons
 * for the same units. */
PORTABLE vector_mask later_tap(vector_mask tap, vector_mask later, vector_mask wins)
{
#if VECTOR_LANES == 8
    return (vector_mask)_mm256_max_epi32((__m256i)tap, (__m256i)(later & wins));
#else
    return (vector_mask)choose(wins, (vector)later, (vector)tap);
#endif
}

PORTABLE vector keep(vector_mask mask, vector v)
{
    return (vector)(mask & (vector_mask)v);
}

/* A ReLU that keeps a NaN, if `least` is 0, and nothing if it is -INFINITY. */
PORTABLE vector rectify(vector v, float least)
{
    return GREATER(splat(least), v);
}

/* The gradient before a ReLU whose input or output was `gate`. */
PORTABLE vector gated(vector v, vector gate)
{
    return keep(~(gate <= 0), v);
}

#endif

/* Small helpers that host and device code share. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>

/* Marks a function in a header that both the C compiler and nvcc compile. */
#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#elif defined(__SANITIZE_ADDRESS__)
/* Instrumenting every inlined copy takes longer than the tests would gain. */
#define PORTABLE static inline
#else
#define PORTABLE static inline __attribute__((always_inline))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

PORTABLE int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

PORTABLE int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
PORTABLE int64_t ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

PORTABLE size_t align_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

#endif

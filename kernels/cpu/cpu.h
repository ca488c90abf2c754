/* The fast CPU kernels, in fp32. */
#ifndef KERNELS_CPU_CPU_H
#define KERNELS_CPU_CPU_H

#include "base/status.h"
#include "kernels/call.h"

/* Compiles a function for several instruction sets; the loader picks one for the processor. No
 * variant reorders or fuses arithmetic, so all give the same bits. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORIZED
#endif

/* The next loop's iterations are independent, even when an output is an input's memory. */
#define INDEPENDENT _Pragma("omp simd")

typedef enum { VECTORS_BASELINE, VECTORS_AVX2, VECTORS_AVX512 } vector_set;

/* The widest that the processor has, and that ONEDNN_MAX_CPU_ISA allows. */
vector_set cpu_vector_set(void);

/* One thread's part of a kernel. */
typedef struct {
    int64_t begin, end;
    int thread;
} work_range;

typedef void (*range_function)(const kernel_call *call, work_range range);

/* Below this many elements, waking the team costs about as much as the work. */
enum { CPU_LEAST_SHARED = 16384 };

/* Splits `count` items of about `item_elements` each among the program's threads. */
void cpu_parallel(range_function function, const kernel_call *call, int64_t count,
                  int64_t item_elements);

/* Reductions are cut into this many parts whatever the thread count, so that it changes no bit. */
enum { REDUCTION_PARTS = 64 };

static inline int64_t part_start(int64_t count, int64_t parts, int64_t part)
{
    return count / parts * part + min_i64(part, count % parts);
}

/* A pixel's channels, also in a slice. */
PORTABLE float *cpu_pixel(const tensor *t, int64_t pixel)
{
    return (float *)t->data + pixel * tensor_pitch(t);
}

/* Of a dense tensor: the samples past the valid ones. */
void cpu_zero_padding(const tensor *t, const kernel_call *call);

/* Channels that a kernel holds on its stack at a time. */
enum { TILE = 256 };

bool cpu_conv_is_own(const kernel_call *call); /* else it is oneDNN's */
size_t cpu_conv_workspace(const kernel_call *call, int threads);
status cpu_conv_create(void **state, size_t *workspace_bytes, const kernel_call *call);
status cpu_conv_execute(const kernel_call *call, void *state);

status cpu_pack_create(void **state, size_t *workspace_bytes, const kernel_call *call);
status cpu_pack_execute(const kernel_call *call, void *state);

status cpu_linear_execute(const kernel_call *call, void *state);

size_t cpu_norm_workspace(const kernel_call *call, int threads);
void cpu_norm_statistics(const kernel_call *call);
void cpu_norm(const kernel_call *call);
void cpu_norm_backward(const kernel_call *call);
void cpu_excite_backward(const kernel_call *call);
void cpu_squeeze_backward(const kernel_call *call);
void cpu_norm_pool_backward(const kernel_call *call);

size_t cpu_lrn_workspace(const kernel_call *call, int threads);
void cpu_lrn(const kernel_call *call);
void cpu_lrn_backward(const kernel_call *call);

void cpu_normalize(const kernel_call *call);
void cpu_normalize_by_image(const kernel_call *call);
void cpu_activation(const kernel_call *call);
void cpu_activation_backward(const kernel_call *call);
void cpu_relu_mask(const kernel_call *call);
void cpu_map(const kernel_call *call);
void cpu_softmax(const kernel_call *call);
void cpu_max_pool(const kernel_call *call);
void cpu_avg_pool(const kernel_call *call);
void cpu_pool_backward(const kernel_call *call);
void cpu_dropout(const kernel_call *call);
void cpu_binary(const kernel_call *call);
void cpu_max(const kernel_call *call);
void cpu_max_backward(const kernel_call *call);
void cpu_spatial_sum(const kernel_call *call);
void cpu_copy_channels(const kernel_call *call);
void cpu_reshape(const kernel_call *call);
void cpu_loss(const kernel_call *call);

void cpu_accumulate(const kernel_call *call);
void cpu_merge(const kernel_call *call);
size_t cpu_squared_norm_workspace(const kernel_call *call, int threads);
void cpu_squared_norm(const kernel_call *call);
void cpu_update(const kernel_call *call);

#endif

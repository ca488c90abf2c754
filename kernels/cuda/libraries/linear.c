#include "kernels/cuda/libraries/linear.h"

#include "kernels/cuda/check.h"
#include "kernels/cuda/libraries/product.h"

#include <inttypes.h>
#include <limits.h>

static status cublas_check(cublasStatus_t code, const char *call)
{
    if (code == CUBLAS_STATUS_SUCCESS)
        return OK;
    return fail(code == CUBLAS_STATUS_ALLOC_FAILED ? ERR_MEMORY : ERR_RUNTIME, "%.*s failed: %s",
                (int)strcspn(call, "("), call, cublasGetStatusString(code));
}

#define CHECK_CUBLAS(call) cublas_check(call, #call)

status linear_create_handle(cublasHandle_t *out)
{
    *out = NULL;
    cublasHandle_t handle = NULL;
    TRY(CHECK_CUBLAS(cublasCreate(&handle)));
    *out = handle;
    /* Otherwise the parts of a split sum may be added in the output's 16 bits. */
    return CHECK_CUBLAS(cublasSetMathMode(
        handle, CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

/* The sizes that the cuBLAS manual recommends. With its own pool instead, cuBLAS would allocate
 * inside a captured graph. */
static size_t workspace_bytes(int arch)
{
    return (size_t)(arch >= 90 ? 32 : 4) << 20;
}

status linear_workspace_bytes(size_t *out, const kernel_call *call, int arch)
{
    product_operands t = product_operands_of(call);
    int64_t samples = t.x->shape.dims[0], inputs = shape_sample_count(&t.w->shape);
    int64_t outputs = t.w->shape.dims[0];
    if (samples > INT_MAX || inputs > INT_MAX || outputs > INT_MAX)
        return fail(ERR_INPUT,
                    "cuBLAS cannot compute a linear layer of %" PRId64 " inputs and %" PRId64
                    " outputs on %" PRId64 " samples: each must be below 2^31; pool before the "
                    "layer, or lower train.batch_size",
                    inputs, outputs, samples);
    *out = workspace_bytes(arch);
    return OK;
}

static cudaDataType data_type(const tensor *t)
{
    dtype type = t->shape.type;
    return type == DTYPE_BF16 ? CUDA_R_16BF : type == DTYPE_F16 ? CUDA_R_16F : CUDA_R_32F;
}

/* Pedantic is the one kind of fp32 that no environment variable turns into TF32 or an emulation. */
static cublasComputeType_t compute_type(precision p)
{
    return p == PRECISION_FP32   ? CUBLAS_COMPUTE_32F_PEDANTIC
           : p == PRECISION_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                 : CUBLAS_COMPUTE_32F;
}

typedef struct {
    const tensor *values;
    cublasOperation_t operation;
    int ld; /* elements from one column to the next, as stored */
} matrix;

/* c[m,n] = a[m,k] b[k,n], column-major, with a and b transposed first if their operations say. */
typedef struct {
    int m, n, k;
    matrix a, b, c;
} gemm;

static matrix transposed(matrix m)
{
    m.operation = CUBLAS_OP_T;
    return m;
}

/* cuBLAS sees our row-major tensors transposed: x as [inputs, samples], w as [inputs, outputs] and
 * y as [outputs, samples]. */
static gemm gemm_of(const kernel_call *call)
{
    product_operands t = product_operands_of(call);
    int samples = (int)t.x->shape.dims[0], inputs = (int)shape_sample_count(&t.w->shape);
    int outputs = (int)t.w->shape.dims[0];
    matrix x = {t.x, CUBLAS_OP_N, .ld = inputs}, y = {t.y, CUBLAS_OP_N, .ld = outputs};
    matrix w = {t.w, CUBLAS_OP_N, .ld = inputs};
    if (call->kind == KERNEL_LINEAR)
        return (gemm){outputs, samples, inputs, transposed(w), x, y};
    if (call->kind == KERNEL_LINEAR_DATA)
        return (gemm){inputs, samples, outputs, w, y, x};
    return (gemm){inputs, outputs, samples, x, transposed(y), w};
}

static status multiply(cublasHandle_t handle, const kernel_call *call, int arch, cuda_target on)
{
    if (on.counter) {
        ++*on.counter;
        return OK;
    }
    /* In this order, because setting the stream discards the workspace. */
    TRY(CHECK_CUBLAS(cublasSetStream(handle, on.stream)));
    TRY(CHECK_CUBLAS(cublasSetWorkspace(handle, call->workspace, workspace_bytes(arch))));

    const float alpha = 1, beta = call_is_fused(call) ? 1 : 0;
    gemm g = gemm_of(call);
    return CHECK_CUBLAS(cublasGemmEx(handle, g.a.operation, g.b.operation, g.m, g.n, g.k, &alpha,
                                     g.a.values->data, data_type(g.a.values), g.a.ld,
                                     g.b.values->data, data_type(g.b.values), g.b.ld, &beta,
                                     g.c.values->data, data_type(g.c.values), g.c.ld,
                                     compute_type(product_precision(call)), CUBLAS_GEMM_DEFAULT));
}

status linear_launch(cublasHandle_t handle, const kernel_call *call, int arch, cuda_target on)
{
    TRY(multiply(handle, call, arch, on));
    const tensor *bias = product_operands_of(call).bias;
    return bias ? CHECK_CUDA(cuda_add_bias(&call->out[0], bias, false, on)) : OK;
}

/* Plain sums down columns, in one read: bias gradients, global pooling, and the gradient of an
 * operand that was repeated over pixels. */
#include "kernels/cuda/device/column_sums.cuh"
#include "kernels/cuda/device/common/any_type.cuh"
#include "kernels/cuda/device/common/columns.cuh"
#include "kernels/cuda/runtime/relu_bias.h"

namespace
{

constexpr int RESIDENT = 4;

struct factors {
    const void *a, *b; /* b may be NULL */
};

struct store_sum {
    any_tensor sums;
    float factor;
    bool adds = false;

    DEVICE void operator()(int64_t column, float total) const
    {
        sums.set(column, adds ? sums.get(column) + total : total * factor);
    }
};

template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    column_sum_kernel(factors in, tiling t, float *partials, store_sum finish)
{
    strip s = strip_of<P>(t);
    float sums[P::LANES] = {};
    if (in.b)
        s.walk_up(
            t.shape.rows,
            [&](int64_t i) {
                return pack_pair<P>{load<P>(in.a, i), load<P>(in.b, i)};
            },
            [&](int64_t, const pack_pair<P> &loaded) {
                auto a = widen(loaded.first), b = widen(loaded.second);
                for_lanes<P::LANES>([&](int k) { sums[k] += a.at[k] * b.at[k]; });
            });
    else
        s.walk_up(
            t.shape.rows, [&](int64_t i) { return load<P>(in.a, i); },
            [&](int64_t, const P &loaded) {
                auto a = widen(loaded);
                for_lanes<P::LANES>([&](int k) { sums[k] += a.at[k]; });
            });
    reduce_tile(sums, t, s, partials, finish);
}

/* Any of them may be a slice. */
struct relu_operands {
    void *dx;
    const void *dy, *y; /* or its mask */
    int64_t dx_pitch, dy_pitch, y_pitch;
    bool is_mask;
};

/* A pack's bits all lie in one byte of a mask. */
template <class P>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    relu_bias_kernel(relu_operands o, tiling t, float *partials, store_sum finish)
{
    constexpr int DEPTH = 2, BYTE_BITS = 8;
    strip s = strip_of<P>(t);
    float sums[P::LANES] = {};
    auto dy_of = [&](int64_t row) { return load<P>(o.dy, row * o.dy_pitch + s.channel); };
    auto pass = [&](int64_t row, const P &dy, auto is_open) {
        auto g = widen(dy);
        auto dx = lanewise<P::LANES>([&](int k) { return is_open(k) ? g.at[k] : 0; });
        for_lanes<P::LANES>([&](int k) { sums[k] += dx.at[k]; });
        store(o.dx, row * o.dx_pitch + s.channel, round_to<P>(dx));
    };
    if (o.is_mask)
        s.by_rows().walk_up<DEPTH>(
            t.shape.rows,
            [&](int64_t row) {
                auto mask = static_cast<const uint8_t *>(o.y);
                return pack_pair<P, uint32_t>{dy_of(row),
                                              mask[row * o.y_pitch + s.channel / BYTE_BITS]};
            },
            [&](int64_t row, const pack_pair<P, uint32_t> &loaded) {
                uint32_t bits = loaded.second >> s.channel % BYTE_BITS;
                pass(row, loaded.first, [&](int k) { return bits >> k & 1; });
            });
    else
        s.by_rows().walk_up<DEPTH>(
            t.shape.rows,
            [&](int64_t row) {
                return pack_pair<P>{dy_of(row), load<P>(o.y, row * o.y_pitch + s.channel)};
            },
            [&](int64_t row, const pack_pair<P> &loaded) {
                auto y = widen(loaded.second);
                pass(row, loaded.first, [&](int k) { return !(y.at[k] <= 0); });
            });
    reduce_tile(sums, t, s, partials, finish);
}

cudaError_t sum_columns(const store_sum &finish, const tensor &a, const tensor &b,
                        column_shape shape, void *workspace, cuda_target on)
{
    if (!is_activation_type(finish.sums.type))
        return cudaErrorNotSupported;
    return with_pack(a.shape.type, has_wide_rows(a) && is_aligned(a) && is_aligned(b), [&](auto p) {
        using P = decltype(p);
        return reduce_columns(column_sum_kernel<P>, factors{a.data, data_of(b)},
                              tile_columns(shape, P::LANES, RESIDENT, on), workspace, finish, on);
    });
}

} // namespace

cudaError_t scaled_spatial_sum(const kernel_call *call, float factor, cuda_target on)
{
    const tensor &a = call->in[0], &y = call->out[0];
    return sum_columns({any_of(y), factor}, a, call->in[1], samples_of(a), call->workspace, on);
}

cudaError_t cuda_spatial_sum(const kernel_call *call, cuda_target on)
{
    return scaled_spatial_sum(call, 1, on);
}

size_t cuda_spatial_sum_workspace(const kernel_call *call, cuda_target on)
{
    return columns_workspace<float>(samples_of(call->in[0]), call->in[0].shape.type, RESIDENT, on);
}

cudaError_t cuda_sum_rows(const tensor *sums, const tensor *dy, void *workspace, cuda_target on)
{
    return sum_columns({any_of(*sums), 1}, *dy, tensor{}, rows_of(*dy), workspace, on);
}

cudaError_t cuda_add_rows(const tensor *sums, const tensor *dy, void *workspace, cuda_target on)
{
    return sum_columns({any_of(*sums), 1, true}, *dy, tensor{}, rows_of(*dy), workspace, on);
}

size_t cuda_sum_rows_workspace(const tensor *dy, cuda_target on)
{
    return columns_workspace<float>(rows_of(*dy), dy->shape.type, RESIDENT, on);
}

cudaError_t cuda_relu_bias_backward(const kernel_call *call, cuda_target on)
{
    const tensor &dy = call->in[0], &y = call->in[1], &dx = call->out[0];
    relu_operands o = {dx.data,
                       dy.data,
                       y.data,
                       tensor_pitch(&dx),
                       tensor_pitch(&dy),
                       tensor_pitch(&y),
                       y.shape.type == DTYPE_U8};
    return with_pack(dy.shape.type, has_wide_rows(dy) && all_aligned(call), [&](auto p) {
        using P = decltype(p);
        return reduce_columns(relu_bias_kernel<P>, o,
                              tile_columns(rows_of(dy), P::LANES, RESIDENT, on), call->workspace,
                              store_sum{any_of(call->out[1]), 1}, on);
    });
}

size_t cuda_relu_bias_backward_workspace(const kernel_call *call, cuda_target on)
{
    return cuda_sum_rows_workspace(&call->in[0], on);
}

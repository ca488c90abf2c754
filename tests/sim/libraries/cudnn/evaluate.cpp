/* Computes an operation graph. Every tensor passes through packed NHWC floats on the host. */
#include <algorithm>
#include <cmath>

#include "tests/sim/libraries/cudnn/engines.h"

namespace sim::dnn
{
namespace
{

using values = std::vector<float>;

/* Calls visit(packed index, element, stride, count) for runs that cover `dims` in NHWC order. */
template <typename Visit>
void for_each_run(const extents &dims, const extents &strides, Visit visit)
{
    const int64_t c = dims[1], h = dims[2], w = dims[3];
    const bool whole_rows = c == 1 || strides[3] == c * strides[1];
    for (int64_t row = 0; row < dims[0] * h; row++) {
        int64_t first = row / h * strides[0] + row % h * strides[2];
        if (whole_rows)
            visit(row * w * c, first, strides[c == 1 ? 3 : 1], w * c);
        else
            for (int64_t x = 0; x < w; x++)
                visit((row * w + x) * c, first + x * strides[3], strides[1], c);
    }
}

values gather(const void *data, format type, const extents &dims, const extents &strides)
{
    values packed(dims[0] * dims[1] * dims[2] * dims[3]);
    for_each_run(dims, strides, [&](int64_t index, int64_t first, int64_t stride, int64_t count) {
        load_numbers(&packed[index], data, type, first, stride, count);
    });
    return packed;
}

float relu(const operation &op, float x)
{
    if (std::isnan(x))
        return op.propagates_nan ? x : op.lower_clip;
    if (x > op.lower_clip)
        return std::min(x, op.upper_clip);
    return op.lower_slope == 0 ? op.lower_clip
                               : op.lower_clip + op.lower_slope * (x - op.lower_clip);
}

/* Turns each run of `length` items, of `width` values each, by the same number of items. */
void rotate_runs(values &v, int64_t length, int64_t width, uint64_t turns)
{
    const auto shift = static_cast<int64_t>(turns % static_cast<uint64_t>(length)) * width;
    for (auto run = v.begin(); shift && run != v.end(); run += length * width)
        std::rotate(run, run + shift, run + length * width);
}

/* Starts each sum at another of its channels or samples, which changes nothing but its rounding. */
void reorder_sums(const operation &op, values &a, values &b, uint64_t turns)
{
    const convolution_shape &s = op.shape;
    int64_t length = s.w[1], a_width = 1, b_width = 1;
    if (op.pass == convolution_pass::backward_data) {
        length = s.w[0] / (s.x[1] / s.w[1]);
        b_width = s.w[1] * s.w[2] * s.w[3];
    } else if (op.pass == convolution_pass::backward_filter) {
        length = s.x[0];
        a_width = s.x[1] * s.x[2] * s.x[3];
        b_width = s.y[1] * s.y[2] * s.y[3];
    }
    rotate_runs(a, length, a_width, turns);
    rotate_runs(b, length, b_width, turns);
}

bool is_zero(const values &v)
{
    return std::all_of(v.begin(), v.end(), [](float value) { return value == 0; });
}

struct evaluation {
    const operation_graph &graph;
    const arithmetic &engine;
    const bindings &pointers;
    std::map<int64_t, values> computed;

    /* The tensor, with its dimensions of 1 repeated to fill `dims`. */
    values read(int64_t uid, const extents &dims) const
    {
        const tensor &t = graph.tensors.at(uid);
        auto found = computed.find(uid);
        if (found != computed.end() && dims == t.dims)
            return found->second;
        extents strides = t.strides;
        if (found != computed.end())
            strides = {t.count() / t.dims[0], 1, t.dims[3] * t.dims[1], t.dims[1]};
        for (size_t i = 0; i < dims.size(); i++)
            if (t.dims[i] != dims[i])
                strides[i] = 0;
        return found != computed.end() ? gather(found->second.data(), format::fp32, dims, strides)
                                       : gather(pointers.at(uid), t.type, dims, strides);
    }

    values read_factor(int64_t uid) const
    {
        const tensor &t = graph.tensors.at(uid);
        values factor = read(uid, t.dims);
        if (t.type == format::fp32)
            round_numbers(factor.data(), t.count(), engine.input_precision);
        return factor;
    }

    values add_products(const operation &op, const tensor &out) const
    {
        values a = read_factor(op.inputs[0]), b = read_factor(op.inputs[1]), sums(out.count());
        /* As when engines are being timed. */
        if (is_zero(a) && is_zero(b))
            return sums;
        reorder_sums(op, a, b, order_of_sums(engine.name));
        if (op.pass == convolution_pass::forward)
            add_convolution(op.shape, op.pass, a.data(), b.data(), sums.data());
        else if (op.pass == convolution_pass::backward_data)
            add_convolution(op.shape, op.pass, sums.data(), b.data(), a.data());
        else
            add_convolution(op.shape, op.pass, a.data(), sums.data(), b.data());
        return sums;
    }

    values convolve(const operation &op, const tensor &out) const
    {
        values sums = add_products(op, out);
        const float alpha = op.scales[0], beta = op.scales[1];
        for (float &sum : sums)
            sum *= alpha;
        if (beta != 0) {
            values prior = read(op.output, out.dims);
            for (size_t i = 0; i < sums.size(); i++)
                sums[i] += beta * prior[i];
        }
        return sums;
    }

    /* As with beta, what is scaled by zero is not read. */
    values read_scaled(const operation &op, size_t input, const tensor &out) const
    {
        const float scale = op.scales[input];
        values scaled = scale == 0 ? values(out.count()) : read(op.inputs[input], out.dims);
        for (float &value : scaled)
            value *= scale;
        return scaled;
    }

    values map_elements(const operation &op, const tensor &out) const
    {
        values x = read_scaled(op, 0, out);
        if (op.mode == CUDNN_POINTWISE_RELU_FWD)
            for (float &value : x)
                value = relu(op, value);
        if (op.mode == CUDNN_POINTWISE_ADD) {
            values b = read_scaled(op, 1, out);
            for (size_t i = 0; i < x.size(); i++)
                x[i] += b[i];
        }
        return x;
    }
};

} // namespace

int64_t tensor::count() const
{
    return dims[0] * dims[1] * dims[2] * dims[3];
}

size_t tensor::span_bytes() const
{
    int64_t last = 0;
    for (size_t i = 0; i < dims.size(); i++)
        last += (dims[i] - 1) * strides[i];
    return (last + 1) * element_bytes(type);
}

void evaluate(const operation_graph &graph, const arithmetic &engine, const bindings &pointers)
{
    evaluation e = {graph, engine, pointers, {}};
    for (const operation &op : graph.operations) {
        const tensor &out = graph.tensors.at(op.output);
        values result = op.is_convolution ? e.convolve(op, out) : e.map_elements(op, out);
        round_numbers(result.data(), out.count(), out.type);
        if (engine.nondeterministic && !out.is_virtual)
            perturb_numbers(result.data(), out.count(), out.type);
        e.computed[op.output] = std::move(result);
    }
    for (const operation &op : graph.operations) {
        const tensor &out = graph.tensors.at(op.output);
        if (out.is_virtual)
            continue;
        const values &result = e.computed.at(op.output);
        void *data = pointers.at(op.output);
        auto store = [&](int64_t index, int64_t first, int64_t stride, int64_t count) {
            store_numbers(data, out.type, first, stride, &result[index], count);
        };
        for_each_run(out.dims, out.strides, store);
    }
}

} // namespace sim::dnn

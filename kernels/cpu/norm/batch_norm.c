/* BatchNorm, but for its loops over rows, which are in wide/. */
#include "kernels/cpu/norm/norm_layout.h"
#include "kernels/cpu/wide/wide.h"

#include <string.h>

static void set_scales(const layout *l, const float *gamma, const float *variance, double eps)
{
    for (int64_t c = 0; c < l->channels; c++)
        l->scale[c] = (float)(gamma[c] / sqrt(variance[c] + eps));
}

static void zero_padding(const tensor *t, const layout *l)
{
    for (int64_t row = l->valid_rows; row < l->rows; row++)
        memset(cpu_pixel(t, row), 0, (size_t)l->channels * sizeof(float));
}

/* Runs `function` over the valid rows of out[0], and zeroes the others. */
static void write_rows(range_function function, const kernel_call *call, const layout *l)
{
    cpu_parallel(function, call, l->valid_rows, l->channels);
    zero_padding(&call->out[0], l);
}

size_t cpu_norm_workspace(const kernel_call *call, int threads)
{
    (void)threads;
    layout l = layout_for(call, call->in[0].shape.dims[AXIS_N]);
    return (size_t)layout_vector_floats(&l) * sizeof(float[3]) +
           (size_t)(l.spans * l.parts * l.terms * l.channels) * sizeof(double);
}

/* Leaves each span's totals in its first part's sums. */
static void sum_rows(range_function function, const kernel_call *call, const layout *l)
{
    cpu_parallel(function, call, l->spans * l->parts, l->span_rows / l->parts * l->channels);
    for (int64_t span = 0; span < l->spans; span++)
        for (int64_t part = 1; part < l->parts; part++) {
            double *totals = layout_sums(l, span, 0), *more = layout_sums(l, span, part);
            INDEPENDENT
            for (int64_t i = 0; i < l->terms * l->channels; i++)
                totals[i] += more[i];
        }
}

/* Writes the samples' totals, from term `first` on, for as many terms as `to` has room. */
static void write_totals(const tensor *to, const kernel_call *call, const layout *l, int first,
                         double factor)
{
    int64_t size = shape_sample_count(&to->shape);
    for (int64_t n = 0; n < l->spans; n++) {
        const double *totals = layout_sums(l, n, 0) + first * l->channels;
        for (int64_t i = 0; i < size; i++)
            ((float *)to->data)[n * size + i] = (float)(totals[i] * factor);
    }
    cpu_zero_padding(to, call);
}

void cpu_norm_statistics(const kernel_call *call)
{
    const layout l = layout_of(call);
    sum_rows(CHOOSE_WIDE(norm)->statistics, call, &l);
    float *means = call->out[0].data, *variances = call->out[1].data, *moments = call->out[2].data;
    double count = (double)l.valid_rows, share = count / (double)l.rows;
    for (int64_t c = 0; c < l.channels; c++) {
        double mean = l.sums[c] / count, variance = l.sums[l.channels + c] / count - mean * mean;
        variance = variance < 0 ? 0 : variance;
        means[c] = (float)mean;
        variances[c] = (float)variance;
        moments[c] = (float)(share * mean);
        moments[l.channels + c] = count > 1 ? (float)(share * variance * count / (count - 1)) : 0;
    }
    moments[2 * l.channels] = (float)share;
    moments[2 * l.channels + 1] = count > 1 ? (float)share : 0;
}

void cpu_norm(const kernel_call *call)
{
    const layout l = layout_of(call);
    set_scales(&l, call->in[1].data, call->in[4].data, call->params.norm.eps);
    if (!tensor_present(&call->out[1])) {
        write_rows(CHOOSE_WIDE(norm)->outputs, call, &l);
        return;
    }
    sum_rows(CHOOSE_WIDE(excite)->outputs, call, &l);
    write_totals(&call->out[1], call, &l, 0, 1 / (double)l.span_rows);
    zero_padding(&call->out[0], &l);
}

/* From the totals of g and of g (x - mean): dgamma, dbeta, and what dx needs of them. */
static void finish_sums(const kernel_call *call, const layout *l)
{
    const norm_params *p = &call->params.norm;
    const float *variance = call->in[5].data;
    float *dgamma = call->out[1].data, *dbeta = call->out[2].data;
    double per_row = p->frozen ? 0 : 1 / (double)l->valid_rows;
    INDEPENDENT
    for (int64_t c = 0; c < l->channels; c++) {
        double spread = variance[c] + p->eps;
        dbeta[c] = (float)l->sums[c];
        dgamma[c] = (float)(l->sums[l->channels + c] / sqrt(spread));
        l->offset[c] = (float)(l->sums[c] * per_row);
        l->slope[c] = (float)(-l->sums[l->channels + c] / spread * per_row);
    }
}

void cpu_norm_backward(const kernel_call *call)
{
    const layout l = layout_of(call);
    set_scales(&l, call->in[2].data, call->in[5].data, call->params.norm.eps);
    sum_rows(CHOOSE_WIDE(norm)->sums, call, &l);
    finish_sums(call, &l);
    if (tensor_present(&call->out[0]) && sums_finish(call))
        zero_padding(&call->out[0], &l);
    else if (tensor_present(&call->out[0]))
        write_rows(CHOOSE_WIDE(norm)->gradients, call, &l);
    if (tensor_present(&call->out[3]))
        zero_padding(&call->out[3], &l);
}

void cpu_excite_backward(const kernel_call *call)
{
    const layout l = layout_of(call);
    set_scales(&l, call->in[2].data, call->in[5].data, call->params.norm.eps);
    sum_rows(CHOOSE_WIDE(excite)->sums, call, &l);
    write_totals(&call->out[0], call, &l, EXCITE_SUM_COUNT, 1);
    write_totals(&call->out[1], call, &l, 0, 1);
}

/* Adds two rows of a sample's sums, from row `first` on, each times `weights` and `share`. */
static void add_weighted(const layout *l, const tensor *sums, const tensor *weights, int first,
                         double share)
{
    for (int64_t n = 0; n < l->valid_rows / l->area; n++)
        for (int64_t term = 0; term < 2; term++) {
            const float *from = cpu_pixel(sums, n * EXCITE_SUM_COUNT + first + term);
            const float *weight = cpu_pixel(weights, n);
            double *totals = l->sums + term * l->channels;
            for (int64_t c = 0; c < l->channels; c++)
                totals[c] += share * weight[c] * from[c];
        }
}

void cpu_squeeze_backward(const kernel_call *call)
{
    const layout l = layout_of(call);
    const tensor *in = call->in;
    set_scales(&l, in[2].data, in[5].data, call->params.norm.eps);
    memset(l.sums, 0, (size_t)l.channels * sizeof(double[2]));
    add_weighted(&l, &in[7], &in[6], EXCITE_DZ_S, 1);
    if (tensor_present(&in[8]))
        add_weighted(&l, &in[7], &in[8], EXCITE_S, 1 / (double)l.area);
    finish_sums(call, &l);
    if (tensor_present(&call->out[0]))
        write_rows(CHOOSE_WIDE(excite)->gradients, call, &l);
}

void cpu_norm_pool_backward(const kernel_call *call)
{
    const layout l = layout_of(call);
    const tensor *in = call->in;
    const float *variance = in[5].data, *dgamma = in[6].data, *dbeta = in[7].data;
    double eps = call->params.norm_pool.eps;
    set_scales(&l, in[3].data, variance, eps);
    for (int64_t c = 0; c < l.channels; c++) {
        double each = -l.scale[c] / (double)l.valid_rows;
        l.offset[c] = (float)(each * dbeta[c]);
        l.slope[c] = (float)(each * dgamma[c] / sqrt(variance[c] + eps));
    }
    const int64_t *d = in->shape.dims;
    cpu_parallel(CHOOSE_WIDE(max_pool)->norm_backward, call, call->pass->valid * d[AXIS_H],
                 d[AXIS_W] * d[AXIS_C]);
    cpu_zero_padding(&call->out[0], call);
}

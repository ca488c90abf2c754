#include "kernels/cpu/wide/conv/strips.h"

#include "kernels/math/window.h"

/* One filter row of the patch at output column `ow`, with zeros for padding. `row` is the input
 * row's first pixel, or negative outside the image. */
PORTABLE void copy_taps(float *to, const tensor *x, const window *w, int64_t row, int64_t ow)
{
    const int64_t channels = x->shape.dims[AXIS_C];
    for (int s = 0; s < w->kernel[1]; s++, to += channels) {
        int64_t column = window_position(w, 1, ow, s);
        bool inside = row >= 0 && column >= 0 && column < x->shape.dims[AXIS_W];
        for (int64_t c = 0; c < channels; c += LANES)
            store(to + c,
                  inside ? load_some(cpu_pixel(x, row + column) + c, channels - c) : zeros());
    }
}

/* The same for the output columns [first, end). It may write up to a vector more of each patch. */
static void copy_filter_row(float *to, const strips *s, int64_t row, int64_t first, int64_t end)
{
    const tensor x = *s->o.x;
    const window w = s->call->params.conv.window;
    const int64_t channels = x.shape.dims[AXIS_C], length = w.kernel[1] * channels,
                  pitch = s->patch_pitch;
    /* Where the taps are adjacent, whole vectors can be read from up to this column. */
    int64_t last = (shape_count(&x.shape) - round_up(length, LANES)) / channels - row;
    last = min_i64(last - 1, x.shape.dims[AXIS_W] - w.kernel[1]);
    bool adjacent = row >= 0 && !x.pitch && w.dilation[1] == 1;
    for (int64_t ow = first; ow < end; ow++, to += pitch) {
        int64_t left = window_position(&w, 1, ow, 0);
        if (!adjacent || left < 0 || left > last) {
            copy_taps(to, &x, &w, row, ow);
            continue;
        }
        const float *from = (const float *)x.data + (row + left) * channels;
        for (int64_t i = 0; i < length; i += LANES)
            store(to + i, load(from + i));
    }
}

void copy_patches(float *patches, const strips *s, int64_t first, int64_t count)
{
    const window *w = &s->call->params.conv.window;
    const int64_t *in = s->o.x->shape.dims, *out = s->o.y->shape.dims;
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t ow = (first + done) % out[AXIS_W], row = (first + done) / out[AXIS_W];
        run = min_i64(count - done, out[AXIS_W] - ow);
        for (int64_t r = 0; r < w->kernel[0]; r++) {
            int64_t h = window_position(w, 0, row % out[AXIS_H], (int)r);
            int64_t source =
                h >= 0 && h < in[AXIS_H] ? (row / out[AXIS_H] * in[AXIS_H] + h) * in[AXIS_W] : -1;
            copy_filter_row(patches + done * s->patch_pitch + r * w->kernel[1] * in[AXIS_C], s,
                            source, ow, ow + run);
        }
    }
}

#include "data/images/framing.h"

#include "base/util.h"
#include "data/images/orientation.h"
#include "data/images/pixels.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static int32_t least_pixels(double pixels)
{
    return (int32_t)ceil(fmin(pixels, IMAGE_MAX_SIDE));
}

/* JPEG shrinks by plain averaging, so the last factor of 1.5 is left to the better filter. Among
 * random crops only the smallest comes near its limit, so those need no such margin. */
image_request framing_request(const fit_rule *rule)
{
    const double margin = 1.5;
    image_shape shape = rule->shape;
    image_request request = {.rules = IMAGE_RULES, .channels = shape.channels};
    if (rule->detection)
        return request;
    request.upright = true;
    if (rule->crop_area_min > 0) {
        request.least_side =
            least_pixels(fmax(shape.width, shape.height) / sqrt(rule->crop_area_min));
    } else if (rule->cuts) {
        request.least_width = least_pixels(margin * rule->cut_from.width);
        request.least_height = least_pixels(margin * rule->cut_from.height);
    } else if (rule->resize > 0) {
        request.least_side = least_pixels(margin * rule->resize);
    } else {
        request.least_width = least_pixels(margin * shape.width);
        request.least_height = least_pixels(margin * shape.height);
    }
    return request;
}

/* A shrunk JPEG's sides are rounded up, so the picture ends inside its last stored pixel. */
static resize_axis whole_axis(int count, double extent, int to, bool mirrored)
{
    resize_axis axis = resize_axis_of(0, count, to);
    axis.origin = mirrored ? count - extent : 0;
    axis.extent = extent;
    return axis;
}

static framing stretch(const decoded_image *source, image_shape shape, int width, int height)
{
    image_shape from = source->picture.shape;
    int factor = 1;
    while (ceil_div(source->full_width, factor) > from.width ||
           ceil_div(source->full_height, factor) > from.height)
        factor *= 2;
    turn how = orientation_turn(source->orientation);
    return (framing){
        .shape = shape,
        .x = whole_axis(from.width, (double)source->full_width / factor, width, how.mirrored_x),
        .y = whole_axis(from.height, (double)source->full_height / factor, height, how.mirrored_y),
        .placement = {source->full_width, source->full_height,
                      (float)width / (float)source->full_width,
                      (float)height / (float)source->full_height}};
}

/* Keeps the middle `size` pixels, and returns the padding before them if there are too few.
 * Halves round to even, as in torchvision's CenterCrop. */
static int keep_centre(resize_axis *axis, int size)
{
    if (axis->to < size)
        return (size - axis->to) / 2;
    axis->skipped = (int)lrint((axis->to - size) / 2.0);
    axis->kept = size;
    return 0;
}

status framing_check(const decoded_image *source, const fit_rule *rule)
{
    if (!rule->cuts || rule->cut_from.channels ||
        (source->full_width >= rule->shape.width && source->full_height >= rule->shape.height))
        return OK;
    return fail(ERR_INPUT,
                "is %d wide and %d high, which is too small for data.crop = %d; set data.crop_from "
                "to a size to stretch it to",
                source->full_width, source->full_height, rule->shape.width);
}

/* Halves round down, as in Caffe. A picture that framing_check refuses is stretched. */
static framing cut(const decoded_image *source, const fit_rule *rule)
{
    image_shape shape = rule->shape, from = rule->cut_from;
    if (!from.channels)
        from = (image_shape){shape.channels, (int)max_i64(source->full_height, shape.height),
                             (int)max_i64(source->full_width, shape.width)};
    framing frame = stretch(source, shape, from.width, from.height);
    frame.x.skipped = (from.width - shape.width) / 2;
    frame.y.skipped = (from.height - shape.height) / 2;
    frame.x.kept = shape.width;
    frame.y.kept = shape.height;
    return frame;
}

framing framing_whole(const decoded_image *source, const fit_rule *rule)
{
    image_shape shape = rule->shape;
    double width = source->full_width, height = source->full_height;
    if (rule->detection) {
        double scale = fmin(1, fmin(shape.width / width, shape.height / height));
        return stretch(source, shape, (int)max_i64(1, lround(width * scale)),
                       (int)max_i64(1, lround(height * scale)));
    }
    if (rule->cuts)
        return cut(source, rule);
    if (rule->resize == 0)
        return stretch(source, shape, shape.width, shape.height);
    double shorter = fmin(width, height);
    framing frame = stretch(source, shape, (int)(rule->resize * width / shorter),
                            (int)(rule->resize * height / shorter));
    frame.left = keep_centre(&frame.x, shape.width);
    frame.top = keep_centre(&frame.y, shape.height);
    return frame;
}

framing framing_crop(const decoded_image *source, image_shape shape, image_part crop)
{
    framing frame = stretch(source, shape, shape.width, shape.height);
    frame.x = resize_axis_of(crop.left, crop.width, shape.width);
    frame.y = resize_axis_of(crop.top, crop.height, shape.height);
    return frame;
}

status framing_apply(uint8_t *out, buffer *scratch, const image *source, const framing *frame,
                     bool mirrored)
{
    image_shape shape = frame->shape;
    assert(source->shape.channels == shape.channels);
    if (shapes_equal(source->shape, shape) && frame->x.extent == shape.width &&
        frame->y.extent == shape.height && frame->x.to == shape.width &&
        frame->y.to == shape.height && !mirrored) {
        memcpy(out, source->pixels, image_bytes(shape));
        return OK;
    }
    if (frame->x.kept < shape.width || frame->y.kept < shape.height)
        memset(out, 0, image_bytes(shape));
    int left = mirrored ? shape.width - frame->left - frame->x.kept : frame->left;
    return resize_pixels(out + ((size_t)frame->top * shape.width + left) * shape.channels,
                         (size_t)shape.width * shape.channels, scratch, source, &frame->x,
                         &frame->y, mirrored);
}

static status fit(uint8_t *out, image_placement *placement, const decoded_image *source,
                  const fit_rule *rule)
{
    framing frame = framing_whole(source, rule);
    *placement = frame.placement;
    buffer scratch = {0};
    status st = framing_apply(out, &scratch, &source->picture, &frame, false);
    buffer_release(&scratch);
    return st;
}

status image_prepare(uint8_t *out, image_placement *placement, const char *path,
                     const fit_rule *rule, bool shrinks)
{
    image_request request = framing_request(rule);
    if (!shrinks)
        request.least_width = request.least_height = request.least_side = 0;
    image_scratch scratch = {0};
    decoded_image source;
    status st = image_decode(&source, &scratch, path, &request);
    if (st == OK && framing_check(&source, rule) != OK)
        st = fail(ERR_INPUT, "%s: %s", path, status_message());
    if (st == OK)
        st = fit(out, placement, &source, rule);
    image_scratch_release(&scratch);
    return st;
}

#include "data/scenes/draw/canvas.h"

#include "base/util.h"
#include "data/images/pixels.h"

#include <assert.h>
#include <math.h>
#include <string.h>

typedef struct {
    float x, y;
} spot;

static float lower(float a, float b)
{
    return a < b ? a : b;
}

static float higher(float a, float b)
{
    return a > b ? a : b;
}

colour colour_mix(colour a, colour b, float share_of_b)
{
    return (colour){a.r + (b.r - a.r) * share_of_b, a.g + (b.g - a.g) * share_of_b,
                    a.b + (b.b - a.b) * share_of_b};
}

colour colour_scale(colour a, float factor)
{
    return (colour){a.r * factor, a.g * factor, a.b * factor};
}

static point point_mix(point a, point b, float share_of_b)
{
    return (point){a.x + (b.x - a.x) * share_of_b, a.y + (b.y - a.y) * share_of_b,
                   a.z + (b.z - a.z) * share_of_b};
}

point pose_place(pose where, point local)
{
    float c = cosf(where.yaw), s = sinf(where.yaw);
    return (point){where.x + local.x * c + local.z * s, local.y,
                   where.z + local.z * c - local.x * s};
}

void canvas_begin(canvas *frame, uint8_t owner)
{
    frame->owner = owner;
    frame->drawn = (footprint){.bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY}};
}

static void fill_run(uint8_t *out, size_t count, const uint8_t rgb[3])
{
    if (count == 0)
        return;
    memcpy(out, rgb, 3);
    for (size_t done = 3, total = 3 * count; done < total; done *= 2)
        memcpy(out + done, out, done < total - done ? done : total - done);
}

static void blend_run(uint8_t *out, size_t count, const uint8_t rgb[3], float opacity)
{
    int weight = (int)(opacity * 256);
    int r = rgb[0] * weight, g = rgb[1] * weight, b = rgb[2] * weight;
    for (size_t i = 0; i < count; i++, out += 3) {
        out[0] = (uint8_t)((out[0] * (256 - weight) + r) >> 8);
        out[1] = (uint8_t)((out[1] * (256 - weight) + g) >> 8);
        out[2] = (uint8_t)((out[2] * (256 - weight) + b) >> 8);
    }
}

static void expose(uint8_t rgb[3], const canvas *frame, colour paint)
{
    rgb[0] = pixel_round(paint.r * frame->light.r);
    rgb[1] = pixel_round(paint.g * frame->light.g);
    rgb[2] = pixel_round(paint.b * frame->light.b);
}

void canvas_fill_row(canvas *frame, int y, colour paint)
{
    size_t width = frame->picture.shape.width;
    uint8_t rgb[3];
    expose(rgb, frame, paint);
    fill_run(frame->picture.pixels + y * width * 3, width, rgb);
    memset(frame->owners + y * width, 0, width);
}

/* The pixels at the two ends are partly covered, and blend. */
static void draw_span(canvas *frame, int y, float from, float to, const uint8_t rgb[3],
                      float opacity)
{
    size_t width = frame->picture.shape.width;
    from = higher(from, 0);
    to = lower(to, (float)width);
    if (from >= to)
        return;
    uint8_t *row = frame->picture.pixels + y * width * 3;
    size_t first = (size_t)from, last = (size_t)lower(to, (float)width - 1);
    blend_run(row + 3 * first, 1, rgb, opacity * (lower(to, (float)first + 1) - from));
    if (last == first)
        return;
    blend_run(row + 3 * last, 1, rgb, opacity * (to - (float)last));
    size_t count = last - first - 1;
    if (opacity < 1) {
        blend_run(row + 3 * (first + 1), count, rgb, opacity);
        return;
    }
    fill_run(row + 3 * (first + 1), count, rgb);
    uint8_t *owners = frame->owners + y * width + first + 1;
    for (size_t i = 0; frame->owner && i < count; i++)
        frame->drawn.pixels += owners[i] != frame->owner;
    memset(owners, frame->owner, count);
}

static spot project(const canvas *frame, point p)
{
    float scale = CAMERA_FOCAL_PIXELS / higher(p.z, 0.5F);
    return (spot){(float)frame->picture.shape.width / 2 + (p.x + frame->heading * p.z) * scale,
                  frame->horizon + (CAMERA_HEIGHT - p.y) * scale};
}

static void grow(box *bounds, spot at)
{
    *bounds = (box){lower(bounds->left, at.x), lower(bounds->top, at.y),
                    higher(bounds->right, at.x), higher(bounds->bottom, at.y)};
}

void canvas_polygon(canvas *frame, const point *corners, int count, colour paint, float opacity)
{
    assert(count >= 3 && count <= MAX_CORNERS);
    spot spots[MAX_CORNERS];
    box bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    float depth = INFINITY;
    for (int i = 0; i < count; i++) {
        spots[i] = project(frame, corners[i]);
        grow(&bounds, spots[i]);
        if (opacity == 1)
            grow(&frame->drawn.bounds, spots[i]);
        depth = lower(depth, higher(corners[i].z, 0));
    }
    if (bounds.right <= 0 || bounds.left >= (float)frame->picture.shape.width)
        return;
    uint8_t rgb[3];
    expose(rgb, frame, colour_mix(paint, frame->haze, depth / (depth + frame->haze_metres)));
    int end = (int)lower(bounds.bottom + 1, (float)frame->picture.shape.height);
    for (int y = (int)higher(bounds.top, 0); y < end; y++) {
        float centre = (float)y + 0.5F, from = INFINITY, to = -INFINITY;
        for (int i = 0, before = count - 1; i < count; before = i++) {
            spot a = spots[before], b = spots[i];
            if ((a.y <= centre) == (b.y <= centre))
                continue;
            float x = a.x + (b.x - a.x) * (centre - a.y) / (b.y - a.y);
            from = lower(from, x);
            to = higher(to, x);
        }
        draw_span(frame, y, from, to, rgb, opacity);
    }
}

void canvas_disc(canvas *frame, point centre, point u, point v, colour paint, float opacity)
{
    point corners[MAX_CORNERS];
    for (int i = 0; i < MAX_CORNERS; i++) {
        float angle = (float)(2 * M_PI * i / MAX_CORNERS), c = cosf(angle), s = sinf(angle);
        corners[i] = (point){centre.x + u.x * c + v.x * s, centre.y + u.y * c + v.y * s,
                             centre.z + u.z * c + v.z * s};
    }
    canvas_polygon(frame, corners, MAX_CORNERS, paint, opacity);
}

static point difference(point a, point b)
{
    return (point){a.x - b.x, a.y - b.y, a.z - b.z};
}

static float dot(point a, point b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static face make_face(const canvas *frame, point a, point b, point c, point d)
{
    point u = difference(b, a), v = difference(d, a);
    point outward = {v.y * u.z - v.z * u.y, v.z * u.x - v.x * u.z, v.x * u.y - v.y * u.x};
    float lit = dot(outward, frame->sun) /
                sqrtf(dot(outward, outward) * dot(frame->sun, frame->sun) + 1e-12F);
    return (face){{a, b, c, d},
                  0.78F + 0.3F * lit,
                  dot(outward, difference((point){0, CAMERA_HEIGHT, 0}, a)) > 0};
}

static void place_slice(point out[4], pose where, slice level)
{
    out[0] = pose_place(where, (point){-level.half_width, level.y, level.rear});
    out[1] = pose_place(where, (point){level.half_width, level.y, level.rear});
    out[2] = pose_place(where, (point){level.half_width, level.y, level.front});
    out[3] = pose_place(where, (point){-level.half_width, level.y, level.front});
}

void canvas_solid(face faces[FACE_COUNT], canvas *frame, pose where, slice bottom, slice top,
                  colour paint)
{
    point low[4], high[4];
    place_slice(low, where, bottom);
    place_slice(high, where, top);
    for (int i = FACE_REAR; i <= FACE_LEFT; i++)
        faces[i] = make_face(frame, low[i], low[(i + 1) % 4], high[(i + 1) % 4], high[i]);
    faces[FACE_TOP] = make_face(frame, high[0], high[1], high[2], high[3]);
    for (int i = 0; i < FACE_COUNT; i++)
        canvas_patch(frame, &faces[i], 0, 1, 0, 1, paint);
}

static point face_point(const face *side, float u, float v)
{
    const point *p = side->corners;
    return point_mix(point_mix(p[0], p[1], u), point_mix(p[3], p[2], u), v);
}

void canvas_patch(canvas *frame, const face *side, float u0, float u1, float v0, float v1,
                  colour paint)
{
    if (!side->visible)
        return;
    point corners[] = {face_point(side, u0, v0), face_point(side, u1, v0), face_point(side, u1, v1),
                       face_point(side, u0, v1)};
    canvas_polygon(frame, corners, 4, colour_scale(paint, side->brightness), 1);
}

void canvas_shadow(canvas *frame, pose where, float half_width, float half_length, float opacity)
{
    point corners[4];
    place_slice(corners, where, (slice){0, half_width, -half_length, half_length});
    canvas_polygon(frame, corners, 4, (colour){8, 8, 14}, opacity);
    where.x -= 0.4F * frame->sun.x;
    place_slice(corners, where,
                (slice){0, half_width + 0.2F, -half_length - 0.2F, half_length + 0.2F});
    canvas_polygon(frame, corners, 4, (colour){8, 8, 14}, opacity / 2);
}

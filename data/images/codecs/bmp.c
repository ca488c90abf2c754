/* Windows and OS/2 bitmaps. No packaged library reads just these, and the format is small. */
#include "data/images/codecs/codec.h"

#include "base/util.h"

#include <stdbool.h>
#include <string.h>

enum { FILE_HEADER_BYTES = 14, CORE_HEADER_BYTES = 12, INFO_HEADER_BYTES = 40 };
enum { PLAIN, RLE8, RLE4, BIT_FIELDS, ALPHA_BIT_FIELDS = 6 };
enum { ESCAPE_END_ROW, ESCAPE_END, ESCAPE_MOVE };

typedef struct {
    uint32_t width, height, bits, compression;
    bool top_down;
    uint32_t masks[3];
    uint8_t palette[256][3]; /* black past the file's own entries */
    size_t pixels_at;
} bitmap;

static uint32_t little_endian(const uint8_t *at, size_t size_bytes)
{
    uint32_t value = 0;
    while (size_bytes-- > 0)
        value = value << 8 | at[size_bytes];
    return value;
}

static status refuse(const codec_input *in, const char *reason)
{
    return fail(ERR_INPUT, "%s: damaged or unsupported BMP (%s); replace it", in->path, reason);
}

static status ends_early(const codec_input *in)
{
    return refuse(in, "the file ends early");
}

static bool is_supported(const bitmap *b)
{
    switch (b->compression) {
    case PLAIN:
        return b->bits == 1 || b->bits == 2 || b->bits == 4 || b->bits == 8 || b->bits == 16 ||
               b->bits == 24 || b->bits == 32;
    case RLE8:
        return b->bits == 8;
    case RLE4:
        return b->bits == 4;
    case BIT_FIELDS:
    case ALPHA_BIT_FIELDS:
        return b->bits == 16 || b->bits == 24 || b->bits == 32;
    default:
        return false;
    }
}

/* Masks lie at the same place whether they follow a short header or are part of a long one. */
static status read_masks(bitmap *b, size_t *headers_end, const codec_input *in)
{
    enum { MASKS_AT = FILE_HEADER_BYTES + INFO_HEADER_BYTES };
    int width = b->bits == 16 ? 5 : 8;
    for (int c = 0; c < 3; c++)
        b->masks[c] = ((1U << width) - 1) << (2 - c) * width;
    if (b->compression == PLAIN)
        return OK;
    if (*headers_end == MASKS_AT)
        *headers_end += b->compression == BIT_FIELDS ? 12 : 16;
    if (in->size_bytes < MASKS_AT + 12)
        return ends_early(in);
    for (size_t c = 0; c < 3; c++)
        b->masks[c] = little_endian(in->bytes + MASKS_AT + 4 * c, 4);
    return b->masks[0] | b->masks[1] | b->masks[2] ? OK : refuse(in, "its colour masks are empty");
}

static status read_palette(bitmap *b, size_t *headers_end, const codec_input *in, bool core)
{
    size_t entry_bytes = core ? 3 : 4, count = core ? 0 : little_endian(in->bytes + 46, 4);
    if (count == 0 || count > 1U << b->bits)
        count = 1U << b->bits;
    if (b->pixels_at > *headers_end)
        count =
            (size_t)min_i64((int64_t)count, (int64_t)((b->pixels_at - *headers_end) / entry_bytes));
    if (in->size_bytes < *headers_end + count * entry_bytes)
        return ends_early(in);
    for (size_t i = 0; i < count; i++, *headers_end += entry_bytes)
        for (size_t c = 0; c < 3; c++)
            b->palette[i][c] = in->bytes[*headers_end + 2 - c];
    return OK;
}

static status read_headers(bitmap *b, const codec_input *in)
{
    const uint8_t *bytes = in->bytes;
    if (in->size_bytes < FILE_HEADER_BYTES + CORE_HEADER_BYTES)
        return ends_early(in);
    size_t header_bytes = little_endian(bytes + 14, 4), end = FILE_HEADER_BYTES + header_bytes;
    bool core = header_bytes == CORE_HEADER_BYTES;
    if (!core && (header_bytes < INFO_HEADER_BYTES || header_bytes > 124))
        return refuse(in, "its header is of no known kind");
    if (in->size_bytes < end)
        return ends_early(in);
    b->pixels_at = little_endian(bytes + 10, 4);
    b->width = little_endian(bytes + 18, core ? 2 : 4);
    b->height = core ? little_endian(bytes + 20, 2) : little_endian(bytes + 22, 4);
    b->bits = little_endian(bytes + (core ? 24 : 28), 2);
    b->compression = core ? PLAIN : little_endian(bytes + 30, 4);
    b->top_down = b->height > INT32_MAX;
    b->height = b->top_down ? -b->height : b->height;
    if (b->width == 0 || b->height == 0)
        return refuse(in, "it has no pixels");
    if (!is_supported(b))
        return refuse(in, "its bit depth or compression is not a usual one");
    TRY(b->bits <= 8 ? read_palette(b, &end, in, core) : read_masks(b, &end, in));
    /* Some writers leave the offset out, or forget to count the palette in it. */
    b->pixels_at = b->pixels_at < end ? end : b->pixels_at;
    return b->pixels_at > in->size_bytes ? ends_early(in) : OK;
}

/* `y` counts rows in the file's order. */
static uint8_t *row_of(uint8_t *pixels, const bitmap *b, size_t y)
{
    return pixels + (b->top_down ? y : b->height - 1 - y) * b->width * 3;
}

static const uint8_t *colour_at(const bitmap *b, const uint8_t *indices, size_t x)
{
    size_t bit = x * b->bits;
    return b->palette[indices[bit / 8] >> (8 - b->bits - bit % 8) & ((1U << b->bits) - 1)];
}

static void unpack_fields(uint8_t *out, const bitmap *b, const uint8_t *row)
{
    size_t pixel_bytes = b->bits / 8;
    for (size_t c = 0; c < 3; c++) {
        int shift = b->masks[c] ? __builtin_ctz(b->masks[c]) : 0;
        uint64_t top = b->masks[c] >> shift;
        if (top == 255 && shift % 8 == 0 && (uint32_t)shift < b->bits) {
            for (size_t x = 0; x < b->width; x++)
                out[3 * x + c] = row[x * pixel_bytes + shift / 8];
            continue;
        }
        for (size_t x = 0; x < b->width; x++) {
            uint64_t value = little_endian(row + x * pixel_bytes, pixel_bytes) >> shift & top;
            out[3 * x + c] = top ? (uint8_t)((value * 255 + top / 2) / top) : 0;
        }
    }
}

static status read_rows(uint8_t *pixels, const bitmap *b, const codec_input *in)
{
    size_t used_bytes = ((size_t)b->width * b->bits + 7) / 8, row_bytes = align_up(used_bytes, 4);
    if (in->size_bytes - b->pixels_at < (b->height - 1) * row_bytes + used_bytes)
        return ends_early(in);
    for (size_t y = 0; y < b->height; y++) {
        const uint8_t *row = in->bytes + b->pixels_at + y * row_bytes;
        uint8_t *out = row_of(pixels, b, y);
        if (b->bits > 8)
            unpack_fields(out, b, row);
        else
            for (size_t x = 0; x < b->width; x++)
                memcpy(out + 3 * x, colour_at(b, row, x), 3);
    }
    return OK;
}

/* Pixels that the runs pass over take the palette's first colour. Writers pad rows with pixels
 * past the right edge, which are dropped. */
static status read_runs(uint8_t *pixels, const bitmap *b, const codec_input *in)
{
    for (size_t i = 0; i < (size_t)b->width * b->height; i++)
        memcpy(pixels + 3 * i, b->palette[0], 3);
    size_t at = b->pixels_at, x = 0, y = 0, per_byte = 8 / b->bits;
    while (y < b->height && (y + 1 < b->height || x < b->width)) {
        if (in->size_bytes - at < 2)
            return ends_early(in);
        const uint8_t *code = in->bytes + at;
        bool repeats = code[0] != 0, literal = !repeats && code[1] > ESCAPE_MOVE;
        size_t count = literal ? code[1] : code[0];
        at += 2 + (literal ? align_up((count + per_byte - 1) / per_byte, 2) : 0);
        at += count == 0 && code[1] == ESCAPE_MOVE ? 2 : 0;
        if (at > in->size_bytes)
            return ends_early(in);
        for (size_t i = 0; i < count && x < b->width; i++, x++)
            memcpy(row_of(pixels, b, y) + 3 * x,
                   literal ? colour_at(b, code + 2, i) : colour_at(b, code + 1, i % per_byte), 3);
        if (count > 0)
            continue;
        if (code[1] == ESCAPE_END)
            break;
        x = code[1] == ESCAPE_MOVE ? x + code[2] : 0;
        y += code[1] == ESCAPE_MOVE ? code[3] : 1;
    }
    return OK;
}

status codec_bmp_decode(decoded_image *out, const codec_input *in)
{
    bitmap b = {0};
    TRY(read_headers(&b, in));
    TRY(codec_accept_size(out, in, b.width, b.height));
    if (in->header) {
        in->header->channels = 3;
        return OK;
    }
    TRY(codec_allocate(out, in, (image_shape){3, (int)b.height, (int)b.width}));
    bool runs = b.compression == RLE8 || b.compression == RLE4;
    return (runs ? read_runs : read_rows)(out->picture.pixels, &b, in);
}

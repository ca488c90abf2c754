#include "data/images/codecs/codec.h"

#include "data/images/orientation.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

enum { REASON_BYTES = 200 };

static void on_error(png_structp png, png_const_charp message)
{
    snprintf(png_get_error_ptr(png), REASON_BYTES, "%s", message);
    png_longjmp(png, 1);
}

/* libpng warns only of what leaves the pixels whole. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

typedef struct {
    const uint8_t *next;
    size_t left_bytes;
} cursor;

static void on_read(png_structp png, png_bytep out, size_t size_bytes)
{
    cursor *file = png_get_io_ptr(png);
    if (size_bytes > file->left_bytes)
        png_error(png, "the file ends early");
    memcpy(out, file->next, size_bytes);
    file->next += size_bytes;
    file->left_bytes -= size_bytes;
}

/* A chunk is a length, a name, its data and a checksum. eXIf may come before or after the pixels.
 */
static int find_orientation(const uint8_t *bytes, size_t size_bytes)
{
    enum { SIGNATURE_BYTES = 8, FRAME_BYTES = 12 };
    for (size_t at = SIGNATURE_BYTES; at + FRAME_BYTES <= size_bytes;) {
        size_t length = png_get_uint_32(bytes + at);
        if (length > size_bytes - at - FRAME_BYTES || memcmp(bytes + at + 4, "IEND", 4) == 0)
            break;
        if (memcmp(bytes + at + 4, "eXIf", 4) == 0)
            return orientation_parse(bytes + at + 8, length);
        at += FRAME_BYTES + length;
    }
    return 1;
}

static status read_rows(decoded_image *out, png_structp png, png_infop info, const codec_input *in)
{
    /* A count of -1 skips every chunk that the pixels do not depend on. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    int channels = png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR ? 3 : 1;
    TRY(codec_accept_size(out, in, png_get_image_width(png, info),
                          png_get_image_height(png, info)));
    if (in->header) {
        in->header->channels = channels;
        out->orientation = find_orientation(in->bytes, in->size_bytes);
        return OK;
    }
    TRY(codec_allocate(out, in, (image_shape){channels, out->full_height, out->full_width}));
    const image *view = &out->picture;
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t row_bytes = (size_t)view->shape.width * channels;
    if (png_get_rowbytes(png, info) != row_bytes)
        png_error(png, "unexpected row layout");
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < view->shape.height; y++)
            png_read_row(png, view->pixels + y * row_bytes, NULL);
    /* Reading the last row has verified the pixels' last checksum, so the rest may be missing. */
    out->orientation = find_orientation(in->bytes, in->size_bytes);
    return OK;
}

static status read_guarded(decoded_image *out, png_structp png, png_infop info, cursor *file,
                           const codec_input *in)
{
    if (setjmp(png_jmpbuf(png)))
        return fail(ERR_INPUT, "%s: damaged PNG (%s); replace it", in->path,
                    (const char *)png_get_error_ptr(png));
    png_set_read_fn(png, file, on_read);
    return read_rows(out, png, info, in);
}

status codec_png_decode(decoded_image *out, const codec_input *in)
{
    cursor file = {in->bytes, in->size_bytes};
    char reason[REASON_BYTES] = "";
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, reason, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    status st = info ? read_guarded(out, png, info, &file, in) : fail_memory();
    png_destroy_read_struct(&png, &info, NULL);
    return st;
}

static void write_rows(png_structp png, png_infop info, const image *picture)
{
    image_shape shape = picture->shape;
    png_set_IHDR(png, info, shape.width, shape.height, 8,
                 shape.channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    /* Photographs have few long repeats for deflate to search for. */
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    png_set_compression_strategy(png, Z_RLE);
    png_write_info(png, info);
    for (int y = 0; y < shape.height; y++)
        png_write_row(png, picture->pixels + (size_t)y * shape.width * shape.channels);
    png_write_end(png, NULL);
}

static status write_guarded(png_structp png, png_infop info, FILE *file, const char *path,
                            const image *picture)
{
    if (setjmp(png_jmpbuf(png)))
        return fail(ERR_RUNTIME, "%s: cannot write: %s", path,
                    (const char *)png_get_error_ptr(png));
    png_init_io(png, file);
    write_rows(png, info, picture);
    return OK;
}

status codec_png_encode(FILE *file, const char *path, const image *picture)
{
    char reason[REASON_BYTES] = "";
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, reason, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    status st = info ? write_guarded(png, info, file, path, picture) : fail_memory();
    png_destroy_write_struct(&png, &info);
    return st;
}

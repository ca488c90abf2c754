#include "data/images/codecs/codec.h"

#include "base/util.h"
#include "data/images/orientation.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

/* libjpeg reads up to FEW_BYTES ahead. No headers are as short as HOLE_BYTES. */
enum { FEW_BYTES = 8, HOLE_BYTES = 24, MAX_SCANS = 500 };

typedef struct {
    struct jpeg_error_mgr manager; /* first, so that libjpeg's pointer to it is one to the trap */
    jmp_buf escape;
    bool in_pixels; /* past the headers */
    char reason[JMSG_LENGTH_MAX];
} error_trap;

static void on_error(j_common_ptr jpeg)
{
    error_trap *trap = (error_trap *)jpeg->err;
    trap->manager.format_message(jpeg, trap->reason);
    longjmp(trap->escape, 1);
}

static bool is_run(const JOCTET *end, size_t count)
{
    return memcmp(end - count, end - count + 1, count - 1) == 0;
}

/* Bytes left over after the pixels mean that decoding lost its place, unless they are the padding
 * that some cameras and encoders write. A run of one value that starts well inside the pixels is a
 * hole, not padding. The source stands just after the bytes, and the headers come before them. */
static bool is_padding(j_common_ptr jpeg)
{
    size_t count = (size_t)jpeg->err->msg_parm.i[0];
    const JOCTET *end = ((j_decompress_ptr)jpeg)->src->next_input_byte;
    return count <= FEW_BYTES || (is_run(end, count) && !is_run(end, count + HOLE_BYTES));
}

/* A negative level is a warning. After most, libjpeg would go on with made-up pixels. */
static void on_message(j_common_ptr jpeg, int level)
{
    const error_trap *trap = (const error_trap *)jpeg->err;
    int code = trap->manager.msg_code;
    bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && (!trap->in_pixels || is_padding(jpeg)));
    if (level < 0 && !harmless)
        on_error(jpeg);
}

static struct jpeg_error_mgr *trap_install(error_trap *trap)
{
    jpeg_std_error(&trap->manager);
    trap->manager.error_exit = on_error;
    trap->manager.emit_message = on_message;
    return &trap->manager;
}

/* CMYK files follow Adobe, and store 255 for no ink. */
static void cmyk_to_rgb(image *view)
{
    size_t count = (size_t)view->shape.height * view->shape.width;
    for (size_t i = 0; i < count; i++) {
        int black = view->pixels[4 * i + 3];
        for (size_t c = 0; c < 3; c++)
            view->pixels[3 * i + c] = (uint8_t)((view->pixels[4 * i + c] * black + 127) / 255);
    }
    view->shape.channels = 3;
}

/* Each scan of a progressive file passes over the whole picture, however few bytes it has. */
static void limit_scans(j_common_ptr jpeg)
{
    error_trap *trap = (error_trap *)jpeg->err;
    if (((j_decompress_ptr)jpeg)->input_scan_number <= MAX_SCANS)
        return;
    snprintf(trap->reason, sizeof trap->reason, "over the limit of %d scans", MAX_SCANS);
    longjmp(trap->escape, 1);
}

static int find_orientation(j_decompress_ptr jpeg)
{
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length >= 5 && memcmp(marker->data, "Exif\0", 5) == 0)
            return orientation_parse(marker->data, marker->data_length);
    return 1;
}

/* Only halvings have vector code in libjpeg-turbo; other eighths are slower than no shrinking. */
unsigned codec_jpeg_divisor(const decoded_image *header, const image_request *request)
{
    if (!request->least_width && !request->least_height && !request->least_side)
        return 1;
    bool transposed = request->upright && orientation_turn(header->orientation).transposed;
    int64_t width = transposed ? header->full_height : header->full_width;
    int64_t height = transposed ? header->full_width : header->full_height;
    unsigned divisor = 8;
    while (divisor > 1 && (width / divisor < max_i64(request->least_width, request->least_side) ||
                           height / divisor < max_i64(request->least_height, request->least_side)))
        divisor /= 2;
    return divisor;
}

/* libjpeg has no warning for a file that was cut between two scans and closed again. It takes a
 * channel's table at that channel's first scan, and counts the bits that each coefficient lacks. */
static bool has_all_scans(j_decompress_ptr jpeg)
{
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table)
            return false;
        for (int k = 0; jpeg->progressive_mode && k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return false;
    }
    return true;
}

/* A file of several scans is decoded whole before its first row comes out. */
static bool can_decode_part(const decoded_image *out, j_decompress_ptr jpeg, const codec_input *in)
{
    return in->chooser && jpeg->output_components == in->request->channels &&
           (out->orientation == 1 || !in->request->upright) && !jpeg_has_multiple_scans(jpeg) &&
           !jpeg->arith_code && jpeg->max_h_samp_factor <= 2 && jpeg->max_v_samp_factor <= 2;
}

/* `left` is the first column that libjpeg gives. */
static void read_until(const image *view, j_decompress_ptr jpeg, JDIMENSION left, JDIMENSION end)
{
    enum { ROWS = 16 };
    while (jpeg->output_scanline < end) {
        JSAMPROW rows[ROWS];
        size_t y = jpeg->output_scanline, count = (size_t)min_i64(ROWS, (int64_t)(end - y));
        for (size_t i = 0; i < count; i++)
            rows[i] = view->pixels + ((y + i) * view->shape.width + left) * view->shape.channels;
        jpeg_read_scanlines(jpeg, rows, (JDIMENSION)count);
    }
}

static void skip_until(j_decompress_ptr jpeg, JDIMENSION row)
{
    if (jpeg->output_scanline < row)
        jpeg_skip_scanlines(jpeg, row - jpeg->output_scanline);
}

/* Colour is interpolated between neighbours, so a margin keeps libjpeg's own edges off the part.
 * Skipped rows still have their codes read, and so are checked, unless the skip reaches the end:
 * hence the last row is always decoded. */
static void read_part(const image *view, j_decompress_ptr jpeg, image_part part)
{
    enum { MARGIN = 4 };
    JDIMENSION left = (JDIMENSION)max_i64(0, part.left - MARGIN);
    JDIMENSION width =
        (JDIMENSION)min_i64(view->shape.width, part.left + part.width + MARGIN) - left;
    jpeg_crop_scanline(jpeg, &left, &width);
    skip_until(jpeg, part.top);
    read_until(view, jpeg, left, part.top + part.height);
    skip_until(jpeg, jpeg->output_height - 1);
    read_until(view, jpeg, left, jpeg->output_height);
}

/* libjpeg holds every coefficient of a file that has several scans. */
static void describe(image_header *out, j_decompress_ptr jpeg)
{
    out->channels = jpeg->num_components;
    out->shrinks = true;
    for (int c = 0; jpeg_has_multiple_scans(jpeg) && c < jpeg->num_components; c++)
        out->library_bytes += (int64_t)sizeof(JBLOCK) * jpeg->comp_info[c].width_in_blocks *
                              jpeg->comp_info[c].height_in_blocks;
}

static status read_rows(decoded_image *out, j_decompress_ptr jpeg, error_trap *trap,
                        const codec_input *in)
{
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    trap->in_pixels = true;
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return fail(ERR_INPUT, "%s: a JPEG of %d channels; save it as grey or RGB", in->path,
                    jpeg->num_components);
    TRY(codec_accept_size(out, in, jpeg->image_width, jpeg->image_height));
    out->orientation = find_orientation(jpeg);
    if (in->header) {
        describe(in->header, jpeg);
        return OK;
    }
    jpeg->scale_num = 1;
    jpeg->scale_denom = codec_jpeg_divisor(out, in->request);
    if (jpeg->out_color_space == JCS_GRAYSCALE && in->request->channels == 3)
        jpeg->out_color_space = JCS_RGB;
    jpeg_start_decompress(jpeg);
    if (!has_all_scans(jpeg))
        return fail(ERR_INPUT, "%s: damaged JPEG (it ends before its last scan); replace it",
                    in->path);
    TRY(codec_allocate(
        out, in,
        (image_shape){jpeg->output_components, (int)jpeg->output_height, (int)jpeg->output_width}));
    if (can_decode_part(out, jpeg, in))
        read_part(&out->picture, jpeg, in->chooser->choose(out, in->chooser->context));
    else
        read_until(&out->picture, jpeg, 0, jpeg->output_height);
    jpeg_finish_decompress(jpeg);
    if (out->picture.shape.channels == 4)
        cmyk_to_rgb(&out->picture);
    return OK;
}

static status read_guarded(decoded_image *out, j_decompress_ptr jpeg, error_trap *trap,
                           struct jpeg_progress_mgr *progress, const codec_input *in)
{
    if (setjmp(trap->escape)) {
        if (trap->manager.msg_code == JERR_OUT_OF_MEMORY)
            return fail_memory();
        return fail(ERR_INPUT, "%s: damaged or unsupported JPEG (%s); replace it", in->path,
                    trap->reason);
    }
    jpeg_create_decompress(jpeg);
    jpeg->progress = progress;
    jpeg_mem_src(jpeg, in->bytes, in->size_bytes);
    return read_rows(out, jpeg, trap, in);
}

status codec_jpeg_decode(decoded_image *out, const codec_input *in)
{
    error_trap trap = {0};
    struct jpeg_progress_mgr progress = {.progress_monitor = limit_scans};
    struct jpeg_decompress_struct jpeg = {.err = trap_install(&trap)};
    status st = read_guarded(out, &jpeg, &trap, &progress, in);
    jpeg_destroy_decompress(&jpeg);
    return st;
}

static void write_rows(j_compress_ptr jpeg, const image *picture, int quality)
{
    image_shape shape = picture->shape;
    jpeg->image_width = shape.width;
    jpeg->image_height = shape.height;
    jpeg->input_components = shape.channels;
    jpeg->in_color_space = shape.channels == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    for (int y = 0; y < shape.height; y++) {
        JSAMPROW row = picture->pixels + (size_t)y * shape.width * shape.channels;
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
}

static status write_guarded(j_compress_ptr jpeg, error_trap *trap, FILE *file, const char *path,
                            const image *picture, int quality)
{
    if (setjmp(trap->escape))
        return fail(ERR_RUNTIME, "%s: cannot write: %s", path, trap->reason);
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, file);
    write_rows(jpeg, picture, quality);
    return OK;
}

status codec_jpeg_encode(FILE *file, const char *path, const image *picture, int quality)
{
    error_trap trap = {0};
    struct jpeg_compress_struct jpeg = {.err = trap_install(&trap)};
    status st = write_guarded(&jpeg, &trap, file, path, picture, quality);
    jpeg_destroy_compress(&jpeg);
    return st;
}

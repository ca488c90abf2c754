#include "tests/data/fixtures.h"

#include "base/file.h"
#include "base/util.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GOLDEN(name) SOURCE_DIR "/tests/data/golden/" name

static void assert_matches(const image *actual, const char *golden, int tolerance)
{
    image expected;
    assert_ok(image_read(&expected, golden, actual->shape.channels));
    assert_memory_equal(&actual->shape, &expected.shape, sizeof expected.shape);
    assert_pixels_near(actual->pixels, expected.pixels, image_bytes(expected.shape), tolerance);
    image_release(&expected);
}

enum { KIND_WIDTH = 11, KIND_HEIGHT = 9 };

static int stored_value(int x, int y, int channel, int depth)
{
    return (x * 9973 + y * 7919 + channel * 21001) % (1 << depth);
}

static png_color palette_entry(int index)
{
    return (png_color){(png_byte)(index * 3), (png_byte)(255 - index), (png_byte)(index * 101)};
}

/* Has a gamma chunk, and transparency wherever the kind allows it. */
static void write_png_kind(const char *path, int type, int depth, int interlace)
{
    FILE *file = fopen(path, "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    require(file && info);
    png_init_io(png, file);
    png_set_IHDR(png, info, KIND_WIDTH, KIND_HEIGHT, depth, type, interlace, 0, 0);
    png_set_gAMA(png, info, 0.3);
    if (type == PNG_COLOR_TYPE_PALETTE) {
        png_color palette[256];
        for (int i = 0; i < 256; i++)
            palette[i] = palette_entry(i);
        png_set_PLTE(png, info, palette, 1 << depth);
    }
    if (!(type & PNG_COLOR_MASK_ALPHA))
        png_set_tRNS(png, info, (png_byte[]){0}, 1, &(png_color_16){0});
    png_write_info(png, info);
    int channels = png_get_channels(png, info);
    png_set_packing(png);
    png_byte bytes[KIND_HEIGHT][KIND_WIDTH * 8];
    png_bytep rows[KIND_HEIGHT];
    for (int y = 0; y < KIND_HEIGHT; y++) {
        png_bytep out = rows[y] = bytes[y];
        for (int i = 0; i < KIND_WIDTH * channels; i++) {
            int value = stored_value(i / channels, y, i % channels, depth);
            if (depth == 16)
                *out++ = (png_byte)(value >> 8);
            *out++ = (png_byte)value;
        }
    }
    png_write_image(png, rows);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    require(fclose(file) == 0);
}

static int expected_value(int x, int y, int channel, int type, int depth)
{
    if (type == PNG_COLOR_TYPE_PALETTE) {
        png_color entry = palette_entry(stored_value(x, y, 0, depth));
        return (int[]){entry.red, entry.green, entry.blue}[channel];
    }
    int top = (1 << depth) - 1;
    return (stored_value(x, y, type & PNG_COLOR_MASK_COLOR ? channel : 0, depth) * 255 + top / 2) /
           top;
}

static void every_kind_of_png_gives_its_stored_colours(void **state)
{
    (void)state;
    static const struct {
        int type, least_depth, most_depth;
    } kinds[] = {{PNG_COLOR_TYPE_GRAY, 1, 16},
                 {PNG_COLOR_TYPE_PALETTE, 1, 8},
                 {PNG_COLOR_TYPE_RGB, 8, 16},
                 {PNG_COLOR_TYPE_GRAY_ALPHA, 8, 16},
                 {PNG_COLOR_TYPE_RGB_ALPHA, 8, 16}};
    for (size_t k = 0; k < 2 * COUNT_OF(kinds); k++) {
        for (int depth = kinds[k / 2].least_depth; depth <= kinds[k / 2].most_depth; depth *= 2) {
            write_png_kind("misnamed.jpg", kinds[k / 2].type, depth, (int)(k % 2));
            image picture;
            assert_ok(image_read(&picture, "misnamed.jpg", 3));
            for (int i = 0; i < KIND_WIDTH * KIND_HEIGHT * 3; i++)
                assert_int_equal(picture.pixels[i],
                                 expected_value(i / 3 % KIND_WIDTH, i / 3 / KIND_WIDTH, i % 3,
                                                kinds[k / 2].type, depth));
            image_release(&picture);
        }
    }
}

/* Both round a conversion once, which allows 1; builds of libjpeg upsample colour within 2. */
static void decoding_matches_pillow(void **state)
{
    (void)state;
    static const struct {
        const char *file, *golden;
        int channels, tolerance;
    } cases[] = {{GOLDEN("progressive.jpg"), GOLDEN("progressive.png"), 3, 2},
                 {GOLDEN("grey.jpg"), GOLDEN("grey.png"), 3, 0},
                 {GOLDEN("cmyk.jpg"), GOLDEN("cmyk.png"), 3, 1},
                 {GOLDEN("source.png"), GOLDEN("luma.png"), 1, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        image picture;
        assert_ok(image_read(&picture, cases[i].file, cases[i].channels));
        assert_matches(&picture, cases[i].golden, cases[i].tolerance);
        image_release(&picture);
    }
}

static void written_pngs_read_back(void **state)
{
    (void)state;
    for (int channels = 1; channels <= 3; channels += 2) {
        image picture = noise_image((image_shape){channels, 5, 7}, 1);
        assert_ok(image_write_png("a.png", &picture));
        assert_matches(&picture, "a.png", 0);
        assert_error(image_write_png("absent/a.png", &picture), ERR_RUNTIME, "absent/a.png");
        image_release(&picture);
    }
}

/* Only a PNG's closing chunk may be missing. */
static void a_cut_file_is_refused_in_silence(void **state)
{
    (void)state;
    static const char *const files[] = {GOLDEN("source.png"), GOLDEN("grey.jpg"),
                                        GOLDEN("progressive.jpg")};
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO), wrong = 0;
    require(log && saved >= 0 && dup2(fileno(log), STDERR_FILENO) >= 0);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *bytes;
        size_t size;
        assert_ok(file_read(&bytes, &size, files[i], 1 << 20));
        write_bytes("cut", bytes, size);
        size -= memcmp(bytes + size - 8, "IEND", 4) == 0 ? 12 : 0;
        free(bytes);
        while (size-- > 0) {
            require(truncate("cut", (off_t)size) == 0);
            image picture;
            wrong += image_read(&picture, "cut", 3) != ERR_INPUT || picture.pixels ||
                     !strstr(status_message(), "cut: ");
        }
    }
    require(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    assert_int_equal(wrong, 0);
    assert_int_equal(lseek(fileno(log), 0, SEEK_END), 0);
    fclose(log);
}

/* Copies a file to "changed", with two bytes replaced at `offset` after the first `marker`. */
static void write_changed(const char *path, const char *marker, size_t offset, int a, int b)
{
    char *bytes;
    size_t size;
    assert_ok(file_read(&bytes, &size, path, 1 << 20));
    char *at = memmem(bytes, size, marker, strlen(marker));
    require(at);
    at[offset] = (char)a;
    at[offset + 1] = (char)b;
    write_bytes("changed", bytes, size);
    free(bytes);
}

static void damage_and_limits_are_reported(void **state)
{
    (void)state;
    image picture;
    write_changed(GOLDEN("source.png"), "IDAT", 40, 1, 2);
    assert_error(image_read(&picture, "changed", 3), ERR_INPUT, "changed: damaged PNG");
    write_changed(GOLDEN("grey.jpg"), "\xff\xda", 60, 0xff, 0xd9);
    assert_error(image_read(&picture, "changed", 3), ERR_INPUT, "changed: damaged");
    write_changed(GOLDEN("grey.jpg"), "\xff\xc0", 7, 0x80, 0x01);
    assert_error(image_read(&picture, "changed", 3), ERR_INPUT, "32769x23 pixels is over");
    write_changed("changed", "\xff\xc0", 7, 0x40, 0x00);
    write_changed("changed", "\xff\xc0", 5, 0x40, 0x00);
    assert_error(image_read(&picture, "changed", 3), ERR_INPUT, "16384x16384 pixels is over");
    require(truncate("changed", IMAGE_MAX_FILE_BYTES + 1) == 0);
    assert_error(image_read(&picture, "changed", 3), ERR_INPUT, "larger than 512 MiB");
    write_text("page.png", "<html>");
    assert_error(image_read(&picture, "page.png", 3), ERR_INPUT, "page.png: is HTML");
    assert_error(image_read(&picture, ".", 3), ERR_INPUT, "not a plain file");
    assert_error(image_read(&picture, "absent", 3), ERR_INPUT, "absent: cannot open");
}

/* Pillow rounds between its two passes and we do not, which allows 1. */
static void resizing_matches_pillow(void **state)
{
    (void)state;
    static const struct {
        const char *golden;
        image_shape shape;
    } cases[] = {{GOLDEN("resized-11x7.png"), {3, 7, 11}},
                 {GOLDEN("resized-50x31.png"), {3, 31, 50}},
                 {GOLDEN("resized-9x40.png"), {3, 40, 9}},
                 {GOLDEN("resized-11x7.png"), {1, 7, 11}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        image out = noise_image(cases[i].shape, 0);
        image_placement placement;
        fit_rule rule = {.shape = out.shape};
        assert_ok(image_prepare(out.pixels, &placement, GOLDEN("source.png"), &rule, false));
        assert_matches(&out, cases[i].golden, 1);
        assert_float_equal(placement.scale_x, out.shape.width / 37.0, 1e-6);
        assert_float_equal(placement.scale_y, out.shape.height / 23.0, 1e-6);
        image_release(&out);
    }
}

static void assert_pasted(image_shape shape, const char *golden, int tolerance)
{
    image part, out = noise_image(shape, 0);
    image_placement placement;
    fit_rule rule = {.shape = shape, .detection = true};
    assert_ok(image_read(&part, golden, 3));
    assert_ok(image_prepare(out.pixels, &placement, GOLDEN("source.png"), &rule, false));
    require(placement.width == 37 && placement.height == 23);
    assert_float_equal(placement.scale_x, part.shape.width / 37.0, 1e-6);
    assert_float_equal(placement.scale_y, part.shape.height / 23.0, 1e-6);
    for (size_t y = 0; y < (size_t)shape.height; y++) {
        for (size_t x = 0; x < (size_t)shape.width; x++) {
            const uint8_t *pixel = out.pixels + 3 * (y * shape.width + x);
            if (y < (size_t)part.shape.height && x < (size_t)part.shape.width)
                assert_pixels_near(pixel, part.pixels + 3 * (y * part.shape.width + x), 3,
                                   tolerance);
            else
                require(!pixel[0] && !pixel[1] && !pixel[2]);
        }
    }
    image_release(&part);
    image_release(&out);
}

static void frames_are_pasted_on_black_and_shrunk_only_to_fit(void **state)
{
    (void)state;
    assert_pasted((image_shape){3, 32, 48}, GOLDEN("source.png"), 0);
    assert_pasted((image_shape){3, 16, 11}, GOLDEN("resized-11x7.png"), 1);
    assert_pasted((image_shape){3, 7, 64}, GOLDEN("resized-11x7.png"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_kind_of_png_gives_its_stored_colours),
        cmocka_unit_test(decoding_matches_pillow),
        scratch_test(written_pngs_read_back),
        scratch_test(a_cut_file_is_refused_in_silence),
        scratch_test(damage_and_limits_are_reported),
        cmocka_unit_test(resizing_matches_pillow),
        cmocka_unit_test(frames_are_pasted_on_black_and_shrunk_only_to_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

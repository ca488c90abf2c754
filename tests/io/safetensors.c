#include "tests/support/testing.h"

#include "base/file.h"
#include "base/util.h"
#include "engine/io/safetensors.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GOLDEN SOURCE_DIR "/tests/io/"
#define TENSOR(name, dtype, shape, offsets)                                                        \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"
#define ONE(dtype, shape, offsets) "{" TENSOR("t", dtype, shape, offsets) "}"

static const float ramp[] = {-0.5F, -0.25F, 0, 0.25F, 0.5F, 0.75F};

/* Without `data`, the tensors' bytes are zeros. */
static void write_raw(const char *header, const void *data, size_t data_bytes)
{
    uint64_t length = strlen(header);
    char *bytes = calloc(8 + length + data_bytes, 1);
    require(bytes);
    char *end = mempcpy(mempcpy(bytes, &length, 8), header, length);
    if (data)
        memcpy(end, data, data_bytes);
    write_bytes("w", bytes, 8 + length + data_bytes);
    free(bytes);
}

static status try_open(const char *path)
{
    safetensors *file;
    status st = safetensors_open(&file, path);
    require((st == OK) == (file != NULL));
    safetensors_close(file);
    return st;
}

static void assert_values(const safetensors *file, const char *name, const float *expected,
                          size_t count)
{
    float *values = malloc(count * sizeof *values);
    require(values);
    assert_ok(safetensors_read(values, file, safetensors_find(file, name), 0, (int64_t)count));
    assert_memory_equal(values, expected, count * sizeof *values);
    size_t skipped = count / 3;
    memset(values + skipped, 0, (count - skipped) * sizeof *values);
    assert_ok(safetensors_read(values + skipped, file, safetensors_find(file, name),
                               (int64_t)skipped, (int64_t)(count - skipped)));
    assert_memory_equal(values, expected, count * sizeof *values);
    free(values);
}

static void reads_what_the_python_package_wrote(void **state)
{
    (void)state;
    safetensors *file;
    assert_ok(safetensors_open(&file, GOLDEN "mixed.safetensors"));
    assert_int_equal(safetensors_count(file), 7);
    assert_string_equal(safetensors_metadata(file, "format"), "pt");
    assert_null(safetensors_metadata(file, "absent"));
    assert_int_equal(safetensors_find(file, "absent"), -1);
    const stored_tensor *t = safetensors_at(file, safetensors_find(file, "conv/1.weight"));
    require(t->rank == 3 && t->dims[0] == 1 && t->dims[1] == 2 && t->dims[2] == 3);
    assert_values(file, "conv/1.weight", ramp, 6);
    assert_values(file, "half", (float[]){1, -2.5F, 65504, 0x1p-24F, 0x1p-14F, -INFINITY}, 6);
    assert_values(file, "brain", (float[]){1, -3.140625F, 0x1p100F}, 3);
    assert_values(file, "double", (float[]){0.1F, -1e30F}, 2);
    assert_ok(safetensors_read(NULL, file, safetensors_find(file, "empty"), 0, 0));
    float value;
    assert_error(
        safetensors_read(&value, file, safetensors_find(file, "bn.num_batches_tracked"), 0, 1),
        ERR_INPUT, "is I64");
    safetensors_close(file);
}

static status write_whole(const char *path, const stored_tensor *tensors,
                          const float *const *values, int count, const char *const *metadata)
{
    file_draft draft;
    TRY(draft_begin(&draft, path));
    byte_sink to = draft_sink(&draft);
    status st = safetensors_write_header(to, path, tensors, count, metadata);
    for (int i = 0; st == OK && i < count; i++) {
        size_t size_bytes = sizeof(float);
        for (int axis = 0; axis < tensors[i].rank; axis++)
            size_bytes *= (size_t)tensors[i].dims[axis];
        st = size_bytes ? to.write(to.context, values[i], size_bytes) : OK;
    }
    return draft_end(&draft, st);
}

static void writes_the_python_packages_bytes(void **state)
{
    (void)state;
    const stored_tensor tensors[] = {
        {"a.bias", 0, {0}}, {"a.empty", 1, {0}}, {"a.weight", 2, {2, 3}}};
    const float *values[] = {(float[]){2.5F}, NULL, ramp};
    const char *metadata[] = {"note", "a \"quoted\" \xc3\xa9", NULL};
    assert_ok(write_whole("w", tensors, values, 3, metadata));
    char *ours, *theirs;
    size_t our_bytes, their_bytes;
    assert_ok(file_read(&ours, &our_bytes, "w", 4096));
    assert_ok(file_read(&theirs, &their_bytes, GOLDEN "plain.safetensors", 4096));
    assert_int_equal(our_bytes, their_bytes);
    assert_memory_equal(ours, theirs, our_bytes);
    free(ours);
    free(theirs);
}

static void a_refused_write_keeps_the_old_file(void **state)
{
    (void)state;
    const float *values[] = {ramp, ramp};
    assert_ok(write_whole("w", NULL, NULL, 0, NULL));
    assert_error(write_whole("w", (stored_tensor[]){{"a", 0, {0}}, {"a", 0, {0}}}, values, 2, NULL),
                 ERR_INPUT, "is taken");
    assert_error(write_whole("w", &(stored_tensor){"__metadata__", 0, {0}}, values, 1, NULL),
                 ERR_INPUT, "is taken");
    assert_error(write_whole("w", &(stored_tensor){"\xff", 0, {0}}, values, 1, NULL), ERR_INPUT,
                 "UTF-8");
    assert_error(write_whole("w", &(stored_tensor){"a", 1, {-1}}, values, 1, NULL), ERR_INPUT,
                 "shape");
    assert_error(write_whole("w", NULL, NULL, 0, (const char *[]){"k", "\xff", NULL}), ERR_INPUT,
                 "UTF-8");
    assert_error(write_whole("absent/w", NULL, NULL, 0, NULL), ERR_RUNTIME, "cannot write");
    safetensors *file;
    assert_ok(safetensors_open(&file, "w"));
    assert_int_equal(safetensors_count(file), 0);
    assert_null(safetensors_metadata(file, "k"));
    safetensors_close(file);
}

static void converts_long_tensors_and_refuses_overflow(void **state)
{
    (void)state;
    enum { COUNT = 10001 };
    static double doubles[COUNT];
    static float floats[COUNT];
    static uint16_t halves[COUNT];
    for (int i = 0; i < COUNT; i++) {
        doubles[i] = floats[i] = 1024 + (float)(i % 1000);
        halves[i] = (uint16_t)(0x6400 + i % 1000); /* from 1024 on, halves are one apart */
    }
    safetensors *file;
    write_raw(ONE("F16", "10001", "0,20002"), halves, sizeof halves);
    assert_ok(safetensors_open(&file, "w"));
    assert_values(file, "t", floats, COUNT);
    safetensors_close(file);

    write_raw(ONE("F64", "10001", "0,80008"), doubles, sizeof doubles);
    assert_ok(safetensors_open(&file, "w"));
    assert_values(file, "t", floats, COUNT);
    require(truncate("w", 1000) == 0);
    assert_error(safetensors_read(floats, file, 0, 0, COUNT), ERR_INPUT, "cut short while open");
    safetensors_close(file);

    write_raw(ONE("F64", "", "0,8"), &(double){1e300}, 8);
    assert_ok(safetensors_open(&file, "w"));
    assert_error(safetensors_read(floats, file, 0, 0, 1), ERR_INPUT, "does not fit a float");
    safetensors_close(file);
}

static void damaged_headers_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *header;
        size_t data_bytes;
        const char *message;
    } cases[] = {
        {"{\"t\":", 0, "not valid JSON"},
        {"{" TENSOR("t", "F32", "", "0,4") "," TENSOR("t", "F32", "", "0,4") "}", 4, "duplicate"},
        {"{\"t\":3}", 0, "lacks a dtype"},
        {ONE("F32", "1", "0,4,8"), 8, "lacks a dtype"},
        {ONE("F32", "-1", "0,4"), 4, "impossible shape"},
        {ONE("F32", "1.5", "0,4"), 4, "impossible shape"},
        {ONE("F32", "4294967296,4294967296", "0,0"), 0, "impossible shape"},
        {ONE("F32", "1,1,1,1,1,1,1,1,1", "0,4"), 4, "over the limit of 8"},
        {ONE("F32", "1", "-4,0"), 4, "impossible offsets"},
        {ONE("F32", "1", "4,0"), 4, "impossible offsets"},
        {ONE("F32", "2", "0,4"), 4, "does not match its shape"},
        {ONE("I64", "1", "0,4"), 4, "does not match its shape"},
        {ONE("F32", "2", "0,8"), 7, "cut short in tensor \"t\""},
        {ONE("F32", "1", "4,8"), 8, "follows a gap"},
        {ONE("F32", "1", "0,4"), 6, "2 bytes follow"},
        {"{" TENSOR("a", "F32", "2", "0,8") "," TENSOR("b", "F32", "1", "4,8") "}", 8, "overlaps"},
        {"{\"__metadata__\":{\"k\":1}}", 0, "metadata"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_raw(cases[i].header, NULL, cases[i].data_bytes);
        assert_error(try_open("w"), ERR_INPUT, cases[i].message);
    }
    write_bytes("w", "\0\0\0\0\1\0\0\0{}", 10);
    assert_error(try_open("w"), ERR_INPUT, "limit of 100 MB");
}

static void unusual_valid_files_open(void **state)
{
    (void)state;
    write_raw("{\"__metadata__\":null," TENSOR("b", "F4", "4", "3,5") "," TENSOR("a", "NEW", "9",
                                                                                 "0,3") "}",
              NULL, 5);
    assert_ok(try_open("w"));
    char header[0x280 + 1]; /* this length begins with the bytes of a pickle */
    snprintf(header, sizeof header, "%-*s", 0x280, "{}");
    write_raw(header, NULL, 0);
    assert_ok(try_open("w"));
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    char *bytes;
    size_t size_bytes;
    assert_ok(file_read(&bytes, &size_bytes, GOLDEN "mixed.safetensors", 4096));
    write_bytes("w", bytes, size_bytes);
    while (size_bytes-- > 0) {
        require(truncate("w", (off_t)size_bytes) == 0);
        assert_error(try_open("w"), ERR_INPUT, size_bytes > 8 ? "w: is cut short" : "w: is ");
    }
    free(bytes);
}

static void other_formats_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"PK\x03\x04 archive/data.pkl", "torch.save"},
        {"\x80\x02\x8a\x0alegacy pickle", "torch.save"},
        {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
        {"\x0a\x09GoogleNet\xa2\x06", "is a caffemodel"},
        {"\n<!DOCTYPE html>", "web page"},
        {"some other text", "w: is not a safetensors file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_text("w", cases[i][0]);
        assert_error(try_open("w"), ERR_INPUT, cases[i][1]);
    }
    assert_error(try_open("."), ERR_INPUT, "is a folder");
    assert_error(try_open("absent"), ERR_INPUT, "absent: cannot open");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(reads_what_the_python_package_wrote),
        scratch_test(writes_the_python_packages_bytes),
        scratch_test(a_refused_write_keeps_the_old_file),
        scratch_test(converts_long_tensors_and_refuses_overflow),
        scratch_test(damaged_headers_are_refused),
        scratch_test(unusual_valid_files_open),
        scratch_test(every_truncation_is_refused),
        scratch_test(other_formats_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

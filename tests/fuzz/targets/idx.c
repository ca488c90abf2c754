/* Two parts: an IDX file of images and one of labels, either plain or gzip. With `pack` they are
 * compressed here too, and a third part is XORed over the packed images.
 *
 * With `cifar10` or `cifar100`, three parts: the label bytes of a training batch and of a test
 * batch, and the file of names. `raw` takes the batches as they are instead. */
#include "base/file.h"
#include "data/formats/format.h"
#include "tests/fuzz/targets/sets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define IMAGES "plain/images-idx3"
#define LABELS "plain/labels-idx1"
#define PACKED_IMAGES "packed/images-idx3.gz"
#define PACKED_LABELS "packed/labels-idx1.gz"

enum { CIFAR_PIXEL_BYTES = 3072, CIFAR_MAX_RECORDS = 8 };

void target_prepare(void)
{
    expect(folder_create("packed") == OK);
}

static bool is_gzip(span file)
{
    return file.size >= 2 && memcmp(file.data, "\x1f\x8b", 2) == 0;
}

static size_t side(span file, size_t axis)
{
    const unsigned char *word = (const unsigned char *)file.data + 4 + 4 * axis;
    return (size_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
}

/* A second reading of a plain pair that was accepted. */
static void expect_own_bytes(span images, span labels)
{
    dataset *set, *none;
    expect(dataset_open(&set, &none, &(dataset_options){FORMAT_IDX, .train = IMAGES}) == OK);
    const dataset_info *info = dataset_describe(set);
    size_t rank = (size_t)images.data[3], count = side(images, 0);
    size_t sample_bytes = side(images, 1) * side(images, 2) * (rank == 4 ? side(images, 3) : 1);
    expect((size_t)info->count == count && (size_t)info->shape.height == side(images, 1) &&
           (size_t)info->shape.width == side(images, 2));
    expect(images.size == 4 + 4 * rank + count * sample_bytes && labels.size == 8 + count);
    for (size_t i = 0; i < count; i++) {
        image view;
        expect(dataset_read(&view, NULL, set, (int64_t)i) == OK);
        expect(image_bytes(view.shape) == sample_bytes);
        expect(!memcmp(view.pixels, images.data + 4 + 4 * rank + i * sample_bytes, sample_bytes));
        expect(dataset_label(set, (int64_t)i) == (unsigned char)labels.data[8 + i]);
    }
    dataset_destroy(set);
}

static void put_packed(const char *path, span contents)
{
    gzFile file = gzopen(path, "wb");
    expect(file && gzfwrite(contents.data, 1, contents.size, file) == contents.size);
    expect(gzclose(file) == Z_OK);
}

/* The mask lies over the file's end, and `cut` bytes then go from there. */
static void damage(const char *path, span mask, size_t cut)
{
    char *data;
    size_t size_bytes;
    expect(file_read(&data, &size_bytes, path, SIZE_MAX / 2) == OK);
    for (size_t i = 1; i <= mask.size && i <= size_bytes; i++)
        data[size_bytes - i] ^= mask.data[mask.size - i];
    put_file(path, (span){data, size_bytes - cut});
    free(data);
}

static bool run_idx(span choices, span parts)
{
    span images = take_part(&parts), labels = take_part(&parts), mask = take_part(&parts);
    put_file(IMAGES, images);
    put_file(LABELS, labels);
    dataset_options options = set_options((dataset_options){FORMAT_IDX, .train = IMAGES}, choices);
    options.val = options.val_only && !options.val_fraction ? IMAGES : NULL;
    if (chosen(choices, "colour"))
        options.shape = (image_shape){3, 2, 2};
    uint64_t digest = set_digest_checked(&options);
    if (is_gzip(images) || is_gzip(labels))
        return digest != 0;
    if (digest)
        expect_own_bytes(images, labels);
    if (!chosen(choices, "pack"))
        return digest != 0;

    put_packed(PACKED_IMAGES, images);
    put_packed(PACKED_LABELS, labels);
    options.train = PACKED_IMAGES;
    options.val = options.val ? PACKED_IMAGES : NULL;
    expect(set_digest(&options) == digest);
    damage(PACKED_IMAGES, mask, (size_t)chosen_digit(choices, "cut="));
    uint64_t damaged = set_digest(&options);
    /* A mask over the first two bytes can make any plain file of it. */
    expect(!damaged || damaged == digest || mask.size > images.size);
    return damaged != 0;
}

static void put_batch(const char *path, span labels, size_t label_bytes, bool raw)
{
    char batch[CIFAR_MAX_RECORDS * (2 + CIFAR_PIXEL_BYTES)];
    size_t count = labels.size / label_bytes, record_bytes = label_bytes + CIFAR_PIXEL_BYTES;
    count = count < CIFAR_MAX_RECORDS ? count : CIFAR_MAX_RECORDS;
    for (size_t i = 0; i < count; i++) {
        memset(batch + i * record_bytes, (int)i, record_bytes);
        memcpy(batch + i * record_bytes, labels.data + i * label_bytes, label_bytes);
    }
    put_file(path, raw ? labels : (span){batch, count * record_bytes});
}

static bool run_cifar(span choices, span parts)
{
    bool fine = chosen(choices, "cifar100"), raw = chosen(choices, "raw");
    put_batch(fine ? "100/train.bin" : "10/data_batch_1.bin", take_part(&parts), 1 + fine, raw);
    put_batch(fine ? "100/test.bin" : "10/test_batch.bin", take_part(&parts), 1 + fine, raw);
    const char *names = fine ? "100/fine_label_names.txt" : "10/batches.meta.txt";
    if (parts.size)
        put_file(names, parts);
    else
        unlink(names);
    dataset_options options = {FORMAT_CIFAR, .train = fine ? "100" : "10"};
    options = set_options(options, choices);
    return set_digest_checked(&options) != 0;
}

bool target_run(span choices, span parts)
{
    return chosen(choices, "cifar10") ? run_cifar(choices, parts) : run_idx(choices, parts);
}

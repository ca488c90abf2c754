/* MNIST's format: an images file and a labels file of unsigned bytes, each plain or gzipped. */
#include "data/formats/format.h"

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { TYPE_UNSIGNED_BYTE = 0x08, MAX_RANK = 4, FIRST_READ_BYTES = 1 << 20 };

typedef struct {
    char *path;
    gzFile stream; /* zlib passes a plain file through */
    int rank;
    uint32_t sizes[MAX_RANK];
    uint8_t *data;
} idx_file;

typedef struct {
    idx_file images, labels;
} idx_state;

static status check_stream(const idx_file *file)
{
    int code;
    gzerror(file->stream, &code);
    if (code == Z_OK)
        return OK;
    if (code == Z_MEM_ERROR)
        return fail_memory();
    if (code == Z_ERRNO)
        return fail(ERR_INPUT, "%s: cannot read: %s", file->path, strerror(errno));
    return fail(ERR_INPUT, "%s: the gzip data %s; download or copy the file again", file->path,
                code == Z_BUF_ERROR ? "ends early" : "is damaged");
}

static status read_exactly(void *out, size_t size_bytes, const idx_file *file)
{
    if (gzfread(out, 1, size_bytes, file->stream) == size_bytes)
        return OK;
    TRY(check_stream(file));
    return fail(ERR_INPUT, "%s: the %s ends early; download or copy it again", file->path,
                gzdirect(file->stream) ? "file" : "gzip data");
}

static status read_header(idx_file *file)
{
    if (path_is_folder(file->path))
        return fail(ERR_INPUT,
                    "%s: is a folder; name the images file, such as train-images-idx3-ubyte.gz",
                    file->path);
    file->stream = gzopen(file->path, "rbe");
    if (!file->stream)
        return fail(ERR_INPUT, "%s: cannot open: %s", file->path, strerror(errno));
    uint8_t word[4];
    TRY(read_exactly(word, sizeof word, file));
    if (word[0] || word[1] || word[3] < 1 || word[3] > MAX_RANK)
        return fail(ERR_INPUT, "%s: is not an IDX file; check data.format", file->path);
    if (word[2] != TYPE_UNSIGNED_BYTE)
        return fail(ERR_INPUT, "%s: has IDX element type 0x%02x; save it as unsigned bytes (0x08)",
                    file->path, word[2]);
    file->rank = word[3];
    for (int i = 0; i < file->rank; i++) {
        TRY(read_exactly(word, sizeof word, file));
        file->sizes[i] = (uint32_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    return OK;
}

/* Memory grows with what is really there, so a damaged header cannot ask for terabytes. */
static status read_body(idx_file *file, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        size_t next = (size_t)min_i64((int64_t)size_bytes, 2 * (int64_t)done + FIRST_READ_BYTES);
        uint8_t *grown = realloc(file->data, next);
        if (!grown)
            return fail_memory();
        file->data = grown;
        TRY(read_exactly(grown + done, next - done, file));
        done = next;
    }
    /* Reading to the end also makes zlib verify the checksum. */
    if (gzgetc(file->stream) != -1)
        return fail(ERR_INPUT, "%s: is longer than its header says; correct the header's sizes",
                    file->path);
    TRY(check_stream(file));
    gzclose(file->stream);
    file->stream = NULL;
    return OK;
}

static status check_images(sample_store *store, const idx_file *images)
{
    if (images->rank < 3)
        return fail(ERR_INPUT,
                    "%s: has %d dimension%s; name the images file, which is N x H x W or "
                    "N x H x W x C",
                    images->path, images->rank, images->rank == 1 ? "" : "s");
    uint32_t count = images->sizes[0], height = images->sizes[1], width = images->sizes[2];
    uint32_t channels = images->rank == 4 ? images->sizes[3] : 1;
    if (count < 1 || count > INT32_MAX)
        return fail(ERR_INPUT, "%s: holds %s images; a set needs 1 to %s", images->path,
                    text_count(count).text, text_count(INT32_MAX).text);
    if ((channels != 1 && channels != 3) || height < 1 || width < 1 || height > IMAGE_MAX_SIDE ||
        width > IMAGE_MAX_SIDE || height * width > IMAGE_MAX_PIXELS)
        return fail(ERR_INPUT,
                    "%s: images are %" PRIu32 " x %" PRIu32 " x %" PRIu32 " (H x W x C); use 1 or "
                    "3 channels, stored last, sides of 1 to %s and at most %s pixels",
                    images->path, height, width, channels, text_count(IMAGE_MAX_SIDE).text,
                    text_count(IMAGE_MAX_PIXELS).text);
    store->count = count;
    store->shape = (image_shape){(int)channels, (int)height, (int)width};
    return OK;
}

/* In the name, "images" becomes "labels" and "idx3" or "idx4" becomes "idx1". One of the two
 * files may have been unpacked. */
static status find_labels(char **out, const char *images_path)
{
    char *path = *out = text_format("%s.gz", images_path);
    if (!path)
        return fail_memory();
    size_t length = strlen(images_path);
    char *name = path + (path_name(path) - path), *word = strstr(name, "images");
    if (!word)
        return fail(ERR_INPUT,
                    "%s: cannot tell which file has the labels; name the pair like "
                    "train-images-idx3-ubyte and train-labels-idx1-ubyte",
                    images_path);
    memcpy(word, "labels", sizeof "labels" - 1);
    char *rank = strstr(word, "idx");
    if (rank && (rank[3] == '3' || rank[3] == '4'))
        rank[3] = '1';
    bool gzipped = length > 3 && strcmp(images_path + length - 3, ".gz") == 0;
    char *suffix = path + length - (gzipped ? 3 : 0);
    path[length] = '\0';
    if (path_exists(path))
        return OK;
    *suffix = gzipped ? '\0' : '.';
    if (path_exists(path))
        return OK;
    *suffix = '\0';
    return fail(ERR_INPUT, "%s: its labels are missing; put %s or %s.gz beside it", images_path,
                name, name);
}

static status read_labels(sample_store *store, idx_file *labels, const dataset_options *options)
{
    TRY(read_header(labels));
    if (labels->rank != 1)
        return fail(ERR_INPUT, "%s: has %d dimensions; labels need one, a byte for each image",
                    labels->path, labels->rank);
    if (labels->sizes[0] != store->count)
        return fail(ERR_INPUT, "%s: has %s labels for %s images; use the matching pair of files",
                    labels->path, text_count(labels->sizes[0]).text, text_count(store->count).text);
    TRY(read_body(labels, store->count));
    int classes = options->classes, needed = 0;
    for (int64_t i = 0; i < store->count; i++)
        needed = (int)max_i64(needed, labels->data[i] + 1);
    for (int64_t i = 0; classes > 0 && i < store->count; i++)
        if (labels->data[i] >= classes)
            TRY(problems_take(options->problems, PROBLEM_LABEL,
                              fail(ERR_INPUT,
                                   "%s: sample %" PRId64 " has label %d, but there are %d classes, "
                                   "numbered from 0; set model.classes to %d or more",
                                   labels->path, i, labels->data[i], classes, needed)));
    store->classes = classes > 0 ? classes : needed;
    store->host_bytes = store->count;
    return OK;
}

static status idx_open(sample_store *store, const store_request *request)
{
    const char *path = request->path;
    idx_state *state = store->state = calloc(1, sizeof *state);
    if (!state || !(state->images.path = strdup(path)) || !(store->origin = strdup(path)))
        return fail_memory();
    TRY(read_header(&state->images));
    TRY(check_images(store, &state->images));
    TRY(find_labels(&state->labels.path, path));
    return read_labels(store, &state->labels, request->options);
}

/* There are some only if they were recorded as problems. */
static status drop_bad_labels(sample_store *store)
{
    idx_state *state = store->state;
    uint8_t *labels = state->labels.data, *pixels = state->images.data;
    size_t sample_bytes = image_bytes(store->shape);
    int64_t kept = 0;
    for (int64_t i = 0; i < store->count; i++) {
        if (labels[i] >= store->classes)
            continue;
        if (kept < i)
            memcpy(pixels + kept * sample_bytes, pixels + i * sample_bytes, sample_bytes);
        labels[kept++] = labels[i];
    }
    store->count = kept;
    return kept ? OK : fail(ERR_INPUT, "%s: has no usable sample", state->images.path);
}

static status idx_load(sample_store *store)
{
    idx_state *state = store->state;
    size_t size_bytes = store->count * image_bytes(store->shape);
    store->host_bytes += size_bytes;
    TRY(read_body(&state->images, size_bytes));
    return drop_bad_labels(store);
}

static void close_file(idx_file *file)
{
    if (file->stream)
        gzclose(file->stream);
    free(file->data);
    free(file->path);
}

static void idx_close(void *opaque)
{
    idx_state *state = opaque;
    close_file(&state->images);
    close_file(&state->labels);
    free(state);
}

static image idx_read(const sample_store *store, int64_t index)
{
    const idx_state *state = store->state;
    return (image){store->shape, state->images.data + index * image_bytes(store->shape)};
}

static int idx_label(const sample_store *store, int64_t index)
{
    const idx_state *state = store->state;
    return state->labels.data[index];
}

const format_table format_idx = {
    .has_paths = true,
    .shape_from_data = true,
    .classes_from_data = true,
    .open = idx_open,
    .load = idx_load,
    .close = idx_close,
    .read = idx_read,
    .label = idx_label,
};

/* The binary versions of CIFAR-10 and CIFAR-100, held in memory. A record is its label bytes and
 * then a red, a green and a blue plane of 32 x 32. */
#include "data/formats/format.h"

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = 32, PLANE_BYTES = SIDE * SIDE, PIXEL_BYTES = 3 * PLANE_BYTES };
enum { MAX_FILE_BYTES = 1 << 30, MAX_FILES = 5 };

typedef struct {
    const char *folder;              /* as its archive unpacks */
    const char *files[2][MAX_FILES]; /* by role */
    const char *names_file;
    int label_bytes; /* the last is the class; CIFAR-100's coarse label comes before it */
    int classes;
    const char *pickle, *pickle_folder, *archive;
} cifar_kind;

static const cifar_kind kinds[] = {
    {"cifar-10-batches-bin",
     {{"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
       "data_batch_5.bin"},
      {"test_batch.bin"}},
     "batches.meta.txt",
     1,
     10,
     "data_batch_1",
     "cifar-10-batches-py",
     "cifar-10-binary.tar.gz"},
    {"cifar-100-binary",
     {{"train.bin"}, {"test.bin"}},
     "fine_label_names.txt",
     2,
     100,
     "meta",
     "cifar-100-python",
     "cifar-100-binary.tar.gz"},
};

typedef struct {
    const cifar_kind *kind;
    char folder[PATH_MAX];
    const char *only; /* the one file that the path names, or NULL */
} cifar_layout;

typedef struct {
    uint8_t *pixels, *labels;
} cifar_state;

static bool has_batches(const char *folder, const cifar_kind *kind)
{
    return path_holds(folder, kind->files[ROLE_TRAIN][0]) ||
           path_holds(folder, kind->files[ROLE_VAL][0]);
}

static bool is_batch_of(const cifar_kind *kind, const char *name)
{
    for (int role = ROLE_TRAIN; role <= ROLE_VAL; role++)
        for (int i = 0; i < MAX_FILES && kind->files[role][i]; i++)
            if (strcmp(name, kind->files[role][i]) == 0)
                return true;
    return false;
}

static status refuse_path(const char *path, const char *folder)
{
    for (const cifar_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if (path_holds(folder, kind->pickle) || path_holds(folder, kind->pickle_folder))
            return fail(ERR_INPUT,
                        "%s: this is the Python version, made of pickles; download the binary "
                        "version, %s, from https://www.cs.toronto.edu/~kriz/cifar.html",
                        path, kind->archive);
    return fail(ERR_INPUT, "%s: %s; unpack %s or %s, and name the folder that it gives", path,
                path_exists(path) ? "is not a CIFAR folder" : "no such folder", kinds[0].archive,
                kinds[1].archive);
}

static status find_layout(cifar_layout *out, const char *path)
{
    *out = (cifar_layout){0};
    const char *name = path_name(path);
    bool is_file = path_exists(path) && !path_is_folder(path);
    if (is_file)
        text_append(out->folder, PATH_MAX, "%.*s.", (int)(name - path), path);
    else
        text_append(out->folder, PATH_MAX, "%s", path);
    out->only = is_file ? name : NULL;
    for (out->kind = kinds; out->kind < kinds + COUNT_OF(kinds); out->kind++)
        if (is_file ? is_batch_of(out->kind, name) : has_batches(path, out->kind))
            return OK;
    if (!is_file && path_holds(path, kinds[0].folder) && path_holds(path, kinds[1].folder))
        return fail(ERR_INPUT, "%s: has both %s and %s; name one of them", path, kinds[0].folder,
                    kinds[1].folder);
    for (out->kind = kinds; out->kind < kinds + COUNT_OF(kinds); out->kind++)
        if (path_holds(path, out->kind->folder))
            return path_join(out->folder, path, out->kind->folder);
    return refuse_path(path, out->folder);
}

/* A hold-out that is asked for keeps the test set unseen. */
static bool cifar_holds_validation(const dataset_options *options)
{
    cifar_layout layout;
    return options->val_fraction == 0 && find_layout(&layout, options->train) == OK &&
           !layout.only && path_holds(layout.folder, layout.kind->files[ROLE_VAL][0]);
}

static status make_room(sample_store *store, size_t more)
{
    cifar_state *state = store->state;
    size_t count = (size_t)store->count + more;
    uint8_t *labels = realloc(state->labels, count);
    state->labels = labels ? labels : state->labels;
    uint8_t *pixels = realloc(state->pixels, count * PIXEL_BYTES);
    state->pixels = pixels ? pixels : state->pixels;
    store->host_bytes = count * (PIXEL_BYTES + 1);
    return labels && pixels ? OK : fail_memory();
}

static status add_records(sample_store *store, const uint8_t *data, size_t size_bytes,
                          const char *path, const cifar_kind *kind, problem_list *problems)
{
    size_t record_bytes = (size_t)kind->label_bytes + PIXEL_BYTES;
    if (size_bytes == 0 || size_bytes % record_bytes != 0)
        return fail(ERR_INPUT,
                    "%s: has %s bytes, which is not whole records of %s; unpack %s again", path,
                    text_count((int64_t)size_bytes).text, text_count((int64_t)record_bytes).text,
                    kind->archive);
    TRY(make_room(store, size_bytes / record_bytes));
    cifar_state *state = store->state;
    for (size_t i = 0; i < size_bytes / record_bytes; i++) {
        const uint8_t *planes = data + i * record_bytes + kind->label_bytes;
        if (planes[-1] >= store->classes) {
            TRY(problems_take(problems, PROBLEM_LABEL,
                              fail(ERR_INPUT,
                                   "%s: record %zu has label %d, but there are %d classes, "
                                   "numbered from 0; check the file and model.classes",
                                   path, i, planes[-1], store->classes)));
            continue;
        }
        uint8_t *out = state->pixels + store->count * PIXEL_BYTES;
        for (int pixel = 0; pixel < PLANE_BYTES; pixel++)
            for (int channel = 0; channel < 3; channel++)
                *out++ = planes[channel * PLANE_BYTES + pixel];
        state->labels[store->count++] = planes[-1];
    }
    return OK;
}

static status add_file(sample_store *store, const cifar_layout *layout, const char *name,
                       problem_list *problems)
{
    char path[PATH_MAX], *data;
    size_t size_bytes;
    TRY(path_join(path, layout->folder, name));
    TRY(file_read(&data, &size_bytes, path, MAX_FILE_BYTES));
    status st = add_records(store, (uint8_t *)data, size_bytes, path, layout->kind, problems);
    free(data);
    return st;
}

static status settle_classes(sample_store *store, const cifar_layout *layout,
                             const store_request *request)
{
    class_list *classes = request->classes;
    char path[PATH_MAX];
    TRY(path_join(path, layout->folder, layout->kind->names_file));
    if (!classes->source && path_exists(path))
        TRY(classes_read(classes, path));
    store->classes = request->options->classes;
    if (!store->classes)
        store->classes = classes->names.list.count;
    if (!store->classes)
        store->classes = layout->kind->classes;
    return OK;
}

static status cifar_open(sample_store *store, const store_request *request)
{
    cifar_layout layout;
    TRY(find_layout(&layout, request->path));
    TRY(settle_classes(store, &layout, request));
    if (!(store->state = calloc(1, sizeof(cifar_state))))
        return fail_memory();
    store->shape = (image_shape){3, SIDE, SIDE};
    const char *const *files =
        layout.only ? (const char *[]){layout.only, NULL} : layout.kind->files[request->role];
    problem_list *problems = request->options->problems;
    char absent[128] = "";
    for (int i = 0; i < MAX_FILES && files[i]; i++) {
        if (i > 0 && !path_holds(layout.folder, files[i]))
            text_append(absent, sizeof absent, "%s%s", *absent ? ", " : ", which lacks ", files[i]);
        else
            TRY(problems_take(problems, PROBLEM_IMAGE,
                              add_file(store, &layout, files[i], problems)));
    }
    if (store->count == 0)
        return fail(ERR_INPUT, "%s: has no usable sample", request->path);
    if (*absent)
        TRY(problems_warn(problems, PROBLEM_MISSING, "%s%s; unpack %s again to have the whole set",
                          layout.folder, absent, layout.kind->archive));
    if (layout.only)
        store->origin = strdup(request->path);
    else if (files[1])
        store->origin = text_format("%s%s", layout.folder, absent);
    else
        store->origin = text_format("%s/%s", layout.folder, files[0]);
    return store->origin ? OK : fail_memory();
}

static void cifar_close(void *opaque)
{
    cifar_state *state = opaque;
    free(state->pixels);
    free(state->labels);
    free(state);
}

static image cifar_read(const sample_store *store, int64_t index)
{
    const cifar_state *state = store->state;
    return (image){store->shape, state->pixels + index * PIXEL_BYTES};
}

static int cifar_label(const sample_store *store, int64_t index)
{
    const cifar_state *state = store->state;
    return state->labels[index];
}

const format_table format_cifar = {
    .has_paths = true,
    .holds_validation = cifar_holds_validation,
    .open = cifar_open,
    .close = cifar_close,
    .read = cifar_read,
    .label = cifar_label,
};

/* Reading weights files. */
#include "base/text.h"
#include "engine/caffe/weights/read/match.h"
#include "engine/io/kinds.h"
#include "engine/models/model.h"
#include "engine/models/weights_form.h"

#include <stdio.h>
#include <stdlib.h>

/* A file of either format: one of the two is open. */
typedef struct {
    const weights_file *file;
    safetensors *stored;
    caffe_weights *caffe;
    state_sink to;
    buffer room;
    int set, index; /* of the tensor on its way in; `index` is a safetensors file's */
    tensor_id id;
} arrival;

/* Makes the tensor the one on its way in. Returns its shape in the file, or NULL. */
static const stored_tensor *find(arrival *a, tensor_id id, const char *name)
{
    a->id = id;
    if (a->caffe)
        return a->set == 0 ? caffe_weights_find(a->caffe, id) : NULL;
    a->index = safetensors_find(a->stored, name);
    return a->index < 0 ? NULL : safetensors_at(a->stored, a->index);
}

/* Whether `found` has the tensor's shape in every dimension but `axis`, and differs in that. */
static bool differs_only_in(const stored_tensor *found, const graph_tensor *t, int axis)
{
    const stored_tensor wanted = stored_form(t, t->name);
    bool so = found->rank == wanted.rank && axis < wanted.rank;
    for (int i = 0; so && i < wanted.rank; i++)
        so = (found->dims[i] != wanted.dims[i]) == (i == axis);
    return so;
}

/* The class count of the file's head, if that is all that sets it apart from the model's. */
static int other_classes(arrival *a)
{
    const graph *g = a->file->graph;
    for (tensor_id id = 1; id < g->tensor_count; id++) {
        const graph_tensor *t = &g->tensors[id];
        const stored_tensor *found =
            t->per_class && t->shape.rank == 4 ? find(a, id, t->name) : NULL;
        if (found && differs_only_in(found, t, 0) && found->dims[0] <= INT32_MAX)
            return (int)found->dims[0];
    }
    return 0;
}

static const char *cure_for(const stored_tensor *found, const graph_tensor *t)
{
    bool grey_for_colour = found->rank == 4 && found->dims[1] == 3 && t->shape.dims[AXIS_C] == 1;
    if (grey_for_colour && differs_only_in(found, t, 1))
        return "these weights are for colour images, so give data.shape 3 channels";
    return "use the config that these weights were trained with";
}

static status read_stored(float *out, void *context, int64_t first, int64_t count)
{
    const arrival *a = context;
    return a->caffe ? caffe_weights_read(out, a->caffe, a->id, first, count)
                    : safetensors_read(out, a->stored, a->index, first, count);
}

static status write_finite(void *context, int64_t first, const float *values, int64_t count)
{
    const arrival *a = context;
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return fail(ERR_INPUT,
                        "%s: %s holds NaN or infinity; use weights from before that began",
                        a->file->path, a->file->graph->tensors[a->id].name);
    return a->to.write(a->to.context, a->set, a->file->layout->starts[a->id] + first, values,
                       count);
}

static status load_tensor(arrival *a, const stored_tensor *found)
{
    const graph_tensor *t = &a->file->graph->tensors[a->id];
    const stored_tensor wanted = stored_form(t, t->name);
    if (found->rank != wanted.rank ||
        memcmp(found->dims, wanted.dims, (size_t)wanted.rank * sizeof *wanted.dims) != 0)
        return fail(ERR_INPUT, "%s: %s is %s, but the model's is %s; %s", a->file->path, t->name,
                    stored_shape_text(found).text, stored_shape_text(&wanted).text,
                    cure_for(found, t));
    value_pipe pipe = {.read = read_stored, .write = write_finite, .context = a};
    return reorder(pipe, &a->room, t, false);
}

static void note(int *count, short_text *first, const char *name)
{
    if ((*count)++ == 0)
        snprintf(first->text, sizeof first->text, "%s", name);
}

/* PyTorch's BatchNorm counts its batches, a checkpoint has the optimizer's state, and torchvision's
 * GoogLeNet has two more heads for training. */
static bool is_expected_extra(const char *name)
{
    static const char *const prefixes[] = {STATE_PREFIX, "aux1.", "aux2."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return strstr(name, ".num_batches_tracked");
}

static void find_unused(weights_report *report, const graph *g, const safetensors *file)
{
    for (int i = 0; i < safetensors_count(file); i++) {
        const char *name = safetensors_at(file, i)->name;
        bool used = is_expected_extra(name);
        for (tensor_id id = 1; id < g->tensor_count && !used; id++)
            used = is_saved(&g->tensors[id], 0) && strcmp(g->tensors[id].name, name) == 0;
        if (!used)
            note(&report->unused, &report->first_unused, name);
    }
}

static status open_weights(safetensors **out, const char *path)
{
    TRY(safetensors_open(out, path));
    const char *version = safetensors_metadata(*out, "trainer_format");
    if (version && strcmp(version, WEIGHTS_FORMAT_VERSION) != 0)
        return fail(ERR_INPUT,
                    "%s: has weights format %.20s, and this version reads " WEIGHTS_FORMAT_VERSION
                    "; use a newer trainer",
                    path, version);
    return OK;
}

static status load_set(arrival *a, weights_report *report, bool complete)
{
    const graph *g = a->file->graph;
    for (tensor_id id = 1; id < g->tensor_count; id++) {
        const graph_tensor *t = &g->tensors[id];
        if (!is_in_files(t, a->set))
            continue;
        /* Where a file lacks the mean image, or only starts a run, data.mean_image stands. */
        if (t->constant && !(complete && find(a, id, t->name)))
            continue;
        char *name = stored_name(t, a->set);
        if (!name)
            return fail_memory();
        bool replaced = t->per_class && report->replaced_classes;
        const stored_tensor *found = replaced ? NULL : find(a, id, name);
        if (!found && !replaced)
            note(&report->missing, &report->first_missing, name);
        report->frozen_afresh |= !found && t->role == ROLE_FROZEN;
        free(name);
        if (found)
            TRY(load_tensor(a, found));
        report->loaded += found != NULL;
    }
    return OK;
}

status weights_load(state_sink to, weights_report *report, const weights_file *file, bool complete)
{
    *report = (weights_report){0};
    const graph *g = file->graph;
    const char *path = file->path;
    arrival a = {.file = file, .to = to};
    status st = weights_are_caffemodel(path) ? caffe_weights_open(&a.caffe, path, g)
                                             : open_weights(&a.stored, path);
    if (st == OK)
        st = buffer_reserve(&a.room, weights_room_bytes(g));
    if (st == OK && !complete)
        report->replaced_classes = other_classes(&a);
    for (; st == OK && a.set < file->sets; a.set++)
        st = load_set(&a, report, complete);
    if (st == OK && a.caffe)
        report->unused = caffe_weights_unused(&report->first_unused, a.caffe);
    else if (st == OK)
        find_unused(report, g, a.stored);
    if (st == OK && report->missing > 0 && (complete || report->loaded == 0))
        st = fail(ERR_INPUT,
                  "%s: lacks %d of the model's %d tensors, such as %s; use weights of this model, "
                  "whose names match its layers",
                  path, report->missing, report->missing + report->loaded,
                  report->first_missing.text);
    if (st == OK && report->replaced_classes && report->loaded == 0)
        st = fail(ERR_INPUT,
                  "%s: holds nothing but a head for %d classes, and the model has %d; use the "
                  "config that these weights were trained with",
                  path, report->replaced_classes, model_classes(g));
    buffer_release(&a.room);
    safetensors_close(a.stored);
    caffe_weights_close(a.caffe);
    return st;
}

/* Reads a positive number and the separator after it; 0 if they are not there. */
static int read_size(const char **text, char separator)
{
    char *end;
    long value = strtol(*text, &end, 10);
    if (*end != separator || value < 1 || value > INT32_MAX)
        return 0;
    *text = end + (separator != '\0');
    return (int)value;
}

/* Each head comes with a tensor that only its model has, since a config's layer may be an `fc`. */
static int named_model_classes(const safetensors *file)
{
    static const char *const heads[][2] = {{"fc.weight", "layer4.0.downsample.0.weight"},
                                           {"fc.weight", "inception5b.branch1.conv.weight"},
                                           {"classifier.1.weight", "features.8.0.weight"}};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        int index = safetensors_find(file, heads[i][0]);
        if (index < 0 || safetensors_find(file, heads[i][1]) < 0)
            continue;
        const stored_tensor *head = safetensors_at(file, index);
        if (head->rank == 2 && head->dims[0] <= INT32_MAX)
            return (int)head->dims[0];
    }
    return 0;
}

status weights_describe(image_shape *shape, int *classes, const char *path)
{
    *shape = (image_shape){0};
    *classes = 0;
    if (weights_are_caffemodel(path))
        return caffe_weights_classes(classes, path);
    safetensors *file = NULL;
    status st = open_weights(&file, path);
    if (st == OK && safetensors_metadata(file, "trainer_format")) {
        const char *sizes = safetensors_metadata(file, "input_shape");
        const char *count = safetensors_metadata(file, "classes");
        if (sizes && count) {
            shape->channels = read_size(&sizes, 'x');
            shape->height = read_size(&sizes, 'x');
            shape->width = read_size(&sizes, '\0');
            *classes = read_size(&count, '\0');
        }
        if ((shape->channels != 1 && shape->channels != 3) || !shape->height || !shape->width ||
            !*classes)
            st = fail(ERR_INPUT, "%s: its input_shape or classes is damaged; copy the file again",
                      path);
    } else if (st == OK) {
        *classes = named_model_classes(file);
    }
    safetensors_close(file);
    return st;
}

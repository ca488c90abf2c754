/* The parts of assemble_file. The file is read tensor by tensor, and then as every command reads
 * weights. It counts as accepted if it opens or, with `weights`, if a tiny model can start from it.
 */
#include "engine/io/safetensors.h"

#include "engine/models/input_notes.h"
#include "tests/fuzz/targets/tensors.h"

#include <stdlib.h>
#include <string.h>

#define GIVEN "given.safetensors"

void target_prepare(void)
{
    tiny_job(false);
}

static int64_t integer_at(const json_t *entry, const char *key, size_t index)
{
    return json_integer_value(json_array_get(json_object_get(entry, key), index));
}

/* NULL for a type that is refused. */
static float *read_all(const safetensors *file, int index, int64_t count)
{
    float *whole = calloc((size_t)count + 1, sizeof *whole);
    float *parts = calloc((size_t)count + 1, sizeof *parts);
    expect(whole && parts);
    int64_t third = count / 3;
    bool good = accepted(safetensors_read(whole, file, index, 0, count));
    expect(good == (accepted(safetensors_read(parts, file, index, 0, third)) &&
                    accepted(safetensors_read(parts + third, file, index, third, count - third))));
    expect(!good || memcmp((char *)whole, (char *)parts, (size_t)count * sizeof *whole) == 0);
    free(parts);
    if (!good)
        free(whole);
    return good ? whole : NULL;
}

static int value_bytes(const char *type)
{
    if (strcmp(type, "F16") == 0 || strcmp(type, "BF16") == 0)
        return 2;
    return strcmp(type, "F32") == 0 ? 4 : strcmp(type, "F64") == 0 ? 8 : 0;
}

/* Against the header's own entry. `data` starts where the tensor should, and moves past it. */
static void expect_tensor(const safetensors *file, int index, const json_t *header, span *data)
{
    const stored_tensor *t = safetensors_at(file, index);
    const json_t *entry = json_object_get(header, t->name);
    expect(entry && safetensors_find(file, t->name) == index);
    expect((size_t)t->rank == json_array_size(json_object_get(entry, "shape")));
    int64_t count = 1;
    for (int i = 0; i < t->rank; i++) {
        expect(t->dims[i] >= 0 && t->dims[i] == integer_at(entry, "shape", (size_t)i));
        count *= t->dims[i];
    }
    int64_t size_bytes =
        integer_at(entry, "data_offsets", 1) - integer_at(entry, "data_offsets", 0);
    int width = value_bytes(json_string_value(json_object_get(entry, "dtype")));
    expect(size_bytes >= 0 && (size_t)size_bytes <= data->size);
    expect(!width || size_bytes == count * width);
    float *values = read_all(file, index, width ? count : 0);
    expect(values ? width != 0 : width == 0 || width == 8);
    expect(width != 4 || memcmp(values, data->data, (size_t)size_bytes) == 0);
    free(values);
    *data = (span){data->data + size_bytes, data->size - (size_t)size_bytes};
}

static void expect_contents(const safetensors *file, span whole)
{
    uint64_t length;
    memcpy(&length, whole.data, sizeof length);
    expect(length <= whole.size - LENGTH_BYTES);
    json_t *header = json_loadb(whole.data + LENGTH_BYTES, length, 0, NULL), *value;
    json_t *metadata = json_object_get(header, "__metadata__");
    expect((size_t)safetensors_count(file) + (metadata != NULL) == json_object_size(header));
    span data = {whole.data + LENGTH_BYTES + length, whole.size - LENGTH_BYTES - length};
    for (int i = 0; i < safetensors_count(file); i++)
        expect_tensor(file, i, header, &data);
    expect(data.size == 0);
    const char *key;
    json_object_foreach (metadata, key, value)
        expect(strcmp(safetensors_metadata(file, key), json_string_value(value)) == 0);
    json_decref(header);
}

static void expect_sound_notes(const job *j)
{
    image_shape shape;
    int classes;
    bool described = accepted(weights_describe(&shape, &classes, GIVEN));
    expect(!described || (classes >= 0 && shape.height >= 0 && shape.width >= 0));
    class_labels labels;
    if (accepted(class_labels_read(&labels, GIVEN)) && described)
        expect(labels.count <= classes);
    class_labels_release(&labels);
    char warnings[256];
    FILE *out = fmemopen(warnings, sizeof warnings, "w");
    expect(out && input_notes_warn(out, j->cfg, GIVEN) == OK);
    fclose(out);
}

static status expect_weights(void *context, int set, int64_t first, const float *values,
                             int64_t count)
{
    const memory_layout *layout = context;
    expect(set == 0 && first >= 0 && first + count <= layout->weight_count);
    for (int64_t i = 0; i < count; i++)
        expect(isfinite(values[i]));
    return OK;
}

/* Training takes any file that scoring takes. */
static bool load_weights(const job *j)
{
    weights_file file = {GIVEN, j->graph, &j->plan->layout, .sets = 1};
    state_sink to = {expect_weights, &j->plan->layout};
    weights_report report;
    bool scores = accepted(weights_load(to, &report, &file, true));
    expect(!scores || (!report.missing && !report.replaced_classes));
    bool trains = accepted(weights_load(to, &report, &file, false));
    expect(trains ? report.loaded > 0 : !scores);
    return trains;
}

bool target_run(span choices, span parts)
{
    size_t size_bytes;
    span header = take_part(&parts);
    char *contents = assemble_file(&size_bytes, choices, header, parts);
    put_file(GIVEN, (span){contents, size_bytes});
    safetensors *file;
    bool good = accepted(safetensors_open(&file, GIVEN));
    if (good) {
        expect_contents(file, (span){contents, size_bytes});
        expect_sound_notes(tiny_job(false));
        good = load_weights(tiny_job(false)) || !chosen(choices, "weights");
    }
    safetensors_close(file);
    free(contents);
    return good;
}

#include "engine/io/safetensors.h"

#include "base/util.h"
#include "engine/io/safetensors_layout.h"

#include <assert.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static status add_metadata(json_t *header, const char *const *metadata, const char *path)
{
    if (!metadata || !metadata[0])
        return OK;
    json_t *object = json_object();
    if (json_object_set_new(header, METADATA_KEY, object) != 0)
        return fail_memory();
    for (; metadata[0]; metadata += 2)
        if (json_object_set_new(object, metadata[0], json_string(metadata[1])) != 0)
            return fail(ERR_INPUT, "%s: the metadata \"%s\" must be UTF-8 text", path, metadata[0]);
    return OK;
}

/* Places the tensor at *end_bytes and moves that past it. */
static status add_tensor(json_t *header, json_int_t *end_bytes, const stored_tensor *tensor,
                         const char *path)
{
    assert(tensor->rank >= 0 && tensor->rank <= STORED_MAX_RANK);
    int64_t count;
    json_int_t begin = *end_bytes;
    if (!stored_count(&count, tensor) || __builtin_add_overflow(begin, count * 4, end_bytes))
        return fail(ERR_INPUT, "%s: tensor \"%s\" has an impossible shape", path, tensor->name);
    if (strcmp(tensor->name, METADATA_KEY) == 0 || json_object_get(header, tensor->name))
        return fail(ERR_INPUT, "%s: the tensor name \"%s\" is taken", path, tensor->name);

    json_t *entry = json_pack("{s:s, s:[], s:[II]}", "dtype", "F32", "shape", "data_offsets", begin,
                              *end_bytes);
    if (!entry)
        return fail_memory();
    if (json_object_set_new(header, tensor->name, entry) != 0)
        return fail(ERR_INPUT, "%s: the tensor name \"%s\" must be UTF-8 text", path, tensor->name);
    json_t *shape = json_object_get(entry, "shape");
    for (int i = 0; i < tensor->rank; i++)
        if (json_array_append_new(shape, json_integer(tensor->dims[i])) != 0)
            return fail_memory();
    return OK;
}

static status write_json(byte_sink to, const char *path, const json_t *header)
{
    /* Jansson writes keys in the order they were added, so the bytes are reproducible. */
    size_t json_bytes = json_dumpb(header, NULL, 0, JSON_COMPACT);
    uint64_t header_bytes = align_up(json_bytes, 8);
    if (header_bytes > MAX_HEADER_BYTES)
        return fail(ERR_INPUT, "%s: the header would exceed the format's limit of 100 MB", path);
    size_t size_bytes = LENGTH_BYTES + header_bytes;
    char *image = malloc(size_bytes);
    if (!image)
        return fail_memory();

    char *end = mempcpy(image, &header_bytes, LENGTH_BYTES);
    memset(end, ' ', header_bytes);
    bool dumped = json_bytes > 0 && json_dumpb(header, end, json_bytes, JSON_COMPACT) == json_bytes;
    status st = dumped ? to.write(to.context, image, size_bytes) : fail_memory();
    free(image);
    return st;
}

status safetensors_write_header(byte_sink to, const char *path, const stored_tensor *tensors,
                                int count, const char *const *metadata)
{
    json_t *header = json_object();
    if (!header)
        return fail_memory();
    json_int_t data_bytes = 0;
    status st = add_metadata(header, metadata, path);
    for (int i = 0; i < count && st == OK; i++)
        st = add_tensor(header, &data_bytes, &tensors[i], path);
    if (st == OK)
        st = write_json(to, path, header);
    json_decref(header);
    return st;
}

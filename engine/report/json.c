#include "engine/report/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

json_t *json_measure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* Of the character at the start of `text`, or 0 if it is not UTF-8. */
static size_t character_bytes(const char *text)
{
    size_t most = strnlen(text, 4);
    for (size_t length = 1; length <= most; length++) {
        json_t *valid = json_stringn(text, length);
        json_decref(valid);
        if (valid)
            return length;
    }
    return 0;
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    char *clean = string ? NULL : malloc(3 * strlen(text) + 1), *end = clean;
    if (!clean)
        return string;
    while (*text) {
        size_t length = character_bytes(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, "\xef\xbf\xbd");
        text += length ? length : 1;
    }
    string = json_stringn(clean, (size_t)(end - clean));
    free(clean);
    return string;
}

json_t *json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

const char *json_loss_name(const graph *g, int index)
{
    static const char *const taken[] = {"loss_part",      "step_part",       "lr_part",
                                        "grad_norm_part", "loss_scale_part", "val_part",
                                        "samples_part",   "skipped_part",    "accuracy_part",
                                        "auc_part",       "ap_part",         "outputs_part"};
    const char *name = g->tensors[g->losses[index].values].name;
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (strncmp(taken[i], name, length) == 0 && strcmp(taken[i] + length, "_part") == 0)
            return taken[i];
    return name;
}

status json_set_losses(json_t *object, const graph *g, double loss, const double *parts)
{
    int failed = json_object_set_new(object, "loss", json_measure(loss));
    for (int i = 0; g->loss_count > 1 && i < g->loss_count; i++)
        failed |= json_object_set_new(object, json_loss_name(g, i), json_measure(parts[i]));
    return failed ? fail_memory() : OK;
}

status json_write_line(FILE *out, const char *name, json_t *value)
{
    if (!value)
        return fail_memory();
    bool written = json_dumpf(value, out, JSON_DIGITS) == 0 && fputc('\n', out) != EOF;
    int reason = errno;
    json_decref(value);
    return written ? OK : fail(ERR_RUNTIME, "%s: cannot write: %s", name, strerror(reason));
}

#include "engine/tune/record.h"

#include "base/text.h"
#include "engine/io/safetensors.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { RECORD_FORMAT = 1, MOST_BYTES = 8 << 20 };

status record_read_text(char **out, const char *path)
{
    *out = NULL;
    const char *ending = strrchr(path, '.');
    if (!ending || strcasecmp(ending, ".safetensors") != 0)
        return text_read(out, path, MOST_BYTES);
    safetensors *file;
    TRY(safetensors_open(&file, path));
    const char *text = safetensors_metadata(file, RECORD_KEY);
    status st = !text ? fail(ERR_INPUT, "%s: is not a checkpoint of a run that timed engines", path)
                : (*out = strdup(text)) ? OK
                                        : fail_memory();
    safetensors_close(file);
    return st;
}

/* Takes `entry`, which may be NULL from a failed allocation. */
static status put(json_t *cards, const char *card, const char *call, json_t *entry)
{
    if (!json_object_get(cards, card))
        json_object_set_new(cards, card, json_object());
    return json_object_set_new(json_object_get(cards, card), call, entry) == 0 ? OK : fail_memory();
}

static status add_card(json_t *cards, const char *card, json_t *calls, const char *path)
{
    if (!json_is_object(calls))
        return fail(ERR_INPUT, "%s: the card \"%.200s\" has no table of calls", path, card);
    const char *call;
    json_t *entry;
    json_object_foreach (calls, call, entry) {
        if (!json_is_string(json_object_get(entry, "engine")))
            return fail(ERR_INPUT, "%s: the call \"%.200s\" has no \"engine\"", path, call);
        TRY(put(cards, card, call, json_incref(entry)));
    }
    return OK;
}

static status add_document(json_t *cards, const json_t *document, const char *path)
{
    json_t *given = json_object_get(document, "cards"), *calls;
    double format = json_number_value(json_object_get(document, "engines_format"));
    if (format > RECORD_FORMAT)
        return fail(ERR_INPUT, "%s: has engines of format %g, from a newer trainer than this", path,
                    format);
    if (format != RECORD_FORMAT || !json_is_object(given))
        return fail(
            ERR_INPUT,
            "%s: is not a run's " RECORD_FILE ", which has \"engines_format\" and \"cards\"", path);
    const char *card;
    json_object_foreach (given, card, calls) {
        TRY(add_card(cards, card, calls, path));
    }
    return OK;
}

status record_parse(json_t *cards, const char *text, const char *path)
{
    json_error_t error;
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!document)
        return fail(ERR_INPUT, "%s:%d: is damaged: %s", path, error.line, error.text);
    status st = add_document(cards, document, path);
    json_decref(document);
    return st;
}

status record_format(char **out, json_t *cards)
{
    json_t *document = json_pack("{sisO}", "engines_format", RECORD_FORMAT, "cards", cards);
    char *text = json_dumps(document, JSON_INDENT(1) | JSON_SORT_KEYS | JSON_ENSURE_ASCII |
                                          JSON_REAL_PRECISION(6));
    *out = text ? text_format("%s\n", text) : NULL;
    free(text);
    json_decref(document);
    return *out ? OK : fail_memory();
}

static json_t *microseconds(double seconds)
{
    return seconds > 0 ? json_real(1e6 * seconds) : NULL;
}

status record_add(json_t *cards, const char *card, const char *call, const race_result *result)
{
    return put(cards, card, call,
               json_pack("{ssso*so*}", "engine", result->winner.text, "microseconds",
                         microseconds(result->seconds), "untuned_microseconds",
                         microseconds(result->untuned_seconds)));
}

record_entry record_find(const json_t *cards, const char *card, const char *call)
{
    const json_t *entry = json_object_get(json_object_get(cards, card), call);
    double own = json_number_value(json_object_get(entry, "microseconds"));
    double untuned = json_number_value(json_object_get(entry, "untuned_microseconds"));
    return (record_entry){json_string_value(json_object_get(entry, "engine")), own > 0,
                          own > 0 && own < untuned};
}

/* The engines that a run has chosen, by card and by call, as engines.json and checkpoints hold
 * them. docs/gpu.md has the format. A record in memory is its "cards" object. */
#ifndef ENGINE_TUNE_RECORD_H
#define ENGINE_TUNE_RECORD_H

#include "kernels/engines.h"

#include <jansson.h>

#define RECORD_FILE "engines.json"
#define RECORD_KEY "engines" /* in a checkpoint's metadata */

/* The text in a file, or in a checkpoint if it is named as one. The caller frees *out. */
status record_read_text(char **out, const char *path);

/* Adds what the text holds to `cards`, replacing entries for the same calls. `path` is for
 * messages. */
status record_parse(json_t *cards, const char *text, const char *path);

/* Equal records give equal ASCII text. The caller frees *out. */
status record_format(char **out, json_t *cards);

status record_add(json_t *cards, const char *card, const char *call, const race_result *result);

typedef struct {
    const char *engine; /* borrowed; NULL if there is no entry */
    bool timed, faster; /* than the library's own choice */
} record_entry;

record_entry record_find(const json_t *cards, const char *card, const char *call);

#endif

#include "engine/checkpoint/folder/rewind.h"

#include "base/text.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The size of the lines up to the one for `step` itself. A crash may have cut the last short. A
 * damaged line before that stays, so that the sound ones after it can. */
static off_t metrics_bytes_through(int64_t *seen, FILE *metrics, int64_t step)
{
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0, passed = 0;
    *seen = 0;
    for (ssize_t length; *seen < step && (length = getline(&line, &capacity, metrics)) > 0;) {
        passed += length;
        json_t *row = line[length - 1] == '\n' ? json_loads(line, 0, NULL) : NULL;
        int64_t row_step = json_integer_value(json_object_get(row, "step"));
        json_decref(row);
        if (row_step >= 1 && row_step <= step) {
            *seen = row_step;
            kept = passed;
        }
    }
    free(line);
    return kept;
}

status metrics_rewind(FILE **out, const char *path, int64_t done_steps)
{
    int64_t seen = 0;
    FILE *file = *out = fopen(path, "a+e");
    off_t kept = file ? metrics_bytes_through(&seen, file, done_steps) : 0;
    if (file && ferror(file))
        return fail(ERR_RUNTIME, "%s: cannot read: %s", path, strerror(errno));
    if (!file || ftruncate(fileno(file), kept) != 0 || fseeko(file, 0, SEEK_END) != 0)
        return fail(ERR_RUNTIME, "%s: cannot write: %s", path, strerror(errno));
    if (seen < done_steps)
        fprintf(stderr, "Warning  %s: is cut short or damaged, so it will lack steps %s to %s\n",
                path, text_count(seen + 1).text, text_count(done_steps).text);
    return OK;
}

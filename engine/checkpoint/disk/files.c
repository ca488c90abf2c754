#include "engine/checkpoint/disk/files.h"

#include "base/array.h"
#include "base/text.h"
#include "engine/io/checksum.h"
#include "engine/io/safetensors.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define NAME_START "step-"

const char *checkpoint_kind_name(checkpoint_kind kind)
{
    static const char *const names[] = {[CHECKPOINT_ROUTINE] = "routine",
                                        [CHECKPOINT_BEST] = "best",
                                        [CHECKPOINT_FINAL] = "final",
                                        [CHECKPOINT_UNKNOWN] = ""};
    return names[kind];
}

static short_text name_of(int64_t step)
{
    short_text out;
    snprintf(out.text, sizeof out.text, NAME_START "%08" PRId64 ".safetensors", step);
    return out;
}

status checkpoint_path(char out[PATH_MAX], const char *folder, int64_t step)
{
    return path_join(out, folder, name_of(step).text);
}

int64_t checkpoint_step_of(const char *name)
{
    if (!text_starts_with(name, NAME_START))
        return 0;
    int64_t step = strtoll(name + strlen(NAME_START), NULL, 10);
    return step > 0 && strcmp(name, name_of(step).text) == 0 ? step : 0;
}

static int newest_first(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a < b) - (a > b);
}

static status cannot_list(const char *folder)
{
    return fail(ERR_INPUT, "%s: cannot list: %s", folder, strerror(errno));
}

static status read_steps(int64_t **steps, int *count, DIR *entries, const char *folder)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry)
            return errno ? cannot_list(folder) : OK;
        int64_t step = checkpoint_step_of(entry->d_name);
        if (!step)
            continue;
        int64_t *grown = array_grow(*steps, *count, sizeof step);
        if (!grown)
            return fail_memory();
        *steps = grown;
        grown[(*count)++] = step;
    }
}

status checkpoint_list(int64_t **out, int *count, const char *folder)
{
    *out = NULL;
    *count = 0;
    DIR *entries = opendir(folder);
    if (!entries)
        return errno == ENOENT || errno == ENOTDIR ? OK : cannot_list(folder);
    status st = read_steps(out, count, entries, folder);
    closedir(entries);
    if (*out)
        qsort(*out, (size_t)*count, sizeof **out, newest_first);
    return st;
}

static const char *note(const safetensors *file, const char *key)
{
    const char *value = safetensors_metadata(file, key);
    return value ? value : "";
}

static status read_facts(checkpoint_facts *out, const safetensors *file, bool has_checksum,
                         const char *path, int64_t step)
{
    const char *format = note(file, "checkpoint_format");
    bool is_current = strcmp(format, CHECKPOINT_FORMAT) == 0;
    if (is_current && !has_checksum) {
        status_set_message("%s: is damaged: it has lost its checksum", path);
        out->damaged = true;
        return OK;
    }
    if (*format && !is_current && strcmp(format, "1") != 0)
        return fail(
            ERR_INPUT,
            "%s: has checkpoint format %.20s, and this version reads up to " CHECKPOINT_FORMAT
            "; use a newer trainer",
            path, format);
    if (!*format || strtoll(note(file, "step"), NULL, 10) != step)
        return fail(ERR_INPUT, "%s: is not this run's checkpoint of step %" PRId64 "; move it away",
                    path, step);
    for (checkpoint_kind kind = 0; is_current && kind < CHECKPOINT_UNKNOWN; kind++)
        if (strcmp(note(file, "kind"), checkpoint_kind_name(kind)) == 0)
            out->kind = kind;
    long pass_size = strtol(note(file, "pass_size"), NULL, 10);
    out->pass_size = pass_size > 0 && pass_size <= INT_MAX ? (int)pass_size : 0;
    return OK;
}

status checkpoint_examine(checkpoint_facts *out, const char *folder, int64_t step)
{
    *out = (checkpoint_facts){.kind = CHECKPOINT_UNKNOWN};
    char path[PATH_MAX];
    checksum_verdict verdict;
    TRY(checkpoint_path(path, folder, step));
    TRY(checksum_examine(&verdict, path));
    if (verdict == CHECKSUM_WRONG) {
        (void)fail_checksum(path);
        out->damaged = true;
        return OK;
    }
    safetensors *file;
    status st = safetensors_open(&file, path);
    /* Every byte could be read a moment ago, so the fault is in those bytes. */
    if (st == ERR_INPUT && verdict == CHECKSUM_ABSENT) {
        status_set_message("%s: is damaged: it is cut short, or its header is broken", path);
        out->damaged = true;
        return OK;
    }
    if (st == OK)
        st = read_facts(out, file, verdict == CHECKSUM_RIGHT, path, step);
    safetensors_close(file);
    return st;
}

static status choose(int64_t *step, checkpoint_facts *facts, const int64_t *steps, int count,
                     const char *folder, FILE *warnings)
{
    for (int i = 0; i < count; i++) {
        if (checkpoint_examine(facts, folder, steps[i]) != OK)
            return fail(ERR_INPUT, "%s\nIt may be sound, so no earlier checkpoint is used.",
                        status_message());
        if (!facts->damaged) {
            *step = steps[i];
            return OK;
        }
        if (i + 1 < count)
            fprintf(warnings, "Warning  %s; going back to step %s\n", status_message(),
                    text_count(steps[i + 1]).text);
    }
    if (count == 0)
        return OK;
    return fail(ERR_INPUT,
                "%s, and there is no checkpoint before it; restore one from a copy, or train with "
                "--fresh to start again",
                status_message());
}

status checkpoint_choose(int64_t *step, checkpoint_facts *facts, const char *folder, FILE *warnings)
{
    *step = 0;
    *facts = (checkpoint_facts){.kind = CHECKPOINT_UNKNOWN};
    int64_t *steps;
    int count;
    status st = checkpoint_list(&steps, &count, folder);
    if (st == OK)
        st = choose(step, facts, steps, count, folder, warnings);
    free(steps);
    return st;
}

status checkpoint_mark_damaged(const char *folder, int64_t step)
{
    char path[PATH_MAX], marked[PATH_MAX + 32];
    TRY(checkpoint_path(path, folder, step));
    snprintf(marked, sizeof marked, "%s.damaged", path);
    for (int number = 2; path_exists(marked); number++)
        snprintf(marked, sizeof marked, "%s.%d.damaged", path, number);
    if (rename(path, marked) != 0)
        return fail(ERR_RUNTIME, "%s: cannot rename this damaged file: %s", path, strerror(errno));
    return OK;
}

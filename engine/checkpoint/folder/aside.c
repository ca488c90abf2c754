#include "engine/checkpoint/folder/aside.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* It holds the N of FOLDER.old-N for as long as files are on their way there. */
#define NOTICE ".trainer.moving"

static status move_into(const char *to, const char *path)
{
    char moved[PATH_MAX];
    TRY(path_join(moved, to, path_name(path)));
    if (rename(path, moved) == 0 || errno == ENOENT)
        return OK;
    return fail(ERR_INPUT, "%s: cannot move it to %s: %s; choose another run.output", path, to,
                strerror(errno));
}

bool aside_is_unfinished(const char *folder)
{
    char notice[PATH_MAX];
    return path_join(notice, folder, NOTICE) == OK && path_exists(notice);
}

static long noticed_number(const char *notice)
{
    char *text;
    if (text_read(&text, notice, 32) != OK)
        return 0;
    long number = strtol(text, NULL, 10);
    free(text);
    return number;
}

/* An empty folder is what a kill leaves before the notice is written, and it serves again. */
static status make_home(char **to, long *number, const char *folder, bool goes_on)
{
    for (;; ++*number) {
        free(*to);
        *to = text_format("%s.old-%ld", folder, *number);
        if (!*to)
            return fail_memory();
        if (goes_on && path_is_folder(*to))
            return OK;
        rmdir(*to);
        if (mkdir(*to, 0777) == 0)
            return folder_sync_above(*to);
        if (errno != EEXIST)
            return fail(ERR_INPUT,
                        "%s: cannot make this folder for the earlier run: %s; choose another "
                        "run.output",
                        *to, strerror(errno));
        goes_on = false;
    }
}

status aside_move(char **to, const char *folder, const char *const *names, int count)
{
    char notice[PATH_MAX], path[PATH_MAX], text[32];
    TRY(path_join(notice, folder, NOTICE));
    drafts_remove(folder, NOTICE);
    long noticed = noticed_number(notice), number = noticed > 0 ? noticed : 1;
    TRY(make_home(to, &number, folder, noticed > 0));
    TRY(file_write(notice, text, (size_t)snprintf(text, sizeof text, "%ld\n", number)));
    for (int i = 0; i < count; i++) {
        TRY(path_join(path, folder, names[i]));
        status st = move_into(*to, path);
        /* As between two file systems. The run is still whole, so it must not look abandoned. */
        if (st != OK && noticed <= 0 && rmdir(*to) == 0)
            unlink(notice);
        TRY(st);
    }
    TRY(folder_sync(*to));
    TRY(folder_sync(folder));
    if (unlink(notice) != 0)
        return fail(ERR_RUNTIME, "%s: cannot delete: %s", notice, strerror(errno));
    return folder_sync(folder);
}

static bool would_overwrite(const char *to, const char *path)
{
    char moved[PATH_MAX];
    return path_exists(path) && path_join(moved, to, path_name(path)) == OK && path_exists(moved);
}

static status write_config(const char *to, const char *text)
{
    const char *name = "config.ini";
    char path[PATH_MAX];
    TRY(path_join(path, to, name));
    drafts_remove(to, name);
    return file_write(path, text, strlen(text));
}

status aside_keep_results(char **to, const char *under, int64_t steps, const char *config_text,
                          const char *weights, const char *summary)
{
    if (!path_exists(weights) && !path_exists(summary))
        return OK;
    *to = text_format("%s/step-%08" PRId64, under, steps);
    for (int n = 2; *to && (would_overwrite(*to, weights) || would_overwrite(*to, summary)); n++) {
        free(*to);
        *to = text_format("%s/step-%08" PRId64 "-%d", under, steps, n);
    }
    if (!*to)
        return fail_memory();
    TRY(folder_create(*to));
    TRY(folder_sync(under));
    TRY(folder_sync_above(under));
    if (config_text)
        TRY(write_config(*to, config_text));
    TRY(move_into(*to, weights));
    TRY(move_into(*to, summary));
    TRY(folder_sync(*to));
    return folder_sync_above(under);
}

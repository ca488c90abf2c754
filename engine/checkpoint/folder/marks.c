#include "engine/checkpoint/folder/marks.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRESH_MARK ".trainer.fresh"

typedef struct {
    char text[320];
} job_name;

/* Empty outside SLURM. */
static job_name slurm_job(void)
{
    job_name out = {""};
    const char *cluster = getenv("SLURM_CLUSTER_NAME"), *id = getenv("SLURM_JOB_ID");
    if (id && *id)
        snprintf(out.text, sizeof out.text, "job %.32s on %.255s\n", id, cluster ? cluster : "");
    return out;
}

bool marks_show_fresh_is_spent(const char *folder)
{
    const char *restarts = getenv("SLURM_RESTART_COUNT");
    job_name own = slurm_job();
    char path[PATH_MAX], *recorded;
    size_t size_bytes;
    if (!*own.text || !restarts || strtol(restarts, NULL, 10) <= 0 ||
        path_join(path, folder, FRESH_MARK) != OK ||
        file_read(&recorded, &size_bytes, path, sizeof own.text) != OK)
        return false;
    bool same = strcmp(recorded, own.text) == 0;
    free(recorded);
    return same;
}

static status remove_mark(const char *folder, const char *name)
{
    char path[PATH_MAX];
    TRY(path_join(path, folder, name));
    drafts_remove(folder, name);
    if (!path_exists(path))
        return OK;
    if (unlink(path) != 0)
        return fail(ERR_RUNTIME, "%s: cannot delete: %s", path, strerror(errno));
    return folder_sync(folder);
}

status marks_start(const char *folder, bool fresh)
{
    TRY(remove_mark(folder, SAVED_MARK));
    TRY(remove_mark(folder, FRESH_MARK));
    job_name own = slurm_job();
    if (!fresh || !*own.text)
        return OK;
    char path[PATH_MAX];
    TRY(path_join(path, folder, FRESH_MARK));
    return file_write(path, own.text, strlen(own.text));
}

#include "engine/watch/notes.h"

#include "base/file.h"
#include "base/text.h"
#include "comm/pulse.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NOTE_START "rank-"
#define VERDICT "verdict.txt"

host_name host_name_own(void)
{
    host_name name = {""};
    if (gethostname(name.text, sizeof name.text - 1) != 0)
        name.text[0] = '\0';
    return name;
}

static bool note_path(char out[PATH_MAX], const char *folder, int rank)
{
    return snprintf(out, PATH_MAX, "%s/" NOTE_START "%d", folder, rank) < PATH_MAX;
}

static int create(const char *folder, const char *path, int flags)
{
    flags |= O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    int file = open(path, flags, 0666);
    if (file < 0 && errno == ENOENT && folder_create(folder) == OK)
        file = open(path, flags, 0666);
    return file;
}

/* In place, since NFS shows a file's new bytes at the next open, but caches what a name stands for.
 */
void note_write(const char *folder, int rank, const rank_note *note)
{
    char path[PATH_MAX];
    int file = note_path(path, folder, rank) ? create(folder, path, 0) : -1;
    if (file < 0)
        return;
    if (write(file, note, sizeof *note) != sizeof *note)
        unlink(path);
    close(file);
}

bool note_read(rank_note *out, const char *folder, int rank)
{
    char path[PATH_MAX];
    int file = note_path(path, folder, rank) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    bool whole = read(file, out, sizeof *out) == sizeof *out;
    close(file);
    out->host.text[sizeof out->host.text - 1] = '\0';
    return whole && (uint32_t)out->task < TASK_COUNT && (uint32_t)out->wait < WAIT_COUNT;
}

void note_remove(const char *folder, int rank)
{
    char path[PATH_MAX];
    if (note_path(path, folder, rank) && unlink(path) == 0)
        rmdir(folder);
}

void notes_clear(const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (text_starts_with(entry->d_name, NOTE_START) || strcmp(entry->d_name, VERDICT) == 0)
            unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
    rmdir(folder);
}

bool notes_claim(const char *folder, const char *verdict)
{
    char path[PATH_MAX];
    if (path_join(path, folder, VERDICT) != OK)
        return true;
    int file = create(folder, path, O_EXCL);
    if (file < 0)
        return errno != EEXIST;
    dprintf(file, "%s\n", verdict);
    close(file);
    return true;
}

#include "base/file.h"

#include "base/text.h"
#include "base/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static status too_large(const char *path, size_t limit_bytes)
{
    return fail(ERR_INPUT, "%s: larger than %s, the limit for this kind of file", path,
                text_bytes(limit_bytes).text);
}

/* Reads to the end rather than trusting the size, which a pipe does not have. */
static status read_all(char **data, size_t *size_bytes, FILE *file, const char *path,
                       size_t expected_bytes, size_t limit_bytes)
{
    for (size_t capacity = expected_bytes + 4096;; capacity *= 2) {
        char *grown = realloc(*data, capacity + 1);
        if (!grown)
            return fail_memory();
        *data = grown;
        *size_bytes += fread(grown + *size_bytes, 1, capacity - *size_bytes, file);
        grown[*size_bytes] = '\0';
        if (ferror(file))
            return fail(ERR_INPUT, "%s: cannot read: %s", path, strerror(errno));
        if (*size_bytes > limit_bytes)
            return too_large(path, limit_bytes);
        if (*size_bytes < capacity)
            return OK;
    }
}

status file_read(char **out, size_t *size_bytes, const char *path, size_t limit_bytes)
{
    *out = NULL;
    *size_bytes = 0;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(ERR_INPUT, "%s: cannot open: %s", path, strerror(errno));
    struct stat info;
    status st;
    if (fstat(fileno(file), &info) != 0)
        st = fail(ERR_INPUT, "%s: cannot read: %s", path, strerror(errno));
    else if (S_ISDIR(info.st_mode))
        st = fail(ERR_INPUT, "%s: is a folder; name a file", path);
    else if ((size_t)info.st_size > limit_bytes)
        st = too_large(path, limit_bytes);
    else
        st = read_all(out, size_bytes, file, path, (size_t)info.st_size, limit_bytes);
    fclose(file);
    if (st != OK) {
        free(*out);
        *out = NULL;
    }
    return st;
}

static status cannot_write(const file_draft *draft)
{
    return fail(ERR_RUNTIME, "%s: cannot write: %s", draft->path, strerror(errno));
}

status draft_begin(file_draft *draft, const char *path)
{
    *draft = (file_draft){path, text_format("%s.%ld.partial", path, (long)getpid()), NULL};
    if (!draft->partial)
        return fail_memory();
    draft->file = fopen(draft->partial, "wbe");
    if (draft->file)
        return OK;
    status st = cannot_write(draft);
    free(draft->partial);
    return st;
}

static status draft_write(void *context, const void *bytes, size_t size_bytes)
{
    const file_draft *draft = context;
    return fwrite(bytes, 1, size_bytes, draft->file) == size_bytes ? OK : cannot_write(draft);
}

byte_sink draft_sink(file_draft *draft)
{
    return (byte_sink){draft_write, draft};
}

status draft_overwrite(file_draft *draft, size_t offset, const void *bytes, size_t size_bytes)
{
    if (fseeko(draft->file, (off_t)offset, SEEK_SET) != 0)
        return cannot_write(draft);
    return draft_write(draft, bytes, size_bytes);
}

status draft_end(file_draft *draft, status so_far)
{
    status st = so_far;
    if (st == OK && (fflush(draft->file) != 0 || fsync(fileno(draft->file)) != 0))
        st = cannot_write(draft);
    if (fclose(draft->file) != 0 && st == OK)
        st = cannot_write(draft);
    if (st == OK && rename(draft->partial, draft->path) != 0)
        st = cannot_write(draft);
    if (st != OK)
        unlink(draft->partial);
    free(draft->partial);
    return st == OK ? folder_sync_above(draft->path) : st;
}

void drafts_remove(const char *folder, const char *pattern)
{
    char *drafts = text_format("%s.[0-9]*.partial", pattern);
    DIR *entries = drafts ? opendir(folder) : NULL;
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (fnmatch(drafts, entry->d_name, 0) == 0)
            unlinkat(dirfd(entries), entry->d_name, 0);
    if (entries)
        closedir(entries);
    free(drafts);
}

status folder_sync(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int reason = folder >= 0 && fsync(folder) == 0 ? 0 : errno;
    if (folder >= 0)
        close(folder);
    /* A folder can be writable and not readable, and some file systems sync only files. */
    if (!reason || reason == EACCES || reason == EINVAL || reason == ENOTSUP || reason == ENOSYS)
        return OK;
    return fail(ERR_RUNTIME, "%s: cannot write: %s", path, strerror(reason));
}

status folder_sync_above(const char *path)
{
    char *above = text_format("%.*s.", (int)(path_name(path) - path), path);
    status st = above ? folder_sync(above) : fail_memory();
    free(above);
    return st;
}

status file_write(const char *path, const void *data, size_t size_bytes)
{
    file_draft draft;
    TRY(draft_begin(&draft, path));
    return draft_end(&draft, draft_write(&draft, data, size_bytes));
}

status folder_create(const char *path)
{
    char *prefix = strdup(path);
    if (!prefix)
        return fail_memory();
    status st = OK;
    size_t length = strlen(path);
    for (size_t end = 1; end <= length && st == OK; end++) {
        if (end < length && path[end] != '/')
            continue;
        prefix[end] = '\0';
        int reason = mkdir(prefix, 0777) == 0 ? 0 : errno;
        if (reason && !path_is_folder(prefix))
            st = fail(ERR_INPUT, "%s: cannot make this folder: %s", prefix, strerror(reason));
        prefix[end] = path[end];
    }
    free(prefix);
    return st;
}

static bool is_hidden(const char *name)
{
    static const char *const litter[] = {"__MACOSX",   "__pycache__",  "@eaDir",
                                         "lost+found", "$RECYCLE.BIN", "System Volume Information",
                                         "Thumbs.db",  "desktop.ini"};
    for (size_t i = 0; i < COUNT_OF(litter); i++)
        if (strcmp(name, litter[i]) == 0)
            return true;
    return *name == '.';
}

/* Most file systems give an entry's type with its name, which saves a request for each. */
static string_list *choose_list(folder_entries *entries, DIR *folder, const struct dirent *entry)
{
    int type = entry->d_type;
    struct stat info;
    if ((type == DT_LNK || type == DT_UNKNOWN) &&
        fstatat(dirfd(folder), entry->d_name, &info, 0) == 0)
        type = IFTODT(info.st_mode);
    return type == DT_REG ? &entries->files : type == DT_DIR ? &entries->folders : &entries->broken;
}

status folder_list(folder_entries *out, const char *path)
{
    *out = (folder_entries){0};
    DIR *folder = opendir(path);
    if (!folder)
        return fail(ERR_INPUT, "%s: cannot list: %s", path, strerror(errno));
    status st = OK;
    while (st == OK) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry && errno)
            st = fail(ERR_INPUT, "%s: cannot list: %s", path, strerror(errno));
        if (!entry)
            break;
        if (!is_hidden(entry->d_name))
            st = strings_add(choose_list(out, folder, entry), entry->d_name, strlen(entry->d_name));
    }
    closedir(folder);
    strings_sort(&out->folders, 0, strcmp);
    strings_sort(&out->files, 0, strcmp);
    strings_sort(&out->broken, 0, strcmp);
    return st;
}

void folder_entries_release(folder_entries *entries)
{
    strings_release(&entries->folders);
    strings_release(&entries->files);
    strings_release(&entries->broken);
}

status path_join(char out[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(out, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return fail(ERR_INPUT, "%.200s: the path is too long; move the data higher up", folder);
    return OK;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_holds(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return path_join(path, folder, name) == OK && path_exists(path);
}

bool path_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

status file_read_at(void *out, int descriptor, int64_t offset, size_t size_bytes, const char *path)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t got =
            pread(descriptor, (char *)out + done, size_bytes - done, offset + (off_t)done);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return fail(ERR_INPUT, "%s: cannot read: %s", path,
                        got < 0 ? strerror(errno) : "it was cut short while open");
        done += (size_t)got;
    }
    return OK;
}

bool paths_are_same(const char *a, const char *b)
{
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

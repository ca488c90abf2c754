/* Files and folders. Every failure names the path and the system's reason. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/names.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Reads a whole file of at most `limit_bytes` and adds a NUL after it. The caller frees *out. */
status file_read(char **out, size_t *size_bytes, const char *path, size_t limit_bytes);

/* Reads exactly these bytes of an open file, which `path` names in errors. */
status file_read_at(void *out, int descriptor, int64_t offset, size_t size_bytes, const char *path);

/* Replaces `path` atomically and durably: a reader sees the old file or all of the new one. */
status file_write(const char *path, const void *data, size_t size_bytes);

/* Takes bytes in order. */
typedef struct {
    status (*write)(void *context, const void *bytes, size_t size_bytes);
    void *context;
} byte_sink;

/* file_write in parts. The bytes go to another name until the draft ends. */
typedef struct {
    const char *path; /* borrowed */
    char *partial;
    FILE *file;
} file_draft;

/* After a success, draft_end is needed. */
status draft_begin(file_draft *draft, const char *path);
byte_sink draft_sink(file_draft *draft);

/* Changes bytes that the sink has taken. Only draft_end may follow. */
status draft_overwrite(file_draft *draft, size_t offset, const void *bytes, size_t size_bytes);

/* Replaces the file if `so_far` is OK, and otherwise drops the draft. Returns the first failure. */
status draft_end(file_draft *draft, status so_far);

/* Removes what killed processes left of their drafts for the names in `folder` that match the shell
 * pattern. No draft may be in progress there. */
void drafts_remove(const char *folder, const char *pattern);

/* Makes the names in a folder outlast a power cut, where its file system can. */
status folder_sync(const char *path);

/* The same for the folder that holds `path`. */
status folder_sync_above(const char *path);

/* Makes a folder and its missing parents. */
status folder_create(const char *path);

/* Each list is in byte order. Links are followed. */
typedef struct {
    string_list folders, files;
    string_list broken; /* links to nothing, pipes and devices */
} folder_entries;

/* Leaves out hidden entries: those that start with a dot, and the folders that archivers and file
 * servers add. The caller releases *out, also after a failure. */
status folder_list(folder_entries *out, const char *path);
void folder_entries_release(folder_entries *entries);

/* Joins two parts with a slash, and refuses a result that the system could not open. */
status path_join(char out[PATH_MAX], const char *folder, const char *name);

bool path_exists(const char *path);
bool path_holds(const char *folder, const char *name);
bool path_is_folder(const char *path);

/* Whether both exist and are one file or folder. Either may be NULL. */
bool paths_are_same(const char *a, const char *b);

/* The part of `path` after its last slash. */
const char *path_name(const char *path);

#endif

/* Files and folders. Every failure names the path and the system's reason. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/names.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Reads a whole file of at most `limit_bytes` and adds a NUL after it. The caller frees *out. */
status file_read(char **out, size_t *size_bytes, const char *path, size_t limit_bytes);

/* Replaces `path` atomically: a reader sees the old file or all of the new one. */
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

/* Replaces the file if `so_far` is OK, and otherwise drops the draft. Returns the first failure. */
status draft_end(file_draft *draft, status so_far);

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
bool path_is_folder(const char *path);

/* The part of `path` after its last slash. */
const char *path_name(const char *path);

#endif

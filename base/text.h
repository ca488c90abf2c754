/* Strings: formatting, and text files as people really save them. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A short string returned by value. It lives until the end of the calling statement. */
typedef struct {
    char text[48];
} short_text;

short_text text_bytes(size_t size_bytes); /* "1.5 GiB" */
short_text text_count(int64_t count);     /* "5,978,677" */
short_text text_duration(double seconds); /* "4.2s", "3m05s", "2h10m" */

static inline const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static inline bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A new string that the caller frees, or NULL when memory runs out. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Adds to the string in `text`, and cuts what does not fit. */
void text_append(char *text, size_t capacity_bytes, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Reads a text file as UTF-8 with LF line ends. A byte order mark is dropped, UTF-16 is
 * converted, CRLF and CR become LF, and no-break spaces become spaces. A binary file is refused.
 * The caller frees *out. */
status text_read(char **out, const char *path, size_t limit_bytes);

/* Replaces the allocated *text, unless it is valid UTF-8, by its reading as Windows-1252, in which
 * Western spreadsheets save. `path` is for messages. */
status text_make_utf8(char **text, const char *path);

/* Removes white space from both ends, in place, and returns the new start. */
char *text_trim(char *text);

#endif

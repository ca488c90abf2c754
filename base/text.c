#include "base/text.h"

#include "base/file.h"
#include "base/util.h"

#include <ctype.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

short_text text_bytes(size_t size_bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && size < 100, size,
             size_bytes == 1 ? "byte" : units[unit]);
    return out;
}

short_text text_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    short_text out = {{0}};
    for (int i = 0, end = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            out.text[end++] = ',';
        out.text[end++] = digits[i];
    }
    return out;
}

short_text text_duration(double seconds)
{
    short_text out;
    int64_t whole = seconds < 1e12 ? (int64_t)seconds : (int64_t)1e12;
    if (seconds < 60)
        snprintf(out.text, sizeof out.text, "%.*fs", seconds < 10, seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m%02" PRId64 "s", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "h%02" PRId64 "m", whole / 3600,
                 whole / 60 % 60);
    return out;
}

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return length < 0 ? NULL : text;
}

void text_append(char *text, size_t capacity_bytes, const char *format, ...)
{
    size_t length = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + length, capacity_bytes - length, format, args);
    va_end(args);
}

/* Replaces *text by its UTF-8 form. */
static status convert(char **text, size_t *size_bytes, const char *encoding, const char *path)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail(ERR_INPUT, "%s: cannot convert from %s; save it as UTF-8", path, encoding);
    size_t in_left = *size_bytes, out_left = 3 * in_left;
    char *utf8 = calloc(out_left + 1, 1);
    char *in = *text, *out = utf8;
    status st = utf8 ? OK : fail_memory();
    if (st == OK && iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
        st = fail(ERR_INPUT, "%s: is not valid %s; save it as UTF-8", path, encoding);
    iconv_close(converter);
    free(*text);
    *text = utf8;
    *size_bytes = (size_t)(out - utf8);
    return st;
}

static void normalize(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (strncmp(in, "\xef\xbb\xbf", 3) == 0) {
            in += 2;
        } else if (strncmp(in, "\xc2\xa0", 2) == 0) {
            *out++ = ' ';
            in++;
        } else if (*in != '\r') {
            *out++ = *in;
        } else if (in[strspn(in, "\r")] == '\n') {
            in += strspn(in, "\r") - 1;
        } else {
            size_t run = strspn(in, "\r");
            memset(out, '\n', run);
            out += run;
            in += run - 1;
        }
    }
    *out = '\0';
}

status text_read(char **out, const char *path, size_t limit_bytes)
{
    size_t size_bytes;
    TRY(file_read(out, &size_bytes, path, limit_bytes));
    status st = OK;
    if (strncmp(*out, "\xff\xfe", 2) == 0 || strncmp(*out, "\xfe\xff", 2) == 0)
        st = convert(out, &size_bytes, "UTF-16", path);
    if (st == OK && strlen(*out) != size_bytes)
        st = fail(ERR_INPUT, "%s: is not a text file; save it as plain UTF-8 text", path);
    if (st != OK) {
        free(*out);
        *out = NULL;
        return st;
    }
    normalize(*out);
    return OK;
}

static bool is_utf8(const char *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        uint32_t code = *c++;
        if (code < 0x80)
            continue;
        if (code < 0xc0 || code >= 0xf8)
            return false;
        int more = 1 + (code >= 0xe0) + (code >= 0xf0);
        code &= 0x3fU >> more;
        for (int i = 0; i < more; i++, c++) {
            if ((*c & 0xc0) != 0x80)
                return false;
            code = code << 6 | (*c & 0x3fU);
        }
        if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
            return false;
    }
    return true;
}

status text_make_utf8(char **text, const char *path)
{
    if (is_utf8(*text))
        return OK;
    size_t size_bytes = strlen(*text);
    TRY(convert(text, &size_bytes, "WINDOWS-1252", path));
    normalize(*text);
    return OK;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

#include "engine/report/page/html/markup.h"

#include "engine/report/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *escape_of(unsigned char c)
{
    switch (c) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f ? "\xef\xbf\xbd" : NULL;
    }
}

void html_text(FILE *out, const char *text)
{
    json_t *clean = json_text(text);
    for (const char *c = clean ? json_string_value(clean) : ""; *c; c++) {
        const char *escape = escape_of((unsigned char)*c);
        if (escape)
            fputs(escape, out);
        else
            fputc(*c, out);
    }
    json_decref(clean);
}

void html_base64(FILE *out, const void *data, size_t size_bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    char text[1024];
    size_t used = 0;
    for (size_t at = 0; at < size_bytes; at += 3) {
        size_t left = size_bytes - at;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < left ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            text[used++] = i <= left ? digits[group >> (18 - 6 * i) & 63] : '=';
        if (used == sizeof text || left <= 3) {
            fwrite(text, 1, used, out);
            used = 0;
        }
    }
}

short_text html_number(double value, int digits)
{
    short_text out;
    snprintf(out.text, sizeof out.text, "%.*g", digits, value);
    char *mark = strchr(out.text, 'e');
    if (!mark)
        return out;
    int exponent = (int)strtol(mark + 1, NULL, 10);
    if (exponent > 0 && exponent < 6)
        snprintf(out.text, sizeof out.text, "%.0f", value);
    else
        snprintf(mark, sizeof out.text - (size_t)(mark - out.text), "e%d", exponent);
    return out;
}

void html_tile(FILE *out, const char *label, const char *value, const char *note)
{
    fputs("<div><dt>", out);
    html_text(out, label);
    fprintf(out, "</dt><dd>%s</dd><dd class=note>%s</dd></div>\n", value, note);
}

#include "tests/fuzz/harness/fuzz.h"

#include "base/file.h"
#include "tests/fuzz/harness/sandbox.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static span take_until(span *rest, const char *mark)
{
    const char *found = memmem(rest->data, rest->size, mark, strlen(mark));
    span taken = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    size_t used = taken.size + (found ? strlen(mark) : 0);
    *rest = (span){rest->data + used, rest->size - used};
    return taken;
}

span take_part(span *parts)
{
    return take_until(parts, "\n%%\n");
}

bool fuzz_run(const uint8_t *data, size_t size_bytes)
{
    if (sandbox_enter())
        target_prepare();
    status_set_message("no message");
    span parts = {size_bytes ? (const char *)data : "", size_bytes};
    span choices = take_until(&parts, "\n");
    bool good = target_run(choices, parts);
    sandbox_leave();
    return good;
}

bool chosen(span choices, const char *word)
{
    return memmem(choices.data, choices.size, word, strlen(word)) != NULL;
}

int chosen_digit(span choices, const char *word)
{
    take_until(&choices, word);
    return choices.size && isdigit((unsigned char)*choices.data) ? *choices.data - '0' : 0;
}

char *span_text(span from)
{
    char *text = strndup(from.data, from.size);
    expect(text);
    return text;
}

static FILE *create_file(const char *path)
{
    FILE *file = fopen(path, "wb");
    if (file)
        return file;
    char *folder = span_text((span){path, (size_t)(path_name(path) - path)});
    expect(folder_create(folder) == OK);
    free(folder);
    file = fopen(path, "wb");
    expect(file);
    return file;
}

void put_file(const char *path, span contents)
{
    FILE *file = create_file(path);
    expect(fwrite(contents.data, 1, contents.size, file) == contents.size);
    expect(fclose(file) == 0);
}

void put_text(const char *path, const char *text)
{
    put_file(path, (span){text, strlen(text)});
}

bool put_windows_text(const char *path, span text)
{
    bool may_be_utf16 = text.size && (unsigned char)*text.data >= 0xfe;
    if (may_be_utf16 || memchr(text.data, '\r', text.size))
        return false;
    FILE *file = create_file(path);
    fputs("\xef\xbb\xbf", file);
    while (text.size) {
        span line = take_until(&text, "\n");
        fwrite(line.data, 1, line.size, file);
        fputs("\r\n", file);
    }
    expect(fclose(file) == 0);
    return true;
}

void fuzz_fail(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: does not hold: %s\nThe last message was: %s\n", file, line, property,
            status_message());
    abort();
}

void expect_blame(const char *message)
{
    expect(strstr(message, ": "));
    char *blamed = span_text((span){message, strcspn(message, ":, ")});
    expect(path_exists(blamed));
    free(blamed);
}

bool accepted(status st)
{
    if (st == OK)
        return true;
    expect(st == ERR_INPUT);
    expect_blame(status_message());
    return false;
}

bool is_json_text(const char *text)
{
    json_t *string = json_string(text);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

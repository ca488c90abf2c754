#include "engine/io/kinds.h"

#include "base/text.h"
#include "engine/io/safetensors_layout.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* A valid length can begin like any other format, so this is asked first. */
static bool is_safetensors(const char *start)
{
    uint64_t length;
    memcpy(&length, start, sizeof length);
    const char *json = start + LENGTH_BYTES;
    return json[strspn(json, " \t\r\n")] == '{' && length >> 48 == 0;
}

/* In a protocol buffer, the byte after the first tag and the number that follows it. */
static char after_first_number(const char *start)
{
    int at = 1;
    while (at < 10 && start[at] & 0x80)
        at++;
    return start[at + 1];
}

static bool is_prototxt(const char *start)
{
    if (text_starts_with(start, "\xef\xbb\xbf"))
        start += 3;
    for (const char *c = start; *c; c++)
        if (iscntrl((unsigned char)*c) && !isspace((unsigned char)*c))
            return false;
    start += strspn(start, " \t\r\n");
    return fnmatch("@(#|name:|net:|input:|layer?(s)*( ){)*", start, FNM_EXTMATCH) == 0;
}

/* What is often given in place of weights, or NULL. */
static const char *other_kind(const char *start)
{
    if (text_starts_with(start, "version https://git-lfs"))
        return "is a Git LFS pointer, not the weights; fetch them with git lfs pull";
    if (text_starts_with(start, "PK\x03\x04") ||
        (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5))
        return "is a zip or pickle file, as PyTorch's torch.save writes; convert it with "
               "safetensors.torch.save_file(torch.load(FILE), \"model.safetensors\")";
    if (strcasestr(start, "<!doctype html") || strcasestr(start, "<html"))
        return "is a web page, not the weights; download the file itself";
    if (text_starts_with(start, "\x1f\x8b"))
        return "is compressed with gzip; unpack it with gunzip, or with tar xf if it is a model "
               "downloaded from DIGITS";
    if (text_starts_with(start, "\x89HDF\r\n"))
        return "is an HDF5 file; if Caffe wrote it, make a caffemodel with "
               "caffe.Net(PROTOTXT, FILE, caffe.TEST).save(\"model.caffemodel\")";
    /* Both begin with a number. A state's second field is a name or a blob, a mean's a number. */
    char second = after_first_number(start);
    if (start[0] == '\x08' && (second == '\x12' || second == '\x1a'))
        return "is a Caffe solver's state, not the weights; name the .caffemodel of the same "
               "iteration";
    if (start[0] == '\x08' && second == '\x10')
        return "is a mean image, not the weights; give it as data.mean_image";
    if (is_prototxt(start))
        return "is a prototxt, not the weights; name the .caffemodel, and give a network as "
               "model.name";
    return NULL;
}

/* A NetParameter begins with its name (field 1), or else with a layer (100, or 2 in old files). */
static bool is_caffemodel(const char *start, const char *path)
{
    int length = (unsigned char)start[1], room = FILE_START_BYTES - 2, text = 0;
    while (text < length && text < room && !iscntrl((unsigned char)start[2 + text]))
        text++;
    char second = after_first_number(start);
    bool named = start[0] == '\x0a' &&
                 (text == room ||
                  (text == length && start[2 + text] && strchr("\x12\x1a(2\xa2", start[2 + text])));
    bool old_layer = start[0] == '\x12' && second && strchr("\x0a\x12\x1a\"", second);
    return named || old_layer || text_starts_with(start, "\xa2\x06") ||
           fnmatch("*.caffemodel", path, FNM_CASEFOLD) == 0;
}

status expect_safetensors(const file_start *start, const char *path)
{
    if (is_safetensors(start->bytes))
        return OK;
    const char *what = other_kind(start->bytes);
    if (!what)
        what = is_caffemodel(start->bytes, path) ? "is a caffemodel, not a safetensors file"
                                                 : "is not a safetensors file";
    return fail(ERR_INPUT, "%s: %s", path, what);
}

bool weights_are_caffemodel(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block */
    if (descriptor < 0)
        return false;
    file_start start = {0};
    ssize_t got = pread(descriptor, start.bytes, FILE_START_BYTES, 0);
    close(descriptor);
    return got > 0 && !is_safetensors(start.bytes) && !other_kind(start.bytes) &&
           is_caffemodel(start.bytes, path);
}

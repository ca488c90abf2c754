#include "engine/io/checksum.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { DIGITS = sizeof CHECKSUM_BLANK - 1, PIECE_BYTES = 64 << 10 };

/* The offset of the digits among a file's first bytes, or 0. */
static size_t find_digits(const char *start, size_t size_bytes)
{
    static const char before[] = "\"" CHECKSUM_KEY "\":\"";
    size_t reach = size_bytes < CHECKSUM_REACH_BYTES ? size_bytes : CHECKSUM_REACH_BYTES;
    const char *found = memmem(start, reach, before, strlen(before));
    size_t offset = found ? (size_t)(found - start) + strlen(before) : 0;
    return offset + DIGITS <= reach ? offset : 0;
}

static void print_digits(char out[DIGITS + 1], const XXH3_state_t *sum)
{
    snprintf(out, DIGITS + 1, "%016" PRIx64, (uint64_t)XXH3_64bits_digest(sum));
}

typedef struct {
    XXH3_state_t sum;
    byte_sink to;
    size_t digits_at;
} summing_sink;

static status add_and_write(void *context, const void *bytes, size_t size_bytes)
{
    summing_sink *s = context;
    if (!s->digits_at)
        s->digits_at = find_digits(bytes, size_bytes);
    assert(s->digits_at);
    XXH3_64bits_update(&s->sum, bytes, size_bytes);
    return s->to.write(s->to.context, bytes, size_bytes);
}

status checksum_write(file_draft *draft, file_contents contents)
{
    summing_sink s = {.to = draft_sink(draft)};
    XXH3_64bits_reset(&s.sum);
    TRY(contents.write((byte_sink){add_and_write, &s}, contents.context));
    char digits[DIGITS + 1];
    print_digits(digits, &s.sum);
    return draft_overwrite(draft, s.digits_at, digits, DIGITS);
}

/* The caller looks at the stream for errors. */
static checksum_verdict read_through(FILE *file, bool even_if_absent)
{
    char piece[PIECE_BYTES], stored[DIGITS] = "", found[DIGITS + 1];
    size_t got = fread(piece, 1, sizeof piece, file), digits_at = find_digits(piece, got);
    if (digits_at) {
        memcpy(stored, piece + digits_at, DIGITS);
        memset(piece + digits_at, '0', DIGITS);
    } else if (!even_if_absent) {
        return CHECKSUM_ABSENT;
    }
    XXH3_state_t sum = {0};
    XXH3_64bits_reset(&sum);
    XXH3_64bits_update(&sum, piece, got);
    while (!feof(file) && !ferror(file)) {
        got = fread(piece, 1, sizeof piece, file);
        XXH3_64bits_update(&sum, piece, got);
    }
    print_digits(found, &sum);
    if (!digits_at)
        return CHECKSUM_ABSENT;
    return memcmp(stored, found, DIGITS) == 0 ? CHECKSUM_RIGHT : CHECKSUM_WRONG;
}

static status examine(checksum_verdict *out, const char *path, bool even_if_absent)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return fail(ERR_INPUT, "%s: cannot read: it is not a file", path);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(ERR_INPUT, "%s: cannot open: %s", path, strerror(errno));
    *out = read_through(file, even_if_absent);
    status st = ferror(file) ? fail(ERR_INPUT, "%s: cannot read: %s", path, strerror(errno)) : OK;
    fclose(file);
    return st;
}

status checksum_examine(checksum_verdict *out, const char *path)
{
    return examine(out, path, true);
}

status checksum_refuse_wrong(const char *path)
{
    checksum_verdict verdict;
    if (examine(&verdict, path, false) != OK || verdict != CHECKSUM_WRONG)
        return OK;
    (void)fail_checksum(path);
    return fail(ERR_INPUT, "%s; copy it again, or use another checkpoint", status_message());
}

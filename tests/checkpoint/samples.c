#include "tests/checkpoint/samples.h"

#include "engine/io/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool has_checksum(const sample *s)
{
    return !s->format || strcmp(s->format, "1") != 0;
}

status sample_write(byte_sink to, void *context)
{
    const sample *s = context;
    char step[24];
    snprintf(step, sizeof step, "%" PRId64, s->step);
    const char *format = s->format ? s->format : CHECKPOINT_FORMAT;
    const char *const notes[] = {
        CHECKSUM_KEY, CHECKSUM_BLANK, "checkpoint_format",           format, "step",
        step,         "kind",         checkpoint_kind_name(s->kind), NULL};
    TRY(safetensors_write_header(to, "sample", &(stored_tensor){"w", 1, {8}}, 1,
                                 has_checksum(s) ? notes : notes + 2));
    return to.write(to.context, s->values, sizeof s->values);
}

const char *sample_path(int64_t step)
{
    static char path[PATH_MAX];
    assert_ok(checkpoint_path(path, FOLDER, step));
    return path;
}

void sample_store(sample s)
{
    file_draft draft;
    assert_ok(folder_create(FOLDER));
    assert_ok(draft_begin(&draft, sample_path(s.step)));
    status st = has_checksum(&s) ? checksum_write(&draft, (file_contents){sample_write, &s})
                                 : sample_write(draft_sink(&draft), &s);
    assert_ok(draft_end(&draft, st));
}

void sample_damage(int64_t step)
{
    char *bytes;
    size_t size_bytes;
    assert_ok(file_read(&bytes, &size_bytes, sample_path(step), 4096));
    bytes[size_bytes - 1] ^= 1;
    assert_ok(file_write(sample_path(step), bytes, size_bytes));
    free(bytes);
}

short_text steps_on_disk(void)
{
    short_text out = {""};
    int64_t *steps;
    int count;
    assert_ok(checkpoint_list(&steps, &count, FOLDER));
    while (count-- > 0)
        text_append(out.text, sizeof out.text, "%" PRId64 "%s", steps[count], count ? " " : "");
    free(steps);
    return out;
}

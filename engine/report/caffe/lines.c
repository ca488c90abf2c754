#include "engine/report/caffe/lines.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/checkpoint/disk/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FIRST_LINE "Written by trainer in the style of Caffe, format 1"

void caffe_line_begin(FILE *out, const char *place, double seconds_ago)
{
    const int64_t million = 1000000;
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t us = now.tv_sec * million + now.tv_nsec / 1000 - (int64_t)(seconds_ago * 1e6);
    time_t seconds = us / million;
    struct tm t = {0};
    localtime_r(&seconds, &t);
    fprintf(out, "I%02d%02d %02d:%02d:%02d.%06d %5d %s] ", t.tm_mon + 1, t.tm_mday, t.tm_hour,
            t.tm_min, t.tm_sec, (int)(us % million), (int)getpid(), place);
}

/* The steps that had been taken when this message's subject began, or 0 if it only adds to the
 * line before. */
static int64_t steps_before(const char *message)
{
    if (text_starts_with(message, "Iteration "))
        return strtoll(message + strlen("Iteration "), NULL, 10);
    if (text_starts_with(message, "Snapshotting ") || text_starts_with(message, "Resuming "))
        return checkpoint_step_of(path_name(message));
    return text_starts_with(message, "Optimization Done") ? INT64_MAX : 0;
}

/* The size of the lines to keep, or -1 if they are not ours. A kill may have cut the last short. */
static off_t bytes_before(FILE *file, int64_t done_steps)
{
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0; kept += length) {
        if (line[length - 1] != '\n')
            break;
        line[length - 1] = '\0';
        const char *end = strstr(line, "] "), *message = end ? end + 2 : "";
        if (kept == 0 && strcmp(message, FIRST_LINE) != 0)
            kept = -1;
        if (kept < 0 || steps_before(message) >= done_steps)
            break;
    }
    free(line);
    return kept;
}

status caffe_lines_open(FILE **out, bool *is_new, const char *path, int64_t done_steps)
{
    FILE *file = *out = fopen(path, "a+e");
    off_t kept = file ? bytes_before(file, done_steps) : 0;
    if (file && ferror(file))
        return fail(ERR_RUNTIME, "%s: cannot read: %s", path, strerror(errno));
    if (kept < 0)
        return fail(ERR_INPUT,
                    "%s: a run would overwrite this file, which is not as trainer wrote it; move "
                    "it away, or set run.caffe_log_every=0",
                    path);
    if (!file || ftruncate(fileno(file), kept) != 0 || fseeko(file, 0, SEEK_END) != 0)
        return fail(ERR_RUNTIME, "%s: cannot write: %s", path, strerror(errno));
    *is_new = kept == 0;
    if (*is_new) {
        caffe_line_begin(file, "trainer:0", 0);
        fputs(FIRST_LINE "\n", file);
    }
    return OK;
}

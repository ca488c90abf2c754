#include "engine/report/page/events/events.h"

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"
#include "engine/report/page/events/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Readers take the files that have "tfevents" in their names, in the order of those names. */
#define NAME_START "events.out.tfevents."
#define NAME_END ".trainer"
enum { NAME_DIGITS = 10 };

struct event_log {
    FILE *file;
    char path[PATH_MAX];
    crc_table crc;
    event_stamp first; /* of this file; earlier steps are in the others */
    int64_t done_steps;
    int64_t step; /* of `values` */
    event_values values;
};

/* Where the earlier files are to end: before the first record of `stamp.step`. */
typedef struct {
    int file;
    off_t offset;
    event_stamp stamp;
} cut_point;

static double wall_seconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static status cannot_write(const char *path)
{
    return fail(ERR_RUNTIME, "%s: cannot write: %s", path, strerror(errno));
}

/* The number in the name of one of our files, or else -1. */
static int64_t number_of(const char *name)
{
    if (!text_starts_with(name, NAME_START))
        return -1;
    const char *digits = name + strlen(NAME_START);
    if (strspn(digits, "0123456789") != NAME_DIGITS || strcmp(digits + NAME_DIGITS, NAME_END) != 0)
        return -1;
    return strtoll(digits, NULL, 10);
}

/* Moves the cut on through one file. The last step that it finds is cut off too, since a kill may
 * have come between that step's records. Returns whether to go on to the next file. */
static bool advance_cut(cut_point *cut, const event_log *log, FILE *file, int index)
{
    for (;;) {
        off_t offset = ftello(file);
        event_stamp stamp;
        if (!record_read(&stamp, file, &log->crc))
            return feof(file) && ftello(file) == offset;
        if (stamp.step > log->done_steps)
            return false;
        if (stamp.step > cut->stamp.step)
            *cut = (cut_point){index, offset, stamp};
    }
}

static status find_cut(cut_point *cut, const event_log *log, const char *folder,
                       const string_list *names)
{
    bool sound = true;
    for (int i = 0; sound && i < names->count; i++) {
        char path[PATH_MAX];
        if (number_of(strings_at(names, i)) < 0)
            continue;
        TRY(path_join(path, folder, strings_at(names, i)));
        FILE *file = fopen(path, "rbe");
        if (!file)
            return fail(ERR_RUNTIME, "%s: cannot open: %s", path, strerror(errno));
        sound = advance_cut(cut, log, file, i);
        fclose(file);
    }
    return OK;
}

static status begin_file(event_log *log, const char *folder, const string_list *names)
{
    cut_point cut = {.stamp.wall_seconds = wall_seconds()};
    /* The clock of an earlier start's machine may have been ahead of this one's. */
    int64_t number = (int64_t)cut.stamp.wall_seconds;
    TRY(find_cut(&cut, log, folder, names));
    for (int i = cut.file; i < names->count; i++) {
        if (number_of(strings_at(names, i)) < 0)
            continue;
        number = max_i64(number, number_of(strings_at(names, i)) + 1);
        TRY(path_join(log->path, folder, strings_at(names, i)));
        if (truncate(log->path, i == cut.file ? cut.offset : 0) != 0)
            return cannot_write(log->path);
    }
    char name[64];
    snprintf(name, sizeof name, NAME_START "%0*" PRId64 NAME_END, NAME_DIGITS, number);
    TRY(path_join(log->path, folder, name));
    log->file = fopen(log->path, "wbxe");
    if (!log->file)
        return cannot_write(log->path);
    log->first = cut.stamp;
    record_write_start(log->file, &log->crc, log->first);
    return OK;
}

status event_log_create(event_log **out, const char *folder, int64_t done_steps)
{
    *out = NULL;
    event_log *log = calloc(1, sizeof *log);
    if (!log)
        return fail_memory();
    crc_table_fill(&log->crc);
    log->done_steps = done_steps;
    folder_entries entries = {0};
    status st = folder_create(folder);
    if (st == OK)
        st = folder_list(&entries, folder);
    if (st == OK)
        st = begin_file(log, folder, &entries.files);
    folder_entries_release(&entries);
    if (st == OK)
        *out = log;
    else
        event_log_destroy(log);
    return st;
}

void event_log_destroy(event_log *log)
{
    if (log && log->file)
        fclose(log->file);
    free(log);
}

/* metrics.jsonl has no times, so a step that is restored from it gets the last one known. */
static void write_values(event_log *log)
{
    if (log->values.size_bytes == 0)
        return;
    double seconds = log->step <= log->done_steps ? log->first.wall_seconds : wall_seconds();
    record_write_values(log->file, &log->crc, (event_stamp){seconds, log->step}, &log->values);
    log->values.size_bytes = 0;
}

void event_log_add(event_log *log, const char *tag, int64_t step, double value)
{
    if (step < log->first.step)
        return;
    if (step != log->step)
        write_values(log);
    log->step = step;
    if (event_values_add(&log->values, tag, (float)value))
        return;
    write_values(log);
    event_values_add(&log->values, tag, (float)value);
}

status event_log_flush(event_log *log)
{
    write_values(log);
    return fflush(log->file) == 0 && !ferror(log->file) ? OK : cannot_write(log->path);
}

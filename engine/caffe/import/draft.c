#include "engine/caffe/import/draft.h"

#include "base/array.h"
#include "base/file.h"
#include "base/util.h"
#include "engine/config/value/value.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COMMENT_COLUMNS = 98 };

void ini_add(ini_draft *ini, draft_entry entry)
{
    draft_entry *entries = array_grow(ini->entries, ini->count, sizeof entry);
    ini->starved |= !entries;
    if (!entries)
        return;
    ini->entries = entries;
    entries[ini->count++] = entry;
}

void ini_release(ini_draft *ini)
{
    free(ini->entries);
}

/* The field as its file has it: "solver.prototxt:7 gamma: 0.1". */
static const char *ini_quote(const proto_field *field)
{
    const char *quote = field->quoted ? "\"" : "";
    return prototxt_format(field->file, "%s:%d %s%s%s%.200s%s",
                           path_name(prototxt_path(field->file)), field->line, field->name,
                           field->text ? ": " : "", quote, field->text ? field->text : "", quote);
}

void ini_set(ini_draft *ini, const char *key, const char *value, const proto_field *from,
             const char *remark)
{
    const char *comment = from ? ini_quote(from) : remark;
    if (from && remark)
        comment = ini_text(ini, "%s. %s", comment, remark);
    ini_add(ini,
            (draft_entry){ENTRY_SETTING, key, value, from ? proto_where(from) : NULL, comment, 0});
}

void ini_offer(ini_draft *ini, const char *key, const char *value, const char *comment)
{
    ini_add(ini,
            (draft_entry){.kind = ENTRY_OFFER, .key = key, .value = value, .comment = comment});
}

void ini_note(ini_draft *ini, const char *text)
{
    ini_add(ini, (draft_entry){.kind = ENTRY_NOTE, .comment = text});
}

void ini_warn(ini_draft *ini, const char *text)
{
    ini_add(ini, (draft_entry){.kind = ENTRY_WARNING, .comment = text});
}

void ini_idle(ini_draft *ini, proto_field *field, const char *reason)
{
    if (!field)
        return;
    proto_skip(field);
    ini_add(ini, (draft_entry){.kind = ENTRY_IDLE,
                               .comment = ini_text(ini, "%s. %s", ini_quote(field), reason)});
}

typedef struct {
    FILE *out;
    int line_count;
} writer;

/* A line break in a user's text would end the comment, and an escape would reach the terminal. */
static void write_plain(FILE *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        fputc((unsigned char)text[i] < ' ' || text[i] == '\x7f' ? '?' : text[i], out);
}

static void end_line(writer *w)
{
    fputc('\n', w->out);
    w->line_count++;
}

/* Breaks at spaces, so a long path overruns its line. */
static void write_comment(writer *w, const char *text)
{
    while (text && *text) {
        size_t length = strcspn(text, " ");
        while (text[length]) {
            size_t longer = length + 1 + strcspn(text + length + 1, " ");
            if (longer > COMMENT_COLUMNS)
                break;
            length = longer;
        }
        fputs("; ", w->out);
        write_plain(w->out, text, length);
        end_line(w);
        text += length + (text[length] != '\0');
    }
}

static void write_setting(writer *w, draft_entry *entry, const char *name)
{
    write_comment(w, entry->comment);
    fprintf(w->out, "%s%s =", entry->kind == ENTRY_OFFER ? ";" : "", name);
    if (*entry->value) {
        fputc(' ', w->out);
        config_write_value(w->out, entry->value);
    }
    end_line(w);
    entry->line = w->line_count;
}

/* A section with no entries gets no heading, since [augment] would turn that on. */
static void write_section(writer *w, ini_draft *ini, const char *name)
{
    size_t length = strlen(name);
    bool started = false;
    for (int i = 0; i < ini->count; i++) {
        draft_entry *entry = &ini->entries[i];
        if (!entry->key || strncmp(entry->key, name, length) != 0 || entry->key[length] != '.')
            continue;
        if (!started) {
            end_line(w);
            fprintf(w->out, "[%s]", name);
            end_line(w);
        }
        started = true;
        write_setting(w, entry, entry->key + length + 1);
    }
}

static void write_file(FILE *out, ini_draft *ini)
{
    writer w = {.out = out};
    for (int i = 0; i < ini->count; i++) {
        const draft_entry *entry = &ini->entries[i];
        if (entry->kind == ENTRY_NOTE)
            write_comment(&w, entry->comment);
        if (entry->kind == ENTRY_WARNING)
            write_comment(&w, ini_text(ini, "WARNING: %s", entry->comment));
    }
    for (section_id id = 0; id < SECTION_PLAIN_COUNT; id++)
        write_section(&w, ini, config_sections[id]->name);
    const char *heading = "\n; These fields of the solver have no effect here.\n";
    for (int i = 0; i < ini->count; i++) {
        if (ini->entries[i].kind != ENTRY_IDLE)
            continue;
        fputs(heading, out);
        heading = "";
        write_comment(&w, ini->entries[i].comment);
    }
}

static void write_notes(FILE *out, ini_draft *ini)
{
    for (entry_kind kind = ENTRY_NOTE; kind <= ENTRY_WARNING; kind++) {
        for (int i = 0; i < ini->count; i++) {
            const draft_entry *entry = &ini->entries[i];
            if (entry->kind != kind)
                continue;
            fputs(kind == ENTRY_WARNING ? "warning: " : "", out);
            write_plain(out, entry->comment, strlen(entry->comment));
            fputc('\n', out);
        }
    }
}

static status write_to_memory(char **out, ini_draft *ini, void (*write)(FILE *, ini_draft *))
{
    size_t size_bytes;
    FILE *stream = open_memstream(out, &size_bytes);
    if (!stream)
        return fail_memory();
    write(stream, ini);
    bool failed = ferror(stream);
    return fclose(stream) != 0 || failed || !*out ? fail_memory() : OK;
}

/* The user never sees the file at `path`, so name what its line was made from. */
static status blame_source(status st, const ini_draft *ini, const char *path)
{
    const char *message = status_message(), *where = prototxt_path(ini->solver);
    size_t length = strlen(path);
    if (strncmp(message, path, length) != 0 || message[length] != ':')
        return st;
    char *reason;
    long line = strtol(message + length + 1, &reason, 10);
    for (int i = 0; i < ini->count; i++)
        if (ini->entries[i].line == line && ini->entries[i].where)
            where = ini->entries[i].where;
    return fail(st, "%s: %s", where, reason + strspn(reason, ": "));
}

/* The config's own rules are the judge of every value, so none is repeated here. */
static status check_loads(const ini_draft *ini, const char *text)
{
    int file = memfd_create("import", MFD_CLOEXEC);
    size_t size_bytes = strlen(text);
    status st = OK;
    if (file < 0 || write(file, text, size_bytes) != (ssize_t)size_bytes)
        st = fail(ERR_RUNTIME, "cannot make a file in memory: %s", strerror(errno));
    if (st == OK) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        config *cfg;
        st = config_load(&cfg, path, NULL, 0);
        config_destroy(cfg);
        if (st != OK)
            st = blame_source(st, ini, path);
    }
    if (file >= 0)
        close(file);
    return st;
}

status ini_finish(char **text, char **notes, ini_draft *ini)
{
    *text = *notes = NULL;
    if (ini->starved)
        return fail_memory();
    TRY(write_to_memory(text, ini, write_file));
    TRY(write_to_memory(notes, ini, write_notes));
    TRY(prototxt_failure(ini->solver));
    return check_loads(ini, *text);
}

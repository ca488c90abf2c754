/* The INI file in the making. Entries come in any order and are written by section. Their strings
 * live as long as the solver's file, which also keeps any failure. */
#ifndef ENGINE_CAFFE_IMPORT_DRAFT_H
#define ENGINE_CAFFE_IMPORT_DRAFT_H

#include "engine/caffe/text/prototxt.h"

typedef enum {
    ENTRY_NOTE,    /* heads the file, and is told to the user */
    ENTRY_WARNING, /* likewise */
    ENTRY_SETTING,
    ENTRY_OFFER, /* a setting that is commented out */
    ENTRY_IDLE,  /* a field of the solver that has no effect */
} entry_kind;

typedef struct {
    entry_kind kind;
    const char *key, *value; /* "data.std" and "256"; a value may be empty */
    const char *where;       /* what to blame if the value is refused, or NULL for the solver */
    const char *comment;     /* may be NULL */
    int line;                /* in the file as last written */
} draft_entry;

typedef struct {
    prototxt *solver;
    draft_entry *entries;
    int count;
    bool starved;
} ini_draft;

void ini_add(ini_draft *ini, draft_entry entry);
void ini_release(ini_draft *ini);

/* A string that lives as long as the entries. */
#define ini_text(ini, ...) prototxt_format((ini)->solver, __VA_ARGS__)

/* The comment quotes `from` and adds `remark`. Either may be NULL. */
void ini_set(ini_draft *ini, const char *key, const char *value, const proto_field *from,
             const char *remark);
void ini_offer(ini_draft *ini, const char *key, const char *value, const char *comment);
void ini_note(ini_draft *ini, const char *text);
void ini_warn(ini_draft *ini, const char *text);

/* Takes the field, if it is not NULL, and says why it changes nothing. */
void ini_idle(ini_draft *ini, proto_field *field, const char *reason);

/* Gives the file, once config_load has accepted it, and the notes. The caller frees both, also
 * after a failure. */
status ini_finish(char **text, char **notes, ini_draft *ini);

#endif

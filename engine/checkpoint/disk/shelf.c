#include "engine/checkpoint/disk/shelf.h"

#include "engine/io/checksum.h"
#include "engine/io/safetensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct shelf_entry {
    int64_t step;
    struct stat seen;
    checkpoint_kind kind; /* CHECKPOINT_UNKNOWN for a file to leave alone */
    bool is_wanted;
} shelf_entry;

static void warn(const shelf *s, const char *outcome)
{
    fprintf(s->warnings, "Warning  %s; %s\n", status_message(), outcome);
}

int64_t shelf_linked_step(const char *best_link)
{
    char target[PATH_MAX] = "";
    if (readlink(best_link, target, sizeof target - 1) < 0)
        return 0;
    return checkpoint_step_of(path_name(target));
}

static bool have_one_checksum(const safetensors *a, const safetensors *b)
{
    const char *first = safetensors_metadata(a, CHECKSUM_KEY);
    const char *second = safetensors_metadata(b, CHECKSUM_KEY);
    return first && second && strcmp(first, second) == 0;
}

/* As a copy of the folder that followed links leaves it. Replacing it loses nothing. */
static bool link_became_a_copy(const shelf *s)
{
    safetensors *copy = NULL, *original = NULL;
    bool opened = safetensors_open(&copy, s->best_link) == OK;
    const char *step = opened ? safetensors_metadata(copy, "step") : NULL;
    char path[PATH_MAX];
    checksum_verdict verdict;
    bool same = step && checkpoint_path(path, s->folder, strtoll(step, NULL, 10)) == OK &&
                safetensors_open(&original, path) == OK && have_one_checksum(copy, original) &&
                checksum_examine(&verdict, path) == OK && verdict == CHECKSUM_RIGHT &&
                checksum_examine(&verdict, s->best_link) == OK && verdict == CHECKSUM_RIGHT;
    safetensors_close(original);
    safetensors_close(copy);
    return same;
}

static status link_best(const shelf *s, int64_t step)
{
    char path[PATH_MAX], target[PATH_MAX], partial[PATH_MAX + sizeof ".0.partial"];
    TRY(checkpoint_path(path, s->folder, step));
    TRY(checkpoint_path(target, path_name(s->folder), step));
    int64_t linked = shelf_linked_step(s->best_link);
    if (!path_exists(path)) {
        if (linked)
            unlink(s->best_link);
        return OK;
    }
    if (linked == step)
        return OK;
    if (!linked && path_exists(s->best_link) && !link_became_a_copy(s))
        return fail(ERR_RUNTIME, "%s: a file is in the way of this link, so move it away",
                    s->best_link);
    snprintf(partial, sizeof partial, "%s.0.partial", s->best_link);
    if (symlink(target, partial) != 0 || rename(partial, s->best_link) != 0)
        return fail(ERR_RUNTIME, "%s: cannot make this link: %s", s->best_link, strerror(errno));
    return folder_sync_above(s->best_link);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static shelf_entry look_at(const shelf *s, const char *path, int64_t step)
{
    shelf_entry entry = {.step = step, .kind = CHECKPOINT_UNKNOWN};
    if (lstat(path, &entry.seen) != 0)
        return entry;
    for (int i = 0; i < s->known_count; i++)
        if (s->known[i].step == step && is_unchanged(&s->known[i].seen, &entry.seen))
            return s->known[i];
    checkpoint_facts facts;
    if (checkpoint_examine(&facts, s->folder, step) != OK) {
        warn(s, "it stays, beside the checkpoints that are kept");
    } else if (facts.damaged) {
        warn(s, "its name now ends in .damaged");
        if (checkpoint_mark_damaged(s->folder, step) != OK)
            warn(s, "it stays as it is");
    } else {
        entry.kind = facts.kind;
    }
    return entry;
}

/* Returns how many sound files it marks. */
static int64_t mark_wanted(shelf_entry *entries, int count, int64_t keep,
                           shelf_favourites favourites)
{
    int64_t sound = 0, counted = 0, wanted = 0;
    for (shelf_entry *e = entries; e < entries + count; e++) {
        if (e->kind == CHECKPOINT_UNKNOWN)
            continue;
        bool is_newest = sound++ == 0;
        /* A final checkpoint that a longer run has passed is one like any other. */
        bool counts = e->kind == CHECKPOINT_ROUTINE || (e->kind == CHECKPOINT_FINAL && !is_newest);
        bool is_recent = counts && counted++ < keep;
        e->is_wanted =
            is_newest || is_recent || e->step == favourites.best || e->step == favourites.spare;
        wanted += e->is_wanted;
    }
    return wanted;
}

static status prune_steps(shelf *s, const int64_t *steps, int count, shelf_favourites favourites)
{
    shelf_entry *entries = calloc((size_t)count, sizeof *entries);
    if (!entries)
        return fail_memory();
    char path[PATH_MAX];
    for (int i = 0; i < count; i++)
        entries[i] = checkpoint_path(path, s->folder, steps[i]) == OK
                         ? look_at(s, path, steps[i])
                         : (shelf_entry){.kind = CHECKPOINT_UNKNOWN};
    int64_t kept = mark_wanted(entries, count, s->keep, favourites);
    for (int i = 0; i < count; i++) {
        if (entries[i].kind == CHECKPOINT_UNKNOWN || entries[i].is_wanted || kept++ < s->keep)
            continue;
        if (checkpoint_path(path, s->folder, steps[i]) == OK && unlink(path) != 0)
            fprintf(s->warnings, "Warning  %s: cannot delete: %s\n", path, strerror(errno));
    }
    free(s->known);
    s->known = entries;
    s->known_count = count;
    return OK;
}

static status prune(shelf *s, shelf_favourites favourites)
{
    int64_t *steps;
    int count;
    status st = checkpoint_list(&steps, &count, s->folder);
    if (st == OK && count > 1)
        st = prune_steps(s, steps, count, favourites);
    free(steps);
    return st;
}

void shelf_tidy(shelf *s, shelf_favourites favourites)
{
    if (link_best(s, favourites.best) != OK && !s->warned_of_link) {
        warn(s, "the best checkpoint is kept all the same");
        s->warned_of_link = true;
    }
    if (s->keep && prune(s, favourites) != OK)
        warn(s, "no checkpoint was deleted");
    /* Pruning may have found the best damaged. */
    if (shelf_linked_step(s->best_link) && !path_exists(s->best_link))
        unlink(s->best_link);
}

void shelf_release(shelf *s)
{
    free(s->known);
}

#include "data/formats/files/layout.h"

#include "base/text.h"
#include "base/util.h"
#include "data/cache/entry.h"
#include "data/formats/files/index.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* How far down any search goes, since links may lead in circles. */
enum { MAX_DEPTH = 4 };

/* In order of preference. */
static const char *const train_words[] = {"train", "training", NULL};
static const char *const val_words[] = {"val", "valid", "validation", NULL};
static const char *const test_words[] = {"test", "testing", NULL};

bool layout_is_called(const char *name, const char *word, size_t length)
{
    static const char *const endings[] = {"",    "images", "image", "imgs",
                                          "img", "data",   "set",   "dataset"};
    if (strncasecmp(name, word, length) != 0)
        return false;
    name += length + strspn(name + length, "_- ");
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (strcasecmp(name, endings[i]) == 0)
            return true;
    return false;
}

bool layout_is_any(const char *name, const char *const *words)
{
    for (; *words; words++)
        if (layout_is_called(name, *words, strlen(*words)))
            return true;
    return false;
}

/* Whether `folder` is on the way to `target`, which may be NULL and need not exist yet. */
static bool leads_to(const char *folder, const char *target)
{
    struct stat here, there;
    if (!target || stat(folder, &here) != 0)
        return false;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", target);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        if (stat(path, &there) == 0 && there.st_dev == here.st_dev && there.st_ino == here.st_ino)
            return true;
    }
    return false;
}

/* Earlier runs are known by their files. A class folder costs only its first entries. */
static bool is_ours(const char *path, const dataset_options *options, int depth)
{
    DIR *stream = depth < MAX_DEPTH ? opendir(path) : NULL;
    if (!stream)
        return false;
    bool marked = strcmp(path_name(path), ENTRY_FOLDER) == 0 ||
                  (path_holds(path, "config.ini") && path_holds(path, "metrics.jsonl"));
    bool has_ours = false, has_other = false;
    for (const struct dirent *entry; !has_other && (entry = readdir(stream));) {
        char child[PATH_MAX];
        if (*entry->d_name == '.')
            continue;
        if (image_extension(entry->d_name) || path_join(child, path, entry->d_name) != OK)
            has_other = true;
        else if (!marked && entry->d_type != DT_REG && path_is_folder(child))
            has_other = !(has_ours = is_ours(child, options, depth + 1));
    }
    closedir(stream);
    return !has_other && (marked || has_ours || leads_to(path, options->output) ||
                          leads_to(path, options->cache_dir));
}

status layout_list(folder_entries *out, const char *path, const dataset_options *options)
{
    TRY(folder_list(out, path));
    int kept = 0;
    for (int i = 0; i < out->folders.count; i++) {
        char child[PATH_MAX];
        TRY(path_join(child, path, strings_at(&out->folders, i)));
        if (!is_ours(child, options, 0))
            out->folders.starts[kept++] = out->folders.starts[i];
    }
    out->folders.count = kept;
    return OK;
}

/* Whether `path` has subfolders, and no image beside them. */
static bool has_only_folders(const char *path)
{
    folder_entries entries;
    bool only = folder_list(&entries, path) == OK && entries.folders.count > 0;
    for (int i = 0; only && i < entries.files.count; i++)
        only = !image_extension(strings_at(&entries.files, i));
    folder_entries_release(&entries);
    return only;
}

/* Enters a lone folder that holds only folders or is called train, unless it is one of `classes`,
 * which may be NULL. Unpacking train.zip often gives train/train. Returns whether it did. */
static bool enter_wrapper(char path[PATH_MAX], const class_list *classes,
                          const dataset_options *options)
{
    folder_entries entries;
    char inner[PATH_MAX];
    int label;
    bool lone = layout_list(&entries, path, options) == OK && entries.folders.count == 1;
    const char *name = lone ? strings_at(&entries.folders, 0) : NULL;
    bool wraps = lone && path_join(inner, path, name) == OK &&
                 (layout_is_any(name, train_words) || has_only_folders(inner)) &&
                 !(classes && classes->source && classes_find(&label, classes, name, false) == OK);
    folder_entries_release(&entries);
    if (wraps)
        memcpy(path, inner, strlen(inner) + 1);
    return wraps;
}

static void unwrap(char path[PATH_MAX], const class_list *classes, const dataset_options *options)
{
    for (int depth = 0; depth < MAX_DEPTH && enter_wrapper(path, classes, options);)
        depth++;
}

/* A competition's unlabelled images have no class folders, or one with a made-up name. */
static bool shares_a_class(const char *other, const char *train, const dataset_options *options)
{
    char classes[PATH_MAX], path[PATH_MAX];
    snprintf(classes, sizeof classes, "%s", train);
    snprintf(path, sizeof path, "%s", other);
    unwrap(classes, NULL, options);
    bool shared = false;
    for (int depth = 0; depth <= MAX_DEPTH; depth++) {
        folder_entries entries;
        if (folder_list(&entries, path) == OK)
            for (int i = 0; i < entries.folders.count && !shared; i++)
                shared = path_holds(classes, strings_at(&entries.folders, i));
        folder_entries_release(&entries);
        if (shared || !enter_wrapper(path, NULL, options))
            break;
    }
    return shared;
}

/* If `name` has `word`, *rest is what surrounds it: "seg_" for seg_train, "" for train_set. */
static bool strip_word(char rest[NAME_MAX + 1], const char *name, const char *word)
{
    const char *at = strcasestr(name, word);
    if (at)
        snprintf(rest, NAME_MAX + 1, "%.*s%s", (int)(at - name), name,
                 layout_is_called(at, word, strlen(word)) ? "" : at + strlen(word));
    return at != NULL;
}

static const char *find_set(const string_list *folders, const char *const *words, const char *rest)
{
    char own[NAME_MAX + 1];
    for (; *words; words++)
        for (int i = 0; i < folders->count; i++)
            if (strip_word(own, strings_at(folders, i), *words) && strcasecmp(own, rest) == 0)
                return strings_at(folders, i);
    return NULL;
}

typedef struct {
    char train[PATH_MAX], val[PATH_MAX], test[PATH_MAX]; /* empty if the root has none */
} splits;

/* The sets must be named alike, as `train`, `train_station` and `test_tube` may be classes. */
static status match_sets(splits *out, const char *root, const string_list *folders,
                         const char *rest)
{
    const char *train = find_set(folders, train_words, rest);
    const char *val = find_set(folders, val_words, rest);
    const char *test = find_set(folders, test_words, rest);
    if (!train || !(val || test))
        return OK;
    if (val)
        TRY(path_join(out->val, root, val));
    if (test)
        TRY(path_join(out->test, root, test));
    return path_join(out->train, root, train);
}

static status find_sets(splits *out, const char *root, const string_list *folders)
{
    TRY(match_sets(out, root, folders, ""));
    char rest[NAME_MAX + 1];
    for (int i = 0; i < folders->count; i++)
        for (const char *const *word = train_words; *word && !*out->train; word++)
            if (strip_word(rest, strings_at(folders, i), *word))
                TRY(match_sets(out, root, folders, rest));
    return OK;
}

static status find_splits(splits *out, const char *path, const dataset_options *options)
{
    *out = (splits){0};
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%s", path);
    unwrap(root, NULL, options);
    folder_entries entries;
    status st = layout_list(&entries, root, options);
    if (st == OK)
        st = find_sets(out, root, &entries.folders);
    folder_entries_release(&entries);
    if (*out->test && !shares_a_class(out->test, out->train, options))
        *out->test = '\0';
    return st;
}

bool layout_holds_validation(const dataset_options *options)
{
    splits found;
    if (find_splits(&found, options->train, options) != OK)
        return false;
    if (options->val_fraction > 0)
        return *found.val && shares_a_class(found.val, found.train, options);
    return *found.val || *found.test;
}

/* Several folders, of which none is a class, are more likely misspelt, and are named later. */
static status check_labelled(const splits *found, const dataset_options *options)
{
    folder_entries entries;
    status st = folder_list(&entries, found->val);
    int count = entries.folders.count;
    folder_entries_release(&entries);
    if (st != OK || count > 1 || options->class_names_file ||
        shares_a_class(found->val, found->train, options))
        return st;
    return fail(ERR_INPUT,
                "%s: has no folder of a class of %s; sort its images into class folders, or %sset "
                "data.val_fraction to validate on a part of the training set",
                found->val, found->train, options->val ? "leave data.val out and " : "");
}

status layout_find_classes(char out[PATH_MAX], const store_request *request)
{
    splits found;
    TRY(find_splits(&found, request->path, request->options));
    const char *set = request->role == ROLE_TRAIN ? found.train
                      : *found.val                ? found.val
                                                  : found.test;
    if (*found.train && !*set)
        return fail(ERR_INPUT, "%s: has no val folder; name the validation set's own folder",
                    request->path);
    if (set == found.val)
        TRY(check_labelled(&found, request->options));
    snprintf(out, PATH_MAX, "%s", *set ? set : request->path);
    unwrap(out, request->classes, request->options);
    return OK;
}

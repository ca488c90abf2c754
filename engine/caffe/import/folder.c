/* Finding a job's files, and recognising what is no job. */
#include "engine/caffe/import/importer.h"

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *pattern, *verdict;
} mistake;

#define OTHER_FRAMEWORK(name)                                                                      \
    "is a " name " job, and only Caffe's can be imported; write its network as [layer] sections, " \
    "or choose a built-in model"
#define DATA_SET                                                                                   \
    "is a data set, not a model's job; import the folder that holds solver.prototxt, or set "      \
    "data.format = lmdb and data.train in an INI file"
#define ARCHIVE "is an archive; unpack it, and import the folder"
#define SNAPSHOT                                                                                   \
    "is a snapshot, not a solver; import its solver, and give a caffemodel to --weights"

/* By a file's own name. */
static const mistake wrong_files[] = {
    {"*.caffemodel", SNAPSHOT},
    {"*.solverstate", SNAPSHOT},
    {"*.h5", SNAPSHOT},
    {"*.tar", ARCHIVE},
    {"*.tar.*", ARCHIVE},
    {"*.tgz", ARCHIVE},
    {"*.zip", ARCHIVE},
    {"*.pickle", "is not a solver; import the folder that holds it"},
    {"*.log", "is a log, not a solver; import the folder that holds it"},
    {"*.ini", "is a config already; train with `trainer FILE`"},
};

/* By a name in the folder. */
static const mistake wrong_folders[] = {
    {"torch_output.log", OTHER_FRAMEWORK("Torch")},
    {"model.lua", OTHER_FRAMEWORK("Torch")},
    {"tensorflow_output.log", OTHER_FRAMEWORK("TensorFlow")},
    {"network.py", OTHER_FRAMEWORK("TensorFlow")},
    {"train_db", DATA_SET},
    {"create_*_db.log", DATA_SET},
    {"data.mdb", DATA_SET},
    {"[12][0-9][0-9][0-9][01][0-9][0-3][0-9]-[0-9]*-*",
     "holds DIGITS' jobs; import the folder of one model, which has a solver.prototxt"},
    {"*.caffemodel", "has weights but no solver; set model.name to its network and model.weights "
                     "to its caffemodel in an INI file"},
};

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static bool holds(const string_list *names, const char *pattern)
{
    for (int i = 0; i < names->count; i++)
        if (matches(pattern, strings_at(names, i)))
            return true;
    return false;
}

static status choose_solver(char out[PATH_MAX], const char *folder, const folder_entries *entries)
{
    int count = 0;
    char names[512] = "";
    for (int i = 0; i < entries->files.count; i++) {
        const char *name = strings_at(&entries->files, i);
        if (matches("solver.prototxt", name))
            return path_join(out, folder, name);
        if (matches("*solver*.prototxt", name)) {
            text_append(names, sizeof names, "%s%s", count++ ? ", " : "", name);
            TRY(path_join(out, folder, name));
        }
    }
    if (count == 1)
        return OK;
    if (count > 1)
        return fail(ERR_INPUT, "%s: holds %d solvers; import one of them: %s", folder, count,
                    names);
    for (size_t i = 0; i < COUNT_OF(wrong_folders); i++)
        if (holds(&entries->files, wrong_folders[i].pattern) ||
            holds(&entries->folders, wrong_folders[i].pattern))
            return fail(ERR_INPUT, "%s: %s", folder, wrong_folders[i].verdict);
    return fail(ERR_INPUT,
                "%s: has no solver.prototxt; give the solver's file, or a DIGITS model's folder",
                folder);
}

status import_find_solver(char out[PATH_MAX], const char *path)
{
    if (path_is_folder(path)) {
        /* Without the slash that a shell's completion adds. */
        char folder[PATH_MAX];
        size_t length = strlen(path);
        snprintf(folder, sizeof folder, "%.*s", (int)length - (path[length - 1] == '/'), path);
        folder_entries entries;
        status st = folder_list(&entries, path);
        if (st == OK)
            st = choose_solver(out, *folder ? folder : path, &entries);
        folder_entries_release(&entries);
        return st;
    }
    for (size_t i = 0; i < COUNT_OF(wrong_files); i++)
        if (matches(wrong_files[i].pattern, path_name(path)) && path_exists(path))
            return fail(ERR_INPUT, "%s: %s", path, wrong_files[i].verdict);
    if (snprintf(out, PATH_MAX, "%s", path) >= PATH_MAX)
        return fail(ERR_INPUT, "%.200s...: cannot open: %s", path, strerror(ENAMETOOLONG));
    return OK;
}

status import_refuse_as_config(const char *path)
{
    static const char import[] = "make one with `trainer import` of it";
    static const mistake files[] = {
        {"*solver*.prototxt", import},
        {"*.prototxt", "import its solver with `trainer import`, or name it as model.name in one"},
        {"*.caffemodel", "name a config, and give this to --weights or as model.weights"},
    };
    char solver[PATH_MAX];
    if (path_is_folder(path) && path_join(solver, path, "solver.prototxt") == OK &&
        path_exists(solver))
        return fail(ERR_INPUT, "%s: is a Caffe job's folder, not an INI config; %s", path, import);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (matches(files[i].pattern, path_name(path)) && path_exists(path))
            return fail(ERR_INPUT, "%s: is a Caffe file, not an INI config; %s", path,
                        files[i].verdict);
    return OK;
}

/* The N of PREFIX_iter_N.caffemodel, or -1. */
static int64_t snapshot_step(const char *name, const char *prefix)
{
    static const char middle[] = "_iter_";
    size_t length = strlen(prefix);
    if (!text_starts_with(name, prefix) || !text_starts_with(name + length, middle))
        return -1;
    const char *digits = name + length + strlen(middle);
    char *end;
    int64_t step = strtoll(digits, &end, 10);
    return end != digits && strcmp(end, ".caffemodel") == 0 ? step : -1;
}

const char *import_last_snapshot(int64_t *step, importer *im, const char *prefix)
{
    *step = -1;
    const char *last = NULL;
    folder_entries entries;
    bool listed = folder_list(&entries, im->folder) == OK;
    for (int i = 0; listed && i < entries.files.count; i++) {
        const char *name = strings_at(&entries.files, i);
        int64_t its_step = snapshot_step(name, path_name(prefix));
        if (its_step > *step) {
            *step = its_step;
            last = name;
        }
    }
    const char *path = last ? ini_text(&im->ini, "%s/%s", im->folder, last) : NULL;
    folder_entries_release(&entries);
    return path;
}

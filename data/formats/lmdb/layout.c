#include "data/formats/lmdb/layout.h"

#include "base/file.h"

#include <stdio.h>
#include <string.h>

static const char *const set_folders[] = {[ROLE_TRAIN] = "train_db", [ROLE_VAL] = "val_db"};

bool lmdb_holds_validation(const dataset_options *options)
{
    return options->train && path_holds(options->train, set_folders[ROLE_TRAIN]) &&
           path_holds(options->train, set_folders[ROLE_VAL]);
}

static status find_file(char out[PATH_MAX], const char *path)
{
    snprintf(out, PATH_MAX, "%s", path);
    if (!path_is_folder(path))
        return OK;
    if (path_holds(path, "data.mdb"))
        return path_join(out, path, "data.mdb");
    if (path_holds(path, "CURRENT"))
        return fail(ERR_INPUT,
                    "%s: is a LevelDB database, which cannot be read; make it again with "
                    "convert_imageset --backend=lmdb",
                    path);
    if (path_holds(path, "list.txt") && path_holds(path, "0.h5"))
        return fail(ERR_INPUT,
                    "%s: is an HDF5 dataset, which cannot be read; use data.format = list with the "
                    "train.txt and val.txt beside it",
                    path);
    return fail(ERR_INPUT,
                "%s: has no data.mdb; name a database's folder, or a dataset folder of DIGITS' "
                "with train_db in it",
                path);
}

/* Cuts `path` down to its folder, if its last part is `name`. */
static bool climb(char *path, const char *name)
{
    char *last = path + (path_name(path) - path);
    if (last == path || strcmp(last, name) != 0)
        return false;
    last[-1] = '\0';
    return true;
}

/* DIGITS' other files lie at fixed places from the pictures, however those were named. */
static status find_neighbours(lmdb_layout *layout)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", layout->pictures);
    if (!climb(folder, "data.mdb"))
        return OK;
    if (climb(folder, "features") && !*layout->labels && path_holds(folder, "labels/data.mdb"))
        TRY(path_join(layout->labels, folder, "labels/data.mdb"));
    bool in_job = climb(folder, set_folders[ROLE_TRAIN]) || climb(folder, set_folders[ROLE_VAL]);
    return in_job && path_holds(folder, "labels.txt")
               ? path_join(layout->names, folder, "labels.txt")
               : OK;
}

status lmdb_layout_find(lmdb_layout *out, const store_request *request)
{
    const char *path = request->path, *own = set_folders[request->role];
    const char *labels =
        request->role == ROLE_TRAIN ? request->options->train_labels : request->options->val_labels;
    *out = (lmdb_layout){0};
    snprintf(out->origin, sizeof out->origin, "%s", path);
    if (path_holds(path, own))
        TRY(path_join(out->origin, path, own));
    else if (path_holds(path, set_folders[ROLE_TRAIN]))
        return fail(ERR_INPUT, "%s: has no val_db; name another data.val, or set data.val_fraction",
                    path);
    char features[PATH_MAX];
    TRY(path_join(features, out->origin, "features"));
    bool is_split = !path_holds(out->origin, "data.mdb") && path_is_folder(features);
    TRY(find_file(out->pictures, is_split ? features : out->origin));
    if (labels)
        TRY(find_file(out->labels, labels));
    return find_neighbours(out);
}

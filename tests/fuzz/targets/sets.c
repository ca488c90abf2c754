#include "tests/fuzz/targets/sets.h"

#include "base/file.h"
#include "base/hash.h"
#include "data/formats/format.h"

#include <math.h>
#include <strings.h>

dataset_options set_options(dataset_options options, span choices)
{
    if (!options.classes)
        options.classes = chosen_digit(choices, "outputs=");
    options.limit = chosen_digit(choices, "limit=");
    options.val_fraction = chosen(choices, "split") ? 0.3 : 0;
    options.bad_samples = chosen(choices, "skip") ? BAD_SAMPLES_SKIP : BAD_SAMPLES_STOP;
    options.val_only = chosen(choices, "eval");
    return options;
}

static uint64_t add_text(uint64_t digest, const char *text)
{
    return hash_bytes(digest, text, strlen(text));
}

static uint64_t add_names(uint64_t digest, const dataset_info *info)
{
    name_table seen = {0};
    for (int c = 0; info->class_names && c < info->classes - info->unused_classes; c++) {
        const char *name = info->class_names[c];
        expect(*name && is_json_text(name) && !strchr(name, '\n'));
        int first_of_that_name;
        expect(names_add(&first_of_that_name, &seen, name, strlen(name)) == OK);
        expect(first_of_that_name == c);
        digest = add_text(digest, name);
    }
    names_release(&seen);
    return digest;
}

static uint64_t add_object(uint64_t digest, const labelled_object *o,
                           const dataset_options *options)
{
    box b = o->bounds;
    expect(isfinite(b.right - b.left) && isfinite(b.bottom - b.top) && isfinite(o->depth));
    expect(b.left <= b.right && b.top <= b.bottom);
    expect(o->truncation >= 0 && o->truncation <= 1 && o->occlusion >= 0 && o->occlusion <= 3);
    expect(*o->type && memchr(o->type, '\0', sizeof o->type));
    expect(o->class_index >= -1 && o->class_index < options->classes);
    for (int c = 0; c < options->classes; c++)
        expect((strcasecmp(o->type, options->class_names[c]) == 0) == (o->class_index == c));
    float values[] = {b.left, b.top, b.right, b.bottom, o->truncation, o->occlusion, o->depth};
    return hash_bytes(add_text(digest, o->type), values, sizeof values);
}

static uint64_t add_label(uint64_t digest, const dataset *set, int64_t index,
                          const dataset_options *options)
{
    const dataset_info *info = dataset_describe(set);
    if (!info->detection) {
        int label = dataset_label(set, index);
        expect(label >= 0 && label < info->classes);
        return rng_derive(digest, (uint64_t)label);
    }
    int count;
    const labelled_object *objects = dataset_objects(set, index, &count);
    for (int i = 0; i < count; i++)
        digest = add_object(digest, &objects[i], options);
    return digest;
}

static uint64_t add_image(uint64_t digest, const dataset *set, int64_t index,
                          const dataset_options *options)
{
    if (dataset_describe(set)->has_files) {
        char path[PATH_MAX];
        dataset_path(path, set, index);
        expect(options->bad_samples == BAD_SAMPLES_SKIP ||
               (path_exists(path) && !path_is_folder(path)));
        return add_text(digest, path);
    }
    image view;
    buffer storage = {0};
    expect(dataset_read(&view, &storage, set, index) == OK);
    digest = hash_bytes(digest, view.pixels, image_bytes(view.shape));
    buffer_release(&storage);
    return digest;
}

static uint64_t add_set(uint64_t digest, const dataset *set, const dataset_options *options)
{
    if (!set)
        return digest;
    const dataset_info *info = dataset_describe(set);
    expect(info->count >= 1 && info->classes >= 1 && info->classes <= MAX_CLASSES);
    expect(!options->classes || options->problems || info->classes == options->classes);
    expect(*info->description);
    digest = add_names(rng_derive(digest, (uint64_t)info->classes), info);
    for (int64_t i = 0; i < info->count; i++)
        digest = add_image(add_label(digest, set, i, options), set, i, options);
    return digest;
}

uint64_t set_digest(const dataset_options *options)
{
    dataset *train, *val;
    if (!accepted(dataset_open(&train, &val, options))) {
        expect(!train && !val);
        return 0;
    }
    expect(!train || !val || dataset_describe(train)->classes == dataset_describe(val)->classes);
    uint64_t digest = add_set(add_set(0, train, options), val, options);
    dataset_destroy(train);
    dataset_destroy(val);
    return digest | 1;
}

uint64_t set_digest_checked(const dataset_options *options)
{
    problem_list problems = {0};
    dataset_options checking = *options;
    checking.problems = &problems;
    uint64_t checked = set_digest(&checking);
    if (problems_stopping(&problems))
        checked = 0;
    for (int kind = 0; kind < PROBLEM_KINDS; kind++) {
        const problem_group *group = &problems.groups[kind];
        for (int i = 0; group->stopping == group->count && i < group->messages.count; i++)
            expect_blame(strings_at(&group->messages, i));
    }
    problems_release(&problems);
    expect(set_digest(options) == checked);
    return checked;
}

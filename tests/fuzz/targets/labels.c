/* One part: a KITTI label file or, with `names`, a file of class names. `known` adds the names of
 * weights that are being scored. */
#include "base/util.h"
#include "data/targets.h"
#include "tests/fuzz/targets/sets.h"

#include <math.h>
#include <stdlib.h>

#define LABELS "kitti/label_2/1.txt"
#define NAMES "names.txt"

static const char *const types[] = {"Car", "Van"};

void target_prepare(void)
{
    put_text("kitti/image_2/1.png", "");
    put_text("kitti/image_2/2.png", "");
    put_text("kitti/label_2/2.txt", "");
    put_file("images", (span){"\0\0\10\3\0\0\0\2\0\0\0\1\0\0\0\1ab", 18});
    put_file("labels", (span){"\0\0\10\1\0\0\0\2\0\1", 10});
}

/* Whatever the reader lets through, the loss must be able to use. */
static void expect_finite_targets(const dataset *set, bool training)
{
    enum { SIDE = 64, STRIDE = 16, CELLS = (SIDE / STRIDE) * (SIDE / STRIDE) };
    float maps[CELLS * (TARGET_COVERAGE + COUNT_OF(types))];
    target_options options = {STRIDE, COUNT_OF(types), .coverage_scale = 0.4, .coverage_min = 20};
    int count, trained = 0;
    const labelled_object *objects = dataset_objects(set, 0, &count);
    target_box *boxes = calloc((size_t)count + 1, sizeof *boxes);
    expect(boxes);
    for (const labelled_object *o = objects; count > 0; o++, count--)
        if (o->class_index >= 0)
            boxes[trained++] = (target_box){o->bounds, o->depth, o->class_index};
    targets_encode(maps, boxes, trained, (image_shape){3, SIDE, SIDE}, &options, training);
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        expect(isfinite(maps[i]));
    free(boxes);
}

static void expect_usable_boxes(const dataset_options *options)
{
    dataset *train, *val;
    expect(dataset_open(&train, &val, options) == OK);
    if (train)
        expect_finite_targets(train, true);
    if (val)
        expect_finite_targets(val, false);
    dataset_destroy(train);
    dataset_destroy(val);
}

bool target_run(span choices, span parts)
{
    bool names = chosen(choices, "names");
    dataset_options boxes = {FORMAT_KITTI, "kitti", "kitti", .classes = COUNT_OF(types),
                             .class_names = types};
    dataset_options named = {FORMAT_IDX, "images", .class_names_file = NAMES, .known_names = types,
                             .known_name_count = chosen(choices, "known") ? COUNT_OF(types) : 0};
    dataset_options options = set_options(names ? named : boxes, choices);
    const char *path = names ? NAMES : LABELS;
    put_file(path, parts);
    uint64_t digest = set_digest_checked(&options);
    if (digest && !names)
        expect_usable_boxes(&options);
    if (put_windows_text(path, parts))
        expect(set_digest(&options) == digest);
    return digest != 0;
}

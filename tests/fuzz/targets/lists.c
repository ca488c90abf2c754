/* Up to three parts: a training list, a validation list and a file of class names. The lists are
 * CSV with `csv`; `image=`, `label=` and `root` set the keys of those names, and `known` adds the
 * names of weights that are being scored. */
#include "base/util.h"
#include "tests/fuzz/targets/sets.h"

#include <unistd.h>

#define TRAIN "set/train.txt"
#define VAL "set/val.txt"
#define NAMES "names.txt"

void target_prepare(void)
{
    static const char *const images[] = {
        "set/a.jpg",        "set/b.png",       "set/b.jpg",       "set/c d.JPG",
        "set/#e.bmp",       "set/cats/1.jpg",  "set/cats/2.jpeg", "set/caf\xc3\xa9.png",
        "set/train/1.png",  "set/train/2.png", "set/val/1.png",   "set/train/train/3.png",
        "set/images/2.png", "set/test/4.png",  "set/x.jpg/y.txt", "other/a.jpg"};
    for (size_t i = 0; i < COUNT_OF(images); i++)
        put_text(images[i], "");
    expect(symlink("a.jpg", "set/link.jpg") == 0 && symlink("gone.jpg", "set/broken.jpg") == 0);
}

bool target_run(span choices, span parts)
{
    static const char *const known[] = {"cat", "dog", "7"};
    span train = take_part(&parts), val = take_part(&parts), names = take_part(&parts);
    put_file(TRAIN, train);
    if (val.size)
        put_file(VAL, val);
    if (names.size)
        put_file(NAMES, names);
    dataset_options options = {chosen(choices, "csv") ? FORMAT_CSV : FORMAT_LIST,
                               TRAIN,
                               val.size ? VAL : NULL,
                               .class_names_file = names.size ? NAMES : NULL,
                               .root = chosen(choices, "root") ? "other" : NULL,
                               .image_column = chosen(choices, "image=") ? "photo" : NULL,
                               .label_column = chosen(choices, "label=") ? "kind" : NULL,
                               .known_names = known};
    options = set_options(options, choices);
    if (chosen(choices, "known") && !options.classes)
        options.known_name_count = COUNT_OF(known);
    uint64_t digest = set_digest_checked(&options);
    if (put_windows_text(TRAIN, train))
        expect(set_digest(&options) == digest);
    return digest != 0;
}

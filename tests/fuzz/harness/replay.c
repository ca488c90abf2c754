/* Runs a target on files, with no fuzzer. One called good-* must be accepted and one called bad-*
 * refused, so a seed that a change of format leaves behind is noticed. */
#include "base/file.h"
#include "tests/fuzz/harness/fuzz.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_INPUT_BYTES = 1 << 24 };

static bool replay(const char *path)
{
    char *data;
    size_t size_bytes;
    expect(file_read(&data, &size_bytes, path, MAX_INPUT_BYTES) == OK);
    fprintf(stderr, "%s: ", path_name(path));
    bool good = fuzz_run((const uint8_t *)data, size_bytes);
    free(data);
    fprintf(stderr, "%s%s\n", good ? "accepted" : "refused: ", good ? "" : status_message());
    const char *wrong = good ? "bad-" : "good-";
    if (strncmp(path_name(path), wrong, strlen(wrong)) != 0)
        return true;
    fprintf(stderr, "FAILED: %s should be %s\n", path, good ? "refused" : "accepted");
    return false;
}

static bool replay_folder(const char *folder)
{
    folder_entries entries;
    expect(folder_list(&entries, folder) == OK && entries.files.count > 0);
    bool passed = true;
    for (int i = 0; i < entries.files.count; i++) {
        char path[PATH_MAX];
        expect(path_join(path, folder, strings_at(&entries.files, i)) == OK);
        passed &= replay(path);
    }
    folder_entries_release(&entries);
    return passed;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s FILE_OR_FOLDER...\n", argv[0]);
        return 2;
    }
    bool passed = true;
    for (int i = 1; i < argc; i++)
        passed &= path_is_folder(argv[i]) ? replay_folder(argv[i]) : replay(argv[i]);
    return !passed;
}

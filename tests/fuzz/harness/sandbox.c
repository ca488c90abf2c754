#include "tests/fuzz/harness/sandbox.h"

#include "base/file.h"
#include "tests/fuzz/harness/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_SKIPPED = 77 };

/* Global, because the diverted calls carry no context. */
static struct {
    char folder[PATH_MAX];
    int outside; /* the working directory to return to */
} sandbox;
static _Thread_local bool entered;

/* The path to look up instead. No file has the empty one. Links are the targets' own, and lead to
 * their neighbours. */
static const char *confine(const char *path)
{
    if (!entered)
        return path;
    size_t length = strlen(sandbox.folder);
    if (strncmp(path, sandbox.folder, length) == 0 && path[length] == '/')
        path += length;
    if (*path == '/')
        path = path[strspn(path, "/")] ? path + strspn(path, "/") : ".";
    int depth = 0;
    for (const char *name = path; *name; name += strspn(name, "/")) {
        length = strcspn(name, "/");
        size_t dots = strspn(name, ".") == length ? length : 0;
        depth += dots == 2 ? -1 : dots != 1;
        if (depth < 0)
            return "";
        name += length;
    }
    return path;
}

/* NOLINTBEGIN(*-reserved-*,bugprone-macro-parentheses): the names are --wrap's. */
#define DIVERT(result, name, parameters, ...)                                                      \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters;                                                               \
    result __wrap_##name parameters                                                                \
    {                                                                                              \
        return __real_##name(__VA_ARGS__);                                                         \
    }
DIVERT(int, access, (const char *path, int mode), confine(path), mode)
DIVERT(int, lstat, (const char *path, struct stat *info), confine(path), info)
DIVERT(int, stat, (const char *path, struct stat *info), confine(path), info)
DIVERT(DIR *, opendir, (const char *path), confine(path))
/* NOLINTEND(*-reserved-*,bugprone-macro-parentheses) */

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(sandbox.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void create_folder(void)
{
    const char *parent = getenv("TMPDIR");
    char path[PATH_MAX];
    expect(path_join(path, parent && *parent ? parent : "/tmp", "trainer-fuzz-XXXXXX") == OK);
    expect(mkdtemp(path) && realpath(path, sandbox.folder));
    expect(atexit(remove_folder) == 0);
    sandbox.outside = open(".", O_PATH | O_CLOEXEC);
}

/* Before glibc 2.33, a call of stat was compiled to one of another function. */
static void check_walls(void)
{
    if (path_is_folder("..")) {
        fputs("skipped: this C library's stat cannot be diverted\n", stderr);
        exit(EXIT_SKIPPED);
    }
    put_text("walls/inside", "");
    expect(path_exists("/walls/inside") && path_exists("walls/.././walls//inside"));
    expect(!path_exists("/..") && !path_exists("walls/./../..") && !path_is_folder("/proc"));
    folder_entries entries;
    expect(folder_list(&entries, "walls//../../") != OK);
    folder_entries_release(&entries);
}

bool sandbox_enter(void)
{
    bool is_new = !*sandbox.folder;
    if (is_new)
        create_folder();
    expect(chdir(sandbox.folder) == 0);
    entered = true;
    if (is_new)
        check_walls();
    return is_new;
}

void sandbox_leave(void)
{
    entered = false;
    expect(fchdir(sandbox.outside) == 0);
}

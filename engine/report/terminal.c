/* mpirun gives each rank a pseudo-terminal even when its own output goes to a file, so under it the
 * question is where mpirun's output goes. */
#include "engine/report/terminal.h"

#include "base/text.h"
#include "base/util.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static int columns_of(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : 80;
}

static bool is_launcher(const char *name)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun"};
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (text_starts_with(name, launchers[i]))
            return true;
    return false;
}

/* The nearest ancestor that is mpirun, or 0. On its other hosts there is none. */
static long find_launcher(void)
{
    for (long pid = getppid(); pid > 1;) {
        char path[64], *text;
        snprintf(path, sizeof path, "/proc/%ld/stat", pid);
        if (text_read(&text, path, 4096) != OK)
            return 0;
        /* "PID (NAME) STATE PARENT ..." */
        const char *name = strchr(text, '('), *rest = strrchr(text, ')');
        bool found = name && is_launcher(name + 1);
        long parent = rest && strlen(rest) > 4 ? strtol(rest + 4, NULL, 10) : 0;
        free(text);
        if (found)
            return pid;
        pid = parent;
    }
    return 0;
}

int terminal_columns(void)
{
    const char *term = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || (term && strcmp(term, "dumb") == 0))
        return 0;
    if (!getenv("OMPI_COMM_WORLD_SIZE"))
        return columns_of(STDOUT_FILENO);
    char path[64];
    struct stat info;
    snprintf(path, sizeof path, "/proc/%ld/fd/1", find_launcher());
    if (stat(path, &info) != 0 || !S_ISCHR(info.st_mode))
        return 0;
    int descriptor = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    int columns = columns_of(descriptor);
    close(descriptor);
    return columns;
}

#include "comm/machine/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void process_read(char *text, size_t size_bytes, pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    memset(text, 0, size_bytes);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    if (read(file, text, size_bytes - 1) < 0)
        text[0] = '\0';
    close(file);
}

pid_t process_parent(pid_t pid)
{
    char text[256];
    process_read(text, sizeof text, pid, "stat");
    const char *name_end = strrchr(text, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

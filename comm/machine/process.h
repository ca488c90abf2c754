/* What /proc says of other processes. Any thread may ask. */
#ifndef COMM_MACHINE_PROCESS_H
#define COMM_MACHINE_PROCESS_H

#include <stddef.h>
#include <sys/types.h>

/* The start of /proc/PID/NAME as a string, which is empty if that cannot be read. */
void process_read(char *text, size_t size_bytes, pid_t pid, const char *name);

/* 0 if it cannot be told. */
pid_t process_parent(pid_t pid);

#endif

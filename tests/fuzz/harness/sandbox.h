/* A temporary folder that a target cannot see out of. The parsers open only the files that a
 * target names, but they look up any path that an input holds. So the linker sends their look-ups
 * through sandbox.c, where / is that folder and nothing is above it. */
#ifndef TESTS_FUZZ_HARNESS_SANDBOX_H
#define TESTS_FUZZ_HARNESS_SANDBOX_H

#include <stdbool.h>

/* Makes the folder the working directory, and returns whether it is new. It goes at exit. Where the
 * look-ups cannot be diverted, the process exits with 77, a skip. */
bool sandbox_enter(void);
void sandbox_leave(void);

#endif

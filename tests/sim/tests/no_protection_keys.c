/* Takes the C library's place, as on a system without memory protection keys. */
#include <errno.h>
#include <sys/mman.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int pkey_alloc(unsigned int flags, unsigned int rights)
{
    (void)flags;
    (void)rights;
    errno = ENOSYS;
    return -1;
}

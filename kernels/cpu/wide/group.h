/* Four vectors that go through a loop together, to share its constants and its bookkeeping. */
#ifndef KERNELS_CPU_WIDE_GROUP_H
#define KERNELS_CPU_WIDE_GROUP_H

#include "kernels/cpu/wide/vector.h"

enum { GROUP = 4, GROUP_LANES = GROUP * LANES, AHEAD_FLOATS = 512 };

typedef struct {
    vector of[GROUP];
} group;

#define EACH_OF_GROUP UNROLLED for (int64_t i = 0; i < GROUP; i++)

/* Sets each vector of `to` to a formula in i. */
#define SET_GROUP(to, formula)                                                                     \
    do {                                                                                           \
        EACH_OF_GROUP(to).of[i] = (formula);                                                       \
    } while (0)

/* Asks for a group's worth of lines, as fetch_ahead. */
PORTABLE void fetch_group(const float *from, int64_t floats)
{
    UNROLLED
    for (int64_t i = 0; i < GROUP_LANES; i += LINE_FLOATS)
        fetch_ahead(from, floats + i);
}

#endif

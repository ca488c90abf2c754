/* What code, libraries and threads keep resident. */
#ifndef ENGINE_FOOTPRINT_PROGRAM_H
#define ENGINE_FOOTPRINT_PROGRAM_H

#include "engine/run/job.h"

size_t program_bytes(const job *j);

/* The part of that which is there before any kernel is made. */
size_t program_start_bytes(const job *j);

#endif

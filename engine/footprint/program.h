/* What code, libraries and threads keep resident. */
#ifndef ENGINE_FOOTPRINT_PROGRAM_H
#define ENGINE_FOOTPRINT_PROGRAM_H

#include "engine/run/job.h"

size_t program_bytes(const job *j);

#endif

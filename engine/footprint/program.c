#include "engine/footprint/program.h"

enum { MIB = 1 << 20 };

size_t program_bytes(const job *j)
{
    return (size_t)(j->device.is_gpu ? 1024 : 20) * MIB + (j->rank_count > 1 ? 8 * MIB : 0);
}

/* Transposing more values than are held in memory at once. */
#ifndef ENGINE_IO_TRANSPOSE_H
#define ENGINE_IO_TRANSPOSE_H

#include "base/status.h"

#include <stdint.h>

/* Reads come in any order and may repeat. Writes come in order, once for each value. */
typedef struct {
    status (*read)(float *out, void *context, int64_t first, int64_t count);
    status (*write)(void *context, int64_t first, const float *values, int64_t count);
    void *context;
    float *room; /* for two pieces */
    int64_t piece_values;
} value_pipe;

/* Reads [matrices][rows][columns] and writes [matrices][columns][rows]. A matrix that is larger
 * than a piece and has short rows is read once for each piece, or for each column if those are
 * fewer. All others are read once. */
status transpose_stream(const value_pipe *pipe, int64_t matrices, int64_t rows, int64_t columns);

#endif

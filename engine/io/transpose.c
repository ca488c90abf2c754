#include "engine/io/transpose.h"

#include "base/util.h"

#include <stdbool.h>

/* Reading this many unwanted values costs about as much as another request. */
enum { LONGEST_GAP = 4096 };

typedef struct {
    int64_t rows, columns;
} extent;

static void turn(float *to, int64_t to_stride, const float *from, int64_t from_stride, extent size)
{
    for (int64_t column = 0; column < size.columns; column++)
        for (int64_t row = 0; row < size.rows; row++)
            to[column * to_stride + row] = from[row * from_stride + column];
}

static status copy_values(const value_pipe *p, int64_t total)
{
    for (int64_t first = 0; first < total; first += p->piece_values) {
        int64_t count = min_i64(p->piece_values, total - first);
        TRY(p->read(p->room, p->context, first, count));
        TRY(p->write(p->context, first, p->room, count));
    }
    return OK;
}

static status turn_small_matrices(const value_pipe *p, int64_t total, extent matrix)
{
    int64_t size = matrix.rows * matrix.columns, most = p->piece_values / size * size;
    float *turned = p->room + p->piece_values;
    for (int64_t first = 0; first < total; first += most) {
        int64_t count = min_i64(most, total - first);
        TRY(p->read(p->room, p->context, first, count));
        for (int64_t at = 0; at < count; at += size)
            turn(turned + at, matrix.rows, p->room + at, matrix.columns, matrix);
        TRY(p->write(p->context, first, turned, count));
    }
    return OK;
}

/* The tile starts at value `first`, and its rows are `stride` apart. */
static status gather_tile(float *turned, const value_pipe *p, int64_t first, int64_t stride,
                          extent tile)
{
    bool far_apart = stride - tile.columns > LONGEST_GAP;
    int64_t most_rows = far_apart ? 1 : (p->piece_values - tile.columns) / stride + 1;
    for (int64_t row = 0; row < tile.rows; row += most_rows) {
        extent band = {min_i64(most_rows, tile.rows - row), tile.columns};
        TRY(p->read(p->room, p->context, first + row * stride,
                    (band.rows - 1) * stride + band.columns));
        turn(turned + row, tile.rows, p->room, stride, band);
    }
    return OK;
}

/* A tile is whole columns or a part of one, so it is contiguous once it is turned. */
static status turn_large_matrix(const value_pipe *p, int64_t first, extent matrix)
{
    extent most = {p->piece_values, max_i64(p->piece_values / matrix.rows, 1)};
    float *turned = p->room + p->piece_values;
    for (int64_t column = 0; column < matrix.columns; column += most.columns)
        for (int64_t row = 0; row < matrix.rows; row += most.rows) {
            extent tile = {min_i64(most.rows, matrix.rows - row),
                           min_i64(most.columns, matrix.columns - column)};
            TRY(gather_tile(turned, p, first + row * matrix.columns + column, matrix.columns,
                            tile));
            TRY(p->write(p->context, first + column * matrix.rows + row, turned,
                         tile.rows * tile.columns));
        }
    return OK;
}

status transpose_stream(const value_pipe *pipe, int64_t matrices, int64_t rows, int64_t columns)
{
    int64_t size = rows * columns;
    if (rows == 1 || columns == 1)
        return copy_values(pipe, matrices * size);
    if (size <= pipe->piece_values)
        return turn_small_matrices(pipe, matrices * size, (extent){rows, columns});
    for (int64_t matrix = 0; matrix < matrices; matrix++)
        TRY(turn_large_matrix(pipe, matrix * size, (extent){rows, columns}));
    return OK;
}

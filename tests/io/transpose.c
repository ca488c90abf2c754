#include "engine/io/transpose.h"

#include "base/rng.h"
#include "tests/support/testing.h"

#include <stdlib.h>

/* The source's value i is i. */
typedef struct {
    int64_t matrices, rows, columns, piece_values;
    int64_t values_read, values_written;
} trial;

static status read_indices(float *out, void *context, int64_t first, int64_t count)
{
    trial *t = context;
    require(first >= 0 && first + count <= t->matrices * t->rows * t->columns);
    require(count > 0 && count <= t->piece_values);
    for (int64_t i = 0; i < count; i++)
        out[i] = (float)(first + i);
    t->values_read += count;
    return OK;
}

static status check_written(void *context, int64_t first, const float *values, int64_t count)
{
    trial *t = context;
    require(first == t->values_written && count <= t->piece_values);
    for (int64_t i = first; i < first + count; i++) {
        int64_t row = i % t->rows, column = i / t->rows % t->columns;
        int64_t matrix = i / t->rows / t->columns;
        require(*values++ == (float)((matrix * t->rows + row) * t->columns + column));
    }
    t->values_written += count;
    return OK;
}

static int64_t values_read(int64_t matrices, int64_t rows, int64_t columns, int64_t piece_values)
{
    trial t = {matrices, rows, columns, piece_values, 0, 0};
    float *room = malloc(2 * (size_t)piece_values * sizeof *room);
    require(room);
    assert_ok(transpose_stream(&(value_pipe){read_indices, check_written, &t, room, piece_values},
                               matrices, rows, columns));
    free(room);
    assert_int_equal(t.values_written, matrices * rows * columns);
    return t.values_read;
}

static void any_shape_passes_through_any_piece(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 2000; i++)
        values_read(1 + rng_bits(1, i) % 4, 1 + rng_bits(2, i) % 20, 1 + rng_bits(3, i) % 20,
                    1 + rng_bits(4, i) % (i % 2 ? 30 : 500));
}

static void only_large_matrices_with_short_rows_are_read_again(void **state)
{
    (void)state;
    assert_int_equal(values_read(50, 7, 9, 200), 50 * 7 * 9);
    assert_int_equal(values_read(2, 1, 900, 200), 2 * 900);
    assert_int_equal(values_read(2, 7, 5000, 200), 2 * 7 * 5000);
    require(values_read(1, 5000, 3, 200) <= (int64_t)3 * 5000 * 3);
    require(values_read(1, 50, 40, 200) <= (int64_t)10 * 50 * 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_passes_through_any_piece),
        cmocka_unit_test(only_large_matrices_with_short_rows_are_read_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

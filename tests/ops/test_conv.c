#include "base/rng.h"
#include "kernels/cpu/cpu.h"
#include "tests/ops/harness.h"

static op_case conv(size4 input, int channels, window w, int groups, bool bias_and_relu)
{
    return (op_case){.inputs = {input},
                     .node = {.op = &op_conv,
                              .params.conv = {w, .groups = groups},
                              .channels = channels,
                              .bias = bias_and_relu},
                     .then_relu = bias_and_relu};
}

static void plain(void **state)
{
    (void)state;
    check_op(conv((size4){2, 5, 7, 3}, 5, window_square(3, 1, 1, 1), 1, true));
    check_op(conv((size4){3, 4, 3, 9}, 7, window_square(1, 1, 0, 1), 1, false));
    check_op(conv((size4){2, 9, 8, 1}, 3, window_square(7, 2, 3, 1), 1, true));
    check_op(conv((size4){2, 5, 6, 2}, 3, window_square(1, 2, 0, 1), 1, false));
    check_op(conv((size4){1, 3, 2, 2}, 1, window_square(2, 3, 4, 1), 1, false));
    check_op(conv((size4){2, 6, 5, 2}, 3, (window){{1, 3}, {2, 1}, {0, 2}, {1, 1}}, 1, true));
}

static void grouped_and_depthwise(void **state)
{
    (void)state;
    check_op(conv((size4){2, 5, 4, 6}, 9, window_square(3, 1, 1, 1), 3, true));
    check_op(conv((size4){2, 5, 4, 11}, 11, window_square(3, 2, 1, 1), 11, false));
    check_op(conv((size4){2, 5, 4, 3}, 6, window_square(5, 1, 2, 1), 3, true));
}

static void dilated(void **state)
{
    (void)state;
    check_op(conv((size4){2, 7, 6, 3}, 4, window_square(3, 1, 2, 2), 1, true));
    check_op(conv((size4){2, 9, 8, 4}, 4, window_square(3, 2, 1, 3), 4, false));
}

/* oneDNN chooses among many kernels by shape. */
static void random_geometry(void **state)
{
    (void)state;
    static const int widths[] = {1, 2, 3, 5, 8, 13, 16, 24};
    for (uint64_t seed = 0; seed < 120; seed++) {
        uint64_t key = rng_derive(1, seed);
        int kernel = 1 + rng_bits(key, 0) % 5, dilation = 1 + rng_bits(key, 1) % 4 / 3;
        int groups = rng_bits(key, 2) % 3 ? 1 : widths[1 + rng_bits(key, 3) % 5];
        int choices = groups > 3 ? 2 : 8, reach = (kernel - 1) * dilation + 1;
        int pad = rng_bits(key, 4) % (reach + 1), least = (int)max_i64(reach - 2 * pad, 1);
        size4 input = {1 + rng_bits(key, 5) % 2, least + rng_bits(key, 6) % 5,
                       least + rng_bits(key, 7) % 8, groups * widths[rng_bits(key, 8) % choices]};
        check_kernels(conv(input, groups * widths[rng_bits(key, 9) % choices],
                           window_square(kernel, 1 + rng_bits(key, 10) % 3, pad, dilation), groups,
                           seed % 2));
    }
}

static void wide(void **state)
{
    (void)state;
    check_kernels(conv((size4){2, 13, 21, 35}, 33, window_square(3, 1, 1, 1), 1, true));
    check_kernels(conv((size4){3, 47, 53, 3}, 16, window_square(7, 2, 3, 1), 1, true));
    check_kernels(conv((size4){1, 11, 19, 70}, 41, window_square(1, 1, 0, 1), 1, true));
    check_kernels(conv((size4){2, 15, 17, 40}, 40, window_square(3, 1, 1, 1), 40, true));
}

static void need_own_methods(void)
{
    if (cpu_vector_set() == VECTORS_BASELINE)
        skip();
}

/* Tiles that hang over each edge, channels that end inside a vector, and one block or several. */
static void winograd(void **state)
{
    (void)state;
    need_own_methods();
    check_kernels(conv((size4){4, 7, 7, 48}, 50, window_square(3, 1, 1, 1), 1, true));
    check_kernels(conv((size4){1, 38, 47, 17}, 19, window_square(3, 1, 0, 1), 1, true));
    check_kernels(
        conv((size4){1, 15, 18, 16}, 16, (window){{3, 3}, {1, 1}, {2, 1}, {1, 1}}, 1, false));
    check_kernels(conv((size4){2, 11, 13, 16}, 24, window_square(5, 1, 2, 1), 1, true));
    /* The threads share the blocks of the filter's gradient, and channels come in two groups. */
    check_kernels(conv((size4){44, 1, 5, 129}, 257, window_square(3, 1, 1, 1), 1, false));
    check_kernels(conv((size4){2, 8, 5, 16}, 16, window_square(5, 1, 4, 1), 1, false));
}

static void depthwise(void **state)
{
    (void)state;
    need_own_methods();
    for (int i = 0; i < 12; i++) {
        int kernel = i % 2 ? 5 : 3, stride = 1 + i / 2 % 2, pad = i / 4 * (kernel - 1) / 2,
            channels = i % 3 ? 19 : 128;
        check_kernels(conv((size4){2, 6 + i % 3, 9 + i, channels}, channels,
                           window_square(kernel, stride, pad, 1), channels, i % 3 == 1));
    }
    /* The most padding, so that dy is wider than x; and rows of several whole runs. */
    for (int i = 0; i < 4; i++) {
        int kernel = i % 2 ? 5 : 3;
        check_kernels(conv((size4){1, 3, 30 + i, 16}, 16,
                           window_square(kernel, 1 + i / 2, kernel - 1, 1), 16, true));
    }
}

/* Few channels: rows above and below the image, several runs to a row, columns that no patch uses.
 */
static void stems(void **state)
{
    (void)state;
    need_own_methods();
    check_kernels(conv((size4){3, 5, 14, 1}, 32, window_square(3, 1, 1, 1), 1, true));
    check_kernels(conv((size4){1, 4, 271, 3}, 16, window_square(7, 2, 3, 1), 1, false));
    check_kernels(
        conv((size4){2, 9, 53, 2}, 48, (window){{2, 3}, {1, 4}, {3, 0}, {3, 1}}, 1, true));
    check_kernels(conv((size4){2, 3, 13, 4}, 16, window_square(1, 1, 0, 1), 1, true));
}

/* Each count of rows that is left over from whole blocks, with one to five vectors of columns. */
static void blocks_of_products(void **state)
{
    (void)state;
    need_own_methods();
    for (int i = 1; i <= 20; i++)
        check_kernels(
            conv((size4){1, 1, i, 4 * i + 1}, 85 - 4 * i, window_square(1, 1, 0, 1), 1, i % 2));
    check_kernels(conv((size4){1, 13, 23, 24}, 300, window_square(1, 1, 0, 1), 1, true));
}

/* The input's gradient, where strips end inside a row and a sample, and some pixels are under no
 * tap. */
static void strided(void **state)
{
    (void)state;
    need_own_methods();
    check_kernels(conv((size4){3, 14, 17, 40}, 9, window_square(3, 2, 1, 1), 1, true));
    check_kernels(conv((size4){2, 24, 26, 17}, 8, window_square(2, 3, 0, 1), 1, false));
    check_kernels(conv((size4){2, 9, 11, 8}, 5, window_square(3, 1, 5, 2), 1, false));
}

static void linear(void **state)
{
    (void)state;
    check_op((op_case){.inputs = {{3, 2, 3, 5}},
                       .node = {.op = &op_linear, .channels = 7, .bias = true}});
    check_op((op_case){.inputs = {{1, 1, 1, 1}}, .node = {.op = &op_linear, .channels = 1}});
    check_kernels((op_case){.inputs = {{19, 3, 3, 37}},
                            .node = {.op = &op_linear, .channels = 67, .bias = true}});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain),
        cmocka_unit_test(grouped_and_depthwise),
        cmocka_unit_test(dilated),
        cmocka_unit_test(random_geometry),
        cmocka_unit_test(wide),
        cmocka_unit_test(winograd),
        cmocka_unit_test(depthwise),
        cmocka_unit_test(stems),
        cmocka_unit_test(blocks_of_products),
        cmocka_unit_test(strided),
        cmocka_unit_test(linear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/ops/harness.h"

static op_case lrn(size4 input, int size, double beta)
{
    return (op_case){.inputs = {input},
                     .node = {.op = &op_lrn, .params.lrn = {size, 1.7, beta, .k = 1.2}}};
}

static void windows(void **state)
{
    (void)state;
    check_op(lrn((size4){2, 2, 3, 7}, 5, 0.75));
    check_op(lrn((size4){2, 2, 3, 7}, 4, 0.6));
    check_op(lrn((size4){2, 1, 2, 2}, 9, 0.75));
    check_op(lrn((size4){2, 1, 2, 3}, 1, 1));
}

static void large(void **state)
{
    (void)state;
    check_kernels(lrn((size4){2, 13, 11, 67}, 5, 0.75));
    check_kernels(lrn((size4){2, 3, 3, 1031}, 3, 0.5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows),
        cmocka_unit_test(large),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

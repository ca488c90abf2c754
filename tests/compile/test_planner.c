#include "base/rng.h"
#include "engine/compile/memory/planner.h"
#include "tests/support/testing.h"

enum { COUNT = 60, TIME = 40 };

static size_t peak_live_bytes(const lifetime *buffers)
{
    size_t peak = 0;
    for (int time = 0; time < TIME; time++) {
        size_t live = 0;
        for (const lifetime *b = buffers; b < buffers + COUNT; b++)
            live += b->first <= time && time <= b->last ? b->size_bytes : 0;
        peak = live > peak ? live : peak;
    }
    return peak;
}

static void live_buffers_never_overlap(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        lifetime buffers[COUNT];
        for (int i = 0; i < COUNT; i++) {
            uint64_t key = rng_derive(seed, i);
            int first = rng_bits(key, 0) % TIME;
            buffers[i] = (lifetime){(size_t)(rng_bits(key, 1) % 20) * 256, first,
                                    first + rng_bits(key, 2) % 10, 0};
        }
        size_t total;
        assert_ok(planner_pack(&total, buffers, COUNT));
        for (const lifetime *a = buffers; a < buffers + COUNT; a++) {
            require(a->offset % 256 == 0 && a->offset + a->size_bytes <= total);
            for (const lifetime *b = buffers; b < a; b++)
                require(!a->size_bytes || !b->size_bytes || a->last < b->first ||
                        b->last < a->first || a->offset + a->size_bytes <= b->offset ||
                        b->offset + b->size_bytes <= a->offset);
        }
        require(total >= peak_live_bytes(buffers) && total <= peak_live_bytes(buffers) * 13 / 10);
    }
}

static void a_chain_needs_two_buffers(void **state)
{
    (void)state;
    lifetime buffers[COUNT];
    for (int i = 0; i < COUNT; i++)
        buffers[i] = (lifetime){1024, i, i + 1, 0};
    size_t total;
    assert_ok(planner_pack(&total, buffers, COUNT));
    assert_int_equal(total, 2048);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_buffers_never_overlap),
        cmocka_unit_test(a_chain_needs_two_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

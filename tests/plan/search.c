/* The search against trying every size, on made-up curves of bytes. */
#include "engine/plan/search.h"
#include "base/rng.h"
#include "tests/support/testing.h"

#include <math.h>

enum { CASES = 2000 };

typedef struct {
    double fixed, per_sample, limit;
    double noise; /* as workspaces that come and go with the size */
    uint64_t key;
    int plannable; /* the largest size that a library takes */
    int total;     /* to divide evenly, or 0 */
    int most, trials;
} curve;

static double excess_at(const curve *c, int size)
{
    double bytes = c->fixed + c->per_sample * size + c->noise * rng_uniform(c->key, (uint32_t)size);
    return size > c->plannable ? INFINITY : bytes - c->limit;
}

static int even_out(void *context, int size)
{
    int total = ((const curve *)context)->total;
    return total ? (int)ceil_div(total, ceil_div(total, size)) : size;
}

static status measure(double *excess, void *context, int size)
{
    curve *c = context;
    require(size >= 1 && size <= c->most && even_out(c, size) == size);
    c->trials++;
    *excess = excess_at(c, size);
    return OK;
}

static curve random_line(uint64_t seed)
{
    uint64_t key = rng_derive(1, seed);
    curve c = {.fixed = rng_bits(key, 0) % 100000,
               .per_sample = 1 + rng_bits(key, 1) % 1000,
               .limit = rng_bits(key, 2) % 1000000,
               .key = key,
               .most = 1 + (int)(rng_bits(key, 3) % 3000)};
    c.plannable = c.most;
    c.total = seed % 2 ? c.most * (1 + (int)(rng_bits(key, 4) % 3)) : 0;
    return c;
}

/* Every third search starts from a trial of the largest size, as fitting does. */
static int search(curve *c, uint64_t seed)
{
    size_trial first = {c->most, excess_at(c, c->most)};
    int found = -1;
    assert_ok(search_largest(&found, &(size_search){c->most, measure, even_out, c}, &first,
                             seed % 3 == 0));
    return found;
}

static int largest_by_trying_all(curve *c)
{
    int size = c->most;
    while (size > 0 && (even_out(c, size) != size || excess_at(c, size) > 0))
        size--;
    return size;
}

static void a_line_takes_four_trials(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < CASES; seed++) {
        curve c = random_line(seed);
        assert_int_equal(search(&c, seed), largest_by_trying_all(&c));
        assert_in_range(c.trials, 0, 4);
    }
}

static void a_librarys_limit_is_found(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < CASES; seed++) {
        curve c = random_line(seed);
        c.plannable = (int)(rng_bits(c.key, 5) % (uint32_t)c.most);
        assert_int_equal(search(&c, seed), largest_by_trying_all(&c));
        assert_in_range(c.trials, 0, 20);
    }
}

static void uneven_bytes_still_give_a_size_that_fits(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < CASES; seed++) {
        curve c = random_line(seed);
        c.noise = c.per_sample * (rng_bits(c.key, 5) % 200);
        int found = search(&c, seed), next = found + 1;
        require(found == 0 || excess_at(&c, found) <= 0);
        while (next <= c.most && even_out(&c, next) != next)
            next++;
        require(next > c.most || excess_at(&c, next) > 0);
        assert_in_range(c.trials, 0, 24);
    }
}

static status break_down(double *excess, void *context, int size)
{
    (void)context;
    *excess = -1;
    return size > 1 ? fail_memory() : OK;
}

static void a_failure_ends_the_search(void **state)
{
    (void)state;
    int found;
    assert_error(search_largest(&found, &(size_search){100, break_down, NULL, NULL}, NULL, 0),
                 ERR_MEMORY, "out of host memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_takes_four_trials),
        cmocka_unit_test(a_librarys_limit_is_found),
        cmocka_unit_test(uneven_bytes_still_give_a_size_that_fits),
        cmocka_unit_test(a_failure_ends_the_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

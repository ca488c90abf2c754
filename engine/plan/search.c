#include "engine/plan/search.h"

#include <math.h>
#include <stdbool.h>

enum { TRUSTED_GUESSES = 4, FIRST_STRIDE = 16 };

/* A size of 0 is none. `miss` starts just above the range, with an excess that is not a number. */
typedef struct {
    size_trial earlier_fit, fit, miss;
} bracket;

static void add_trial(bracket *b, size_trial trial)
{
    if (trial.size <= b->fit.size || trial.size >= b->miss.size)
        return;
    if (trial.excess > 0) {
        b->miss = trial;
    } else {
        b->earlier_fit = b->fit;
        b->fit = trial;
    }
}

static int round_down(const size_search *s, int size)
{
    return s->round_down ? s->round_down(s->context, size) : size;
}

/* The first size worth trying above `low`. There is one up to `high`. */
static int next_size(const size_search *s, int low, int high)
{
    for (int below = low; high - below > 1;) {
        int middle = below + (high - below) / 2;
        *(round_down(s, middle) > low ? &high : &below) = middle;
    }
    return round_down(s, high);
}

static double halve(const bracket *b)
{
    double low = b->fit.size, high = b->miss.size;
    return high > 4 * low ? sqrt(low * high) : (low + high) / 2;
}

/* Where a line through two trials meets the limit. */
static double interpolate(const bracket *b)
{
    size_trial other = isfinite(b->miss.excess) ? b->miss : b->earlier_fit;
    double slope = (other.excess - b->fit.excess) / (other.size - b->fit.size);
    double guess = other.size && slope > 0 ? b->fit.size - b->fit.excess / slope
                                           : 1.0 * FIRST_STRIDE * b->fit.size;
    return guess >= b->miss.size && isinf(b->miss.excess) ? halve(b) : guess;
}

static int choose_size(const size_search *s, const bracket *b, int round)
{
    if (b->fit.size == 0)
        return 1;
    /* A jump in the bytes misleads every line, so halving takes turns with them. */
    bool halving = round >= TRUSTED_GUESSES && round % 2 == 0;
    int low = b->fit.size, high = b->miss.size - 1;
    int size = round_down(s, (int)fmin(fmax(halving ? halve(b) : interpolate(b), low), high));
    return size > low ? size : next_size(s, low, high);
}

status search_largest(int *out, const size_search *s, const size_trial *known, int known_count)
{
    bracket b = {.miss = {s->most + 1, NAN}};
    for (int i = 0; i < known_count; i++)
        if (known[i].excess > 0 || round_down(s, known[i].size) == known[i].size)
            add_trial(&b, known[i]);
    for (int round = 0; b.miss.size > 1 && round_down(s, b.miss.size - 1) > b.fit.size; round++) {
        size_trial trial = {.size = choose_size(s, &b, round)};
        TRY(s->measure(&trial.excess, s->context, trial.size));
        add_trial(&b, trial);
    }
    *out = b.fit.size;
    return OK;
}

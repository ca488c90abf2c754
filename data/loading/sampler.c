#include "data/loading/sampler.h"

#include "base/rng.h"

#include <assert.h>

/* A Feistel network mixes poorly on halves of a few bits, and with few rounds. */
enum { MIN_HALF_BITS = 4, ROUNDS = 8 };

/* The network permutes a range of 4^k numbers that holds `count`. Applying it again until the
 * result falls below `count` (cycle walking) permutes [0, count). */
int64_t sampler_permute(uint64_t key, int64_t count, int64_t position)
{
    assert(position >= 0 && position < count);
    int half_bits = MIN_HALF_BITS;
    while (half_bits < 32 && (count - 1) >> (2 * half_bits) != 0)
        half_bits++;
    uint64_t mask = ((uint64_t)1 << half_bits) - 1, value = position;
    do {
        uint64_t left = value >> half_bits, right = value & mask;
        for (int round = 0; round < ROUNDS; round++) {
            uint64_t mixed = left ^ (rng_derive(key, right * ROUNDS + round) & mask);
            left = right;
            right = mixed;
        }
        value = left << half_bits | right;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}

int64_t sampler_index(uint64_t seed, int64_t epoch, int64_t count, int64_t position)
{
    return sampler_permute(rng_derive(rng_key(seed, RNG_SHUFFLE), epoch), count, position);
}

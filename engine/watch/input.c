#include "engine/watch/input.h"

bool input_await(feed *f, pulse *p, stopper *stop)
{
    const double poll_seconds = 0.02;
    rank_wait before = pulse_wait(p, WAIT_INPUT);
    bool ready = false;
    for (int64_t seen = 0; !stopper_poll(stop) && !(ready = feed_wait(f, poll_seconds));) {
        /* A pass can be slow to fill, so each sample is a sign of life. */
        int64_t samples = feed_measure(f).samples;
        if (samples != seen)
            pulse_wait(p, WAIT_INPUT);
        seen = samples;
    }
    pulse_wait(p, before);
    return ready;
}

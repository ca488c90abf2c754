#include "engine/watch/input.h"

bool input_await(feed *f, pulse *p, stopper *stop)
{
    (void)f, (void)p;
    return !stopper_poll(stop);
}

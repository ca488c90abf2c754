/* Waiting for the loader in a way that a stop can end and the watchdog can see. */
#ifndef ENGINE_WATCH_INPUT_H
#define ENGINE_WATCH_INPUT_H

#include "engine/run/feed.h"
#include "engine/watch/stopper.h"

/* True once feed_next would not block. False if `stop`, which may be NULL, asks first. */
bool input_await(feed *f, pulse *p, stopper *stop);

#endif

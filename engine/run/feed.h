/* A loader whose ring is pinned memory laid out as the plan's input blocks. */
#ifndef ENGINE_RUN_FEED_H
#define ENGINE_RUN_FEED_H

#include "engine/run/job.h"

typedef struct feed feed;

/* For the job's training set, shuffled and augmented as configured, or its validation set. */
status feed_create(feed **out, job *j, bool training, int slots);
void feed_destroy(feed *f);

/* How the feed of that set has its files decoded. */
image_request feed_request(const job *j, bool training);

/* What such a feed holds while it runs: its ring, and its workers' buffers. Without the set, those
 * leave out decoding. */
size_t feed_bytes(const job *j, bool training, int slots);

/* Since the feed was made, over all its starts. */
loader_totals feed_measure(feed *f);

/* Whether the cache has turned a sample away, or cannot be written. */
bool feed_cache_is_full(feed *f);

/* A feed can go through its data many times. Stopping waits for the device, which may still be
 * reading the ring. */
status feed_start(feed *f, pass_source source, void *context);
void feed_stop(feed *f);

/* Whether feed_next would return at once, after waiting up to `seconds` for that. */
bool feed_wait(feed *f, double seconds);

/* Waits for the next pass and fills in its header. *out is NULL after the last. */
status feed_next(loader_slot **out, feed *f);

/* Uploads the pass to a lane. Its slot goes back to the loader in a later feed_reclaim. */
status feed_send(feed *f, loader_slot *slot, int lane);

/* Gives the loader the slots that have been copied, and waits for more while it has no more than
 * half of them. That holds the host back, but never lets the device run dry. */
status feed_reclaim(feed *f);

#endif

/* Decodes and augments passes on background threads, into a fixed ring of slots. What a pass
 * holds depends on the seed, the epoch and its positions alone, never on rank or thread. */
#ifndef DATA_LOADING_LOADER_H
#define DATA_LOADING_LOADER_H

#include "data/augment.h"
#include "data/cache/cache.h"
#include "data/dataset.h"
#include "data/file_log.h"
#include "data/fit.h"
#include "data/targets.h"

/* `count` (at least 1) consecutive positions, from one in `epoch`'s order. Those past its end are
 * the following epochs'. */
typedef struct {
    int64_t epoch, first;
    int count;
} pass_request;

/* Yields this rank's passes in order, then false. Called from any thread, one call at a time. */
typedef bool (*pass_source)(pass_request *out, void *context);

typedef struct {
    int capacity; /* samples in a full pass */
    int workers, slots;
    bool shuffle;
    bool training; /* clip boxes to the input; false applies targets.val_min_box instead */
    uint64_t seed;
    const augment_options *augment; /* or NULL */
    uint8_t fill[3];                /* for pixels that augmentation uncovers: the mean */
    target_options targets;         /* detection only */
    int resize;                     /* data.resize */
    int crop;                       /* data.crop */
    image_shape crop_from;          /* data.crop_from */
    sample_cache *cache;            /* or NULL */
    bad_sample_rule bad_samples;
    file_log *log; /* of this set, to outlast the loader; NULL gives the loader its own */
    pass_source source;
    void *source_context;
    /* The caller's memory, `slots` blocks of slot_bytes, so that a back end can pin it. A block
     * has uint8 [capacity][H][W][C] at pixels_offset, and at targets_offset either int32
     * [capacity] labels or [capacity] target maps. The loader writes the first `count` samples of
     * each and touches nothing else. Unless cuts_offset is 0, [capacity] sample_cuts are there. */
    uint8_t *memory;
    size_t slot_bytes, pixels_offset, targets_offset, cuts_offset;
} loader_options;

/* Where a sample lay in its picture, and then whether it was mirrored: the normalize kernel's row.
 */
typedef struct {
    int32_t left, top, flip, flip_vertical;
} sample_cut;

typedef struct loader loader;

typedef struct {
    loader *owner;
    pass_request request;
    uint8_t *block;
    image_placement *placements; /* one for each sample, before augmentation */
    bool *unreadable; /* one for each: skipped in validation, and left black, with no boxes */
    bool *is_bad, *is_rotated; /* one for each: of its own file, whatever stood in for it */
} loader_slot;

/* Of the samples prepared so far. Seconds are summed over the workers. `rotated` and `bad` count
 * distinct files, since the log was made. */
typedef struct {
    int64_t samples, cache_hits;
    int64_t rotated;          /* files with an EXIF orientation other than 1 */
    int64_t bad;              /* files that could not be read, and were skipped */
    double read_seconds;      /* waiting for files */
    double decode_seconds;    /* turning them into pixels */
    double other_seconds;     /* resizing, augmenting and making targets */
    double processor_seconds; /* that the workers have used, on all of it */
} loader_totals;

/* How the set's files are decoded. Of the options, only `resize`, `crop`, `crop_from` and `augment`
 * matter. */
image_request loader_request(const dataset *set, const loader_options *options);

/* Starts the workers. The loader borrows `set` and what the options point to. */
status loader_create(loader **out, const dataset *set, const loader_options *options);
void loader_destroy(loader *input);

/* Waits for the next pass; *out is NULL after the last. A sample that cannot be read, and is not
 * skipped, fails the call that would have returned it, and every later one. For one thread only. */
status loader_next(loader_slot **out, loader *input);

/* Whether loader_next would return at once, after waiting up to `seconds` for that. */
bool loader_wait(loader *input, double seconds);

/* Any thread may call it. */
loader_totals loader_measure(loader *input);

/* Gives a slot back to be refilled. Any thread may call it, in any order of slots. */
void loader_release(loader_slot *slot);

#endif

/* Where a job's time went. Nothing here reads a clock or talks to a rank. */
#ifndef ENGINE_REPORT_SPEED_SPLIT_H
#define ENGINE_REPORT_SPEED_SPLIT_H

#include "data/loading/loader.h"
#include "kernels/state.h"

typedef enum { SPENT_COMPUTE, SPENT_INPUT, SPENT_COMMUNICATION, SPENT_HOST, SPENT_COUNT } spent_on;

/* What one rank measured in one round trip. */
typedef struct {
    double seconds;
    double processor_seconds;   /* of the whole process */
    double waited_seconds;      /* by the host, for the loader */
    double undisturbed_seconds; /* that its kernels take with no loader; 0 if not known */
    stream_clock device;
    loader_totals loader; /* its work in that time */
    bool cache_full;
    bool wants_pause; /* before the next round trip, for work that is no part of a step */
    int cores, workers;
    int threads; /* that run kernels; 0 on a GPU */
} rank_timing;

/* Seconds are means over the ranks, so `seconds` adds up to the time on the wall. */
typedef struct {
    int64_t samples, steps, trips;
    double seconds[SPENT_COUNT];
    double waited_seconds;  /* the part of input in which a device waited for its own loader */
    double crowded_seconds; /* the part of input in which the loader took the model's cores */
    double processor_seconds;
    double read_seconds, decode_seconds, other_seconds; /* summed over a rank's workers */
    int64_t prepared, cache_hits;                       /* samples, on all ranks */
    bool cache_full;
    /* The rank that the others waited for most, and by how much it leads the rest in that. */
    int late_rank;
    double late_seconds;
} time_split;

/* Waiting in an all-reduce for a slower rank is charged to whatever made that rank slow. The
 * caller fills in the samples and steps. */
time_split split_of_trip(const rank_timing *ranks, int count);

void split_add(time_split *sum, const time_split *more);

double split_seconds(const time_split *s);
double split_fraction(const time_split *s, spent_on what);
double split_samples_per_second(const time_split *s);
spent_on split_largest(const time_split *s);

const char *spent_name(spent_on what);

#endif

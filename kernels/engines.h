/* Where a library has several engines for a call, which differ in speed and in rounding, these let
 * the caller choose among them. Until it does, a call runs on the library's own choice. */
#ifndef KERNELS_ENGINES_H
#define KERNELS_ENGINES_H

#include "kernels/backend.h"

/* ASCII. Runs store these names, so their wording is a file format. */
typedef struct {
    char text[256];
} engine_text;

typedef struct {
    double device_seconds; /* once these are spent it starts no further engine */
    bool capture;          /* whether it may use graphs */
} race_limits;

typedef struct {
    engine_text winner;
    /* Of one call, on the winner and on the library's own choice. Zeros if nothing was timed. */
    double seconds, untuned_seconds;
    double spent_seconds; /* of the device's time */
} race_result;

/* All of these read a call's shapes and parameters, and none of its memory. */
typedef struct engine_chooser {
    /* From now on workspace_bytes is enough for any engine that a call may get. The last two below
     * need it to have come before the call was planned. */
    void (*leave_room)(backend *be);
    /* The model of card and the library's release, outside which an engine's name means nothing. */
    engine_text (*name_card)(const backend *be);
    /* Calls with one name share an engine. It is empty for a call that has no choice. */
    engine_text (*name_call)(const kernel_call *call);
    /* Times the engines, in memory of its own: the call's operands and workspace. It waits, and
     * changes no choice. */
    status (*race)(race_result *out, backend *be, const kernel_call *call, race_limits limits);
    /* Chooses this engine, if the call may have it. No program with the call may exist yet. */
    status (*use)(bool *found, backend *be, const kernel_call *call, const char *engine);
} engine_chooser;

#endif

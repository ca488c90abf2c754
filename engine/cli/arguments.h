/* The command line. */
#ifndef ENGINE_CLI_ARGUMENTS_H
#define ENGINE_CLI_ARGUMENTS_H

#include "engine/config/config.h"

#include <stdbool.h>
#include <stdio.h>

typedef enum {
    COMMAND_TRAIN,
    COMMAND_EVAL,
    COMMAND_PREDICT,
    COMMAND_SELFTEST,
    COMMAND_CHECK,
    COMMAND_BENCH,
    COMMAND_PLAN,
    COMMAND_EXPORT,
    COMMAND_IMPORT,
    COMMAND_HELP,
    COMMAND_VERSION
} command;

/* The strings are argv's. */
typedef struct {
    command command;
    const char *config; /* for import, the solver or the job's folder */
    const char *weights, *draw, *only, *seconds, *ranks, *gpu, *batch_rule, *gpus, *net;
    const char *step_time, *link, *latency, *node_ranks, *node_link; /* of plan */
    const char *output;                                              /* of export */
    bool fresh, json, quick, large, caffe_log, ops, counts;
    device_choice device; /* of selftest */
    int override_count, image_count;
    const char **overrides, **images;
} arguments;

/* arguments_release is needed after a failure too. */
status arguments_parse(arguments *out, int argc, char **argv);
void arguments_release(arguments *args);

void arguments_print_help(FILE *out);

#endif

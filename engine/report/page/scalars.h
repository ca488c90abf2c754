/* A run's figures as named numbers, the same from a step just taken as from metrics.jsonl. */
#ifndef ENGINE_REPORT_PAGE_SCALARS_H
#define ENGINE_REPORT_PAGE_SCALARS_H

#include "engine/graph/graph.h"
#include "kernels/state.h"

#include <jansson.h>

/* A longer tag is cut, between two characters. */
enum { TAG_BYTES = 160 };

typedef struct {
    char text[TAG_BYTES];
} scalar_tag;

scalar_tag scalars_tag(const char *group, const char *name);
scalar_tag scalars_precision_tag(const char *class_name, const char *level);

/* Gets the finite figures alone. A tag is UTF-8, such as "train/loss" or "val_ap/Car/easy". */
typedef struct {
    void (*take)(void *context, const char *tag, int64_t step, double value);
    void *context;
} scalar_sink;

void scalars_of_step(const scalar_sink *sink, const graph *g, const step_state *row);
void scalars_of_validation(const scalar_sink *sink, int64_t step, json_t *val);

/* Of each line in a metrics.jsonl, up to the first that is damaged. */
status scalars_of_file(const scalar_sink *sink, const char *path);

#endif

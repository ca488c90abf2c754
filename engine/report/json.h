/* JSON as every output of ours writes it. */
#ifndef ENGINE_REPORT_JSON_H
#define ENGINE_REPORT_JSON_H

#include "engine/graph/graph.h"

#include <jansson.h>
#include <stdio.h>

/* Enough to give any float back exactly. */
#define JSON_DIGITS JSON_REAL_PRECISION(9)

/* A number, or null for one that JSON cannot hold. */
json_t *json_measure(double value);

/* A string. Bytes that are not UTF-8, as in some file names, become U+FFFD. */
json_t *json_text(const char *text);

/* Takes both, and returns the array with the item at its end, or NULL if either was NULL. */
json_t *json_append(json_t *array, json_t *item);

/* The key of one of several losses: its layer's name, with "_part" after one that is a key of ours.
 */
const char *json_loss_name(const graph *g, int index);

/* Sets "loss", and each part by its name if there are several. */
status json_set_losses(json_t *object, const graph *g, double loss, const double *parts);

/* Writes `value` on one line and releases it. It may be NULL, from a failed allocation. */
status json_write_line(FILE *out, const char *name, json_t *value);

#endif

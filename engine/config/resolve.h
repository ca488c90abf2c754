/* The steps from a filled store to a checked config. */
#ifndef ENGINE_CONFIG_RESOLVE_H
#define ENGINE_CONFIG_RESOLVE_H

#include "engine/config/store.h"

/* config.c: sets the fields of `record` from the section's settings and the table's defaults. */
status resolve_section(void *record, config *cfg, const section *s);

/* config.c: sets the field of one key that is set. */
status resolve_key(void *record, config *cfg, const section *s, int index);

/* rules/: the defaults and checks of the plain sections that depend on other keys. The first calls
 * the others, in this order. */
status resolve_rules(config *cfg);
status resolve_network(config *cfg);
status resolve_model(config *cfg);
status check_data(config *cfg);
status resolve_augment(config *cfg);
status resolve_batch(config *cfg);
status check_allreduce(const config *cfg);
status resolve_optimizer(config *cfg);
status check_schedule(const config *cfg);

/* Of two keys that disagree, the place to report: an override is the likelier cause. */
const char *where_either(const config *cfg, const char *first, const char *second);

/* layers.c: fills cfg->layers and cfg->params. It needs cfg->model. */
status resolve_layers(config *cfg);
status resolve_params(config *cfg);

#endif

/* The settings that a checkpoint carries, so that nothing beside it need be trusted. */
#ifndef ENGINE_CHECKPOINT_SETTINGS_H
#define ENGINE_CHECKPOINT_SETTINGS_H

#include "engine/config/config.h"

#define SETTINGS_KEY "config"

/* The value for that key. The caller frees *out. */
status settings_encode(char **out, const config *cfg);

/* The text of a config file, or NULL if that checkpoint has none. The caller frees *out. */
status settings_read_text(char **out, const char *folder, int64_t step);

/* The same, loaded. */
status settings_load(config **out, const char *folder, int64_t step);

#endif

/* Defaults and checks that depend on more than one key. */
#include "engine/config/resolve.h"

#include "base/file.h"
#include "engine/config/value/value.h"

#include <string.h>

const char *where_either(const config *cfg, const char *first, const char *second)
{
    bool second_wins =
        !config_is_set(cfg, first) || strcmp(config_where(cfg, second), COMMAND_LINE) == 0;
    return config_where(cfg, second_wins ? second : first);
}

static status resolve_output(config *cfg)
{
    if (cfg->run.output)
        return OK;
    const char *name = path_name(cfg->path);
    const char *dot = strrchr(name + strspn(name, "."), '.');
    int length = (int)(dot ? (size_t)(dot - name) : strlen(name));
    const char *relative = store_format(cfg->store, "runs/%.*s", length, name);
    if (!relative)
        return fail_memory();
    status st = expand_path(&cfg->run.output, cfg->store, relative, NULL);
    return st == OK ? OK : fail(st, "%s: run.output: %s", cfg->path, status_message());
}

status resolve_rules(config *cfg)
{
    TRY(resolve_network(cfg));
    TRY(resolve_model(cfg));
    TRY(check_data(cfg));
    TRY(resolve_augment(cfg));
    TRY(resolve_batch(cfg));
    TRY(check_allreduce(cfg));
    TRY(resolve_optimizer(cfg));
    TRY(check_schedule(cfg));
    return resolve_output(cfg);
}

#include "kernels/cuda/chooser.h"

#include "kernels/cuda/libraries/cudnn/installation.h"
#include "kernels/cuda/libraries/cudnn/tuning/choice.h"
#include "kernels/cuda/runtime/gpu.h"

#include <stdio.h>

static cuda_libraries *libraries_of(backend *be)
{
    return ((gpu *)be->internal)->libraries;
}

static void leave_room(backend *be)
{
    libraries_leave_room(libraries_of(be));
}

/* Cards of one name can differ in their SMs, and cuDNN's bits with those. */
static engine_text name_card(const backend *be)
{
    const cuda_card *card = &((const gpu *)be->internal)->card;
    engine_text name;
    snprintf(name.text, sizeof name.text, "%s, %d SMs, cuDNN %s", card->name, card->processors,
             installation_version_text(cudnnGetVersion()).text);
    return name;
}

static status race(race_result *out, backend *be, const kernel_call *call, race_limits limits)
{
    return libraries_race(out, libraries_of(be), call, limits);
}

static status use(bool *found, backend *be, const kernel_call *call, const char *engine)
{
    return libraries_use_engine(found, libraries_of(be), call, engine);
}

const engine_chooser gpu_engine_chooser = {leave_room, name_card, choice_name_call, race, use};

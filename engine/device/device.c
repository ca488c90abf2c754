#include "engine/device/device.h"

#include <string.h>

/* Where each rank is shown one card of its own, this takes that card. Ranks that end up on the same
 * card find out when they connect. */
static status open_gpu(backend *be, const gpu_census *census, const comm *ranks)
{
    const cuda_module *module;
    TRY(cuda_module_load(&module, NULL));
    return module->open(be, comm_node_rank(ranks) % census->count);
}

status device_open(backend *be, gpu_census *census, device_choice choice, const char *where,
                   const comm *ranks)
{
    *census = (gpu_census){0};
    if (choice == DEVICE_REFERENCE) {
        backend_init_reference(be);
        return OK;
    }
    status st = choice == DEVICE_CPU ? OK : gpu_census_take(census, "");
    if (st == OK && census->count > 0)
        st = open_gpu(be, census, ranks);
    else if (st == OK && choice == DEVICE_CUDA)
        st = fail(ERR_INPUT, "%s", census->why_none);
    else if (st == OK)
        backend_init_cpu(be);
    if (st == OK)
        return OK;
    return fail(st, "%s: %s: %s. With run.device=cpu it runs on the CPU.", where,
                choice == DEVICE_CUDA ? "run.device is cuda, but no GPU can be used"
                                      : "there is a GPU, but it cannot be used",
                status_message());
}

status device_open_absent(backend *be, const char *card)
{
    const cuda_module *module;
    status st = cuda_module_load(&module, NULL);
    if (st == OK)
        st = module->open_for_planning(be, card);
    return st == OK ? OK : fail(st, "--gpu %.80s: %s", card, status_message());
}

void device_end_work(backend *be, status result, const comm *ranks)
{
    bool orderly = result == OK || (result == ERR_INPUT && !comm_failed_alone(ranks));
    if (!orderly && comm_size(ranks) > 1 && be->abandon)
        be->abandon(be);
}

void device_close(backend *be)
{
    if (be->close)
        be->close(be);
    be->close = NULL;
}

status device_choose_precision(config *cfg, const backend *be)
{
    precision *chosen = &cfg->train.precision;
    if (*chosen == PRECISION_AUTO)
        *chosen = be->precisions & precision_bit(PRECISION_TF32) ? PRECISION_TF32 : PRECISION_FP32;
    const unsigned offered =
        be->precisions | (be->bf16_products ? precision_bit(PRECISION_BF16) : 0);
    cfg->train.stores_fp32 = *chosen == PRECISION_BF16 && be->bf16_products;
    if (offered & precision_bit(*chosen))
        return OK;
    char names[64] = "", *end = names;
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++)
        if (offered & precision_bit(p))
            end = stpcpy(stpcpy(end, end == names ? "" : " or "), precision_name(p));
    return fail(ERR_INPUT,
                "%s: train.precision is %s, which the %s device (%s) does not have; use %s",
                config_where(cfg, "train.precision"), precision_name(*chosen), be->name,
                be->description, *chosen == PRECISION_TF32 ? "auto, which is fp32 there" : names);
}

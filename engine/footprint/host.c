#include "engine/footprint/host.h"

#include "engine/eval/validate.h"
#include "engine/footprint/program.h"
#include "engine/run/choices.h"

static bool validates(const job *j)
{
    return j->train ? j->val != NULL : j->cfg->data.val || j->cfg->data.val_fraction > 0;
}

static size_t prefetch_bytes(const job *j)
{
    size_t slots = (size_t)j->cfg->data.prefetch + (validates(j) ? validate_slots(j) : 0);
    return slots * j->plan->layout.input_bytes;
}

static size_t step_bytes(const job *j)
{
    int64_t most = j->cfg->train.steps_per_execution;
    return (size_t)min_i64(most == CONFIG_AUTO ? MOST_AUTO_STEPS : most, j->batching.total_steps) *
           sizeof(step_state);
}

static size_t index_bytes(const dataset *set)
{
    return set ? dataset_describe(set)->host_bytes : 0;
}

host_bytes host_bytes_plan(const job *j)
{
    host_bytes b = {.program = program_bytes(j),
                    .prefetch = prefetch_bytes(j),
                    .steps = step_bytes(j),
                    .index = index_bytes(j->train) + index_bytes(j->val),
                    .results = validates(j) ? j->plan->result_bytes : 0,
                    .lacks_data = !j->train,
                    .estimated = j->device.is_gpu};
    b.total = b.program + b.prefetch + b.steps + b.cache + b.index + b.results;
    return b;
}

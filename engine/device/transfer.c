/* An executor's weights and state, to and from the host. */
#include "engine/device/executor_parts.h"

#include <string.h>

status executor_transfer(executor *ex, void *to, const void *from, size_t size_bytes, bool upload)
{
    backend *be = ex->be;
    device_stream *stream = ex->lanes[0].stream;
    char *pinned = ex->mail->parcel;
    TRY(executor_wait(ex));
    for (size_t done = 0; done < size_bytes; done += sizeof ex->mail->parcel) {
        size_t part = (size_t)min_i64(sizeof ex->mail->parcel, size_bytes - done);
        char *target = (char *)to + done;
        const char *source = (const char *)from + done;
        TRY(upload ? be->upload(stream, target, memcpy(pinned, source, part), part)
                   : be->download(stream, pinned, source, part));
        TRY(be->stream_wait_idle(stream));
        if (!upload)
            memcpy(target, pinned, part);
    }
    return OK;
}

static char *value_address(const executor *ex, int set, int64_t index)
{
    size_t set_at = set == 0 ? 0 : ex->plan->layout.optimizer_at[set - 1];
    return ex->arena + set_at + (size_t)index * sizeof(float);
}

static status read_values(float *out, void *ex, int set, int64_t first, int64_t count)
{
    return executor_transfer(ex, out, value_address(ex, set, first), (size_t)count * sizeof *out,
                             false);
}

static status write_values(void *ex, int set, int64_t first, const float *values, int64_t count)
{
    return executor_transfer(ex, value_address(ex, set, first), values,
                             (size_t)count * sizeof *values, true);
}

state_source executor_source(executor *ex)
{
    return (state_source){read_values, ex};
}

state_sink executor_sink(executor *ex)
{
    return (state_sink){write_values, ex};
}

status executor_write_step(executor *ex, const step_state *state)
{
    TRY(lane_launch(&ex->lanes[0], PROGRAM_STORE_WEIGHTS));
    return executor_transfer(ex, executor_step_address(ex), state, sizeof *state, true);
}

status executor_write_state(executor *ex, const float *flat, int sets, const step_state *state)
{
    const memory_layout *m = &ex->plan->layout;
    for (int set = 0; set < sets; set++, flat += m->weight_count)
        TRY(write_values(ex, set, 0, flat, set == 0 ? m->weight_count : m->parameter_end));
    return executor_write_step(ex, state);
}

status executor_read_state(float *flat, executor *ex, int sets)
{
    const memory_layout *m = &ex->plan->layout;
    for (int set = 0; set < sets; set++, flat += m->weight_count)
        TRY(read_values(flat, ex, set, 0, set == 0 ? m->weight_count : m->parameter_end));
    return OK;
}

status executor_read_step(step_state *out, executor *ex)
{
    return executor_transfer(ex, out, executor_step_address(ex), sizeof *out, false);
}

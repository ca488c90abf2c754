#include "engine/device/executor.h"

#include "engine/device/executor_parts.h"

#include <stdlib.h>
#include <string.h>

static status reset(executor *ex)
{
    const memory_layout *m = &ex->plan->layout;
    TRY(lane_launch(&ex->lanes[0], PROGRAM_RESET));
    TRY(executor_transfer(ex, ex->arena + m->class_weights_at, ex->plan->graph->class_weights,
                          m->class_weights_bytes, true));
    return executor_transfer(ex, ex->arena + m->spans_at, m->spans,
                             (size_t)m->span_count * sizeof *m->spans, true);
}

static status start_gpu(executor *ex)
{
    backend *be = ex->be;
    assert(ex->lane_count == 1);
    TRY(be->stream_create(&ex->input.stream, be, false));
    TRY(be->event_create(&ex->input.filled, be));
    TRY(be->event_create(&ex->input.emptied, be));
    const pass_header header = {.valid = 1};
    TRY(executor_transfer(ex, ex->lanes[0].memory, &header, sizeof header, true));
    TRY(lane_warm_up(&ex->lanes[0], ex->capture));
    return reset(ex);
}

static status start(executor *ex)
{
    backend *be = ex->be;
    ex->arena_bytes = plan_measure(ex->plan).total;
    TRY(be->allocate((void **)&ex->arena, be, ex->arena_bytes));
    TRY(be->allocate_pinned((void **)&ex->mail, be, sizeof *ex->mail));
    TRY(be->event_create(&ex->updated, be));
    for (int i = 0; i < EXECUTOR_STEPS_AHEAD; i++)
        TRY(be->event_create(&ex->probes[i].arrived, be));
    for (int i = 0; i < ex->lane_count; i++)
        TRY(lane_init(&ex->lanes[i], ex->plan, be, ex->arena, i));
    TRY(reset(ex));
    return be->is_gpu ? start_gpu(ex) : OK;
}

status executor_create(executor **out, const plan *p, backend *be, comm *ranks, bool capture)
{
    *out = NULL;
    executor *ex = calloc(1, sizeof *ex + (size_t)p->options.lanes * sizeof(lane));
    if (!ex)
        return fail_memory();
    ex->plan = p;
    ex->be = be;
    ex->ranks = ranks;
    ex->capture = capture && be->program_capture;
    ex->lane_count = p->options.lanes;
    status st = start(ex);
    if (st == OK)
        *out = ex;
    else
        executor_destroy(ex);
    return st;
}

void executor_destroy(executor *ex)
{
    if (!ex)
        return;
    backend *be = ex->be;
    /* Streams wait for each other, so all must be idle before the first one goes. */
    executor_drain(ex);
    rank_wait before = pulse_wait(comm_pulse(ex->ranks), executor_wait_kind(ex));
    reducer_destroy(ex->reducer);
    pulse_wait(comm_pulse(ex->ranks), before);
    be->stream_destroy(ex->input.stream);
    for (int i = 0; i < ex->lane_count; i++)
        lane_release(&ex->lanes[i]);
    device_event *events[] = {ex->input.filled, ex->input.emptied, ex->updated};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        be->event_destroy(events[i]);
    for (int i = 0; i < EXECUTOR_STEPS_AHEAD; i++)
        be->event_destroy(ex->probes[i].arrived);
    be->release_pinned(be, ex->mail);
    be->release(be, ex->arena);
    free(ex);
}

status executor_time_programs(double *pass, double *update, executor *ex, int samples)
{
    lane *l = &ex->lanes[0];
    const pass_header header = {.valid = samples};
    TRY(executor_transfer(ex, l->memory, &header, sizeof header, true));
    TRY(lane_time(pass, l, PROGRAM_COUNT, l->program_count));
    TRY(lane_time(update, l, PROGRAM_UPDATE, PROGRAM_UPDATE + 1));
    return reset(ex);
}

kernel_call executor_call(const executor *ex, const code *c, int index)
{
    return lane_call(&ex->lanes[0], ex->plan, ex->arena, c, index);
}

void executor_choose_overlap(executor *ex, overlap_choice overlap)
{
    ex->overlap = overlap;
}

status executor_connect(executor *ex)
{
    TRY(executor_wait(ex));
    rank_wait before = pulse_wait(comm_pulse(ex->ranks), executor_wait_kind(ex));
    status st = reducer_create(&ex->reducer, &(reducer_options){.plan = ex->plan,
                                                                .be = ex->be,
                                                                .ranks = ex->ranks,
                                                                .arena = ex->arena,
                                                                .stream = ex->lanes[0].stream,
                                                                .capture = ex->capture,
                                                                .overlap = ex->overlap});
    pulse_wait(comm_pulse(ex->ranks), before);
    return st;
}

const reducer_facts *executor_reduction(const executor *ex)
{
    return ex->reducer ? reducer_describe(ex->reducer) : NULL;
}

size_t executor_device_bytes(const executor *ex)
{
    return ex->arena_bytes;
}

size_t executor_host_bytes(void)
{
    return sizeof(mailbox);
}

rank_wait executor_wait_kind(const executor *ex)
{
    return ex->be->is_gpu ? WAIT_GPU : WAIT_NONE;
}

/* The lanes wait for all that the other streams were given. */
status executor_wait(executor *ex)
{
    status failure = OK;
    rank_wait before = pulse_wait(comm_pulse(ex->ranks), executor_wait_kind(ex));
    for (int i = 0; i < ex->lane_count && ex->lanes[i].stream; i++) {
        status st = ex->be->stream_wait_idle(ex->lanes[i].stream);
        failure = st == OK ? failure : st;
    }
    pulse_wait(comm_pulse(ex->ranks), before);
    return failure;
}

void executor_drain(executor *ex)
{
    char message[STATUS_MESSAGE_BYTES];
    memcpy(message, status_message(), sizeof message);
    if (executor_wait(ex) != OK)
        status_set_message("%s", message);
}

/* A graph's addresses are frozen, so the block goes on from the staging buffer to the lane. Within
 * the device that takes about a hundredth of its time on the bus. */
static status upload_staged(executor *ex, const lane *l, const void *block, device_event *filled)
{
    backend *be = ex->be;
    const staging *s = &ex->input;
    size_t size_bytes = ex->plan->layout.input_bytes;
    char *staged = ex->arena + plan_lane_offset(ex->plan, ex->lane_count);
    TRY(be->stream_wait_event(s->stream, s->emptied));
    TRY(be->upload(s->stream, staged, block, size_bytes));
    TRY(be->event_record(s->stream, filled));
    TRY(be->stream_wait_event(l->stream, filled));
    TRY(be->copy(l->stream, l->memory, staged, size_bytes));
    return be->event_record(l->stream, s->emptied);
}

status executor_upload(executor *ex, int lane_index, const void *block, device_event *copied)
{
    const lane *l = &ex->lanes[lane_index];
    if (ex->input.stream)
        return upload_staged(ex, l, block, copied ? copied : ex->input.filled);
    TRY(ex->be->upload(l->stream, l->memory, block, ex->plan->layout.input_bytes));
    return copied ? ex->be->event_record(l->stream, copied) : OK;
}

status executor_evaluate(executor *ex, int lane_index, void *pinned, device_event *done)
{
    const plan *p = ex->plan;
    lane *l = &ex->lanes[lane_index];
    TRY(lane_launch(l, PROGRAM_EVALUATE));
    for (const plan_result *r = p->results; r < p->results + p->result_count; r++)
        TRY(ex->be->download(l->stream, (char *)pinned + r->block_offset,
                             l->memory + p->layout.lane_bytes + r->scratch_offset, r->size_bytes));
    return ex->be->event_record(l->stream, done);
}

status executor_pass(executor *ex, int lane_index, bool last)
{
    lane *l = &ex->lanes[lane_index];
    if (lane_index > 0 && !l->has_sums)
        TRY(ex->be->stream_wait_event(l->stream, ex->updated));
    l->has_sums = true;
    for (int part = PROGRAM_COUNT; part < l->program_count; part++) {
        TRY(lane_launch(l, part));
        /* The last bucket carries the stop request, so it is left to executor_step. */
        if (part + 1 < l->program_count)
            TRY(reducer_pass_bucket(ex->reducer, lane_index, l->stream, part - PROGRAM_COUNT,
                                    last));
    }
    return OK;
}

static status merge_lanes(executor *ex)
{
    backend *be = ex->be;
    for (lane *l = ex->lanes + 1; l < ex->lanes + ex->lane_count; l++) {
        if (!l->has_sums)
            continue;
        TRY(be->event_record(l->stream, l->passes_done));
        TRY(be->stream_wait_event(ex->lanes[0].stream, l->passes_done));
        if (!executor_reduction(ex)->overlaps)
            TRY(be->launch(ex->lanes[0].stream, l->programs[PROGRAM_MERGE]));
        l->has_sums = false;
    }
    return lane_launch(&ex->lanes[0], PROGRAM_AFTER_MERGE);
}

status executor_step(executor *ex, step_state *pinned_row, bool stop)
{
    backend *be = ex->be;
    lane *first = &ex->lanes[0];
    bool merges = ex->lane_count > 1;
    if (merges)
        TRY(merge_lanes(ex));
    if (stop)
        TRY(lane_launch(first, PROGRAM_REQUEST_STOP));
    TRY(reducer_finish(ex->reducer));
    TRY(lane_launch(first, PROGRAM_UPDATE));
    if (merges)
        TRY(be->event_record(first->stream, ex->updated));
    TRY(be->download(first->stream, pinned_row, executor_step_address(ex), sizeof *pinned_row));
    step_probe *probe = &ex->probes[ex->enqueued_steps++ % EXECUTOR_STEPS_AHEAD];
    probe->row = pinned_row;
    return be->event_record(first->stream, probe->arrived);
}

status executor_poll_halted(bool *halted, executor *ex)
{
    for (bool arrived = true; arrived && ex->finished_steps < ex->enqueued_steps;) {
        const step_probe *probe = &ex->probes[ex->finished_steps % EXECUTOR_STEPS_AHEAD];
        TRY(ex->be->event_query(&arrived, probe->arrived));
        ex->halted |= arrived && probe->row->halt != HALT_NONE;
        ex->finished_steps += arrived;
    }
    *halted = ex->halted;
    return OK;
}

status executor_hold_back(bool *halted, executor *ex)
{
    *halted = false;
    int64_t step = ex->enqueued_steps - EXECUTOR_STEPS_AHEAD;
    if (step < 0)
        return OK;
    const step_probe *probe = &ex->probes[step % EXECUTOR_STEPS_AHEAD];
    if (ex->finished_steps <= step) {
        TRY(ex->be->event_wait(probe->arrived));
        ex->finished_steps = step + 1;
    }
    *halted = probe->row->halt != HALT_NONE;
    return OK;
}

int64_t executor_finished_steps(const executor *ex)
{
    return ex->finished_steps;
}

status executor_begin_trip(executor *ex)
{
    ex->enqueued_steps = ex->finished_steps = 0;
    ex->halted = false;
    return lane_launch(&ex->lanes[0], PROGRAM_START_CLOCK);
}

status executor_end_trip(stream_clock *out, executor *ex)
{
    const lane *first = &ex->lanes[0];
    TRY(ex->be->download(first->stream, &ex->mail->clock, first->memory + ex->plan->layout.clock_at,
                         sizeof *out));
    TRY(executor_wait(ex));
    *out = ex->mail->clock;
    return OK;
}

#include "engine/bench/counts/counts.h"

#include <stdlib.h>

/* In an arena that does not exist: how calls share launches depends on which operands overlap. */
static kernel_call placed_call(const plan *p, const code *c, int index)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never read. */
    char *arena = (char *)(uintptr_t)DEVICE_ALIGNMENT, *lane = arena + plan_lane_offset(p, 0);
    char *bases[SPACE_COUNT] = {[SPACE_SCRATCH] = lane + p->layout.lane_bytes,
                                [SPACE_LANE] = lane,
                                [SPACE_FIRST_LANE] = lane,
                                [SPACE_SHARED] = arena};
    return code_bind(c, index, bases);
}

static void add_work(work_count *to, device_work work, int64_t times)
{
    to->calls += times;
    to->launches += times * work.launches;
    to->bytes += (double)times * work.bytes;
}

/* The instructions from `first` up to `end`, which run as one program. */
static status count_program(step_counts *s, job *j, program_kind kind, int first, int end)
{
    int count = end - first;
    kernel_call *calls = calloc((size_t)count + 1, sizeof *calls);
    device_work *work = calloc((size_t)count + 1, sizeof *work);
    for (int i = 0; calls && i < count; i++)
        calls[i] = placed_call(j->plan, &j->plan->programs[kind], first + i);
    status st =
        calls && work ? j->device.count_work(work, &j->device, calls, count) : fail_memory();
    for (int i = 0; st == OK && i < count; i++) {
        add_work(kind == PROGRAM_PASS ? &s->planned.pass : &s->planned.update, work[i], 1);
        add_work(&s->kernels[calls[i].kind], work[i], kind == PROGRAM_PASS ? s->passes : 1);
    }
    free(work);
    free(calls);
    return st;
}

status counts_take(step_counts *out, job *j)
{
    const plan *p = j->plan;
    *out = (step_counts){.passes = batching_pass_count(&j->batching, 0, 0)};
    int first = 0;
    for (int i = 0; i + 1 < p->buckets.reductions.count; first = p->buckets.ready[i++])
        TRY(count_program(out, j, PROGRAM_PASS, first, p->buckets.ready[i]));
    TRY(count_program(out, j, PROGRAM_PASS, first, p->programs[PROGRAM_PASS].count));
    TRY(count_program(out, j, PROGRAM_UPDATE, 0, p->programs[PROGRAM_UPDATE].count));
    return counts_least(&out->least, p);
}

#include "engine/bench/ops/ops.h"

#include <stdlib.h>

static void add_calls(op_times *t, kernel_call *calls, const job *j, program_kind kind)
{
    const code *c = &j->plan->programs[kind];
    for (int i = 0; i < c->count; i++) {
        const instruction *ins = &c->instructions[i];
        if (ins->kind == KERNEL_CLOCK)
            continue;
        calls[t->count] = executor_call(j->executor, c, i);
        t->calls[t->count++] =
            (timed_call){.call = code_describe(c, ins),
                         .layer = kind == PROGRAM_PASS || ins->kind == KERNEL_PACK_FILTER
                                      ? j->graph->nodes[ins->origin.node].name
                                      : NULL};
    }
}

status ops_measure(op_times *out, job *j, double seconds)
{
    size_t most =
        (size_t)j->plan->programs[PROGRAM_PASS].count + j->plan->programs[PROGRAM_UPDATE].count;
    *out = (op_times){.calls = calloc(most, sizeof *out->calls)};
    kernel_call *calls = calloc(most, sizeof *calls);
    double *least = calloc(most, sizeof *least);
    status st = out->calls && calls && least ? executor_wait(j->executor) : fail_memory();
    if (st == OK) {
        add_calls(out, calls, j, PROGRAM_PASS);
        add_calls(out, calls, j, PROGRAM_UPDATE);
        st = time_calls(least, &out->runs, j, calls, out->count, seconds);
    }
    for (int i = 0; st == OK && i < out->count; i++)
        out->calls[i].seconds = least[i];
    free(least);
    free(calls);
    return st == OK ? ceilings_measure(&out->most, j) : st;
}

#include "engine/checkpoint/folder/length.h"

#include "engine/report/banner.h"
#include "engine/run/choices.h"

#include <string.h>

status length_settle(run_stage *stage, const job *j)
{
    if (!stage->unsettled)
        return OK;
    int64_t now = j->batching.total_steps;
    int64_t before = stage->summary_steps ? stage->summary_steps
                     : stage->steps       ? stage->steps
                                          : stage->epochs * j->batching.steps_per_epoch;
    if (now < stage->done_steps)
        return fail(
            ERR_INPUT,
            "%s: holds a run that has saved step %s, and %s now gives only %s; give at "
            "least that many, choose another run.output, or add --fresh to set that run aside",
            j->cfg->run.output, text_count(stage->done_steps).text,
            j->cfg->train.steps ? "train.steps" : "train.epochs", text_count(now).text);
    stage->finished = stage->was_finished && now == before;
    stage->earlier_steps = now != before ? before : 0;
    return OK;
}

/* The key through which the length moves the learning rate, or NULL. */
static const char *key_that_stretches(const job *j, int64_t earlier_steps)
{
    lr_schedule was = choose_schedule(j->cfg, earlier_steps);
    lr_schedule is = choose_schedule(j->cfg, j->batching.total_steps);
    if (is.policy == SCHEDULE_COSINE || is.policy == SCHEDULE_POLY)
        return "optimizer.schedule";
    if (was.warmup_steps != is.warmup_steps)
        return "optimizer.warmup_steps";
    if ((is.policy == SCHEDULE_STEP || is.policy == SCHEDULE_SIGMOID) &&
        was.step_size != is.step_size)
        return "optimizer.step_size";
    if (is.policy == SCHEDULE_MULTISTEP &&
        memcmp(was.milestones, is.milestones, sizeof is.milestones) != 0)
        return "optimizer.milestones";
    return NULL;
}

void length_describe(FILE *out, const run_stage *stage, const job *j)
{
    if (!stage->earlier_steps)
        return;
    banner_label(out, "");
    fprintf(out, "The run %s from %s to %s steps.",
            stage->earlier_steps < j->batching.total_steps ? "grows" : "shrinks",
            text_count(stage->earlier_steps).text, text_count(j->batching.total_steps).text);
    const char *key = key_that_stretches(j, stage->earlier_steps);
    if (key)
        fprintf(out,
                " %s depends on the length, so the result will differ from that of a run that was "
                "this long from the start.",
                key);
    fputc('\n', out);
}

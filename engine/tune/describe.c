#include "engine/report/banner.h"
#include "engine/tune/tuning.h"

static void describe_untuned(FILE *out, const job *j)
{
    fputs("cuDNN's heuristic choices", out);
    if (j->cfg->train.exact_grain > 0)
        fputs(", as always in exact mode", out);
    else if (j->origin.is_checkpoint && !j->origin.has_engines)
        fputs(", as before the checkpoint", out);
    else if (!j->cfg->run.tune)
        fputs(", because run.tune is off", out);
    fputs(".\n", out);
}

static void describe_timing(FILE *out, const struct tuning *t)
{
    int untimed = t->calls - t->kept - t->timed;
    fprintf(out, "%d of %d convolutions timed in %s", t->timed, t->calls,
            text_duration(t->seconds).text);
    if (t->timers > 1)
        fprintf(out, " on %d GPUs", t->timers);
    fprintf(out, "; %d got a faster engine than cuDNN's heuristic choice", t->faster);
    if (untimed)
        fprintf(out, "; %d had no other engine, or no time", untimed);
    fputs(".\n", out);
}

static void describe_kept(FILE *out, const job *j)
{
    const struct tuning *t = j->tuning;
    fprintf(out, "%d of %d convolutions have theirs from %s", t->kept, t->calls, t->source);
    if (t->kept == t->calls)
        fputs("; nothing was timed", out);
    else if (!t->knew_card)
        fputs(", which is for another card or cuDNN", out);
    else if (t->refused)
        fprintf(out, ", which names %d that cuDNN does not offer here", t->refused);
    else
        fputs(", which is for another pass size, precision or model", out);
    if (t->kept < t->calls && j->purpose != JOB_TRAIN)
        fputs("; the others have cuDNN's heuristic choices", out);
    fputs(".\n", out);
}

/* Where the banner has no other reason to say so. */
static void warn_of_bits(FILE *out, const job *j)
{
    const struct tuning *t = j->tuning;
    bool had_some = j->origin.is_checkpoint ? j->origin.has_engines : t && t->source;
    bool changed = t ? t->kept < t->calls && (had_some || j->origin.is_checkpoint) : had_some;
    if (!changed || j->origin.other_pass_size || *j->origin.other_device.text)
        return;
    banner_label(out, "Warning");
    fprintf(out, "With other engines, the bits will differ from %s.\n",
            j->origin.is_checkpoint ? "an unbroken run's" : "those of the run that chose them");
}

void tuning_describe(FILE *out, const job *j)
{
    const struct tuning *t = j->tuning;
    if (!j->device.engines || !j->executor || (t && !t->calls))
        return;
    bool trains = j->purpose == JOB_TRAIN, reads = t && t->source && !t->trouble;
    bool times = t && trains && t->kept < t->calls;
    banner_label(out, "Engines");
    if (reads)
        describe_kept(out, j);
    if (reads && times)
        banner_label(out, "");
    if (times)
        describe_timing(out, t);
    if (!reads && !times)
        describe_untuned(out, j);
    if (t && t->trouble) {
        banner_label(out, "Warning");
        fprintf(out, "%s; so scores may differ from the run's in their last digits.\n", t->trouble);
    }
    if (trains)
        warn_of_bits(out, j);
}

#include "engine/cli/commands.h"
#include "engine/plan/outlook.h"
#include "engine/report/banner.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 1 << 16 };

/* Each reader leaves its result alone if there is no text. */
static status read_count(int *out, const char *option, const char *text)
{
    if (!text)
        return OK;
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MOST_RANKS)
        return fail(ERR_INPUT, "%s %s: expected a whole number from 1 to %s", option, text,
                    text_count(MOST_RANKS).text);
    *out = (int)count;
    return OK;
}

static status read_time(double *seconds, const char *option, const char *text)
{
    static const char *const units[] = {"s", "ms", "us", "µs", "μs"};
    static const double factors[] = {1, 1e-3, 1e-6, 1e-6, 1e-6};
    if (!text)
        return OK;
    char *end;
    double number = strtod(text, &end), factor = 0;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        factor = strcasecmp(end + strspn(end, " "), units[i]) == 0 ? factors[i] : factor;
    *seconds = number * factor;
    if (*seconds >= 1e-9 && *seconds <= 1e6)
        return OK;
    return fail(ERR_INPUT,
                "%s %s: expected a time from 0.001us to 1000000s with its unit, such as 10us, "
                "120ms or 2s",
                option, text);
}

/* Only the letter's case tells b/s from B/s, so a careless gb/s is not taken for either. */
static double unit_bytes(const char *unit)
{
    static const char *const bits[] = {"bit", "bit/s", "bps"};
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        if (strcasecmp(unit, bits[i]) == 0 && strcmp(unit, "Bps") != 0)
            return 0.125;
    bool bytes = strcmp(unit, "B/s") == 0 || strcmp(unit, "Bps") == 0;
    return bytes ? 1 : strcmp(unit, "b/s") == 0 ? 0.125 : 0;
}

static status read_speed(double *bytes_per_second, const char *option, const char *text)
{
    static const char prefixes[] = "KMGT";
    if (!text)
        return OK;
    char *end;
    double number = strtod(text, &end);
    end += strspn(end, " ");
    const char *prefix = *end ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;
    bool is_clear = prefix && (*end == *prefix || *end == 'k' || strcmp(end + 1, "b/s") != 0);
    *bytes_per_second =
        is_clear ? number * pow(1000, (double)(prefix - prefixes + 1)) * unit_bytes(end + 1) : 0;
    if (*bytes_per_second >= 1e3 && *bytes_per_second <= 1e15)
        return OK;
    return fail(ERR_INPUT,
                "%s %s: expected a speed from 1kB/s to 1000TB/s with its unit, in bits such as "
                "100Gb/s or in bytes such as 12.5GB/s",
                option, text);
}

static status read_scaling(scaling_inputs *out, const arguments *args)
{
    TRY(read_time(&out->step_seconds, "--step-time", args->step_time));
    TRY(read_speed(&out->link_speed, "--link", args->link));
    TRY(read_time(&out->latency_seconds, "--latency", args->latency));
    TRY(read_count(&out->node_ranks, "--node-ranks", args->node_ranks));
    return read_speed(&out->node_link_speed, "--node-link", args->node_link);
}

static bool wants_scaling(const arguments *a)
{
    return a->ranks || a->step_time || a->link || a->latency || a->node_ranks || a->node_link;
}

static status read_ranks(int *out, const invocation *in)
{
    const char *text = in->args->ranks;
    int running = comm_size(in->ranks), count = running;
    TRY(read_count(&count, "--ranks", text));
    if (running > 1 && count != running)
        return fail(ERR_INPUT, "--ranks %s: this job has %d ranks; leave out --ranks or mpirun",
                    text, running);
    *out = count;
    return OK;
}

/* A folder that holds some other run is no reason not to plan. */
static status follow_folder(const invocation *in)
{
    run_stage stage = {0};
    if (comm_rank(in->ranks) == 0 &&
        run_folder_inspect(&stage, in->folder, in->cfg, in->args->fresh) != OK)
        stage = (run_stage){0};
    return run_stage_share(&stage, in->cfg, in->ranks);
}

static status report(const job *j, const arguments *args, scaling_inputs given)
{
    outlook o;
    banner_print_plan(args->json ? stderr : stdout, j);
    TRY(outlook_take(&o, j));
    scaling_estimate estimate = {0};
    o.scaling = wants_scaling(args) ? &estimate : NULL;
    status st = o.scaling ? scaling_estimate_job(&estimate, j, given) : OK;
    if (st == OK && args->json)
        st = outlook_print_json(stdout, &o);
    else if (st == OK)
        outlook_print(stdout, &o);
    scaling_release(&estimate);
    return st;
}

status command_plan(const invocation *in)
{
    int ranks = 1;
    TRY(comm_agree(in->ranks, read_ranks(&ranks, in)));
    scaling_inputs given = {0};
    TRY(comm_agree(in->ranks, read_scaling(&given, in->args)));
    TRY(follow_folder(in));
    /* No byte of the device's depends on the length. */
    if (job_check_length(in->cfg) != OK)
        in->cfg->train.epochs = 1;
    core_count cores =
        ranks == comm_size(in->ranks) ? in->cores : room_divide_machine(in->cores, ranks);
    job *j = NULL;
    status planned =
        comm_agree(in->ranks, job_plan(&j, in->cfg, in->ranks, cores, ranks, in->args->gpu));
    /* Planning other sizes may replace the message. */
    char why[STATUS_MESSAGE_BYTES];
    snprintf(why, sizeof why, "%s", status_message());
    status st = j && comm_rank(in->ranks) == 0 ? report(j, in->args, given) : OK;
    job_destroy(j);
    return comm_agree(in->ranks, planned == OK ? st : fail(planned, "%s", why));
}

#include "engine/cli/commands.h"
#include "engine/plan/outlook.h"
#include "engine/report/banner.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 1 << 16 };

static status read_ranks(int *out, const invocation *in)
{
    const char *text = in->args->ranks;
    int running = comm_size(in->ranks);
    char *end = "";
    long count = text ? strtol(text, &end, 10) : running;
    if (*end || count < 1 || count > MOST_RANKS)
        return fail(ERR_INPUT, "--ranks %s: expected a whole number from 1 to %s", text,
                    text_count(MOST_RANKS).text);
    if (running > 1 && count != running)
        return fail(ERR_INPUT, "--ranks %s: this job has %d ranks; leave out --ranks or mpirun",
                    text, running);
    *out = (int)count;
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

static status report(const job *j, bool as_json)
{
    outlook o;
    banner_print_plan(as_json ? stderr : stdout, j);
    TRY(outlook_take(&o, j));
    if (as_json)
        return outlook_print_json(stdout, &o);
    outlook_print(stdout, &o);
    return OK;
}

status command_plan(const invocation *in)
{
    int ranks = 1;
    TRY(comm_agree(in->ranks, read_ranks(&ranks, in)));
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
    status st = j && comm_rank(in->ranks) == 0 ? report(j, in->args->json) : OK;
    job_destroy(j);
    return comm_agree(in->ranks, planned == OK ? st : fail(planned, "%s", why));
}

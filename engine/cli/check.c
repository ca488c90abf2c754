#include "base/file.h"
#include "engine/check/findings.h"
#include "engine/checkpoint/contents.h"
#include "engine/checkpoint/folder/length.h"
#include "engine/cli/commands.h"
#include "engine/io/checksum.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Asks about the nearest folder that exists, since nothing may be made. */
static status check_writable(const char *output)
{
    char path[PATH_MAX];
    TRY(path_join(path, *output == '/' ? "" : ".", output));
    for (char *slash; !path_exists(path) && (slash = strrchr(path, '/'));)
        slash[slash == path] = '\0';
    if (!path_is_folder(path))
        return fail(ERR_INPUT, "%s: a file is in the way of this folder; choose another run.output",
                    output);
    if (access(path, W_OK | X_OK) != 0)
        return fail(ERR_INPUT, "%s: cannot write here: %s; choose another run.output", output,
                    strerror(errno));
    return OK;
}

static status check_output(run_stage *stage, problem_list *problems, const invocation *in)
{
    status st = run_folder_inspect(stage, in->folder, in->cfg, in->args->fresh);
    if (st != OK)
        *stage = (run_stage){0};
    else if (!stage->finished)
        st = check_writable(in->cfg->run.output);
    return problems_take(problems, PROBLEM_SETUP, st);
}

/* Collective. A run that continues reads its checkpoint, and not model.weights. */
static status inspect_job(job **out, run_stage *stage, problem_list *problems, const invocation *in)
{
    TRY(run_stage_share(stage, in->cfg, in->ranks));
    int64_t step = stage->finished ? 0 : stage->done_steps;
    const char *weights = step ? NULL : in->cfg->model.weights;
    TRY(job_inspect(out, problems, in->cfg, in->ranks, in->cores, weights));
    if (weights && comm_rank(in->ranks) == 0)
        TRY(problems_take(problems, PROBLEM_SETUP, checksum_refuse_wrong(weights)));
    if (!step || !(*out)->plan)
        return OK;
    status st = length_settle(stage, *out);
    if (st == OK)
        st = checkpoint_check(*out, run_folder_file(in->folder, FILE_CHECKPOINTS), step);
    if (st != OK)
        stage->done_steps = 0;
    return problems_take(problems, PROBLEM_SETUP, st);
}

/* Rank 0's list is printed. If that is clean, it gains a problem of another rank's host or GPU. */
static status hear_other_ranks(problem_list *problems, comm *ranks)
{
    status own = OK;
    for (int kind = 0; own == OK && kind < PROBLEM_KINDS; kind++)
        if (problems->groups[kind].stopping)
            own = fail(ERR_INPUT, "rank %d: %s", comm_rank(ranks),
                       strings_at(&problems->groups[kind].messages, 0));
    status first = comm_agree(ranks, own);
    if (first == ERR_INPUT && own != OK)
        return OK;
    return problems_take(problems, PROBLEM_SETUP, first);
}

static status report(const findings *f, const invocation *in)
{
    if (comm_rank(in->ranks) == 0 && in->args->json)
        TRY(findings_print_json(stdout, f));
    else if (comm_rank(in->ranks) == 0)
        findings_print(stdout, f);
    int64_t count = problems_stopping(f->problems);
    if (count)
        return fail(ERR_INPUT, "%s: %s problem%s would stop a run", in->cfg->path,
                    text_count(count).text, text_plural(count));
    return OK;
}

status command_check(const invocation *in)
{
    problem_list problems = {0};
    run_stage stage = {0};
    survey found = {0};
    job *j = NULL;
    status st = comm_rank(in->ranks) == 0 ? check_output(&stage, &problems, in) : OK;
    st = comm_agree(in->ranks, st);
    if (st == OK)
        st = comm_agree(in->ranks, inspect_job(&j, &stage, &problems, in));
    if (st == OK)
        st = survey_take(&found, &problems, j);
    if (st == OK)
        st = hear_other_ranks(&problems, in->ranks);
    const char *state = stage.finished     ? ", which holds this run, finished"
                        : stage.done_steps ? ", where this run would continue"
                                           : "";
    if (st == OK)
        st = comm_agree(in->ranks, report(&(findings){j, &found, &problems, state}, in));
    survey_release(&found);
    job_destroy(j);
    problems_release(&problems);
    return st;
}

#include "engine/cli/commands.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static status prepare(invocation *in, arguments *args, int argc, char **argv)
{
    TRY(arguments_parse(args, argc, argv));
    if (args->command == COMMAND_HELP || args->command == COMMAND_VERSION ||
        args->command == COMMAND_SELFTEST)
        return OK;
    TRY(config_load(&in->cfg, args->config, args->overrides, args->override_count));
    return run_folder_create(&in->folder, in->cfg);
}

static status dispatch(invocation *in)
{
    command chosen = in->args->command;
    if (chosen == COMMAND_HELP || chosen == COMMAND_VERSION) {
        if (comm_rank(in->ranks) == 0 && chosen == COMMAND_HELP)
            arguments_print_help(stdout);
        else if (comm_rank(in->ranks) == 0)
            puts("trainer " TRAINER_VERSION);
        return OK;
    }
    TRY(cores_count(&in->cores, in->ranks));
    if (chosen == COMMAND_TRAIN)
        return command_train(in);
    if (chosen == COMMAND_BENCH)
        return command_bench(in);
    if (chosen == COMMAND_SELFTEST)
        return command_selftest(in);
    if (chosen == COMMAND_PLAN)
        return command_plan(in);
    if (chosen == COMMAND_CHECK)
        return command_check(in);
    return chosen == COMMAND_EVAL ? command_eval(in) : command_predict(in);
}

/* Training's results are in its folder; the other commands' are what they print. */
static status flush_results(const arguments *args)
{
    if (fflush(stdout) == 0 || args->command == COMMAND_TRAIN)
        return OK;
    return fail(ERR_RUNTIME, "standard output: cannot write: %s", strerror(errno));
}

static status run(comm *ranks, int argc, char **argv)
{
    arguments args;
    invocation in = {.args = &args, .ranks = ranks};
    status st = comm_agree(ranks, prepare(&in, &args, argc, argv));
    /* A closed pipe, as after `| head`, must not end a training run. */
    if (st == OK && args.command == COMMAND_TRAIN)
        signal(SIGPIPE, SIG_IGN);
    if (st == OK)
        st = dispatch(&in);
    if (st == OK)
        st = comm_agree(ranks, flush_results(&args));
    run_folder_destroy(in.folder);
    config_destroy(in.cfg);
    arguments_release(&args);
    return st;
}

int main(int argc, char **argv)
{
    comm *ranks;
    status st = comm_create(&ranks);
    if (st == OK)
        st = run(ranks, argc, argv);
    int exit_status = st == OK ? 0 : st == ERR_INPUT ? 2 : 1;
    bool alone = ranks && comm_failed_alone(ranks);
    fflush(stdout);
    if (st != OK && alone) {
        fprintf(stderr, "trainer: rank %d: %s\n", comm_rank(ranks), status_message());
        comm_abort(ranks, exit_status);
    } else if (st != OK && (!ranks || comm_rank(ranks) == 0)) {
        fprintf(stderr, "trainer: %s\n", status_message());
    }
    comm_destroy(ranks);
    return exit_status;
}

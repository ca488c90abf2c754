#include "comm/launch.h"
#include "engine/caffe/import/import.h"
#include "engine/cli/commands.h"
#include "engine/watch/watch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

/* No launch mistake stands in the way of these, since MPI is not started. */
static bool runs_alone(command chosen)
{
    return chosen == COMMAND_HELP || chosen == COMMAND_VERSION || chosen == COMMAND_IMPORT;
}

/* All that needs no other rank. It comes before MPI starts, so that a training run is watched from
 * its first moment. */
static status prepare(invocation *in, watch **w, arguments *args, int argc, char **argv)
{
    TRY(arguments_parse(args, argc, argv));
    if (runs_alone(args->command) || args->command == COMMAND_SELFTEST)
        return OK;
    if (args->command == COMMAND_TRAIN) {
        /* A closed pipe, as after `| head`, must not end a training run. */
        signal(SIGPIPE, SIG_IGN);
        TRY(watch_create(w));
    }
    status loaded = config_load(&in->cfg, args->config, args->overrides, args->override_count);
    if (loaded == ERR_INPUT)
        TRY(import_refuse_as_config(args->config));
    TRY(loaded);
    TRY(watch_for_stalls(*w, in->cfg->run.timeout, in->cfg->run.output));
    return run_folder_create(&in->folder, in->cfg);
}

static status dispatch(invocation *in)
{
    command chosen = in->args->command;
    TRY(cores_count(&in->cores, in->ranks));
    if (chosen == COMMAND_TRAIN)
        return command_train(in);
    if (chosen == COMMAND_BENCH)
        return command_bench(in);
    if (chosen == COMMAND_SELFTEST)
        return command_selftest(in);
    if (chosen == COMMAND_PLAN)
        return command_plan(in);
    if (chosen == COMMAND_EXPORT)
        return command_export(in);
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

static status run_alone(invocation *in)
{
    TRY(comm_create_solo(&in->ranks));
    if (!launch_is_first())
        return OK;
    if (in->args->command == COMMAND_IMPORT)
        TRY(comm_agree(in->ranks, command_import(in)));
    else if (in->args->command == COMMAND_HELP)
        arguments_print_help(stdout);
    else
        puts("trainer " TRAINER_VERSION);
    return comm_agree(in->ranks, flush_results(in->args));
}

static status run(invocation *in, watch *w, status prepared)
{
    if (prepared == OK && runs_alone(in->args->command))
        return run_alone(in);
    TRY(comm_create(&in->ranks, watch_pulse(w)));
    TRY(comm_agree(in->ranks, prepared));
    TRY(watch_meet(w, in->ranks));
    TRY(dispatch(in));
    return comm_agree(in->ranks, flush_results(in->args));
}

static int conclude(comm *ranks, status st)
{
    fflush(stdout);
    if (st == OK)
        return comm_pulse(ranks)->stopped ? EXIT_STOPPED : 0;
    int exit_status = st == ERR_INPUT ? 2 : 1;
    if (ranks && comm_failed_alone(ranks)) {
        fprintf(stderr, "trainer: rank %d: %s\n", comm_rank(ranks), status_message());
        comm_abort_job(exit_status);
    } else if (!ranks || comm_rank(ranks) == 0) {
        fprintf(stderr, "trainer: %s\n", status_message());
    }
    return exit_status;
}

int main(int argc, char **argv)
{
    arguments args;
    invocation in = {.args = &args};
    watch *w = NULL;
    /* A limit on file size is then a write that fails, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    status st = prepare(&in, &w, &args, argc, argv);
    st = run(&in, w, st);
    if (w)
        pulse_write(&watch_pulse(w)->task, TASK_EXIT);
    run_folder_destroy(in.folder);
    config_destroy(in.cfg);
    arguments_release(&args);
    int exit_status = conclude(in.ranks, st);
    comm_destroy(in.ranks);
    watch_destroy(w);
    return exit_status;
}

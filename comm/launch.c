#include "comm/launch.h"

#include "base/util.h"
#include "comm/machine/process.h"

#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* 0 unless the variable holds a positive number. */
static int number(const char *variable)
{
    const char *text = getenv(variable);
    long value = text ? strtol(text, NULL, 10) : 0;
    return value > 0 && value <= INT_MAX ? (int)value : 0;
}

static bool told_to_run_alone(void)
{
    const char *text = getenv("TRAINER_ALONE");
    return text &&
           (number("TRAINER_ALONE") || !strcasecmp(text, "true") || !strcasecmp(text, "yes"));
}

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

/* After `srun -n 4 --pty bash`, a command that is typed there inherits the variables of task 0 of
 * 4. A shell with job control gives it a process group of its own, which a script does not. The
 * tasks of an srun that is typed there inherit SLURM_PTY_PORT, but not the terminal. */
static bool typed_in_slurm_shell(void)
{
    return getenv("SLURM_PTY_PORT") && number("SLURM_PROCID") == 0 &&
           number("SLURM_TASK_PID") != getpgrp() && has_terminal();
}

/* A job that is submitted from inside a step inherits all of that step's variables. Only the title
 * of the daemon that runs the script tells them apart: "slurmstepd: [12.batch]". */
static bool in_batch_script(void)
{
    char title[64];
    process_read(title, sizeof title, process_parent(number("SLURM_TASK_PID")), "cmdline");
    return strstr(title, "slurmstepd: [") && strstr(title, ".batch");
}

/* Either mpirun starts its daemons with srun, and its ranks inherit that step's variables, so the
 * order matters. SLURM_NTASKS says nothing: a batch script has it too. */
launch launch_detect(void)
{
    wiring_kind wiring = getenv("PMIX_RANK")  ? WIRING_PMIX
                         : getenv("PMI_RANK") ? WIRING_PMI
                                              : WIRING_NONE;
    int cpus = number("SLURM_CPUS_ON_NODE"), step_tasks = number("SLURM_STEP_NUM_TASKS");
    int foreign = (int)max_i64(number("MPI_LOCALNRANKS"), number("MV2_COMM_WORLD_SIZE"));
    launch alone = {LAUNCHER_NONE, WIRING_NONE, 1, cpus};
    if (told_to_run_alone())
        return alone;
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return (launch){LAUNCHER_MPIRUN, WIRING_PMIX, number("OMPI_COMM_WORLD_SIZE"), cpus};
    if (foreign)
        return (launch){LAUNCHER_FOREIGN, WIRING_PMI, (int)max_i64(foreign, number("PMI_SIZE")),
                        cpus};
    if (step_tasks && (typed_in_slurm_shell() || in_batch_script()))
        return alone;
    if (step_tasks)
        return (launch){LAUNCHER_SRUN, wiring, step_tasks, cpus};
    if (wiring != WIRING_NONE)
        return (launch){LAUNCHER_OTHER, wiring, number("PMI_SIZE"), cpus};
    return alone;
}

bool launch_is_first(void)
{
    return launch_detect().tasks == 1 || !(number("PMIX_RANK") || number("PMI_RANK"));
}

#ifdef OPEN_MPI
static const bool IS_OPEN_MPI = true;
#else
static const bool IS_OPEN_MPI = false;
#endif

/* Open MPI speaks SLURM's PMI only through components that most builds lack, and without them
 * MPI_Init ends the process. The tool interface lists the components beforehand. */
static bool has_slurm_pmi(void)
{
    static const char *const components[] = {"opal_pmix_s2", "opal_pmix_s1", "opal_pmix_cray"};
    int level, index;
    if (!IS_OPEN_MPI || MPI_T_init_thread(MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS)
        return true;
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(components); i++)
        found |= MPI_T_category_get_index(components[i], &index) == MPI_SUCCESS;
    MPI_T_finalize();
    return found;
}

static status refuse(const launch *l)
{
    const char *who = "the launcher", *why = "that this MPI library cannot connect";
    const char *cure = "Use the mpirun of the MPI that trainer was built with";
    if (l->launcher == LAUNCHER_SRUN && l->wiring == WIRING_PMIX) {
        who = "srun --mpi=pmix";
        cure = "Use mpirun inside the allocation, or an MPI that is built with PMIx";
    } else if (l->launcher == LAUNCHER_SRUN) {
        who = "srun";
        why = l->wiring == WIRING_PMI ? "with PMI-2, which this MPI library cannot use"
                                      : "without PMI";
        cure = "Use srun --mpi=pmix, or mpirun inside the allocation";
    } else if (l->launcher == LAUNCHER_FOREIGN && IS_OPEN_MPI) {
        who = "another MPI's mpirun (MPICH's or Intel's, say)";
        cure = "Use Open MPI's mpirun, which Debian also calls mpirun.openmpi";
    }
    return fail(ERR_INPUT,
                "%s started %d tasks %s, so each would run the whole job alone. %s. If they are "
                "meant to be separate jobs, set TRAINER_ALONE=1.",
                who, l->tasks, why, cure);
}

/* Starting MPI takes time and memory, and without a launcher it fails where there is no ssh or
 * network. No launcher minds a lone task that never starts it. */
status launch_needs_mpi(bool *needs_mpi, const launch *l)
{
    *needs_mpi = l->tasks != 1;
    if (!*needs_mpi)
        return OK;
    if (l->wiring == WIRING_NONE || (l->launcher == LAUNCHER_FOREIGN && IS_OPEN_MPI))
        return refuse(l);
    if (l->launcher == LAUNCHER_SRUN && l->wiring == WIRING_PMI && !has_slurm_pmi())
        return refuse(l);
    return OK;
}

status launch_check_size(const launch *l, int mpi_size)
{
    return mpi_size == 1 && l->tasks > 1 ? refuse(l) : OK;
}

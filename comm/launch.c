#include "comm/launch.h"

#include "base/util.h"

#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* 0 unless the variable holds a positive number. */
static int number(const char *variable)
{
    const char *text = getenv(variable);
    long value = text ? strtol(text, NULL, 10) : 0;
    return value > 0 && value <= INT_MAX ? (int)value : 0;
}

/* After `srun -n 4 --pty bash`, a command that is typed there inherits the variables of task 0 of
 * 4. A shell with job control gives it a process group of its own, which a script does not. */
static bool typed_in_slurm_shell(void)
{
    return getenv("SLURM_PTY_PORT") && number("SLURM_PROCID") == 0 &&
           number("SLURM_TASK_PID") != getpgrp();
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
    if (number("TRAINER_ALONE"))
        return alone;
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return (launch){LAUNCHER_MPIRUN, WIRING_PMIX, number("OMPI_COMM_WORLD_SIZE"), cpus};
    if (foreign)
        return (launch){LAUNCHER_FOREIGN, WIRING_PMI, (int)max_i64(foreign, number("PMI_SIZE")),
                        cpus};
    if (step_tasks)
        return typed_in_slurm_shell() ? alone : (launch){LAUNCHER_SRUN, wiring, step_tasks, cpus};
    if (wiring != WIRING_NONE)
        return (launch){LAUNCHER_OTHER, wiring, number("PMI_SIZE"), cpus};
    return alone;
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

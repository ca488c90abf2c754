/* What started this process, as its environment shows, and the mistakes that would make a job of N
 * ranks into N jobs of one. */
#ifndef COMM_LAUNCH_H
#define COMM_LAUNCH_H

#include "base/status.h"

#include <stdbool.h>

typedef enum {
    LAUNCHER_NONE,
    LAUNCHER_MPIRUN,  /* Open MPI's */
    LAUNCHER_FOREIGN, /* the mpirun of MPICH or of one of its descendants */
    LAUNCHER_SRUN,
    LAUNCHER_OTHER, /* any that offers PMIx or PMI */
} launcher_kind;

/* How the tasks can find each other. */
typedef enum { WIRING_NONE, WIRING_PMI, WIRING_PMIX } wiring_kind;

typedef struct {
    launcher_kind launcher;
    wiring_kind wiring;
    int tasks;      /* that the launcher started together; 0 if it does not say */
    int slurm_cpus; /* that SLURM grants on this machine; 0 outside SLURM */
} launch;

launch launch_detect(void);

/* False only for a task that its launcher wired to others and gave a rank above 0. */
bool launch_is_first(void);

/* Comes before MPI starts. Refuses tasks that could not find each other. */
status launch_needs_mpi(bool *needs_mpi, const launch *l);

/* Comes after it: refuses a rank that MPI left alone although it was started with others. */
status launch_check_size(const launch *l, int mpi_size);

#endif

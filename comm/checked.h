/* MPI's results as statuses, for this folder's files. */
#ifndef COMM_CHECKED_H
#define COMM_CHECKED_H

#include "base/status.h"

#include <mpi.h>

/* `call` is the text of the call. */
status comm_check(int result, const char *call);

#define CHECK_MPI(call) comm_check(call, #call)

#endif

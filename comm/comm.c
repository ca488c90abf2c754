#include "comm/comm.h"

#include "base/util.h"
#include "comm/checked.h"
#include "comm/launch.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct comm {
    bool uses_mpi, failed_together;
    int rank, size, node_rank, node_size;
    MPI_Comm node;
    pulse *pulse, unwatched;
};

status comm_check(int result, const char *call)
{
    if (result == MPI_SUCCESS)
        return OK;
    char reason[MPI_MAX_ERROR_STRING] = "unknown error";
    int length;
    MPI_Error_string(result, reason, &length);
    return fail(ERR_RUNTIME, "%.*s failed: %s", (int)strcspn(call, "("), call, reason);
}

static int end_call(comm *c, int result)
{
    pulse_call(c->pulse);
    return result;
}

/* Every call may wait for other ranks, and the pulse shows that. */
#define WATCHED(c, call) (pulse_call((c)->pulse), end_call(c, call))
#define TRY_MPI(call) TRY(comm_check(WATCHED(c, call), #call))

static status start_mpi(comm *c)
{
    int level;
    TRY_MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level));
    c->uses_mpi = true;
    TRY_MPI(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    TRY_MPI(MPI_Comm_rank(MPI_COMM_WORLD, &c->rank));
    TRY_MPI(MPI_Comm_size(MPI_COMM_WORLD, &c->size));
    TRY_MPI(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &c->node));
    TRY_MPI(MPI_Comm_rank(c->node, &c->node_rank));
    TRY_MPI(MPI_Comm_size(c->node, &c->node_size));
    if (level < MPI_THREAD_SERIALIZED)
        return fail(ERR_RUNTIME, "this MPI library lacks MPI_THREAD_SERIALIZED; use Open MPI");
    return OK;
}

status comm_create_solo(comm **out)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return fail_memory();
    **out = (comm){.size = 1, .node_size = 1, .node = MPI_COMM_NULL, .pulse = &(*out)->unwatched};
    return OK;
}

status comm_create(comm **out, pulse *watched)
{
    *out = NULL;
    launch started = launch_detect();
    bool needs_mpi;
    TRY(launch_needs_mpi(&needs_mpi, &started));
    comm *c;
    TRY(comm_create_solo(&c));
    if (watched)
        c->pulse = watched;
    status st = needs_mpi ? start_mpi(c) : OK;
    if (st == OK)
        st = launch_check_size(&started, c->size);
    if (st == OK)
        *out = c;
    else
        free(c);
    return st;
}

void comm_destroy(comm *c)
{
    if (c && c->uses_mpi) {
        /* mpirun kills the job when one rank exits with a failure, so none leaves early. */
        WATCHED(c, MPI_Barrier(MPI_COMM_WORLD));
        WATCHED(c, MPI_Comm_free(&c->node));
        WATCHED(c, MPI_Finalize());
    }
    free(c);
}

void comm_abort_job(int exit_status)
{
    int started = 0, ended = 1;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return;
    MPI_Abort(MPI_COMM_WORLD, exit_status);
}

pulse *comm_pulse(const comm *c)
{
    return c->pulse;
}

void comm_launched_as(int *rank, int *size)
{
    const char *text = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    long place = text ? strtol(text, NULL, 10) : -1;
    int tasks = launch_detect().tasks;
    bool known = place >= 0 && place < tasks;
    *rank = known ? (int)place : 0;
    *size = known ? tasks : 1;
}

int comm_rank(const comm *c)
{
    return c->rank;
}

int comm_size(const comm *c)
{
    return c->size;
}

int comm_node_size(const comm *c)
{
    return c->node_size;
}

int comm_node_rank(const comm *c)
{
    return c->node_rank;
}

bool comm_failed_alone(const comm *c)
{
    return c->size > 1 && !c->failed_together;
}

status comm_agree(comm *c, status own)
{
    return comm_agree_least(c, own, NULL, 0);
}

status comm_agree_least(comm *c, status own, int64_t *values, int count)
{
    assert(count <= COMM_MOST_AGREED);
    if (c->size == 1) {
        c->failed_together = own != OK;
        return own;
    }
    /* Always of one length, so that a rank that has failed may agree without the values. */
    int64_t all[1 + COMM_MOST_AGREED] = {own == OK ? c->size : c->rank};
    for (int i = 0; i < COMM_MOST_AGREED; i++)
        all[1 + i] = i < count ? values[i] : INT64_MAX;
    TRY(comm_min(c, all, COUNT_OF(all)));
    for (int i = 0; i < count; i++)
        values[i] = all[1 + i];
    int64_t first = all[0];
    if (first == c->size)
        return OK;
    struct {
        status code;
        char message[STATUS_MESSAGE_BYTES];
    } failure = {own, ""};
    snprintf(failure.message, sizeof failure.message, "%s", status_message());
    TRY_MPI(MPI_Bcast(&failure, sizeof failure, MPI_BYTE, (int)first, MPI_COMM_WORLD));
    c->failed_together = true;
    return fail(failure.code, "%s", failure.message);
}

status comm_sum(comm *c, void *values, int64_t count, comm_type type)
{
    assert(type != COMM_BF16);
    MPI_Datatype element = type == COMM_F32   ? MPI_FLOAT
                           : type == COMM_F64 ? MPI_DOUBLE
                                              : MPI_INT64_T;
    size_t element_bytes = type == COMM_F32 ? sizeof(float) : sizeof(int64_t);
    const int64_t most = (int64_t)(COMM_PIECE_BYTES / element_bytes);
    for (int64_t done = 0; c->size > 1 && done < count; done += most)
        TRY_MPI(MPI_Allreduce(MPI_IN_PLACE, (char *)values + (size_t)done * element_bytes,
                              (int)min_i64(most, count - done), element, MPI_SUM, MPI_COMM_WORLD));
    return OK;
}

status comm_min(comm *c, int64_t *values, int count)
{
    if (c->size > 1)
        TRY_MPI(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD));
    return OK;
}

status comm_node_sum(comm *c, int32_t *values, int count)
{
    if (c->size > 1)
        TRY_MPI(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT32_T, MPI_SUM, c->node));
    return OK;
}

status comm_broadcast(comm *c, void *bytes, int size_bytes)
{
    if (c->size > 1)
        TRY_MPI(MPI_Bcast(bytes, size_bytes, MPI_BYTE, 0, MPI_COMM_WORLD));
    return OK;
}

status comm_node_broadcast(comm *c, void *bytes, int size_bytes)
{
    if (c->size > 1)
        TRY_MPI(MPI_Bcast(bytes, size_bytes, MPI_BYTE, 0, c->node));
    return OK;
}

status comm_share(comm *c, void *all, const void *own, int size_bytes)
{
    if (c->size == 1)
        memcpy(all, own, (size_t)size_bytes);
    else
        TRY_MPI(
            MPI_Allgather(own, size_bytes, MPI_BYTE, all, size_bytes, MPI_BYTE, MPI_COMM_WORLD));
    return OK;
}

/* `places` has room for each rank's size, then for each rank's offset. */
static status gather_into(char *all, int *places, comm *c, const void *own, int own_bytes)
{
    if (c->size == 1) {
        memcpy(all, own, (size_t)own_bytes);
        return OK;
    }
    int *sizes = places, *offsets = places + c->size;
    TRY_MPI(MPI_Gather(&own_bytes, 1, MPI_INT, sizes, 1, MPI_INT, 0, MPI_COMM_WORLD));
    for (int r = 1; r < c->size; r++)
        offsets[r] = offsets[r - 1] + sizes[r - 1];
    TRY_MPI(
        MPI_Gatherv(own, own_bytes, MPI_BYTE, all, sizes, offsets, MPI_BYTE, 0, MPI_COMM_WORLD));
    return OK;
}

status comm_gather(char **out, size_t *total_bytes, comm *c, const void *own, size_t own_bytes)
{
    *out = NULL;
    int64_t total = (int64_t)own_bytes;
    TRY(comm_sum(c, &total, 1, COMM_I64));
    *total_bytes = (size_t)total;
    if (total > INT_MAX)
        return comm_agree(c, fail(ERR_RUNTIME, "results exceed 2 GiB; use a smaller data.val"));
    char *all = malloc(c->rank == 0 ? *total_bytes + 1 : 1);
    int *places = calloc(2 * (size_t)c->size, sizeof *places);
    status st = all && places ? gather_into(all, places, c, own, (int)own_bytes) : fail_memory();
    free(places);
    if (st == OK && c->rank == 0)
        *out = all;
    else
        free(all);
    return st;
}

/* The ranks of a job, over MPI. A process that no launcher started, or that mpirun started alone,
 * is a job of one rank, and never starts MPI. Calls may come from any thread, but from one at a
 * time; all from comm_create on are collective. */
#ifndef COMM_COMM_H
#define COMM_COMM_H

#include "base/status.h"
#include "comm/pulse.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct comm comm;

int comm_rank(const comm *c);
int comm_size(const comm *c);
int comm_node_size(const comm *c); /* the ranks on this machine */

int comm_node_rank(const comm *c);

/* Never NULL. The collectives keep its `calls`, and the rest is the caller's. */
pulse *comm_pulse(const comm *c);

/* What the launcher says, for use before MPI has started. A job of one rank if it does not say. */
void comm_launched_as(int *rank, int *size);

/* After a failure: whether it did not come from comm_agree, so that the other ranks know nothing of
 * it. They may be waiting in a collective, and only an abort ends them. */
bool comm_failed_alone(const comm *c);

/* This process as a job of one rank, whatever started it. */
status comm_create_solo(comm **out);

/* The job that launched this process. The pulse is borrowed, or NULL; it beats from the start of
 * MPI to its end. */
status comm_create(comm **out, pulse *watched);
void comm_destroy(comm *c);

/* Asks the launcher to end every rank. It returns if MPI is not running, and it can hang. As a last
 * act it may come from any thread, also during another's collective. */
void comm_abort_job(int exit_status);

/* OK if every rank passes OK. Otherwise all get the status and message of the first that failed. */
status comm_agree(comm *c, status own);

/* The same, and comm_min of a few values, in one collective. */
enum { COMM_MOST_AGREED = 4 };
status comm_agree_least(comm *c, status own, int64_t *values, int count);

/* comm_sum takes no COMM_BF16. */
typedef enum { COMM_F32, COMM_F64, COMM_I64, COMM_BF16 } comm_type;

/* MPI copies up to all that it is asked to sum, so it is asked for this much at a time. */
enum { COMM_PIECE_BYTES = 2 << 20 };

/* These work in place, and leave the same values on every rank. */
status comm_sum(comm *c, void *values, int64_t count, comm_type type);
status comm_min(comm *c, int64_t *values, int count);
status comm_node_sum(comm *c, int32_t *values, int count);

/* Gives every rank the bytes of rank 0. */
status comm_broadcast(comm *c, void *bytes, int size_bytes);

/* Gives every rank the bytes of its machine's first rank. */
status comm_node_broadcast(comm *c, void *bytes, int size_bytes);

/* Gives every rank the bytes of each, in rank order. */
status comm_share(comm *c, void *all, const void *own, int size_bytes);

/* Rank 0 gets every rank's bytes, in rank order, and frees *out. The others get NULL. */
status comm_gather(char **out, size_t *total_bytes, comm *c, const void *own, size_t own_bytes);

#endif

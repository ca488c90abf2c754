/* A plan brought to life on a device: its arena, and a stream for each lane. Unless it says that
 * it waits, a call only enqueues work. Nothing is allocated after executor_connect. */
#ifndef ENGINE_DEVICE_EXECUTOR_H
#define ENGINE_DEVICE_EXECUTOR_H

#include "engine/device/reducer.h"
#include "engine/models/weights.h"

typedef struct executor executor;

/* Borrows all its arguments. The weights start as zeros. With `capture`, a back end that can
 * capture its programs does. */
status executor_create(executor **out, const plan *p, backend *be, comm *ranks, bool capture);
void executor_destroy(executor *ex);

/* The least seconds that a pass of `samples` and an update take with nothing else running. It runs
 * each at least once, so it must come before the state is written. Waits. */
status executor_time_programs(double *pass, double *update, executor *ex, int samples);

/* One of the plan's instructions as the first lane runs it. */
kernel_call executor_call(const executor *ex, const code *c, int index);

/* Before executor_connect, and the same on all ranks. Without it, OVERLAP_AUTO holds. */
void executor_choose_overlap(executor *ex, overlap_choice overlap);

/* Collective, and needed before the first step. After a failure the others may be waiting. */
status executor_connect(executor *ex);

/* NULL before executor_connect. */
const reducer_facts *executor_reduction(const executor *ex);

/* As it was allocated. */
size_t executor_device_bytes(const executor *ex);

/* Waits for all work. */
status executor_wait(executor *ex);

/* The same for cleaning up: it keeps the message of the failure that led there. */
void executor_drain(executor *ex);

/* The pinned memory that an executor holds. */
size_t executor_host_bytes(void);

/* The weights and the optimizer's state, to and from ordinary host memory. Every use waits. */
state_source executor_source(executor *ex);
state_sink executor_sink(executor *ex);

/* The state after the steps behind those. Writing it must follow any change to the weights. Both
 * wait. */
status executor_write_step(executor *ex, const step_state *state);
status executor_read_step(step_state *out, executor *ex);

/* The same for whole copies, with layout.weight_count floats for each set. */
status executor_write_state(executor *ex, const float *flat, int sets, const step_state *state);
status executor_read_state(float *flat, executor *ex, int sets);

/* Sends a lane its next input block from pinned memory. `copied`, if given, completes once the
 * block may be reused. */
status executor_upload(executor *ex, int lane, const void *block, device_event *copied);

/* Runs PROGRAM_EVALUATE on the lane's input. `done` completes when the results are in `pinned`. */
status executor_evaluate(executor *ex, int lane, void *pinned, device_event *done);

/* Runs the lane's input forward and backward. If it is the step's `last`, buckets of sums start
 * their all-reduce as they become complete. */
status executor_pass(executor *ex, int lane, bool last);

/* Ends a step: sums over lanes and ranks, updates the weights, and copies out the metrics.
 * Collective. If any rank says `stop`, this step and all later ones change nothing. */
status executor_step(executor *ex, step_state *pinned_row, bool stop);

/* Whether some finished step of this round trip has halted. It never waits, so it can lag. */
status executor_poll_halted(bool *halted, executor *ex);

/* Comes before each step. It waits for the step EXECUTOR_STEPS_AHEAD earlier, if the round trip has
 * one, and says whether that halted. All ranks get one answer, so they can end the trip there. */
enum { EXECUTOR_STEPS_AHEAD = 4 };
status executor_hold_back(bool *halted, executor *ex);

/* The steps of this round trip that those two have seen finish. */
int64_t executor_finished_steps(const executor *ex);

/* What a wait for this device is in the pulse. A host that waits for the CPU sleeps. */
rank_wait executor_wait_kind(const executor *ex);

/* A round trip's ends. The second waits, and gives the first lane's time between them. */
status executor_begin_trip(executor *ex);
status executor_end_trip(stream_clock *out, executor *ex);

#endif

/* Chooses a rank's back end and its precision. */
#ifndef ENGINE_DEVICE_DEVICE_H
#define ENGINE_DEVICE_DEVICE_H

#include "comm/comm.h"
#include "engine/config/config.h"
#include "kernels/load/load.h"

/* Talks to no other rank. `where` starts a message about run.device. census->why_none is set when
 * `auto` takes the CPU. device_close is needed after a failure too, with *be zeroed beforehand. */
status device_open(backend *be, gpu_census *census, device_choice choice, const char *where,
                   const comm *ranks);

/* A back end that can only plan, for the GPU of this name. It needs device_close likewise. */
status device_open_absent(backend *be, const char *card);

/* Call it with the result of collective work, before anything is destroyed. Leaving a group of GPUs
 * needs every rank to be sound and to come, which only success or agreed bad input promises. */
void device_end_work(backend *be, status result, const comm *ranks);

void device_close(backend *be);

/* Settles `auto`, and refuses a precision that the back end lacks. */
status device_choose_precision(config *cfg, const backend *be);

#endif

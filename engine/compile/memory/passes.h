/* Rewrites that fit code to a back end and to less memory, in the order in which they run. None
 * changes what is computed. Recomputation and placement follow them. */
#ifndef ENGINE_COMPILE_PASSES_H
#define ENGINE_COMPILE_PASSES_H

#include "engine/compile/code.h"

/* A ReLU's output that only its own gradient needs later is kept as one bit a value. */
status code_mask_relus(code *c);

/* A call that the back end cannot run on slices gets dense copies of them. */
status code_copy_slices(code *c, backend *be);

status code_add_workspaces(code *c, backend *be, int threads);

#endif

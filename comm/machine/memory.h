/* How much memory a job really has on this node. */
#ifndef COMM_MACHINE_MEMORY_H
#define COMM_MACHINE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t free_bytes;  /* for the node's ranks together. File pages can be dropped, so count */
    size_t limit_bytes; /* of the control group that has the least free, or of the machine */
    bool confined;      /* whether that is a control group */
} node_memory;

/* `root` is put before /proc and /sys: "" means this machine. */
node_memory memory_measure(const char *root);

static inline size_t memory_share(node_memory memory, int node_ranks)
{
    return memory.free_bytes / (size_t)node_ranks;
}

#endif

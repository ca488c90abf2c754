/* 1x1 convolutions of one tensor that run as one wider convolution, as in an inception block. They
 * stay nodes of their own, with their own weights; those lie side by side in memory. */
#ifndef ENGINE_COMPILE_FUSION_SIBLINGS_H
#define ENGINE_COMPILE_FUSION_SIBLINGS_H

#include "engine/graph/graph.h"

enum { MOST_SIBLINGS = 8 };

typedef struct {
    int count;
    const graph_node *nodes[MOST_SIBLINGS]; /* in the order of their channels */
    const graph_node *earliest;             /* where they all run */
    int channels;
} siblings;

/* Those that the node is one of; a count of 0 if it runs alone. It follows from the graph alone. */
siblings siblings_of(const graph *g, const graph_node *node);

#endif

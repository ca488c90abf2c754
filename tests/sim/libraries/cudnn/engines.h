/* What sets one simulated engine apart from another: its speed, and the order of its sums. */
#ifndef TESTS_SIM_LIBRARIES_CUDNN_ENGINES_H
#define TESTS_SIM_LIBRARIES_CUDNN_ENGINES_H

#include "tests/sim/libraries/cudnn/graph.h"

namespace sim::dnn
{

/* `name` is as in engine_notes. It follows from that alone. */
uint64_t order_of_sums(const std::string &name);

/* What a launch adds to the events' clock: from 1 to 2 times SIM_ENGINE_MICROSECONDS, drawn from
 * SIM_ENGINE_SEED, the engine and the problem. */
double launch_seconds(const std::string &name, const std::string &problem);

/* One word, which is the same for graphs that compute the same. */
std::string name_problem(const operation_graph &graph);

} // namespace sim::dnn

#endif

#include "tests/sim/libraries/cudnn/engines.h"

#include <cstdlib>

#include "tests/sim/sim.h"

namespace sim::dnn
{
namespace
{

uint64_t draw(const std::string &text)
{
    uint64_t state = 0;
    for (const unsigned char c : text) {
        state = (state + c + 1) * 0x9e3779b97f4a7c15;
        state ^= state >> 29;
    }
    return state * 0xbf58476d1ce4e5b9 >> 11;
}

long setting(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return otherwise;
    char *end = nullptr;
    const long value = strtol(text, &end, 10);
    if (*end || value < 0)
        violation("%s is '%s'; give a whole number", variable, text);
    return value;
}

} // namespace

uint64_t order_of_sums(const std::string &name)
{
    return draw(name);
}

double launch_seconds(const std::string &name, const std::string &problem)
{
    static const long seed = setting("SIM_ENGINE_SEED", 0);
    static const long microseconds = setting("SIM_ENGINE_MICROSECONDS", 200);
    const double share = 0x1p-53 * static_cast<double>(draw(std::to_string(seed) + name + problem));
    return 1e-6 * static_cast<double>(microseconds) * (1 + share);
}

std::string name_problem(const operation_graph &graph)
{
    std::string word;
    for (const operation &op : graph.operations) {
        if (!op.is_convolution) {
            word += "+" + std::to_string(op.mode);
            continue;
        }
        word += op.pass == convolution_pass::forward         ? "forward"
                : op.pass == convolution_pass::backward_data ? "data"
                                                             : "filter";
        for (const extents &dims : {op.shape.x, op.shape.w, op.shape.y})
            for (const int64_t size : dims)
                word += ":" + std::to_string(size);
        word += op.scales[1] != 0 ? "+beta" : "";
    }
    return word;
}

} // namespace sim::dnn

#include "base/rng.h"
#include "data/targets.h"
#include "engine/ops/op.h"
#include "tests/compile/checks.h"

enum { SAMPLES = 3, HEIGHT = 4, WIDTH = 5, MOST_LAYERS = 28, MOST_CHANNELS = 24 };

typedef struct {
    graph *g;
    uint64_t key;
    uint32_t draws;
    int count;
    tensor_id images[MOST_LAYERS + 1]; /* all of one height and width */
} builder;

static int draw(builder *b, int count)
{
    return (int)(rng_bits(b->key, b->draws++) % (uint32_t)count);
}

static int channels_of(const builder *b, tensor_id x)
{
    return (int)graph_shape(b->g, x).dims[AXIS_C];
}

/* Mostly the latest, so that there are chains to fuse and to recompute. */
static tensor_id pick(builder *b)
{
    return b->images[draw(b, 4) ? b->count - 1 : draw(b, b->count)];
}

/* Mostly one that nothing reads yet, since a concatenation holds only those. */
static tensor_id pick_part(builder *b, tensor_id other)
{
    for (int i = b->count - 1; i >= 0 && draw(b, 16); i--)
        if (b->images[i] != other && graph_reader_count(b->g, b->images[i]) == 0)
            return b->images[i];
    return pick(b);
}

static tensor_id add(builder *b, graph_node node)
{
    node.name = "layer";
    tensor_id y = graph_add(b->g, node);
    assert_ok(b->g->failure);
    return y;
}

/* It shares the weights of an earlier one, if one fits. */
static tensor_id conv(builder *b, tensor_id x, int channels)
{
    for (const graph_node *node = b->g->nodes; node < b->g->nodes + b->g->node_count; node++)
        if (node->op == &op_conv && node->channels == channels &&
            channels_of(b, node->inputs[0]) == channels_of(b, x)) {
            graph_node again = *node;
            again.inputs[0] = x;
            return add(b, again);
        }
    int pad = draw(b, 2);
    return add(b, (graph_node){.op = &op_conv,
                               .params.conv = {window_square(2 * pad + 1, 1, pad, 1), .groups = 1},
                               .channels = channels,
                               .bias = draw(b, 2),
                               .inputs = {x}});
}

static tensor_id activation(builder *b, tensor_id x)
{
    activation_kind kind = draw(b, 2) ? ACTIVATION_RELU : (activation_kind)draw(b, 3);
    return add(b, (graph_node){.op = &op_activation, .params.activation = kind, .inputs = {x}});
}

static tensor_id norm(builder *b, tensor_id x)
{
    norm_params params = {.eps = 1e-5, .momentum = 0.1, .frozen = draw(b, 5) == 0};
    params.plain = params.debiased = draw(b, 4) == 0;
    return add(b, (graph_node){.op = &op_batch_norm, .params.norm = params, .inputs = {x}});
}

/* A second operand for x: an earlier image, or a gate with one value for each channel. */
static tensor_id partner(builder *b, tensor_id x)
{
    tensor_id other = b->images[draw(b, b->count)];
    if (draw(b, 4) == 0) {
        pool_params whole = {.window = {{HEIGHT, WIDTH}, {1, 1}, {0, 0}, {1, 1}}};
        other = add(b, (graph_node){.op = &op_avg_pool, .params.pool = whole, .inputs = {other}});
    }
    return channels_of(b, other) == channels_of(b, x) ? other : conv(b, other, channels_of(b, x));
}

static tensor_id concat(builder *b, tensor_id x)
{
    graph_node node = {.op = &op_concat, .inputs = {x}};
    for (int i = 1, count = 1 + draw(b, 3); i < count; i++)
        node.inputs[i] = draw(b, 2) ? pick_part(b, node.inputs[i - 1])
                                    : activation(b, conv(b, pick(b), 1 + draw(b, 9)));
    return add(b, node);
}

static tensor_id map(builder *b, tensor_id x)
{
    static const map_params maps[] = {{MAP_TANH, 0, 0, 0},
                                      {MAP_LEAKY_RELU, 0, 0.1, 0},
                                      {MAP_LEAKY_RELU, 0, -0.5, 0},
                                      {MAP_POWER, 1, 0.5, 1},
                                      {MAP_POWER, 2, 0.1, 1}};
    return add(
        b, (graph_node){.op = &op_map, .params.map = maps[draw(b, COUNT_OF(maps))], .inputs = {x}});
}

static tensor_id slice(builder *b, tensor_id x, int from, int count)
{
    return add(b, (graph_node){.op = &op_slice,
                               .params.copy = {.from = from, .count = count},
                               .inputs = {x}});
}

/* One part of x, or two in the other order. */
static tensor_id cut(builder *b, tensor_id x)
{
    int channels = channels_of(b, x), middle = draw(b, channels);
    tensor_id left = middle && draw(b, 4) ? slice(b, x, 0, 1 + draw(b, middle)) : 0;
    tensor_id right = slice(b, x, middle, channels - middle);
    return draw(b, 4) ? add(b, (graph_node){.op = &op_concat, .inputs = {right, left}}) : right;
}

static tensor_id reshape(builder *b, tensor_id x, reshape_params shape)
{
    return add(b, (graph_node){.op = &op_reshape, .params.reshape = shape, .inputs = {x}});
}

/* A layer that runs in another shape, which has x's order in memory or not. */
static tensor_id detour(builder *b, tensor_id x)
{
    int64_t channels = channels_of(b, x);
    x = reshape(b, x,
                draw(b, 3) ? (reshape_params){channels, WIDTH, HEIGHT}
                           : (reshape_params){HEIGHT, channels, WIDTH});
    tensor_id (*const layers[])(builder *, tensor_id) = {map, activation, norm, NULL};
    int choice = draw(b, COUNT_OF(layers));
    x = layers[choice] ? layers[choice](b, x) : x;
    return reshape(b, x, (reshape_params){channels, HEIGHT, WIDTH});
}

static tensor_id relu(builder *b, tensor_id x)
{
    return add(
        b, (graph_node){.op = &op_activation, .params.activation = ACTIVATION_RELU, .inputs = {x}});
}

/* Sibling 1x1 convolutions of a tensor that is wide enough for merging to pay. Each goes to a
 * concatenation, at once or through another convolution, or nowhere. */
static tensor_id inception(builder *b, tensor_id x)
{
    graph_node ends = {.op = &op_concat};
    graph_node sibling = {.op = &op_conv,
                          .params.conv = {window_square(1, 1, 0, 1), .groups = 1},
                          .bias = draw(b, 4),
                          .inputs = {channels_of(b, x) > 16 ? x : relu(b, conv(b, x, 25))}};
    bool rectified = draw(b, 4);
    for (int i = 0, count = 2 + draw(b, 2), used = 0; i < count; i++) {
        sibling.channels = draw(b, 3) ? 16 : 8;
        tensor_id y = rectified ? relu(b, add(b, sibling)) : add(b, sibling);
        if (i == 0 || draw(b, 12))
            ends.inputs[used++] = draw(b, 2) ? y : relu(b, conv(b, y, 1 + draw(b, 4)));
    }
    return add(b, ends);
}

/* x times factors that come from a pool over all of its pixels, in ways that graph_fuse groups. */
static tensor_id excite(builder *b, tensor_id x)
{
    graph_node pool = {.op = draw(b, 2) ? &op_avg_pool : &op_max_pool,
                       .params.pool.window = {{HEIGHT, WIDTH}, {1, 1}, {0, 0}, {1, 1}}};
    bool averages = pool.op == &op_avg_pool;
    pool.inputs[0] = activation(b, averages || draw(b, 3) ? norm(b, x) : conv(b, x, 5));
    tensor_id factors = conv(b, add(b, pool), channels_of(b, x));
    return add(b, (graph_node){.op = &op_mul, .inputs = {averages ? pool.inputs[0] : x, factors}});
}

static tensor_id layer(builder *b, tensor_id x)
{
    graph_node node = {.inputs = {x}};
    switch (channels_of(b, x) > MOST_CHANNELS ? 0 : draw(b, 21)) {
    case 0:
        return conv(b, x, 1 + draw(b, 12));
    case 1:
        return activation(b, conv(b, x, 1 + draw(b, 12)));
    case 2:
        return norm(b, x);
    case 3:
        return activation(b, x);
    case 4:
    case 5:
        return concat(b, x);
    case 6:
        node.inputs[1] = partner(b, x);
        node.inputs[0] = norm(b, x);
        node.op = &op_add;
        return activation(b, add(b, node));
    case 7:
    case 8:
        node.op = draw(b, 2) ? &op_add : &op_mul;
        node.inputs[1] = partner(b, x);
        break;
    case 9:
        node.op = draw(b, 3) ? &op_max_pool : &op_avg_pool;
        node.params.pool.window = window_square(3, 1, 1, 1);
        break;
    case 10:
        node.op = &op_lrn;
        node.params.lrn = (lrn_params){.size = 3, .alpha = 0.5, .beta = 0.75, .k = 1};
        break;
    case 11:
        node.op = &op_dropout;
        node.params.dropout = (dropout_params){0.3, rng_derive(b->key, b->draws), draw(b, 4) == 0};
        break;
    case 12:
        return map(b, x);
    case 13:
        return cut(b, x);
    case 14:
        return detour(b, x);
    case 15:
        node.op = draw(b, 3) ? &op_scale : &op_softmax;
        node.bias = draw(b, 2);
        break;
    case 16:
        node.op = &op_max;
        node.inputs[1] = draw(b, 4) ? conv(b, pick(b), channels_of(b, x)) : x;
        break;
    case 17:
        return inception(b, x);
    case 18:
        return excite(b, x);
    default:
        return activation(b, norm(b, conv(b, x, 1 + draw(b, 12))));
    }
    return add(b, node);
}

/* Most loose ends reach the loss; the others are dead branches. */
static void add_loss(builder *b)
{
    graph *g = b->g;
    graph_node ends = {.op = &op_concat, .inputs = {b->images[b->count - 1]}};
    for (int i = 0, count = 1; i < b->count - 1 && count < NODE_MAX_INPUTS; i++)
        if (graph_reader_count(g, b->images[i]) == 0 && draw(b, 8))
            ends.inputs[count++] = b->images[i];
    tensor_id y = g->outputs[g->output_count++] = add(b, ends);
    g->targets = graph_add_tensor(
        g, "targets", "", ROLE_TARGETS,
        shape_image(g->compute, SAMPLES, HEIGHT, WIDTH, TARGET_COVERAGE + channels_of(b, y)));
    loss_params loss = {.weight = 1, .channels.coverage = TARGET_COVERAGE};
    add(b, (graph_node){.op = &op_coverage_loss, .params.loss = loss, .inputs = {y, g->targets}});
}

/* Distances from the targets or from other activations, and outputs from anywhere. */
static void add_extras(builder *b)
{
    graph *g = b->g;
    for (int count = draw(b, 2) * draw(b, MAX_LOSSES); count > 0; count--) {
        tensor_id x = b->images[draw(b, b->count)];
        tensor_id other =
            draw(b, 2) ? pick(b) : add(b, (graph_node){.op = &op_cast, .inputs = {g->targets}});
        int channels = channels_of(b, x);
        other = channels_of(b, other) < channels ? conv(b, other, channels)
                                                 : slice(b, other, 0, channels);
        graph_node loss = {.op = draw(b, 2) ? &op_squared_loss : &op_absolute_loss,
                           .inputs = {x, other}};
        loss.params.loss.weight = draw(b, 3);
        add(b, loss);
    }
    for (int count = draw(b, 2) * draw(b, GRAPH_MAX_OUTPUTS); count > 0; count--)
        g->outputs[g->output_count++] = b->images[draw(b, b->count)];
}

graph *random_graph(uint64_t seed, precision p)
{
    builder b = {.key = rng_derive(5, seed)};
    assert_ok(graph_create(&b.g, DTYPE_F32));
    graph *g = b.g;
    graph_set_precision(g, p);
    g->pixels = graph_add_tensor(g, "pixels", "", ROLE_PIXELS,
                                 shape_image(DTYPE_U8, SAMPLES, HEIGHT, WIDTH, 3));
    tensor_id x = add(&b, (graph_node){.op = &op_normalize,
                                       .params.normalize = {{128, 128, 128}, {64, 64, 64}},
                                       .inputs = {g->pixels}});
    b.images[b.count++] = x;
    for (int layers = 3 + draw(&b, MOST_LAYERS - 2); b.count <= layers; b.count++)
        b.images[b.count] = b.count == 1 ? conv(&b, x, 4) : layer(&b, pick(&b));
    add_loss(&b);
    add_extras(&b);
    for (graph_tensor *t = g->tensors; t < g->tensors + g->tensor_count; t++)
        t->lr_mult = draw(&b, 12) ? 1 : 0;
    graph_fuse(g);
    return g;
}

/* The real cuDNN plans convolutions for the card named on the command line. None is run. */
#include "base/text.h"
#include "engine/compile/plan.h"
#include "engine/models/model.h"
#include "engine/run/batching.h"
#include "kernels/engines.h"
#include "kernels/load/load.h"
#include "tests/cuda/witness.h"
#include "tests/support/testing.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t MIB = 1 << 20;

static const char *card_name;
static const cuda_module *module;
static backend card;

/* Of the distinct convolutions since it was last cleared. */
static struct {
    int planned, tensor_cores, fusable, fused, addable, adding;
    int64_t largest_bytes;
} tally;

static bool has_precision(precision p)
{
    return card.precisions & precision_bit(p);
}

static const tensor *filter_of(const kernel_call *call)
{
    return call->kind == KERNEL_CONV_WEIGHTS ? &call->out[0] : &call->in[1];
}

static bool has_whole_vectors(const kernel_call *call)
{
    const int64_t *w = filter_of(call)->shape.dims;
    return call->params.conv.groups == 1 && w[AXIS_C] % 8 == 0 && w[AXIS_N] % 8 == 0;
}

static void check_accuracy(const seen_plan *seen, const kernel_call *call)
{
    const bool *note = seen->numerical, narrow = dtype_is_narrow(call->in[0].shape.type);
    require(!seen->behavior[CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION]);
    require(!note[CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC]);
    require(!note[CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION]);
    require(!note[CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS]);
    require(!note[CUDNN_NUMERICAL_NOTE_FFT]);
    if (note[CUDNN_NUMERICAL_NOTE_WINOGRAD])
        require(note[CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4] && !narrow);
    if (!narrow && !call->params.conv.tf32)
        require(!note[CUDNN_NUMERICAL_NOTE_TENSOR_CORE]);
}

static void check_notes(const seen_plan *seen, const kernel_call *call)
{
    check_accuracy(seen, call);
    const int64_t *w = filter_of(call)->shape.dims;
    bool may_round = dtype_is_narrow(call->in[0].shape.type) || call->params.conv.tf32;
    if (may_round && !seen->numerical[CUDNN_NUMERICAL_NOTE_TENSOR_CORE] && has_whole_vectors(call))
        fail_test("%s with a %dx%dx%dx%d filter gets no tensor cores", kernel_name(call->kind),
                  (int)w[0], (int)w[1], (int)w[2], (int)w[3]);
}

static void check_new_plan(const seen_plan *seen, const kernel_call *call, size_t asked_bytes)
{
    check_notes(seen, call);
    int64_t operands = (int64_t)(shape_bytes(&call->in[0].shape) + shape_bytes(&call->in[1].shape) +
                                 shape_bytes(&call->out[0].shape));
    require(seen->workspace_bytes <= min_i64(4 * operands + 32 * MIB, operands + 256 * MIB));
    require(seen->workspace_bytes <= (int64_t)asked_bytes);

    const conv_params *p = &call->params.conv;
    bool fusable = call->kind == KERNEL_CONV && (tensor_present(&call->in[2]) || p->relu);
    if (seen->operations > 1)
        require(fusable && seen->operations == 2 + p->relu);
    bool fp32 = call->in[0].shape.type == DTYPE_F32 && !p->tf32;
    if (fusable && p->groups == 1 && (fp32 || has_whole_vectors(call)))
        require(seen->operations > 1);
    /* cuDNN's fused depthwise engines are its most general ones. */
    if (p->groups > 1 && !seen->numerical[CUDNN_NUMERICAL_NOTE_TENSOR_CORE])
        require(seen->operations == 1);

    tally.planned++;
    tally.tensor_cores += seen->numerical[CUDNN_NUMERICAL_NOTE_TENSOR_CORE];
    tally.fusable += fusable;
    tally.fused += seen->operations > 1;
    tally.largest_bytes = max_i64(tally.largest_bytes, seen->workspace_bytes);
}

/* The card's own function, and a look at the plan that it keeps. */
static status checked_workspace_bytes(size_t *out, backend *be, const kernel_call *call,
                                      int threads)
{
    int before = witness.plan_count;
    TRY(card.workspace_bytes(out, be, call, threads));
    require(witness.plan_count <= before + 1);
    if (witness.plan_count > before)
        check_new_plan(&witness.plans[before], call, *out);
    return OK;
}

/* Likewise. The plan for a slice that the card declines is never run, so it is not judged. */
static status checked_takes_slices(bool *out, backend *be, const kernel_call *call)
{
    kernel_call dense = *call;
    dense.out[0].pitch = 0;
    size_t dense_bytes = 0, sliced_bytes;
    bool writes_slice = call->kind == KERNEL_CONV && call->out[0].pitch;
    if (writes_slice)
        TRY(checked_workspace_bytes(&dense_bytes, be, &dense, 1));
    int before = witness.plan_count;
    TRY(card.takes_slices(out, be, call));
    if (writes_slice && *out) {
        TRY(card.workspace_bytes(&sliced_bytes, be, call, 1));
        require(sliced_bytes <= dense_bytes);
        if (witness.plan_count > before)
            check_new_plan(&witness.plans[before], call, sliced_bytes);
    }
    return OK;
}

/* Likewise for a gradient that adds. */
static status checked_takes_fusion(bool *out, backend *be, const kernel_call *call)
{
    bool adds = call->kind == KERNEL_CONV_WEIGHTS ||
                (call->kind == KERNEL_CONV_DATA && !tensor_present(&call->in[3]));
    kernel_call dense = *call;
    dense.in[0].pitch = 0;
    kernel_call plain = dense;
    plain.in[2] = (tensor){0};
    plain.params.conv.adds = false;
    size_t size_bytes;
    if (adds)
        TRY(checked_workspace_bytes(&size_bytes, be, &plain, 1));
    int before = witness.plan_count;
    TRY(card.takes_fusion(out, be, call));
    if (witness.plan_count == before)
        return OK;
    require(adds && witness.plan_count == before + 1);
    tally.addable++;
    tally.adding += *out;
    TRY(card.workspace_bytes(&size_bytes, be, &dense, 1));
    if (*out)
        check_new_plan(&witness.plans[before], call, size_bytes);
    return OK;
}

/* Stands in for the data set, which need not be installed. */
static void assume_sizes(config *cfg)
{
    bool detector = cfg->model.name == MODEL_DETECTNET;
    bool small = cfg->data.format == FORMAT_IDX;
    if (!cfg->data.shape.channels)
        cfg->data.shape = detector ? (image_shape){.channels = 3, .height = 384, .width = 1248}
                          : small  ? (image_shape){.channels = 1, .height = 28, .width = 28}
                                   : (image_shape){.channels = 3, .height = 224, .width = 224};
    bool last_layer_says = cfg->layer_count && cfg->layers[cfg->layer_count - 1].channels;
    if (!cfg->model.classes && !last_layer_says)
        cfg->model.classes = small ? 10 : 1000;
}

static status plan_config(const char *path, precision p, int ranks)
{
    const int64_t samples = 1000000;
    config *cfg;
    assert_ok(config_load(&cfg, path, NULL, 0));
    cfg->train.precision = p;
    assume_sizes(cfg);
    batching b = batching_make(cfg, samples, ranks);
    graph *g;
    assert_ok(model_build(&g, cfg, b.pass_size, true));

    backend checked = card;
    checked.workspace_bytes = checked_workspace_bytes;
    checked.takes_slices = checked_takes_slices;
    checked.takes_fusion = checked_takes_fusion;
    plan_options options = {.lanes = 1,
                            .threads = 1,
                            .rule = &cfg->optimizer.rule,
                            .grains = b.exact ? ceil_div(b.global_batch, b.micro_batch) : 0};
    plan *made = NULL;
    status st = plan_create(&made, g, &checked, &options);
    plan_destroy(made);
    graph_destroy(g);
    config_destroy(cfg);
    return st;
}

static void every_shipped_config_plans(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob(SOURCE_DIR "/configs/*.ini", 0, NULL, &found), 0);
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++) {
        memset(&tally, 0, sizeof tally);
        for (char **path = found.gl_pathv; *path; path++) {
            if (!has_precision(p))
                assert_error(plan_config(*path, p, 1), ERR_INPUT, "set train.precision to fp32");
            /* Each precision takes one of two pass sizes, since every size is planned afresh. */
            int ranks = 1 + (int)p % 2;
            if (has_precision(p) && plan_config(*path, p, ranks) != OK)
                fail_test("%s on %d ranks: %s", *path, ranks, status_message());
        }
        require((tally.planned > 0) == has_precision(p));
        require((tally.adding > 0) == has_precision(p));
        if (has_precision(p))
            print_message("%s %s: %d convolutions, %d on tensor cores, %d of %d with a bias or "
                          "ReLU fused, %d of %d gradients added in place, largest workspace %s\n",
                          card_name, precision_name(p), tally.planned, tally.tensor_cores,
                          tally.fused, tally.fusable, tally.adding, tally.addable,
                          text_bytes((size_t)tally.largest_bytes).text);
    }
    globfree(&found);
}

static void only_the_t4_lacks_precisions(void **state)
{
    (void)state;
    bool turing = strcmp(card_name, "T4") == 0;
    require(has_precision(PRECISION_FP32) && has_precision(PRECISION_FP16));
    require(has_precision(PRECISION_TF32) != turing && has_precision(PRECISION_BF16) != turing);
}

typedef struct {
    int samples, height, width, inputs, outputs;
    conv_params params;
    bool bias;
} layer;

#define SQUARE(kernel, stride, pad, dilation)                                                      \
    {                                                                                              \
        {kernel, kernel}, {stride, stride}, {pad, pad},                                            \
        {                                                                                          \
            dilation, dilation                                                                     \
        }                                                                                          \
    }

static const layer ordinary = {8, 28, 28, 64, 64, {SQUARE(3, 1, 1, 1), .groups = 1}, false};

static kernel_call call_of(const layer *l, kernel_kind kind, precision p)
{
    const window *win = &l->params.window;
    int size[2] = {l->height, l->width};
    for (int i = 0; i < 2; i++) {
        int reach = (win->kernel[i] - 1) * win->dilation[i] + 1;
        size[i] = (size[i] + 2 * win->pad[i] - reach) / win->stride[i] + 1;
    }
    dtype type = precision_storage(p);
    tensor x = {.shape = shape_image(type, l->samples, l->height, l->width, l->inputs)};
    tensor y = {.shape = shape_image(type, l->samples, size[0], size[1], l->outputs)};
    tensor w = {.shape = shape_image(type, l->outputs, win->kernel[0], win->kernel[1],
                                     l->inputs / l->params.groups)};
    kernel_call call = {.kind = kind, .params.conv = l->params};
    call.params.conv.tf32 = p == PRECISION_TF32;
    call.in[0] = kind == KERNEL_CONV ? x : y;
    call.in[1] = kind == KERNEL_CONV_WEIGHTS ? x : w;
    call.out[0] = kind == KERNEL_CONV ? y : kind == KERNEL_CONV_DATA ? x : w;
    if (l->bias && kind == KERNEL_CONV)
        call.in[2].shape = shape_vector(type, l->outputs);
    if (l->bias && kind == KERNEL_CONV_WEIGHTS)
        call.out[1].shape = shape_vector(DTYPE_F32, l->outputs);
    return call;
}

static void odd_shapes_plan_once_each(void **state)
{
    (void)state;
    static const layer layers[] = {
        {8, 28, 28, 128, 128, {SQUARE(3, 1, 1, 1), .groups = 32, .relu = true}, true},
        {8, 28, 28, 32, 64, {SQUARE(3, 2, 1, 1), .groups = 2}, true},
        {8, 56, 56, 96, 96, {SQUARE(5, 2, 2, 1), .groups = 96, .relu = true}, true},
        {3, 9, 9, 5, 10, {SQUARE(3, 1, 1, 1), .groups = 5, .relu = true}, false},
        {4, 33, 31, 16, 24, {SQUARE(3, 2, 3, 3), .groups = 1, .relu = true}, false},
        {5, 28, 28, 1, 6, {SQUARE(5, 1, 0, 1), .groups = 1, .relu = true}, true},
        {2, 12, 39, 7, 1, {SQUARE(1, 1, 0, 1), .groups = 1}, true},
        {1, 1, 1, 1, 1, {SQUARE(1, 1, 0, 1), .groups = 1, .relu = true}, true},
        {16, 1, 1, 96, 4, {SQUARE(1, 1, 0, 1), .groups = 1}, true},
        {3, 12, 12, 8, 8, {SQUARE(2, 3, 0, 1), .groups = 1}, false}, /* unused rows */
        {3, 6, 6, 3, 5, {SQUARE(1, 1, 2, 1), .groups = 1}, true},    /* outputs of padding alone */
        {2, 17, 17, 16, 16, {{{1, 7}, {2, 1}, {0, 3}, {1, 1}}, .groups = 1}, true},
    };
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++) {
        for (size_t i = 0; has_precision(p) && i < COUNT_OF(layers); i++) {
            for (kernel_kind kind = KERNEL_CONV; kind <= KERNEL_CONV_WEIGHTS; kind++) {
                kernel_call call = call_of(&layers[i], kind, p);
                size_t first_bytes, second_bytes;
                int kept = witness.plan_count;
                assert_ok(checked_workspace_bytes(&first_bytes, &card, &call, 1));
                int tried = witness.tried;
                assert_ok(checked_workspace_bytes(&second_bytes, &card, &call, 1));
                assert_int_equal(witness.plan_count, kept + 1);
                assert_int_equal(witness.tried, tried);
                assert_int_equal(first_bytes, second_bytes);
            }
        }
    }
}

static bool takes(const kernel_call *call)
{
    bool taken;
    assert_ok(checked_takes_slices(&taken, &card, call));
    return taken;
}

/* The second branch of DetectNet's first inception block. */
static kernel_call branch_into_slice(precision p)
{
    const layer branch = {5,   48, 156, 96, 128, {SQUARE(3, 1, 1, 1), .groups = 1, .relu = true},
                          true};
    kernel_call call = call_of(&branch, KERNEL_CONV, p);
    call.out[0].pitch = 256;
    return call;
}

static void a_slice_is_written_only_where_it_costs_nothing(void **state)
{
    (void)state;
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++) {
        if (!has_precision(p))
            continue;
        kernel_call call = branch_into_slice(p);
        bool taken = takes(&call);
        const seen_plan *dense = &witness.plans[witness.plan_count - 2], *sliced = dense + 1;
        int64_t more_bytes = sliced->workspace_bytes - dense->workspace_bytes;
        print_message("%s %s: a slice is %s, with %s more workspace\n", card_name,
                      precision_name(p), taken ? "taken" : "declined",
                      text_bytes((size_t)max_i64(more_bytes, 0)).text);
        require(p != PRECISION_FP32 || taken);
        require(!taken || (more_bytes <= 0 && sliced->operations == dense->operations));
    }
}

static void other_slices_are_declined(void **state)
{
    (void)state;
    const kernel_call good = branch_into_slice(PRECISION_FP32);
    kernel_call unaligned = good, too_wide = good, sliced_input = good, copying = good;
    unaligned.out[0].data = (void *)sizeof(float); // NOLINT(performance-no-int-to-ptr)
    too_wide.out[0].pitch = 1 << 16;
    sliced_input.in[0].pitch = 256;
    require(takes(&good) && !takes(&unaligned) && !takes(&too_wide));
    bool taken;
    assert_ok(card.takes_slices(&taken, &card, &sliced_input));
    require(!taken);
    copying.out[0].pitch = 512;
    witness.extra_workspace_bytes = 1;
    require(!takes(&copying));
}

static kernel_call rivals_call;

static void check_rival(const seen_plan *seen)
{
    check_accuracy(seen, &rivals_call);
}

static void room_for_timing_is_bounded_and_its_engines_are_accurate(void **state)
{
    (void)state;
    static const layer layers[] = {
        {64, 224, 224, 3, 64, {SQUARE(7, 2, 3, 1), .groups = 1}, false},
        {64, 56, 56, 64, 64, {SQUARE(3, 1, 1, 1), .groups = 1, .relu = true}, true},
        {8, 14, 14, 256, 256, {SQUARE(3, 1, 1, 1), .groups = 1}, false},
    };
    backend roomy = {0};
    assert_ok(module->open_for_planning(&roomy, card_name));
    roomy.engines->leave_room(&roomy);
    witness.on_plan = check_rival;
    int grown = 0;
    for (precision p = PRECISION_FP32; p < PRECISION_COUNT; p++) {
        for (size_t i = 0; has_precision(p) && i < COUNT_OF(layers); i++) {
            for (kernel_kind kind = KERNEL_CONV; kind <= KERNEL_CONV_WEIGHTS; kind++) {
                rivals_call = call_of(&layers[i], kind, p);
                size_t own_bytes, room_bytes;
                assert_ok(card.workspace_bytes(&own_bytes, &card, &rivals_call, 1));
                assert_ok(roomy.workspace_bytes(&room_bytes, &roomy, &rivals_call, 1));
                require(room_bytes >= own_bytes && room_bytes <= own_bytes + 64 * MIB);
                grown += room_bytes > own_bytes;
            }
        }
    }
    require(grown > 0);
    roomy.close(&roomy);
}

static status plan_ordinary(size_t *out)
{
    kernel_call call = call_of(&ordinary, KERNEL_CONV_WEIGHTS, PRECISION_FP16);
    return card.workspace_bytes(out, &card, &call, 1);
}

static void a_declined_plan_is_passed_over(void **state)
{
    (void)state;
    size_t size_bytes;
    witness.decline_code = CUDNN_STATUS_NOT_SUPPORTED;
    witness.declines = 1000;
    assert_error(plan_ordinary(&size_bytes), ERR_INPUT,
                 "filter gradient of a convolution in fp16 (8 samples of 64x28x28 to 64 channels");
    require(strstr(status_message(), "run.device = cpu"));
    witness.declines = 2;
    witness.tried = 0;
    assert_ok(plan_ordinary(&size_bytes));
    assert_int_equal(witness.plans[0].serial, 3);
}

static void free_memory_never_chooses_the_engine(void **state)
{
    (void)state;
    size_t size_bytes;
    witness.decline_code = CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    witness.declines = 1;
    assert_error(plan_ordinary(&size_bytes), ERR_MEMORY, "DEVICE_ALLOCATION_FAILED");
}

static void the_smallest_is_taken_when_none_fits(void **state)
{
    (void)state;
    size_t size_bytes;
    witness.extra_workspace_bytes = 1024 * MIB;
    witness.least_workspace_bytes = INT64_MAX;
    assert_ok(plan_ordinary(&size_bytes));
    require(witness.tried > 1 && witness.plan_count == 1);
    assert_int_equal(size_bytes, witness.least_workspace_bytes);
}

static void what_is_too_large_is_refused(void **state)
{
    (void)state;
    size_t size_bytes;
    layer large = ordinary;
    large.samples = 1 << 16;
    kernel_call call = call_of(&large, KERNEL_CONV, PRECISION_FP32);
    assert_error(card.workspace_bytes(&size_bytes, &card, &call, 1), ERR_INPUT,
                 "2^31 elements or more; make a pass smaller");

    tensor wide = {.shape = shape_image(DTYPE_F32, 1, 1 << 15, 1 << 15, 2)};
    call = (kernel_call){.kind = KERNEL_LINEAR,
                         .in = {wide, wide},
                         .out = {{.shape = shape_image(DTYPE_F32, 1, 1, 1, 1)}}};
    assert_error(card.workspace_bytes(&size_bytes, &card, &call, 1), ERR_INPUT,
                 "linear layer of 2147483648 inputs");
}

static void cards_go_by_name(void **state)
{
    (void)state;
    backend other = {0};
    assert_error(module->open_for_planning(&other, "Voodoo"), ERR_INPUT, "T4, A100, A10, L4, H100");
    other.close(&other);
    static const char *const names[] = {"a10", "l4"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t size_bytes;
        kernel_call call = call_of(&ordinary, KERNEL_CONV, PRECISION_BF16);
        assert_ok(module->open_for_planning(&other, names[i]));
        assert_ok(checked_workspace_bytes(&size_bytes, &other, &call, 1));
        assert_int_equal(witness.plan_count, 1);
        other.close(&other);
    }
}

static int open_card(void **state)
{
    (void)state;
    memset(&witness, 0, sizeof witness);
    assert_ok(cuda_module_load(&module, MODULE_DIR));
    assert_ok(module->open_for_planning(&card, card_name));
    return 0;
}

static int close_card(void **state)
{
    (void)state;
    card.close(&card);
    assert_int_equal(witness.plan_count, 0);
    return 0;
}

#define card_test(test) cmocka_unit_test_setup_teardown(test, open_card, close_card)

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s CARD\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (CUDNN_VERSION < 90800 || cudnnGetVersion() < 90800) {
        puts("skipped: planning without a GPU needs cuDNN 9.8");
        return EXIT_SKIPPED;
    }
    card_name = argv[1];
    const struct CMUnitTest tests[] = {
        card_test(every_shipped_config_plans),
        card_test(only_the_t4_lacks_precisions),
        card_test(odd_shapes_plan_once_each),
        card_test(a_slice_is_written_only_where_it_costs_nothing),
        card_test(other_slices_are_declined),
        card_test(room_for_timing_is_bounded_and_its_engines_are_accurate),
        card_test(a_declined_plan_is_passed_over),
        card_test(free_memory_never_chooses_the_engine),
        card_test(the_smallest_is_taken_when_none_fits),
        card_test(what_is_too_large_is_refused),
        card_test(cards_go_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "kernels/cuda/libraries/cudnn/engine.h"

#include <stdlib.h>

/* Room for the notes of a newer cuDNN than the one whose headers these are. */
enum { MAX_NOTES = 32 };

typedef struct {
    uint32_t numerical, behavior; /* a bit for each note */
    int64_t index;
} engine_notes;

static bool has(uint32_t notes, int note)
{
    return notes >> note & 1U;
}

static bool acceptable(engine_notes notes, precision p)
{
    /* These take up to seconds each to compile at every start, and cannot be planned without a
     * driver, so that a plan made for a card would not be the one that runs on it. */
    if (has(notes.behavior, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION))
        return false;
    /* Converting down means to 16 bits. An FFT spreads the rounding error of an image's largest
     * value over all of it. */
    if (has(notes.numerical, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ||
        has(notes.numerical, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) ||
        has(notes.numerical, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
        has(notes.numerical, CUDNN_NUMERICAL_NOTE_FFT))
        return false;
    /* On fp32 tensors, this note is the only sign of TF32. */
    bool tensor_cores = has(notes.numerical, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    if (tensor_cores && p == PRECISION_FP32)
        return false;
    /* Winograd's smallest tile only adds and halves, so in fp32 it is about as accurate as a direct
     * sum. Larger tiles, and transforms stored in fewer bits, lose digits. */
    return !has(notes.numerical, CUDNN_NUMERICAL_NOTE_WINOGRAD) ||
           (has(notes.numerical, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4) && !tensor_cores &&
            precision_storage(p) == DTYPE_F32);
}

static status read_note_bits(uint32_t *out, descriptor engine, cudnnBackendAttributeName_t name,
                             cudnnBackendAttributeType_t type)
{
    unsigned notes[MAX_NOTES];
    int64_t count = 0;
    TRY_CUDNN(cudnnBackendGetAttribute(engine, name, type, MAX_NOTES, &count, notes));
    *out = 0;
    for (int64_t i = 0; i < count && i < MAX_NOTES; i++)
        if (notes[i] < MAX_NOTES)
            *out |= 1U << notes[i];
    return OK;
}

static status read_notes(engine_notes *out, descriptor config)
{
    descriptor engine = NULL;
    int64_t count = 0;
    TRY_CUDNN(cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
    status st = CHECK_CUDNN(cudnnBackendGetAttribute(
        config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine));
    if (st == OK)
        st = read_note_bits(&out->numerical, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                            CUDNN_TYPE_NUMERICAL_NOTE);
    if (st == OK)
        st = read_note_bits(&out->behavior, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                            CUDNN_TYPE_BEHAVIOR_NOTE);
    if (st == OK)
        st = CHECK_CUDNN(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX,
                                                  CUDNN_TYPE_INT64, 1, &count, &out->index));
    descriptor_destroy(engine);
    return st;
}

static status make_plan(engine_choice *out, const cudnn_device *device)
{
    attribute list[] = {
        {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, device->handle ? 1 : 0,
         &device->handle},
        attribute_link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &out->config),
#if CUDNN_VERSION >= DEVICELESS_CUDNN_VERSION
        attribute_link(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, &device->description),
#endif
    };
    TRY(descriptor_create(&out->plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, list,
                          COUNT_OF(list)));
    int64_t count = 0, size_bytes = 0;
    TRY_CUDNN(cudnnBackendGetAttribute(out->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                       CUDNN_TYPE_INT64, 1, &count, &size_bytes));
    out->workspace_bytes = (size_t)size_bytes;
    return OK;
}

/* What cuDNN declines is passed over. Running out of memory is not, or free memory would decide. */
static status unless_declined(status st)
{
    return st == ERR_MEMORY ? st : OK;
}

static bool fits(const engine_choice *choice, const engine_rules *rules)
{
    return choice->plan && choice->workspace_bytes <= rules->workspace_cap_bytes;
}

/* A walk through the heuristics' results, best first. */
typedef struct search search;
struct search {
    const cudnn_device *device;
    const engine_rules *rules;
    /* Sees each acceptable engine, which has no plan yet. To keep it, it takes it and leaves zeros.
     */
    status (*consider)(search *s, engine_choice *next);
    engine_choice *found;
    int count, most;
    bool done;
};

static status consider_as_best(search *s, engine_choice *next)
{
    engine_choice *best = s->found;
    const engine_rules *rules = s->rules;
    if (fits(best, rules) && !next->tensor_cores)
        return OK;
    TRY(make_plan(next, s->device));
    if (!best->plan || fits(next, rules) || next->workspace_bytes < best->workspace_bytes) {
        engine_release(best);
        *best = *next;
        *next = (engine_choice){0};
    }
    s->done = fits(best, rules) && (best->tensor_cores || !rules->prefers_tensor_cores);
    return OK;
}

static status consider_for_list(search *s, engine_choice *next)
{
    TRY(make_plan(next, s->device));
    if (fits(next, s->rules)) {
        s->found[s->count++] = *next;
        *next = (engine_choice){0};
    }
    s->done = s->count == s->most;
    return OK;
}

/* Takes *config. */
static status consider(search *s, descriptor *config)
{
    engine_notes notes = {0};
    status st = read_notes(&notes, *config);
    engine_choice next = {.config = *config,
                          .index = notes.index,
                          .tensor_cores = has(notes.numerical, CUDNN_NUMERICAL_NOTE_TENSOR_CORE)};
    *config = NULL;
    if (st == OK && acceptable(notes, s->rules->precision))
        st = s->consider(s, &next);
    engine_release(&next);
    return st;
}

static status consider_results(search *s, descriptor heuristics)
{
    int64_t room = 0, count = 0;
    TRY_CUDNN(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &room, NULL));
    if (room <= 0)
        return OK;
    descriptor *configs = calloc((size_t)room, sizeof *configs);
    if (!configs)
        return fail_memory();
    status st = OK;
    for (int64_t i = 0; st == OK && i < room; i++)
        st = CHECK_CUDNN(
            cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &configs[i]));
    if (st == OK)
        st = CHECK_CUDNN(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                  CUDNN_TYPE_BACKEND_DESCRIPTOR, room, &count,
                                                  configs));
    for (int64_t i = 0; st == OK && i < count && i < room && !s->done; i++)
        st = unless_declined(consider(s, &configs[i]));
    for (int64_t i = 0; i < room; i++)
        descriptor_destroy(configs[i]);
    free(configs);
    return st;
}

static status walk(search *s, descriptor graph, cudnnBackendHeurMode_t mode)
{
    attribute list[] = {
        attribute_link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, &graph),
        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
#if CUDNN_VERSION >= DEVICELESS_CUDNN_VERSION
        attribute_link(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, &s->device->description),
#endif
    };
    descriptor heuristics;
    TRY(descriptor_create(&heuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, list, COUNT_OF(list)));
    status st = consider_results(s, heuristics);
    descriptor_destroy(heuristics);
    return st;
}

status engine_choose(engine_choice *out, const cudnn_device *device, descriptor graph,
                     const engine_rules *rules)
{
    *out = (engine_choice){0};
    search s = {.device = device, .rules = rules, .consider = consider_as_best, .found = out};
    TRY(unless_declined(walk(&s, graph, CUDNN_HEUR_MODE_A)));
    status st = s.done ? OK : walk(&s, graph, CUDNN_HEUR_MODE_FALLBACK);
    if (out->plan)
        return unless_declined(st);
    return st != OK ? st : fail(ERR_INPUT, "none of its engines is both accurate and repeatable");
}

status engine_list(engine_choice *out, int *count, int most, const cudnn_device *device,
                   descriptor graph, const engine_rules *rules)
{
    search s = {.device = device,
                .rules = rules,
                .consider = consider_for_list,
                .found = out,
                .most = most};
    status st = unless_declined(walk(&s, graph, CUDNN_HEUR_MODE_A));
    *count = s.count;
    return st;
}

void engine_release(engine_choice *choice)
{
    descriptor_destroy(choice->plan);
    descriptor_destroy(choice->config);
    *choice = (engine_choice){0};
}

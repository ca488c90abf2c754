#include "kernels/cuda/libraries/cudnn/tuning/choice.h"

#include "base/text.h"
#include "kernels/cuda/libraries/cudnn/conv_plan.h"
#include "kernels/cuda/libraries/cudnn/tuning/race.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The most that timing adds to a call's workspace. It admits split sums, and rounded copies of all
 * but the largest operands. */
static const size_t most_extra_bytes = (size_t)64 << 20;

/* More than cuDNN has kinds of knob. */
enum { MAX_KNOBS = 64 };

typedef struct {
    int count;
    engine_choice engines[RACE_MAX_RUNNERS];
} rival_list;

static status list_rivals(rival_list *out, const conv_plan *plan, const cudnn_device *device)
{
    engine_rules rules = conv_rules(&plan->problem);
    size_t most_bytes = plan->method.engine.workspace_bytes + most_extra_bytes;
    if (most_bytes < rules.workspace_cap_bytes)
        rules.workspace_cap_bytes = most_bytes;
    return engine_list(out->engines, &out->count, RACE_MAX_RUNNERS, device,
                       plan->method.graph.graph, &rules);
}

static void release_rivals(rival_list *rivals)
{
    while (rivals->count > 0)
        engine_release(&rivals->engines[--rivals->count]);
}

status choice_leave_room(conv_plan *plan, const cudnn_device *device)
{
    if (plan->has_room)
        return OK;
    rival_list rivals;
    status st = list_rivals(&rivals, plan, device);
    for (int i = 0; i < rivals.count; i++)
        if (rivals.engines[i].workspace_bytes > plan->room_bytes)
            plan->room_bytes = rivals.engines[i].workspace_bytes;
    plan->has_room = st == OK;
    release_rivals(&rivals);
    return st;
}

engine_text choice_name_call(const kernel_call *call)
{
    engine_text name = {""};
    if (call->kind != KERNEL_CONV && call->kind != KERNEL_CONV_DATA &&
        call->kind != KERNEL_CONV_WEIGHTS)
        return name;
    conv_problem p = conv_problem_of(call);
    const int64_t *const parts[] = {p.x, p.w, p.stride, p.pad, p.dilation};
    static const char *const labels[] = {" x=", " w=", " stride=", " pad=", " dilation="};
    text_append(name.text, sizeof name.text, "%s %s", kernel_name(call->kind),
                precision_name((precision)p.precision));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (int axis = 0; axis < (i < 2 ? 4 : 2); axis++)
            text_append(name.text, sizeof name.text, "%s%" PRId64, axis ? "x" : labels[i],
                        parts[i][axis]);
    if (p.y_pitch != p.y[AXIS_C])
        text_append(name.text, sizeof name.text, " pitch=%" PRId64, p.y_pitch);
    text_append(name.text, sizeof name.text, "%s%s%s", p.bias ? " bias" : "", p.relu ? " relu" : "",
                p.adds ? " adds" : "");
    return name;
}

typedef struct {
    cudnnBackendKnobType_t type;
    int64_t value;
} knob;

static int compare_knobs(const void *a, const void *b)
{
    return (int)((const knob *)a)->type - (int)((const knob *)b)->type;
}

static status read_knobs(knob *out, int64_t *count, descriptor config, descriptor *choices)
{
    for (int i = 0; i < MAX_KNOBS; i++)
        TRY_CUDNN(cudnnBackendCreateDescriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, &choices[i]));
    TRY_CUDNN(cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, MAX_KNOBS, count, choices));
    *count = min_i64(*count, MAX_KNOBS);
    for (int64_t i = 0, got = 0; i < *count; i++) {
        TRY_CUDNN(cudnnBackendGetAttribute(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE,
                                           CUDNN_TYPE_KNOB_TYPE, 1, &got, &out[i].type));
        TRY_CUDNN(cudnnBackendGetAttribute(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE,
                                           CUDNN_TYPE_INT64, 1, &got, &out[i].value));
    }
    qsort(out, (size_t)*count, sizeof *out, compare_knobs);
    return OK;
}

/* As NVIDIA's cudnn-frontend names one: eng45_k2=4_k5=3. */
static status name_engine(engine_text *out, const engine_choice *engine)
{
    descriptor choices[MAX_KNOBS] = {0};
    knob knobs[MAX_KNOBS];
    int64_t count = 0;
    status st = read_knobs(knobs, &count, engine->config, choices);
    for (int i = 0; i < MAX_KNOBS; i++)
        descriptor_destroy(choices[i]);
    snprintf(out->text, sizeof out->text, "eng%" PRId64, engine->index);
    for (int64_t i = 0; st == OK && i < count; i++)
        text_append(out->text, sizeof out->text, "_k%d=%" PRId64, (int)knobs[i].type,
                    knobs[i].value);
    return st;
}

/* The heuristics' choice, and then its rivals. */
typedef struct {
    const conv_plan *plan;
    cudnnHandle_t handle;
    const kernel_call *call;
    int processors, count;
    const engine_choice *engines[RACE_MAX_RUNNERS];
    engine_text names[RACE_MAX_RUNNERS];
} field;

static status enter(field *f, const engine_choice *engine)
{
    if (f->count == RACE_MAX_RUNNERS)
        return OK;
    TRY(name_engine(&f->names[f->count], engine));
    for (int i = 0; i < f->count; i++)
        if (strcmp(f->names[i].text, f->names[f->count].text) == 0)
            return OK;
    f->engines[f->count++] = engine;
    return OK;
}

/* Gives the operands and the workspace places in `memory`, and returns the bytes that they take.
 * With no memory it only counts. */
static size_t place(kernel_call *call, const conv_plan *plan, char *memory)
{
    tensor *operands[] = {&call->in[0], &call->in[1], &call->out[0], &call->in[2]};
    size_t end = 0;
    for (size_t i = 0; i < COUNT_OF(operands) - !plan->problem.bias; i++) {
        tensor *t = operands[i];
        size_t size_bytes = shape_bytes(&t->shape);
        if (t->pitch)
            size_bytes = size_bytes / (size_t)t->shape.dims[AXIS_C] * (size_t)t->pitch;
        t->data = memory ? memory + end : NULL;
        end += align_up(size_bytes, DEVICE_ALIGNMENT);
    }
    call->workspace = memory ? memory + end : NULL;
    return end + conv_workspace_bytes(plan);
}

static status launch_runner(void *context, int runner, void *memory, cudaStream_t stream)
{
    const field *f = context;
    kernel_call call = *f->call;
    place(&call, f->plan, memory);
    cuda_target on = {.stream = stream, .processors = f->processors};
    return conv_launch_on(f->engines[runner], f->plan, f->handle, &call, on);
}

static status race_field(race_result *out, field *f, const rival_list *rivals, race_limits limits)
{
    TRY(enter(f, &f->plan->method.engine));
    for (int i = 0; i < rivals->count; i++)
        TRY(enter(f, &rivals->engines[i]));
    kernel_call unplaced = *f->call;
    race_entries entries = {f->count, launch_runner, f, place(&unplaced, f->plan, NULL), limits};
    race_times times;
    TRY(race_run(&times, &entries));
    *out = (race_result){.winner = f->names[times.winner], .spent_seconds = times.spent_seconds};
    if (isfinite(times.seconds[times.winner]))
        out->seconds = times.seconds[times.winner];
    if (isfinite(times.seconds[0]))
        out->untuned_seconds = times.seconds[0];
    /* The race's stream is gone. */
    return CHECK_CUDNN(cudnnSetStream(f->handle, NULL));
}

status choice_race(race_result *out, const conv_plan *plan, const cudnn_device *device,
                   const kernel_call *call, int processors, race_limits limits)
{
    assert(plan->has_room && device->handle);
    field f = {.plan = plan, .handle = device->handle, .call = call, .processors = processors};
    rival_list rivals;
    status st = list_rivals(&rivals, plan, device);
    if (st == OK)
        st = race_field(out, &f, &rivals, limits);
    release_rivals(&rivals);
    return st;
}

/* A name is looked for among the rivals, and never built from its knobs, so that no file can bring
 * in an engine that breaks the rules or outgrows its workspace. */
status choice_use(bool *found, conv_plan *plan, const cudnn_device *device, const char *engine)
{
    assert(plan->has_room);
    engine_release(&plan->chosen);
    engine_text name;
    TRY(name_engine(&name, &plan->method.engine));
    *found = strcmp(name.text, engine) == 0;
    if (*found)
        return OK;
    rival_list rivals;
    status st = list_rivals(&rivals, plan, device);
    for (int i = 0; st == OK && !*found && i < rivals.count; i++) {
        st = name_engine(&name, &rivals.engines[i]);
        *found = st == OK && strcmp(name.text, engine) == 0;
        if (*found) {
            plan->chosen = rivals.engines[i];
            rivals.engines[i] = (engine_choice){0};
        }
    }
    release_rivals(&rivals);
    return st;
}

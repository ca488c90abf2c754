#include "kernels/cuda/libraries/cudnn/tuning/race.h"

#include "kernels/cuda/check.h"

#include <math.h>

enum { FINAL_ROUNDS = 3, MOST_REPEATS = 16 };

/* What the host's delay in launching can add to one timing. */
static const double launch_seconds = 50e-6;
/* A smaller lead may be noise, and ignoring it lets two fresh runs agree more often. */
static const double least_lead = 0.02;

typedef struct {
    const race_entries *entries;
    race_times *times;
    void *memory;
    cudaStream_t stream;
    cudaEvent_t start, stop;
    cudaGraphExec_t graphs[RACE_MAX_RUNNERS];
} track;

static status track_open(track *t)
{
    TRY_CUDA(cudaStreamCreateWithFlags(&t->stream, cudaStreamNonBlocking));
    TRY_CUDA(cudaEventCreateWithFlags(&t->start, cudaEventDefault));
    TRY_CUDA(cudaEventCreateWithFlags(&t->stop, cudaEventDefault));
    TRY_CUDA(cudaMalloc(&t->memory, t->entries->memory_bytes));
    return CHECK_CUDA(cudaMemsetAsync(t->memory, 0, t->entries->memory_bytes, t->stream));
}

static void track_close(track *t)
{
    if (t->stream)
        (void)cudaStreamSynchronize(t->stream);
    for (int i = 0; i < RACE_MAX_RUNNERS; i++)
        if (t->graphs[i])
            (void)cudaGraphExecDestroy(t->graphs[i]);
    if (t->memory)
        (void)cudaFree(t->memory);
    if (t->stop)
        (void)cudaEventDestroy(t->stop);
    if (t->start)
        (void)cudaEventDestroy(t->start);
    if (t->stream)
        (void)cudaStreamDestroy(t->stream);
}

/* Running out of memory is an error, or free memory would decide. */
static status drop_out(track *t, int runner, status why)
{
    (void)cudaGetLastError();
    t->times->seconds[runner] = INFINITY;
    return why == ERR_MEMORY ? why : OK;
}

static status launch(const track *t, int runner, int repeats)
{
    if (t->graphs[runner])
        return CHECK_CUDA(cudaGraphLaunch(t->graphs[runner], t->stream));
    for (int i = 0; i < repeats; i++)
        TRY(t->entries->launch(t->entries->context, runner, t->memory, t->stream));
    return OK;
}

/* Lowers the runner's time, if this is its best. */
static status time_lap(track *t, int runner, int repeats)
{
    TRY_CUDA(cudaEventRecord(t->start, t->stream));
    TRY(launch(t, runner, repeats));
    TRY_CUDA(cudaEventRecord(t->stop, t->stream));
    TRY_CUDA(cudaEventSynchronize(t->stop));
    float milliseconds = 0;
    TRY_CUDA(cudaEventElapsedTime(&milliseconds, t->start, t->stop));
    double seconds = 1e-3 * milliseconds;
    t->times->seconds[runner] = fmin(t->times->seconds[runner], seconds / repeats);
    t->times->spent_seconds += seconds;
    return OK;
}

static bool has_time(const track *t)
{
    return t->times->spent_seconds < t->entries->limits.device_seconds;
}

/* The first launch loads the kernel, so the second is timed, and is charged for both. */
static status run_heat(track *t, int runner)
{
    status st = launch(t, runner, 1);
    if (st != OK)
        return drop_out(t, runner, st);
    TRY(time_lap(t, runner, 1));
    t->times->spent_seconds += t->times->seconds[runner];
    return OK;
}

static status capture(track *t, int runner, int repeats)
{
    TRY_CUDA(cudaStreamBeginCapture(t->stream, cudaStreamCaptureModeThreadLocal));
    status st = launch(t, runner, repeats);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t ready = NULL;
    cudaError_t ended = cudaStreamEndCapture(t->stream, &graph);
    if (st == OK)
        st = cuda_check(ended, "cudaStreamEndCapture");
    if (st == OK)
        st = CHECK_CUDA(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    if (graph)
        (void)cudaGraphDestroy(graph);
    TRY(st);
    t->graphs[runner] = ready;
    return CHECK_CUDA(cudaGraphUpload(ready, t->stream));
}

static int fastest(const race_times *times, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        best = times->seconds[i] < times->seconds[best] ? i : best;
    return best;
}

/* A short kernel is quicker than its launch, so the finalists run as a step does: several in a
 * graph. They take turns, so that a card whose clock is still rising favours none. */
static status run_final(track *t)
{
    const double *seconds = t->times->seconds;
    double best = seconds[fastest(t->times, t->entries->count)];
    int repeats = (int)fmin(fmax(ceil(4 * launch_seconds / best), 1), MOST_REPEATS);
    int finalists[RACE_MAX_RUNNERS], count = 0;
    for (int i = 0; i < t->entries->count; i++) {
        if (isinf(seconds[i]) || seconds[i] > 1.5 * best + launch_seconds)
            continue;
        status st = t->entries->limits.capture ? capture(t, i, repeats) : OK;
        if (st == OK)
            finalists[count++] = i;
        else
            TRY(drop_out(t, i, st));
    }
    for (int round = 0; count > 1 && round < FINAL_ROUNDS && has_time(t); round++)
        for (int i = 0; i < count; i++)
            TRY(time_lap(t, finalists[i], repeats));
    return OK;
}

static status run(track *t)
{
    TRY(track_open(t));
    for (int i = 0; i < t->entries->count && has_time(t); i++)
        TRY(run_heat(t, i));
    TRY(run_final(t));
    return CHECK_CUDA(cudaStreamSynchronize(t->stream));
}

status race_run(race_times *out, const race_entries *entries)
{
    assert(entries->count <= RACE_MAX_RUNNERS);
    *out = (race_times){0};
    for (int i = 0; i < RACE_MAX_RUNNERS; i++)
        out->seconds[i] = INFINITY;
    track t = {.entries = entries, .times = out};
    status st = entries->count > 1 && has_time(&t) ? run(&t) : OK;
    track_close(&t);
    int best = fastest(out, entries->count);
    out->winner = out->seconds[best] < (1 - least_lead) * out->seconds[0] ? best : 0;
    return st;
}

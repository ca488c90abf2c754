/* A device with memory of its own, which works asynchronously.
 *
 * The host never reads or writes device memory. It puts work on streams; each stream runs its work
 * in order, at some later time, and streams are ordered only by events. A failure on a stream is
 * reported by stream_wait_idle. One host thread makes all calls. Every destroy and release accepts
 * NULL. */
#ifndef KERNELS_BACKEND_H
#define KERNELS_BACKEND_H

#include "base/status.h"
#include "kernels/call.h"

/* Of every allocation, and of every tensor that the planner places. */
enum { DEVICE_ALIGNMENT = 256 };

typedef struct device_stream device_stream;
typedef struct device_event device_event;
typedef struct device_program device_program;

/* Names a job's group of devices. One rank makes it and all connect with it. */
typedef struct {
    char bytes[128];
} device_group;

/* What a call asks of a GPU. Each launch is taken to read and write its operands once. */
typedef struct {
    int launches; /* a library's call is one; 0 where the call shares the launch before it */
    double bytes;
} device_work;

typedef struct backend backend;
struct backend {
    const char *name;      /* as in run.device */
    char description[256]; /* the hardware and libraries, for the banner */
    unsigned precisions;   /* a precision_bit for each that it has */
    /* It lacks bf16 as a storage type, but can round a convolution's fp32 inputs to it, and gain.
     */
    bool bf16_products;
    /* Of a GPU. On the host they are zeros, and device memory is memory that MPI can reach. */
    bool is_gpu;
    char identity[16]; /* the same in every process that uses this card */
    size_t free_bytes; /* when it was opened */
    bool batches;      /* neighbouring accumulates share a launch, as do copies of channels */
    void *internal;
    /* NULL unless a library's engines can be chosen by timing: see engines.h. */
    const struct engine_chooser *engines;

    /* Device memory starts with any contents. */
    status (*allocate)(void **out, backend *be, size_t size_bytes);
    void (*release)(backend *be, void *memory);
    /* Host memory, the only kind that upload and download accept. */
    status (*allocate_pinned)(void **out, backend *be, size_t size_bytes);
    void (*release_pinned)(backend *be, void *memory);

    /* Looks at shapes and parameters only, and fails when the call is not supported. `threads` is
     * how many CPU threads share each kernel. */
    status (*workspace_bytes)(size_t *out, backend *be, const kernel_call *call, int threads);
    /* Whether the call may run with those of its operands that are slices. If not, the planner
     * gives it dense copies. It too reads no memory: a slice's `data` is its byte offset from an
     * aligned address. */
    status (*takes_slices)(bool *out, backend *be, const kernel_call *call);
    /* Freezes a list of calls, addresses included. Launching it allocates nothing. A program runs
     * on one stream at a time. */
    status (*program_create)(device_program **out, backend *be, const kernel_call *calls, int count,
                             int threads);
    void (*program_destroy)(device_program *program);

    /* An urgent stream's work starts before other waiting work, where the device can choose. */
    status (*stream_create)(device_stream **out, backend *be, bool urgent);
    void (*stream_destroy)(device_stream *stream); /* finishes its work first */
    status (*stream_wait_idle)(device_stream *stream);

    /* Work for a stream. Host memory must stay untouched until the stream is past the copy. */
    status (*launch)(device_stream *stream, device_program *program);
    status (*upload)(device_stream *stream, void *device, const void *pinned, size_t size_bytes);
    status (*download)(device_stream *stream, void *pinned, const void *device, size_t size_bytes);
    status (*copy)(device_stream *stream, void *to, const void *from, size_t size_bytes);

    /* Waits and queries refer to the latest record; an event never recorded is complete. */
    status (*event_create)(device_event **out, backend *be);
    void (*event_destroy)(device_event *event);
    status (*event_record)(device_stream *stream, device_event *event);
    status (*stream_wait_event)(device_stream *stream, device_event *event);
    status (*event_wait)(device_event *event);
    status (*event_query)(bool *complete, device_event *event);

    /* The rest are NULL where a back end has no use for them. */

    /* Whether it runs a call that call_is_fused, as takes_slices is asked; slices are a separate
     * question. If not, the planner emits the parts one by one. NULL declines them all. */
    status (*takes_fusion)(bool *out, backend *be, const kernel_call *call);
    /* Of KERNEL_PACK_FILTER's output for a convolution or its input's gradient, from shapes alone.
     * It is 0 where the call would gain nothing from one. */
    status (*packed_bytes)(size_t *out, backend *be, const kernel_call *call, int threads);
    /* For each call of a program, from shapes and alignments alone. It launches nothing. */
    status (*count_work)(device_work *out, backend *be, const kernel_call *calls, int count);
    /* Runs `function` on some host thread, also after a failure. It may not call the back end. */
    status (*call_host)(device_stream *stream, status (*function)(void *), void *argument);
    /* Records a program that has run before, so that launching it on `stream` is one request to the
     * device. It runs nothing. */
    status (*program_capture)(device_stream *stream, device_program *program);
    /* Joins ranks that each have a card of their own, for KERNEL_ALL_REDUCE. `connect` is
     * collective, and so is launching or capturing a program with that kernel. */
    status (*group_create)(device_group *out, backend *be);
    status (*connect)(backend *be, const device_group *group, int rank, int ranks);
    /* Whether a library makes code for this call, which stays in the host's memory. */
    bool (*generates_code)(const kernel_call *call);
    /* Times fused multiply-adds that touch no memory, for a moment. */
    double (*measure_peak_flops)(int threads);
    /* Mark nested spans of the host's time for a profiler. */
    void (*range_begin)(const char *name);
    void (*range_end)(void);
    /* From now on nothing waits for the device or for other ranks: waits fail, and what destroying
     * would wait for is left to the end of the process. */
    void (*abandon)(backend *be);
    /* After all that was made from the back end is destroyed. */
    void (*close)(backend *be);
};

static inline void mark_begin(const backend *be, const char *name)
{
    if (be->range_begin)
        be->range_begin(name);
}

static inline status mark_end(const backend *be, status st)
{
    if (be->range_end)
        be->range_end();
    return st;
}

/* Evaluates `call`, which gives a status, inside a named range. */
#define MARKED(be, name, call) (mark_begin(be, name), mark_end(be, call))

/* Plain loops in double precision: the oracle. */
void backend_init_reference(backend *be);

/* oneDNN, and vector code chosen for the processor at run time. */
void backend_init_cpu(backend *be);

#endif

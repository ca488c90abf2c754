#include "engine/selftest/bench.h"

#include <string.h>

/* The pool starts with poison for uploading. */
enum { POOL_BYTES = 96 << 20, POISON_BYTES = 4 << 20 };

status bench_open(bench *b)
{
    backend_init_reference(&b->reference);
    TRY(comm_create_solo(&b->solo));
    TRY(b->reference.stream_create(&b->reference_stream, &b->reference, false));
    TRY(b->device->allocate_pinned((void **)&b->pool, b->device, POOL_BYTES));
    memset(b->pool, POISON, POISON_BYTES);
    bench_clear(b);
    return OK;
}

void bench_close(bench *b)
{
    b->reference.stream_destroy(b->reference_stream);
    b->device->release_pinned(b->device, b->pool);
    comm_destroy(b->solo);
}

void *bench_take(bench *b, size_t size_bytes)
{
    char *memory = b->pool + b->pool_used;
    b->pool_used += align_up(size_bytes, DEVICE_ALIGNMENT);
    assert(b->pool_used <= POOL_BYTES);
    return memory;
}

void bench_clear(bench *b)
{
    b->pool_used = POISON_BYTES;
}

status bench_run_reference(bench *b, kernel_call call)
{
    backend *be = &b->reference;
    size_t workspace_bytes;
    TRY(be->workspace_bytes(&workspace_bytes, be, &call, 1));
    call.workspace = bench_take(b, workspace_bytes);
    device_program *program;
    TRY(be->program_create(&program, be, &call, 1, 1));
    status st = be->launch(b->reference_stream, program);
    if (st == OK)
        st = be->stream_wait_idle(b->reference_stream);
    be->program_destroy(program);
    return st;
}

/* One call's things on the device. The stream is among them, since a stream keeps a failure. */
typedef struct {
    bench *bench;
    const kernel_call *call;
    const placement *where;
    char *blocks[SLOT_COUNT]; /* NULL for an absent operand, and for out[0] in place */
    void *pass, *workspace;
    size_t workspace_bytes;
    device_stream *stream;
    device_program *program;
} installation;

static size_t operand_bytes(const installation *in, int slot)
{
    return tensor_span_bytes(call_slot(in->call, slot));
}

static status install(installation *in)
{
    backend *be = in->bench->device;
    TRY(be->stream_create(&in->stream, be, false));
    kernel_call call = *in->call;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        tensor *t = (tensor *)call_slot(&call, slot);
        size_t offset = in->where->offsets[slot];
        if (slot == SLOT_OUT && in->where->in_place) {
            t->data = call.in[0].data;
        } else if (tensor_present(t)) {
            TRY(be->allocate((void **)&in->blocks[slot], be, offset + operand_bytes(in, slot)));
            t->data = in->blocks[slot] + offset;
        }
    }
    TRY(be->allocate(&in->pass, be, sizeof *call.pass));
    TRY(be->workspace_bytes(&in->workspace_bytes, be, &call, in->bench->threads));
    if (in->workspace_bytes)
        TRY(be->allocate(&in->workspace, be, in->workspace_bytes));
    call.pass = in->pass;
    call.workspace = in->workspace;
    return be->program_create(&in->program, be, &call, 1, in->bench->threads);
}

/* Only a library's workspace is larger than the poison, and it need not be covered. */
static status poison(const installation *in, char *memory, size_t size_bytes)
{
    const bench *b = in->bench;
    size_bytes = (size_t)min_i64(POISON_BYTES, size_bytes);
    return size_bytes ? b->device->upload(in->stream, memory, b->pool, size_bytes) : OK;
}

static status send(const installation *in)
{
    const bench *b = in->bench;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (!in->blocks[slot])
            continue;
        size_t offset = in->where->offsets[slot];
        TRY(poison(in, in->blocks[slot], offset));
        TRY(b->device->upload(in->stream, in->blocks[slot] + offset,
                              call_slot(in->call, slot)->data, operand_bytes(in, slot)));
    }
    TRY(poison(in, in->workspace, in->workspace_bytes));
    return b->device->upload(in->stream, in->pass, in->call->pass, sizeof(pass_header));
}

/* Whether `after` has what `t` has between its pixels. */
static bool gaps_are_kept(const char *after, const tensor *t)
{
    size_t element_bytes = dtype_bytes(t->shape.type), span_bytes = tensor_span_bytes(t);
    size_t used = (size_t)t->shape.dims[AXIS_C] * element_bytes;
    size_t pitch = (size_t)t->pitch * element_bytes;
    for (size_t at = used; pitch && at < span_bytes; at += pitch)
        if (memcmp(after + at, (const char *)t->data + at, pitch - used) != 0)
            return false;
    return true;
}

static status execute(void *after[SLOT_COUNT], const installation *in)
{
    bench *b = in->bench;
    const size_t *offsets = in->where->offsets;
    TRY(send(in));
    TRY(b->device->launch(in->stream, in->program));
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        after[slot] = NULL;
        if (!in->blocks[slot])
            continue;
        size_t size_bytes = offsets[slot] + operand_bytes(in, slot);
        char *block = bench_take(b, size_bytes);
        TRY(b->device->download(in->stream, block, in->blocks[slot], size_bytes));
        after[slot] = block + offsets[slot];
    }
    TRY(b->device->stream_wait_idle(in->stream));
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (after[slot] && memcmp((char *)after[slot] - offsets[slot], b->pool, offsets[slot]) != 0)
            return fail(ERR_RUNTIME, "it wrote before the start of an operand");
        if (after[slot] && !gaps_are_kept(after[slot], call_slot(in->call, slot)))
            return fail(ERR_RUNTIME, "it wrote between the pixels of a slice");
    }
    if (in->where->in_place)
        after[SLOT_OUT] = after[0];
    return OK;
}

static status replay(void *const first[SLOT_COUNT], const installation *in)
{
    backend *be = in->bench->device;
    if (be->program_capture)
        TRY(be->program_capture(in->stream, in->program));
    void *second[SLOT_COUNT];
    TRY(execute(second, in));
    for (int slot = SLOT_OUT; slot < SLOT_COUNT; slot++)
        if (first[slot] && second[slot] &&
            memcmp(first[slot], second[slot], operand_bytes(in, slot)) != 0)
            return fail(ERR_RUNTIME, "out[%d] has other bits in a second run%s", slot - SLOT_OUT,
                        be->program_capture ? ", which was captured" : "");
    return OK;
}

/* Keeps the message of any failure that led here. */
static void uninstall(const installation *in)
{
    backend *be = in->bench->device;
    char message[STATUS_MESSAGE_BYTES];
    memcpy(message, status_message(), sizeof message);
    be->stream_destroy(in->stream);
    be->program_destroy(in->program);
    be->release(be, in->workspace);
    be->release(be, in->pass);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        be->release(be, in->blocks[slot]);
    status_set_message("%s", message);
}

status bench_run_device(void *after[SLOT_COUNT], bench *b, const kernel_call *call,
                        const placement *where)
{
    installation in = {.bench = b, .call = call, .where = where};
    status st = install(&in);
    if (st == OK)
        st = execute(after, &in);
    if (st == OK && where->replay)
        st = replay(after, &in);
    uninstall(&in);
    return st;
}

/* One kernel call, on the device and on the reference from the same operands. A case fills in the
 * parameters, makes the operands in the order of kernels/call.h, and runs it. */
#ifndef ENGINE_SELFTEST_TRIAL_H
#define ENGINE_SELFTEST_TRIAL_H

#include "engine/selftest/bench.h"
#include "engine/selftest/compare.h"
#include "kernels/host/element.h"

typedef enum {
    CASE_FULL,  /* left out of a quick run */
    CASE_QUICK, /* in every run */
    CASE_LARGE, /* takes many blocks on a GPU; for time, only in fp32 and the device's last 16-bit
                   type */
    CASE_HUGE,  /* only with --large */
} case_size;

typedef struct {
    int n, h, w, c;
} extent;

typedef struct {
    bench *bench;
    kernel_call call; /* in host memory */
    pass_header *pass;
    placement where;
    tolerance tolerances[CALL_MAX_OUTPUTS];
    char note[120];
} trial;

/* Starts a call of the bench's kind, and frees the last trial's memory. False if this run leaves
 * such cases out. */
bool trial_begin(trial *t, bench *b, case_size size);

/* Says, for a failure's message, what the shapes do not. */
void trial_note(trial *t, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* In the precision's storage type. */
tensor_shape trial_image(const trial *t, extent size);

/* Uniform in [low, high). */
double trial_draw(trial *t, double low, double high);
void trial_fill(trial *t, const tensor *values, double low, double high);

/* An input of random values, and a poisoned output. A case may then change either. */
const tensor *trial_input(trial *t, int index, tensor_shape shape, double low, double high);
const tensor *trial_output(trial *t, int index, tensor_shape shape, tolerance allowed);

/* A structure as an operand. Returns the copy. */
void *trial_struct(trial *t, tensor *operand, const void *contents, size_t size_bytes);

/* Puts numbers that a kernel may mishandle at scattered places. */
void trial_plant(const tensor *values, const double *specials, int count);

/* Gives a weight-like operand the least alignment that the flat parameters give one. */
void trial_misalign(trial *t, int slot);

/* The channels of a wider image that lie on each side of a slice. */
typedef struct {
    int before, after;
} margins;

/* Moves a finished operand into a wider image, whose other channels are poison. */
void trial_slice(trial *t, int slot, margins around);

/* Does so for each operand that kernels/slices.h allows and that is not a mask, and gives each a
 * pitch of its own. Without margins it does nothing. */
void trial_slice_all(trial *t, margins around);

/* Counts the case in the bench's cell, with its failure if there is one. */
void trial_run(trial *t);

/* The same, for a case that has judged itself. */
void trial_conclude(const trial *t, status st);

#endif

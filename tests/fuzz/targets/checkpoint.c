/* The parts of assemble_file make the checkpoint of step 2, in a folder that has a sound one of
 * step
 * 1. Its checksum is put right, unless `unsealed` is chosen. A run then continues from the folder,
 * in fp16 with `fp16`. A third part picks a bit to flip afterwards.
 *
 * With `edit`, the first part is changes to a sound header, so that mutations land on the notes: a
 * line of KEY=VALUE sets a note, and one of KEY alone removes a note or a tensor. */
#include "base/hash.h"
#include "engine/checkpoint/contents.h"
#include "engine/io/checksum.h"
#include "kernels/math/step.h"
#include "tests/fuzz/targets/tensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FOLDER "checkpoints"
#define GIVEN FOLDER "/step-00000002.safetensors"
#define RESAVED_FOLDER "resaved"

enum { EARLIER_STEP = 1, STEP = 2 };

static const char *const sound_folders[] = {"fp32", "fp16"};

typedef struct {
    weights_file file;
    state_source from;
} departure;

static int set_count(const job *j)
{
    return 1 + j->plan->layout.optimizer_state_count;
}

static status write_contents(byte_sink to, void *context)
{
    const departure *d = context;
    return weights_write(to, d->from, &d->file);
}

static void save(const job *j, const char *folder, int64_t step)
{
    char path[PATH_MAX];
    checkpoint_moment moment = {.step = step};
    checkpoint_notes notes = {0};
    expect(checkpoint_path(path, folder, step) == OK && digest_record(&moment.data, j) == OK);
    expect(checkpoint_notes_take(&notes, j, &moment) == OK);
    departure d = {{path, j->graph, &j->plan->layout, set_count(j), notes.pairs},
                   executor_source(j->executor)};
    file_draft draft;
    expect(draft_begin(&draft, path) == OK);
    expect(draft_end(&draft, checksum_write(&draft, (file_contents){write_contents, &d})) == OK);
    checkpoint_notes_release(&notes);
}

void target_prepare(void)
{
    expect(folder_create(FOLDER) == OK && folder_create(RESAVED_FOLDER) == OK);
    save(tiny_job(false), FOLDER, EARLIER_STEP);
    for (int fp16 = 0; fp16 < 2; fp16++) {
        job *j = tiny_job(fp16);
        expect(executor_write_step(j->executor, &(step_state){.scaling.scale = 1}) == OK);
        expect(folder_create(sound_folders[fp16]) == OK);
        save(j, sound_folders[fp16], STEP);
    }
}

/* The caller frees it. */
static char *edit_header(span edits, bool fp16)
{
    char path[PATH_MAX], *file, *lines = span_text(edits);
    size_t size_bytes;
    expect(checkpoint_path(path, sound_folders[fp16], STEP) == OK);
    expect(file_read(&file, &size_bytes, path, 1 << 20) == OK);
    json_t *header = json_loads(file + LENGTH_BYTES, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *notes = json_object_get(header, "__metadata__");
    expect(notes);
    json_incref(notes);
    for (char *rest = lines; rest;) {
        char *value = strsep(&rest, "\n"), *key = strsep(&value, "=");
        if (value)
            json_object_set_new(notes, key, json_string(value));
        else if (json_object_del(notes, key) != 0)
            json_object_del(header, key);
    }
    char *text = json_dumps(header, JSON_COMPACT);
    expect(text);
    json_decref(notes);
    json_decref(header);
    free(lines);
    free(file);
    return text;
}

/* From the format's description, and not by the code under test. Returns whether there was a place
 * for the digits. */
static bool seal(char *file, size_t size_bytes)
{
    static const char key[] = "\"trainer_checksum\":\"";
    enum { DIGITS = 16 };
    char *found = memmem(file, size_bytes, key, strlen(key)), digits[DIGITS + 1];
    if (!found || (size_t)(found - file) + strlen(key) + DIGITS > size_bytes)
        return false;
    memset(found + strlen(key), '0', DIGITS);
    snprintf(digits, sizeof digits, "%016" PRIx64, (uint64_t)XXH3_64bits(file, size_bytes));
    memcpy(found + strlen(key), digits, DIGITS);
    return true;
}

/* The step to continue from, or 0. The file is never passed over in silence. */
static int64_t choose(checkpoint_facts *facts)
{
    char warnings[256] = "";
    FILE *out = fmemopen(warnings, sizeof warnings - 1, "w");
    expect(out);
    int64_t step;
    bool found = accepted(checkpoint_choose(&step, facts, FOLDER, out));
    fclose(out);
    expect(found ? step == STEP || step == EARLIER_STEP : step == 0);
    expect((step == EARLIER_STEP) == (strstr(warnings, GIVEN) != NULL));
    expect(facts->pass_size >= 0);
    return step;
}

static bool restore(job *j, const char *folder)
{
    bool fits = accepted(checkpoint_check(j, folder, STEP));
    bool restored = accepted(checkpoint_restore(j, folder, STEP));
    expect(fits || !restored);
    free(j->weights_path);
    j->weights_path = NULL;
    return restored;
}

static uint64_t digest_job(const job *j)
{
    uint64_t digest;
    step_state state;
    expect(digest_state(&digest, j, set_count(j)) == OK);
    expect(executor_read_step(&state, j->executor) == OK);
    const loss_scaling *s = &state.scaling;
    const int64_t counts[] = {s->updates, s->clean_steps, s->skips_in_row};
    expect(state.step == STEP);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        expect(counts[i] >= 0 && counts[i] <= STEP);
    expect(j->graph->precision != PRECISION_FP16 ||
           (s->scale >= LOSS_SCALE_MIN && s->scale <= LOSS_SCALE_MAX));
    return hash_bytes(hash_bytes(digest, counts, sizeof counts), &s->scale, sizeof s->scale);
}

/* What loads can be saved again, which needs finite values, and comes back over other weights. */
static void expect_state_survives(job *j)
{
    validation_mark best;
    expect(checkpoint_read_best(&best, FOLDER, STEP) == OK);
    expect(best.step >= 0 && best.step <= STEP);
    uint64_t digest = digest_job(j);
    save(j, RESAVED_FOLDER, STEP);
    expect(weights_draw(executor_sink(j->executor), j->graph, &j->plan->layout, 1) == OK);
    expect(restore(j, RESAVED_FOLDER) && digest_job(j) == digest);
}

static void expect_flip_is_found(char *file, size_t size_bytes, span picker)
{
    uint64_t bit = hash_bytes(0, picker.data, picker.size) % (8 * size_bytes);
    file[bit / 8] ^= (char)(1 << bit % 8);
    put_file(GIVEN, (span){file, size_bytes});
    checkpoint_facts facts;
    expect(choose(&facts) == EARLIER_STEP);
}

bool target_run(span choices, span parts)
{
    size_t size_bytes;
    bool fp16 = chosen(choices, "fp16");
    span header = take_part(&parts);
    char *edited = chosen(choices, "edit") ? edit_header(header, fp16) : NULL;
    header = edited ? (span){edited, strlen(edited)} : header;
    char *file = assemble_file(&size_bytes, choices, header, take_part(&parts));
    free(edited);
    bool sealed = !chosen(choices, "unsealed") && seal(file, size_bytes);
    put_file(GIVEN, (span){file, size_bytes});
    job *j = tiny_job(fp16);
    checkpoint_facts facts;
    bool good = choose(&facts) == STEP && restore(j, FOLDER);
    if (good)
        expect_state_survives(j);
    /* Only format 2 has kinds, and promises a checksum. */
    if (good && sealed && facts.kind != CHECKPOINT_UNKNOWN)
        expect_flip_is_found(file, size_bytes, parts);
    free(file);
    return good;
}

#include "engine/checkpoint/checkpointer.h"

#include "engine/checkpoint/contents.h"
#include "engine/checkpoint/disk/writer.h"
#include "engine/checkpoint/folder/marks.h"
#include "engine/checkpoint/ranks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Saves that come more seldom stall training too little to be worth a copy of the state. */
enum { RARE_SAVE_SECONDS = 60 };

struct checkpointer {
    job *job;
    int64_t saved_step, routine_step;

    /* The rest is rank 0's. */
    const char *folder;
    char saved_mark[PATH_MAX];
    checkpoint_writer *writer;
    data_record data;
    validation_mark best;
    int64_t spare_step;
    bool is_untidy;

    /* The writer's thread may read these until writer_wait returns. */
    float *snapshot; /* the weights, then each of the optimizer's states; or NULL */
    char path[PATH_MAX];
    checkpoint_notes notes;
    state_source source;
};

static int set_count(const job *j)
{
    return 1 + j->plan->layout.optimizer_state_count;
}

static int64_t set_start(const job *j, int set)
{
    const memory_layout *layout = &j->plan->layout;
    return set == 0 ? 0 : layout->weight_count + (set - 1) * layout->parameter_end;
}

size_t checkpointer_snapshot_bytes(const job *j)
{
    double interval = j->cfg->run.checkpoint_interval;
    bool often = j->cfg->run.checkpoint_every > 0 || (interval > 0 && interval < RARE_SAVE_SECONDS);
    return often ? (size_t)set_start(j, set_count(j)) * sizeof(float) : 0;
}

/* Populated, so that a lack of memory shows now and not at the first save. */
static status claim_snapshot(checkpointer *c)
{
    size_t size_bytes = checkpointer_snapshot_bytes(c->job);
    if (size_bytes == 0)
        return OK;
    void *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED)
        return fail(ERR_MEMORY,
                    "cannot claim %s of host memory for frequent checkpoints: %s; save less often",
                    text_bytes(size_bytes).text, strerror(errno));
    c->snapshot = pages;
    return OK;
}

/* A damaged best loses its name here, and is then like one that was deleted. */
static status inherit_best(checkpointer *c)
{
    TRY(checkpoint_read_best(&c->best, c->folder, c->saved_step));
    checkpoint_facts facts;
    if (!c->best.step || checkpoint_examine(&facts, c->folder, c->best.step) != OK ||
        !facts.damaged)
        return OK;
    fprintf(stderr, "Warning  %s; its name now ends in .damaged\n", status_message());
    return checkpoint_mark_damaged(c->folder, c->best.step);
}

static status start_writing(checkpointer *c, run_folder *folder)
{
    c->folder = run_folder_file(folder, FILE_CHECKPOINTS);
    c->is_untidy = c->saved_step > 0; /* a kill may have come between a save and its pruning */
    if (c->saved_step > 0)
        TRY(inherit_best(c));
    TRY(digest_record(&c->data, c->job));
    TRY(path_join(c->saved_mark, run_folder_path(folder), SAVED_MARK));
    TRY(claim_snapshot(c));
    shelf place = {.folder = c->folder,
                   .best_link = run_folder_file(folder, FILE_BEST),
                   .saved_mark = c->saved_mark,
                   .keep = c->job->cfg->run.keep_checkpoints,
                   .warnings = stderr};
    return writer_create(&c->writer, place, fileno(run_folder_metrics(folder)),
                         run_folder_file(folder, FILE_METRICS));
}

status checkpointer_create(checkpointer **out, job *j, run_folder *folder, int64_t done_steps)
{
    *out = NULL;
    checkpointer *c = malloc(sizeof *c);
    if (!c)
        return fail_memory();
    *c = (checkpointer){.job = j, .saved_step = done_steps, .routine_step = done_steps};
    status st = folder ? start_writing(c, folder) : OK;
    if (st == OK)
        *out = c;
    else
        checkpointer_destroy(c);
    return st;
}

void checkpointer_destroy(checkpointer *c)
{
    if (!c)
        return;
    writer_destroy(c->writer);
    if (c->snapshot)
        munmap(c->snapshot, checkpointer_snapshot_bytes(c->job));
    checkpoint_notes_release(&c->notes);
    free(c);
}

static status take_snapshot(checkpointer *c)
{
    const job *j = c->job;
    state_source device = executor_source(j->executor);
    for (int set = 0; set < set_count(j); set++)
        TRY(device.read(c->snapshot + set_start(j, set), device.context, set, 0,
                        set_start(j, set + 1) - set_start(j, set)));
    return OK;
}

static status read_snapshot(float *out, void *context, int set, int64_t first, int64_t count)
{
    const checkpointer *c = context;
    memcpy(out, c->snapshot + set_start(c->job, set) + first, (size_t)count * sizeof *out);
    return OK;
}

static status write_contents(byte_sink to, void *context)
{
    const checkpointer *c = context;
    const job *j = c->job;
    weights_file file = {c->path, j->graph, &j->plan->layout, set_count(j), c->notes.pairs};
    return weights_write(to, c->source, &file);
}

static status begin_save(checkpointer *c, int64_t step, checkpoint_kind kind, bool goes_on)
{
    TRY(writer_wait(c->writer));
    TRY(checkpoint_path(c->path, c->folder, step));
    TRY(checkpoint_notes_take(&c->notes, c->job,
                              &(checkpoint_moment){step, kind, c->best, c->data}));
    bool later = goes_on && c->snapshot;
    if (later)
        TRY(take_snapshot(c));
    c->source = later ? (state_source){read_snapshot, c} : executor_source(c->job->executor);
    c->is_untidy = true;
    return writer_save(c->writer, step, (file_contents){write_contents, c},
                       later ? CONTENTS_LATER : CONTENTS_NOW);
}

static status reassure(status st)
{
    if (st == OK)
        return OK;
    return fail(st == ERR_MEMORY ? st : ERR_RUNTIME, "%s\nAny earlier checkpoints are kept.",
                status_message());
}

/* Collective, like the next. */
static status check_and_save(checkpointer *c, int64_t step, checkpoint_kind kind, bool goes_on)
{
    TRY(ranks_check_weights(c->job, step));
    return comm_agree(c->job->ranks, c->writer ? reassure(begin_save(c, step, kind, goes_on)) : OK);
}

static status save(checkpointer *c, int64_t step, checkpoint_kind kind, bool goes_on)
{
    if (step <= c->saved_step)
        return OK;
    TRY(MARKED(&c->job->device, "checkpoint", check_and_save(c, step, kind, goes_on)));
    c->saved_step = step;
    return OK;
}

status checkpointer_save(checkpointer *c, int64_t step, save_reason why)
{
    bool is_last = step == c->job->batching.total_steps;
    TRY(save(c, step, is_last ? CHECKPOINT_FINAL : CHECKPOINT_ROUTINE,
             why == SAVE_ROUTINE && !is_last));
    c->routine_step = step;
    return why == SAVE_STOP ? comm_agree(c->job->ranks, checkpointer_finish(c)) : OK;
}

/* A score whose weights are lost must not keep others from being saved. The file may still be on
 * its way, and the next poll reports it if that fails. */
static void forget_lost_best(checkpointer *c, int64_t step)
{
    char path[PATH_MAX];
    if (checkpoint_path(path, c->folder, c->best.step) != OK || path_exists(path) ||
        writer_wait(c->writer) != OK || path_exists(path))
        return;
    fprintf(stderr,
            "Warning  %s: validated best, but is gone or damaged; the best is now chosen from step "
            "%s on\n",
            path, text_count(step).text);
    c->best = (validation_mark){0};
}

status checkpointer_note_validation(checkpointer *c, int64_t step, const json_t *val)
{
    validation_mark mark = c->writer ? mark_of_validation(step, val) : (validation_mark){0};
    if (mark.step && !mark_beats(mark, c->best))
        forget_lost_best(c, step);
    bool is_best = mark_beats(mark, c->best);
    TRY(comm_broadcast(c->job->ranks, &is_best, sizeof is_best));
    if (!is_best)
        return OK;
    TRY(save(c, step, CHECKPOINT_BEST, true));
    /* A longer run would not validate here, so it goes on from the best before. */
    int64_t period = job_validation_period(c->job);
    c->spare_step = period && step % period ? c->best.step : 0;
    c->best = mark;
    c->is_untidy = true;
    return OK;
}

static void tidy(checkpointer *c)
{
    if (c->is_untidy)
        writer_tidy(c->writer, (shelf_favourites){c->best.step, c->spare_step});
    c->is_untidy = false;
}

status checkpointer_poll(checkpointer *c)
{
    if (!c->writer)
        return OK;
    tidy(c);
    return reassure(writer_poll(c->writer));
}

status checkpointer_finish(checkpointer *c)
{
    if (!c->writer)
        return OK;
    tidy(c);
    return reassure(writer_wait(c->writer));
}

int64_t checkpointer_routine_step(const checkpointer *c)
{
    return c->routine_step;
}

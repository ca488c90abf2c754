#include "engine/checkpoint/checkpointer.h"

#include "engine/run/checkpoint.h"

#include <stdlib.h>

struct checkpointer {
    job *job;
    run_folder *folder;
    int64_t saved_step;
};

status checkpointer_create(checkpointer **out, job *j, run_folder *folder, int64_t done_steps)
{
    checkpointer *c = *out = malloc(sizeof *c);
    if (!c)
        return fail_memory();
    *c = (checkpointer){j, folder, done_steps};
    return OK;
}

void checkpointer_destroy(checkpointer *c)
{
    free(c);
}

status checkpointer_save(checkpointer *c, int64_t step, save_reason why)
{
    (void)why;
    status st = OK;
    if (c->folder && step > c->saved_step)
        st = checkpoint_save(c->job, run_folder_file(c->folder, FILE_CHECKPOINTS), step);
    TRY(comm_agree(c->job->ranks, st));
    c->saved_step = step;
    return OK;
}

status checkpointer_note_validation(checkpointer *c, int64_t step, const json_t *val)
{
    (void)c, (void)step, (void)val;
    return OK;
}

status checkpointer_poll(checkpointer *c)
{
    (void)c;
    return OK;
}

status checkpointer_finish(checkpointer *c)
{
    (void)c;
    return OK;
}

int64_t checkpointer_saved_step(const checkpointer *c)
{
    return c->saved_step;
}

#include "engine/checkpoint/disk/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The caller's between saves, and the thread's from the moment that `saving` is set. */
typedef struct {
    char path[PATH_MAX];
    file_contents contents;
    bool is_drafted;
    file_draft draft;
} save_order;

struct checkpoint_writer {
    shelf shelf; /* only the thread changes it */
    int log;
    const char *log_path;
    save_order order;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    bool saving, wants_tidying, tidying, closing;
    shelf_favourites favourites;
    status failure;
    char message[STATUS_MESSAGE_BYTES];
};

/* After a success, the draft is open. */
static status write_draft(save_order *order, const char *folder)
{
    if (!path_is_folder(folder) && (folder_create(folder) != OK || folder_sync_above(folder) != OK))
        return ERR_RUNTIME;
    TRY(draft_begin(&order->draft, order->path));
    status st = checksum_write(&order->draft, order->contents);
    return st == OK ? OK : draft_end(&order->draft, st);
}

static status sync_log(const checkpoint_writer *w)
{
    if (fdatasync(w->log) == 0 || errno == EINVAL)
        return OK;
    return fail(ERR_RUNTIME, "%s: cannot write: %s", w->log_path, strerror(errno));
}

static status complete_save(checkpoint_writer *w)
{
    if (!w->order.is_drafted)
        TRY(write_draft(&w->order, w->shelf.folder));
    TRY(draft_end(&w->order.draft, sync_log(w)));
    const char *mark = w->shelf.saved_mark;
    return !mark || path_exists(mark) ? OK : file_write(mark, "", 0);
}

/* These three need the lock. */
static void record_result(checkpoint_writer *w, status st)
{
    w->failure = st;
    if (st != OK)
        memcpy(w->message, status_message(), sizeof w->message);
}

static status failure_so_far(const checkpoint_writer *w)
{
    return w->failure == OK ? OK : fail(w->failure, "%s", w->message);
}

static void do_next_task(checkpoint_writer *w)
{
    if (w->saving) {
        pthread_mutex_unlock(&w->lock);
        status st = complete_save(w);
        pthread_mutex_lock(&w->lock);
        record_result(w, st);
        w->saving = false;
        return;
    }
    shelf_favourites favourites = w->favourites;
    w->wants_tidying = false;
    if (w->failure != OK)
        return;
    w->tidying = true;
    pthread_mutex_unlock(&w->lock);
    shelf_tidy(&w->shelf, favourites);
    pthread_mutex_lock(&w->lock);
    w->tidying = false;
}

static void *serve(void *context)
{
    checkpoint_writer *w = context;
    pthread_mutex_lock(&w->lock);
    while (w->saving || w->wants_tidying || !w->closing) {
        if (w->saving || w->wants_tidying) {
            do_next_task(w);
            pthread_cond_broadcast(&w->changed);
        } else {
            pthread_cond_wait(&w->changed, &w->lock);
        }
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

status writer_create(checkpoint_writer **out, shelf place, int log, const char *log_path)
{
    *out = NULL;
    checkpoint_writer *w = malloc(sizeof *w);
    if (!w)
        return fail_memory();
    *w = (checkpoint_writer){.shelf = place,
                             .log = log,
                             .log_path = log_path,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .changed = PTHREAD_COND_INITIALIZER};
    int reason = pthread_create(&w->thread, NULL, serve, w);
    if (reason) {
        free(w);
        return fail(ERR_RUNTIME, "cannot start a thread for checkpoints: %s", strerror(reason));
    }
    *out = w;
    return OK;
}

void writer_destroy(checkpoint_writer *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    w->closing = true;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->lock);
    pthread_join(w->thread, NULL);
    pthread_cond_destroy(&w->changed);
    pthread_mutex_destroy(&w->lock);
    shelf_release(&w->shelf);
    free(w);
}

status writer_save(checkpoint_writer *w, int64_t step, file_contents contents, contents_timing when)
{
    TRY(writer_wait(w));
    w->order = (save_order){.contents = contents, .is_drafted = when == CONTENTS_NOW};
    status st = checkpoint_path(w->order.path, w->shelf.folder, step);
    if (st == OK && when == CONTENTS_NOW)
        st = write_draft(&w->order, w->shelf.folder);
    pthread_mutex_lock(&w->lock);
    record_result(w, st);
    w->saving = st == OK;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->lock);
    return st;
}

void writer_tidy(checkpoint_writer *w, shelf_favourites favourites)
{
    pthread_mutex_lock(&w->lock);
    w->favourites = favourites;
    w->wants_tidying = true;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->lock);
}

status writer_poll(checkpoint_writer *w)
{
    pthread_mutex_lock(&w->lock);
    status st = failure_so_far(w);
    pthread_mutex_unlock(&w->lock);
    return st;
}

status writer_wait(checkpoint_writer *w)
{
    pthread_mutex_lock(&w->lock);
    while (w->saving || w->wants_tidying || w->tidying)
        pthread_cond_wait(&w->changed, &w->lock);
    status st = failure_so_far(w);
    pthread_mutex_unlock(&w->lock);
    return st;
}

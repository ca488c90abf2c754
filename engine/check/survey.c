#include "engine/check/survey.h"

#include "base/hash.h"
#include "data/formats/census.h"
#include "data/formats/reading.h"
#include "data/images/framing.h"
#include "data/loading/loader.h"
#include "engine/models/input.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A shrunk JPEG still has all its data read. At this size different pictures stay different. */
enum { DIGEST_SIDE = 64 };

typedef struct {
    const dataset *set;
    image_request request;
    fit_rule rule;
    int64_t *marks;
    int rank, ranks;
    atomic_int_least64_t next; /* among this rank's samples */
} shared_work;

typedef struct {
    shared_work *work;
    image_scratch scratch;
    buffer storage;
    status result;
    char message[STATUS_MESSAGE_BYTES];
    pthread_t thread;
} reader;

static status read_sample(decoded_image *out, reader *r, int64_t index)
{
    const dataset *set = r->work->set;
    *out = (decoded_image){.orientation = 1};
    if (!dataset_describe(set)->has_files)
        return dataset_read(&out->picture, &r->storage, set, index);
    TRY(dataset_decode(out, &r->scratch, set, index, &r->work->request));
    if (framing_check(out, &r->work->rule) == OK)
        return OK;
    char path[PATH_MAX];
    dataset_path(path, set, index);
    return fail(ERR_INPUT, "%s: %s", path, status_message());
}

static void reader_release(reader *r)
{
    image_scratch_release(&r->scratch);
    buffer_release(&r->storage);
}

static int64_t make_mark(const decoded_image *decoded)
{
    const image *picture = &decoded->picture;
    uint64_t digest =
        hash_bytes((uint64_t)picture->shape.width, picture->pixels, image_bytes(picture->shape));
    return (int64_t)(digest >> 3 << 2) | (decoded->orientation != 1 ? MARK_ROTATED : 0);
}

static void *read_share(void *opaque)
{
    reader *r = opaque;
    shared_work *work = r->work;
    while (r->result == OK) {
        int64_t index = atomic_fetch_add(&work->next, 1) * work->ranks + work->rank;
        if (index >= dataset_describe(work->set)->count)
            break;
        decoded_image decoded;
        status st = read_sample(&decoded, r, index);
        work->marks[index] = st == OK ? make_mark(&decoded) : MARK_UNREADABLE;
        r->result = st == ERR_INPUT ? OK : st;
    }
    snprintf(r->message, sizeof r->message, "%s", status_message());
    reader_release(r);
    return NULL;
}

/* A thread that cannot start leaves its share to the others. */
static status read_all(shared_work *work, int threads)
{
    reader *readers = calloc((size_t)threads, sizeof *readers);
    if (!readers)
        return fail_memory();
    int started = 1;
    for (; started < threads; started++) {
        readers[started].work = work;
        if (pthread_create(&readers[started].thread, NULL, read_share, &readers[started]) != 0)
            break;
    }
    readers[0].work = work;
    read_share(&readers[0]);
    status st = OK;
    for (int i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(readers[i].thread, NULL);
        if (readers[i].result != OK)
            st = fail(readers[i].result, "%s", readers[i].message);
    }
    free(readers);
    return st;
}

/* Reading the file again gives its message, so that none has to travel between ranks. */
static status report_unreadable(problem_list *problems, reader *r, int64_t index, bool stops)
{
    char path[PATH_MAX];
    struct stat info;
    problem_kind kind =
        dataset_holder(path, &info, r->work->set, index) ? PROBLEM_IMAGE : PROBLEM_MISSING;
    dataset_path(path, r->work->set, index);
    decoded_image decoded;
    status st =
        problems->groups[kind].count < PROBLEMS_SHOWN ? read_sample(&decoded, r, index) : OK;
    if (st == OK)
        st = fail(ERR_INPUT, "%s: rank %d could not read it; give every host the same files", path,
                  (int)(index % r->work->ranks));
    if (st == ERR_INPUT && !stops)
        return problems_warn(problems, kind, "%s", status_message());
    return problems_take(problems, kind, st == ERR_INPUT ? image_advise_skipping() : st);
}

static status tally(set_survey *s, problem_list *problems, shared_work *work, const config *cfg)
{
    const dataset_info *info = dataset_describe(s->set);
    if (!(s->class_counts = calloc((size_t)info->classes, sizeof *s->class_counts)))
        return fail_memory();
    for (int i = 0; info->detection && i < info->classes; i++)
        s->class_counts[i] = census_count(s->set, i);
    bool stops = cfg->data.bad_samples == BAD_SAMPLES_STOP;
    reader r = {.work = work};
    status st = OK;
    for (int64_t i = 0; i < info->count && st == OK; i++) {
        if (!info->detection)
            s->class_counts[dataset_label(s->set, i)]++;
        s->rotated += (s->marks[i] & MARK_ROTATED) != 0;
        if (s->marks[i] & MARK_UNREADABLE) {
            s->unreadable++;
            st = report_unreadable(problems, &r, i, stops);
        }
    }
    reader_release(&r);
    if (st == OK && !stops && s->unreadable > info->count / 2)
        st = problems_take(problems, PROBLEM_SETUP,
                           fail(ERR_INPUT,
                                "%s: %s of its %s images cannot be read, and at most half may be "
                                "skipped; replace them",
                                info->description, text_count(s->unreadable).text,
                                text_count(info->count).text));
    return st;
}

static status survey_set(set_survey *s, problem_list *problems, const dataset *set, const job *j)
{
    int64_t count = set ? dataset_describe(set)->count : 0, least[] = {count, -count};
    TRY(comm_min(j->ranks, least, COUNT_OF(least)));
    /* Ranks that see different sets cannot share one, and rank 0 then reads all of its own. */
    bool shared = least[0] == -least[1], first = comm_rank(j->ranks) == 0;
    status st = OK;
    if (!shared)
        st = problems_take(problems, PROBLEM_SETUP,
                           fail(ERR_INPUT,
                                "%s: one rank finds %s samples and another %s; give every host "
                                "the same files and variables",
                                j->cfg->path, text_count(least[0]).text,
                                text_count(-least[1]).text));
    shared_work work = {.set = s->set = set,
                        .rank = comm_rank(j->ranks),
                        .ranks = shared ? comm_size(j->ranks) : 1};
    if (st == OK && set && (shared || first)) {
        work.request = loader_request(set, &(loader_options){0});
        work.rule = input_rule(j->cfg);
        work.rule.cuts &= set != j->train || !j->cfg->augment.resized_crop;
        work.request.least_width = work.request.least_height = 0;
        work.request.least_side = DIGEST_SIDE;
        work.marks = s->marks = calloc((size_t)count, sizeof *s->marks);
        int threads = (int)max_i64(j->cores.per_rank, j->cfg->data.workers);
        st = s->marks ? read_all(&work, threads) : fail_memory();
    }
    TRY(comm_agree(j->ranks, st));
    if (shared && set)
        TRY(comm_sum(j->ranks, s->marks, count, COMM_I64));
    return comm_agree(j->ranks, first && set ? tally(s, problems, &work, j->cfg) : OK);
}

const char *survey_class_name(const job *j, int class_index)
{
    const char *const *names = job_is_detector(j)
                                   ? j->cfg->detect.classes
                                   : dataset_describe(j->train ? j->train : j->val)->class_names;
    return names ? names[class_index] : NULL;
}

static status find_empty_classes(problem_list *problems, const set_survey *train, const job *j)
{
    /* Opening the set has then named them. */
    bool named = problems->groups[PROBLEM_EMPTY_CLASS].stopping;
    const dataset_info *info = dataset_describe(train->set);
    int filled = 0;
    for (int i = 0; i < info->classes - info->unused_classes; i++) {
        const char *name = survey_class_name(j, i);
        filled += train->class_counts[i] > 0;
        if (train->class_counts[i] == 0 && !named)
            TRY(problems_warn(problems, PROBLEM_EMPTY_CLASS,
                              "class %d%s%s%s has no training %s, so it cannot be learnt", i,
                              name ? " (" : "", name ? name : "", name ? ")" : "",
                              info->detection ? "box" : "sample"));
    }
    if (filled < 2 && !info->detection)
        return problems_warn(problems, PROBLEM_SETUP,
                             "%s: has samples of only one class, so there is nothing to tell "
                             "apart; check data.train%s",
                             info->description, j->cfg->data.limit ? " and data.limit" : "");
    return OK;
}

status survey_take(survey *out, problem_list *problems, const job *j)
{
    TRY(survey_set(&out->train, problems, j->train, j));
    TRY(survey_set(&out->val, problems, j->val, j));
    status st = OK;
    if (out->train.class_counts)
        st = find_empty_classes(problems, &out->train, j);
    if (st == OK && comm_rank(j->ranks) == 0 && j->cfg->data.format != FORMAT_SYNTHETIC)
        st = survey_find_copies(problems, out);
    return comm_agree(j->ranks, st);
}

void survey_release(survey *s)
{
    free(s->train.marks);
    free(s->train.class_counts);
    free(s->val.marks);
    free(s->val.class_counts);
}

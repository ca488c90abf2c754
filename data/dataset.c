#include "data/dataset.h"

#include "base/file.h"
#include "base/rng.h"
#include "base/text.h"
#include "base/util.h"
#include "data/footprint/survey.h"
#include "data/formats/census.h"
#include "data/formats/format.h"
#include "data/loading/sampler.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

static const format_table *const formats[] = {
    [FORMAT_IDX] = &format_idx,     [FORMAT_SYNTHETIC] = &format_synthetic,
    [FORMAT_KITTI] = &format_kitti, [FORMAT_FOLDER] = &format_folder,
    [FORMAT_LIST] = &format_list,   [FORMAT_CSV] = &format_csv,
    [FORMAT_CIFAR] = &format_cifar, [FORMAT_LMDB] = &format_lmdb,
};

const format_table *format_of(data_format format)
{
    assert((size_t)format < COUNT_OF(formats));
    return formats[format];
}

/* A hold-out makes two sets of one store. */
typedef struct {
    const format_table *format;
    sample_store store;
    int users;
} shared_store;

struct dataset {
    dataset_info info;
    shared_store *shared;
    int32_t *members; /* indices in the store; NULL means its first info.count */
    char *description;
    char **class_names;
    size_survey *survey; /* NULL until it is asked for */
};

void dataset_destroy(dataset *set)
{
    if (!set)
        return;
    shared_store *shared = set->shared;
    if (shared && --shared->users == 0) {
        if (shared->store.state)
            shared->format->close(shared->store.state);
        free(shared->store.origin);
        free(shared);
    }
    free(set->survey);
    free(set->members);
    free(set->description);
    free(set->class_names);
    free(set);
}

/* A set of all the samples at a path. The caller destroys *out, also after a failure. */
static status read_whole(dataset **out, const store_request *request, bool with_pixels)
{
    const dataset_options *options = request->options;
    dataset *set = *out = calloc(1, sizeof *set);
    if (!set || !(set->shared = calloc(1, sizeof *set->shared)))
        return fail_memory();
    const format_table *format = format_of(options->format);
    set->shared->format = format;
    set->shared->users = 1;
    sample_store *store = &set->shared->store;
    TRY(format->open(store, request));
    if (with_pixels && format->load)
        TRY(format->load(store));
    image_shape usual = store->shape;
    if (options->crop)
        usual.height = usual.width = options->crop;
    bool has_own_shape = !format_lists_files(format);
    set->info = (dataset_info){.count = store->count,
                               .shape = options->shape.channels ? options->shape : usual,
                               .own_shape = has_own_shape ? store->shape : (image_shape){0},
                               .classes = store->classes,
                               .detection = store->detection,
                               .generated = store->generated,
                               .host_bytes = store->host_bytes,
                               .opening_bytes = store->opening_bytes,
                               .has_files = format->path != NULL};
    return OK;
}

static status open_whole(dataset **out, store_request request, bool with_pixels)
{
    status st = read_whole(out, &request, with_pixels);
    if (st != OK) {
        dataset_destroy(*out);
        *out = NULL;
    }
    return problems_take(request.options->problems, PROBLEM_SETUP, st);
}

/* The samples with the lowest tickets are held out, and no two tickets are equal. One that comes
 * from a name keeps its rank when other files come and go. */
static uint64_t ticket(const shared_store *shared, int64_t index)
{
    uint64_t key = rng_key(0, RNG_SPLIT);
    if (!shared->format->name)
        return (uint64_t)sampler_permute(key, shared->store.count, index);
    uint64_t hash = rng_derive_name(key, shared->format->name(&shared->store, index));
    return hash >> 31 << 31 | (uint64_t)index;
}

static int compare_tickets(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* The ticket that has `rank` lower ones. */
static status find_ticket(uint64_t *out, const shared_store *shared, int64_t rank)
{
    *out = (uint64_t)rank;
    if (!shared->format->name)
        return OK;
    uint64_t *tickets = calloc(shared->store.count, sizeof *tickets);
    if (!tickets)
        return fail_memory();
    for (int64_t i = 0; i < shared->store.count; i++)
        tickets[i] = ticket(shared, i);
    qsort(tickets, shared->store.count, sizeof *tickets, compare_tickets);
    *out = tickets[rank];
    free(tickets);
    return OK;
}

/* Moves a fixed pseudo-random part of `train` to *out. Both keep the store's order. */
static status hold_out(dataset **out, dataset *train, const dataset_options *options)
{
    int64_t total = train->info.count;
    if (total < 2)
        return fail(ERR_INPUT,
                    "%s: data.val_fraction cannot split a single sample; set it to 0 or name "
                    "data.val",
                    train->shared->store.origin);
    int64_t held = min_i64(total - 1, max_i64(1, llround((double)total * options->val_fraction)));
    uint64_t first_kept;
    TRY(find_ticket(&first_kept, train->shared, held));
    dataset *val = *out = calloc(1, sizeof *val);
    if (!val)
        return fail_memory();
    val->shared = train->shared;
    val->shared->users++;
    val->members = calloc(held, sizeof *val->members);
    train->members = calloc(total - held, sizeof *train->members);
    if (!val->members || !train->members)
        return fail_memory();
    val->info = train->info;
    val->info.count = train->info.count = 0;
    /* The store is counted once, with the set that the caller is sure to get. */
    (options->val_only ? train : val)->info.host_bytes = 0;
    for (int64_t i = 0; i < total; i++) {
        dataset *side = ticket(train->shared, i) < first_kept ? val : train;
        side->members[side->info.count++] = (int32_t)i;
        side->info.host_bytes += sizeof *side->members;
    }
    return OK;
}

static status name_classes(dataset *set, const class_list *classes)
{
    size_t size_bytes;
    set->info.classes = (int)max_i64(set->info.classes, classes->names.list.count);
    TRY(classes_export(&set->class_names, &size_bytes, classes, set->info.classes));
    set->info.class_names = (const char *const *)set->class_names;
    set->info.unused_classes = set->class_names ? set->info.classes - classes->names.list.count : 0;
    set->info.host_bytes += size_bytes;
    return OK;
}

static status describe(dataset *set, store_role role, const char *note, const class_list *classes,
                       const dataset_options *options)
{
    TRY(name_classes(set, classes));
    size_t size_bytes;
    FILE *text = open_memstream(&set->description, &size_bytes);
    if (!text)
        return fail_memory();
    const char *origin = set->shared->store.origin;
    fprintf(text, "%s%s", origin, note);
    int64_t boxes = 0;
    if (set->info.detection) {
        fputs("; boxes: ", text);
        boxes = census_print_classes(text, set, options->class_names);
    }
    if (set->info.unused_classes)
        fprintf(text, "; its classes are the first %d of the model's %d", classes->names.list.count,
                set->info.classes);
    if (fclose(text) != 0)
        return fail_memory();
    set->info.description = set->description;
    if (set->info.detection && role == ROLE_TRAIN && boxes == 0)
        return problems_take(options->problems, PROBLEM_EMPTY_CLASS,
                             census_refuse(set, origin, options->class_names));
    return OK;
}

static status check_options(const dataset_options *options)
{
    image_shape shape = options->shape;
    bool valid = (shape.channels == 1 || shape.channels == 3) && shape.height >= 1 &&
                 shape.width >= 1 && shape.height <= IMAGE_MAX_SIDE &&
                 shape.width <= IMAGE_MAX_SIDE && shape.height * shape.width <= IMAGE_MAX_PIXELS;
    if (!valid && (shape.channels || shape.height || shape.width))
        return fail(ERR_INPUT,
                    "data.shape is %dx%dx%d; use CxHxW with 1 or 3 channels, sides of 1 to %s and "
                    "at most %s pixels",
                    shape.channels, shape.height, shape.width, text_count(IMAGE_MAX_SIDE).text,
                    text_count(IMAGE_MAX_PIXELS).text);
    if (!(options->val_fraction >= 0 && options->val_fraction < 1))
        return fail(ERR_INPUT, "data.val_fraction is %g; use at least 0 and less than 1",
                    options->val_fraction);
    if (format_of(options->format)->has_paths && !options->train &&
        !(options->val_only && options->val))
        return fail(ERR_INPUT, "data.train is not set; name the training data");
    return OK;
}

/* The path to open with ROLE_VAL, or NULL. */
static const char *validation_path(const format_table *format, const dataset_options *options)
{
    if (!format->has_paths)
        return NULL;
    if (options->val)
        return options->val;
    bool inside = format->holds_validation && format->holds_validation(options);
    return inside ? options->train : NULL;
}

/* The caller destroys both sets, also after a failure. */
static status open_sets(dataset **train, dataset **val, class_list *classes,
                        const dataset_options *options)
{
    const format_table *format = format_of(options->format);
    const char *val_path = validation_path(format, options);
    bool split = !val_path && options->val_fraction > 0;
    bool train_used = !options->val_only || split;
    /* Scoring needs the network that training built, even if `val` lacks the last class. */
    bool lacks_names = format_lists_files(format) && !classes->source;
    bool train_decides = val_path && options->train &&
                         ((format->classes_from_data && (!options->classes || lacks_names)) ||
                          (format->shape_from_data && !options->shape.channels));
    /* Only the training list tells whether its numbers are these names or places among them. */
    train_decides |= options->format == FORMAT_LIST && options->class_names_file &&
                     classes->has_numerals && options->train && path_exists(options->train);
    if (train_used || train_decides)
        TRY(open_whole(train, (store_request){options->train, ROLE_TRAIN, options, classes},
                       train_used));

    char val_note[64] = "";
    if (split && *train) {
        TRY(hold_out(val, *train, options));
        snprintf(val_note, sizeof val_note, ", a random %g%% held out of training",
                 options->val_fraction * 100);
    } else if (val_path) {
        TRY(open_whole(val, (store_request){val_path, ROLE_VAL, options, classes}, true));
    }
    if (*train && *val) {
        dataset_info *a = &(*train)->info, *b = &(*val)->info;
        a->classes = b->classes = (int)max_i64(a->classes, b->classes);
        b->shape = a->shape;
    }
    if (*train && !options->val_only) {
        bool cut = options->limit > 0 && options->limit < (*train)->info.count;
        if (cut)
            (*train)->info.count = options->limit;
        TRY(describe(*train, ROLE_TRAIN, cut ? ", cut by data.limit" : "", classes, options));
    }
    return *val ? describe(*val, ROLE_VAL, val_note, classes, options) : OK;
}

status dataset_open(dataset **train, dataset **val, const dataset_options *options)
{
    *train = *val = NULL;
    TRY(check_options(options));
    class_list classes = {0};
    status st = classes_open(&classes, options);
    dataset_options settled = *options;
    if (!settled.classes)
        settled.classes = classes.names.list.count;
    if (st == OK)
        st = open_sets(train, val, &classes, &settled);
    classes_release(&classes);
    if (st != OK || options->val_only) {
        dataset_destroy(*train);
        *train = NULL;
    }
    if (st != OK) {
        dataset_destroy(*val);
        *val = NULL;
    }
    return st;
}

const dataset_info *dataset_describe(const dataset *set)
{
    return &set->info;
}

const size_survey *dataset_survey(const dataset *set)
{
    if (!set->survey)
        ((dataset *)set)->survey = survey_create(set);
    return set->survey;
}

static int64_t store_index(const dataset *set, int64_t index)
{
    assert(index >= 0 && index < set->info.count);
    return set->members ? set->members[index] : index;
}

stored_sample dataset_locate(const dataset *set, int64_t index)
{
    return (stored_sample){set->shared->format, &set->shared->store, store_index(set, index)};
}

void dataset_path(char *out, const dataset *set, int64_t index)
{
    assert(set->info.has_files);
    set->shared->format->path(out, &set->shared->store, store_index(set, index));
}

int dataset_label(const dataset *set, int64_t index)
{
    assert(!set->info.detection);
    return set->shared->format->label(&set->shared->store, store_index(set, index));
}

const labelled_object *dataset_objects(const dataset *set, int64_t index, int *count)
{
    assert(set->info.detection);
    return set->shared->format->objects(&set->shared->store, store_index(set, index), count);
}

/* Which networks a solver trains and tests, in which states, and from which weights. */
#include "engine/caffe/import/importer.h"

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TEST_NETS = 16, MAX_STAGES = 64 };

/* One use of a network. */
typedef struct {
    proto_field *net, *state; /* the second may be NULL */
    proto_field *iterations;  /* of a test net */
    const char *stages;
    proto_field *level;
} net_use;

static void read_state(importer *im, net_use *use, int phase)
{
    proto_field *state = proto_message(use->state), *given = proto_one(state, "phase");
    if (proto_choice(given, phase, "TRAIN TEST") != phase)
        proto_refuse(given, "a %s net cannot have this phase; remove the line",
                     phase ? "test" : "training");
    use->level = proto_one(state, "level");
    use->stages = "none";
    int count = 0;
    for (proto_field *stage = proto_first(state, "stage"); stage; stage = proto_next(stage)) {
        const char *name = proto_string(stage, "");
        if (++count > MAX_STAGES) {
            proto_refuse(stage, "a state has more than the limit of %d stages", MAX_STAGES);
            break;
        }
        if (!*name || strchr(name, ',') || strcasecmp(name, "none") == 0)
            proto_refuse(stage, "a stage cannot be empty, hold a comma or be \"none\"; rename it");
        use->stages = count == 1 ? name : ini_text(&im->ini, "%s, %s", use->stages, name);
    }
}

/* NULL if there is none. */
static proto_field *find_train_net(importer *im)
{
    static const char *const names[] = {"net", "net_param", "train_net", "train_net_param"};
    proto_field *found = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        proto_field *field = proto_one(im->solver, names[i]);
        if (field && found)
            proto_refuse(field, "%s and %s, on line %d, both give the network; keep one",
                         field->name, found->name, found->line);
        found = found ? found : field;
    }
    return found;
}

/* Caffe makes a test net for each test_iter: first those written out, then those in files, then
 * copies of the one that trains. */
static int list_test_nets(net_use tests[MAX_TEST_NETS], importer *im, proto_field *train)
{
    proto_field *inside = proto_first(im->solver, "test_net_param");
    proto_field *file = proto_first(im->solver, "test_net");
    proto_field *state = proto_first(im->solver, "test_state");
    proto_field *iterations = proto_first(im->solver, "test_iter");
    int count = 0;
    for (; iterations && count < MAX_TEST_NETS; iterations = proto_next(iterations)) {
        proto_field **own = inside ? &inside : &file;
        tests[count] = (net_use){*own ? *own : train, state, iterations, NULL, NULL};
        read_state(im, &tests[count++], 1);
        *own = *own ? proto_next(*own) : NULL;
        state = state ? proto_next(state) : NULL;
    }
    proto_field *spare = inside ? inside : file ? file : state;
    if (iterations)
        proto_refuse(iterations, "there are more than the limit of %d test nets", MAX_TEST_NETS);
    else if (spare)
        proto_refuse(spare, "this %s has no test_iter; add one, or remove it", spare->name);
    return count;
}

/* There is one validation set. A second test net mostly scores the training set, and says so. Of
 * those that are written out in the solver, only the first can be read. */
static int choose_test_net(importer *im, const net_use *tests, int count, const proto_field *train)
{
    int chosen = 0;
    bool written_out = tests[0].net != train && !tests[0].net->text;
    for (int i = count - 1; i >= 0 && !written_out; i--) {
        const proto_field *net = tests[i].net;
        const char *name = net != train && net->text ? path_name(net->text) : "";
        if (!strcasestr(tests[i].stages, "train") && !strcasestr(name, "train"))
            chosen = i;
    }
    for (int i = 0; i < count; i++) {
        if (i == chosen)
            continue;
        const char *reason = ini_text(
            &im->ini, "Test net #%d is left out, since there is one validation set: that of #%d.",
            i, chosen);
        ini_warn(&im->ini, reason);
        ini_idle(&im->ini, tests[i].net == train ? NULL : tests[i].net, reason);
        ini_idle(&im->ini, tests[i].state, reason);
        ini_idle(&im->ini, tests[i].iterations, reason);
    }
    return chosen;
}

static status find_option(const char **out, importer *im, const char *option, const char *path)
{
    char here[PATH_MAX];
    if (!path_exists(path) || path_is_folder(path) || !getcwd(here, sizeof here))
        return fail(ERR_INPUT, "%s: is not a file; give %s one that exists", path, option);
    *out = *path == '/' ? path : ini_text(&im->ini, "%s/%s", here, path);
    return OK;
}

/* A network that is written out in the solver is read from there again. */
static const char *find_net(importer *im, proto_field *field)
{
    if (strcasestr(field->name, "_param")) {
        proto_skip(proto_message(field));
        return im->solver_path;
    }
    const char *path = proto_path(field);
    if (path && (!path_exists(path) || path_is_folder(path)))
        proto_refuse(field, "cannot find the network \"%.1000s\"; put it beside the solver%s",
                     field->text, strcasestr(field->name, "test") ? "" : ", or give --net FILE");
    return path;
}

static status set_train_net(caffe_source *source, importer *im, proto_field *field)
{
    if (im->request->net) {
        TRY(find_option(&source->path, im, "--net", im->request->net));
        ini_set(&im->ini, "model.name", source->path, NULL, "From --net.");
        ini_idle(&im->ini, field, "--net takes its place.");
        return OK;
    }
    if (!field)
        return fail(ERR_INPUT, "%s: names no network; add net: \"FILE\", or give --net FILE",
                    prototxt_path(im->ini.solver));
    source->path = find_net(im, field);
    TRY(prototxt_failure(im->ini.solver));
    ini_set(&im->ini, "model.name", source->path, field, NULL);
    return OK;
}

static void set_states(caffe_source *source, importer *im, const net_use *train,
                       const net_use *test)
{
    source->train_stages = train->stages;
    source->val_stages = test ? test->stages : train->stages;
    ini_set(&im->ini, "model.train_stages", source->train_stages, train->state,
            train->state ? NULL : "The solver has no train_state.");
    ini_set(&im->ini, "model.val_stages", source->val_stages, test ? test->state : NULL,
            test && test->state ? NULL : "The solver has no test_state.");
    source->level = (int)proto_int(train->level, 0, INT32_MIN, INT32_MAX);
    if (test && proto_int(test->level, 0, INT32_MIN, INT32_MAX) != source->level)
        proto_refuse(test->level ? test->level : train->level,
                     "train_state and test_state must have the same level; use stages instead");
    if (train->level)
        ini_set(&im->ini, "model.level", ini_text(&im->ini, "%d", source->level), train->level,
                NULL);
}

/* Of NVIDIA's releases, only 0.15 gives a bare BatchNorm a scale and a bias. */
static void set_dialect(caffe_source *source, importer *im)
{
    const char *version = im->digits.version ? im->digits.version : "";
    bool other_release = im->digits.flavour == DIALECT_NVCAFFE && strncmp(version, "0.15.", 5) != 0;
    source->dialect = other_release ? DIALECT_AUTO : im->digits.flavour;
    if (source->dialect != DIALECT_AUTO)
        ini_set(&im->ini, "model.dialect", source->dialect == DIALECT_BVLC ? "bvlc" : "nvcaffe",
                NULL, "The Caffe that DIGITS ran.");
}

static status choose_source(caffe_source *source, importer *im)
{
    net_use tests[MAX_TEST_NETS], train = {.net = find_train_net(im)};
    train.state = proto_one(im->solver, "train_state");
    read_state(im, &train, 0);
    int count = list_test_nets(tests, im, train.net);
    TRY(prototxt_failure(im->ini.solver));
    TRY(set_train_net(source, im, train.net));
    const net_use *test = count ? &tests[choose_test_net(im, tests, count, train.net)] : NULL;
    im->test_iter = test ? test->iterations : NULL;
    if (test && test->net != train.net) {
        source->val_path = find_net(im, test->net);
        if (source->val_path)
            ini_set(&im->ini, "model.val_network", source->val_path, test->net, NULL);
    }
    set_states(source, im, &train, test);
    set_dialect(source, im);
    return prototxt_failure(im->ini.solver);
}

/* An earlier job's snapshot may have the name of one of this job's own, which is not it. */
static const char *find_weights(importer *im, const proto_field *field)
{
    const char *path = proto_path(field), *name = path ? path_name(path) : "";
    bool own = im->digits.found && text_starts_with(name, "snapshot_iter_") &&
               strcmp(path, ini_text(&im->ini, "%s/%s", im->folder, name)) == 0;
    return own && *field->text == '/' ? field->text : path;
}

static status set_weights(importer *im)
{
    proto_field *field = proto_first(im->solver, "weights");
    if (im->request->weights) {
        const char *path;
        TRY(find_option(&path, im, "--weights", im->request->weights));
        ini_set(&im->ini, "model.weights", path, NULL, "From --weights.");
        for (; field; field = proto_next(field))
            ini_idle(&im->ini, field, "--weights takes its place.");
        return OK;
    }
    proto_field recorded = {
        .name = "weights", .text = im->digits.weights, .quoted = true, .file = im->ini.solver};
    const proto_field *given = recorded.text && *recorded.text ? &recorded : field;
    if (!given)
        return OK;
    if (given != field)
        ini_idle(&im->ini, field, "The job's pretrained model takes its place.");
    if (strchr(proto_string(given, ""), ',') || (field && proto_next(field)))
        return fail(ERR_INPUT,
                    "%s: the job starts from several files of weights, and only one can be read; "
                    "give it with --weights FILE",
                    given == field ? proto_where(field) : prototxt_path(im->ini.solver));
    const char *path = find_weights(im, given);
    TRY(prototxt_failure(im->ini.solver));
    ini_set(&im->ini, "model.weights", path, given == field ? field : NULL,
            given == field ? NULL : "The job's pretrained model.");
    if (!path_exists(path))
        ini_warn(&im->ini, ini_text(&im->ini,
                                    "The starting weights, %s, are not there. Set model.weights to "
                                    "their file, or to nothing to start from random ones.",
                                    path));
    return OK;
}

static void offer_snapshot(importer *im)
{
    proto_field *prefix = proto_one(im->solver, "snapshot_prefix");
    int64_t step;
    const char *path = import_last_snapshot(&step, im, proto_string(prefix, ""));
    ini_idle(&im->ini, prefix, "Checkpoints go into the run's folder, run.output.");
    if (!path || im->request->weights)
        return;
    ini_note(&im->ini,
             ini_text(&im->ini,
                      "The job's last snapshot is %s. To score it or to train on from it, "
                      "make it model.weights.",
                      path));
    ini_offer(&im->ini, "model.weights", path,
              ini_text(&im->ini,
                       "The job's own weights after %s steps. A solverstate is not read, so the "
                       "rate, the momentum and the count of steps start afresh.",
                       text_count(step).text));
}

status import_network(importer *im)
{
    caffe_source source = {0};
    TRY(choose_source(&source, im));
    TRY(set_weights(im));
    offer_snapshot(im);
    TRY(caffe_network_read(&im->net, &source));
    bool starts_afresh =
        !im->request->weights && !im->digits.weights && !proto_first(im->solver, "weights");
    if (starts_afresh && caffe_network_goal(im->net) == GOAL_DETECT)
        ini_note(&im->ini, "It starts from random weights. DIGITS' DetectNet needs pretrained ones "
                           "to find objects: give --weights bvlc_googlenet.caffemodel.");
    return OK;
}

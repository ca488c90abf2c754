#include "base/file.h"
#include "engine/checkpoint/disk/files.h"
#include "engine/classes/ranking.h"
#include "engine/cli/commands.h"
#include "engine/eval/validate.h"
#include "engine/io/checksum.h"
#include "engine/models/input_notes.h"
#include "engine/report/banner.h"
#include "engine/report/json.h"
#include "engine/report/progress.h"

#include <stdlib.h>
#include <string.h>

/* Which of the run's own files to use: the step of a checkpoint, or one of these. */
enum { OWN_NONE = 0, OWN_FINAL = -1 };

static status look_for_own(int64_t *out, const invocation *in)
{
    *out = OWN_NONE;
    if (in->args->weights)
        return checksum_refuse_wrong(in->args->weights);
    if (path_exists(run_folder_file(in->folder, FILE_WEIGHTS))) {
        *out = OWN_FINAL;
        return OK;
    }
    checkpoint_facts facts;
    TRY(checkpoint_choose(out, &facts, run_folder_file(in->folder, FILE_CHECKPOINTS), stderr));
    const char *start = in->cfg->model.weights;
    return *out == OWN_NONE && start ? checksum_refuse_wrong(start) : OK;
}

status choose_weights(char **out, const invocation *in, bool together)
{
    int64_t own = OWN_NONE;
    status st = together && comm_rank(in->ranks) > 0 ? OK : look_for_own(&own, in);
    TRY(together ? comm_agree(in->ranks, st) : st);
    if (together)
        TRY(comm_broadcast(in->ranks, &own, sizeof own));
    char checkpoint[PATH_MAX];
    const char *final = run_folder_file(in->folder, FILE_WEIGHTS);
    const char *given = in->args->weights ? in->args->weights : in->cfg->model.weights;
    const char *path = own == OWN_NONE ? given : own == OWN_FINAL ? final : checkpoint;
    if (own > 0)
        TRY(checkpoint_path(checkpoint, run_folder_file(in->folder, FILE_CHECKPOINTS), own));
    if (!path)
        return fail(
            ERR_INPUT,
            "%s does not exist, so there are no weights; train first, or give --weights FILE",
            final);
    *out = strdup(path);
    return *out ? OK : fail_memory();
}

status job_from_weights(job **out, const invocation *in, job_purpose purpose)
{
    *out = NULL;
    char *path = NULL;
    status st = choose_weights(&path, in, purpose == JOB_EVALUATE);
    if (purpose == JOB_EVALUATE)
        st = comm_agree(in->ranks, st);
    /* DIGITS' mAP depends on the batch size. */
    if (in->cfg->train.batch_size == CONFIG_AUTO)
        in->cfg->train.batch_size = run_folder_batch_size(in->folder);
    if (in->cfg->train.batch_size == CONFIG_AUTO)
        in->cfg->train.batch_size = config_usual_batch(in->cfg);
    /* With the run's engines, it repeats the run's own validation. */
    const char *engines = run_folder_file(in->folder, FILE_ENGINES);
    if (!in->cfg->run.engines && path_exists(engines))
        in->cfg->run.engines = engines;
    if (st == OK)
        st = job_create(out, purpose, in->cfg, in->ranks, in->cores, path);
    if (st == OK && comm_rank(in->ranks) == 0) {
        banner_print(stderr, *out);
        st = input_notes_warn(stderr, in->cfg, path);
    }
    if (st != OK) {
        job_destroy(*out);
        *out = NULL;
    }
    free(path);
    return st;
}

static status print_scores(json_t *val, bool as_json)
{
    if (val && as_json)
        return json_write_line(stdout, "standard output", json_incref(val));
    if (val) {
        print_validation(stdout, val);
        ranking_print_classes(stdout, val);
    }
    return OK;
}

status command_eval(const invocation *in)
{
    job *j;
    json_t *val = NULL;
    validator *v = NULL;
    status st = job_from_weights(&j, in, JOB_EVALUATE);
    st = comm_agree(in->ranks, st == OK ? validator_create(&v, j) : st);
    if (st == OK)
        st = validate(&val, v);
    if (st == OK)
        st = comm_agree(in->ranks, print_scores(val, in->args->json));
    json_decref(val);
    validator_destroy(v);
    job_destroy(j);
    return st;
}

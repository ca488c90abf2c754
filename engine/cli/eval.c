#include "base/file.h"
#include "engine/classes/ranking.h"
#include "engine/cli/commands.h"
#include "engine/eval/validate.h"
#include "engine/models/input_notes.h"
#include "engine/report/banner.h"
#include "engine/report/json.h"
#include "engine/report/progress.h"
#include "engine/run/checkpoint.h"

#include <stdlib.h>
#include <string.h>

/* The caller frees *out. */
static status choose_weights(char **out, const invocation *in)
{
    const char *own = run_folder_file(in->folder, FILE_WEIGHTS);
    const char *checkpoints = run_folder_file(in->folder, FILE_CHECKPOINTS);
    int64_t newest = checkpoint_newest(checkpoints);
    if (in->args->weights || path_exists(own))
        *out = strdup(in->args->weights ? in->args->weights : own);
    else if (newest > 0)
        *out = checkpoint_path(checkpoints, newest);
    else if (in->cfg->model.weights)
        *out = strdup(in->cfg->model.weights);
    else
        return fail(
            ERR_INPUT,
            "%s does not exist, so there are no weights; train first, or give --weights FILE", own);
    return *out ? OK : fail_memory();
}

status job_from_weights(job **out, const invocation *in, job_purpose purpose)
{
    *out = NULL;
    char *path = NULL;
    status st = choose_weights(&path, in);
    if (purpose == JOB_EVALUATE)
        st = comm_agree(in->ranks, st);
    /* DIGITS' mAP depends on the batch size. */
    if (in->cfg->train.batch_size == CONFIG_AUTO)
        in->cfg->train.batch_size = run_folder_batch_size(in->folder);
    if (in->cfg->train.batch_size == CONFIG_AUTO)
        in->cfg->train.batch_size = config_usual_batch(in->cfg);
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

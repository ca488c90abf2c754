#include "engine/report/banner.h"

#include "engine/caffe/layers/layers.h"
#include "engine/footprint/host.h"
#include "engine/models/model.h"
#include "engine/plan/fit.h"
#include "engine/run/caches.h"
#include "engine/tune/tuning.h"

#include <inttypes.h>
#include <stdlib.h>

enum { CLASSES_SHOWN = 8 };

void banner_label(FILE *out, const char *label)
{
    fprintf(out, "%-9s", label);
}

static void print_gpus(FILE *out, const job *j)
{
    const reducer_facts *reduction = j->executor ? executor_reduction(j->executor) : NULL;
    int ranks = j->rank_count;
    if (!reduction)
        return;
    banner_label(out, "");
    fputs(j->cfg->run.capture ? "Steps run as CUDA graphs" : "CUDA graphs are off", out);
    int buckets = j->plan->buckets.reductions.count;
    if (reduction->method == REDUCE_NCCL)
        fprintf(out, "; NCCL sums over %d GPUs, in %d bucket%s", ranks, buckets,
                text_plural(buckets));
    fputs(".\n", out);
    bool srun = j->cores.started.launcher == LAUNCHER_SRUN;
    if (reduction->method == REDUCE_NCCL && srun && j->gpus.count == 1 &&
        comm_node_size(j->ranks) > 1) {
        banner_label(out, "Warning");
        fputs("Each task sees only its own GPU, as with --gpus-per-task, which can keep NCCL from "
              "going GPU to GPU. Use --gpus-per-node, or give srun --gpu-bind=none.\n",
              out);
    }
    if (reduction->method == REDUCE_SHARED_GPU) {
        banner_label(out, "Warning");
        fprintf(
            out,
            "%d ranks share %d GPU%s, which NCCL cannot do. Sums go through the host and MPI, "
            "outside the graphs, and every step waits for that. Start one rank for each GPU%s.\n",
            ranks, reduction->cards, text_plural(reduction->cards),
            j->cores.started.slurm_cpus ? ": make --ntasks-per-node equal --gpus-per-node" : "");
    }
    if (reduction->cards_differ) {
        banner_label(out, "");
        fputs("The ranks have different cards or libraries, so the bits depend on the split.\n",
              out);
    }
}

static void warn_of_cores(FILE *out, const core_count *cores, int wanted)
{
    const launch *started = &cores->started;
    bool srun = started->launcher == LAUNCHER_SRUN, too_few = wanted > cores->per_rank;
    bool srun_bound = srun && cores->used < min_i64(started->slurm_cpus, cores->online);
    if (!too_few && !cores->bound && !srun_bound)
        return;
    banner_label(out, "Warning");
    fprintf(out, "Each rank has only %d core%s to itself; this machine has %d.", cores->per_rank,
            text_plural(cores->per_rank), cores->online);
    if (cores->confined)
        fputs(" To use them all, give mpirun --bind-to none.", out);
    else if (srun_bound)
        fprintf(out, " To use the job's %d here, give srun --cpus-per-task or --cpu-bind=none.",
                started->slurm_cpus);
    else if (started->slurm_cpus)
        fprintf(out, " For more, give sbatch%s --cpus-per-task=%d.", srun ? " and srun" : "",
                wanted);
    fputc('\n', out);
}

static void print_device(FILE *out, const job *j)
{
    int ranks = j->rank_count, threads = j->device.is_gpu ? 0 : j->cfg->run.threads;
    banner_label(out, "Device");
    fprintf(out, "%s%s%s\n", job_device_text(j).text, *j->gpus.why_none ? "; no GPU, because " : "",
            j->gpus.why_none);
    if (j->device.is_gpu)
        print_gpus(out, j);
    banner_label(out, "");
    fprintf(out, "%d rank%s, each with ", ranks, text_plural(ranks));
    if (threads)
        fprintf(out, "%d compute thread%s and ", threads, text_plural(threads));
    fprintf(out, "%d loader thread%s\n", j->cfg->data.workers, text_plural(j->cfg->data.workers));
    warn_of_cores(out, &j->cores, (int)max_i64(threads, j->cfg->data.workers));
}

static void print_network(FILE *out, const job *j)
{
    caffe_notes notes = caffe_layers_notes(j->cfg, j->purpose == JOB_TRAIN);
    for (int i = 0; i < notes.count; i++) {
        banner_label(out, "");
        fprintf(out, "%s\n", notes.lines[i]);
    }
}

static void print_model(FILE *out, const job *j)
{
    const config *cfg = j->cfg;
    banner_label(out, "Model");
    if (cfg->model.name == MODEL_LAYERS)
        fprintf(out, "%d layer%s, ", cfg->layer_count, text_plural(cfg->layer_count));
    else
        fprintf(out, "%s, ", cfg->model.network ? cfg->model.network_path : model_title(cfg));
    if (job_is_detector(j))
        fprintf(out, "stride %d, ", model_stride(j->graph));
    fprintf(out, "%s parameters", text_count(graph_parameter_count(j->graph)).text);
    if (j->purpose == JOB_TRAIN && graph_frozen_count(j->graph))
        fprintf(out, " (%s frozen)", text_count(graph_frozen_count(j->graph)).text);
    fprintf(out, ", input %s, ", shape_text(graph_shape(j->graph, j->graph->pixels)).text);
    if (cfg->model.goal == GOAL_REGRESS)
        fprintf(out, "output %s\n", shape_text(graph_shape(j->graph, j->graph->outputs[0])).text);
    else
        fprintf(out, "%d class%s\n", cfg->model.classes, cfg->model.classes == 1 ? "" : "es");
    if (cfg->model.network)
        print_network(out, j);
}

static void print_weights(FILE *out, const job *j)
{
    const config *cfg = j->cfg;
    const weights_report *w = &j->loaded;
    banner_label(out, "Weights");
    if (j->weights_path)
        fprintf(out, "%d tensor%s from %s", w->loaded, text_plural(w->loaded), j->weights_path);
    else
        fprintf(out, "random, from seed %" PRIu64, cfg->train.seed);
    if (w->missing)
        fprintf(out, "; %d not in the file start afresh, such as %s", w->missing,
                w->first_missing.text);
    if (w->unused)
        fprintf(out, "; %d in the file are not used, such as %s", w->unused, w->first_unused.text);
    fputc('\n', out);
    if (w->replaced_classes) {
        banner_label(out, "");
        fprintf(out, "The file's head is for %s class%s, so a new head for %s starts afresh.\n",
                text_count(w->replaced_classes).text, w->replaced_classes == 1 ? "" : "es",
                text_count(cfg->model.classes).text);
    }
    if (!j->weights_path && job_is_detector(j) && cfg->model.backbone == BACKBONE_GOOGLENET) {
        banner_label(out, "");
        fputs("DIGITS' recipe needs pretrained GoogLeNet to find objects: set model.weights to "
              "bvlc_googlenet.caffemodel (docs/detectnet.md).\n",
              out);
    }
}

static void print_data(FILE *out, const job *j)
{
    const dataset *sets[] = {j->train, j->val};
    for (int i = j->purpose != JOB_TRAIN; i < 2; i++) {
        banner_label(out, i == 0 ? "Train" : "Val");
        if (!sets[i]) {
            fputs("none; set data.val or data.val_fraction to have scores\n", out);
            continue;
        }
        const dataset_info *info = dataset_describe(sets[i]);
        fprintf(out, "%s %ssample%s: %s\n", text_count(info->count).text,
                info->generated ? "generated (NOT REAL) " : "", text_plural(info->count),
                info->description);
    }
}

/* A wrong layout shows in the names. */
static void print_classes(FILE *out, const dataset_info *info)
{
    if (info->detection || !info->class_names)
        return;
    int named = info->classes - info->unused_classes;
    banner_label(out, "Classes");
    for (int c = 0; c < named && c < CLASSES_SHOWN; c++)
        fprintf(out, "%s%s", c ? ", " : "", info->class_names[c]);
    if (named > CLASSES_SHOWN)
        fprintf(out, " and %s more", text_count(named - CLASSES_SHOWN).text);
    fputc('\n', out);
}

void banner_print_memory(FILE *out, const job *j)
{
    plan_bytes bytes = plan_measure(j->plan);
    host_bytes host = host_bytes_plan(j);
    banner_label(out, "Memory");
    fprintf(out,
            "%s a rank: parameters %s, gradients %s, optimizer %s, activations %s, workspace %s, "
            "input %s\n",
            text_bytes(bytes.total).text, text_bytes(bytes.parameters).text,
            text_bytes(bytes.gradients).text, text_bytes(bytes.optimizer).text,
            text_bytes(bytes.activations).text, text_bytes(bytes.workspace).text,
            text_bytes(bytes.input).text);
    banner_label(out, "");
    fprintf(out, "On the host also %s%s: program %s, prefetch %s, cache %s, index %s, results %s\n",
            host.estimated ? "about " : "", text_bytes(host.total).text,
            text_bytes(host.program).text, text_bytes(host.prefetch).text,
            text_bytes(host.cache).text, text_bytes(host.index).text,
            text_bytes(host.results + host.steps).text);
}

void banner_print(FILE *out, const job *j)
{
    print_device(out, j);
    tuning_describe(out, j);
    print_model(out, j);
    print_weights(out, j);
    if (j->purpose != JOB_PREDICT)
        print_data(out, j);
    if (j->purpose == JOB_EVALUATE)
        fit_describe(out, j);
    if (j->purpose == JOB_TRAIN) {
        print_classes(out, dataset_describe(j->train));
        banner_print_batch(out, j);
        banner_print_length(out, j);
        banner_print_memory(out, j);
    }
    if (caches_describe(j)) {
        banner_label(out, "Cache");
        fprintf(out, "%s\n", caches_describe(j));
    }
    fflush(out);
}

static void print_lack_of_data(FILE *out, const job *j)
{
    banner_label(out, "Data");
    fputs("Not here, so the host's memory leaves out the index and the cache, and no batch is "
          "bounded by the data.\n",
          out);
    if (j->guesses_classes) {
        banner_label(out, "");
        fprintf(out, "It is ASSUMED to have %s classes; set model.classes if it has not.\n",
                text_count(j->cfg->model.classes).text);
    }
}

void banner_print_plan(FILE *out, const job *j)
{
    print_device(out, j);
    print_model(out, j);
    if (j->train)
        print_data(out, j);
    else
        print_lack_of_data(out, j);
    banner_print_batch(out, j);
    fflush(out);
}

static void warn_of_empty(FILE *out, const dataset_info *info, const bool *filled)
{
    int named = info->classes - info->unused_classes, empty = 0;
    for (int c = 0; c < named; c++) {
        if (filled[c] || empty++ >= CLASSES_SHOWN)
            continue;
        if (empty == 1) {
            banner_label(out, "Warning");
            fputs("Classes with no training sample cannot be learnt:", out);
        }
        fprintf(out, "%s %d", empty == 1 ? "" : ",", c);
        if (info->class_names)
            fprintf(out, " (%s)", info->class_names[c]);
    }
    if (empty > CLASSES_SHOWN)
        fprintf(out, " and %s more", text_count(empty - CLASSES_SHOWN).text);
    if (empty)
        fputs(".\n", out);
}

status banner_warn_of_classes(FILE *out, const job *j)
{
    const dataset_info *info = dataset_describe(j->train);
    if (info->detection || info->generated || j->cfg->model.goal == GOAL_REGRESS)
        return OK;
    bool *filled = calloc((size_t)info->classes, sizeof *filled);
    if (!filled)
        return fail_memory();
    int count = 0;
    for (int64_t i = 0; i < info->count; i++) {
        int label = dataset_label(j->train, i);
        count += !filled[label];
        filled[label] = true;
    }
    if (count < 2) {
        banner_label(out, "Warning");
        fprintf(out,
                "All training samples are of one class, so there is nothing to tell apart; check "
                "data.train%s.\n",
                j->cfg->data.limit ? " and data.limit, which keeps the first samples" : "");
    }
    warn_of_empty(out, info, filled);
    free(filled);
    return OK;
}

#include "engine/cli/arguments.h"

#include "base/file.h"

#include <ctype.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

static const char *const command_names[] = {"train", "eval", "predict", "selftest", "check",
                                            "bench", "plan", "export",  "import"};

void arguments_print_help(FILE *out)
{
    fputs(
        "Data-parallel training from an INI file.\n"
        "\n"
        "Usage:\n"
        "  [mpirun -np R] trainer CONFIG [section.key=value ...] [--fresh]\n"
        "  [mpirun -np R] trainer eval CONFIG [section.key=value ...] [--weights FILE] [--json]\n"
        "  trainer predict CONFIG [section.key=value ...] [--weights FILE] [--draw TO] IMAGE...\n"
        "  trainer export CONFIG [section.key=value ...] [--weights FILE] FILE\n"
        "  trainer import SOLVER_OR_JOB_FOLDER [--batch-rule nvcaffe|bvlc] [--gpus G] "
        "[--caffe-log] "
        "[--net FILE] [--weights FILE]\n"
        "  trainer plan CONFIG [section.key=value ...] [--ranks R] [--gpu NAME] [--fresh] "
        "[--json] [--step-time T] [--link SPEED] [--latency T] [--node-ranks G] "
        "[--node-link SPEED]\n"
        "  [mpirun -np R] trainer check CONFIG [section.key=value ...] [--fresh] [--json]\n"
        "  [mpirun -np R] trainer bench CONFIG [section.key=value ...] [--only PART | --ops] "
        "[--seconds N] [--json]\n"
        "  trainer bench CONFIG [section.key=value ...] --counts [--gpu NAME] [--json]\n"
        "  [mpirun -np R] trainer selftest [run.device=auto|cuda|cpu] [--json] [--quick | --large] "
        "[--only TEXT]\n"
        "\n"
        "export writes the model to FILE, which ends in .onnx, .caffemodel or .safetensors.\n"
        "import prints the config for a Caffe solver.prototxt or the folder of a DIGITS job.\n"
        "plan gives a rank's memory and the largest batch that fits, and allocates none of it.\n"
        "check reads every sample and label, and lists the classes and all problems at once.\n"
        "bench times the loader alone, the model alone and both, and names the bottleneck.\n"
        "selftest compares the device's kernels, steps and all-reduce with the reference.\n"
        "\n"
        "Options:\n"
        "  --fresh         set aside the run in the output folder, and start again\n"
        "  --weights FILE  use these instead of the run's own weights or model.weights\n"
        "                  (for import, the weights that training starts from)\n"
        "  --json          print the results as JSON\n"
        "  --ranks R       plan for this many ranks, and estimate the efficiency of 8 to 1,024\n"
        "  --step-time T   for that estimate: a step of one rank alone, such as 120ms\n"
        "  --link SPEED    from a node to the others, such as 100Gb/s or 12.5GB/s\n"
        "  --latency T     of that link, such as 10us\n"
        "  --node-ranks G  the GPUs or other ranks on each node\n"
        "  --node-link SPEED\n"
        "                  between the ranks of a node\n"
        "  --gpu NAME      plan for a card that need not be here, such as t4, a100 or h100\n"
        "  --draw TO       draw the boxes into PNG files in the folder TO, or into TO.png\n"
        "  --quick         check every kernel, but in few and small cases\n"
        "  --large         add sizes at which cuDNN and NCCL choose as they do in training\n"
        "  --only TEXT     run only the checks with TEXT in their name\n"
        "  --only PART     time only one part: loader, model, both or sweep\n"
        "  --ops           time each kernel, beside the ceilings of the device\n"
        "  --counts        time nothing; count a GPU's launches and bytes in a step\n"
        "  --seconds N     how long to measure in all (30; 10 with --ops)\n"
        "  --batch-rule nvcaffe|bvlc\n"
        "                  whether Caffe's GPUs divided a batch (nvcaffe, the default) or each "
        "took one\n"
        "  --gpus G        how many GPUs Caffe trained on\n"
        "  --caffe-log     have the run write Caffe's log lines too\n"
        "  --net FILE      use this network instead of the one that the solver names\n"
        "  --help, --version\n"
        "\n"
        "Exit status: 0 done, 1 failed while running or in a check, 2 bad usage, config or data,\n"
        "75 stopped early and saved.\n"
        "\n",
        out);
    config_print_keys(out, false);
}

/* Takes `--name VALUE` or `--name=VALUE`. `rest` is the arguments from the option on. */
static status take_value(const char **out, char ***rest, const char *what)
{
    const char *word = **rest, *equals = strchr(word, '=');
    *out = equals ? equals + 1 : (*rest)[1];
    if (!*out || !**out)
        return fail(ERR_INPUT, "%s needs %s after it; see trainer --help", word, what);
    *rest += !equals;
    return OK;
}

#define OF(name) (1U << COMMAND_##name)

typedef struct {
    const char *name;
    unsigned commands;
    size_t field;      /* in arguments: a string if it takes a value, else a bool */
    const char *value; /* what it takes, or NULL */
} option;

static const option options[] = {
    {"--fresh", OF(TRAIN) | OF(CHECK) | OF(PLAN), offsetof(arguments, fresh), NULL},
    {"--json", ~(OF(TRAIN) | OF(EXPORT) | OF(IMPORT)), offsetof(arguments, json), NULL},
    {"--quick", OF(SELFTEST), offsetof(arguments, quick), NULL},
    {"--large", OF(SELFTEST), offsetof(arguments, large), NULL},
    {"--only", OF(SELFTEST), offsetof(arguments, only), "part of a check's name"},
    {"--only", OF(BENCH), offsetof(arguments, only), "loader, model, both or sweep"},
    {"--ops", OF(BENCH), offsetof(arguments, ops), NULL},
    {"--counts", OF(BENCH), offsetof(arguments, counts), NULL},
    {"--seconds", OF(BENCH), offsetof(arguments, seconds), "a number"},
    {"--ranks", OF(PLAN), offsetof(arguments, ranks), "a number"},
    {"--step-time", OF(PLAN), offsetof(arguments, step_time), "a time"},
    {"--link", OF(PLAN), offsetof(arguments, link), "a speed"},
    {"--latency", OF(PLAN), offsetof(arguments, latency), "a time"},
    {"--node-ranks", OF(PLAN), offsetof(arguments, node_ranks), "a number"},
    {"--node-link", OF(PLAN), offsetof(arguments, node_link), "a speed"},
    {"--gpu", OF(PLAN) | OF(BENCH), offsetof(arguments, gpu), "a card's name"},
    {"--weights", OF(EVAL) | OF(PREDICT) | OF(EXPORT) | OF(IMPORT), offsetof(arguments, weights),
     "a path"},
    {"--draw", OF(PREDICT), offsetof(arguments, draw), "a path"},
    {"--batch-rule", OF(IMPORT), offsetof(arguments, batch_rule), "nvcaffe or bvlc"},
    {"--gpus", OF(IMPORT), offsetof(arguments, gpus), "a number"},
    {"--caffe-log", OF(IMPORT), offsetof(arguments, caffe_log), NULL},
    {"--net", OF(IMPORT), offsetof(arguments, net), "a path"},
};

static bool is_valued(const char *argument, const char *name)
{
    size_t length = strcspn(argument, "=");
    return length == strlen(name) && strncmp(argument, name, length) == 0;
}

static status take_option(arguments *args, char ***rest)
{
    const char *word = **rest;
    if (args->command == COMMAND_BENCH && args->only && is_valued(word, "--only"))
        return fail(ERR_INPUT, "--only is given twice; name one part, or leave it out to time all");
    for (const option *o = options; o < options + COUNT_OF(options); o++) {
        void *field = (char *)args + o->field;
        if (!(o->commands & 1U << args->command))
            continue;
        if (o->value && is_valued(word, o->name))
            return take_value(field, rest, o->value);
        if (strcmp(word, o->name) == 0) {
            *(bool *)field = true;
            return OK;
        }
    }
    if (is_valued(word, "--weights") && args->command != COMMAND_SELFTEST)
        return fail(ERR_INPUT,
                    "to train from saved weights, write model.weights=FILE, not --weights");
    return fail(ERR_INPUT, "%s is not an option of %s; see trainer --help", word,
                command_names[args->command]);
}

static status take_device(arguments *args, const char *word)
{
    static const char *const settings[] = {[DEVICE_AUTO] = "run.device=auto",
                                           [DEVICE_CPU] = "run.device=cpu",
                                           [DEVICE_CUDA] = "run.device=cuda"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(word, settings[i]) == 0) {
            args->device = (device_choice)i;
            return OK;
        }
    return fail(ERR_INPUT,
                "%s: selftest takes no config, and no setting but run.device=auto, cuda or cpu",
                word);
}

/* Tells section.key=value from a file that does not exist yet, such as runs/lr=0.1/net.onnx. */
static bool looks_like_a_setting(const char *word)
{
    const char *after = word;
    while (isalpha((unsigned char)*after))
        after++;
    return after > word && *after == '.' && strchr(after, '=');
}

static status take_output(arguments *args, const char *word)
{
    if (args->output)
        return fail(ERR_INPUT,
                    "%s and %s: export writes one file, and settings are section.key=value; see "
                    "trainer --help",
                    args->output, word);
    args->output = word;
    return OK;
}

static status take_word(arguments *args, const char *word)
{
    if (args->command == COMMAND_SELFTEST)
        return take_device(args, word);
    bool predicting = args->command == COMMAND_PREDICT;
    if (!args->config)
        args->config = word;
    else if (args->command == COMMAND_IMPORT)
        return fail(
            ERR_INPUT,
            "%s: import takes one solver or job folder, and no settings; see trainer --help", word);
    else if (args->command == COMMAND_EXPORT && !looks_like_a_setting(word))
        return take_output(args, word);
    else if (strchr(word, '=') && !(predicting && path_exists(word)))
        args->overrides[args->override_count++] = word;
    else if (predicting)
        args->images[args->image_count++] = word;
    else if (args->command == COMMAND_TRAIN && !path_exists(args->config))
        return fail(
            ERR_INPUT,
            "%s is neither a config file nor a command of this version (train, "
            "eval, predict, export, import, plan, check, bench, selftest); see trainer --help",
            args->config);
    else
        return fail(ERR_INPUT, "%s: expected section.key=value, with no spaces; see trainer --help",
                    word);
    return OK;
}

static bool asks_about_the_program(arguments *args, char **rest)
{
    for (; *rest && strcmp(*rest, "--") != 0; rest++) {
        bool help = strcmp(*rest, "--help") == 0 || strcmp(*rest, "-h") == 0;
        if (help || strcmp(*rest, "--version") == 0) {
            args->command = help ? COMMAND_HELP : COMMAND_VERSION;
            return true;
        }
    }
    return false;
}

static status check_complete(const arguments *args)
{
    if (!args->config && args->command == COMMAND_IMPORT)
        return fail(ERR_INPUT, "name a solver or a DIGITS job's folder, as in `trainer import "
                               "solver.prototxt`; see trainer --help");
    if (!args->config && args->command != COMMAND_SELFTEST)
        return fail(ERR_INPUT,
                    "name a config file, as in `trainer configs/fashion.ini`; see trainer --help");
    if (args->command == COMMAND_PREDICT && args->image_count == 0)
        return fail(ERR_INPUT, "name the images after the config: trainer predict CONFIG IMAGE...");
    if (args->command == COMMAND_EXPORT && !args->output)
        return fail(ERR_INPUT,
                    "name the file to write after the config: trainer export CONFIG model.onnx");
    return OK;
}

status arguments_parse(arguments *out, int argc, char **argv)
{
    *out = (arguments){.overrides = calloc((size_t)argc + 1, sizeof(char *)),
                       .images = calloc((size_t)argc + 1, sizeof(char *))};
    if (!out->overrides || !out->images)
        return fail_memory();
    char **rest = argv + (argc > 0);
    if (asks_about_the_program(out, rest))
        return OK;
    for (size_t i = 0; *rest && i < COUNT_OF(command_names); i++)
        if (strcmp(*rest, command_names[i]) == 0) {
            out->command = (command)i;
            rest++;
            break;
        }
    for (bool dashes = true; *rest; rest++) {
        if (dashes && strcmp(*rest, "--") == 0)
            dashes = false;
        else
            TRY(dashes && **rest == '-' ? take_option(out, &rest) : take_word(out, *rest));
    }
    return check_complete(out);
}

void arguments_release(arguments *args)
{
    free(args->overrides);
    free(args->images);
}

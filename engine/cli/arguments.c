#include "engine/cli/arguments.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

static const char *const command_names[] = {"train", "eval",  "predict", "selftest",
                                            "check", "bench", "plan"};

void arguments_print_help(FILE *out)
{
    fputs(
        "Data-parallel training from an INI file.\n"
        "\n"
        "Usage:\n"
        "  [mpirun -np R] trainer CONFIG [section.key=value ...] [--fresh]\n"
        "  [mpirun -np R] trainer eval CONFIG [section.key=value ...] [--weights FILE] [--json]\n"
        "  trainer predict CONFIG [section.key=value ...] [--weights FILE] [--draw TO] IMAGE...\n"
        "  trainer plan CONFIG [section.key=value ...] [--ranks R] [--gpu NAME] [--fresh] "
        "[--json]\n"
        "  [mpirun -np R] trainer check CONFIG [section.key=value ...] [--fresh] [--json]\n"
        "  [mpirun -np R] trainer bench CONFIG [section.key=value ...] [--only PART] [--seconds N] "
        "[--json]\n"
        "  [mpirun -np R] trainer selftest [run.device=auto|cuda|cpu] [--json] [--quick | --large] "
        "[--only TEXT]\n"
        "\n"
        "plan gives a rank's memory and the largest batch that fits, and allocates none of it.\n"
        "check reads every sample and label, and lists the classes and all problems at once.\n"
        "bench times the loader alone, the model alone and both, and names the bottleneck.\n"
        "selftest compares the device's kernels, steps and all-reduce with the reference.\n"
        "\n"
        "Options:\n"
        "  --fresh         set aside the run in the output folder, and start again\n"
        "  --weights FILE  use these instead of the run's own weights or model.weights\n"
        "  --json          print the results as JSON\n"
        "  --ranks R       plan for this many ranks\n"
        "  --gpu NAME      plan for a card that need not be here, such as t4, a100 or h100\n"
        "  --draw TO       draw the boxes into PNG files in the folder TO, or into TO.png\n"
        "  --quick         check every kernel, but in few and small cases\n"
        "  --large         add sizes at which cuDNN and NCCL choose as they do in training\n"
        "  --only TEXT     run only the checks with TEXT in their name\n"
        "  --only PART     time only one part: loader, model, both or sweep\n"
        "  --seconds N     how long to measure in all (30)\n"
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
    const char *option = **rest, *equals = strchr(option, '=');
    *out = equals ? equals + 1 : (*rest)[1];
    if (!*out || !**out)
        return fail(ERR_INPUT, "%s needs %s after it; see trainer --help", option, what);
    *rest += !equals;
    return OK;
}

static bool is_valued(const char *argument, const char *name)
{
    size_t length = strcspn(argument, "=");
    return length == strlen(name) && strncmp(argument, name, length) == 0;
}

static status take_option(arguments *args, char ***rest)
{
    const char *option = **rest;
    bool testing = args->command == COMMAND_SELFTEST;
    bool planning = args->command == COMMAND_PLAN;
    bool scoring = args->command == COMMAND_EVAL || args->command == COMMAND_PREDICT;
    if (strcmp(option, "--fresh") == 0 &&
        (args->command == COMMAND_TRAIN || args->command == COMMAND_CHECK || planning))
        args->fresh = true;
    else if (strcmp(option, "--json") == 0 && args->command != COMMAND_TRAIN)
        args->json = true;
    else if (strcmp(option, "--quick") == 0 && testing)
        args->quick = true;
    else if (strcmp(option, "--large") == 0 && testing)
        args->large = true;
    else if (is_valued(option, "--only") && testing)
        return take_value(&args->only, rest, "part of a check's name");
    else if (is_valued(option, "--only") && args->command == COMMAND_BENCH && args->only)
        return fail(ERR_INPUT, "--only is given twice; name one part, or leave it out to time all");
    else if (is_valued(option, "--only") && args->command == COMMAND_BENCH)
        return take_value(&args->only, rest, "loader, model, both or sweep");
    else if (is_valued(option, "--seconds") && args->command == COMMAND_BENCH)
        return take_value(&args->seconds, rest, "a number");
    else if (is_valued(option, "--ranks") && planning)
        return take_value(&args->ranks, rest, "a number");
    else if (is_valued(option, "--gpu") && planning)
        return take_value(&args->gpu, rest, "a card's name");
    else if (is_valued(option, "--weights") && scoring)
        return take_value(&args->weights, rest, "a path");
    else if (is_valued(option, "--draw") && args->command == COMMAND_PREDICT)
        return take_value(&args->draw, rest, "a path");
    else if (is_valued(option, "--weights") && !testing)
        return fail(ERR_INPUT,
                    "to train from saved weights, write model.weights=FILE, not --weights");
    else
        return fail(ERR_INPUT, "%s is not an option of %s; see trainer --help", option,
                    command_names[args->command]);
    return OK;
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

static status take_word(arguments *args, const char *word)
{
    if (args->command == COMMAND_SELFTEST)
        return take_device(args, word);
    bool predicting = args->command == COMMAND_PREDICT;
    if (!args->config)
        args->config = word;
    else if (strchr(word, '=') && !(predicting && path_exists(word)))
        args->overrides[args->override_count++] = word;
    else if (predicting)
        args->images[args->image_count++] = word;
    else if (args->command == COMMAND_TRAIN && !path_exists(args->config))
        return fail(ERR_INPUT,
                    "%s is neither a config file nor a command of this version (train, "
                    "eval, predict, plan, check, bench, selftest); see trainer --help",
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
    for (bool options = true; *rest; rest++) {
        if (options && strcmp(*rest, "--") == 0)
            options = false;
        else
            TRY(options && **rest == '-' ? take_option(out, &rest) : take_word(out, *rest));
    }
    if (!out->config && out->command != COMMAND_SELFTEST)
        return fail(ERR_INPUT,
                    "name a config file, as in `trainer configs/fashion.ini`; see trainer --help");
    if (out->command == COMMAND_PREDICT && out->image_count == 0)
        return fail(ERR_INPUT, "name the images after the config: trainer predict CONFIG IMAGE...");
    return OK;
}

void arguments_release(arguments *args)
{
    free(args->overrides);
    free(args->images);
}

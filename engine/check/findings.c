#include "engine/check/findings.h"

#include "engine/plan/fit.h"
#include "engine/report/banner.h"
#include "engine/report/json.h"

enum { CLASSES_PRINTED = 200, PROBLEMS_PRINTED = 20 };

static const struct {
    const char *key, *title;
} kinds[PROBLEM_KINDS] = {
    [PROBLEM_SETUP] = {"setup", "Settings and whole sets"},
    [PROBLEM_LABEL] = {"bad_label", "Bad labels"},
    [PROBLEM_MISSING] = {"missing_file", "Missing files"},
    [PROBLEM_IMAGE] = {"bad_image", "Unreadable images"},
    [PROBLEM_EMPTY_CLASS] = {"empty_class", "Empty classes"},
    [PROBLEM_BOTH_SETS] = {"in_both_sets", "Pictures in both sets"},
    [PROBLEM_TWO_LABELS] = {"two_labels", "Pictures with two labels"},
    [PROBLEM_IGNORED] = {"ignored_file", "Ignored files"},
};

static int class_count(const job *j)
{
    return j->train || j->val ? dataset_describe(j->train ? j->train : j->val)->classes : 0;
}

static void print_set(FILE *out, const char *label, const set_survey *s)
{
    banner_label(out, label);
    if (!s->set) {
        fputs("none\n", out);
        return;
    }
    const dataset_info *info = dataset_describe(s->set);
    fprintf(out, "%s sample%s", text_count(info->count).text, text_plural(info->count));
    if (info->has_files)
        fprintf(out, " (%s unreadable, %s rotated by EXIF)", text_count(s->unreadable).text,
                text_count(s->rotated).text);
    fprintf(out, " from %s\n", info->description);
}

static void print_count(FILE *out, const set_survey *s, int class_index)
{
    fprintf(out, "%12s", s->set ? text_count(s->class_counts[class_index]).text : "-");
}

static void print_classes(FILE *out, const findings *f)
{
    const job *j = f->job;
    int total = class_count(j), shown = (int)min_i64(total, CLASSES_PRINTED);
    if (total == 0)
        return;
    fprintf(out, "\n%7s%12s%12s%s\n", "Class", "Training", "Validation",
            job_is_detector(j) ? "  (boxes)" : "");
    for (int i = 0; i < shown; i++) {
        const char *name = survey_class_name(j, i);
        fprintf(out, "%7d", i);
        print_count(out, &f->survey->train, i);
        print_count(out, &f->survey->val, i);
        fprintf(out, "%s%s\n", name ? "  " : "", name ? name : "");
    }
    if (shown < total)
        fprintf(out, "  and %s more, which --json lists\n", text_count(total - shown).text);
}

static void print_group(FILE *out, const char *title, const problem_group *group)
{
    fprintf(out, "\n%s: %s (", title, text_count(group->count).text);
    if (group->stopping == 0)
        fputs("a run would go on)\n", out);
    else if (group->stopping == group->count)
        fputs("a run would stop)\n", out);
    else
        fprintf(out, "%s would stop a run)\n", text_count(group->stopping).text);
    int shown = (int)min_i64(group->messages.count, PROBLEMS_PRINTED);
    for (int i = 0; i < shown; i++)
        fprintf(out, "  %s\n", strings_at(&group->messages, i));
    if (shown < group->count)
        fprintf(out, "  and %s more\n", text_count(group->count - shown).text);
}

void findings_print(FILE *out, const findings *f)
{
    const job *j = f->job;
    print_set(out, "Train", &f->survey->train);
    print_set(out, "Val", &f->survey->val);
    if (j->plan) {
        banner_label(out, "Device");
        fprintf(out, "%s\n", job_device_text(j).text);
        fit_describe(out, j);
        banner_print_memory(out, j);
    }
    banner_label(out, "Output");
    fprintf(out, "%s%s\n", j->cfg->run.output, f->output_state);
    print_classes(out, f);
    int64_t count = 0;
    for (int kind = 0; kind < PROBLEM_KINDS; kind++) {
        const problem_group *group = &f->problems->groups[kind];
        count += group->count;
        if (group->count)
            print_group(out, kinds[kind].title, group);
    }
    if (problems_stopping(f->problems) == 0)
        fputs(count ? "\nNothing here would stop a run.\n" : "\nNo problems.\n", out);
}

static json_t *set_json(const set_survey *s)
{
    if (!s->set)
        return json_null();
    const dataset_info *info = dataset_describe(s->set);
    json_t *counts = json_array();
    for (int i = 0; i < info->classes; i++)
        counts = json_append(counts, json_integer(s->class_counts[i]));
    return json_pack("{so sI sI sI so}", "source", json_text(info->description), "samples",
                     (json_int_t)info->count, "unreadable", (json_int_t)s->unreadable, "rotated",
                     (json_int_t)s->rotated, "class_counts", counts);
}

static json_t *names_json(const job *j)
{
    if (class_count(j) == 0 || !survey_class_name(j, 0))
        return json_null();
    json_t *names = json_array();
    for (int i = 0; i < class_count(j); i++)
        names = json_append(names, json_text(survey_class_name(j, i)));
    return names;
}

static json_t *problems_json(const problem_list *problems)
{
    json_t *all = json_array();
    for (int kind = 0; kind < PROBLEM_KINDS; kind++) {
        const problem_group *group = &problems->groups[kind];
        if (group->count == 0)
            continue;
        json_t *messages = json_array();
        for (int i = 0; i < group->messages.count; i++)
            messages = json_append(messages, json_text(strings_at(&group->messages, i)));
        all = json_append(all, json_pack("{ss sI sI so}", "kind", kinds[kind].key, "count",
                                         (json_int_t)group->count, "stopping",
                                         (json_int_t)group->stopping, "messages", messages));
    }
    return all;
}

status findings_print_json(FILE *out, const findings *f)
{
    const job *j = f->job;
    json_t *bytes = j->plan ? json_integer((json_int_t)plan_measure(j->plan).total) : json_null();
    return json_write_line(out, "standard output",
                           json_pack("{sb so so so so so}", "ok",
                                     problems_stopping(f->problems) == 0, "class_names",
                                     names_json(j), "train", set_json(&f->survey->train), "val",
                                     set_json(&f->survey->val), "device_bytes", bytes, "problems",
                                     problems_json(f->problems)));
}

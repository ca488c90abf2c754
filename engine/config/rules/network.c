/* Reads a Caffe network, and lets its data layers stand in for the keys that are not set. */
#include "engine/caffe/network/network.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/config/keys/lookup.h"
#include "engine/config/resolve.h"

#include <inttypes.h>
#include <string.h>

static const char *const goal_names[] = {
    [GOAL_CLASSIFY] = "classify", [GOAL_DETECT] = "detect", [GOAL_REGRESS] = "regress"};

static bool is_among(const char *key, const char *names)
{
    const char *found = strstr(names, key);
    for (; found; found = strstr(found + 1, key))
        if (found[strlen(key)] == ' ')
            return true;
    return false;
}

/* What the user's own keys say, before any of the network's is set. */
typedef struct {
    bool resolved; /* the file is a run's config.ini, where an absent key means none */
    bool augments, own_format, own_train, own_val, own_mean, own_crop, own_classes, own_shift;
    bool resizes; /* pictures of the user's own go to data.shape, as they do for any model */
} wishes;

static const char *find_value(const caffe_network *net, const char *key)
{
    int count;
    const caffe_setting *settings = caffe_network_settings(&count, net);
    for (int i = 0; i < count; i++)
        if (strcmp(settings[i].key, key) == 0)
            return settings[i].value;
    return NULL;
}

static wishes find_wishes(const config *cfg)
{
    const section *augment = &cfg->store->plain[SECTION_AUGMENT];
    const char *format = find_value(cfg->model.network, "data.format");
    bool section_given = augment->where != NULL, format_given = config_is_set(cfg, "data.format");
    for (int i = 0; i < augment->spec->key_count; i++)
        section_given |= augment->settings[i].text != NULL;
    data_format networks = format && strcmp(format, "list") == 0 ? FORMAT_LIST : FORMAT_LMDB;
    bool own_format = format_given && cfg->data.format != networks;
    bool own_mean = config_is_set(cfg, "data.mean") || cfg->data.mean_image;
    bool mean_image = own_mean ? cfg->data.mean_image != NULL
                               : find_value(cfg->model.network, "data.mean_image") != NULL;
    bool cuts = config_is_set(cfg, "data.crop") || config_is_set(cfg, "data.crop_from");
    return (wishes){
        .resolved = cfg->store->network_digest != NULL,
        .augments = config_is_set(cfg, "augment.enabled") ? cfg->augment_enabled : section_given,
        .own_format = own_format,
        .own_train = cfg->data.train != NULL,
        .own_val = cfg->data.val || cfg->data.val_fraction > 0,
        .own_mean = own_mean,
        .own_crop = config_is_set(cfg, "data.crop") && find_value(cfg->model.network, "data.crop"),
        .own_classes = own_format && config_is_set(cfg, "detect.classes"),
        .own_shift = config_is_set(cfg, "augment.shift"),
        .resizes = own_format && cfg->data.format != FORMAT_LMDB &&
                   config_is_set(cfg, "data.shape") && !cuts && !mean_image &&
                   find_value(cfg->model.network, "data.crop")};
}

/* A key of the user's also displaces those of the network's that go with it. */
static bool is_displaced(const caffe_setting *s, const wishes *w, const caffe_network *net)
{
    const char *key = s->key, *val = find_value(net, "data.val");
    if (w->resizes && is_among(key, "data.crop data.crop_from augment.crop_probability "))
        return true;
    if (strncmp(key, "augment.", 8) == 0)
        return !w->augments || (w->own_shift && strcmp(key, "augment.shift_y") == 0);
    bool drops_val = w->own_val || (w->own_train && val && !path_exists(val));
    return w->resolved ||
           (w->own_format && is_among(key, "data.train data.train_labels data.val data.val_labels "
                                           "data.root data.val_root data.shuffle ")) ||
           (w->own_train && is_among(key, "data.train_labels ")) ||
           (drops_val && is_among(key, "data.val data.val_labels ")) ||
           (w->own_mean && is_among(key, "data.mean data.mean_image ")) ||
           (w->own_crop && is_among(key, "data.shape ")) ||
           (w->own_classes && is_among(key, "detect.label_ids "));
}

static status apply_setting(config *cfg, const caffe_setting *given)
{
    const char *dot = strchr(given->key, '.');
    const char *section_name =
        store_format(cfg->store, "%.*s", (int)(dot - given->key), given->key);
    section_id id;
    int index;
    TRY(section_name ? lookup_section(&id, section_name, given->where) : fail_memory());
    section *s = &cfg->store->plain[id];
    TRY(lookup_key(&index, s->spec, dot + 1, given->where));
    /* A path that is left blank means none. */
    setting *own = &s->settings[index];
    bool orphan = !cfg->data.val && (strcmp(given->key, "data.val_labels") == 0 ||
                                     strcmp(given->key, "data.val_root") == 0);
    if (own->text || orphan || (own->where && s->spec->keys[index].kind == KIND_PATH))
        return OK;
    *own = (setting){.text = given->value, .where = given->where};
    return resolve_key(cfg, cfg, s, index);
}

static status apply_settings(config *cfg)
{
    int count;
    const caffe_setting *settings = caffe_network_settings(&count, cfg->model.network);
    wishes w = find_wishes(cfg);
    for (int i = 0; i < count; i++)
        if (!is_displaced(&settings[i], &w, cfg->model.network))
            TRY(apply_setting(cfg, &settings[i]));
    return OK;
}

static status record_digest(config *cfg)
{
    const char *recorded = cfg->store->network_digest;
    const char *digest = store_format(cfg->store, "%s-%016" PRIx64, goal_names[cfg->model.goal],
                                      caffe_network_digest(cfg->model.network));
    if (!digest)
        return fail_memory();
    if (recorded && strcmp(recorded, digest) != 0)
        return fail(ERR_INPUT,
                    "%s: the layers in use in %s are not those that this config was written for; "
                    "restore the file, or remove model.network_digest to accept them",
                    config_where(cfg, "model.network_digest"), cfg->model.network_path);
    cfg->store->network_digest = digest;
    return OK;
}

static status check_file(const config *cfg, const char *key, const char *path)
{
    if (!path || path_exists(path))
        return OK;
    return fail(ERR_INPUT, "%s: %s does not exist; set %s to where the network is now",
                config_where(cfg, key), path, key);
}

static void recall_goal(config *cfg)
{
    const char *digest = cfg->store->network_digest;
    for (size_t goal = 0; digest && goal < COUNT_OF(goal_names); goal++)
        if (text_starts_with(digest, goal_names[goal]))
            cfg->model.goal = (model_goal)goal;
}

status resolve_network(config *cfg)
{
    if (cfg->model.name != MODEL_CAFFE)
        return OK;
    if (cfg->store->is_record) {
        recall_goal(cfg);
        return OK;
    }
    caffe_source source = {.path = cfg->model.network_path,
                           .val_path = cfg->model.val_network_path,
                           .train_stages = cfg->model.train_stages,
                           .val_stages = cfg->model.val_stages,
                           .level = cfg->model.level,
                           .dialect = cfg->model.dialect,
                           .own_data = cfg->data.train || (config_is_set(cfg, "data.format") &&
                                                           cfg->data.format != FORMAT_LMDB)};
    TRY(check_file(cfg, "model.name", source.path));
    TRY(check_file(cfg, "model.val_network", source.val_path));
    TRY(caffe_network_read(&cfg->model.network, &source));
    cfg->model.goal = caffe_network_goal(cfg->model.network);
    TRY(apply_settings(cfg));
    return record_digest(cfg);
}

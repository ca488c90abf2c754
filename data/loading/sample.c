#include "data/loading/sample.h"

#include "base/clock.h"
#include "base/rng.h"
#include "data/formats/reading.h"
#include "data/images/framing.h"
#include "data/loading/sampler.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Were half of all files bad, this many stand-ins would all be bad once in 2^64. */
enum { MAX_STAND_INS = 64, MAX_NAMED_FILES = 20, WARM_HITS = 4 };

/* One position of an epoch, while it is prepared. */
typedef struct {
    const dataset *set;
    const loader_options *options;
    sample_scratch *scratch;
    fit_rule rule;
    const augment_plan *plan; /* NULL without augmentation */
    int64_t index;
    uint8_t *pixels;
    image_placement *placement;
    sample_cut cut;
    bool rotated, bad; /* whether the picture used has an orientation; its own file was skipped */
} sample;

static fit_rule rule_of(const dataset *set, const loader_options *options)
{
    const dataset_info *info = dataset_describe(set);
    const augment_options *augment = options->augment;
    bool crops = augment && augment->resized_crop && !info->detection;
    return (fit_rule){info->shape,       info->detection,
                      options->resize,   crops ? augment->crop_area_min : 0,
                      options->crop > 0, options->crop_from};
}

image_request loader_request(const dataset *set, const loader_options *options)
{
    fit_rule rule = rule_of(set, options);
    return framing_request(&rule);
}

static framing frame_of(const sample *s, const decoded_image *source)
{
    if (s->plan && s->rule.crop_area_min > 0)
        return framing_crop(source, s->rule.shape,
                            augment_crop(s->plan, s->options->augment, source->picture.shape));
    framing frame = framing_whole(source, &s->rule);
    if (s->plan && s->rule.cuts)
        augment_cut(&frame.x, &frame.y, s->plan, s->options->augment);
    return frame;
}

/* A resized crop has no place in a mean image, and takes its centre. */
static sample_cut cut_of(const sample *s, const framing *frame)
{
    const fit_rule *rule = &s->rule;
    sample_cut cut = {.flip = s->plan && s->plan->flip,
                      .flip_vertical = s->plan && s->plan->flip_vertical};
    if (rule->cuts) {
        bool resized = rule->crop_area_min > 0;
        cut.left = resized ? (rule->cut_from.width - rule->shape.width) / 2 : frame->x.skipped;
        cut.top = resized ? (rule->cut_from.height - rule->shape.height) / 2 : frame->y.skipped;
    }
    return cut;
}

static status check_size(const sample *s, const decoded_image *source)
{
    if (s->rule.crop_area_min > 0 || framing_check(source, &s->rule) == OK)
        return OK;
    char path[PATH_MAX];
    if (dataset_describe(s->set)->has_files)
        dataset_path(path, s->set, s->index);
    else
        snprintf(path, sizeof path, "%s", dataset_describe(s->set)->description);
    return fail(ERR_INPUT, "%s: %s", path, status_message());
}

/* A flip alone is done while fitting, straight into `out`: colour changes commute with it. */
static status write_pixels(sample *s, const decoded_image *source)
{
    uint8_t *out = s->pixels;
    TRY(check_size(s, source));
    framing frame = frame_of(s, source);
    s->cut = cut_of(s, &frame);
    *s->placement = frame.placement;
    s->rotated = source->orientation != 1;
    if (s->rotated)
        file_log_add(s->options->log, FILE_ROTATED, s->index);
    sample_scratch *scratch = s->scratch;
    const augment_plan *plan = s->plan;
    if (!plan)
        return framing_apply(out, &scratch->filter, &source->picture, &frame, false);
    bool warps = !augment_only_mirrors(plan);
    if (warps)
        TRY(buffer_reserve(&scratch->fitted, image_bytes(frame.shape)));
    uint8_t *fitted = warps ? scratch->fitted.data : out;
    TRY(framing_apply(fitted, &scratch->filter, &source->picture, &frame, plan->flip && !warps));
    augment_colour(fitted, plan);
    augment_jitter(fitted, plan);
    if (warps)
        TRY(augment_warp(out, &scratch->warp, fitted, plan, s->options->fill));
    augment_finish(out, plan);
    return OK;
}

static image_part needed_part(const decoded_image *header, void *context)
{
    framing frame = frame_of(context, header);
    return resize_reach(&frame.x, &frame.y);
}

static status decode_file(decoded_image *out, sample *s, const cache_visit *visit)
{
    sample_scratch *scratch = s->scratch;
    image_request request = framing_request(&s->rule);
    bool whole = cache_wants(visit);
    double started = clock_seconds();
    status st = dataset_fetch(&scratch->decoding, s->set, s->index);
    double read = clock_seconds();
    scratch->totals.read_seconds += read - started;
    TRY(st);
    st = dataset_unpack(out, &scratch->decoding, s->set, s->index, &request,
                        whole ? NULL : &(part_chooser){needed_part, s});
    scratch->totals.decode_seconds += clock_seconds() - read;
    if (st == OK && whole)
        cache_keep(visit, out);
    return st;
}

static status load(sample *s)
{
    decoded_image source;
    if (!dataset_describe(s->set)->has_files) {
        image view;
        TRY(dataset_read(&view, &s->scratch->decoding.pixels, s->set, s->index));
        source = framing_source(view);
        return write_pixels(s, &source);
    }
    cache_visit visit;
    if (cache_find(&source, &visit, s->options->cache, s->index)) {
        status st = write_pixels(s, &source);
        if (cache_release(&visit)) {
            s->scratch->totals.cache_hits++;
            /* Once the cache is warm, its entries take the place of the decoder's memory. */
            if (++s->scratch->hits_in_a_row == WARM_HITS)
                image_scratch_release(&s->scratch->decoding);
            return st;
        }
    }
    s->scratch->hits_in_a_row = 0;
    TRY(decode_file(&source, s, &visit));
    return write_pixels(s, &source);
}

static status too_many_bad(void)
{
    return fail(ERR_INPUT,
                "most of the images cannot be read, which is too many to skip; `trainer check` "
                "lists them. The last was %s",
                status_message());
}

/* Records the failure that status_message() holds. */
static void note_bad_file(const sample *s)
{
    int64_t bad = file_log_add(s->options->log, FILE_BAD, s->index);
    if (bad >= 1 && bad <= MAX_NAMED_FILES)
        fprintf(stderr, "trainer: skipping %s\n", status_message());
    else if (bad == MAX_NAMED_FILES + 1)
        fprintf(stderr, "trainer: skipping more images, unnamed; `trainer check` lists them\n");
}

/* In training, moves s->index on to a readable sample. The order in which those are tried depends
 * on the bad sample's index alone. The share of bad files is for the caller to judge, over all
 * ranks: what one rank has met depends on the split. */
static status load_or_skip(sample *s)
{
    int64_t count = dataset_describe(s->set)->count, wanted = s->index;
    for (int64_t tried = 0;; tried++) {
        status st = load(s);
        if (st != ERR_INPUT)
            return st;
        if (s->options->bad_samples != BAD_SAMPLES_SKIP)
            return image_advise_skipping();
        s->bad = true;
        note_bad_file(s);
        if (!s->options->training)
            return OK;
        if (tried == min_i64(count, MAX_STAND_INS))
            return too_many_bad();
        s->index = sampler_permute(rng_derive(rng_key(0, RNG_SHUFFLE), wanted), count, tried);
    }
}

static status write_maps(float *maps, const sample *s)
{
    const image_placement *placement = s->placement;
    const loader_options *options = s->options;
    int count, kept = 0;
    const labelled_object *objects = dataset_objects(s->set, s->index, &count);
    buffer *scratch = &s->scratch->boxes;
    TRY(buffer_reserve(scratch, count * sizeof(target_box)));
    target_box *boxes = scratch->data;
    for (int i = 0; i < count; i++) {
        box b = objects[i].bounds;
        bool small = fminf(b.right - b.left, b.bottom - b.top) < options->targets.val_min_box;
        if (objects[i].class_index < 0 || (small && !options->training))
            continue;
        b = (box){b.left * placement->scale_x, b.top * placement->scale_y,
                  b.right * placement->scale_x, b.bottom * placement->scale_y};
        boxes[kept++] = (target_box){s->plan ? augment_box(s->plan, b) : b, objects[i].depth,
                                     objects[i].class_index};
    }
    targets_encode(maps, boxes, kept, s->rule.shape, &options->targets, options->training);
    return OK;
}

status sample_prepare(const loader_slot *slot, int place, sample_scratch *scratch,
                      const dataset *set, const loader_options *options)
{
    const dataset_info *info = dataset_describe(set);
    int64_t at = slot->request.first + place;
    int64_t epoch = slot->request.epoch + at / info->count, position = at % info->count;
    int64_t index =
        options->shuffle ? sampler_index(options->seed, epoch, info->count, position) : position;
    sample s = {.set = set,
                .options = options,
                .scratch = scratch,
                .rule = rule_of(set, options),
                .index = index,
                .pixels = slot->block + options->pixels_offset + place * image_bytes(info->shape),
                .placement = &slot->placements[place]};
    augment_plan drawn;
    if (options->augment) {
        drawn = augment_draw(options->augment, info->shape, options->seed, epoch, position);
        s.plan = &drawn;
    }
    TRY(load_or_skip(&s));
    slot->is_bad[place] = s.bad;
    slot->is_rotated[place] = s.rotated && !s.bad;
    slot->unreadable[place] = s.bad && !options->training;
    if (slot->unreadable[place]) {
        memset(s.pixels, 0, image_bytes(info->shape));
        *s.placement = (image_placement){info->shape.width, info->shape.height, 1, 1};
    }
    if (options->cuts_offset)
        ((sample_cut *)(slot->block + options->cuts_offset))[place] = s.cut;

    void *targets = slot->block + options->targets_offset;
    if (!info->detection) {
        ((int32_t *)targets)[place] = dataset_label(set, s.index);
        return OK;
    }
    size_t floats = targets_floats(info->shape, &options->targets);
    float *maps = (float *)targets + place * floats;
    if (!slot->unreadable[place])
        return write_maps(maps, &s);
    memset(maps, 0, floats * sizeof *maps);
    return OK;
}

void sample_scratch_release(sample_scratch *scratch)
{
    image_scratch_release(&scratch->decoding);
    buffer_release(&scratch->filter);
    buffer_release(&scratch->fitted);
    buffer_release(&scratch->boxes);
    warp_scratch_release(&scratch->warp);
}

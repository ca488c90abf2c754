#include "engine/caffe/weights/read/match.h"

#include "base/text.h"
#include "engine/caffe/weights/colours.h"
#include "engine/caffe/weights/forms.h"
#include "engine/caffe/weights/read/file.h"
#include "engine/models/weights_form.h"

#include <ctype.h>
#include <stdlib.h>

/* A tensor's values are `factor` times the blob's, or just `factor` where there is no blob. */
typedef struct {
    bool found;
    stored_tensor shape;
    const caffe_blob *blob;
    double factor;
    int64_t colour_run;
} source;

struct caffe_weights {
    caffemodel *file;
    const graph *graph;
    bool *colours;
    source *sources; /* for each tensor */
    bool *used;      /* for each layer */
};

/* Old files pad a shape to four axes with ones in front, and some hold a vector as 1xCx1x1. */
static stored_tensor without_padding(stored_tensor shape, int rank)
{
    stored_tensor out = {0};
    int spare = shape.rank - rank;
    for (int i = 0; i < shape.rank; i++) {
        if (spare > 0 && shape.dims[i] == 1 && (rank == 1 || out.rank == 0))
            spare--;
        else
            out.dims[out.rank++] = shape.dims[i];
    }
    return spare == 0 ? out : shape;
}

/* A Scale over no axis, or over several, has its values in one row here. */
static stored_tensor in_one_row(stored_tensor shape)
{
    stored_tensor out = {.rank = 1, .dims = {1}};
    for (int i = 0; i < shape.rank; i++)
        if (__builtin_mul_overflow(out.dims[0], shape.dims[i], &out.dims[0]))
            return shape;
    return out;
}

static status fail_count(const caffe_weights *w, const caffe_layer *layer, const graph_node *node,
                         layer_form form)
{
    char found[256] = "", wanted[256] = "";
    for (int i = 0; i < layer->blob_count && i <= FORM_MAX_BLOBS; i++)
        text_append(found, sizeof found, "%s%s", i ? ", " : "",
                    i < FORM_MAX_BLOBS ? stored_shape_text(&layer->blobs[i].shape).text : "...");
    for (int i = 0; i < form.count; i++) {
        tensor_id id = form.places[i] == PLACE_UNUSED ? 0 : node->weights[form.places[i]];
        stored_tensor shape =
            id ? stored_form(&w->graph->tensors[id], NULL) : (stored_tensor){NULL, 1, {1}};
        text_append(wanted, sizeof wanted, "%s%s", i ? ", " : "", stored_shape_text(&shape).text);
    }
    bool nvcaffe = form.sums && node->blobs == BLOBS_BVLC && layer->blob_count == FORM_MAX_BLOBS;
    const char *cure = nvcaffe ? "if these weights are NVCaffe's, set model.dialect = nvcaffe"
                               : "use the network that these weights were trained with, or rename "
                                 "the layer to start it afresh";
    return fail(ERR_INPUT,
                "%s: layer %.200s has %d blob%s (%s), but the model's %s has %d (%s); %s",
                w->file->file.path, layer->name, layer->blob_count, text_plural(layer->blob_count),
                layer->blob_count ? found : "no weights", form.type, form.count, wanted, cure);
}

/* As in Caffe, sums with no weight stand for zeros. */
static status read_factor(double *out, const caffe_weights *w, const caffe_layer *layer)
{
    float weight = 0;
    if (caffe_blob_count(&layer->blobs[2]) != 1)
        return fail(ERR_INPUT,
                    "%s: layer %.200s has a third blob of %s, but a BatchNorm's is one number; use "
                    "the network that these weights were trained with",
                    w->file->file.path, layer->name,
                    stored_shape_text(&layer->blobs[2].shape).text);
    TRY(caffemodel_read(&weight, w->file, &layer->blobs[2], 0, 1));
    *out = !isfinite(weight) ? NAN : weight == 0 ? 0 : 1.0 / weight;
    return OK;
}

static status take_layer(caffe_weights *w, const caffe_layer *layer, const graph_node *node,
                         layer_form form)
{
    if (!layer)
        return OK;
    if (layer->blob_count != form.count)
        return fail_count(w, layer, node, form);
    for (int i = 0; i < form.count; i++)
        TRY(caffemodel_check_blob(w->file, layer, i));
    double factor = 1;
    if (form.sums)
        TRY(read_factor(&factor, w, layer));
    w->used[layer - w->file->layers] = true;
    for (int i = 0; i < form.count; i++) {
        int place = form.places[i];
        tensor_id id = place == PLACE_UNUSED ? 0 : node->weights[place];
        if (!id)
            continue;
        int rank = stored_form(&w->graph->tensors[id], NULL).rank;
        stored_tensor shape = layer->blobs[i].shape;
        w->sources[id] = (source){.found = true,
                                  .shape = node->op == &op_scale ? in_one_row(shape)
                                                                 : without_padding(shape, rank),
                                  .blob = &layer->blobs[i],
                                  .factor = place == NORM_HISTORY ? 1 : factor,
                                  .colour_run = colours_run(w->colours, w->graph, node, place)};
    }
    return OK;
}

/* The Scale that is first to read a BatchNorm's top, or NULL. Where a file does not name tops, it
 * is the next layer. */
static const caffe_layer *scale_after(const caffemodel *file, const caffe_layer *norm)
{
    for (const caffe_layer *next = norm + 1; next < file->layers + file->layer_count; next++)
        if (!*norm->top || strcmp(next->bottom, norm->top) == 0)
            return strcmp(next->type, "Scale") == 0 && next->blob_count ? next : NULL;
    return NULL;
}

static void take_constant(caffe_weights *w, tensor_id id, double value)
{
    w->sources[id] = (source){
        .found = true, .shape = stored_form(&w->graph->tensors[id], NULL), .factor = value};
}

/* Our own BatchNorm always has a scale and a bias. What Caffe's does without, changes nothing. */
static status take_own_scale(caffe_weights *w, const caffe_layer *norm, const graph_node *node)
{
    take_constant(w, node->weights[NORM_GAMMA], 1);
    take_constant(w, node->weights[NORM_BETA], 0);
    const caffe_layer *scale = scale_after(w->file, norm);
    layer_form form = form_of_norm_scale(w->graph, node);
    if (scale && scale->blob_count == 1)
        form.count = 1;
    return take_layer(w, scale, node, form);
}

/* NVCaffe's two orders differ in where the single number is. */
static norm_blobs order_of_five(const caffe_layer *layer, const graph_node *node)
{
    bool third = caffe_blob_count(&layer->blobs[2]) == 1;
    bool fifth = caffe_blob_count(&layer->blobs[4]) == 1;
    return fifth && (!third || node->blobs == BLOBS_NV15) ? BLOBS_NV15 : BLOBS_NV17;
}

static status take_norm(caffe_weights *w, const graph_node *node)
{
    const caffe_layer *layer = caffemodel_find(w->file, node->name);
    bool own = node->blobs == BLOBS_NONE, five = norm_has_five_blobs(w->graph, node);
    if (layer && layer->blob_count == 5 && (own || five))
        return take_layer(w, layer, node, form_of_norm(order_of_five(layer, node)));
    TRY(take_layer(w, layer, node, form_of_norm(five ? node->blobs : BLOBS_BVLC)));
    if (node->scale_layer)
        return take_layer(w, caffemodel_find(w->file, node->scale_layer), node,
                          form_of_norm_scale(w->graph, node));
    return own && layer ? take_own_scale(w, layer, node) : OK;
}

/* Our deploy file gives such a layer RGB, and anyone else's gives it BGR. */
static status check_colours(const caffe_weights *w)
{
    const graph_node *node = colours_first_dependent(w->colours, w->graph);
    if (!node || caffemodel_find(w->file, INPUT_SCALE_LAYER))
        return OK;
    return fail(ERR_INPUT,
                "%s: expects BGR, but layer %s depends on the order of the colours, and gets RGB; "
                "give the network's prototxt as model.name",
                w->file->file.path, node->name);
}

static status match(caffe_weights *w, const char *path)
{
    const graph *g = w->graph;
    TRY(caffemodel_open(&w->file, path));
    TRY(colours_trace(&w->colours, g));
    TRY(check_colours(w));
    w->sources = calloc((size_t)g->tensor_count, sizeof *w->sources);
    w->used = calloc((size_t)w->file->layer_count, sizeof *w->used);
    if (!w->sources || !w->used)
        return fail_memory();
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        layer_form form = form_of_product(node);
        if (form.count)
            TRY(take_layer(w, caffemodel_find(w->file, node->name), node, form));
        else if (node->op == &op_batch_norm)
            TRY(take_norm(w, node));
    }
    return OK;
}

status caffe_weights_open(caffe_weights **out, const char *path, const graph *g)
{
    caffe_weights *w = *out = calloc(1, sizeof *w);
    if (!w)
        return fail_memory();
    w->graph = g;
    status st = match(w, path);
    if (st != OK) {
        caffe_weights_close(w);
        *out = NULL;
    }
    return st;
}

void caffe_weights_close(caffe_weights *w)
{
    if (!w)
        return;
    caffemodel_close(w->file);
    free(w->colours);
    free(w->sources);
    free(w->used);
    free(w);
}

const stored_tensor *caffe_weights_find(const caffe_weights *w, tensor_id id)
{
    return w->sources[id].found ? &w->sources[id].shape : NULL;
}

status caffe_weights_read(float *out, const caffe_weights *w, tensor_id id, int64_t first,
                          int64_t count)
{
    const source *s = &w->sources[id];
    int64_t run = s->colour_run;
    for (int64_t done = 0, part; s->blob && done < count; done += part) {
        int64_t at = first + done;
        part = run ? min_i64(run - at % run, count - done) : count;
        TRY(caffemodel_read(out + done, w->file, s->blob, colours_reverse(at, run), part));
    }
    if (!s->blob || s->factor != 1)
        for (int64_t i = 0; i < count; i++)
            out[i] = (float)(s->blob ? out[i] * s->factor : s->factor);
    return OK;
}

int caffe_weights_unused(short_text *first, const caffe_weights *w)
{
    int count = 0;
    for (int i = w->file->layer_count - 1; i >= 0; i--) {
        const caffe_layer *layer = &w->file->layers[i];
        if (w->used[i] || !layer->blob_count || text_starts_with(layer->name, DEPLOY_PREFIX))
            continue;
        count += layer->blob_count;
        snprintf(first->text, sizeof first->text, "%s", layer->name);
    }
    for (char *c = first->text; count && *c; c++)
        *c = iscntrl((unsigned char)*c) ? '?' : *c;
    return count;
}

status caffe_weights_classes(int *classes, const char *path)
{
    caffemodel *file;
    TRY(caffemodel_open(&file, path));
    const caffe_layer *last = &file->layers[file->layer_count - 1];
    while (!last->blob_count)
        last--;
    stored_tensor shape = without_padding(last->blobs[0].shape, 2);
    bool is_head = strcmp(last->type, "InnerProduct") == 0 && shape.rank == 2 &&
                   caffemodel_check_blob(file, last, 0) == OK;
    *classes = is_head ? (int)shape.dims[0] : 0;
    caffemodel_close(file);
    return OK;
}

#include "engine/caffe/weights/write/inventory.h"

#include "base/array.h"
#include "engine/caffe/weights/colours.h"

#include <string.h>

status names_add_unique(name_id *out, name_table *table, const char *start, const char *end)
{
    char *name = text_format("%s%s", start, end);
    for (int number = 2; name && names_find(table, name, strlen(name)) >= 0; number++) {
        free(name);
        name = text_format("%s%s_%d", start, end, number);
    }
    status st = name ? names_add(out, table, name, strlen(name)) : fail_memory();
    free(name);
    return st;
}

/* *out stays 0 if an earlier node has the name, as those of one layer with two bottoms do. */
static status claim(name_id *out, inventory *inv, const char *name)
{
    bool taken = names_find(&inv->names, name, strlen(name)) >= 0;
    return taken ? OK : names_add(out, &inv->names, name, strlen(name));
}

static status add(inventory *inv, name_id name, const graph_node *node, layer_form form)
{
    if (!name)
        return OK;
    stored_layer *grown = array_grow(inv->layers, inv->count, sizeof *grown);
    if (!grown)
        return fail_memory();
    inv->layers = grown;
    inv->layers[inv->count++] = (stored_layer){name, node, form};
    return OK;
}

static status add_input(node_layers *names, inventory *inv, const graph_node *node)
{
    if (node->weights[0])
        TRY(names_add_unique(&names->other, &inv->names, MEAN_IMAGE_LAYER, ""));
    TRY(add(inv, names->other, node, (layer_form){.type = "Bias", .count = 1}));
    TRY(names_add_unique(&names->main, &inv->names, INPUT_SCALE_LAYER, ""));
    return add(inv, names->main, node, (layer_form){.type = "Scale", .count = 2});
}

static status add_norm(node_layers *names, inventory *inv, const graph_node *node, bool deployed)
{
    const graph *g = inv->model->graph;
    if (norm_has_five_blobs(g, node)) {
        TRY(add(inv, names->main, node, form_of_norm(node->blobs)));
        names->main = 0;
    }
    if (!names->main && deployed)
        TRY(names_add_unique(&names->main, &inv->names, DEPLOY_PREFIX, node->name));
    if (names->main && !names->other && !g->tensors[node->weights[NORM_GAMMA]].constant) {
        char *norm = strdup(strings_at(&inv->names.list, names->main));
        status st =
            norm ? names_add_unique(&names->other, &inv->names, norm, "/scale") : fail_memory();
        free(norm);
        TRY(st);
    }
    TRY(add(inv, names->main, node, form_of_norm(BLOBS_BVLC)));
    return add(inv, names->other, node, form_of_norm_scale(g, node));
}

static status add_node(inventory *inv, int index)
{
    const graph_node *node = &inv->model->graph->nodes[index];
    node_layers *names = &inv->of_node[index];
    bool deployed = inv->model->needed[index];
    if (node->op == &op_normalize)
        return add_input(names, inv, node);
    if (node->op == &op_batch_norm)
        return add_norm(names, inv, node, deployed);
    layer_form form = form_of_product(node);
    /* Caffe would fill the missing blobs itself, and say nothing. */
    if (!form.count && node->weights[0])
        return fail(ERR_INPUT,
                    "%s: layer %s cannot be written for Caffe, since its weights have no form in "
                    "engine/caffe/weights/forms.h; add one, or export a .safetensors file",
                    node->where ? node->where : inv->model->cfg->path, node->name);
    if (form.count && !names->main && deployed)
        TRY(names_add_unique(&names->main, &inv->names, DEPLOY_PREFIX, node->name));
    return add(inv, names->main, node, form);
}

status inventory_init(inventory *out, const exported_model *model)
{
    const graph *g = model->graph;
    *out = (inventory){.model = model};
    name_id none;
    TRY(names_add(&none, &out->names, "", 0));
    TRY(colours_trace(&out->colours, g));
    if (!(out->of_node = calloc((size_t)g->node_count, sizeof *out->of_node)))
        return fail_memory();
    /* The user's names come first, so that none that we make up takes one. */
    for (int i = 0; i < g->node_count; i++) {
        const graph_node *node = &g->nodes[i];
        if (node->op == &op_batch_norm || form_of_product(node).count)
            TRY(claim(&out->of_node[i].main, out, node->name));
        if (node->scale_layer)
            TRY(claim(&out->of_node[i].other, out, node->scale_layer));
    }
    for (int i = 0; i < g->node_count; i++)
        TRY(add_node(out, i));
    return OK;
}

void inventory_release(inventory *inv)
{
    names_release(&inv->names);
    free(inv->colours);
    free(inv->layers);
    free(inv->of_node);
}

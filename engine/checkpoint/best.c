#include "engine/checkpoint/best.h"

/* A class that has no moderate box in the set has no AP. */
static double mean_moderate_ap(json_t *ap)
{
    double sum = 0;
    int count = 0;
    for (void *at = json_object_iter(ap); at; at = json_object_iter_next(ap, at)) {
        const json_t *moderate = json_object_get(json_object_iter_value(at), "moderate");
        sum += json_number_value(moderate);
        count += json_is_number(moderate);
    }
    return count ? sum / count : 0;
}

validation_mark mark_of_validation(int64_t step, const json_t *val)
{
    const json_t *loss = json_object_get(val, "loss");
    json_t *ap = json_object_get(val, "ap");
    if (!json_is_number(loss))
        return (validation_mark){0};
    double score = ap ? mean_moderate_ap(ap) : json_number_value(json_object_get(val, "accuracy"));
    return (validation_mark){step, score, json_number_value(loss)};
}

bool mark_beats(validation_mark challenger, validation_mark holder)
{
    if (!challenger.step || !holder.step)
        return challenger.step != 0;
    return challenger.score != holder.score ? challenger.score > holder.score
                                            : challenger.loss < holder.loss;
}

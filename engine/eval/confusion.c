#include "engine/eval/confusion.h"

#include <stdbool.h>
#include <stdlib.h>

/* For each class: whether it occurs, and then its place in the matrix. */
enum { ABSENT = 0, OCCURS = 1, FIRST_PLACE = 2 };

static int by_classes(const void *a, const void *b)
{
    const class_pair *left = a, *right = b;
    return left->truth != right->truth ? left->truth - right->truth
                                       : left->predicted - right->predicted;
}

static bool is_commoner(const pair_tally *a, const pair_tally *b)
{
    return a->count > b->count;
}

static bool is_weaker(const pair_tally *a, const pair_tally *b)
{
    return a->count * b->samples < b->count * a->samples;
}

/* Keeps the first `most` tallies in the order of `before`. */
static void keep_best(pair_tally *list, int *count, int most, pair_tally tally,
                      bool (*before)(const pair_tally *, const pair_tally *))
{
    int at = *count;
    for (; at > 0 && before(&tally, &list[at - 1]); at--)
        if (at < most)
            list[at] = list[at - 1];
    if (at < most)
        list[at] = tally;
    *count += *count < most;
}

/* `pairs` are all those of one truth, sorted. */
static void rank_class(confusion *c, const class_pair *pairs, int64_t samples)
{
    pair_tally right = {{pairs->truth, pairs->truth}, 0, samples};
    for (int64_t first = 0, end = 0; first < samples; first = end) {
        while (end < samples && pairs[end].predicted == pairs[first].predicted)
            end++;
        pair_tally tally = {pairs[first], end - first, samples};
        if (tally.pair.predicted == tally.pair.truth)
            right = tally;
        else if (tally.pair.predicted != NO_CLASS)
            keep_best(c->mistakes, &c->mistake_count, CONFUSION_SIDE, tally, is_commoner);
    }
    if (right.count < samples)
        keep_best(c->weakest, &c->weakest_count, CONFUSION_LISTED, right, is_weaker);
}

static void place(confusion *c, uint8_t *marks, int32_t class_index)
{
    if (marks[class_index] != OCCURS || c->side == CONFUSION_SIDE)
        return;
    marks[class_index] = (uint8_t)(FIRST_PLACE + c->side);
    c->classes[c->side++] = class_index;
}

static void choose_classes(confusion *c, uint8_t *marks, int classes)
{
    for (int i = 0; i < classes; i++)
        c->occurring += marks[i] == OCCURS;
    for (int i = 0; c->occurring > CONFUSION_SIDE && i < c->mistake_count; i++) {
        place(c, marks, c->mistakes[i].pair.truth);
        place(c, marks, c->mistakes[i].pair.predicted);
    }
    for (int i = 0; i < classes; i++)
        place(c, marks, i);
}

status confusion_count(confusion *out, class_pair *pairs, int64_t count, int classes)
{
    *out = (confusion){0};
    uint8_t *marks = calloc((size_t)classes, sizeof *marks);
    if (!marks)
        return fail_memory();
    qsort(pairs, (size_t)count, sizeof *pairs, by_classes);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        marks[pairs[first].truth] = OCCURS;
        for (; end < count && pairs[end].truth == pairs[first].truth; end++)
            if (pairs[end].predicted != NO_CLASS)
                marks[pairs[end].predicted] = OCCURS;
        rank_class(out, pairs + first, end - first);
    }
    choose_classes(out, marks, classes);
    for (const class_pair *p = pairs; p < pairs + count; p++) {
        int row = marks[p->truth] - FIRST_PLACE;
        int column = p->predicted == NO_CLASS ? -1 : marks[p->predicted] - FIRST_PLACE;
        if (row >= 0)
            out->cells[row][column >= 0 ? column : out->side]++;
    }
    free(marks);
    return OK;
}

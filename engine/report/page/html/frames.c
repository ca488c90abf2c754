/* A detector's scores by class, and frames with their boxes. */
#include "engine/report/page/html/page.h"

#include "base/file.h"
#include "engine/report/page/html/markup.h"

#include <string.h>

/* An untrained detector finds hundreds of boxes, whose captions would hide the frame. */
enum { CAPTIONED_BOXES = 20 };

/* By the style sheet: the narrowest frame that shows captions, and the room that they take. */
enum { FRAME_PX = 400, LONG_FRAME_PX = 520, LINE_PX = 14, LETTER_PX = 8, WIDE_LETTER_PX = 13 };

/* In pixels of that frame. The text stands `shift` below its box's corner. */
typedef struct {
    double x, y, width;
    int shift;
} caption;

static void write_scores(FILE *out, json_t *val)
{
    const char *name, *level;
    json_t *scores, *score;
    fputs("<div class=card><table class='rows names'><tr><th scope=col><h3>Average precision</h3>"
          "<th scope=col>easy<th scope=col>moderate<th scope=col>hard",
          out);
    json_object_foreach (json_object_get(val, "ap"), name, scores) {
        fputs("\n<tr><th scope=row><bdi>", out);
        html_text(out, name);
        fputs("</bdi>", out);
        json_t *truths = json_object_get(json_object_get(val, "truths"), name);
        json_object_foreach (scores, level, score) {
            int64_t count = json_integer_value(json_object_get(truths, level));
            if (json_is_number(score))
                fprintf(out, "<td><b>%.1f</b>", json_number_value(score));
            else
                fputs("<td>&ndash;", out);
            fprintf(out, " <small>%s object%s</small>", text_count(count).text, text_plural(count));
        }
    }
    fputs("</table></div>\n", out);
}

/* The caller ends the tooltip and the element. */
static void open_box(FILE *out, const char *kind, box b, const char *name)
{
    fprintf(out, "\n<rect class=%s x='%.1f' y='%.1f' width='%.1f' height='%.1f'><title>", kind,
            b.left, b.top, fmaxf(b.right - b.left, 0), fmaxf(b.bottom - b.top, 0));
    html_text(out, name);
}

/* Returns the number of truths. */
static int write_boxes(FILE *out, const job *j, const example_frame *frame, const frame_picture *p)
{
    int count, truths = 0;
    const labelled_object *objects = dataset_objects(j->val, frame->index, &count);
    fprintf(out, "<svg viewBox='0 0 %d %d' preserveAspectRatio=none>", p->width, p->height);
    for (const labelled_object *o = objects; o < objects + count; o++) {
        truths += o->class_index >= 0;
        open_box(out, o->class_index >= 0 ? "truth" : "other", o->bounds, o->type);
        fputs("</title></rect>", out);
    }
    for (const detection *d = frame->found; d < frame->found + frame->count; d++) {
        open_box(out, "found", d->bounds, j->cfg->detect.classes[d->class_index]);
        fprintf(out, " %.2f</title></rect>", d->score);
    }
    fputs("</svg>", out);
    return truths;
}

static bool is_long(const frame_picture *p)
{
    return p->width > 2 * p->height;
}

static caption place_caption(const char *name, box b, const frame_picture *p)
{
    double scale = (double)(is_long(p) ? LONG_FRAME_PX : FRAME_PX) / p->width;
    caption c = {b.left * scale, b.top * scale, LETTER_PX * sizeof "0.00",
                 b.top < 0.06 * p->height ? 13 : -4};
    for (; *name; name++)
        c.width += strchr("MWmw%@", *name) ? WIDE_LETTER_PX : LETTER_PX;
    return c;
}

/* In the narrowest frame or any wider one, where only the corners move apart. */
static bool collide(caption a, caption b)
{
    double apart = fabs(a.y - b.y) + (a.y > b.y ? a.shift - b.shift : b.shift - a.shift);
    return apart < LINE_PX && a.x < b.x + b.width && b.x < a.x + a.width;
}

/* In a layer of their own, so that they do not shrink with the frame. The best boxes come first,
 * and one whose place is taken has only its tooltip. */
static void write_captions(FILE *out, const job *j, const example_frame *frame,
                           const frame_picture *p)
{
    caption placed[CAPTIONED_BOXES];
    int count = 0;
    fputs("<svg class=captions>", out);
    for (int i = 0; i < frame->count && i < CAPTIONED_BOXES; i++) {
        const detection *d = &frame->found[i];
        const char *name =
            j->cfg->detect.class_count > 1 ? j->cfg->detect.classes[d->class_index] : "";
        caption c = place_caption(name, d->bounds, p);
        bool taken = false;
        for (int k = 0; k < count; k++)
            taken |= collide(c, placed[k]);
        if (taken)
            continue;
        placed[count++] = c;
        fprintf(out, "<text x='%.2f%%' y='%.2f%%' dy=%d>", 100.0 * d->bounds.left / p->width,
                100.0 * d->bounds.top / p->height, c.shift);
        html_text(out, name);
        fprintf(out, " %.2f</text>", d->score);
    }
    fputs("</svg>", out);
}

static void write_frame(FILE *out, const job *j, const example_frame *frame, const frame_picture *p)
{
    fprintf(out,
            "<figure%s><div class=frame><img alt='A validation frame' width=%d height=%d src='",
            is_long(p) ? " class=long" : "", p->width, p->height);
    fputs("data:image/jpeg;base64,", out);
    html_base64(out, p->jpeg, p->size_bytes);
    fputs("'>", out);
    int truths = write_boxes(out, j, frame, p);
    write_captions(out, j, frame, p);
    char path[PATH_MAX];
    if (dataset_describe(j->val)->has_files)
        dataset_path(path, j->val, frame->index);
    else
        snprintf(path, sizeof path, "sample %s", text_count(frame->index).text);
    fputs("</div><figcaption class=note><bdi>", out);
    html_text(out, path_name(path));
    fprintf(out, "</bdi> &middot; %d true, %d predicted</figcaption></figure>\n", truths,
            frame->count);
}

void page_write_frames(FILE *out, const page_facts *f)
{
    write_scores(out, f->val);
    fprintf(out,
            "<div class=card><div class=caption><h3>Frames</h3><span class='key truth'>truth</span>"
            "<span class='key found'>predicted, with a score of %.2g or more</span>"
            "<span class='key other'>not trained on</span></div><div class=frames>\n",
            f->examples.threshold);
    for (int i = 0; i < f->examples.frame_count; i++)
        if (f->pictures.of[i].jpeg)
            write_frame(out, f->job, &f->examples.frames[i], &f->pictures.of[i]);
    fputs("</div></div>", out);
}

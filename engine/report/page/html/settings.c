/* The config, as config.ini has it. */
#include "engine/report/page/html/page.h"

#include "engine/report/page/html/markup.h"

#include <stdlib.h>
#include <string.h>

/* `section` is NULL for a layer or a parameter, whose keys are shown alike. */
static void write_setting(FILE *out, const config *cfg, const char *section, const char *line)
{
    char key[128];
    snprintf(key, sizeof key, "%s.%.*s", section ? section : "", (int)strcspn(line, " "), line);
    fputs(!section || config_is_set(cfg, key) ? "<p>" : "<p class=note>", out);
    html_text(out, line);
    fputs("</p>", out);
}

status page_write_settings(FILE *out, const config *cfg)
{
    char *text, *rest;
    TRY(config_format(&text, cfg));
    fputs("<section id=config><h2>Config</h2><p class=note>Every setting as resolved. Defaults are "
          "grey.</p><div class=card><div class=ini><div>",
          out);
    const char *section = NULL;
    bool folded = false;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (*line == ';')
            continue;
        if (*line != '[') {
            write_setting(out, cfg, section, line);
            continue;
        }
        /* The sections with names come last, and may be many. */
        bool named = strchr(line, ' ');
        fputs("</div>\n", out);
        if (named && !folded)
            fputs("</div><details><summary>Layers and parameters</summary><div class=ini>", out);
        folded |= named;
        fputs("<div><h3>", out);
        html_text(out, line);
        fputs("</h3>", out);
        line[strlen(line) - 1] = '\0';
        section = named ? NULL : line + 1;
    }
    fprintf(out, "</div></div>%s</div></section>\n", folded ? "</details>" : "");
    free(text);
    return OK;
}

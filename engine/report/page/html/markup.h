/* Text, numbers and small parts that the whole page shares. */
#ifndef ENGINE_REPORT_PAGE_HTML_MARKUP_H
#define ENGINE_REPORT_PAGE_HTML_MARKUP_H

#include "base/text.h"

#include <stdio.h>

/* Any bytes, as text in an element or in a quoted attribute. What is not UTF-8, and every control
 * character but a tab or a line's end, becomes U+FFFD. All that comes from a user goes through it.
 */
void html_text(FILE *out, const char *text);

void html_base64(FILE *out, const void *data, size_t size_bytes);

/* To `digits` significant digits, without trailing zeros: "0.25", "1200", "3e-5". */
short_text html_number(double value, int digits);

/* One headline figure. */
void html_tile(FILE *out, const char *label, const char *value, const char *note);

#endif

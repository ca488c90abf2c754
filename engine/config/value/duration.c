/* Lengths of time, as people and as SLURM write them. */
#include "engine/config/value/value.h"

#include "engine/config/keys/lookup.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DAYS, HOURS, MINUTES, SECONDS, MILLISECONDS, UNIT_COUNT };

static const struct {
    double seconds;
    const char *names[6];
} units[UNIT_COUNT] = {
    [DAYS] = {86400, {"d", "day", "days"}},
    [HOURS] = {3600, {"h", "hr", "hrs", "hour", "hours"}},
    [MINUTES] = {60, {"m", "min", "mins", "minute", "minutes"}},
    [SECONDS] = {1, {"s", "sec", "secs", "second", "seconds"}},
    [MILLISECONDS] = {1e-3, {"ms"}},
};

/* Moves *text past a unit and the blanks after it. Returns -1 if there is none. */
static int take_unit(const char **text)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (int unit = 0; unit < UNIT_COUNT; unit++) {
        for (const char *const *name = units[unit].names; *name; name++) {
            if (strlen(*name) == length && strncasecmp(*name, *text, length) == 0) {
                *text += length + strspn(*text + length, BLANKS);
                return unit;
            }
        }
    }
    return -1;
}

/* Likewise for a decimal number with no sign. */
static bool take_number(double *out, const char **text)
{
    char *end;
    errno = 0;
    *out = strtod(*text, &end);
    bool decimal = strspn(*text, DIGITS ".") > 0 && end > *text &&
                   (size_t)(end - *text) <= strspn(*text, DIGITS "+-.eE");
    *text = end + strspn(end, BLANKS);
    return decimal && errno == 0;
}

/* 90, 90s or 1h30m. */
static bool scan_units(double *seconds, const char *text)
{
    int last = -1;
    do {
        double count;
        if (!take_number(&count, &text))
            return false;
        int unit = last < 0 && !*text ? SECONDS : take_unit(&text);
        if (unit <= last)
            return false;
        *seconds += count * units[unit].seconds;
        last = unit;
    } while (*text);
    return true;
}

/* M:SS, H:MM:SS or D-HH[:MM[:SS]]. */
static bool scan_clock(double *seconds, const char *text)
{
    int first = strchr(text, '-')                         ? DAYS
                : strchr(text, ':') == strrchr(text, ':') ? MINUTES
                                                          : HOURS;
    for (int unit = first; unit <= SECONDS; unit++) {
        size_t digits = strspn(text, DIGITS);
        double part = strtod(text, NULL) * units[unit].seconds;
        if (digits == 0 || (unit > first && part >= units[unit - 1].seconds))
            return false;
        *seconds += part;
        if (!text[digits])
            return true;
        if (text[digits] != (unit == DAYS ? '-' : ':'))
            return false;
        text += digits + 1;
    }
    return false;
}

bool duration_scan(double *seconds, const char *text)
{
    *seconds = 0;
    if (strcasecmp(text, "off") == 0 || strcasecmp(text, "unlimited") == 0)
        return true;
    char after_digits = text[strspn(text, DIGITS)];
    return after_digits == ':' || after_digits == '-' ? scan_clock(seconds, text)
                                                      : scan_units(seconds, text);
}

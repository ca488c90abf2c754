/* What a fuzz target gives and gets. docs/testing.md describes the inputs. */
#ifndef TESTS_FUZZ_HARNESS_FUZZ_H
#define TESTS_FUZZ_HARNESS_FUZZ_H

#include "base/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Borrowed, with no NUL after it. */
typedef struct {
    const char *data;
    size_t size;
} span;

/* Each target defines these two, which run inside the sandbox. The first is called once, to make
 * the files that all inputs share. The second returns whether the input was accepted. */
void target_prepare(void);
bool target_run(span choices, span parts);

/* Splits off the input's first line as the choices, and calls the target. */
bool fuzz_run(const uint8_t *data, size_t size_bytes);

/* Removes what comes before the next line of "%%". Empty when nothing is left. */
span take_part(span *parts);

bool chosen(span choices, const char *word);

/* The digit after `word`, or 0. */
int chosen_digit(span choices, const char *word);

/* As a string, so up to the first NUL. The caller frees it. */
char *span_text(span from);

/* These make the file's folder first. */
void put_file(const char *path, span contents);
void put_text(const char *path, const char *text);

/* Saves `text` as Notepad would, with a byte order mark and CRLF. Returns false, and writes
 * nothing, if that could change its meaning. */
bool put_windows_text(const char *path, span text);

/* Ends the process as a crash, so that libFuzzer keeps the input. */
void fuzz_fail(const char *file, int line, const char *property) __attribute__((noreturn));
#define expect(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

/* Expects a message that starts with the path of something in the sandbox, and gives a reason. */
void expect_blame(const char *message);

/* Whether `st` is OK. Any other must be ERR_INPUT, and blame a file. */
bool accepted(status st);

/* As Jansson sees it, through which all names are saved. */
bool is_json_text(const char *text);

#endif

/* One record of a TensorBoard event file: an Event message in a TFRecord frame. */
#ifndef ENGINE_REPORT_PAGE_EVENTS_RECORD_H
#define ENGINE_REPORT_PAGE_EVENTS_RECORD_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* For CRC-32C, which zlib lacks. */
typedef struct {
    uint32_t of_byte[256];
} crc_table;

void crc_table_fill(crc_table *table);

typedef struct {
    double wall_seconds; /* since 1970 */
    int64_t step;
} event_stamp;

enum { EVENT_VALUES_BYTES = 1000 };

/* The scalars of one event, encoded. Starts zeroed. */
typedef struct {
    uint8_t bytes[EVENT_VALUES_BYTES];
    size_t size_bytes;
} event_values;

/* False if there is no room. */
bool event_values_add(event_values *values, const char *tag, float value);

/* These leave it to the caller to check the stream. The first writes what a file begins with: the
 * format's version, and a mark that makes a reader forget what it has from that step on. */
void record_write_start(FILE *out, const crc_table *table, event_stamp stamp);
void record_write_values(FILE *out, const crc_table *table, event_stamp stamp,
                         const event_values *values);

/* Reads a record that those wrote. False at the end, and at one that is torn or damaged. */
bool record_read(event_stamp *out, FILE *in, const crc_table *table);

#endif

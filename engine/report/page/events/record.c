#include "engine/report/page/events/record.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie");

/* A protobuf key is a field's number and its wire type. The numbers are those of TensorBoard's
 * event.proto and summary.proto. */
enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum {
    EVENT_WALL_TIME = 1 << 3 | WIRE_64_BITS,
    EVENT_STEP = 2 << 3 | WIRE_VARINT,
    EVENT_FILE_VERSION = 3 << 3 | WIRE_BYTES,
    EVENT_SUMMARY = 5 << 3 | WIRE_BYTES,
    EVENT_SESSION_LOG = 7 << 3 | WIRE_BYTES,
    SESSION_STATUS = 1 << 3 | WIRE_VARINT,
    SESSION_STATUS_START = 1,
    SUMMARY_VALUE = 1 << 3 | WIRE_BYTES,
    VALUE_TAG = 1 << 3 | WIRE_BYTES,
    VALUE_SIMPLE = 2 << 3 | WIRE_32_BITS,
};

/* A frame is the event's length and that length's checksum, then the event and its checksum. */
enum { LENGTH_BYTES = 8, CRC_BYTES = 4, HEAD_BYTES = LENGTH_BYTES + CRC_BYTES };
enum { VARINT_BYTES = 10, STEP_AT = 10, EVENT_BYTES = EVENT_VALUES_BYTES + 32 };

void crc_table_fill(crc_table *table)
{
    const uint32_t castagnoli = 0x82f63b78;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? castagnoli : 0);
        table->of_byte[byte] = crc;
    }
}

static uint32_t masked_crc(const crc_table *table, const uint8_t *bytes, size_t size_bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size_bytes; i++)
        crc = crc >> 8 ^ table->of_byte[(crc ^ bytes[i]) & 0xff];
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

/* Each `put` returns the end of what it wrote. */
static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static uint8_t *put_field(uint8_t *at, uint8_t key, const void *bytes, size_t size_bytes)
{
    *at++ = key;
    if ((key & 7) == WIRE_BYTES)
        at = put_varint(at, size_bytes);
    return mempcpy(at, bytes, size_bytes);
}

static uint8_t *put_checked(uint8_t *at, const crc_table *table, const void *bytes,
                            size_t size_bytes)
{
    uint32_t crc = masked_crc(table, bytes, size_bytes);
    return mempcpy(mempcpy(at, bytes, size_bytes), &crc, CRC_BYTES);
}

bool event_values_add(event_values *values, const char *tag, float value)
{
    const size_t most_framing_bytes = 11;
    size_t length = strlen(tag);
    if (values->size_bytes + length + most_framing_bytes > EVENT_VALUES_BYTES)
        return false;
    uint8_t one[EVENT_VALUES_BYTES];
    uint8_t *end = put_field(put_field(one, VALUE_TAG, tag, length), VALUE_SIMPLE, &value, 4);
    end = put_field(values->bytes + values->size_bytes, SUMMARY_VALUE, one, (size_t)(end - one));
    values->size_bytes = (size_t)(end - values->bytes);
    return true;
}

static void write_event(FILE *out, const crc_table *table, event_stamp stamp, uint8_t key,
                        const void *bytes, size_t size_bytes)
{
    uint8_t event[EVENT_BYTES], frame[HEAD_BYTES + EVENT_BYTES + CRC_BYTES];
    uint8_t *end = put_field(event, EVENT_WALL_TIME, &stamp.wall_seconds, sizeof(double));
    *end++ = EVENT_STEP;
    end = put_field(put_varint(end, (uint64_t)stamp.step), key, bytes, size_bytes);
    uint64_t length = (uint64_t)(end - event);
    end = put_checked(put_checked(frame, table, &length, LENGTH_BYTES), table, event, length);
    fwrite(frame, 1, (size_t)(end - frame), out);
}

void record_write_start(FILE *out, const crc_table *table, event_stamp stamp)
{
    static const char version[] = "brain.Event:2";
    static const uint8_t start[] = {SESSION_STATUS, SESSION_STATUS_START};
    write_event(out, table, stamp, EVENT_FILE_VERSION, version, sizeof version - 1);
    write_event(out, table, stamp, EVENT_SESSION_LOG, start, sizeof start);
}

void record_write_values(FILE *out, const crc_table *table, event_stamp stamp,
                         const event_values *values)
{
    write_event(out, table, stamp, EVENT_SUMMARY, values->bytes, values->size_bytes);
}

static bool read_checked(uint8_t *out, size_t size_bytes, FILE *in, const crc_table *table)
{
    uint32_t crc;
    return fread(out, size_bytes, 1, in) == 1 && fread(&crc, CRC_BYTES, 1, in) == 1 &&
           crc == masked_crc(table, out, size_bytes);
}

bool record_read(event_stamp *out, FILE *in, const crc_table *table)
{
    uint8_t event[EVENT_BYTES];
    uint64_t length, step = 0;
    if (!read_checked((uint8_t *)&length, LENGTH_BYTES, in, table) || length <= STEP_AT ||
        length > EVENT_BYTES || !read_checked(event, length, in, table) ||
        event[0] != EVENT_WALL_TIME || event[STEP_AT - 1] != EVENT_STEP)
        return false;
    memcpy(&out->wall_seconds, event + 1, sizeof(double));
    for (size_t i = 0; i < VARINT_BYTES - 1 && STEP_AT + i < length; i++) {
        step |= (uint64_t)(event[STEP_AT + i] & 0x7f) << 7 * i;
        out->step = (int64_t)step;
        if (event[STEP_AT + i] < 0x80)
            return true;
    }
    return false;
}

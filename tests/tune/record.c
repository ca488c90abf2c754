#include "engine/tune/record.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

#define SAMPLE SOURCE_DIR "/tests/tune/golden/engines-format-1.json"
#define CARD "Simulated H100, 132 SMs, cuDNN 9.19.0"
#define GEOMETRY " stride=1x1 pad=1x1 dilation=1x1"

static void format_1_reads_and_is_written_back(void **state)
{
    (void)state;
    char *text, *again;
    json_t *cards = json_object();
    assert_ok(record_read_text(&text, SAMPLE));
    assert_ok(record_parse(cards, text, SAMPLE));
    const char *first = "conv fp32 x=8x6x6x3 w=8x3x3x3" GEOMETRY " bias relu";
    record_entry entry = record_find(cards, CARD, first);
    assert_string_equal(entry.engine, "eng44_k2=12_k18=0");
    require(entry.timed && entry.faster);
    entry = record_find(cards, CARD, "conv_weights fp32 x=8x6x6x3 w=8x3x3x3" GEOMETRY);
    require(entry.timed && !entry.faster);
    require(!record_find(cards, "Simulated H100, 132 SMs, cuDNN 9.20.0", first).engine);
    assert_ok(record_format(&again, cards));
    assert_string_equal(again, text);

    assert_ok(record_add(cards, CARD, first, &(race_result){.winner = {"eng0"}}));
    entry = record_find(cards, CARD, first);
    require(strcmp(entry.engine, "eng0") == 0 && !entry.timed);
    free(again);
    free(text);
    json_decref(cards);
}

static void damage_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "f:1: is damaged"},
        {"{\n\"cards\": {\n\"a", "f:3: is damaged"},
        {"{\"cards\": {\"a\": {}, \"a\": {}}}", "duplicate"},
        {"[]", "is not a run's engines.json"},
        {"{\"cards\": {}}", "is not a run's engines.json"},
        {"{\"engines_format\": 2}", "format 2, from a newer trainer"},
        {"{\"engines_format\": 1, \"cards\": {\"a\": 3}}", "card \"a\" has no table"},
        {"{\"engines_format\": 1, \"cards\": {\"a\": {\"b\": {}}}}", "\"b\" has no \"engine\""},
    };
    json_t *cards = json_object();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_error(record_parse(cards, cases[i][0], "f"), ERR_INPUT, cases[i][1]);
    json_decref(cards);
    char *text;
    assert_error(
        record_read_text(&text, SOURCE_DIR "/tests/e2e/golden/run-format-2/model.safetensors"),
        ERR_INPUT, "not a checkpoint of a run that timed engines");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_1_reads_and_is_written_back),
        cmocka_unit_test(damage_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

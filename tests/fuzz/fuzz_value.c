/* The parsers of single values. An input's first byte chooses one, and it gets the rest. */
#include "base/json.h"
#include "base/numbers.h"
#include "base/snappy.h"
#include "format/value/encoding.h"
#include "format/value/npy.h"
#include "target.h"

static void walk_json(md_json value, md_arena *arena) {
    int64_t integer;
    double real;
    size_t size;
    if (md_json_integer(value, &integer))
        CHECK(md_json_real(value, &real) && real == (double)integer);
    md_json_real(value, &real);
    const char *text = md_json_text(value, arena, &size);
    CHECK(value.kind == MD_JSON_STRING ? md_json_equals(value, text, size) : !text);
    md_json key, item;
    for (md_json_walk walk = md_json_items(value); md_json_next(&walk, &key, &item);) {
        walk_json(key, arena);
        walk_json(item, arena);
    }
}

static void parse_json(md_cursor input, md_arena *arena) {
    md_json document;
    if (md_json_parse(input.at, input.left, &document))
        walk_json(document, arena);
}

static void parse_npy(md_cursor input, md_arena *arena) {
    md_array array;
    md_status status = md_npy_parse(input.at, input.left, &array, arena, &check_error);
    CHECK(status == MD_OK || status == MD_ERROR_SAMPLE);
    if (status == MD_OK)
        md_key_hash(0, array.data, array.size);
}

static void parse_snappy(md_cursor input, md_arena *arena) {
    md_cursor header = input;
    size_t size = md_cursor_varint(&header) % (1 << 16);
    uint8_t *whole = md_arena_alloc(arena, size), *start = md_arena_alloc(arena, size / 2);
    CHECK(whole && start);
    bool has_start = md_snappy_expand(input, start, size / 2, false) == MD_OK;
    if (md_snappy_expand(input, whole, size, true) == MD_OK)
        CHECK(has_start && memcmp(whole, start, size / 2) == 0);
}

static void parse_record(md_cursor input, md_arena *arena, md_encoding encoding) {
    md_record record = {.arena = arena};
    md_status status = md_record_decode(&record, encoding, input, &check_error);
    CHECK(status == MD_OK || status == MD_ERROR_SAMPLE);
}

static void parse_msgpack(md_cursor input, md_arena *arena) {
    parse_record(input, arena, MD_ENCODING_MSGPACK);
}

static void parse_pickle(md_cursor input, md_arena *arena) {
    parse_record(input, arena, MD_ENCODING_PICKLE);
}

static void parse_datum(md_cursor input, md_arena *arena) {
    parse_record(input, arena, MD_ENCODING_DATUM);
}

static void parse_by_guess(md_cursor input, md_arena *arena) {
    md_encoding guess;
    CHECK_OK(md_encoding_guess(input, &guess, &check_error));
    parse_record(input, arena, guess);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const parsers[])(md_cursor, md_arena *) = {
        parse_json,   parse_npy,   parse_snappy,   parse_msgpack,
        parse_pickle, parse_datum, parse_by_guess,
    };
    target_begin();
    md_cursor input = md_cursor_over(data, size);
    size_t choice = md_cursor_byte(&input) % MD_COUNT_OF(parsers);
    md_arena arena = {0};
    parsers[choice](input, &arena);
    md_arena_free(&arena);
    return 0;
}

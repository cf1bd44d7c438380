#include "base/json.h"
#include "base/numbers.h"
#include "damage.h"

#include <math.h>

enum {
    ROUNDS = 20000
};

static const char document[] =
    "\xef\xbb\xbf {\"label\": 1, \"l\\u0061bel\": -9223372036854775808, \"big\": "
    "9223372036854775808, \"text\": \"a\\n\\\"\\u00e9\\ud83d\\ude00\\ud800x\",\n"
    "\"list\": [1.5e+2, -0.25, NaN, -Infinity, true, false, null, [], {}], \"box\": {\"w\": 0}}";

static md_json member(const char *key) {
    md_json value;
    CHECK(md_json_parse(document, strlen(document), &value) && md_json_find(value, key, &value));
    return value;
}

static void test_values_are_those_of_python(void) {
    int64_t integer;
    CHECK(md_json_integer(member("label"), &integer) && integer == INT64_MIN);
    CHECK(!md_json_integer(member("big"), &integer));
    md_arena arena = {0};
    const char *text = md_json_text(member("text"), &arena, NULL);
    CHECK(text && strcmp(text, "a\n\"\u00e9\U0001f600\ufffdx") == 0);
    md_arena_free(&arena);
    double reals[4];
    md_json_walk walk = md_json_items(member("list"));
    for (size_t i = 0; i < MD_COUNT_OF(reals); i++) {
        md_json item;
        CHECK(md_json_next(&walk, NULL, &item) && md_json_real(item, &reals[i]));
    }
    CHECK(reals[0] == 150 && reals[1] == -0.25 && isnan(reals[2]) && reals[3] == -INFINITY);
}

static void test_malformed_documents_are_refused(void) {
    static const char *const texts[] = {
        "",    "01",  "1.",     "1e",      "+1",       "-",   "[1,]",      "[,1]", "{1:2}",
        "1 2", "nul", "\"\n\"", "\"\\x\"", "\"\\u1\"", "[1}", "{\"a\" 1}", "-NaN", "'a'",
    };
    md_json value;
    for (size_t i = 0; i < MD_COUNT_OF(texts); i++)
        check_that(!md_json_parse(texts[i], strlen(texts[i]), &value), __FILE__, __LINE__,
                   "it is refused", texts[i]);
    static char deep[200000];
    memset(memset(deep, ']', sizeof deep), '[', sizeof deep / 2);
    CHECK(!md_json_parse(deep, sizeof deep, &value));
}

static void visit(md_json value, md_arena *arena) {
    int64_t integer;
    double real;
    if (md_json_integer(value, &integer))
        CHECK(md_json_real(value, &real) && real == (double)integer);
    size_t size;
    const char *text = md_json_text(value, arena, &size);
    CHECK(text ? md_json_equals(value, text, size) : value.kind != MD_JSON_STRING);
    md_json key, item;
    for (md_json_walk walk = md_json_items(value); md_json_next(&walk, &key, &item);) {
        visit(key, arena);
        visit(item, arena);
    }
}

/* It frees `data`. */
static bool try_document(uint8_t *data, size_t size) {
    md_arena arena = {0};
    md_json value;
    bool is_sound = md_json_parse(data, size, &value);
    if (is_sound)
        visit(value, &arena);
    md_arena_free(&arena);
    free(data);
    return is_sound;
}

static void test_damage_is_refused_or_read(void) {
    size_t size = strlen(document);
    for (size_t cut = 0; cut <= size; cut++)
        CHECK(try_document(exact_copy(document, cut), cut) == (cut == size));
    md_random random = {0};
    int sound = 0;
    for (int round = 0; round < ROUNDS; round++)
        sound += try_document(damaged_copy(document, size, &random), size);
    CHECK(sound > 0 && sound < ROUNDS);
}

int main(void) {
    test_values_are_those_of_python();
    test_malformed_documents_are_refused();
    test_damage_is_refused_or_read();
    return 0;
}

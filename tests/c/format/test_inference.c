/* The type that a field's values give it, in records and in JSON; and numbers in text. */
#include "../check.h"
#include "format/value/inference.h"
#include "format/value/text.h"

/* Each letter is a value, and a capital is a list of such; '[' is an empty list. */
static md_field infer(const char *values, bool is_json) {
    static const unsigned kinds[128] = {
        ['b'] = 1U << MD_NODE_BOOL,
        ['i'] = 1U << MD_NODE_INTEGER,
        ['n'] = 1U << MD_NODE_INTEGER | MD_KINDS_NEGATIVE,
        ['u'] = 1U << MD_NODE_UNSIGNED,
        ['f'] = 1U << MD_NODE_FLOAT32,
        ['d'] = 1U << MD_NODE_FLOAT64,
        ['o'] = 1U << MD_NODE_OTHER,
        ['s'] = 1U << MD_NODE_STRING,
    };
    md_field_stats stats = {.is_json = is_json};
    for (const char *at = values; *at; at++)
        md_field_stats_count(&stats, kinds[*at | ' '], *at < 'a', "odd");
    md_field field;
    CHECK(md_field_stats_type(stats, &field) == (*values != '\0'));
    return field;
}

static bool gives(const char *values, bool is_json, md_type type, bool is_list) {
    md_field field = infer(values, is_json);
    return field.type == type && field.is_list == is_list;
}

static void test_most_values_decide_and_numbers_widen(bool is_json) {
    infer("", is_json);
    CHECK(gives("iis", is_json, MD_TYPE_INT64, false) &&
          gives("iss", is_json, MD_TYPE_TEXT, false));
    CHECK(gives("si", is_json, MD_TYPE_INT64, false) && gives("b", is_json, MD_TYPE_BOOL, false));
    CHECK(gives("iid", is_json, MD_TYPE_FLOAT64, false));
    CHECK(gives("f", is_json, MD_TYPE_FLOAT32, false) &&
          gives("fi", is_json, MD_TYPE_FLOAT64, false));
    CHECK(gives("ui", is_json, MD_TYPE_UINT64, false) &&
          gives("un", is_json, MD_TYPE_INT64, false));
    CHECK(gives("IID", is_json, MD_TYPE_FLOAT64, true) && gives("[", is_json, MD_TYPE_INT64, true));
    CHECK(gives("[[B", is_json, MD_TYPE_BOOL, true));
    CHECK(gives("SSi", is_json, MD_TYPE_NESTED, false));
    CHECK(strcmp(infer("ooi", is_json).reason, "odd") == 0);
}

static void test_json_differs_in_booleans_and_empty_lists(void) {
    CHECK(gives("bbi", true, MD_TYPE_BOOL, false) && gives("bbi", false, MD_TYPE_INT64, false));
    CHECK(gives("[[s", true, MD_TYPE_INT64, true) && gives("[[s", false, MD_TYPE_TEXT, false));
}

static md_cursor over(const char *text) {
    return md_cursor_over(text, strlen(text));
}

static void test_a_decimal_is_what_python_prints(void) {
    int64_t number;
    CHECK(md_parse_decimal(over("-9223372036854775808"), &number) && number == INT64_MIN);
    CHECK(md_parse_decimal(over("0"), &number) && number == 0);
    const char *others[] = {"9223372036854775808", "007", "-0", "-", "", "1 ", "+1", NULL};
    for (const char **text = others; *text; text++)
        CHECK(!md_parse_decimal(over(*text), &number));
}

static void test_a_missing_separator_fails_both_cursors(void) {
    md_cursor rest = over("a=b");
    CHECK(md_cursor_equals(md_cursor_until(&rest, '='), "a") && md_cursor_equals(rest, "b"));
    CHECK(md_cursor_until(&rest, '=').failed && rest.failed);
}

int main(void) {
    test_most_values_decide_and_numbers_widen(false);
    test_most_values_decide_and_numbers_widen(true);
    test_json_differs_in_booleans_and_empty_lists();
    test_a_decimal_is_what_python_prints();
    test_a_missing_separator_fails_both_cursors();
    return 0;
}

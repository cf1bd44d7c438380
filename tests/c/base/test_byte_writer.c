#include "../check.h"
#include "base/byte_writer.h"

static void test_a_cursor_reads_back_what_was_put(void) {
    md_byte_writer out = {0};
    md_put_le(&out, 0x030201, 3);
    md_put_varint(&out, UINT64_MAX);
    md_put_zigzag(&out, (uint64_t)-2);
    md_put_text(&out, "cat");
    md_put_sized(&out, "dog", 3);
    CHECK_OK(md_byte_writer_status(&out, &check_error));
    md_cursor in = md_cursor_over(out.bytes.items, out.bytes.count);
    CHECK(md_cursor_le(&in, 3) == 0x030201 && md_cursor_varint(&in) == UINT64_MAX);
    CHECK((int64_t)md_cursor_zigzag(&in) == -2 && strcmp(md_cursor_text(&in), "cat") == 0);
    CHECK(md_cursor_count(&in) == 3 && md_cursor_equals(in, "dog") && !md_cursor_equals(in, "do"));
    free(out.bytes.items);
}

static void test_json_is_escaped(void) {
    md_byte_writer out = {0};
    md_put_printf(&out, "%d:", 7);
    md_put_json(&out, "\"\\\n\xc3\xa9", 5);
    CHECK(strcmp(md_byte_writer_string(&out), "7:\"\\u0022\\u005c\\u000a\xc3\xa9\"") == 0);
    free(out.bytes.items);
}

int main(void) {
    test_a_cursor_reads_back_what_was_put();
    test_json_is_escaped();
    return 0;
}

/* Choosing a field's decoder, and collating what it gives, with no loader. */
#include "../check.h"
#include "field/registry.h"

#include <string.h>

static md_arena arena;

static md_status open_decoder(md_decoder *decoder, const md_field *field, md_output output) {
    md_decoder_close(decoder);
    *decoder = (md_decoder){0};
    return md_decoder_open(decoder, field, &output, &arena, &check_error);
}

static void test_a_field_gets_the_first_decoder_that_suits_it(void) {
    static const char *const classes[] = {"cat", "dog"};
    static const struct {
        md_field field;
        md_output output;
        const char *kind;
        md_type type;
    } cases[] = {
        {{"a", .type = MD_TYPE_INT8}, {0}, "number", MD_TYPE_INT64},
        {{"a", .type = MD_TYPE_UINT64}, {0}, "number", MD_TYPE_UINT64},
        {{"a", MD_TYPE_INT8, .is_list = true}, {0}, "array", MD_TYPE_INT8},
        {{"a", .type = MD_TYPE_NPY}, {0}, "npy", MD_TYPE_NPY},
        {{"a", MD_TYPE_BYTES, .is_image = true}, {0}, "bytes", MD_TYPE_BYTES},
        {{"a", .type = MD_TYPE_BYTES}, {.kind = MD_OUTPUT_IMAGE}, "image", MD_TYPE_UINT8},
        {{"a", .type = MD_TYPE_TEXT},
         {.classes = classes, .class_count = 2},
         "class",
         MD_TYPE_INT64},
        {{"a", .type = MD_TYPE_FLOAT32}, {.classes = classes}, "number", MD_TYPE_FLOAT32},
    };
    md_decoder decoder = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_OK(open_decoder(&decoder, &cases[i].field, cases[i].output));
        CHECK(strcmp(decoder.kind->name, cases[i].kind) == 0 && decoder.type == cases[i].type);
    }
    const md_field text = {"a", .type = MD_TYPE_TEXT}, bytes = {"a", .type = MD_TYPE_BYTES};
    CHECK_FAILS(open_decoder(&decoder, &(md_field){"a", .type = MD_TYPE_BOOL},
                             (md_output){.kind = "image"}),
                MD_ERROR_ARGUMENT, "holds bool, not images");
    CHECK_FAILS(open_decoder(&decoder, &text, (md_output){.kind = "smell"}), MD_ERROR_ARGUMENT,
                "no decoder \"smell\"");
    CHECK_FAILS(open_decoder(&decoder, &bytes, (md_output){"image", .mode = "sepia"}),
                MD_ERROR_ARGUMENT, "no mode \"sepia\"");
    md_decoder_close(&decoder);
}

static void put(md_column *column, int64_t slot, const char *text) {
    md_array form = {MD_TYPE_UINT8, 1, .shape = {(int64_t)strlen(text)}};
    CHECK_OK(md_slot_copy((md_slot){column, slot}, &form, text, &check_error));
}

static void test_a_stack_takes_the_shape_of_what_its_slots_hold_in_the_end(void) {
    md_column column = {.length = 2};
    CHECK(md_column_init(&column));
    put(&column, 1, "wrong");
    put(&column, 0, "ab");
    CHECK_FAILS(md_column_finish(&column, &check_error), MD_ERROR_SHAPE, "uint8 [5] in sample 1");
    put(&column, 1, "cd");
    CHECK_OK(md_column_finish(&column, &check_error));
    CHECK(column.stack.size == 4 && memcmp(column.stack.data, "abcd", 4) == 0);
    md_column_free(&column);
}

int main(void) {
    test_a_field_gets_the_first_decoder_that_suits_it();
    test_a_stack_takes_the_shape_of_what_its_slots_hold_in_the_end();
    md_arena_free(&arena);
    return 0;
}

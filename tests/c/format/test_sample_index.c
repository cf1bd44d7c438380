/* What is put in a sample index comes back, from any row on. */
#include "../check.h"
#include "format/index/sample_index.h"

enum {
    ROWS = 21,
    FILE_SIZE = 1 << 20,
};

static char keys[ROWS][16];

/* Each kind in turn, at offsets that go back as well as forward. */
static md_extent extent_for(int64_t row, size_t part) {
    md_extent extent = {.kind = (row + part) % (MD_EXTENT_BROKEN + 1), .size = (uint64_t)row};
    uint64_t offset = (uint64_t)row * 7919 % 1000 * 1000 + part;
    if (extent.kind == MD_EXTENT_INLINE)
        extent.data = (const uint8_t *)"twenty-four bytes, or so";
    if (extent.kind == MD_EXTENT_RANGE)
        extent.range = (md_range){offset, extent.size};
    if (extent.kind == MD_EXTENT_ZIP_STORED || extent.kind == MD_EXTENT_ZIP_DEFLATED) {
        extent.stored_size = extent.kind == MD_EXTENT_ZIP_STORED ? extent.size : 3;
        extent.range = (md_range){offset, extent.stored_size + 30};
        extent.crc = 0xfeed0000 + (uint32_t)row;
    }
    return extent;
}

static int64_t label_for(int64_t row) {
    return row == 9 ? MD_LABEL_UNKNOWN : row - 3;
}

static md_status make_index(const md_index_schema *schema, int64_t rows, uint64_t file_size,
                            md_sample_index *index) {
    md_sample_index_builder builder = {0};
    for (int64_t row = 0; row < rows; row++) {
        snprintf(keys[row], sizeof keys[row], "key/%d", (int)(row * row));
        md_sample_index_add(&builder, keys[row], strlen(keys[row]), label_for(row), row % 3);
        for (size_t part = 0; part < (size_t)row % 3; part++) {
            md_extent extent = extent_for(row, part);
            md_sample_index_add_part(&builder, 100 * part, &extent);
        }
    }
    md_byte_writer out = {0};
    CHECK_OK(md_sample_index_save(&builder, schema, &out, &check_error));
    md_buffer *blob = md_buffer_new(out.bytes.count);
    CHECK(blob);
    memcpy(blob->data, out.bytes.items, blob->size);
    md_status status = md_sample_index_load(index, blob, md_cursor_over(blob->data, blob->size),
                                            file_size, &check_error);
    md_buffer_release(blob);
    free(out.bytes.items);
    return status;
}

static void check_sample(md_sample_cursor *sample, int64_t row) {
    CHECK(strcmp(sample->key, keys[row]) == 0 && sample->label == label_for(row));
    size_t number, part = 0;
    for (md_extent found; md_sample_next_part(sample, &number, &found); part++) {
        md_extent put = extent_for(row, part);
        CHECK(number == 100 * part && found.kind == put.kind && found.size == put.size);
        CHECK(found.range.offset == put.range.offset && found.range.size == put.range.size);
        CHECK(found.crc == put.crc && (!put.data || memcmp(found.data, put.data, put.size) == 0));
    }
    CHECK(part == (size_t)row % 3);
}

static void test_samples_come_back_from_any_row(int64_t rows) {
    md_sample_index index = {0};
    CHECK_OK(make_index(&(md_index_schema){0}, rows, FILE_SIZE, &index));
    CHECK(index.rows == rows);
    for (int64_t first = 0; first < rows; first++) {
        md_sample_cursor sample;
        md_sample_seek(&sample, &index, first);
        for (int64_t row = first; row < rows; row++) {
            md_sample_next(&sample);
            check_sample(&sample, row);
        }
    }
    md_sample_index_free(&index);
}

static void test_a_range_past_the_file_is_refused(void) {
    md_sample_index index = {0};
    CHECK_FAILS(make_index(&(md_index_schema){0}, ROWS, 1000, &index), MD_ERROR_FORMAT, "damaged");
}

static void test_a_field_must_suit_its_origin(md_type type, size_t part, bool suits) {
    md_index_schema schema = {.records.part_count = 2, .key_path = "key"};
    md_field field = {.name = "ids", .type = type, .is_list = true};
    CHECK_OK(md_index_schema_add(&schema, field, (md_origin){MD_ORIGIN_RECORD, part, "a.ids", 512},
                                 &check_error));
    md_sample_index index = {0};
    CHECK((make_index(&schema, 1, FILE_SIZE, &index) == MD_OK) == suits);
    if (suits) {
        const md_origin *origin = index.schema.origins.items;
        CHECK(origin->part == part && strcmp(origin->path, "a.ids") == 0 && origin->share == 512);
        CHECK(index.schema.records.part_count == 2 && strcmp(index.schema.key_path, "key") == 0);
    }
    md_sample_index_free(&index);
    md_index_schema_free(&schema);
}

int main(void) {
    for (int64_t rows = 0; rows <= ROWS; rows++)
        test_samples_come_back_from_any_row(rows);
    test_a_range_past_the_file_is_refused();
    test_a_field_must_suit_its_origin(MD_TYPE_FLOAT32, 1, true);
    test_a_field_must_suit_its_origin(MD_TYPE_FLOAT32, 2, false);
    test_a_field_must_suit_its_origin(MD_TYPE_INT16, 1, false);
    return 0;
}

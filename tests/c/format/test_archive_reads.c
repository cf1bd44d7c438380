/* What archives give, and how many reads it takes. */
#include "archive_maker.h"

#include <glob.h>

static md_shard *open_samples(const md_open_context *context, archive_kind kind, int count,
                              size_t image_size) {
    md_bytes file = make_samples(kind, count, image_size);
    temp_dir_put("shard", file.items, file.count);
    free(file.items);
    temp_dir_traffic();
    md_shard *shard = NULL;
    CHECK_OK(temp_dir_open(context, "shard", kind >= STORED_ZIP ? "zip" : "tar", &shard));
    CHECK(shard->info.rows == count);
    return shard;
}

static void check_rows(md_rows *rows, int64_t first) {
    for (int64_t row = 0; row < rows->count; row++) {
        char key[24];
        snprintf(key, sizeof key, "%06d", (int)(first + row));
        const md_value *values = md_rows_at(rows, row, 0);
        CHECK(values[0].size == 2000 && strcmp((const char *)values[0].data, key) == 0);
        CHECK(values[1].state == MD_VALUE_PRESENT && values[1].integer == (first + row) % 2);
        CHECK(values[2].state == MD_VALUE_PRESENT && values[2].integer == first + row);
        CHECK(value_is(&values[3], key));
        CHECK(values[4].size == 2000 && strcmp((const char *)values[4].data, key) == 0);
    }
    md_rows_release(rows);
}

static void test_a_sample_or_a_block_is_one_read(archive_kind kind) {
    md_shard *shard = open_samples(&temp_dir.plain, kind, 2500, 2000);
    int columns[] = {temp_dir_column(shard, "image"), temp_dir_column(shard, "cls"),
                     temp_dir_column(shard, "json.n"), MD_COLUMN_KEY,
                     temp_dir_column(shard, "image")};
    const md_field *label = &shard->fields[columns[1]];
    CHECK(label->class_count == 2 && strcmp(label->classes[1], "a dog") == 0);
    temp_dir_traffic();
    for (int64_t row = 0; row < 2500; row += 147) {
        check_rows(temp_dir_read(shard, columns, 5, row, 1), row);
        CHECK(temp_dir_traffic().requests == 1);
    }
    md_layout layout = {0};
    CHECK_OK(shard->format->layout(shard, columns, 5, &layout, &check_error));
    CHECK(layout.access == MD_ACCESS_RANGES && layout.blocks.count > 1);
    int64_t first = 0;
    for (size_t i = 0; i < layout.blocks.count; first += layout.blocks.items[i++].rows) {
        md_rows *rows = temp_dir_read(shard, columns, 5, first, layout.blocks.items[i].rows);
        CHECK(temp_dir_traffic().requests == 1);
        CHECK(md_rows_bytes(rows) <= layout.blocks.items[i].bytes + (64 << 10));
        check_rows(rows, first);
    }
    CHECK(first == 2500);
    md_rows_release(temp_dir_read(shard, &columns[1], 1, 0, 2500));
    CHECK(kind >= STORED_ZIP || temp_dir_traffic().requests == 0);
    free(layout.blocks.items);
    shard->format->close(shard);
}

static md_traffic traffic_of_opening(archive_kind kind, int count, size_t image_size) {
    md_shard *shard = open_samples(&temp_dir.plain, kind, count, image_size);
    shard->format->close(shard);
    return temp_dir_traffic();
}

static void test_opening_takes_few_reads(void) {
    CHECK(traffic_of_opening(INDEXED_TAR, 100, 2000).requests == 1);
    CHECK(traffic_of_opening(INDEXED_TAR, 5000, 10).requests == 2);
    CHECK(traffic_of_opening(STORED_ZIP, 2000, 2000).requests < 12);
    CHECK(traffic_of_opening(PLAIN_TAR, 2000, 2000).requests < 30);
    CHECK(traffic_of_opening(PAX_TAR, 20, 500000).bytes < 20 * 500000 / 20);
}

static void test_a_second_open_reads_a_small_index_and_nothing_else(archive_kind kind) {
    md_shard *shard = open_samples(&temp_dir.cached, kind, 1000, 200);
    shard->format->close(shard);
    temp_dir_traffic();
    CHECK_OK(temp_dir_open(&temp_dir.cached, "shard", kind >= STORED_ZIP ? "zip" : "tar", &shard));
    CHECK(shard->info.rows == 1000 && temp_dir_traffic().requests == 0);
    shard->format->close(shard);
    glob_t found;
    struct stat info;
    CHECK(glob("cache/index/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    CHECK(stat(found.gl_pathv[0], &info) == 0 && info.st_size < 40 * 1000);
    globfree(&found);
    temp_dir_remove("cache");
}

static void test_an_index_that_is_damaged_or_moved_gives_way_to_a_scan(void) {
    md_bytes file = make_samples(INDEXED_TAR, 3, 10), twice = {0};
    for (int i = 0; i < 2; i++)
        CHECK_OK(md_bytes_append(&twice, file.items, file.count, &check_error));
    temp_dir_put("twice", twice.items, twice.count);
    file.items[file.count - 3 * MD_TAR_BLOCK + 3] ^= 1;
    temp_dir_put("damaged", file.items, file.count);
    md_shard *shard = NULL;
    CHECK_OK(temp_dir_open(&temp_dir.plain, "twice", NULL, &shard));
    CHECK(shard->info.rows == 6);
    shard->format->close(shard);
    CHECK_OK(temp_dir_open(&temp_dir.plain, "damaged", NULL, &shard));
    CHECK(shard->info.rows == 3 && shard->fields[temp_dir_column(shard, "cls")].class_count == 2);
    shard->format->close(shard);
    free(file.items);
    free(twice.items);
}

static void test_a_size_over_8_gb_survives_a_header(void) {
    uint8_t block[MD_TAR_BLOCK];
    md_tar_header header;
    md_tar_header_make(block, '0', "big", UINT64_C(9) << 30);
    CHECK(md_tar_header_parse(block, &header) && header.size == UINT64_C(9) << 30);
}

int main(void) {
    temp_dir_begin();
    for (archive_kind kind = 0; kind < ARCHIVE_KINDS; kind++) {
        test_a_sample_or_a_block_is_one_read(kind);
        test_a_second_open_reads_a_small_index_and_nothing_else(kind);
    }
    test_opening_takes_few_reads();
    test_an_index_that_is_damaged_or_moved_gives_way_to_a_scan();
    test_a_size_over_8_gb_survives_a_header();
    temp_dir_end();
    return 0;
}

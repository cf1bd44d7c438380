/* Seeded damage to files that pyarrow wrote, and to our own. The sanitizers watch the rest.
 * An argument multiplies the number of rounds. */
#include "test_parquet.h"

enum {
    /* Far above what any of these files needs, and far below what a damaged size may say. */
    LARGEST_ALLOCATION = 64 << 20
};

static md_bytes load(const char *folder, const char *name) {
    char path[4200];
    snprintf(path, sizeof path, "%s/test_parquet_files/%s.parquet", folder, name);
    md_buffer *contents = NULL;
    CHECK_OK(md_storage_read_whole(temp_dir.plain.storage, path, &contents, &check_error));
    md_bytes file = {0};
    CHECK_OK(md_bytes_append(&file, contents->data, contents->size, &check_error));
    md_buffer_release(contents);
    return file;
}

static md_status hash_rows(md_shard *shard, const int *columns, size_t width, int64_t first,
                           int64_t count, uint64_t *hash) {
    CHECK((uint64_t)count * width * sizeof(md_value) < LARGEST_ALLOCATION);
    md_rows *rows = md_rows_new(count, width);
    CHECK(rows);
    md_status status = shard->format->read(shard, columns, first, rows, &check_error);
    for (int64_t row = 0; status == MD_OK && row < count; row++) {
        md_value *values = md_rows_at(rows, row, 0);
        for (size_t i = 0; i < width; i++) /* the ends of a long value will do */
            if (values[i].size > 1000)
                values[i] = md_value_bytes(values[i].data + values[i].size - 100, 100);
        *hash = md_key_derive(*hash, hash_row(shard, columns, width, values));
    }
    md_rows_release(rows);
    return status;
}

/* By blocks, and then by parts that cut pages. */
static md_status hash_shard(md_shard *shard, uint64_t *hash) {
    int columns[MOST_COLUMNS];
    size_t width = all_columns(shard, columns);
    md_layout layout = {0};
    md_status status = shard->format->layout(shard, columns, width, &layout, &check_error);
    int64_t rows = 0;
    for (size_t i = 0; status == MD_OK && i < layout.blocks.count; i++) {
        status = hash_rows(shard, columns, width, rows, layout.blocks.items[i].rows, hash);
        rows += layout.blocks.items[i].rows;
    }
    free(layout.blocks.items);
    MD_TRY(status);
    CHECK(rows == shard->info.rows);
    if (rows < 4)
        return MD_OK;
    MD_TRY(hash_rows(shard, columns, width, rows - 1, 1, hash));
    return hash_rows(shard, columns, width, 1, rows / 4, hash);
}

/* A hash of all its values, or 0 if the file is refused. */
static uint64_t try_file(const uint8_t *data, size_t size) {
    md_shard *shard = NULL;
    uint64_t hash = 1;
    md_status status = open_bytes(data, size, &shard);
    if (status == MD_OK) {
        status = hash_shard(shard, &hash);
        shard->format->close(shard);
    }
    if (status == MD_OK)
        return hash;
    CHECK_FAILS(status, MD_ERROR_FORMAT, "some.parquet: ");
    const char *place = shard ? "the page at byte" : size < 8 ? "truncated" : "footer";
    CHECK_FAILS(status, MD_ERROR_FORMAT, place);
    check_that(!strstr(check_error.message, "page_bytes limit"), __FILE__, __LINE__,
               "damage is noticed before it asks for much memory", check_error.message);
    return 0;
}

static void test_a_truncated_file_is_refused(const md_bytes *file) {
    for (size_t size = 0; size < file->count; size += size < 16 ? 1 : 61)
        CHECK(try_file(file->items, size) == 0);
    /* As when a download skips a part. */
    CHECK(try_file(file->items + 100, file->count - 100) == 0);
}

static void test_a_corrupted_file_is_refused_or_read(const md_bytes *file, long rounds) {
    static const uint8_t telling[] = {0, 1, 0x7f, 0x80, 0xff, 0x15, 0x19, 0x1c};
    CHECK(try_file(file->items, file->count) != 0);
    uint8_t *copy = malloc(file->count);
    CHECK(copy);
    md_random random = {.key = file->count};
    long refused = 0;
    for (long round = 0; round < rounds; round++) {
        memcpy(copy, file->items, file->count);
        for (uint64_t left = 1 + md_random_below(&random, 3); left > 0; left--) {
            uint64_t draw = md_random_bits(&random);
            uint8_t *byte = copy + md_random_below(&random, file->count);
            *byte = (uint8_t)(draw % 3 == 0   ? telling[(draw >> 8) % 8]
                              : draw % 3 == 1 ? *byte ^ 1U << (draw >> 8) % 8
                                              : draw >> 8);
        }
        refused += try_file(copy, file->count) == 0;
    }
    CHECK(refused > 0 && refused < rounds);
    free(copy);
}

static void test_no_flipped_bit_in_our_pages_gives_wrong_values(md_bytes *file) {
    uint64_t intact = try_file(file->items, file->count);
    uint32_t footer_size;
    memcpy(&footer_size, file->items + file->count - 8, sizeof footer_size);
    for (size_t at = 0; at < file->count - 8 - footer_size; at++) {
        file->items[at] ^= 1U << at % 8;
        uint64_t hash = try_file(file->items, file->count);
        file->items[at] ^= 1U << at % 8;
        CHECK(hash == 0 || hash == intact);
    }
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        long rounds;
    } files[] = {
        {"dictionary", 400}, {"delta", 500}, {"row_pages", 400}, {"snappy", 300}, {"gzip", 80},
        {"zstd", 80},        {"lz4", 80},    {"walked", 50},     {"indexed", 50},
    };
    long scale = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    char *folder = realpath(__FILE__, NULL); /* tests start in the build folder */
    CHECK(folder);
    *strrchr(folder, '/') = '\0';
    temp_dir_begin();
    md_limit_set(MD_LIMIT_PAGE_BYTES, LARGEST_ALLOCATION);
    for (size_t i = 0; i < MD_COUNT_OF(files); i++) {
        md_bytes file = load(folder, files[i].name);
        if (i == 0)
            test_a_truncated_file_is_refused(&file);
        test_a_corrupted_file_is_refused_or_read(&file, files[i].rounds * scale);
        free(file.items);
    }

    md_rows *rows = image_rows(6, 50);
    memory_sink sink = memory_sink_with(SIZE_MAX);
    CHECK_OK(write_rows(&sink, image_fields, rows));
    test_a_truncated_file_is_refused(&sink.bytes);
    test_a_corrupted_file_is_refused_or_read(&sink.bytes, 400 * scale);
    test_no_flipped_bit_in_our_pages_gives_wrong_values(&sink.bytes);
    free(sink.bytes.items);
    md_rows_release(rows);
    free(folder);
    temp_dir_end();
    return 0;
}

/* Writing Parquet into memory, and reading it back. */
#ifndef MD_TESTS_FORMAT_TEST_PARQUET_H
#define MD_TESTS_FORMAT_TEST_PARQUET_H

#include "base/numbers.h"
#include "base/random.h"
#include "base/type.h"
#include "format/writer.h"
#include "temp_dir.h"

enum {
    MOST_COLUMNS = 64
};

/* It fails once it would hold more than `room`. */
typedef struct memory_sink {
    md_sink base;
    md_bytes bytes;
    size_t room;
} memory_sink;

static inline md_status memory_sink_write(md_sink *base, const void *data, size_t size,
                                          md_error *error) {
    memory_sink *sink = (memory_sink *)base;
    if (sink->bytes.count + size > sink->room)
        return md_fail(error, MD_ERROR_STORAGE, "the disk is full");
    return md_bytes_append(&sink->bytes, data, size, error);
}

static inline memory_sink memory_sink_with(size_t room) {
    static const md_sink_backend backend = {.write = memory_sink_write};
    return (memory_sink){.base = {.backend = &backend, .url = "memory"}, .room = room};
}

/* The caller closes and frees it. */
static inline md_store *new_store(memory_sink *sink, const md_field *fields, size_t count) {
    md_store *store = calloc(1, md_parquet_writer.size);
    CHECK(store);
    *store = (md_store){.sink = &sink->base, .fields = fields, .field_count = count};
    return store;
}

/* `rows` has a column for each field, and then the keys. */
static inline md_status write_rows(memory_sink *sink, const md_field *fields, md_rows *rows) {
    md_store *writer = new_store(sink, fields, rows->width - 1);
    md_status status = md_parquet_writer.open(writer, &check_error);
    for (int64_t row = 0; row < rows->count && status == MD_OK; row++) {
        const md_value *values = md_rows_at(rows, row, 0);
        status = md_parquet_writer.write(writer, values[writer->field_count], values, &check_error);
    }
    if (status == MD_OK)
        status = md_parquet_writer.finish(writer, &check_error);
    md_parquet_writer.close(writer);
    free(writer);
    return status;
}

static inline md_value random_bytes(md_rows *rows, size_t size, md_random *random) {
    uint64_t *words = md_arena_alloc(&rows->arena, size + sizeof *words);
    CHECK(words);
    for (size_t i = 0; i <= size / sizeof *words; i++)
        words[i] = md_random_bits(random);
    return md_value_bytes(words, size);
}

static inline md_value key_for(md_rows *rows, int64_t row) {
    const char *key = md_arena_printf(&rows->arena, "cat/%d.jpg", (int)row);
    CHECK(key);
    return md_value_bytes(key, strlen(key));
}

static const md_field image_fields[] = {
    {.name = "image", .type = MD_TYPE_BYTES, .is_image = true},
    {.name = "label", .type = MD_TYPE_INT64},
};

static inline md_rows *image_rows(int64_t count, size_t image_bytes) {
    md_rows *rows = md_rows_new(count, MD_COUNT_OF(image_fields) + 1);
    CHECK(rows);
    md_random random = {.key = 1};
    for (int64_t row = 0; row < count; row++) {
        *md_rows_at(rows, row, 0) = random_bytes(rows, image_bytes + row % 50, &random);
        *md_rows_at(rows, row, 1) = md_value_integer(row % 11 - 1);
        *md_rows_at(rows, row, 2) = key_for(rows, row);
    }
    return rows;
}

/* The readable fields, and then the key. Returns how many that is. */
static inline size_t all_columns(const md_shard *shard, int *columns) {
    size_t width = 0;
    for (size_t i = 0; i < shard->field_count && width < MOST_COLUMNS - 1; i++)
        if (shard->fields[i].type != MD_TYPE_UNSUPPORTED)
            columns[width++] = (int)i;
    columns[width++] = MD_COLUMN_KEY;
    return width;
}

/* Goes over every byte that the values point to. */
static inline uint64_t hash_row(const md_shard *shard, const int *columns, size_t width,
                                const md_value *values) {
    uint64_t hash = 0;
    for (size_t i = 0; i < width; i++) {
        const md_field *field = columns[i] < 0 ? NULL : &shard->fields[columns[i]];
        hash = md_key_derive(hash, values[i].state);
        if (values[i].state != MD_VALUE_PRESENT)
            continue;
        hash = field && md_type_is_number(field->type) && !field->is_list
                   ? md_key_derive(hash, (uint64_t)values[i].integer)
                   : md_key_hash(hash, values[i].data, values[i].size);
    }
    return hash;
}

static inline md_status open_bytes(const uint8_t *data, size_t size, md_shard **shard) {
    temp_dir_put("some.parquet", data, size);
    return md_parquet_format.open(&temp_dir.plain, "some.parquet", shard, &check_error);
}

#endif

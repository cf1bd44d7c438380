/* Our own files. The Python tests give them to other readers. */
#include "test_parquet.h"

static md_shard *write_and_open(const md_field *fields, md_rows *rows) {
    memory_sink sink = memory_sink_with(SIZE_MAX);
    CHECK_OK(write_rows(&sink, fields, rows));
    md_shard *shard = NULL;
    CHECK_OK(open_bytes(sink.bytes.items, sink.bytes.count, &shard));
    free(sink.bytes.items);
    CHECK(shard->info.rows == rows->count && shard->field_count == rows->width - 1);
    return shard;
}

static void check_read(md_shard *shard, const int *columns, size_t width, md_rows *written,
                       int64_t first, int64_t count) {
    md_rows *read = temp_dir_read(shard, columns, width, first, count);
    for (int64_t row = 0; row < count; row++)
        CHECK(hash_row(shard, columns, width, md_rows_at(read, row, 0)) ==
              hash_row(shard, columns, width, md_rows_at(written, first + row, 0)));
    md_rows_release(read);
}

static md_value random_number(md_type type, md_random *random) {
    int64_t bits = (int64_t)md_random_bits(random);
    int spare = 64 - 8 * (int)md_type_size(type);
    switch (type) {
    case MD_TYPE_BOOL:
        return md_value_integer(bits & 1);
    case MD_TYPE_INT8:
    case MD_TYPE_INT16:
    case MD_TYPE_INT32:
        return md_value_integer(bits >> spare);
    case MD_TYPE_FLOAT16:
    case MD_TYPE_FLOAT32:
        return md_value_real((double)(bits % 2048) / 8);
    case MD_TYPE_FLOAT64:
        return md_value_real(md_random_unit(random));
    default:
        return md_value_integer((int64_t)((uint64_t)bits >> spare));
    }
}

static md_value random_value(md_rows *rows, const md_field *field, size_t longest,
                             md_random *random) {
    if (md_random_below(random, 5) == 0)
        return (md_value){0};
    if (md_type_is_number(field->type) && !field->is_list)
        return random_number(field->type, random);
    size_t count = md_random_below(random, longest + 1);
    md_value value = random_bytes(rows, count * md_type_size(field->type), random);
    for (size_t i = 0; field->type == MD_TYPE_BOOL && i < count; i++)
        ((uint8_t *)value.data)[i] &= 1;
    return value;
}

/* Short values share a page, and long ones have one each. */
static void test_every_type_comes_back(int64_t count, size_t longest) {
    static const char *const classes[] = {"b \"quoted\"\\", "a\n\xc3\xa9"};
    md_field fields[MOST_COLUMNS] = {
        {.name = "photo.bytes", .type = MD_TYPE_BYTES, .is_image = true},
        {.name = "photo.path", .type = MD_TYPE_TEXT},
        {.name = "mask", .type = MD_TYPE_BYTES, .is_image = true},
        {.name = "json.\"label\"", .type = MD_TYPE_INT64, .classes = classes, .class_count = 2},
    };
    size_t width = 4;
    md_arena names = {0};
    for (md_type type = MD_TYPE_BOOL; type <= MD_TYPE_NPY; type++)
        for (int is_list = 0; type != MD_TYPE_BFLOAT16 && is_list <= md_type_is_number(type);
             is_list++)
            fields[width++] = (md_field){
                .name = md_arena_printf(&names, "%s%d", md_type_name(type), is_list),
                .type = type,
                .is_list = is_list,
            };
    md_rows *rows = md_rows_new(count, width + 1);
    CHECK(rows);
    md_random random = {.key = longest};
    for (int64_t row = 0; row < count; row++) {
        for (size_t i = 0; i < width; i++)
            *md_rows_at(rows, row, i) = random_value(rows, &fields[i], longest, &random);
        *md_rows_at(rows, row, width) = key_for(rows, row);
    }

    md_shard *shard = write_and_open(fields, rows);
    for (size_t i = 0; i < width; i++) {
        const md_field *read = &shard->fields[i];
        CHECK(strcmp(read->name, fields[i].name) == 0 && read->type == fields[i].type);
        CHECK(read->is_list == fields[i].is_list && read->is_image == fields[i].is_image);
        CHECK(read->class_count == fields[i].class_count);
        for (size_t k = 0; k < read->class_count; k++)
            CHECK(strcmp(read->classes[k], classes[k]) == 0);
    }
    int columns[MOST_COLUMNS];
    all_columns(shard, columns);
    check_read(shard, columns, width + 1, rows, 0, count);
    for (int64_t row = 0; row < count; row += 3)
        check_read(shard, columns, width + 1, rows, row, MD_MIN(1 + row % 4, count - row));
    shard->format->close(shard);
    md_rows_release(rows);
    md_arena_free(&names);
}

static void test_a_block_is_one_read_and_so_is_a_sample(void) {
    md_rows *rows = image_rows(2000, 5000);
    md_shard *shard = write_and_open(image_fields, rows);
    static const int columns[] = {0, 1};
    md_layout layout = {0};
    temp_dir_traffic();
    CHECK_OK(shard->format->layout(shard, columns, 2, &layout, &check_error));
    CHECK(layout.access == MD_ACCESS_RANGES && layout.blocks.count == 3);
    CHECK(temp_dir_traffic().requests == 0);
    for (int64_t i = 0, first = 0; i < 3; first += layout.blocks.items[i++].rows) {
        check_read(shard, columns, 2, rows, first, layout.blocks.items[i].rows);
        CHECK(temp_dir_traffic().requests == 1);
        /* The first sample of a row group fetches its offset index and its labels too. */
        check_read(shard, columns, 2, rows, first, 1);
        CHECK(temp_dir_traffic().requests <= 3);
    }
    for (int64_t row = 0; row < rows->count; row += 37) {
        check_read(shard, columns, 2, rows, row, 1);
        md_traffic traffic = temp_dir_traffic();
        CHECK(traffic.requests == 1 && traffic.bytes < md_rows_at(rows, row, 0)->size + 48);
    }
    free(layout.blocks.items);
    shard->format->close(shard);
    md_rows_release(rows);
}

typedef struct shared_file {
    md_shard *shard;
    md_rows *written;
} shared_file;

static md_status read_some(void *context, size_t index, md_error *error) {
    (void)error;
    const shared_file *file = context;
    md_random random = {.key = index};
    for (int i = 0; i < 100; i++)
        check_read(file->shard, (int[]){0, 1, MD_COLUMN_KEY}, 3, file->written,
                   (int64_t)md_random_below(&random, (uint64_t)file->written->count - 2),
                   1 + i % 2);
    return MD_OK;
}

static void test_threads_share_a_file(void) {
    shared_file file = {.written = image_rows(3000, 2000)};
    file.shard = write_and_open(image_fields, file.written);
    CHECK_OK(md_parallel_run(read_some, &file, 8, 8, NULL, &check_error));
    file.shard->format->close(file.shard);
    md_rows_release(file.written);
}

static void test_memory_holds_one_row_group(void) {
    md_rows *rows = image_rows(1, 100000);
    memory_sink sink = memory_sink_with(SIZE_MAX);
    md_store *writer = new_store(&sink, image_fields, 2);
    CHECK_OK(md_parquet_writer.open(writer, &check_error));
    for (uint64_t written = 1; written <= 100; written++) {
        CHECK_OK(md_parquet_writer.write(writer, rows->values[2], rows->values, &check_error));
        CHECK(sink.base.size + MD_BLOCK_BYTES + 100000 > written * 100000);
    }
    uint64_t foreseen = sink.base.size + writer->pending_bytes;
    CHECK_OK(md_parquet_writer.finish(writer, &check_error));
    CHECK(llabs((long long)(sink.base.size - foreseen)) < 2000);
    md_parquet_writer.close(writer);
    free(writer);
    free(sink.bytes.items);
    md_rows_release(rows);
}

static void test_a_failed_write_is_reported(void) {
    md_rows *rows = image_rows(3, 100);
    md_status status = MD_ERROR_STORAGE;
    for (size_t room = 0; status != MD_OK; room += 13) {
        memory_sink sink = memory_sink_with(room);
        status = write_rows(&sink, image_fields, rows);
        if (status == MD_OK)
            CHECK(memcmp(sink.bytes.items + sink.bytes.count - 4, "PAR1", 4) == 0 && room > 300);
        else
            CHECK_FAILS(status, MD_ERROR_STORAGE, "the disk is full");
        free(sink.bytes.items);
    }
    memory_sink sink = memory_sink_with(SIZE_MAX);
    rows->values[0].size = INT32_MAX;
    CHECK_FAILS(write_rows(&sink, image_fields, rows), MD_ERROR_ARGUMENT, "under 2 GB");
    free(sink.bytes.items);
    md_rows_release(rows);
}

int main(void) {
    temp_dir_begin();
    test_every_type_comes_back(0, 0);
    test_every_type_comes_back(1, 9);
    test_every_type_comes_back(700, 5);
    test_every_type_comes_back(40, 700);
    test_a_block_is_one_read_and_so_is_a_sample();
    test_threads_share_a_file();
    test_memory_holds_one_row_group();
    test_a_failed_write_is_reported();
    temp_dir_end();
    return 0;
}

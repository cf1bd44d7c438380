/* Every writer but LMDB's under the sanitizers, and seeded damage to the files that list a pack. */
#include "base/numbers.h"
#include "base/random.h"
#include "temp_dir.h"

enum {
    SAMPLES = 40,
    ROUNDS = 120,
};

static const char *const classes[] = {"..", "", "a \"dog\""};
static const md_field fields[] = {
    {.name = "image", .type = MD_TYPE_BYTES, .is_image = true},
    {.name = "label", .type = MD_TYPE_INT8, .classes = classes, .class_count = 3},
    {.name = "half", .type = MD_TYPE_FLOAT16},
    {.name = "list", .type = MD_TYPE_BFLOAT16, .is_list = true},
};

static size_t make_key(md_random *random, char *key) {
    size_t size = 1 + md_random_below(random, md_random_below(random, 8) ? 6 : 340);
    for (size_t i = 0; i < size; i++)
        key[i] = "./%~$_a\xc3\xa9"[md_random_below(random, 9)];
    return size;
}

static void pack(const char *format, size_t width) {
    md_writer *writer;
    CHECK_OK(md_writer_open(format, &(md_writer_options){.format = format}, &writer, &check_error));
    CHECK_OK(md_writer_declare(writer, fields, width, &check_error));
    md_random random = {0};
    for (int row = 0; row < SAMPLES; row++) {
        char key[340];
        uint16_t half = 0xc100, list[] = {0x3f80, 0x4040}; /* -2.5; 1 and 3 */
        md_array arrays[] = {
            {.type = MD_TYPE_BYTES, .dims = 1, .shape = {2}, .data = &row, .size = 2},
            {.type = MD_TYPE_INT8, .data = &(int8_t){(int8_t)(row % 4 - 1)}, .size = 1},
            {.type = MD_TYPE_FLOAT16, .data = &half, .size = 2},
            {.type = MD_TYPE_BFLOAT16, .dims = 1, .shape = {2}, .data = list, .size = 3},
        };
        const md_array *values[] = {&arrays[0], &arrays[1], &arrays[2], &arrays[3]};
        if (width == MD_COUNT_OF(fields))
            CHECK_FAILS(md_writer_write(writer, NULL, 0, values, &check_error), MD_ERROR_ARGUMENT,
                        "does not match its shape");
        arrays[3].size = sizeof list;
        CHECK_OK(md_writer_write(writer, key, make_key(&random, key), values, &check_error));
    }
    CHECK_OK(md_writer_finish(writer, &check_error));
    CHECK_FAILS(md_writer_finish(writer, &check_error), MD_ERROR_ARGUMENT, "finished");
    md_writer_free(writer);
}

static void test_values_come_back(const char *format, size_t width) {
    pack(format, width);
    md_shard *shard;
    CHECK_OK(temp_dir_open(&temp_dir.plain, format, NULL, &shard));
    int columns[MD_COUNT_OF(fields)] = {0};
    for (size_t i = 1; i < width; i++)
        columns[i] = temp_dir_column(shard, fields[i].name);
    CHECK(shard->fields[0].type == MD_TYPE_BYTES);
    CHECK(shard->info.rows == SAMPLES && shard->fields[columns[1]].class_count == 3);
    md_rows *rows = temp_dir_read(shard, columns, width, 0, SAMPLES);
    for (int row = 0; row < SAMPLES; row++) {
        const md_value *values = md_rows_at(rows, row, 0);
        CHECK(values[0].size == 2 && values[0].data[0] == row && values[1].integer == row % 4 - 1);
        float list[2];
        if (width < MD_COUNT_OF(fields))
            continue;
        CHECK(values[2].real == -2.5 && values[3].size == sizeof list);
        memcpy(list, values[3].data, sizeof list);
        CHECK(list[0] == 1 && list[1] == 3);
    }
    md_rows_release(rows);
    shard->format->close(shard);
}

static void test_a_damaged_list_is_refused_or_read(const char *folder, const char *path) {
    md_buffer *text;
    CHECK_OK(md_storage_read_whole(temp_dir.plain.storage, path, &text, &check_error));
    md_random random = {0};
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        /* Half of the damage goes near the end, where the fields are. */
        size_t reach = round % 2 ? text->size : MD_MIN(text->size, 250);
        uint8_t *byte = text->data + text->size - 1 - md_random_below(&random, reach), kept = *byte;
        *byte = (uint8_t) "\"\n\\[]{}./-09a\0"[md_random_below(&random, 14)];
        temp_dir_put(path, text->data, round % 8 ? text->size : (size_t)(byte - text->data));
        *byte = kept;
        md_shard *shard;
        if (temp_dir_open(&temp_dir.plain, folder, NULL, &shard) != MD_OK) {
            CHECK(strstr(check_error.message, folder));
            refused++;
            continue;
        }
        md_rows_release(temp_dir_read(shard, (int[]){0, MD_COLUMN_KEY}, 2, 0, shard->info.rows));
        shard->format->close(shard);
    }
    CHECK(refused > 0 && refused < ROUNDS);
    md_buffer_release(text);
}

int main(void) {
    temp_dir_begin();
    static const char *const containers[] = {"parquet", "tar", "zip", "msgpack"};
    for (size_t i = 0; i < MD_COUNT_OF(containers); i++)
        test_values_come_back(containers[i], MD_COUNT_OF(fields));
    test_values_come_back("folder", 2);
    test_a_damaged_list_is_refused_or_read("folder", "folder/_SAMPLES");
    test_a_damaged_list_is_refused_or_read("tar", "tar/_MANIFEST");
    temp_dir_end();
    return 0;
}

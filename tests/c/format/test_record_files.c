/* What MessagePack files and LMDBs cost to read, and seeded damage to them and to their indexes. */
#include "damage.h"
#include "format/index/shard.h"
#include "record_maker.h"

enum {
    SAMPLES = 6,
    INLINE_IMAGE = 8,
    SMALL_IMAGE = 40,
    LARGE_IMAGE = 50000,
    ROUNDS = 400,
    MAX_COLUMNS = 16,
};

static md_status open_file(record_kind kind, const uint8_t *data, size_t size, md_shard **shard) {
    temp_dir_put("records", data, size);
    return temp_dir_open(&temp_dir.plain, "records", kind == MSGPACK_STREAM ? "msgpack" : "lmdb",
                         shard);
}

static md_shard *open_sound(record_kind kind, size_t image_size) {
    md_bytes file = make_records(kind, SAMPLES, image_size);
    md_shard *shard = NULL;
    CHECK_OK(open_file(kind, file.items, file.count, &shard));
    free(file.items);
    return shard;
}

/* Reads every value. False if the file turns out to be damaged. */
static bool read_everything(md_shard *shard) {
    int columns[MAX_COLUMNS] = {MD_COLUMN_KEY};
    size_t width = 1;
    for (size_t i = 0; i < shard->field_count && width < MAX_COLUMNS; i++)
        if (shard->fields[i].type != MD_TYPE_UNSUPPORTED)
            columns[width++] = (int)i;
    md_layout layout = {0};
    CHECK_OK(shard->format->layout(shard, columns, width, &layout, &check_error));
    free(layout.blocks.items);
    md_rows *rows = md_rows_new(shard->info.rows, width);
    CHECK(rows);
    md_status status = shard->format->read(shard, columns, 0, rows, &check_error);
    if (status != MD_OK)
        CHECK_FAILS(status, MD_ERROR_FORMAT, "records: ");
    for (size_t i = 0; status == MD_OK && i < (size_t)rows->count * width; i++)
        touch_value(&rows->values[i], i % width ? &shard->fields[columns[i % width]]
                                                : &(md_field){.type = MD_TYPE_TEXT});
    md_rows_release(rows);
    return status == MD_OK;
}

/* The number of samples, or -1 if the file is refused. */
static int64_t try_file(record_kind kind, const uint8_t *data, size_t size) {
    md_shard *shard = NULL;
    md_status status = open_file(kind, data, size, &shard);
    if (status != MD_OK) {
        CHECK_FAILS(status, MD_ERROR_FORMAT, "records: ");
        return -1;
    }
    int64_t rows = read_everything(shard) ? shard->info.rows : -1;
    shard->format->close(shard);
    return rows;
}

static void test_neighbours_take_one_read_and_labels_little(record_kind kind) {
    md_shard *shard = open_sound(kind, LARGE_IMAGE);
    const int columns[] = {temp_dir_column(shard, "image"), temp_dir_column(shard, "label")};
    for (size_t skipped = 0; skipped < 2; skipped++) {
        temp_dir_traffic();
        md_rows *rows = temp_dir_read(shard, columns + skipped, 2 - skipped, 1, SAMPLES - 1);
        md_traffic traffic = temp_dir_traffic();
        CHECK(skipped ? traffic.bytes < LARGE_IMAGE / 4 : traffic.requests == 1);
        for (int row = 0; row < rows->count; row++) {
            CHECK(md_rows_at(rows, row, 1 - skipped)->integer == row + 1);
            CHECK(skipped || md_rows_at(rows, row, 0)->data[LARGE_IMAGE - 1] == row + 1);
        }
        md_rows_release(rows);
    }
    shard->format->close(shard);
}

static void test_damage_is_refused_or_read(record_kind kind, size_t image_size) {
    md_bytes file = make_records(kind, SAMPLES, image_size);
    CHECK(try_file(kind, file.items, file.count) == SAMPLES);
    /* A stream that ends between two samples is a shorter stream. */
    for (size_t cut = 0, each = file.count / SAMPLES; cut < file.count; cut += 37) {
        bool is_stream = kind == MSGPACK_STREAM && cut > 0 && cut % each == 0;
        CHECK(try_file(kind, file.items, cut) == (is_stream ? (int64_t)(cut / each) : -1));
    }
    md_random random = {.key = kind};
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t *copy = damaged_copy(file.items, file.count, &random);
        refused += try_file(kind, copy, file.count) < 0;
        free(copy);
    }
    CHECK(refused > 0 && refused < ROUNDS);
    free(file.items);
}

/* As if the cache's checksum had been made to fit. */
static void test_an_index_that_loads_can_be_read(record_kind kind) {
    md_shard *shard = open_sound(kind, SMALL_IMAGE);
    md_sample_index *index = &((md_indexed_shard *)shard)->index;
    md_buffer *good = md_buffer_retain(index->arena.buffers.items[0]);
    md_random random = {.key = kind};
    int loaded = 0;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        uint8_t *bytes = damaged_copy(good->data, good->size, &random);
        md_buffer *blob = md_buffer_wrap(bytes, good->size);
        CHECK(blob);
        md_sample_index_free(index);
        if (md_sample_index_load(index, blob, md_cursor_over(bytes, good->size), shard->info.size,
                                 &check_error) == MD_OK) {
            md_indexed_finish(&(md_indexed_shard *){(md_indexed_shard *)shard}, NULL);
            read_everything(shard);
            loaded++;
        }
        md_buffer_release(blob);
        free(bytes);
    }
    CHECK(loaded > 0 && loaded < 2 * ROUNDS);
    md_buffer_release(good);
    shard->format->close(shard);
}

int main(void) {
    temp_dir_begin();
    for (record_kind kind = 0; kind < RECORD_KINDS; kind++) {
        test_neighbours_take_one_read_and_labels_little(kind);
        test_damage_is_refused_or_read(kind, INLINE_IMAGE);
        test_damage_is_refused_or_read(kind, SMALL_IMAGE);
        test_an_index_that_loads_can_be_read(kind);
    }
    temp_dir_end();
    return 0;
}

/* Seeded damage to archives and to their indexes. The sanitizers watch the rest. */
#include "archive_maker.h"
#include "base/random.h"
#include "base/type.h"
#include "format/index/shard.h"

enum {
    SAMPLES = 10,
    IMAGE_BYTES = 40,
    ROUNDS = 300,
    MAX_COLUMNS = 32,
};

/* Reads every value, and gives the number of rows whose first field is the image it was. */
static int read_everything(md_shard *shard) {
    int columns[MAX_COLUMNS], intact = 0;
    size_t width = 0;
    for (size_t i = 0; i < shard->field_count && width < MAX_COLUMNS - 1; i++) {
        if (shard->fields[i].type != MD_TYPE_UNSUPPORTED)
            columns[width++] = (int)i;
    }
    columns[width++] = MD_COLUMN_KEY;
    md_layout layout = {0};
    CHECK_OK(shard->format->layout(shard, columns, width, &layout, &check_error));
    free(layout.blocks.items);
    md_rows *rows = temp_dir_read(shard, columns, width, 0, shard->info.rows);
    for (int64_t row = 0; row < rows->count; row++) {
        char image[IMAGE_BYTES] = {0};
        snprintf(image, sizeof image, "%06d", (int)row);
        for (size_t i = 0; i + 1 < width; i++) {
            const md_value *value = md_rows_at(rows, row, i);
            const md_field *field = &shard->fields[columns[i]];
            if (value->state != MD_VALUE_PRESENT ||
                (md_type_is_number(field->type) && !field->is_list))
                continue;
            bool is_same =
                md_key_hash(0, value->data, value->size) == md_key_hash(0, image, sizeof image);
            intact += i == 0 && is_same;
        }
    }
    md_rows_release(rows);
    return intact;
}

/* The number of intact images, or -1 if the file is refused. */
static int try_file(const uint8_t *data, size_t size, archive_kind kind) {
    temp_dir_put("damaged", data, size);
    md_shard *shard = NULL;
    md_status status =
        temp_dir_open(&temp_dir.plain, "damaged", kind >= STORED_ZIP ? "zip" : "tar", &shard);
    if (status != MD_OK) {
        CHECK_FAILS(status, MD_ERROR_FORMAT, "damaged: ");
        return -1;
    }
    int intact = read_everything(shard);
    shard->format->close(shard);
    return intact;
}

static void test_a_truncated_archive_is_refused(archive_kind kind) {
    md_bytes file = make_samples(kind, SAMPLES, IMAGE_BYTES);
    CHECK(try_file(file.items, file.count, kind) == SAMPLES);
    /* Half of a tar's end marker is enough to show that nothing is missing. */
    size_t enough = file.count - (kind >= STORED_ZIP ? 0 : MD_TAR_BLOCK);
    for (size_t size = 0; size < enough; size += kind >= STORED_ZIP ? 7 : MD_TAR_BLOCK / 2)
        CHECK(try_file(file.items, size, kind) == -1);
    free(file.items);
}

static void spoil(uint8_t *data, size_t size, md_random *random) {
    static const uint8_t telling[] = {0, 1, 0x7f, 0x80, 0xff, '7', '/', '.'};
    for (uint64_t left = 1 + md_random_below(random, 4); left > 0; left--) {
        uint64_t draw = md_random_bits(random);
        data[md_random_below(random, size)] = draw & 1 ? telling[(draw >> 1) % 8] : draw >> 8;
    }
}

/* Gives headers their checksums again, so that damage gets past them. */
static void reseal(uint8_t *data, size_t size) {
    for (uint8_t *block = data; block + MD_TAR_BLOCK <= data + size; block += MD_TAR_BLOCK) {
        if (memcmp(block + 257, "ustar", 5) != 0)
            continue;
        memset(block + 148, ' ', 8);
        unsigned sum = 0;
        for (size_t i = 0; i < MD_TAR_BLOCK; i++)
            sum += block[i];
        snprintf((char *)block + 148, 7, "%06o", sum & 0777777);
    }
}

static void test_a_corrupted_archive_is_refused_or_read(archive_kind kind) {
    md_bytes file = make_samples(kind, SAMPLES, IMAGE_BYTES);
    uint8_t *copy = malloc(file.count);
    CHECK(copy);
    md_random random = {.key = kind};
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        memcpy(copy, file.items, file.count);
        if (kind >= STORED_ZIP) {
            spoil(copy, file.count, &random);
        } else {
            /* A block's name, size, type and link lie at its start. */
            uint8_t *block =
                copy + md_random_below(&random, file.count / MD_TAR_BLOCK) * MD_TAR_BLOCK;
            spoil(round % 2 ? block + 124 : block, 36, &random);
            block[156] = round % 5 ? block[156] : "125LKxgS"[md_random_below(&random, 8)];
            reseal(copy, file.count);
        }
        refused += try_file(copy, file.count, kind) < 0;
    }
    CHECK(refused < ROUNDS && (refused > 0 || kind == INDEXED_TAR));
    free(copy);
    free(file.items);
}

static void test_no_flipped_bit_in_a_zip_gives_wrong_bytes(archive_kind kind) {
    md_bytes file = make_samples(kind, 1, IMAGE_BYTES);
    for (size_t at = 0; at < file.count; at++) {
        file.items[at] ^= 1U << at % 8;
        temp_dir_put("flipped", file.items, file.count);
        file.items[at] ^= 1U << at % 8;
        md_shard *shard = NULL;
        if (temp_dir_open(&temp_dir.plain, "flipped", "zip", &shard) != MD_OK)
            continue;
        md_rows *rows = temp_dir_read(shard, (int[]){0}, 1, 0, 1);
        bool has_image = shard->fields[0].type == MD_TYPE_BYTES;
        CHECK(!has_image || rows->values[0].state != MD_VALUE_PRESENT ||
              read_everything(shard) == 1);
        md_rows_release(rows);
        shard->format->close(shard);
    }
    free(file.items);
}

static md_bytes index_of(const md_indexed_shard *archive) {
    const md_buffer *blob = archive->index.arena.buffers.items[0];
    md_bytes copy = {0};
    CHECK_OK(md_bytes_append(&copy, blob->data, blob->size, &check_error));
    return copy;
}

/* As if the cache's checksum had been made to fit. */
static void test_an_index_that_loads_can_be_read(archive_kind kind) {
    md_bytes file = make_samples(kind, SAMPLES, IMAGE_BYTES);
    temp_dir_put("whole", file.items, file.count);
    md_shard *shard = NULL;
    CHECK_OK(temp_dir_open(&temp_dir.plain, "whole", NULL, &shard));
    md_indexed_shard *archive = (md_indexed_shard *)shard;
    md_bytes good = index_of(archive);
    md_random random = {.key = kind};
    int loaded = 0;
    for (int round = 0; round < 4 * ROUNDS; round++) {
        uint8_t *bytes = malloc(good.count);
        md_buffer *blob = md_buffer_wrap(bytes, good.count);
        CHECK(bytes && blob);
        spoil(memcpy(bytes, good.items, good.count), good.count, &random);
        md_sample_index_free(&archive->index);
        if (md_sample_index_load(&archive->index, blob, md_cursor_over(bytes, good.count),
                                 file.count, &check_error) == MD_OK) {
            md_indexed_finish(&(md_indexed_shard *){archive}, NULL);
            read_everything(shard);
            loaded++;
        }
        md_buffer_release(blob);
        free(bytes);
    }
    CHECK(loaded > 0 && loaded < 4 * ROUNDS);
    shard->format->close(shard);
    free(good.items);
    free(file.items);
}

int main(void) {
    temp_dir_begin();
    for (archive_kind kind = 0; kind < ARCHIVE_KINDS; kind++) {
        test_a_truncated_archive_is_refused(kind);
        test_a_corrupted_archive_is_refused_or_read(kind);
        test_an_index_that_loads_can_be_read(kind);
    }
    test_no_flipped_bit_in_a_zip_gives_wrong_bytes(STORED_ZIP);
    test_no_flipped_bit_in_a_zip_gives_wrong_bytes(DEFLATED_ZIP);
    temp_dir_end();
    return 0;
}

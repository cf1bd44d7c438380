#include "format/index/sample_index.h"

#include "base/numbers.h"

#include <stdlib.h>

enum {
    /* A sample is coded against the one before it, but for the first of each run of this many. */
    RESTART_ROWS = 8,
    RESTART_BYTES = sizeof(uint64_t),
    KIND_BITS = 3,
    FLAG_LIST = 1,
    FLAG_IMAGE = 2,
    FLAG_EXIF_ROTATE = 4,
    FLAG_REDUNDANT = 8,
};

md_status md_index_schema_add(md_index_schema *schema, md_field field, md_origin origin,
                              md_error *error) {
    MD_TRY(md_vector_reserve(&schema->origins, 1, error));
    MD_TRY(md_vector_push(&schema->fields, field, error));
    return md_vector_push(&schema->origins, origin, error);
}

void md_index_schema_free(md_index_schema *schema) {
    free(schema->fields.items);
    free(schema->origins.items);
    *schema = (md_index_schema){0};
}

void md_sample_index_add(md_sample_index_builder *builder, const char *key, size_t key_size,
                         int64_t label, size_t part_count) {
    md_byte_writer *out = &builder->samples;
    if (builder->rows++ % RESTART_ROWS == 0) {
        md_put_bytes(&builder->restarts, &(uint64_t){out->bytes.count}, RESTART_BYTES);
        builder->key_size = builder->end = 0;
    }
    md_put_name(out, builder->key, builder->key_size, key, key_size);
    md_put_zigzag(out, (uint64_t)label);
    md_put_varint(out, part_count);
    builder->key = key;
    builder->key_size = key_size;
    builder->identity = md_identity_add_sample(builder->identity, key, key_size, label);
}

static bool is_zipped(md_extent_kind kind) {
    return kind == MD_EXTENT_ZIP_STORED || kind == MD_EXTENT_ZIP_DEFLATED;
}

void md_sample_index_add_part(md_sample_index_builder *builder, size_t number,
                              const md_extent *extent) {
    md_byte_writer *out = &builder->samples;
    md_extent_kind kind = extent->kind;
    if (kind == MD_EXTENT_RANGE && extent->data && extent->size <= MD_INLINE_BYTES)
        kind = MD_EXTENT_INLINE;
    md_put_varint(out, number << KIND_BITS | kind);
    md_put_varint(out, extent->size);
    if (kind == MD_EXTENT_INLINE)
        md_put_bytes(out, extent->data, extent->size);
    if (kind == MD_EXTENT_RANGE || is_zipped(kind)) {
        md_put_zigzag(out, extent->range.offset - builder->end);
        builder->end = extent->range.offset + extent->range.size;
    }
    if (kind == MD_EXTENT_ZIP_DEFLATED)
        md_put_varint(out, extent->stored_size);
    if (is_zipped(kind)) {
        md_put_varint(out, extent->range.size - extent->stored_size);
        md_put_bytes(out, &extent->crc, sizeof extent->crc);
    }
    builder->bytes += extent->size;
    builder->identity = md_identity_add_part(builder->identity, extent->size);
}

static void put_optional_text(md_byte_writer *blob, const char *text) {
    md_put_text(blob, text ? text : "");
}

static void put_field(md_byte_writer *blob, const md_field *field, md_origin origin) {
    md_put_text(blob, field->name);
    md_put_varint(blob, field->type);
    md_put_varint(blob, (field->is_list ? FLAG_LIST : 0) | (field->is_image ? FLAG_IMAGE : 0) |
                            (field->exif_rotate ? FLAG_EXIF_ROTATE : 0) |
                            (field->is_redundant ? FLAG_REDUNDANT : 0));
    put_optional_text(blob, field->reason);
    md_put_varint(blob, origin.kind);
    md_put_varint(blob, origin.part);
    put_optional_text(blob, origin.path);
    md_put_varint(blob, origin.share);
    md_put_varint(blob, field->class_count);
    for (size_t i = 0; i < field->class_count; i++)
        md_put_text(blob, field->classes[i]);
}

md_status md_sample_index_save(md_sample_index_builder *builder, const md_index_schema *schema,
                               md_byte_writer *blob, md_error *error) {
    md_put_varint(blob, builder->identity);
    md_put_varint(blob, builder->bytes);
    put_optional_text(blob, schema->notice);
    md_put_varint(blob, schema->leaves_out_many);
    put_optional_text(blob, schema->wrapper);
    put_optional_text(blob, schema->tables);
    md_put_bytes(blob, &schema->records, sizeof schema->records);
    put_optional_text(blob, schema->key_path);
    md_put_varint(blob, schema->fields.count);
    for (size_t i = 0; i < schema->fields.count; i++)
        put_field(blob, &schema->fields.items[i], schema->origins.items[i]);
    md_put_varint(blob, (uint64_t)builder->rows);
    md_put_bytes(blob, builder->restarts.bytes.items, builder->restarts.bytes.count);
    md_put_bytes(blob, builder->samples.bytes.items, builder->samples.bytes.count);
    blob->failed |= builder->restarts.failed || builder->samples.failed;
    md_sample_index_builder_free(builder);
    return md_byte_writer_status(blob, error);
}

void md_sample_index_builder_free(md_sample_index_builder *builder) {
    free(builder->restarts.bytes.items);
    free(builder->samples.bytes.items);
    *builder = (md_sample_index_builder){0};
}

/* Where the run that holds `row` begins among the samples. */
static uint64_t restart_of(const md_sample_index *index, int64_t row) {
    md_cursor restarts = index->restarts;
    md_cursor_take(&restarts, (uint64_t)row / RESTART_ROWS * RESTART_BYTES);
    return md_cursor_le(&restarts, RESTART_BYTES);
}

void md_sample_seek(md_sample_cursor *sample, const md_sample_index *index, int64_t row) {
    sample->rest = index->samples;
    sample->next_row = row - row % RESTART_ROWS;
    sample->parts_left = 0;
    md_cursor_take(&sample->rest, restart_of(index, row));
    while (sample->next_row < row)
        md_sample_next(sample);
}

bool md_sample_next_part(md_sample_cursor *sample, size_t *number, md_extent *extent) {
    if (sample->parts_left == 0)
        return false;
    sample->parts_left--;
    md_cursor *cursor = &sample->rest;
    uint64_t tag = md_cursor_varint(cursor);
    md_extent_kind kind = tag & ((1U << KIND_BITS) - 1);
    *number = tag >> KIND_BITS;
    *extent = (md_extent){.kind = kind, .size = md_cursor_varint(cursor)};
    if (kind == MD_EXTENT_INLINE)
        extent->data = md_cursor_take(cursor, extent->size);
    if (kind != MD_EXTENT_RANGE && !is_zipped(kind))
        return true;
    extent->range.offset = sample->end + md_cursor_zigzag(cursor);
    extent->stored_size = kind == MD_EXTENT_ZIP_DEFLATED ? md_cursor_varint(cursor) : extent->size;
    extent->range.size = extent->stored_size;
    if (is_zipped(kind)) {
        extent->range.size += md_cursor_varint(cursor);
        extent->crc = (uint32_t)md_cursor_le(cursor, sizeof extent->crc);
    }
    sample->end = extent->range.offset + extent->range.size;
    return true;
}

void md_sample_next(md_sample_cursor *sample) {
    size_t number;
    md_extent extent;
    while (md_sample_next_part(sample, &number, &extent))
        continue;
    if (sample->next_row++ % RESTART_ROWS == 0)
        sample->key_size = sample->end = 0;
    md_cursor_name(&sample->rest, sample->key, &sample->key_size, sizeof sample->key);
    sample->label = (int64_t)md_cursor_zigzag(&sample->rest);
    sample->parts_left = md_cursor_count(&sample->rest);
}

md_status md_sample_key(const md_sample_cursor *sample, const char *prefix, md_arena *arena,
                        md_value *value, md_error *error) {
    size_t size = strlen(prefix) + sample->key_size;
    char *text = md_arena_alloc(arena, size + 1);
    if (!text)
        return md_fail_memory(error);
    memcpy(stpcpy(text, prefix), sample->key, sample->key_size + 1);
    *value = md_value_bytes(text, size);
    return MD_OK;
}

/* Whether readers would fill the member of md_value that the field's type promises. */
static bool suits_origin(const md_index_schema *schema, const md_field *field, md_origin origin) {
    enum {
        INTEGER = 1U << MD_TYPE_INT64,
        TEXT = 1U << MD_TYPE_TEXT,
        BYTES = 1U << MD_TYPE_BYTES,
        NESTED = 1U << MD_TYPE_NESTED,
        STRINGS = TEXT | BYTES | 1U << MD_TYPE_NPY | NESTED,
        UNSUPPORTED = 1U << MD_TYPE_UNSUPPORTED,
        JSON_NUMBERS = 1U << MD_TYPE_BOOL | INTEGER | 1U << MD_TYPE_FLOAT64,
        RECORD_NUMBERS = JSON_NUMBERS | 1U << MD_TYPE_UINT64 | 1U << MD_TYPE_FLOAT32,
        NUMBERS = (2U << MD_TYPE_FLOAT64) - (1U << MD_TYPE_BOOL),
    };
    static const struct {
        uint32_t singles, lists;
    } types[] = {
        [MD_ORIGIN_MEMBER] = {NUMBERS | STRINGS, NUMBERS},
        [MD_ORIGIN_IMAGE] = {BYTES, 0},
        [MD_ORIGIN_LABEL] = {INTEGER | TEXT, 0},
        [MD_ORIGIN_JSON] = {JSON_NUMBERS | TEXT | NESTED, JSON_NUMBERS},
        [MD_ORIGIN_RECORD] = {RECORD_NUMBERS | STRINGS | UNSUPPORTED, RECORD_NUMBERS},
        [MD_ORIGIN_RECORD_LABEL] = {INTEGER, 0},
    };
    if (origin.kind >= MD_COUNT_OF(types) || (field->is_image && field->type != MD_TYPE_BYTES) ||
        (origin.kind >= MD_ORIGIN_RECORD && origin.part >= schema->records.part_count))
        return false;
    if (origin.kind == MD_ORIGIN_JSON &&
        (origin.part >= schema->fields.count ||
         strlen(field->name) <= strlen(schema->fields.items[origin.part].name)))
        return false;
    uint32_t allowed = field->is_list ? types[origin.kind].lists : types[origin.kind].singles;
    return (allowed >> field->type) & 1;
}

static md_status load_field(md_sample_index *index, md_cursor *cursor, md_error *error) {
    md_field field = {.name = md_cursor_text(cursor)};
    uint64_t type = md_cursor_varint(cursor), flags = md_cursor_varint(cursor);
    field.type = type <= MD_TYPE_NESTED ? (md_type)type : MD_TYPE_UNSUPPORTED;
    field.is_list = flags & FLAG_LIST;
    field.is_image = flags & FLAG_IMAGE;
    field.exif_rotate = flags & FLAG_EXIF_ROTATE;
    field.is_redundant = flags & FLAG_REDUNDANT;
    const char *reason = md_cursor_text(cursor);
    field.reason = field.type == MD_TYPE_UNSUPPORTED ? reason : NULL;
    md_origin origin = {.kind = md_cursor_byte(cursor)};
    origin.part = md_cursor_varint(cursor);
    origin.path = md_cursor_text(cursor);
    origin.share = (uint32_t)md_cursor_varint(cursor);
    field.class_count = md_cursor_count(cursor);
    if (field.class_count) {
        const char **classes = md_arena_zeroed(&index->arena, field.class_count, sizeof *classes);
        if (!classes)
            return md_fail_memory(error);
        for (size_t i = 0; i < field.class_count; i++)
            classes[i] = md_cursor_text(cursor);
        field.classes = classes;
    }
    if (!suits_origin(&index->schema, &field, origin))
        md_cursor_fail(cursor);
    return md_index_schema_add(&index->schema, field, origin, error);
}

static bool check_samples(const md_sample_index *index, uint64_t file_size) {
    md_sample_cursor sample;
    md_sample_seek(&sample, index, 0);
    for (int64_t row = 0; row < index->rows && !sample.rest.failed; row++) {
        if (row % RESTART_ROWS == 0 &&
            restart_of(index, row) != index->samples.left - sample.rest.left)
            return false;
        md_sample_next(&sample);
        size_t number;
        for (md_extent extent; md_sample_next_part(&sample, &number, &extent);) {
            md_range range = extent.range;
            if (extent.kind > MD_EXTENT_BROKEN || range.offset > file_size ||
                range.size > file_size - range.offset || extent.stored_size > range.size)
                return false;
        }
    }
    return !sample.rest.failed && sample.rest.left == 0;
}

static md_status load(md_sample_index *index, md_cursor cursor, md_error *error) {
    md_index_schema *schema = &index->schema;
    index->identity = md_cursor_varint(&cursor);
    index->bytes = md_cursor_varint(&cursor);
    schema->notice = md_cursor_optional_text(&cursor);
    schema->leaves_out_many = md_cursor_byte(&cursor);
    schema->wrapper = md_cursor_text(&cursor);
    schema->tables = md_cursor_optional_text(&cursor);
    const uint8_t *records = md_cursor_take(&cursor, sizeof schema->records);
    if (records)
        memcpy(&schema->records, records, sizeof schema->records);
    schema->key_path = md_cursor_optional_text(&cursor);
    for (size_t left = md_cursor_count(&cursor); left > 0 && !cursor.failed; left--)
        MD_TRY(load_field(index, &cursor, error));
    index->rows = (int64_t)md_cursor_count(&cursor);
    index->restarts =
        md_cursor_split(&cursor, (uint64_t)md_divide_up(index->rows, RESTART_ROWS) * RESTART_BYTES);
    index->samples = cursor;
    return MD_OK;
}

md_status md_sample_index_adopt(md_sample_index *index, md_sample_index_builder *builder,
                                const md_index_schema *schema, md_error *error) {
    MD_SCOPED md_byte_writer saved = {0};
    MD_TRY(md_sample_index_save(builder, schema, &saved, error));
    const char *blob = md_arena_text(&index->arena, saved.bytes.items, saved.bytes.count);
    return blob ? load(index, md_cursor_over(blob, saved.bytes.count), error)
                : md_fail_memory(error);
}

md_status md_sample_index_load(md_sample_index *index, md_buffer *blob, md_cursor cursor,
                               uint64_t file_size, md_error *error) {
    md_status status = md_arena_hold(&index->arena, blob, error);
    if (status == MD_OK)
        status = load(index, cursor, error);
    if (status == MD_OK && (index->schema.records.part_count > MD_RECORD_MAX_PARTS ||
                            !check_samples(index, file_size)))
        status = md_fail(error, MD_ERROR_FORMAT, "its list of samples is damaged");
    if (status != MD_OK)
        md_sample_index_free(index);
    return status;
}

void md_sample_index_free(md_sample_index *index) {
    md_index_schema_free(&index->schema);
    md_arena_free(&index->arena);
    *index = (md_sample_index){0};
}

#include "format/archive/catalog.h"

#include "base/random.h"
#include "base/type.h"

#include <stdlib.h>

enum {
    /* A record is coded against the one before it, but for the first of each run of this many. */
    RESTART_ROWS = 8,
    KIND_BITS = 3,
    FLAG_LIST = 1,
    FLAG_IMAGE = 2,
    FLAG_EXIF_ROTATE = 4,
};

md_status md_schema_add(md_schema *schema, md_field field, md_origin origin, md_error *error) {
    MD_TRY(md_vector_reserve(&schema->origins, 1, error));
    MD_TRY(md_vector_push(&schema->fields, field, error));
    return md_vector_push(&schema->origins, origin, error);
}

void md_schema_free(md_schema *schema) {
    free(schema->fields.items);
    free(schema->origins.items);
    *schema = (md_schema){0};
}

void md_catalog_put_sample(md_catalog_writer *writer, const char *key, size_t key_size,
                           int64_t label, size_t member_count) {
    if (writer->rows++ % RESTART_ROWS == 0)
        writer->key_size = writer->end = 0;
    md_put_name(&writer->records, writer->key, writer->key_size, key, key_size);
    md_put_zigzag(&writer->records, (uint64_t)label);
    md_put_varint(&writer->records, member_count);
    writer->key = key;
    writer->key_size = key_size;
    writer->identity = md_key_hash(md_key_derive(writer->identity, (uint64_t)label), key, key_size);
}

static bool is_zipped(md_place_kind kind) {
    return kind == MD_PLACE_ZIP_STORED || kind == MD_PLACE_ZIP_DEFLATED;
}

void md_catalog_put_member(md_catalog_writer *writer, size_t field, const md_place *place) {
    md_byte_writer *out = &writer->records;
    md_place_kind kind = place->kind;
    if (kind == MD_PLACE_RANGE && place->data && place->size <= MD_INLINE_BYTES)
        kind = MD_PLACE_INLINE;
    md_put_varint(out, field << KIND_BITS | kind);
    md_put_varint(out, place->size);
    if (kind == MD_PLACE_INLINE)
        md_put_bytes(out, place->data, place->size);
    if (kind == MD_PLACE_RANGE || is_zipped(kind)) {
        md_put_zigzag(out, place->offset - writer->end);
        writer->end = place->offset + place->extent;
    }
    if (kind == MD_PLACE_ZIP_DEFLATED)
        md_put_varint(out, place->stored_size);
    if (is_zipped(kind)) {
        md_put_varint(out, place->extent - place->stored_size);
        md_put_bytes(out, &place->crc, sizeof place->crc);
    }
    writer->bytes += place->size;
    writer->identity = md_key_derive(writer->identity, place->size);
}

static void put_field(md_byte_writer *blob, const md_field *field, md_origin origin) {
    md_put_text(blob, field->name);
    md_put_varint(blob, field->type);
    md_put_varint(blob, (field->is_list ? FLAG_LIST : 0) | (field->is_image ? FLAG_IMAGE : 0) |
                            (field->exif_rotate ? FLAG_EXIF_ROTATE : 0));
    md_put_text(blob, field->reason ? field->reason : "");
    md_put_varint(blob, origin.kind);
    md_put_varint(blob, origin.parent);
    md_put_varint(blob, field->class_count);
    for (size_t i = 0; i < field->class_count; i++)
        md_put_text(blob, field->classes[i]);
}

md_status md_catalog_finish(md_catalog_writer *writer, const md_schema *schema,
                            md_byte_writer *blob, md_error *error) {
    md_put_varint(blob, writer->identity);
    md_put_varint(blob, writer->bytes);
    md_put_text(blob, schema->notice ? schema->notice : "");
    md_put_varint(blob, schema->leaves_out_many);
    md_put_text(blob, schema->wrapper ? schema->wrapper : "");
    md_put_varint(blob, schema->fields.count);
    for (size_t i = 0; i < schema->fields.count; i++)
        put_field(blob, &schema->fields.items[i], schema->origins.items[i]);
    md_put_varint(blob, (uint64_t)writer->rows);
    md_put_bytes(blob, writer->records.bytes.items, writer->records.bytes.count);
    blob->failed |= writer->records.failed;
    free(writer->records.bytes.items);
    *writer = (md_catalog_writer){0};
    return md_byte_writer_status(blob, error);
}

static void begin_walk(md_walk *walk, md_cursor cursor, int64_t row) {
    walk->cursor = cursor;
    walk->next_row = row;
    walk->members_left = 0;
}

void md_walk_start(md_walk *walk, const md_catalog *catalog, int64_t row) {
    begin_walk(walk, catalog->records, row - row % RESTART_ROWS);
    md_cursor_take(&walk->cursor, catalog->restarts[row / RESTART_ROWS]);
    while (walk->next_row < row)
        md_walk_sample(walk);
}

bool md_walk_member(md_walk *walk, size_t *field, md_place *place) {
    if (walk->members_left == 0)
        return false;
    walk->members_left--;
    md_cursor *cursor = &walk->cursor;
    uint64_t tag = md_cursor_varint(cursor);
    md_place_kind kind = tag & ((1U << KIND_BITS) - 1);
    *field = tag >> KIND_BITS;
    *place = (md_place){.kind = kind, .size = md_cursor_varint(cursor)};
    if (kind == MD_PLACE_INLINE)
        place->data = md_cursor_take(cursor, place->size);
    if (kind != MD_PLACE_RANGE && !is_zipped(kind))
        return true;
    place->offset = walk->end + md_cursor_zigzag(cursor);
    place->stored_size = kind == MD_PLACE_ZIP_DEFLATED ? md_cursor_varint(cursor) : place->size;
    place->extent = place->stored_size;
    if (is_zipped(kind)) {
        place->extent += md_cursor_varint(cursor);
        place->crc = (uint32_t)md_cursor_le(cursor, sizeof place->crc);
    }
    walk->end = place->offset + place->extent;
    return true;
}

void md_walk_sample(md_walk *walk) {
    size_t field;
    md_place place;
    while (md_walk_member(walk, &field, &place))
        continue;
    if (walk->next_row++ % RESTART_ROWS == 0)
        walk->key_size = walk->end = 0;
    md_cursor_name(&walk->cursor, walk->key, &walk->key_size, sizeof walk->key);
    walk->label = (int64_t)md_cursor_zigzag(&walk->cursor);
    walk->members_left = md_cursor_count(&walk->cursor);
}

md_value md_walk_label(const md_walk *walk, const md_field *field) {
    if (field->type != MD_TYPE_TEXT)
        return md_value_integer(walk->label);
    if (walk->label < 0 || (uint64_t)walk->label >= field->class_count)
        return (md_value){0};
    const char *name = field->classes[walk->label];
    return md_value_bytes(name, strlen(name));
}

md_status md_walk_key(const md_walk *walk, const char *prefix, md_arena *arena, md_value *value,
                      md_error *error) {
    size_t size = strlen(prefix) + walk->key_size;
    char *text = md_arena_alloc(arena, size + 1);
    if (!text)
        return md_fail_memory(error);
    memcpy(stpcpy(text, prefix), walk->key, walk->key_size + 1);
    *value = md_value_bytes(text, size);
    return MD_OK;
}

static bool is_one_of(const md_field *field, uint32_t types) {
    return (types >> field->type) & 1;
}

/* Whether readers would fill the member of md_value that the field's type promises. */
static bool suits_origin(const md_schema *schema, const md_field *field, md_origin origin) {
    enum {
        INTEGER_OR_TEXT = 1U << MD_TYPE_INT64 | 1U << MD_TYPE_TEXT,
        BYTES = 1U << MD_TYPE_BYTES,
        NUMBERS = 1U << MD_TYPE_BOOL | 1U << MD_TYPE_INT64 | 1U << MD_TYPE_FLOAT64,
    };
    if (origin.kind == MD_ORIGIN_JSON) {
        if (origin.parent >= schema->fields.count)
            return false;
        const char *parent = schema->fields.items[origin.parent].name;
        uint32_t others = 1U << MD_TYPE_TEXT | 1U << MD_TYPE_UNSUPPORTED;
        return strlen(field->name) > strlen(parent) &&
               is_one_of(field, field->is_list ? NUMBERS : NUMBERS | others);
    }
    if (origin.kind == MD_ORIGIN_MEMBER && md_type_is_number(field->type))
        return !field->is_image;
    uint32_t types = origin.kind == MD_ORIGIN_MEMBER  ? INTEGER_OR_TEXT | BYTES | 1U << MD_TYPE_NPY
                     : origin.kind == MD_ORIGIN_IMAGE ? BYTES
                     : origin.kind == MD_ORIGIN_LABEL ? INTEGER_OR_TEXT
                                                      : 0;
    return !field->is_list && is_one_of(field, field->is_image ? types & BYTES : types);
}

static md_status load_field(md_catalog *catalog, md_cursor *cursor, md_error *error) {
    md_field field = {.name = md_cursor_text(cursor)};
    uint64_t type = md_cursor_varint(cursor), flags = md_cursor_varint(cursor);
    field.type = type <= MD_TYPE_NPY ? (md_type)type : MD_TYPE_UNSUPPORTED;
    field.is_list = flags & FLAG_LIST;
    field.is_image = flags & FLAG_IMAGE;
    field.exif_rotate = flags & FLAG_EXIF_ROTATE;
    const char *reason = md_cursor_text(cursor);
    field.reason = field.type == MD_TYPE_UNSUPPORTED ? reason : NULL;
    md_origin origin = {.kind = md_cursor_byte(cursor)};
    origin.parent = md_cursor_varint(cursor);
    field.class_count = md_cursor_count(cursor);
    if (field.class_count) {
        const char **classes = md_arena_zeroed(&catalog->arena, field.class_count, sizeof *classes);
        if (!classes)
            return md_fail_memory(error);
        for (size_t i = 0; i < field.class_count; i++)
            classes[i] = md_cursor_text(cursor);
        field.classes = classes;
    }
    if (!suits_origin(&catalog->schema, &field, origin))
        md_cursor_fail(cursor);
    return md_schema_add(&catalog->schema, field, origin, error);
}

/* Notes the restarts on the way. */
static bool check_records(md_catalog *catalog, uint64_t file_size) {
    md_walk walk;
    begin_walk(&walk, catalog->records, 0);
    for (int64_t row = 0; row < catalog->rows && !walk.cursor.failed; row++) {
        if (row % RESTART_ROWS == 0)
            catalog->restarts[row / RESTART_ROWS] = catalog->records.left - walk.cursor.left;
        md_walk_sample(&walk);
        size_t field;
        for (md_place place; md_walk_member(&walk, &field, &place);) {
            if (field >= catalog->schema.fields.count || place.kind > MD_PLACE_BROKEN ||
                place.offset > file_size || place.extent > file_size - place.offset ||
                place.stored_size > place.extent)
                return false;
        }
    }
    return !walk.cursor.failed && walk.cursor.left == 0;
}

static md_status load(md_catalog *catalog, md_cursor cursor, uint64_t file_size, md_error *error) {
    catalog->identity = md_cursor_varint(&cursor);
    catalog->bytes = md_cursor_varint(&cursor);
    const char *notice = md_cursor_text(&cursor);
    catalog->schema.notice = notice[0] ? notice : NULL;
    catalog->schema.leaves_out_many = md_cursor_byte(&cursor);
    catalog->schema.wrapper = md_cursor_text(&cursor);
    for (size_t left = md_cursor_count(&cursor); left > 0 && !cursor.failed; left--)
        MD_TRY(load_field(catalog, &cursor, error));
    catalog->rows = (int64_t)md_cursor_count(&cursor);
    catalog->records = cursor;
    catalog->restarts = md_arena_zeroed(&catalog->arena, (size_t)catalog->rows / RESTART_ROWS + 1,
                                        sizeof *catalog->restarts);
    if (!catalog->restarts)
        return md_fail_memory(error);
    if (!check_records(catalog, file_size))
        return md_fail(error, MD_ERROR_FORMAT, "its list of samples is damaged");
    return MD_OK;
}

md_status md_catalog_load(md_catalog *catalog, md_buffer *blob, md_cursor cursor,
                          uint64_t file_size, md_error *error) {
    md_status status = md_arena_hold(&catalog->arena, blob, error);
    if (status == MD_OK)
        status = load(catalog, cursor, file_size, error);
    if (status != MD_OK)
        md_catalog_free(catalog);
    return status;
}

void md_catalog_free(md_catalog *catalog) {
    md_schema_free(&catalog->schema);
    md_arena_free(&catalog->arena);
    *catalog = (md_catalog){0};
}

void md_catalog_describe(const md_catalog *catalog, md_shard *shard, md_watch *watch) {
    shard->info.rows = catalog->rows;
    shard->info.wrapper = catalog->schema.wrapper;
    shard->identity = catalog->identity;
    shard->fields = catalog->schema.fields.items;
    shard->field_count = catalog->schema.fields.count;
    shard->omission = catalog->schema.leaves_out_many ? catalog->schema.notice : NULL;
    if (catalog->schema.notice)
        md_watch_notice(watch, "%s: %s", shard->info.url, catalog->schema.notice);
}

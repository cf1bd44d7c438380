#include "format/outline.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"

static void put_field(md_byte_writer *out, const md_field *field) {
    md_put_text(out, field->name);
    md_put_text(out, md_text_or_empty(field->reason));
    const uint8_t facts[] = {field->type,     field->item_type,   field->is_list,
                             field->is_image, field->exif_rotate, field->is_redundant};
    md_put_bytes(out, facts, sizeof facts);
    md_put_varint(out, field->class_count);
    for (size_t i = 0; i < field->class_count; i++)
        md_put_text(out, field->classes[i]);
    md_put_varint(out, field->dims);
    for (size_t i = 0; i < field->dims; i++)
        md_put_zigzag(out, (uint64_t)field->shape[i]);
}

void md_outline_encode(const md_shard *shard, md_byte_writer *out) {
    const char *texts[] = {shard->info.wrapper, shard->info.tables, shard->omission, shard->notice};
    for (size_t i = 0; i < MD_COUNT_OF(texts); i++)
        md_put_text(out, md_text_or_empty(texts[i]));
    md_put_varint(out, shard->field_count);
    for (size_t i = 0; i < shard->field_count; i++)
        put_field(out, &shard->fields[i]);
}

md_status md_fields_hash(const md_field *fields, size_t count, uint64_t *hash, md_error *error) {
    MD_SCOPED md_byte_writer out = {0};
    md_outline_encode(&(md_shard){.fields = fields, .field_count = count}, &out);
    *hash = md_key_hash(0, out.bytes.items, out.bytes.count);
    return md_byte_writer_status(&out, error);
}

static md_field take_field(md_cursor *cursor, md_arena *arena) {
    md_field field = {.name = md_cursor_text(cursor)};
    field.reason = md_cursor_optional_text(cursor);
    field.type = md_cursor_byte(cursor);
    field.item_type = md_cursor_byte(cursor);
    bool *flags[] = {&field.is_list, &field.is_image, &field.exif_rotate, &field.is_redundant};
    for (size_t i = 0; i < MD_COUNT_OF(flags); i++)
        *flags[i] = md_cursor_byte(cursor);
    field.class_count = md_cursor_count(cursor);
    const char **classes = md_arena_zeroed(arena, field.class_count, sizeof *classes);
    for (size_t i = 0; classes && i < field.class_count; i++)
        classes[i] = md_cursor_text(cursor);
    field.classes = field.class_count ? classes : NULL;
    field.dims = md_cursor_count(cursor);
    int64_t *shape = md_arena_zeroed(arena, field.dims, sizeof *shape);
    for (size_t i = 0; shape && i < field.dims; i++)
        shape[i] = (int64_t)md_cursor_zigzag(cursor);
    field.shape = field.dims ? shape : NULL;
    if (field.type > MD_TYPE_NESTED || field.item_type > MD_TYPE_DICT || field.dims > MD_MAX_DIMS)
        md_cursor_fail(cursor);
    return field;
}

md_status md_outline_decode(md_cursor bytes, md_arena *arena, md_shard *shard, md_error *error) {
    const char **texts[] = {&shard->info.wrapper, &shard->info.tables, &shard->omission,
                            &shard->notice};
    for (size_t i = 0; i < MD_COUNT_OF(texts); i++)
        *texts[i] = md_cursor_optional_text(&bytes);
    shard->field_count = md_cursor_count(&bytes);
    md_field *fields = md_arena_zeroed(arena, shard->field_count, sizeof *fields);
    for (size_t i = 0; fields && i < shard->field_count; i++)
        fields[i] = take_field(&bytes, arena);
    shard->fields = fields;
    MD_TRY(md_texts_status(arena, error));
    return bytes.failed || bytes.left
               ? md_fail(error, MD_ERROR_FORMAT, "the list of its fields is damaged")
               : MD_OK;
}

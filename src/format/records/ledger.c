/* A saved ledger is a header, the labels, the places, the key's path, each field with its three
 * strings, and the class names. Strings are terminated. */
#include "format/records/ledger.h"

#include "format/records/content.h"
#include "format/records/reserved.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct saved_header {
    md_ledger_summary summary;
    uint32_t field_count;
    int32_t label_field;
} saved_header;

enum {
    IS_IMAGE = 1,
    EXIF_ROTATE = 2,
};

typedef struct saved_field {
    uint8_t type, is_list, image_flags, part;
    uint32_t share;
} saved_field;

static bool is_name_list(const md_node *list) {
    if (!list || list->kind != MD_NODE_LIST)
        return false;
    for (uint32_t i = 0; i < list->size; i++) {
        const md_node *name = &list->items[i];
        if (!md_node_is_string(name) || !md_content_is_utf8(md_node_bytes(name)) ||
            memchr(name->data, 0, name->size))
            return false;
    }
    return true;
}

md_status md_ledger_add_classes(md_ledger_draft *draft, const md_node *stored, md_error *error) {
    const md_node *version = md_node_get(stored, MD_RECORD_CLASSES_VERSION_KEY), *names = stored;
    if (version && version->kind == MD_NODE_INTEGER) {
        if (version->integer != MD_RECORD_CLASSES_VERSION)
            return md_fail(error, MD_ERROR_FORMAT,
                           "its class names are stored in version %" PRId64
                           ", which is not known; upgrade minimal-dataset",
                           version->integer);
        names = md_node_get(stored, MD_RECORD_CLASSES_NAMES_KEY);
        if (!is_name_list(names))
            return md_fail(error, MD_ERROR_FORMAT, "its class names are damaged");
    } else if (!is_name_list(names)) {
        return MD_OK;
    }
    for (uint32_t i = 0; i < names->size; i++) {
        if (draft->classes.count > md_limit_get(MD_LIMIT_VALUE_BYTES))
            return md_fail(error, MD_ERROR_FORMAT,
                           "its class names are over the value_bytes limit");
        MD_TRY(md_bytes_append(&draft->classes, names->items[i].data, names->items[i].size, error));
        MD_TRY(md_bytes_append(&draft->classes, "", 1, error));
    }
    return MD_OK;
}

static md_status save_text(md_bytes *blob, const char *text, md_error *error) {
    return md_bytes_append(blob, text ? text : "", text ? strlen(text) + 1 : 1, error);
}

static md_status save_field(md_bytes *blob, const md_record_field *found, md_error *error) {
    const md_field *field = &found->field;
    saved_field saved = {(uint8_t)field->type, field->is_list,
                         (field->is_image ? IS_IMAGE : 0) | (field->exif_rotate ? EXIF_ROTATE : 0),
                         (uint8_t)found->part, found->share};
    MD_TRY(md_bytes_append(blob, &saved, sizeof saved, error));
    MD_TRY(save_text(blob, field->name, error));
    MD_TRY(save_text(blob, found->path, error));
    return save_text(blob, field->reason, error);
}

/* Finds what names the samples. MD_RECORD_KEY is no field of the user's, so it is taken out. */
static const char *take_key_path(md_record_fields *fields) {
    const char *path = NULL;
    for (size_t i = 0; i < fields->count; i++) {
        md_record_field *found = &fields->items[i];
        if (strcmp(found->field.name, MD_RECORD_KEY) == 0) {
            memmove(found, found + 1, (--fields->count - i) * sizeof *found);
            return MD_RECORD_KEY;
        }
        if (strcmp(found->field.name, "key") == 0 && found->field.type == MD_TYPE_TEXT)
            path = found->path;
    }
    return path;
}

static bool is_integer(const md_field *field) {
    return field->type == MD_TYPE_INT64 && !field->is_list;
}

static md_status save(const md_ledger_draft *draft, md_record_fields *fields, md_bytes *blob,
                      md_error *error) {
    const char *key_path = take_key_path(fields);
    saved_header header = {draft->summary, (uint32_t)fields->count, -1};
    for (size_t i = 0; draft->label_path && i < fields->count; i++) {
        const md_record_field *found = &fields->items[i];
        if (is_integer(&found->field) && found->part == draft->label_part &&
            strcmp(found->path, draft->label_path) == 0)
            header.label_field = (int32_t)i;
    }
    MD_TRY(md_bytes_append(blob, &header, sizeof header, error));
    if (header.label_field >= 0)
        MD_TRY(md_bytes_append(blob, draft->labels.items, draft->labels.count * sizeof(int64_t),
                               error));
    MD_TRY(
        md_bytes_append(blob, draft->places.items, draft->places.count * sizeof(md_extent), error));
    MD_TRY(save_text(blob, key_path, error));
    for (size_t i = 0; i < fields->count; i++)
        MD_TRY(save_field(blob, &fields->items[i], error));
    return md_bytes_append(blob, draft->classes.items, draft->classes.count, error);
}

md_status md_ledger_save(md_ledger_draft *draft, md_bytes *blob, md_error *error) {
    md_record_fields fields = {0};
    md_status status = md_census_fields(
        &draft->census, draft->summary.part_count > 1 ? draft->part_names : NULL, &fields, error);
    for (size_t i = 0; i < fields.count; i++)
        fields.items[i].field.exif_rotate = draft->exif_rotate && fields.items[i].field.is_image;
    if (status == MD_OK)
        status = save(draft, &fields, blob, error);
    free(fields.items);
    return status;
}

void md_ledger_draft_free(md_ledger_draft *draft) {
    free(draft->places.items);
    md_census_free(&draft->census);
    free(draft->labels.items);
    free(draft->classes.items);
    md_arena_free(&draft->arena);
}

static md_status fail_damaged(md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT, "its index is damaged");
}

static const char *load_text(md_cursor *cursor) {
    const uint8_t *end = memchr(cursor->at, 0, cursor->left);
    const uint8_t *text =
        md_cursor_take(cursor, end ? (uint64_t)(end - cursor->at) + 1 : UINT64_MAX);
    return text ? (const char *)text : "";
}

static bool load_struct(md_cursor *cursor, void *destination, size_t size) {
    const uint8_t *source = md_cursor_take(cursor, size);
    if (source)
        memcpy(destination, source, size);
    return source != NULL;
}

static bool is_sound(const saved_header *header, size_t size) {
    const md_ledger_summary *summary = &header->summary;
    for (size_t i = 0; i < MD_RECORD_MAX_PARTS; i++)
        if (summary->encodings[i] >= MD_ENCODING_COUNT)
            return false;
    return summary->rows < size && header->field_count < size && summary->part_count >= 1 &&
           summary->part_count <= MD_RECORD_MAX_PARTS && summary->key_form <= MD_KEYS_INTEGER &&
           header->label_field < (int64_t)header->field_count &&
           (!summary->paging.page_size || summary->paging.page_header >= sizeof(uint64_t));
}

static bool load_field(md_cursor *cursor, uint32_t part_count, md_record_field *found) {
    const unsigned list_types = 1u << MD_TYPE_BOOL | 1u << MD_TYPE_INT64 | 1u << MD_TYPE_UINT64 |
                                1u << MD_TYPE_FLOAT32 | 1u << MD_TYPE_FLOAT64;
    saved_field saved;
    if (!load_struct(cursor, &saved, sizeof saved) || saved.type > MD_TYPE_NPY ||
        saved.part >= part_count || (saved.is_list && !(list_types & 1u << saved.type)))
        return false;
    *found = (md_record_field){
        .field = {.type = saved.type,
                  .is_list = saved.is_list,
                  .is_image = saved.image_flags & IS_IMAGE,
                  .exif_rotate = saved.image_flags & EXIF_ROTATE},
        .part = saved.part,
        .share = saved.share,
    };
    found->field.name = load_text(cursor);
    found->path = load_text(cursor);
    const char *reason = load_text(cursor);
    found->field.reason = saved.type == MD_TYPE_UNSUPPORTED ? reason : NULL;
    return true;
}

static md_status load_classes(md_ledger *ledger, md_cursor cursor, md_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < cursor.left; i++)
        count += cursor.at[i] == 0;
    for (size_t i = 0; count && i < ledger->field_count; i++) {
        md_field *field = &ledger->fields[i].field;
        if (!is_integer(field) || strcmp(field->name, MD_RECORD_LABEL) != 0)
            continue;
        const char **names = md_arena_zeroed(&ledger->arena, count, sizeof *names);
        if (!names)
            return md_fail_memory(error);
        for (size_t j = 0; j < count; j++)
            names[j] = load_text(&cursor);
        field->classes = names;
        field->class_count = count;
    }
    return MD_OK;
}

md_status md_ledger_load(md_ledger *ledger, md_buffer *blob, md_error *error) {
    md_cursor cursor = md_cursor_over(blob->data, blob->size);
    saved_header header;
    if (!load_struct(&cursor, &header, sizeof header) || !is_sound(&header, blob->size))
        return fail_damaged(error);
    MD_TRY(md_arena_hold(&ledger->arena, blob, error));
    uint64_t rows = header.summary.rows;
    ledger->summary = header.summary;
    ledger->label_field = header.label_field < 0 ? -1 : header.label_field;
    if (header.label_field >= 0)
        ledger->labels = (const int64_t *)md_cursor_take(&cursor, rows * sizeof(int64_t));
    ledger->places = (const md_extent *)md_cursor_take(
        &cursor, rows * md_ledger_width(&header.summary) * sizeof(md_extent));
    const char *key_path = load_text(&cursor);
    ledger->key_path = *key_path ? key_path : NULL;

    ledger->fields = md_arena_zeroed(&ledger->arena, header.field_count, sizeof *ledger->fields);
    if (!ledger->fields)
        return md_fail_memory(error);
    ledger->field_count = header.field_count;
    for (size_t i = 0; i < ledger->field_count; i++)
        if (!load_field(&cursor, header.summary.part_count, &ledger->fields[i]))
            return fail_damaged(error);
    return cursor.failed ? fail_damaged(error) : load_classes(ledger, cursor, error);
}

void md_ledger_free(md_ledger *ledger) {
    md_arena_free(&ledger->arena);
    *ledger = (md_ledger){0};
}

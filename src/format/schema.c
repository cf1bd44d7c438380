#include "format/schema.h"

#include "base/type.h"
#include "format/value/packer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int md_joint_schema_column(const md_field *field, const md_shard *shard) {
    for (size_t i = 0; i < shard->field_count; i++)
        if (strcmp(shard->fields[i].name, field->name) == 0)
            return (int)i;
    return MD_COLUMN_ABSENT;
}

/* The types that lists in records and JSON come to, by the numbers that happen to be in them. */
static bool widens_to_doubles(const md_field *list) {
    return list->type == MD_TYPE_INT64 || list->type == MD_TYPE_FLOAT32 ||
           list->type == MD_TYPE_FLOAT64;
}

/* The type that holds the values of both, or MD_TYPE_UNSUPPORTED. */
static md_type common_type(const md_field *a, const md_field *b) {
    if ((a->type == MD_TYPE_NESTED && b->is_list) || (b->type == MD_TYPE_NESTED && a->is_list))
        return MD_TYPE_NESTED;
    if (a->is_list != b->is_list || a->dims != b->dims ||
        (a->dims && memcmp(a->shape, b->shape, a->dims * sizeof *a->shape) != 0))
        return MD_TYPE_UNSUPPORTED;
    if (a->type == b->type)
        return a->type;
    if (a->is_list && widens_to_doubles(a) && widens_to_doubles(b))
        return MD_TYPE_FLOAT64;
    if (a->is_list || a->type == MD_TYPE_UINT64 || b->type == MD_TYPE_UINT64)
        return MD_TYPE_UNSUPPORTED;
    int integers = md_type_is_integer(a->type) + md_type_is_integer(b->type);
    int floats = md_type_is_float(a->type) + md_type_is_float(b->type);
    int texts = (a->type == MD_TYPE_TEXT) + (b->type == MD_TYPE_TEXT);
    int blobs = (a->type == MD_TYPE_BYTES) + (b->type == MD_TYPE_BYTES);
    return integers == 2            ? MD_TYPE_INT64
           : integers + floats == 2 ? MD_TYPE_FLOAT64
           : integers + texts == 2  ? MD_TYPE_TEXT
           : texts + blobs == 2     ? MD_TYPE_BYTES
                                    : MD_TYPE_UNSUPPORTED;
}

static bool same_classes(const md_field *a, const md_field *b) {
    if (a->class_count != b->class_count)
        return false;
    for (size_t i = 0; a->classes != b->classes && i < a->class_count; i++)
        if (strcmp(a->classes[i], b->classes[i]) != 0)
            return false;
    return true;
}

static md_status merge_field(md_joint_schema *schema, md_field *joined, const md_shard *shard,
                             const md_field *own, md_error *error) {
    if (joined->type == MD_TYPE_UNSUPPORTED)
        return MD_OK;
    md_type type = common_type(joined, own);
    const char *lists = own->dims ? " arrays of another shape" : " lists";
    if (own->type == MD_TYPE_UNSUPPORTED) {
        joined->reason = own->reason;
    } else if (type == MD_TYPE_UNSUPPORTED) {
        joined->reason =
            md_arena_printf(&schema->arena, "%s%s in %s but %s%s in an earlier file",
                            md_type_name(own->type), own->is_list ? lists : "", shard->info.url,
                            md_type_name(joined->type), joined->is_list ? " lists" : "");
        if (!joined->reason)
            return md_fail_memory(error);
    }
    joined->type = type;
    joined->is_list &= type != MD_TYPE_NESTED;
    joined->item_type = joined->item_type == own->item_type ? own->item_type : MD_TYPE_UNSUPPORTED;
    joined->is_redundant &= own->is_redundant;
    joined->is_image |= own->is_image;
    joined->exif_rotate |= own->exif_rotate;
    return MD_OK;
}

/* Where the shards' class lists differ, the joined one is their sorted union; or there is none, if
 * some shard declares none. */
static md_status merge_classes(md_joint_schema *schema, md_field *joined, md_shard *const *shards,
                               size_t count, md_error *error) {
    MD_SCOPED_NAMES names = {0};
    bool differ = false;
    for (size_t i = 0; i < count; i++) {
        int column = md_joint_schema_column(joined, shards[i]);
        if (column == MD_COLUMN_ABSENT || shards[i]->info.rows == 0)
            continue;
        const md_field *own = &shards[i]->fields[column];
        if (!own->class_count ||
            md_type_is_integer(own->type) != md_type_is_integer(joined->type)) {
            joined->classes = NULL;
            joined->class_count = 0;
            return MD_OK;
        }
        if (names.texts.count > 0 && same_classes(joined, own))
            continue;
        differ |= names.texts.count > 0;
        for (size_t k = 0; k < own->class_count; k++)
            MD_TRY(md_names_add(&names, own->classes[k], strlen(own->classes[k]), NULL, error));
    }
    if (differ && joined->is_list) {
        *joined = (md_field){joined->name, .reason = "its files have different class names"};
        return MD_OK;
    }
    if (differ) {
        joined->classes = md_names_sorted(&names, &schema->arena);
        joined->class_count = names.texts.count;
    }
    return joined->classes ? MD_OK : md_fail_memory(error);
}

md_status md_joint_schema_join(md_joint_schema *schema, md_shard *const *shards, size_t count,
                               md_error *error) {
    bool any_rows = false;
    const md_shard *last = NULL;
    for (size_t i = 0; i < count; i++)
        any_rows |= shards[i]->info.rows > 0;
    for (size_t i = 0; i < count; i++) {
        if (any_rows && shards[i]->info.rows == 0)
            continue; /* writers give an empty file whatever types they like */
        if (last && shards[i]->fields == last->fields)
            continue;
        last = shards[i];
        for (size_t k = 0; k < shards[i]->field_count; k++) {
            const md_field *own = &shards[i]->fields[k];
            int64_t number;
            MD_TRY(md_names_add(&schema->names, own->name, strlen(own->name), &number, error));
            if ((size_t)number == schema->fields.count)
                MD_TRY(md_vector_push(&schema->fields, *own, error));
            else
                MD_TRY(merge_field(schema, &schema->fields.items[number], shards[i], own, error));
        }
    }
    for (size_t k = 0; k < schema->fields.count; k++)
        if (schema->fields.items[k].class_count > 0)
            MD_TRY(merge_classes(schema, &schema->fields.items[k], shards, count, error));
    return MD_OK;
}

void md_joint_schema_free(md_joint_schema *schema) {
    free(schema->fields.items);
    md_names_free(&schema->names);
    md_arena_free(&schema->arena);
}

const md_field *md_joint_schema_find(const md_joint_schema *schema, const char *name) {
    int64_t number = md_names_find(&schema->names, name, strlen(name));
    return number < 0 ? NULL : &schema->fields.items[number];
}

bool md_joint_schema_differs(const md_field *joined, const md_field *own) {
    if (own->is_list)
        return own->type != joined->type;
    if (!md_type_is_integer(own->type))
        return false;
    return !md_type_is_integer(joined->type) || (joined->class_count && !same_classes(joined, own));
}

static int compare_to_class(const void *name, const void *class) {
    return strcmp(name, *(const char *const *)class);
}

static md_value renumber_class(const md_field *joined, const md_field *own, int64_t number) {
    if (number < 0)
        return md_value_integer(number); /* the mark of an unlabelled sample */
    if ((uint64_t)number >= own->class_count)
        return md_value_bad("its file declares no class with that number");
    const char *const *found = bsearch(own->classes[number], joined->classes, joined->class_count,
                                       sizeof *joined->classes, compare_to_class);
    return md_value_integer(found - joined->classes);
}

static md_status widen_list(md_type type, md_value *list, md_arena *arena, md_error *error) {
    size_t count = list->size / md_type_size(type);
    double *wide = md_arena_alloc(arena, count * sizeof *wide);
    if (!wide)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        md_value item = md_value_of_element(type, list->data + i * md_type_size(type));
        wide[i] = md_type_is_float(type) ? item.real : (double)item.integer;
    }
    *list = md_value_bytes(wide, count * sizeof *wide);
    return MD_OK;
}

static md_status nest_list(md_type type, md_value *list, md_arena *arena, md_error *error) {
    MD_SCOPED md_byte_writer out = {0};
    int64_t count = (int64_t)(list->size / md_type_size(type));
    if (count)
        md_pack_array(&out, &(md_array){type, 1, {count}, (void *)list->data, .size = list->size});
    else
        md_pack_list(&out, 0);
    return md_pack_finish(&out, arena, list, error);
}

md_status md_joint_schema_convert(const md_field *joined, const md_field *own, md_rows *rows,
                                  size_t column, md_error *error) {
    for (int64_t row = 0; row < rows->count; row++) {
        md_value *value = md_rows_at(rows, row, column);
        if (value->state != MD_VALUE_PRESENT)
            continue;
        if (own->is_list) {
            MD_TRY(
                (joined->is_list ? widen_list : nest_list)(own->type, value, &rows->arena, error));
        } else if (md_type_is_integer(joined->type)) {
            *value = renumber_class(joined, own, value->integer);
        } else if (md_type_is_float(joined->type)) {
            *value = md_value_real((double)value->integer);
        } else {
            const char *text = md_arena_printf(&rows->arena, "%" PRId64, value->integer);
            if (!text)
                return md_fail_memory(error);
            *value = md_value_bytes(text, strlen(text));
        }
    }
    return MD_OK;
}

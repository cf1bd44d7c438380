#include "format/write/values.h"

#include "base/names.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "format/records/reserved.h"
#include "format/value/encoding.h"
#include "format/value/npy.h"
#include "format/value/packer.h"

#include <stdio.h>

md_value md_text_to_utf8(const char *text, size_t size, md_arena *arena) {
    if (md_is_utf8(text, size))
        return md_value_bytes(text, size);
    char *copy = md_arena_alloc(arena, 3 * size + 1), *end = copy;
    if (!copy)
        return md_value_bad(NULL);
    for (size_t i = 0; i < size; i++)
        end += sprintf(end, (uint8_t)text[i] < 0x80 ? "%c" : "%%%02X", (uint8_t)text[i]);
    return md_value_bytes(copy, (size_t)(end - copy));
}

static const char *copy_name(const char *name, md_arena *arena) {
    md_value text = md_text_to_utf8(name, strlen(name), arena);
    return text.state == MD_VALUE_PRESENT ? md_arena_text(arena, text.data, text.size) : NULL;
}

static bool is_reserved(const char *name) {
    static const char *const reserved[] = {
        "",          MD_RECORD_KEY, MD_RECORD_LENGTH, MD_RECORD_CLASSES, MD_RECORD_EXIF_ROTATE,
        "__index__", "__valid__"};
    for (size_t i = 0; i < MD_COUNT_OF(reserved); i++) {
        if (strcmp(name, reserved[i]) == 0)
            return true;
    }
    return false;
}

static md_status normalise_field(const md_field *given, md_arena *arena, md_field *field,
                                 md_error *error) {
    md_type type = given->type;
    if (!given->name || is_reserved(given->name))
        return md_fail(error, MD_ERROR_ARGUMENT, "a field cannot be called \"%s\"; rename it",
                       given->name ? given->name : "");
    if (type <= MD_TYPE_UNSUPPORTED || type > MD_TYPE_NESTED ||
        (given->is_list && !md_type_is_number(type)) ||
        (given->is_image && type != MD_TYPE_BYTES) ||
        (given->class_count && (given->is_list || !md_type_is_integer(type))))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "the field \"%s\" cannot be stored: a list holds numbers, an image is "
                       "bytes, and classes name the values of an integer",
                       given->name);
    if (!given->is_list && md_type_is_integer(type))
        type = MD_TYPE_INT64;
    const char **classes = md_arena_zeroed(arena, given->class_count + 1, sizeof *classes);
    *field =
        (md_field){.name = copy_name(given->name, arena),
                   .type = type == MD_TYPE_BFLOAT16 ? MD_TYPE_FLOAT32 : type,
                   .is_list = given->is_list,
                   .is_image = given->is_image,
                   .exif_rotate = (given->is_image || type == MD_TYPE_NESTED) && given->exif_rotate,
                   .classes = given->class_count ? classes : NULL,
                   .class_count = given->class_count};
    if (!classes || !field->name)
        return md_fail_memory(error);
    for (size_t i = 0; i < given->class_count; i++) {
        classes[i] = copy_name(given->classes[i], arena);
        if (!classes[i])
            return md_fail_memory(error);
    }
    return MD_OK;
}

md_status md_fields_normalise(const md_field *given, size_t count, md_arena *arena,
                              const md_field **fields, md_error *error) {
    if (count == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "a sample needs at least one field");
    md_field *copies = md_arena_zeroed(arena, count, sizeof *copies);
    if (!copies)
        return md_fail_memory(error);
    MD_SCOPED_NAMES names = {0};
    for (size_t i = 0; i < count; i++) {
        MD_TRY(normalise_field(&given[i], arena, &copies[i], error));
        MD_TRY(md_names_add(&names, copies[i].name, strlen(copies[i].name), NULL, error));
        if (names.texts.count <= i)
            return md_fail(error, MD_ERROR_ARGUMENT, "two fields are called \"%s\"",
                           copies[i].name);
    }
    *fields = copies;
    return MD_OK;
}

md_array md_array_of(md_type type, const void *elements, size_t size) {
    return (md_array){.type = type,
                      .dims = 1,
                      .shape = {(int64_t)(size / md_type_size(type))},
                      .data = (void *)elements,
                      .size = size};
}

/* No format has bfloat16, which is the upper half of a float32. */
static md_status widen(md_array *array, md_arena *arena, md_error *error) {
    size_t count = array->size / 2;
    uint16_t *wide = md_arena_zeroed(arena, count + 1, sizeof(float));
    if (!wide)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        memcpy(&wide[2 * i + 1], (uint8_t *)array->data + 2 * i, 2);
    array->type = MD_TYPE_FLOAT32;
    array->data = wide;
    array->size = count * sizeof(float);
    return MD_OK;
}

static bool is_well_formed(const md_array *array) {
    if (array->type <= MD_TYPE_UNSUPPORTED || array->type > MD_TYPE_DICT || array->dims < 0 ||
        array->dims > MD_MAX_DIMS)
        return false;
    size_t size = md_type_size(array->type);
    for (int i = 0; i < array->dims; i++) {
        if (__builtin_mul_overflow(size, array->shape[i], &size))
            return false;
    }
    return size == array->size;
}

static md_status to_nested(const md_field *field, const md_array *array, md_arena *arena,
                           md_value *value, md_error *error) {
    MD_SCOPED md_byte_writer out = {0};
    md_pack_array(&out, array);
    MD_TRY(md_pack_finish(&out, arena, value, error));
    md_status status = MD_ERROR_SAMPLE;
    if (value->state == MD_VALUE_PRESENT)
        status = md_record_decode(&(md_record){.arena = arena}, MD_ENCODING_MSGPACK,
                                  md_cursor_over(value->data, value->size), error);
    else
        md_error_set(error, status, "%s", value->reason);
    if (status != MD_ERROR_SAMPLE)
        return status;
    md_error_locate(error, "its \"%s\" could not be read back", field->name);
    return error->status = MD_ERROR_ARGUMENT;
}

static bool suits(const md_field *field, const md_array *array) {
    if (field->type == MD_TYPE_NPY)
        return md_type_is_number(array->type) || array->type == MD_TYPE_NPY;
    if (md_field_has_data(field))
        return array->type == field->type && array->dims == 1;
    return array->dims == 0 && (field->type == MD_TYPE_INT64 ? md_type_is_integer(array->type)
                                                             : array->type == field->type);
}

md_status md_value_from_array(const md_field *field, const md_array *array, md_arena *arena,
                              md_value *value, md_error *error) {
    *value = (md_value){0};
    if (!array)
        return MD_OK;
    if (!is_well_formed(array))
        return md_fail(error, MD_ERROR_ARGUMENT, "the size of its \"%s\" does not match its shape",
                       field->name);
    md_array given = *array;
    given.data = given.size ? given.data : "";
    if (given.type == MD_TYPE_BFLOAT16)
        MD_TRY(widen(&given, arena, error));
    if (field->type == MD_TYPE_NESTED)
        return to_nested(field, &given, arena, value, error);
    if (field->is_list && given.type == MD_TYPE_LIST)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "its \"%s\" has a null in it, which a stored list of numbers cannot hold",
                       field->name);
    if (!suits(field, &given))
        return md_fail(
            error, MD_ERROR_ARGUMENT, "its \"%s\" is %s%s, but that field holds %s%s", field->name,
            given.dims > 0 && md_type_is_number(given.type) ? "an array of " : "",
            md_type_name(given.type), field->is_list ? "lists of " : "", md_type_name(field->type));
    if (given.size > MD_MIN(md_limit_get(MD_LIMIT_VALUE_BYTES), INT32_MAX))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "its \"%s\" has %zu bytes, which is over 2 GB or the value_bytes limit",
                       field->name, given.size);
    if (field->type == MD_TYPE_NPY && given.type != MD_TYPE_NPY)
        return md_npy_make(&given, arena, value, error);
    *value = md_field_has_data(field) ? md_value_bytes(given.data, given.size)
                                      : md_value_of_element(given.type, given.data);
    if (given.type == MD_TYPE_UINT64 && !field->is_list && value->integer < 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "its \"%s\" is too large for int64", field->name);
    if (given.type == MD_TYPE_TEXT && !md_is_utf8(given.data, given.size))
        return md_fail(error, MD_ERROR_ARGUMENT, "its \"%s\" is not UTF-8", field->name);
    return MD_OK;
}

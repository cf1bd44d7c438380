#include "format/archive/contents.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "format/npy.h"
#include "format/zip/member.h"

#include <strings.h>

bool md_extension_is_json(const char *extension) {
    return strcasecmp(extension, "json") == 0 || strcasecmp(extension, "jsn") == 0;
}

md_type md_extension_type(const char *extension) {
    /* WebDataset's conventions. */
    static const struct {
        const char *extension;
        md_type type;
    } known[] = {
        {"cls", MD_TYPE_INT64}, {"cls2", MD_TYPE_INT64},      {"index", MD_TYPE_INT64},
        {"inx", MD_TYPE_INT64}, {"id", MD_TYPE_INT64},        {"txt", MD_TYPE_TEXT},
        {"text", MD_TYPE_TEXT}, {"transcript", MD_TYPE_TEXT}, {"npy", MD_TYPE_NPY},
    };
    for (size_t i = 0; i < MD_COUNT_OF(known); i++) {
        if (strcasecmp(extension, known[i].extension) == 0)
            return known[i].type;
    }
    return md_extension_is_json(extension) ? MD_TYPE_TEXT : MD_TYPE_BYTES;
}

static bool is_too_large(const md_place *place) {
    return place->size > MD_MIN(md_limit_get(MD_LIMIT_VALUE_BYTES), UINT32_MAX);
}

bool md_place_needs_reading(const md_place *place) {
    return place->extent > 0 && !place->data && !is_too_large(place);
}

md_status md_place_contents(const md_place *place, const uint8_t *bytes, md_arena *arena,
                            md_value *contents, md_error *error) {
    if (is_too_large(place))
        *contents = md_value_bad("it is larger than the value_bytes limit");
    else if (place->kind == MD_PLACE_ZIP_DEFLATED &&
             md_expands_too_far(place->stored_size, place->size))
        *contents = md_value_bad("inflating it is over the expansion limit");
    else if (place->kind == MD_PLACE_ZIP_STORED || place->kind == MD_PLACE_ZIP_DEFLATED)
        return md_zip_member_unpack(place, bytes, arena, contents, error);
    else if (place->kind == MD_PLACE_RANGE || place->kind == MD_PLACE_INLINE)
        *contents = md_value_bytes(place->data ? place->data
                                   : bytes     ? bytes
                                               : (const uint8_t *)"",
                                   place->size);
    else
        *contents = md_value_bad("it is a link to a file that the archive does not hold");
    return MD_OK;
}

md_status md_place_load(const md_place *place, md_window *window, md_arena *arena,
                        md_value *contents, md_error *error) {
    const uint8_t *bytes = NULL;
    if (md_place_needs_reading(place))
        MD_TRY(md_window_read(window, place->offset, place->extent, &bytes, error));
    MD_TRY(md_place_contents(place, bytes, arena, contents, error));
    if (contents->state != MD_VALUE_PRESENT)
        return MD_OK;
    contents->data = (const uint8_t *)md_arena_text(arena, contents->data, contents->size);
    return contents->data ? MD_OK : md_fail_memory(error);
}

static void skip_spaces(md_cursor *cursor) {
    while (cursor->left > 0 &&
           (cursor->at[0] == ' ' || (cursor->at[0] >= '\t' && cursor->at[0] <= '\r')))
        md_cursor_take(cursor, 1);
}

md_value md_contents_integer(md_value contents) {
    if (contents.state != MD_VALUE_PRESENT)
        return contents;
    md_cursor cursor = md_cursor_over(contents.data, contents.size);
    skip_spaces(&cursor);
    bool is_negative = md_cursor_match(&cursor, "-", 1), is_good = false;
    if (!is_negative)
        md_cursor_match(&cursor, "+", 1);
    int64_t number = 0;
    while (cursor.left > 0 && cursor.at[0] >= '0' && cursor.at[0] <= '9') {
        int digit = md_cursor_byte(&cursor) - '0';
        is_good = !__builtin_mul_overflow(number, 10, &number) &&
                  !__builtin_add_overflow(number, is_negative ? -digit : digit, &number);
        if (!is_good)
            break;
    }
    skip_spaces(&cursor);
    return is_good && cursor.left == 0 ? md_value_integer(number)
                                       : md_value_bad("it does not hold a 64-bit decimal integer");
}

md_status md_contents_numbers(md_value contents, const md_field *field, md_arena *arena,
                              md_value *value, md_error *error) {
    md_array array;
    md_status status = md_npy_parse(contents.data, contents.size, &array, arena, error);
    if (status == MD_ERROR_MEMORY)
        return status;
    if (status != MD_OK || array.dims != field->is_list ||
        array.type != (field->is_list ? field->type : MD_TYPE_FLOAT64)) {
        *value = md_value_bad("its member does not hold the numbers that the archive declares");
    } else if (field->is_list) {
        *value = md_value_bytes(array.data, array.size);
    } else {
        *value = md_value_real(0);
        memcpy(&value->real, array.data, sizeof value->real);
    }
    return MD_OK;
}

#include "format/archive/contents.h"

#include "base/magic.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "base/type.h"
#include "format/value/npy.h"
#include "format/value/text.h"
#include "format/zip/member.h"

#include <strings.h>

const char *md_last_extension(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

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

/* The last is for any other bytes. */
static const struct {
    const char *kind, *extension;
} image_kinds[] = {{"JPEG", "jpg"}, {"PNG", "png"},   {"WebP", "webp"},
                   {"BMP", "bmp"},  {"PPM", "ppm"},   {"TIFF", "tiff"},
                   {"GIF", "gif"},  {"AVIF", "avif"}, {NULL, "img"}};

const char *md_image_extension(md_value image) {
    const char *kind = md_image_kind(image.data, image.size);
    size_t i = 0;
    while (image_kinds[i].kind && !(kind && strcmp(kind, image_kinds[i].kind) == 0))
        i++;
    return image_kinds[i].extension;
}

bool md_extension_is_stored_image(const char *extension) {
    for (size_t i = 0; i < MD_COUNT_OF(image_kinds); i++) {
        if (strcmp(extension, image_kinds[i].extension) == 0)
            return true;
    }
    return md_extension_is_image(extension);
}

bool md_field_is_decimal(const md_field *field) {
    return !field->is_list && md_type_is_number(field->type) && !md_type_is_float(field->type);
}

static bool is_too_large(const md_extent *extent) {
    return extent->size > MD_MIN(md_limit_get(MD_LIMIT_VALUE_BYTES), UINT32_MAX);
}

bool md_extent_needs_reading(const md_extent *extent) {
    return extent->range.size > 0 && !extent->data && !is_too_large(extent);
}

md_status md_extent_contents(const md_extent *extent, const uint8_t *bytes, md_arena *arena,
                             md_value *contents, md_error *error) {
    if (is_too_large(extent))
        *contents = md_value_bad("it is larger than the value_bytes limit");
    else if (extent->kind == MD_EXTENT_ZIP_DEFLATED &&
             md_expands_too_far(extent->stored_size, extent->size))
        *contents = md_value_bad("inflating it is over the expansion limit");
    else if (extent->kind == MD_EXTENT_ZIP_STORED || extent->kind == MD_EXTENT_ZIP_DEFLATED)
        return md_zip_member_unpack(extent, bytes, arena, contents, error);
    else if (extent->kind == MD_EXTENT_RANGE || extent->kind == MD_EXTENT_INLINE)
        *contents = md_value_bytes(extent->data ? extent->data
                                   : bytes      ? bytes
                                                : (const uint8_t *)"",
                                   extent->size);
    else
        *contents = md_value_bad("it is a link to a file that the archive does not hold");
    return MD_OK;
}

md_status md_extent_load(const md_extent *extent, md_readahead *ahead, md_arena *arena,
                         md_value *contents, md_error *error) {
    const uint8_t *bytes = NULL;
    if (md_extent_needs_reading(extent))
        MD_TRY(md_readahead_read(ahead, extent->range.offset, extent->range.size, &bytes, error));
    MD_TRY(md_extent_contents(extent, bytes, arena, contents, error));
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
    int sign = md_cursor_match(&cursor, "-", 1) ? -1 : 1;
    if (sign > 0)
        md_cursor_match(&cursor, "+", 1);
    int64_t number;
    bool is_good = md_cursor_digits(&cursor, sign, &number);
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

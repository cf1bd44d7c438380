#include "format/write/record.h"

#include "format/records/reserved.h"
#include "format/value/npy.h"
#include "format/write/values.h"

/* First bytes, from the MessagePack specification. Each wider form follows its narrower one. */
enum {
    FIXMAP = 0x80,
    FIXARRAY = 0x90,
    FIXSTR = 0xa0,
    NIL = 0xc0,
    FALSE_BYTE = 0xc2,
    BIN8 = 0xc4,
    FLOAT32 = 0xca,
    FLOAT64 = 0xcb,
    UINT8 = 0xcc,
    UINT64 = 0xcf,
    INT64 = 0xd3,
    STR8 = 0xd9,
    ARRAY16 = 0xdc,
    MAP16 = 0xde,
};

static void put(md_byte_writer *out, unsigned first, uint64_t number, size_t size) {
    uint8_t bytes[MD_RECORD_WIDE_BYTES] = {(uint8_t)first};
    for (size_t i = 1; i <= size; i++)
        bytes[i] = (uint8_t)(number >> 8 * (size - i));
    md_put_bytes(out, bytes, 1 + size);
}

/* In the narrowest form that holds it, from the one of `size` bytes that begins with `first`. */
static void put_narrowest(md_byte_writer *out, unsigned first, size_t size, uint64_t number) {
    for (; size < sizeof number && number >> 8 * size; size *= 2)
        first++;
    put(out, first, number, size);
}

static void put_count(md_byte_writer *out, unsigned fixed, unsigned first, size_t count) {
    if (count < (fixed == FIXSTR ? 32 : 16))
        put(out, fixed | (unsigned)count, 0, 0);
    else
        put_narrowest(out, first, fixed == FIXSTR ? 1 : 2, count);
}

static void put_string(md_byte_writer *out, const void *text, size_t size) {
    put_count(out, FIXSTR, STR8, size);
    md_put_bytes(out, text, size);
}

void md_record_put_map(md_byte_writer *out, size_t pairs) {
    put_count(out, FIXMAP, MAP16, pairs);
}

void md_record_put_text(md_byte_writer *out, const char *text) {
    put_string(out, text, strlen(text));
}

void md_record_put_wide(md_byte_writer *out, uint64_t count) {
    put(out, UINT64, count, sizeof count);
}

static void put_number(md_byte_writer *out, md_type type, md_value number) {
    uint32_t single;
    if (type == MD_TYPE_BOOL) {
        put(out, FALSE_BYTE + (number.integer != 0), 0, 0);
    } else if (type == MD_TYPE_FLOAT64) {
        put(out, FLOAT64, (uint64_t)number.integer, sizeof(double));
    } else if (md_type_is_float(type)) {
        memcpy(&single, &(float){(float)number.real}, sizeof single);
        put(out, FLOAT32, single, sizeof single);
    } else if (number.integer >= -32 && number.integer < 128) {
        put(out, (uint8_t)number.integer, 0, 0);
    } else if (number.integer < 0) {
        put(out, INT64, (uint64_t)number.integer, sizeof(int64_t));
    } else {
        put_narrowest(out, UINT8, 1, (uint64_t)number.integer);
    }
}

/* Lists of any other type would come back in one of these, so they are stored as .npy files. */
static bool is_native(md_type type) {
    return type == MD_TYPE_BOOL || type == MD_TYPE_INT64 || type == MD_TYPE_FLOAT32 ||
           type == MD_TYPE_FLOAT64;
}

static md_status put_value(md_byte_writer *out, const md_field *field, md_value value,
                           md_error *error) {
    md_array list = md_array_of(field->type, value.data, value.size);
    if (value.state != MD_VALUE_PRESENT) {
        put(out, NIL, 0, 0);
    } else if (!md_field_has_data(field)) {
        put_number(out, field->type, value);
    } else if (field->type == MD_TYPE_TEXT) {
        put_string(out, value.data, value.size);
    } else if (field->is_list && is_native(field->type)) {
        put_count(out, FIXARRAY, ARRAY16, (size_t)list.shape[0]);
        for (size_t at = 0; at < value.size; at += md_type_size(field->type))
            put_number(out, field->type, md_value_of_element(field->type, value.data + at));
    } else {
        MD_SCOPED_ARENA arena = {0};
        if (field->is_list)
            MD_TRY(md_npy_make(&list, &arena, &value, error));
        put_narrowest(out, BIN8, 1, value.size);
        md_put_bytes(out, value.data, value.size);
    }
    return MD_OK;
}

md_status md_record_put_pairs(md_byte_writer *out, const md_field *fields, size_t count,
                              md_value key, const md_value *values, md_error *error) {
    md_record_put_text(out, MD_RECORD_KEY);
    put_string(out, key.data, key.size);
    for (size_t i = 0; i < count; i++) {
        md_record_put_text(out, fields[i].name);
        MD_TRY(put_value(out, &fields[i], values[i], error));
    }
    return md_byte_writer_status(out, error);
}

md_status md_record_extras_of(const md_field *fields, size_t count, md_record_extras *extras,
                              md_error *error) {
    bool rotates = false;
    for (size_t i = 0; i < count; i++) {
        rotates |= fields[i].exif_rotate;
        if (!fields[i].class_count)
            continue;
        if (strcmp(fields[i].name, MD_RECORD_LABEL) != 0)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "MessagePack and LMDB keep class names for \"" MD_RECORD_LABEL
                           "\" alone, and \"%s\" has some; leave it out, or use another format",
                           fields[i].name);
        extras->label = &fields[i];
        extras->keys[extras->count++] = MD_RECORD_CLASSES;
    }
    if (rotates)
        extras->keys[extras->count++] = MD_RECORD_EXIF_ROTATE;
    return MD_OK;
}

void md_record_put_extra(md_byte_writer *out, const md_record_extras *extras, size_t index) {
    if (strcmp(extras->keys[index], MD_RECORD_EXIF_ROTATE) == 0) {
        put_number(out, MD_TYPE_BOOL, md_value_integer(true));
        return;
    }
    const md_field *field = extras->label;
    md_record_put_map(out, 2);
    md_record_put_text(out, MD_RECORD_CLASSES_VERSION_KEY);
    put_number(out, MD_TYPE_INT64, md_value_integer(MD_RECORD_CLASSES_VERSION));
    md_record_put_text(out, MD_RECORD_CLASSES_NAMES_KEY);
    put_count(out, FIXARRAY, ARRAY16, field->class_count);
    for (size_t i = 0; i < field->class_count; i++)
        md_record_put_text(out, field->classes[i]);
}

#include "format/write/record.h"

#include "format/records/reserved.h"
#include "format/value/npy.h"
#include "format/write/values.h"

static md_status put_value(md_byte_writer *out, const md_field *field, md_value value,
                           md_error *error) {
    md_array list = md_array_of(field->type, value.data, value.size);
    MD_SCOPED_ARENA arena = {0};
    if (value.state != MD_VALUE_PRESENT || !field->is_list) {
        md_pack_value(out, field->type, value);
    } else if (md_pack_keeps_type(field->type)) {
        md_pack_list(out, (size_t)list.shape[0]);
        for (size_t at = 0; at < value.size; at += md_type_size(field->type))
            md_pack_value(out, field->type, md_value_of_element(field->type, value.data + at));
    } else {
        MD_TRY(md_npy_make(&list, &arena, &value, error));
        md_pack_value(out, MD_TYPE_NPY, value);
    }
    return MD_OK;
}

md_status md_record_put_pairs(md_byte_writer *out, const md_field *fields, size_t count,
                              md_value key, const md_value *values, md_error *error) {
    md_pack_text(out, MD_RECORD_KEY);
    md_pack_value(out, MD_TYPE_TEXT, key);
    for (size_t i = 0; i < count; i++) {
        md_pack_text(out, fields[i].name);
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
        md_pack_value(out, MD_TYPE_BOOL, md_value_integer(true));
        return;
    }
    const md_field *field = extras->label;
    md_pack_map(out, 2);
    md_pack_text(out, MD_RECORD_CLASSES_VERSION_KEY);
    md_pack_value(out, MD_TYPE_INT64, md_value_integer(MD_RECORD_CLASSES_VERSION));
    md_pack_text(out, MD_RECORD_CLASSES_NAMES_KEY);
    md_pack_list(out, field->class_count);
    for (size_t i = 0; i < field->class_count; i++)
        md_pack_text(out, field->classes[i]);
}

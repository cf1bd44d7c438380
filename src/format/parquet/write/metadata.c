/* The JSON in a file's metadata: ours, and the features that Hugging Face `datasets` looks for. */
#include "format/parquet/write/builder.h"

void md_pq_put_own_metadata(md_byte_writer *output, const md_pq_builder *builder) {
    md_put_printf(output, "{\"layout\":%d,\"columns\":[", MD_PQ_OWN_LAYOUT);
    for (size_t i = 0; i < builder->columns.count; i++) {
        const md_field *field = builder->columns.items[i].field;
        md_put_printf(output, "%s", i ? ",{" : "{");
        if (field) {
            md_put_printf(output, "\"field\":");
            md_put_json(output, field->name, strlen(field->name));
            md_put_printf(output, "%s", field->exif_rotate ? ",\"exif_rotate\":true" : "");
        }
        if (field && field->type >= MD_TYPE_NPY)
            md_put_printf(output, ",\"type\":\"%s\"", md_type_name(field->type));
        md_put_printf(output, "}");
    }
    md_put_printf(output, "]}");
}

static void put_value_feature(md_byte_writer *output, md_type type) {
    md_put_printf(output, "{\"_type\":\"Value\",\"dtype\":\"%s\"}",
                  md_type_is_number(type) ? md_type_name(type)
                  : type == MD_TYPE_TEXT  ? "string"
                                          : "binary");
}

static void put_feature(md_byte_writer *output, const md_pq_column *column) {
    if (column->role == MD_PQ_ROLE_IMAGE_BYTES) {
        md_put_printf(output, "{\"_type\":\"Image\"}");
    } else if (column->role == MD_PQ_ROLE_LIST) {
        /* Newer versions call it List, and still read this name. */
        md_put_printf(output, "{\"_type\":\"Sequence\",\"feature\":");
        put_value_feature(output, column->type);
        md_put_printf(output, "}");
    } else if (column->field && column->field->class_count) {
        md_put_printf(output, "{\"_type\":\"ClassLabel\",\"names\":[");
        for (size_t i = 0; i < column->field->class_count; i++) {
            md_put_printf(output, "%s", i ? "," : "");
            md_put_json(output, column->field->classes[i], strlen(column->field->classes[i]));
        }
        md_put_printf(output, "]}");
    } else {
        put_value_feature(output, column->type);
    }
}

void md_pq_put_huggingface_metadata(md_byte_writer *output, const md_pq_builder *builder) {
    md_put_printf(output, "{\"info\":{\"features\":{");
    for (size_t i = 0; i < builder->columns.count; i++) {
        const md_pq_column *column = &builder->columns.items[i];
        if (column->role == MD_PQ_ROLE_IMAGE_PATH)
            continue;
        md_put_printf(output, "%s", i ? "," : "");
        md_put_json(output, column->name, strlen(column->name));
        md_put_printf(output, ":");
        put_feature(output, column);
    }
    md_put_printf(output, "}}}");
}

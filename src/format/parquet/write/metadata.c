/* The JSON in a file's metadata: ours, and the features that Hugging Face `datasets` looks for. */
#include "base/json.h"
#include "format/parquet/own.h"
#include "format/parquet/write/draft.h"

#include <stdio.h>

static void put_string(md_pq_output *output, const char *text) {
    md_pq_put_text(output, "\"");
    for (const char *next = text; *next; next++) {
        md_json_escaped escaped = md_json_escape((uint8_t)*next);
        md_pq_put_text(output, escaped.text);
    }
    md_pq_put_text(output, "\"");
}

void md_pq_put_own_metadata(md_pq_output *output, const md_pq_draft *draft) {
    char start[32];
    snprintf(start, sizeof start, "{\"layout\":%d,\"columns\":[", MD_PQ_OWN_LAYOUT);
    md_pq_put_text(output, start);
    for (size_t i = 0; i < draft->columns.count; i++) {
        const md_field *field = draft->columns.items[i].field;
        md_pq_put_text(output, i ? ",{" : "{");
        if (field) {
            md_pq_put_text(output, "\"field\":");
            put_string(output, field->name);
            md_pq_put_text(output, field->exif_rotate ? ",\"exif_rotate\":true" : "");
        }
        md_pq_put_text(output, field && field->type == MD_TYPE_NPY ? ",\"type\":\"npy\"}" : "}");
    }
    md_pq_put_text(output, "]}");
}

static void put_value_feature(md_pq_output *output, md_type type) {
    md_pq_put_text(output, "{\"_type\":\"Value\",\"dtype\":");
    put_string(output, type == MD_TYPE_TEXT                           ? "string"
                       : type == MD_TYPE_BYTES || type == MD_TYPE_NPY ? "binary"
                                                                      : md_type_name(type));
    md_pq_put_text(output, "}");
}

static void put_feature(md_pq_output *output, const md_pq_column *column) {
    if (column->role == MD_PQ_ROLE_IMAGE_BYTES) {
        md_pq_put_text(output, "{\"_type\":\"Image\"}");
    } else if (column->role == MD_PQ_ROLE_LIST) {
        /* Newer versions call it List, and still read this name. */
        md_pq_put_text(output, "{\"_type\":\"Sequence\",\"feature\":");
        put_value_feature(output, column->type);
        md_pq_put_text(output, "}");
    } else if (column->field && column->field->class_count) {
        md_pq_put_text(output, "{\"_type\":\"ClassLabel\",\"names\":[");
        for (size_t i = 0; i < column->field->class_count; i++) {
            md_pq_put_text(output, i ? "," : "");
            put_string(output, column->field->classes[i]);
        }
        md_pq_put_text(output, "]}");
    } else {
        put_value_feature(output, column->type);
    }
}

void md_pq_put_huggingface_metadata(md_pq_output *output, const md_pq_draft *draft) {
    md_pq_put_text(output, "{\"info\":{\"features\":{");
    for (size_t i = 0; i < draft->columns.count; i++) {
        const md_pq_column *column = &draft->columns.items[i];
        if (column->role == MD_PQ_ROLE_IMAGE_PATH)
            continue;
        md_pq_put_text(output, i ? "," : "");
        put_string(output, column->name);
        md_pq_put_text(output, ":");
        put_feature(output, column);
    }
    md_pq_put_text(output, "}}}");
}

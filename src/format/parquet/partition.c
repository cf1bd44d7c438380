/* Hive's partition folders, whose names hold a column's value: .../label=3/part-0.parquet */
#include "base/text.h"
#include "format/parquet/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define NULL_VALUE "__HIVE_DEFAULT_PARTITION__"

static bool parse_integer(const char *text, int64_t *integer) {
    if (!isdigit((unsigned char)text[text[0] == '-']))
        return false;
    char *end;
    errno = 0;
    *integer = strtoll(text, &end, 10);
    return !errno && !*end;
}

static md_status add_partition(md_pq_file *file, const char *name, const char *value,
                               md_error *error) {
    md_field field = {.name = name, .type = MD_TYPE_INT64};
    md_pq_origin origin = {.leaf = -1};
    int64_t integer;
    if (parse_integer(value, &integer)) {
        origin.constant = md_value_integer(integer);
    } else if (strcmp(value, NULL_VALUE) != 0) {
        const char **classes = md_arena_alloc(&file->arena, sizeof *classes);
        if (!classes)
            return md_fail_memory(error);
        *classes = value;
        field.type = MD_TYPE_TEXT;
        field.classes = classes;
        field.class_count = 1;
        origin.constant = md_value_bytes(value, strlen(value));
    }
    /* Of two folders with one name the inner counts, and the file's own column before either. */
    md_field *same = md_pq_field_find(file, name);
    if (!same)
        return md_pq_field_add(file, field, origin, error);
    md_pq_origin *earlier = &file->origins.items[same - file->fields.items];
    if (earlier->leaf < 0 && !earlier->is_assembled && same->type != MD_TYPE_UNSUPPORTED) {
        *same = field;
        *earlier = origin;
    }
    return MD_OK;
}

md_status md_pq_partitions_add(md_pq_file *file, const char *url, md_error *error) {
    size_t size = strstr(url, "://") ? strcspn(url, "?") : strlen(url);
    if (!memchr(url, '=', size))
        return MD_OK;
    char *folder = md_arena_text(&file->arena, url, size);
    if (!folder)
        return md_fail_memory(error);
    for (char *end = strchr(folder, '/'); end; folder = end + 1, end = strchr(folder, '/')) {
        *end = '\0';
        char *value = strchr(folder, '=');
        if (!value || value == folder)
            continue;
        *value++ = '\0';
        MD_TRY(add_partition(file, md_text_unescape(&file->arena, folder, false),
                             md_text_unescape(&file->arena, value, false), error));
    }
    return md_texts_status(&file->arena, error);
}

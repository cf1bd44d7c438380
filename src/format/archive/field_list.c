#include "format/archive/field_list.h"

#include "base/json.h"
#include "base/numbers.h"
#include "base/type.h"
#include "format/archive/contents.h"

#define VERSION_KEY "minimal_dataset_fields"

enum {
    VERSION = 1
};

static void put_text(md_byte_writer *out, const char *before, const char *text) {
    md_put_printf(out, "%s", before);
    md_put_json(out, text, strlen(text));
}

void md_field_list_encode(const md_field_list *field_list, md_byte_writer *text) {
    md_put_printf(text, "{\"" VERSION_KEY "\": %d", VERSION);
    put_text(text, ", \"key_suffix\": ", field_list->key_suffix);
    md_put_printf(text, ", \"fields\": [");
    for (size_t i = 0; i < field_list->count; i++) {
        const md_field *field = &field_list->fields[i];
        put_text(text, i ? ", {\"name\": " : "{\"name\": ", field->name);
        put_text(text, ", \"type\": ", md_type_name(field->type));
        if (field_list->endings)
            put_text(text, ", \"member\": ", field_list->endings[i]);
        md_put_printf(text, "%s%s%s%s", field->is_list ? ", \"list\": true" : "",
                      field->is_redundant ? ", \"redundant\": true" : "",
                      field->is_image ? ", \"image\": true" : "",
                      field->exif_rotate ? ", \"exif_rotate\": true" : "");
        for (size_t k = 0; k < field->class_count; k++)
            put_text(text, k ? ", " : ", \"classes\": [", field->classes[k]);
        md_put_printf(text, "%s}", field->class_count ? "]" : "");
    }
    md_put_printf(text, "]}\n");
}

/* A missing key gives null. */
static md_json get(md_json object, const char *key) {
    md_json value;
    return md_json_find(object, key, &value) ? value : (md_json){0};
}

static size_t count_items(md_json array) {
    size_t count = 0;
    md_json item;
    for (md_json_walk walk = md_json_items(array); md_json_next(&walk, NULL, &item);)
        count++;
    return count;
}

static bool decode_field(md_json item, md_arena *arena, md_field *field) {
    md_json classes = get(item, "classes"), name;
    *field = (md_field){.name = md_json_text(get(item, "name"), arena, NULL),
                        .is_list = get(item, "list").kind == MD_JSON_TRUE,
                        .is_redundant = get(item, "redundant").kind == MD_JSON_TRUE,
                        .is_image = get(item, "image").kind == MD_JSON_TRUE,
                        .exif_rotate = get(item, "exif_rotate").kind == MD_JSON_TRUE};
    for (md_type type = MD_TYPE_BOOL; type <= MD_TYPE_NESTED; type++) {
        if (md_json_equals(get(item, "type"), md_type_name(type), strlen(md_type_name(type))))
            field->type = type;
    }
    const char **names = md_arena_zeroed(arena, count_items(classes) + 1, sizeof *names);
    for (md_json_walk walk = md_json_items(classes); names && md_json_next(&walk, NULL, &name);) {
        names[field->class_count] = md_json_text(name, arena, NULL);
        if (!names[field->class_count++])
            return false;
    }
    field->classes = field->class_count ? names : NULL;
    return names && field->name && (!field->is_list || md_type_is_number(field->type)) &&
           (!field->is_image || field->type == MD_TYPE_BYTES);
}

md_status md_field_list_decode(const void *text, size_t size, md_arena *arena,
                               md_field_list *field_list, md_error *error) {
    md_json document = {0}, item;
    int64_t version = 0;
    bool is_good = md_json_parse(text, size, &document) &&
                   md_json_integer(get(document, VERSION_KEY), &version);
    if (is_good && version != VERSION)
        return md_fail(error, MD_ERROR_FORMAT,
                       "it was written by a newer release; upgrade minimal-dataset");
    md_json list = is_good ? get(document, "fields") : (md_json){0};
    size_t count = MD_MIN(count_items(list), MD_MAX_ARCHIVE_FIELDS + 1);
    md_field *fields = md_arena_zeroed(arena, count + 1, sizeof *fields);
    const char **endings = md_arena_zeroed(arena, count + 1, sizeof *endings);
    if (!fields || !endings)
        return md_fail_memory(error);
    *field_list = (md_field_list){.fields = fields, .endings = endings, .count = count};
    field_list->key_suffix =
        is_good ? md_json_text(get(document, "key_suffix"), arena, NULL) : NULL;
    is_good = count > 0 && count <= MD_MAX_ARCHIVE_FIELDS && field_list->key_suffix &&
              strlen(field_list->key_suffix) <= MD_MAX_KEY_SUFFIX;
    md_json_walk walk = md_json_items(list);
    for (size_t i = 0; is_good && md_json_next(&walk, NULL, &item); i++) {
        is_good = decode_field(item, arena, &fields[i]);
        endings[i] = md_json_text(get(item, "member"), arena, NULL);
    }
    if (arena->ran_short)
        return md_fail_memory(error);
    return is_good ? MD_OK : md_fail(error, MD_ERROR_FORMAT, "its list of fields is damaged");
}

md_status md_field_list_find(const md_members *members, md_readahead *ahead, md_arena *arena,
                             md_field_list *field_list, md_error *error) {
    md_value first = {0}, text;
    md_status status = MD_OK;
    for (size_t i = 0; members->is_ours && i < members->all.count && status == MD_OK; i++) {
        if (strcmp(members->all.items[i].name, MD_FIELDS_MEMBER) != 0)
            continue;
        MD_TRY(md_extent_load(&members->all.items[i].extent, ahead, arena, &text, error));
        if (text.state != MD_VALUE_PRESENT)
            status = md_fail(error, MD_ERROR_FORMAT, MD_FIELDS_MEMBER ": %s", text.reason);
        else if (!first.data)
            status = md_field_list_decode(text.data, text.size, arena, field_list, error);
        else if (text.size != first.size || memcmp(text.data, first.data, text.size) != 0)
            status = md_fail(error, MD_ERROR_FORMAT,
                             "it joins archives whose fields or classes differ; open them as "
                             "separate files");
        first = text;
    }
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s", ahead->object->url);
    return status;
}

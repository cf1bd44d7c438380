/* COCO's JSON: its annotations, grouped by their images, as a column for each key. */
#include "base/names.h"
#include "base/numbers.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/annotations/column.h"
#include "format/value/packer.h"

#include <math.h>

enum {
    MOST_KEYS = 256,
    LONGEST_KEY = 255,
    LONGEST_SHOWN_ID = 80,
    STOP_CHECK_ITEMS = 1 << 14,
};

/* The keys that are numbered before any is seen. Those before IMAGE_ID always have a column. */
enum {
    BBOX,
    CATEGORY_ID,
    ISCROWD,
    IMAGE_ID,
    SEGMENTATION,
    AREA,
    KEYPOINTS,
    ID,
    CATEGORY, /* it stands in where there is no "category_id", whose column has its name */
};
static const char *const usual_keys[] = {"bbox",      "category_id",  "iscrowd",
                                         "image_id",  "segmentation", "area",
                                         "keypoints", "id",           "category"};

typedef struct key_column {
    bool is_seen, is_wanted;
    unsigned kinds; /* a bit for each md_json_kind among its innermost values */
    md_column_builder builder;
} key_column;

/* Each image's are linked, in the file's order, by their numbers from 1. */
typedef struct annotation {
    md_json object;
    size_t next;
} annotation;

typedef struct image_objects {
    size_t first, last, count;
} image_objects;

typedef struct coco_reader {
    md_json images, annotations, categories;
    md_names ids, keys;
    MD_VECTOR(image_objects) rows;
    MD_VECTOR(annotation) kept;
    key_column columns[MOST_KEYS];
    md_json values[MOST_KEYS]; /* of the last annotation that was read, by key */
    md_error *error;
} coco_reader;

static bool is_key(md_json key, const char *name) {
    return md_json_equals(key, name, strlen(name));
}

static size_t line_at(const uint8_t *data, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += data[i] == '\n';
    return line;
}

static bool mentions(md_cursor text, const char *word) {
    return text.left && memmem(text.at, text.left, word, strlen(word));
}

/* Leaves `images` null if the text is no COCO file. A row of JSON Lines may have "images" too. */
static md_status find_lists(coco_reader *reader, md_cursor text) {
    md_cursor rest = text;
    md_json document, key, value;
    md_cursor_match(&rest, "\xef\xbb\xbf", 3);
    while (rest.left && *rest.at <= ' ')
        md_cursor_take(&rest, 1);
    if (!rest.left || *rest.at != '{')
        return MD_OK;
    rest = text;
    bool is_valid = md_json_read(&rest, &document);
    if (is_valid && rest.left && *rest.at == '{')
        return MD_OK;
    if (!is_valid || rest.left) {
        size_t at = text.left - rest.left;
        md_cursor before = md_cursor_over(text.at, at);
        if (!mentions(before, "\"images\"") && !mentions(before, "\"annotations\""))
            return MD_OK;
        return md_fail(reader->error, MD_ERROR_FORMAT, "its JSON %s, at line %zu, byte %zu",
                       !rest.left ? "is cut short"
                       : !is_valid && (*rest.at == '[' || *rest.at == '{')
                           ? "is malformed, or deeper than the nesting limit"
                           : "is malformed",
                       line_at(text.at, at), at);
    }
    md_json images = {0};
    for (md_json_walk walk = md_json_items(document); md_json_next(&walk, &key, &value);) {
        if (is_key(key, "file_name"))
            return MD_OK;
        images = is_key(key, "images") ? value : images;
        reader->annotations = is_key(key, "annotations") ? value : reader->annotations;
        reader->categories = is_key(key, "categories") ? value : reader->categories;
    }
    md_json_walk walk = md_json_items(images);
    bool has_images = images.kind == MD_JSON_ARRAY &&
                      (!md_json_next(&walk, NULL, &value) || value.kind == MD_JSON_OBJECT);
    if (!has_images && !(reader->annotations.kind && reader->categories.kind))
        return MD_OK;
    if (images.kind != MD_JSON_ARRAY)
        return md_fail(reader->error, MD_ERROR_FORMAT, "it has no list of \"images\"");
    if (reader->annotations.kind && reader->annotations.kind != MD_JSON_ARRAY)
        return md_fail(reader->error, MD_ERROR_FORMAT, "its \"annotations\" are no list");
    reader->images = images;
    return MD_OK;
}

/* Whether it is an integer, however that is written: 1, 1.0, "1" or true. */
static bool read_whole(md_json value, int64_t *whole) {
    double real;
    if (value.kind == MD_JSON_STRING)
        return md_json_parse(value.data + 1, value.size - 2, &value) &&
               md_json_integer(value, whole);
    if (value.kind == MD_JSON_TRUE || value.kind == MD_JSON_FALSE)
        real = value.kind == MD_JSON_TRUE;
    else if (value.kind != MD_JSON_REAL)
        return md_json_integer(value, whole);
    else if (!md_json_real(value, &real) || !(fabs(real) < 0x1p63))
        return false;
    *whole = (int64_t)real;
    return (double)*whole == real;
}

/* A string's text; for any other value, its JSON. Only escapes need the arena. */
static md_cursor text_of(md_json value, md_arena *arena) {
    if (value.kind != MD_JSON_STRING)
        return md_cursor_over(value.data, value.size);
    if (!memchr(value.data, '\\', value.size))
        return md_cursor_over(value.data + 1, value.size - 2);
    size_t size = 0;
    const char *text = md_json_text(value, arena, &size);
    return md_cursor_over(md_text_or_empty(text), size);
}

/* The row of the image with that id, or -1. With `adds`, a new one gets the next row. */
static md_status find_row(coco_reader *reader, md_json id, bool adds, int64_t *row) {
    MD_SCOPED_ARENA scratch = {0};
    int64_t number[2] = {-1}; /* whose first bytes are those of no text */
    md_cursor name =
        read_whole(id, &number[1]) ? md_cursor_over(number, sizeof number) : text_of(id, &scratch);
    MD_TRY(md_texts_status(&scratch, reader->error));
    if (adds)
        return md_names_add(&reader->ids, name.at, name.left, row, reader->error);
    *row = md_names_find(&reader->ids, name.at, name.left);
    return MD_OK;
}

static int shown_size(md_json id) {
    return (int)MD_MIN(id.size, LONGEST_SHOWN_ID);
}

static md_status index_images(coco_reader *reader) {
    md_json image, id;
    for (md_json_walk walk = md_json_items(reader->images); md_json_next(&walk, NULL, &image);) {
        size_t count = reader->rows.count;
        int64_t row;
        if (!md_json_find(image, "id", &id) || id.kind == MD_JSON_NULL)
            return md_fail(reader->error, MD_ERROR_FORMAT, "item %zu of \"images\" has no \"id\"",
                           count + 1);
        MD_TRY(find_row(reader, id, true, &row));
        if ((size_t)row != count)
            return md_fail(
                reader->error, MD_ERROR_FORMAT,
                "items %zu and %zu of \"images\" both have the id %.*s; give each its own",
                (size_t)row + 1, count + 1, shown_size(id), id.data);
        MD_TRY(md_vector_push(&reader->rows, (image_objects){0}, reader->error));
    }
    return MD_OK;
}

static md_status read_values(coco_reader *reader, md_json object) {
    MD_SCOPED_ARENA scratch = {0};
    md_json key, value, *values = reader->values;
    memset(values, 0, reader->keys.texts.count * sizeof *values);
    for (md_json_walk walk = md_json_items(object); md_json_next(&walk, &key, &value);) {
        md_cursor name = text_of(key, &scratch);
        int64_t number;
        if (name.left > LONGEST_KEY || memchr(name.at, 0, name.left)) /* it can name no field */
            continue;
        MD_TRY(md_names_add(&reader->keys, name.at, name.left, &number, reader->error));
        if (number >= MOST_KEYS)
            return md_fail(reader->error, MD_ERROR_FORMAT,
                           "its annotations have over %d keys, which is the limit", MOST_KEYS);
        values[number] = value;
        reader->columns[number].is_seen = true;
    }
    if (values[CATEGORY_ID].kind == MD_JSON_NULL)
        values[CATEGORY_ID] = values[CATEGORY];
    if (values[ISCROWD].kind == MD_JSON_NULL)
        values[ISCROWD] = (md_json){MD_JSON_INTEGER, (const uint8_t *)"0", 1};
    return md_texts_status(&scratch, reader->error);
}

static md_status keep(coco_reader *reader, md_json object, image_objects *image) {
    MD_TRY(md_vector_push(&reader->kept, (annotation){.object = object}, reader->error));
    *(image->count++ ? &reader->kept.items[image->last - 1].next : &image->first) =
        reader->kept.count;
    image->last = reader->kept.count;
    return MD_OK;
}

static md_status group_annotations(coco_reader *reader, bool drops_crowds) {
    md_json object;
    size_t count = 0, matched = 0;
    for (md_json_walk walk = md_json_items(reader->annotations);
         md_json_next(&walk, NULL, &object);) {
        if (++count % STOP_CHECK_ITEMS == 0)
            MD_TRY(md_stop_check(reader->error));
        if (object.kind != MD_JSON_OBJECT)
            return md_fail(reader->error, MD_ERROR_FORMAT,
                           "item %zu of \"annotations\" is not a JSON object", count);
        MD_TRY(read_values(reader, object));
        if (reader->values[IMAGE_ID].kind == MD_JSON_NULL)
            return md_fail(reader->error, MD_ERROR_FORMAT,
                           "item %zu of \"annotations\" has no \"image_id\"", count);
        int64_t row, crowd;
        MD_TRY(find_row(reader, reader->values[IMAGE_ID], false, &row));
        matched += row >= 0;
        if (row >= 0 && !(drops_crowds && read_whole(reader->values[ISCROWD], &crowd) && crowd))
            MD_TRY(keep(reader, object, &reader->rows.items[row]));
    }
    if (count && !matched)
        return md_fail(reader->error, MD_ERROR_FORMAT,
                       "no annotation is that of one of its \"images\": item %zu of "
                       "\"annotations\" has the image_id %.*s",
                       count, shown_size(reader->values[IMAGE_ID]), reader->values[IMAGE_ID].data);
    /* A test split is read with the fields of a training split. */
    for (size_t key = 0; key < CATEGORY; key++)
        reader->columns[key].is_seen |= key < IMAGE_ID || !count;
    return MD_OK;
}

static unsigned kinds_in(md_json value) {
    unsigned kinds = value.kind == MD_JSON_ARRAY || !value.kind ? 0 : 1U << value.kind;
    for (md_json_walk walk = md_json_items(value);
         !walk.has_keys && md_json_next(&walk, NULL, &value);)
        kinds |= kinds_in(value);
    return kinds;
}

static md_type item_type_of(size_t key, unsigned kinds) {
    enum {
        INTEGERS = 1U << MD_JSON_INTEGER,
        NUMBERS = INTEGERS | 1U << MD_JSON_REAL,
        BOOLEANS = 1U << MD_JSON_TRUE | 1U << MD_JSON_FALSE,
    };
    /* One malformed annotation does not change the type of the other images' values. */
    if (key == BBOX || key == AREA)
        return MD_TYPE_FLOAT64;
    if (!(kinds & ~INTEGERS) || (key < IMAGE_ID && kinds & INTEGERS))
        return MD_TYPE_INT64;
    return !(kinds & ~NUMBERS)             ? MD_TYPE_FLOAT64
           : !(kinds & ~BOOLEANS)          ? MD_TYPE_BOOL
           : kinds == 1U << MD_JSON_STRING ? MD_TYPE_TEXT
                                           : MD_TYPE_UNSUPPORTED;
}

static void put_value(key_column *column, size_t key, md_json value, bool is_first) {
    md_byte_writer *out = &column->builder.data;
    int64_t whole;
    if (key == SEGMENTATION) {
        md_put_bytes(out, ",", !is_first);
        md_put_bytes(out, value.kind ? value.data : (const void *)"null",
                     value.kind ? value.size : strlen("null"));
    } else if ((key == CATEGORY_ID || key == ISCROWD) && read_whole(value, &whole)) {
        column->kinds |= 1U << MD_JSON_INTEGER;
        md_pack_value(out, MD_TYPE_INT64, md_value_integer(whole));
    } else {
        column->kinds |= key == BBOX ? 0 : kinds_in(value);
        md_pack_json(out, value);
    }
}

static md_status put_row(coco_reader *reader, image_objects image, const size_t *keys,
                         size_t count) {
    for (size_t i = 0; i < count; i++) {
        md_byte_writer *out = &reader->columns[keys[i]].builder.data;
        if (keys[i] == SEGMENTATION)
            md_put_bytes(out, "[", 1);
        else
            md_pack_list(out, image.count);
    }
    for (size_t at = image.first; at; at = reader->kept.items[at - 1].next) {
        MD_TRY(read_values(reader, reader->kept.items[at - 1].object));
        for (size_t i = 0; i < count; i++)
            put_value(&reader->columns[keys[i]], keys[i], reader->values[keys[i]],
                      at == image.first);
    }
    for (size_t i = 0; i < count; i++) {
        md_column_builder *builder = &reader->columns[keys[i]].builder;
        md_put_bytes(&builder->data, "]", keys[i] == SEGMENTATION);
        md_column_end_row(builder);
    }
    return MD_OK;
}

static md_status fill_columns(coco_reader *reader, const md_coco_options *options) {
    size_t keys[MOST_KEYS], count = 0;
    for (size_t key = 0; key < reader->keys.texts.count; key++) {
        key_column *column = &reader->columns[key];
        column->is_wanted = key < IMAGE_ID;
        for (size_t i = 0; column->is_seen && i < options->key_count; i++)
            column->is_wanted |= strcmp(options->keys[i], reader->keys.texts.items[key]) == 0;
        if (column->is_wanted)
            keys[count++] = key;
    }
    for (size_t row = 0; row < reader->rows.count; row++) {
        if ((row + 1) % STOP_CHECK_ITEMS == 0)
            MD_TRY(md_stop_check(reader->error));
        MD_TRY(put_row(reader, reader->rows.items[row], keys, count));
    }
    return MD_OK;
}

static md_status give_list(const char *name, md_json list, md_column_taker taker, md_error *error) {
    if (list.size && !md_is_utf8(list.data, list.size))
        return md_fail(error, MD_ERROR_FORMAT, "its \"%s\" are not UTF-8; save it as that", name);
    MD_SCOPED_BY(md_column_builder_free) md_column_builder column = {0};
    md_put_bytes(&column.data, list.kind ? list.data : (const void *)"[]",
                 list.kind ? list.size : 2);
    md_column_end_row(&column);
    return md_column_give(&column, (md_field){name, .type = MD_TYPE_TEXT}, taker, error);
}

static md_status give_key(coco_reader *reader, size_t key, md_column_taker taker) {
    MD_SCOPED_ARENA texts = {0};
    key_column *column = &reader->columns[key];
    const char *name = reader->keys.texts.items[key == CATEGORY_ID ? CATEGORY : key];
    md_field field = {.name = md_text(&texts, "objects.%s", name)};
    MD_TRY(md_texts_status(&texts, reader->error));
    if (!column->is_wanted) {
        field.reason = "it was not among fields=";
    } else if (key == SEGMENTATION) {
        field.type = MD_TYPE_TEXT;
    } else {
        field.type = MD_TYPE_NESTED;
        field.item_type = item_type_of(key, column->kinds);
    }
    if (column->is_wanted)
        return md_column_give(&column->builder, field, taker, reader->error);
    return taker.take(taker.context, &(md_given_column){.field = field},
                      (int64_t)reader->rows.count)
               ? MD_OK
               : md_fail(reader->error, MD_ERROR_CANCELLED, "cancelled");
}

static void end_reader(coco_reader *reader) {
    for (size_t key = 0; key < MOST_KEYS; key++)
        md_column_builder_free(&reader->columns[key].builder);
    md_names_free(&reader->ids);
    md_names_free(&reader->keys);
    free(reader->rows.items);
    free(reader->kept.items);
}

md_status md_coco_read(const void *data, size_t size, const md_coco_options *options,
                       md_column_fn *take, void *context, md_error *error) {
    MD_SCOPED_BY(end_reader) coco_reader reader = {.error = error};
    md_column_taker taker = {take, context};
    MD_TRY(find_lists(&reader, md_cursor_over(data, size)));
    if (reader.images.kind == MD_JSON_NULL)
        return MD_OK;
    for (size_t key = 0; key < MD_COUNT_OF(usual_keys); key++)
        MD_TRY(md_names_add(&reader.keys, usual_keys[key], strlen(usual_keys[key]), NULL, error));
    MD_TRY(index_images(&reader));
    MD_TRY(group_annotations(&reader, options->drops_crowds));
    MD_TRY(fill_columns(&reader, options));
    MD_TRY(give_list("images", reader.images, taker, error));
    MD_TRY(give_list("categories", reader.categories, taker, error));
    for (size_t key = 0; key < reader.keys.texts.count; key++)
        if (key != CATEGORY && reader.columns[key].is_seen)
            MD_TRY(give_key(&reader, key, taker));
    return MD_OK;
}

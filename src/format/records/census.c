#include "format/records/census.h"

#include "base/numbers.h"
#include "format/npy.h"
#include "format/records/content.h"
#include "format/records/reserved.h"

#include <stdlib.h>

enum {
    /* Maps whose keys are data would otherwise make fields without end. */
    MAX_FIELDS = 4096,
    LONGEST_PATH = 256,
    IS_NEGATIVE = 1 << 0, /* beside a bit for each md_node_kind of number */
    FILE_HEADER_BYTES = 128,
    LARGEST_SHARE = 16 * MD_SHARE_UNIT,
};

/* The commonest of these gives a field its type; values of the others are bad samples. */
typedef enum family {
    NUMBERS,
    STRINGS,
    LISTS,
    OTHERS,
    FAMILY_COUNT
} family;

typedef struct md_tally {
    uint64_t counts[FAMILY_COUNT];
    uint64_t texts, arrays, images; /* among the strings */
    uint64_t empty_lists;           /* which say nothing of what the others hold */
    uint64_t bytes;
    unsigned number_kinds, element_kinds;
    const char *other; /* what the first of the others was */
    bool is_position;  /* in a tuple */
} md_tally;

typedef struct walk {
    md_census *census;
    md_arena *arena;
    char path[LONGEST_PATH];
    size_t steps_left; /* a pickle can repeat one map exponentially often */
    md_error *error;
} walk;

static unsigned kind_bits(const md_node *number) {
    bool is_negative = number->kind == MD_NODE_INTEGER && number->integer < 0;
    return 1u << number->kind | (is_negative ? IS_NEGATIVE : 0);
}

static void count_other(md_tally *tally, const char *what) {
    tally->counts[OTHERS]++;
    tally->other = tally->other ? tally->other : what;
}

static void count_list(md_tally *tally, const md_node *list) {
    unsigned kinds = 0;
    for (uint32_t i = 0; i < list->size; i++) {
        if (!md_node_is_number(&list->items[i])) {
            count_other(tally, "a list of something other than numbers");
            return;
        }
        kinds |= kind_bits(&list->items[i]);
    }
    *(list->size ? &tally->counts[LISTS] : &tally->empty_lists) += 1;
    tally->element_kinds |= kinds;
    tally->bytes += list->size * sizeof(int64_t);
}

static void count_string(md_tally *tally, const md_node *node) {
    tally->counts[STRINGS]++;
    if (node->kind == MD_NODE_ARRAY || node->kind == MD_NODE_PIXELS) {
        *(node->kind == MD_NODE_ARRAY ? &tally->arrays : &tally->images) += 1;
        tally->bytes += FILE_HEADER_BYTES + node->items[MD_ARRAY_DATA].size;
        return;
    }
    tally->bytes += node->size;
    if (node->kind == MD_NODE_STRING && md_content_is_utf8(md_node_bytes(node)))
        tally->texts++;
    else if (md_npy_recognise(node->data, node->size))
        tally->arrays++;
    else
        tally->images += md_content_is_image(md_node_bytes(node));
}

static md_status count_leaf(walk *state, md_node node, size_t path_size, bool is_position) {
    md_census *census = state->census;
    int64_t number = md_names_find(&census->paths, state->path, path_size);
    if (number < 0) {
        if (census->tallies.count == MAX_FIELDS ||
            !md_content_is_printable(md_cursor_over(state->path, path_size)))
            return MD_OK;
        MD_TRY(md_vector_push(&census->tallies, ((md_tally){.is_position = is_position}),
                              state->error));
        MD_TRY(md_names_add(&census->paths, state->path, path_size, &number, state->error));
    }
    md_tally *tally = &census->tallies.items[number];
    md_status status = md_node_restore(&node, state->arena, state->error);
    if (status != MD_OK || node.kind == MD_NODE_NULL)
        return status == MD_ERROR_MEMORY ? status : MD_OK;
    if (md_node_is_number(&node)) {
        tally->counts[NUMBERS]++;
        tally->number_kinds |= kind_bits(&node);
    } else if (node.kind == MD_NODE_LIST) {
        count_list(tally, &node);
    } else if (node.kind == MD_NODE_OTHER) {
        count_other(tally, node.what);
    } else {
        count_string(tally, &node);
    }
    return MD_OK;
}

/* Visits a map or a tuple, whose path with its last dot is the first `used` bytes of the walk's. */
static md_status visit_items(walk *state, const md_node *parent, size_t used) {
    bool is_map = parent->kind == MD_NODE_MAP;
    for (uint32_t i = 0; i < parent->size && state->steps_left; i++) {
        state->steps_left--;
        md_node key = is_map ? parent->items[i++] : md_node_integer(i);
        char digits[MD_NODE_DIGITS];
        md_cursor name = md_node_name(&key, digits);
        if (!name.left || name.left >= LONGEST_PATH - used ||
            md_node_reads(&key, MD_RECORD_CLASSES) || md_node_reads(&key, MD_RECORD_LENGTH) ||
            md_node_reads(&key, MD_RECORD_EXIF_ROTATE))
            continue;
        memcpy(state->path + used, name.at, name.left);
        size_t size = used + name.left;
        state->path[size] = '.';
        MD_TRY(parent->items[i].kind == MD_NODE_MAP
                   ? visit_items(state, &parent->items[i], size + 1)
                   : count_leaf(state, parent->items[i], size, !is_map));
    }
    return MD_OK;
}

md_status md_census_add(md_census *census, uint32_t part, const md_record *record, size_t size,
                        md_error *error) {
    walk state = {.census = census,
                  .arena = record->arena,
                  .path = {(char)('a' + part)},
                  .steps_left = MAX_FIELDS,
                  .error = error};
    census->record_bytes[part] += size;
    if (md_node_is_tuple(&record->root))
        census->tuple_size = MD_MAX(census->tuple_size, record->root.size);
    else if (record->root.kind != MD_NODE_MAP)
        return count_leaf(&state, record->root, 1, false);
    return visit_items(&state, &record->root, 1);
}

/* The narrowest type that holds every kind of number that was seen. */
static md_type number_type(unsigned kinds) {
    if (kinds == 1u << MD_NODE_BOOL)
        return MD_TYPE_BOOL;
    if (kinds == 1u << MD_NODE_FLOAT32)
        return MD_TYPE_FLOAT32;
    if (kinds & (1u << MD_NODE_FLOAT32 | 1u << MD_NODE_FLOAT64))
        return MD_TYPE_FLOAT64;
    return kinds & 1u << MD_NODE_UNSIGNED && !(kinds & IS_NEGATIVE) ? MD_TYPE_UINT64
                                                                    : MD_TYPE_INT64;
}

/* False if it never had a value. */
static bool choose_type(const md_tally *tally, md_field *field) {
    family commonest = NUMBERS;
    for (family other = STRINGS; other < FAMILY_COUNT; other++)
        if (tally->counts[other] > tally->counts[commonest])
            commonest = other;
    uint64_t count = tally->counts[commonest];
    if (count == 0)
        commonest = LISTS;
    field->is_list = commonest == LISTS;
    if (commonest == OTHERS)
        field->reason = tally->other;
    else if (commonest != STRINGS)
        field->type = number_type(field->is_list ? tally->element_kinds : tally->number_kinds);
    else if (tally->texts == count)
        field->type = MD_TYPE_TEXT;
    else
        field->type = 2 * tally->arrays > count ? MD_TYPE_NPY : MD_TYPE_BYTES;
    field->is_image = field->type == MD_TYPE_BYTES && tally->images > 0;
    return count > 0 || tally->empty_lists > 0;
}

static bool has_name(const md_record_fields *fields, const char *name) {
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(fields->items[i].field.name, name) == 0)
            return true;
    return false;
}

/* The name for a bare value or for a tuple's item, or NULL. Each is given once. */
static const char *usual_name(const md_census *census, const md_record_field *found,
                              const md_record_fields *earlier) {
    const md_field *field = &found->field;
    bool is_second_of_two = census->tuple_size == 2 && strcmp(found->path, "1") == 0;
    if (field->is_image && !has_name(earlier, "image"))
        return "image";
    if (!*found->path)
        return has_name(earlier, "value") ? NULL : "value";
    if (((field->type == MD_TYPE_INT64 && !field->is_list) ||
         (is_second_of_two && field->type != MD_TYPE_BYTES)) &&
        !has_name(earlier, MD_RECORD_LABEL))
        return MD_RECORD_LABEL;
    return NULL;
}

md_status md_census_fields(md_census *census, const char *const *part_names,
                           md_record_fields *fields, md_error *error) {
    for (size_t i = 0; i < census->tallies.count; i++) {
        const md_tally *tally = &census->tallies.items[i];
        const char *stored = census->paths.texts.items[i];
        md_record_field found = {.path = stored + 1, .part = (uint32_t)(stored[0] - 'a')};
        if (!choose_type(tally, &found.field))
            continue;
        uint64_t share = tally->bytes * MD_SHARE_UNIT / MD_MAX(census->record_bytes[found.part], 1);
        found.share = (uint32_t)MD_MIN(share + (tally->bytes > 0), LARGEST_SHARE);
        const char *name = found.path;
        if (part_names) {
            name = md_arena_printf(&census->paths.arena, "%s%s%s", part_names[found.part],
                                   *found.path ? "." : "", found.path);
        } else if (tally->is_position || !*found.path) {
            const char *usual = usual_name(census, &found, fields);
            name = usual ? usual : name;
        }
        if (!name)
            return md_fail_memory(error);
        found.field.name = name;
        /* Records of several shapes can claim one name; the first keeps it. */
        if (*name && !has_name(fields, name))
            MD_TRY(md_vector_push(fields, found, error));
    }
    return MD_OK;
}

void md_census_free(md_census *census) {
    md_names_free(&census->paths);
    free(census->tallies.items);
}

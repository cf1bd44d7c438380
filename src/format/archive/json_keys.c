#include "format/archive/json_keys.h"

#include "base/json.h"
#include "format/archive/contents.h"

#include <stdlib.h>

enum {
    /* Of one field. Keys that are data, such as ids, would otherwise have no end. */
    MAX_KEYS = 1024,
};

/* Of equally common ones, the first counts. */
typedef enum family {
    NUMBER,
    TEXT,
    BOOLEAN,
    NUMBERS,
    BOOLEANS,
    OTHERS,
    FAMILY_COUNT
} family;

typedef struct md_json_tally {
    size_t depth;
    uint64_t counts[FAMILY_COUNT], empty_lists;
    bool has_reals[FAMILY_COUNT];
} md_json_tally;

bool md_field_holds_json(const md_field *field) {
    const char *dot = strrchr(field->name, '.');
    return field->type == MD_TYPE_TEXT && md_extension_is_json(dot ? dot + 1 : field->name);
}

static family family_of(md_json value) {
    switch (value.kind) {
    case MD_JSON_FALSE:
    case MD_JSON_TRUE:
        return BOOLEAN;
    case MD_JSON_INTEGER:
    case MD_JSON_REAL:
        return NUMBER;
    default:
        return value.kind == MD_JSON_STRING ? TEXT : OTHERS;
    }
}

static void count_value(md_json_tally *tally, md_json value) {
    family kind = family_of(value);
    bool is_real = value.kind == MD_JSON_REAL;
    if (value.kind == MD_JSON_ARRAY) {
        unsigned items = 0;
        md_json item;
        for (md_json_walk walk = md_json_items(value); md_json_next(&walk, NULL, &item);) {
            items |= 1U << family_of(item);
            is_real |= item.kind == MD_JSON_REAL;
        }
        tally->empty_lists += !items;
        if (!items)
            return;
        kind = items == 1U << NUMBER ? NUMBERS : items == 1U << BOOLEAN ? BOOLEANS : OTHERS;
    }
    tally->counts[kind]++;
    tally->has_reals[kind] |= is_real;
}

/* Each depth has its own limit, so that a large nested object cannot crowd out the keys above. */
static md_status note_value(md_json_keys *keys, const char *name, size_t depth, md_json value,
                            md_error *error) {
    int64_t number = md_names_find(&keys->names, name, strlen(name));
    while (keys->at_depth.count <= depth)
        MD_TRY(md_vector_push(&keys->at_depth, 0, error));
    if (number < 0 && keys->at_depth.items[depth] < MAX_KEYS) {
        keys->at_depth.items[depth]++;
        MD_TRY(md_vector_push(&keys->tallies, ((md_json_tally){.depth = depth}), error));
        MD_TRY(md_names_add(&keys->names, name, strlen(name), &number, error));
    }
    if (number >= 0)
        count_value(&keys->tallies.items[number], value);
    return MD_OK;
}

static md_status note_object(md_json_keys *keys, const char *prefix, md_json object, size_t depth,
                             md_arena *scratch, md_error *error) {
    md_json key, value;
    for (md_json_walk walk = md_json_items(object); md_json_next(&walk, &key, &value);) {
        if (value.kind == MD_JSON_NULL || key.size + strlen(prefix) >= MD_JSON_MAX_NAME)
            continue;
        const char *text = md_json_text(key, scratch, NULL);
        if (!text)
            return md_fail_memory(error);
        char name[MD_JSON_MAX_NAME + 1];
        stpcpy(stpcpy(stpcpy(name, prefix), "."), text);
        MD_TRY(value.kind == MD_JSON_OBJECT
                   ? note_object(keys, name, value, depth + 1, scratch, error)
                   : note_value(keys, name, depth, value, error));
    }
    return MD_OK;
}

md_status md_json_keys_add(md_json_keys *keys, const char *parent, md_value member,
                           md_error *error) {
    md_json document;
    if (member.state != MD_VALUE_PRESENT || !md_json_parse(member.data, member.size, &document) ||
        document.kind != MD_JSON_OBJECT)
        return MD_OK;
    md_arena scratch = {0};
    md_status status = note_object(keys, parent, document, 0, &scratch, error);
    md_arena_free(&scratch);
    return status;
}

static family commonest(const uint64_t *counts, family first) {
    for (family other = first + 1; other < FAMILY_COUNT; other++)
        if (counts[other] > counts[first])
            first = other;
    return first;
}

static md_field field_of(md_json_tally tally) {
    tally.counts[commonest(tally.counts, NUMBERS)] += tally.empty_lists;
    family kind = commonest(tally.counts, NUMBER);
    if (kind == OTHERS)
        return (md_field){.reason = MD_JSON_NO_NUMBERS};
    return (md_field){.type = kind == TEXT                          ? MD_TYPE_TEXT
                              : kind == BOOLEAN || kind == BOOLEANS ? MD_TYPE_BOOL
                              : tally.has_reals[kind]               ? MD_TYPE_FLOAT64
                                                                    : MD_TYPE_INT64,
                      .is_list = kind >= NUMBERS};
}

md_status md_json_keys_to_fields(const md_json_keys *keys, md_schema *schema, size_t parent,
                                 md_arena *arena, md_error *error) {
    size_t added = 0;
    for (size_t depth = 0; depth < keys->at_depth.count; depth++) {
        for (size_t i = 0; i < keys->tallies.count && added < MAX_KEYS; i++) {
            if (keys->tallies.items[i].depth != depth)
                continue;
            md_field field = field_of(keys->tallies.items[i]);
            field.name = md_arena_printf(arena, "%s", keys->names.texts.items[i]);
            if (!field.name)
                return md_fail_memory(error);
            MD_TRY(md_schema_add(schema, field, (md_origin){MD_ORIGIN_JSON, parent}, error));
            added++;
        }
    }
    return MD_OK;
}

void md_json_keys_free(md_json_keys *keys) {
    md_names_free(&keys->names);
    free(keys->tallies.items);
    free(keys->at_depth.items);
}

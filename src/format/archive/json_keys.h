/* The keys inside JSON members, and the type that most of each one's values have. */
#ifndef MD_FORMAT_ARCHIVE_JSON_KEYS_H
#define MD_FORMAT_ARCHIVE_JSON_KEYS_H

#include "base/names.h"
#include "format/archive/catalog.h"

/* Our own archives list the keys in this member, so that opening them reads no other. */
#define MD_JSON_MEMBER "__json__"

/* Why a key is unsupported. */
#define MD_JSON_NO_NUMBERS "a JSON list that holds more than numbers"

enum {
    MD_JSON_MAX_NAME = 256
};

/* Of one field's members. One thread at a time; a zeroed one has seen none. */
typedef struct md_json_keys {
    md_names names;
    MD_VECTOR(struct md_json_tally) tallies;
    MD_VECTOR(size_t) at_depth; /* how many of the keys lie that many objects down */
} md_json_keys;

/* Whether a field's keys are fields too. */
bool md_field_holds_json(const md_field *field);

/* Takes in one member of the field called `parent`. A malformed one is passed over. */
md_status md_json_keys_add(md_json_keys *keys, const char *parent, md_value member,
                           md_error *error);

/* Adds a field for each key that had a value, with its name in `arena`. */
md_status md_json_keys_to_fields(const md_json_keys *keys, md_schema *schema, size_t parent,
                                 md_arena *arena, md_error *error);

void md_json_keys_free(md_json_keys *keys);

#endif

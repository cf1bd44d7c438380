#include "format/members/group.h"

#include "base/names.h"
#include "base/numbers.h"
#include "format/members/contents.h"
#include "format/members/declared.h"
#include "format/members/json_fields.h"

#include <stdlib.h>

enum {
    /* More ways than this to end an image's name are parts of names, as in cat.1.jpg. */
    MAX_IMAGE_FIELDS = 16,
    /* Pictures are strays among samples with no image that outnumber them this many times. */
    STRAY_RATIO = 16,
    /* JSON examples end once they add up to this. */
    MAX_EXAMPLE_BYTES = 4 << 20,
};
#define NONE UINT32_MAX
/* The field of a member that only says that its sample exists. */
#define NOTHING (NONE - 1)

/* One for each member. A sample's members form a chain. */
typedef struct chain_link {
    uint32_t field, next;
} chain_link;

typedef struct sample {
    uint32_t first, last;
    uint16_t count, images;
} sample;

typedef struct grouping {
    const md_members *members;
    chain_link *links;
    MD_VECTOR(sample) samples;
    md_names keys, field_names;
    MD_VECTOR(uint32_t) latest; /* each key's sample */
    int64_t last_key;
    md_schema schema;
    md_declared declared;                     /* with no fields, unless the archive is ours */
    const char *keyless_image, *excess_field; /* examples, or NULL */
    bool has_image_in_folder;
    md_arena arena;
} grouping;

size_t md_group_key_size(const char *name) {
    const char *base = md_path_base(name), *dot = strchr(base, '.');
    size_t top = strcspn(name, "/");
    bool is_meta = top >= 4 && strncmp(name, "__", 2) == 0 && strncmp(name + top - 2, "__", 2) == 0;
    return dot && dot != base && !is_meta ? (size_t)(dot - name) : 0;
}

static const char *last_extension(const char *field_name) {
    const char *dot = strrchr(field_name, '.');
    return dot ? dot + 1 : field_name;
}

static int64_t find_declared_image(const grouping *group, const char *ending) {
    const char *extension = last_extension(ending);
    if (!md_is_image_extension(extension))
        return -1;
    char pattern[MD_MAX_PATH];
    size_t size = (size_t)(extension - ending);
    memcpy(pattern, ending, size);
    pattern[size] = MD_ANY_IMAGE[0];
    return md_names_find(&group->field_names, pattern, size + 1);
}

/* Gives NONE when there are too many. */
static md_status find_field(grouping *group, const char *ending, uint32_t *number,
                            md_error *error) {
    char name[MD_MAX_PATH];
    size_t size = 0;
    for (; ending[size]; size++)
        name[size] = (char)(ending[size] >= 'A' && ending[size] <= 'Z' ? ending[size] - 'A' + 'a'
                                                                       : ending[size]);
    name[size] = '\0';
    if (group->declared.count && strcmp(name, MD_NULL_ENDING) == 0) {
        *number = NOTHING;
        return MD_OK;
    }
    int64_t found = md_names_find(&group->field_names, name, size);
    if (found < 0 && group->declared.count)
        found = find_declared_image(group, name);
    if (found < 0 && group->schema.fields.count < MD_MAX_ARCHIVE_FIELDS) {
        MD_TRY(md_names_add(&group->field_names, name, size, &found, error));
        md_field field = {.name = group->field_names.texts.items[found]};
        field.type = md_extension_type(last_extension(field.name));
        field.is_image = md_extension_is_image(last_extension(field.name));
        MD_TRY(md_schema_add(&group->schema, field, (md_origin){.kind = MD_ORIGIN_MEMBER}, error));
    }
    *number = found < 0 ? NONE : (uint32_t)found;
    return MD_OK;
}

static bool has_field(const grouping *group, const sample *row, uint32_t field) {
    for (uint32_t at = row->first; at != NONE; at = group->links[at].next) {
        if (group->links[at].field == field)
            return true;
    }
    return false;
}

/* A field that comes twice under one key begins another sample, as in shards that were joined. */
static md_status find_sample(grouping *group, const char *key, size_t size, uint32_t field,
                             sample **row, md_error *error) {
    const md_names *keys = &group->keys;
    int64_t *number = &group->last_key;
    if (keys->texts.count == 0 || keys->sizes.items[*number] != size ||
        memcmp(keys->texts.items[*number], key, size) != 0)
        MD_TRY(md_names_add(&group->keys, key, size, number, error));
    if ((size_t)*number >= group->latest.count)
        MD_TRY(md_vector_push(&group->latest, NONE, error));
    uint32_t *latest = &group->latest.items[*number];
    if (*latest >= group->samples.count ||
        has_field(group, &group->samples.items[*latest], field)) {
        *latest = (uint32_t)group->samples.count;
        MD_TRY(md_vector_push(&group->samples, ((sample){.first = NONE}), error));
    }
    *row = &group->samples.items[*latest];
    return MD_OK;
}

static bool is_readme(const char *name) {
    return strcmp(name, "README.md") == 0 || strcmp(name, "README.txt") == 0 ||
           strcmp(name, "LICENSE.md") == 0 || strcmp(name, "LICENSE.txt") == 0;
}

static md_status add_member(grouping *group, uint32_t index, md_error *error) {
    const md_member *member = &group->members->all.items[index];
    chain_link *own = &group->links[index];
    *own = (chain_link){NONE, NONE};
    if (member->place.kind == MD_PLACE_FOLDER ||
        (!group->members->is_ours && is_readme(member->name)))
        return MD_OK;
    size_t key_size = md_group_key_size(member->name);
    if (key_size == 0) {
        if (md_path_is_image(member->name))
            group->keyless_image = member->name;
        return MD_OK;
    }
    MD_TRY(find_field(group, member->name + key_size + 1, &own->field, error));
    if (own->field == NONE) {
        group->excess_field = member->name;
        return MD_OK;
    }
    sample *row;
    MD_TRY(find_sample(group, member->name, key_size, own->field, &row, error));
    *(row->count++ ? &group->links[row->last].next : &row->first) = index;
    row->last = index;
    if (own->field != NOTHING && group->schema.fields.items[own->field].is_image) {
        row->images++;
        group->has_image_in_folder |= strchr(member->name, '/') != NULL;
    }
    return MD_OK;
}

typedef struct census {
    size_t images, image_samples;
    size_t accompanied, in_sets; /* images beside another kind of member; beside another image */
    size_t image_fields, dotted_fields, numbered_fields;
    bool has_labelled_image;
} census;

static census take_census(const grouping *group) {
    census counts = {0};
    int64_t label = md_names_find(&group->field_names, "cls", strlen("cls"));
    for (size_t i = 0; i < group->samples.count; i++) {
        const sample *row = &group->samples.items[i];
        counts.images += row->images;
        counts.image_samples += row->images > 0;
        counts.accompanied += row->count > row->images ? row->images : 0;
        counts.in_sets += row->images > 1 ? row->images : 0;
        counts.has_labelled_image |= row->images && has_field(group, row, (uint32_t)label);
    }
    for (size_t i = 0; i < group->schema.fields.count; i++) {
        const md_field *field = &group->schema.fields.items[i];
        counts.image_fields += field->is_image;
        counts.dotted_fields += field->is_image && strchr(field->name, '.');
        counts.numbered_fields += field->is_image && field->name[0] >= '0' && field->name[0] <= '9';
    }
    return counts;
}

/* docs/archives.md gives these rules in words. */
static bool looks_like_tree(const grouping *group, const census *counts) {
    if (group->members->is_ours || counts->has_labelled_image)
        return false;
    if (counts->images == 0)
        return group->samples.count == 0 && group->keyless_image;
    if (group->excess_field)
        return true;
    size_t others = group->samples.count - counts->image_samples;
    if (2 * counts->accompanied >= counts->images || others > STRAY_RATIO * counts->images)
        return false;
    if (2 * counts->in_sets > counts->images && counts->dotted_fields > 0)
        return counts->image_fields > MAX_IMAGE_FIELDS ||
               counts->numbered_fields >= counts->image_samples;
    /* Images alone, which read the same either way but for their keys. */
    return group->has_image_in_folder || group->keyless_image || others > 0 ||
           counts->in_sets > 0 || counts->dotted_fields > 0;
}

static md_status add_json_fields(grouping *group, uint32_t field, md_window *window,
                                 md_error *error) {
    md_value examples[MD_JSON_EXAMPLES];
    size_t count = 0, tried = 0, bytes = 0;
    md_arena contents = {0};
    md_status status = MD_OK;
    for (size_t i = 0; i < group->members->all.count && status == MD_OK; i++) {
        if (group->links[i].field != field)
            continue;
        const md_place *place = &group->members->all.items[i].place;
        status = md_place_load(place, window, &contents, &examples[count], error);
        count += status == MD_OK && examples[count].state == MD_VALUE_PRESENT;
        bytes += place->size;
        if (++tried == MD_JSON_EXAMPLES || bytes >= MAX_EXAMPLE_BYTES)
            break;
    }
    if (status == MD_OK)
        status = md_json_fields_add(&group->schema, field, examples, count, &group->arena, error);
    md_arena_free(&contents);
    return status;
}

static md_status add_declared_fields(grouping *group, md_window *window, md_error *error) {
    MD_TRY(md_declared_find(group->members, window, &group->arena, &group->declared, error));
    for (size_t i = 0; i < group->declared.count; i++) {
        const char *ending = group->declared.endings[i];
        if (ending)
            MD_TRY(md_names_add(&group->field_names, ending, strlen(ending), NULL, error));
        if (group->field_names.texts.count <= i)
            return md_fail(error, MD_ERROR_FORMAT, "%s: its list of fields is damaged",
                           window->object->url);
        MD_TRY(md_schema_add(&group->schema, group->declared.fields[i],
                             (md_origin){.kind = MD_ORIGIN_MEMBER}, error));
    }
    return MD_OK;
}

/* Not where some of those keys are members of their own. */
static bool has_keys_inside(const md_schema *schema, size_t number) {
    const md_field *field = &schema->fields.items[number];
    if (field->type != MD_TYPE_TEXT || !md_extension_is_json(last_extension(field->name)))
        return false;
    size_t size = strlen(field->name);
    for (size_t i = 0; i < schema->fields.count; i++) {
        const char *other = schema->fields.items[i].name;
        if (strncmp(other, field->name, size) == 0 && other[size] == '.')
            return false;
    }
    return true;
}

static md_status complete_schema(grouping *group, const census *counts, md_window *window,
                                 md_error *error) {
    md_schema *schema = &group->schema;
    size_t member_fields = schema->fields.count;
    if (!group->declared.count && counts->images > 0 && counts->in_sets == 0 &&
        md_names_find(&group->field_names, "image", strlen("image")) < 0) {
        md_field image = {.name = "image", .type = MD_TYPE_BYTES, .is_image = true};
        MD_TRY(md_schema_add(schema, image, (md_origin){.kind = MD_ORIGIN_IMAGE}, error));
    }
    for (size_t i = 0; i < member_fields; i++) {
        if (has_keys_inside(schema, i))
            MD_TRY(add_json_fields(group, (uint32_t)i, window, error));
    }
    schema->notice = group->members->notice;
    if (group->keyless_image)
        schema->notice = md_arena_printf(
            &group->arena, "left out images whose names give no WebDataset key, such as %s",
            group->keyless_image);
    return MD_OK;
}

static md_status write_catalog(const grouping *group, md_wire *blob, md_error *error) {
    const md_member *members = group->members->all.items;
    md_catalog_writer writer = {0};
    char keys[2][MD_MAX_PATH + MD_MAX_KEY_SUFFIX];
    for (size_t i = 0; i < group->samples.count; i++) {
        const sample *row = &group->samples.items[i];
        const char *name = members[row->first].name;
        size_t size = md_group_key_size(name);
        if (group->declared.count) {
            size = md_member_key_decode(name, size, group->declared.key_suffix, keys[i % 2]);
            name = keys[i % 2];
        }
        md_catalog_put_sample(&writer, name, MD_MIN(size, MD_MAX_PATH - 1), 0,
                              row->count - has_field(group, row, NOTHING));
        for (uint32_t at = row->first; at != NONE; at = group->links[at].next) {
            if (group->links[at].field != NOTHING)
                md_catalog_put_member(&writer, group->links[at].field, &members[at].place);
        }
    }
    return md_catalog_finish(&writer, &group->schema, blob, error);
}

static md_status arrange(grouping *group, md_window *window, md_wire *blob, bool *is_tree,
                         md_error *error) {
    size_t count = group->members->all.count;
    group->links = count < NONE ? md_arena_zeroed(&group->arena, count, sizeof(chain_link)) : NULL;
    if (!group->links)
        return md_fail_memory(error);
    MD_TRY(add_declared_fields(group, window, error));
    for (size_t i = 0; i < count; i++)
        MD_TRY(add_member(group, (uint32_t)i, error));
    census counts = take_census(group);
    *is_tree = looks_like_tree(group, &counts);
    if (*is_tree)
        return MD_OK;
    if (group->excess_field)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its members make over %d fields, such as that of %s; name them "
                       "KEY.FIELD, with no dot in the key",
                       window->object->url, MD_MAX_ARCHIVE_FIELDS, group->excess_field);
    if (group->samples.count == 0 && count > 0 && !group->members->is_ours)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: no samples among its members, such as \"%s\"; they should be images "
                       "in class folders, or be named KEY.FIELD",
                       window->object->url, group->members->all.items[count - 1].name);
    MD_TRY(complete_schema(group, &counts, window, error));
    return write_catalog(group, blob, error);
}

md_status md_group_catalog(const md_members *members, md_window *window, md_wire *blob,
                           bool *is_tree, md_error *error) {
    grouping group = {.members = members};
    md_status status = arrange(&group, window, blob, is_tree, error);
    free(group.samples.items);
    free(group.latest.items);
    md_names_free(&group.keys);
    md_names_free(&group.field_names);
    md_schema_free(&group.schema);
    md_arena_free(&group.arena);
    return status;
}

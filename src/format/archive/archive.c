/* From an archive's members to its samples. As WebDataset has it, those with one key (see keys.h)
 * make a sample, and the rest of a name, in lower case, is its field. */
#include "format/archive/archive.h"

#include "base/names.h"
#include "base/numbers.h"
#include "format/archive/class_tree.h"
#include "format/archive/contents.h"
#include "format/archive/field_list.h"
#include "format/archive/json_fields.h"
#include "format/archive/keys.h"

#include <stdlib.h>

enum {
    /* Pictures are strays among samples with no image that outnumber them this many times. */
    STRAY_RATIO = 16,
};
#define NONE UINT32_MAX
/* The field of a member that only says that its sample exists. */
#define NOTHING (NONE - 1)

/* One for each member. A sample's members form a chain. */
typedef struct chain_link {
    uint32_t field, next, row;
} chain_link;

typedef struct sample {
    uint32_t first, last;
    uint16_t count, images;
} sample;

typedef struct grouping {
    const md_members *members;
    md_readahead ahead;
    md_watch *watch;
    chain_link *links;
    uint16_t *key_sizes;
    MD_VECTOR(sample) samples;
    md_names keys, field_names;
    MD_VECTOR(uint32_t) latest; /* each key's sample */
    int64_t last_key;
    md_index_schema schema;
    md_field_list own_fields;                 /* empty unless the archive is ours */
    const char *keyless_image, *excess_field; /* examples, or NULL */
    const char *first_image;
    bool has_image_in_folder, has_several_folders, has_dotted_key;
    md_class_tree tree; /* empty unless its images lie in class folders */
    md_arena arena;
} grouping;

static int64_t find_own_image(const grouping *group, const char *ending) {
    const char *extension = md_last_extension(ending);
    if (!md_extension_is_stored_image(extension))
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
    if (group->own_fields.count && strcmp(name, MD_NULL_ENDING) == 0) {
        *number = NOTHING;
        return MD_OK;
    }
    int64_t found = md_names_find(&group->field_names, name, size);
    if (found < 0 && group->own_fields.count)
        found = find_own_image(group, name);
    if (found < 0 && group->schema.fields.count < MD_MAX_ARCHIVE_FIELDS) {
        MD_TRY(md_names_add(&group->field_names, name, size, &found, error));
        md_field field = {.name = group->field_names.texts.items[found]};
        field.type = md_extension_type(md_last_extension(field.name));
        field.is_image = md_extension_is_image(md_last_extension(field.name));
        MD_TRY(md_index_schema_add(&group->schema, field, (md_origin){.kind = MD_ORIGIN_MEMBER},
                                   error));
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
    *own = (chain_link){NONE, NONE, NONE};
    if (member->extent.kind == MD_EXTENT_FOLDER ||
        (!group->members->is_ours && is_readme(member->name)))
        return MD_OK;
    size_t key_size = group->key_sizes[index];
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
    own->row = (uint32_t)(row - group->samples.items);
    if (own->field != NOTHING && group->schema.fields.items[own->field].is_image) {
        row->images++;
        group->has_image_in_folder |= strchr(member->name, '/') != NULL;
        group->first_image = group->first_image ? group->first_image : member->name;
        group->has_several_folders |= !md_paths_share_folder(group->first_image, member->name);
        group->has_dotted_key |= key_size != md_key_size(member->name);
    }
    return MD_OK;
}

typedef struct sample_counts {
    size_t images, image_samples;
    size_t accompanied, in_sets; /* images beside another kind of member; beside another image */
    size_t dotted_fields;        /* of images */
    bool has_labelled_image;
    bool has_counting_field; /* such as "1.jpg" or "v2.jpg", in place of a word */
} sample_counts;

static sample_counts count_samples(const grouping *group) {
    sample_counts counts = {0};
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
        bool is_dotted = field->is_image && strchr(field->name, '.');
        counts.dotted_fields += is_dotted;
        counts.has_counting_field |=
            is_dotted && strspn(field->name, "abcdefghijklmnopqrstuvwxyz") < 2;
    }
    return counts;
}

/* Whether to read the archive as the image folder that it would unpack to. It is WebDataset if:
 *
 * - we wrote it, or an image has a .cls member;
 * - half of its images share their key with another kind of member, or it has hardly any images;
 * - most images come in named sets, as 001.input.png and 001.mask.png do. In several folders those
 *   names must be words, since cat/cat.1.jpg and cat/a.v2.jpg are images of a class;
 * - or it holds nothing but images at its top level, each named KEY.EXTENSION. */
static bool looks_like_tree(const grouping *group, const sample_counts *counts) {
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
        return counts->has_counting_field && group->has_several_folders;
    /* Images alone, which read the same either way but for their keys. */
    return group->has_image_in_folder || group->keyless_image || others > 0 ||
           counts->in_sets > 0 || counts->dotted_fields > 0 || group->has_dotted_key;
}

static md_status scan_json(grouping *group, uint32_t field, md_error *error) {
    const char *name = group->schema.fields.items[field].name;
    MD_SCOPED_BY(md_json_keys_free) md_json_keys keys = {0};
    md_watch_expect(group->watch, "reading JSON members", group->members->all.count);
    for (size_t i = 0; i < group->members->all.count; i++) {
        MD_TRY(md_watch_advance(group->watch, 1, error));
        if (group->links[i].field != field)
            continue;
        MD_SCOPED_ARENA contents = {0};
        md_value member;
        MD_TRY(md_extent_load(&group->members->all.items[i].extent, &group->ahead, &contents,
                              &member, error));
        MD_TRY(md_json_keys_add(&keys, name, member, error));
    }
    return md_json_keys_to_fields(&keys, &group->schema, field, &group->arena, error);
}

/* The list that our writer left, unless the archive was added to, or joined with another. */
static md_status find_listed_keys(grouping *group, md_field_list *listed, md_error *error) {
    const md_member *found = NULL;
    for (size_t i = 0; group->members->is_ours && i < group->members->all.count; i++) {
        if (found && group->key_sizes[i])
            return MD_OK;
        if (strcmp(group->members->all.items[i].name, MD_JSON_MEMBER) == 0)
            found = &group->members->all.items[i];
    }
    md_value text = {0};
    if (found)
        MD_TRY(md_extent_load(&found->extent, &group->ahead, &group->arena, &text, error));
    if (text.state != MD_VALUE_PRESENT)
        return MD_OK;
    md_status status = md_field_list_decode(text.data, text.size, &group->arena, listed, error);
    listed->count = status == MD_OK ? listed->count : 0;
    return status == MD_ERROR_FORMAT ? MD_OK : status;
}

static md_status add_json_fields(grouping *group, uint32_t field, const md_field_list *listed,
                                 md_error *error) {
    if (!listed->count)
        return scan_json(group, field, error);
    const char *name = group->schema.fields.items[field].name;
    size_t size = strlen(name);
    for (size_t i = 0; i < listed->count; i++) {
        md_field key = listed->fields[i];
        key.type =
            key.type == MD_TYPE_UNSUPPORTED ? MD_TYPE_NESTED : key.type; /* as 0.1 lists them */
        if (strncmp(key.name, name, size) == 0 && key.name[size] == '.')
            MD_TRY(md_index_schema_add(&group->schema, key,
                                       (md_origin){.kind = MD_ORIGIN_JSON, .part = field}, error));
    }
    return MD_OK;
}

static md_status add_own_fields(grouping *group, md_error *error) {
    md_readahead *ahead = &group->ahead;
    MD_TRY(md_field_list_find(group->members, ahead, &group->arena, &group->own_fields, error));
    for (size_t i = 0; i < group->own_fields.count; i++) {
        const char *ending = group->own_fields.endings[i];
        if (ending)
            MD_TRY(md_names_add(&group->field_names, ending, strlen(ending), NULL, error));
        if (group->field_names.texts.count <= i)
            return md_fail(error, MD_ERROR_FORMAT, "%s: its list of fields is damaged",
                           ahead->object->url);
        MD_TRY(md_index_schema_add(&group->schema, group->own_fields.fields[i],
                                   (md_origin){.kind = MD_ORIGIN_MEMBER}, error));
    }
    return MD_OK;
}

/* Not where some of those keys are members of their own. */
static bool has_keys_inside(const md_index_schema *schema, size_t number) {
    const md_field *field = &schema->fields.items[number];
    if (!md_field_holds_json(field))
        return false;
    size_t size = strlen(field->name);
    for (size_t i = 0; i < schema->fields.count; i++) {
        const char *other = schema->fields.items[i].name;
        if (strncmp(other, field->name, size) == 0 && other[size] == '.')
            return false;
    }
    return true;
}

static bool has_own_label(const md_index_schema *schema) {
    for (size_t i = 0; i < schema->fields.count; i++) {
        const char *name = md_last_extension(schema->fields.items[i].name);
        if (strcmp(name, "cls") == 0 || strcmp(name, "label") == 0)
            return true;
    }
    return false;
}

/* Images with annotations beside them get the labels that they would have unpacked. Those of one
 * class stay in their order: as a rule, their folder only stands for the shard. */
static md_status label_by_folders(grouping *group, const sample_counts *counts, md_error *error) {
    if (group->members->is_ours || !group->has_image_in_folder || has_own_label(&group->schema) ||
        2 * counts->in_sets > counts->images || counts->dotted_fields > 0 ||
        group->samples.count - counts->image_samples > STRAY_RATIO * counts->images)
        return MD_OK;
    md_class_tree *tree = &group->tree;
    MD_TRY(md_class_tree_arrange(tree, group->members, true, error));
    if (!tree->label.class_count)
        return MD_OK;
    uint32_t first = tree->images.items[0].label;
    if (first == tree->images.items[tree->images.count - 1].label) {
        tree->images.count = 0;
        tree->label.classes += first;
        tree->label.class_count = 1;
        if (tree->schema.notice) /* some images lie in no folder */
            return MD_OK;
    }
    return md_index_schema_add(&group->schema, tree->label, (md_origin){.kind = MD_ORIGIN_LABEL},
                               error);
}

static md_status complete_schema(grouping *group, const sample_counts *counts, md_error *error) {
    md_index_schema *schema = &group->schema;
    size_t member_fields = schema->fields.count;
    md_field_list listed = {0};
    MD_TRY(find_listed_keys(group, &listed, error));
    for (size_t i = 0; i < member_fields; i++) {
        if (has_keys_inside(schema, i))
            MD_TRY(add_json_fields(group, (uint32_t)i, &listed, error));
    }
    MD_TRY(label_by_folders(group, counts, error));
    bool is_tree = group->tree.images.count > 0;
    if (!group->own_fields.count && counts->images > 0 && (counts->in_sets == 0 || is_tree) &&
        md_names_find(&group->field_names, "image", strlen("image")) < 0) {
        md_field image = {.name = "image", .type = MD_TYPE_BYTES, .is_image = true};
        MD_TRY(md_index_schema_add(schema, image, (md_origin){.kind = MD_ORIGIN_IMAGE}, error));
    }
    schema->notice = group->members->notice;
    schema->wrapper = is_tree ? group->tree.schema.wrapper : NULL;
    schema->tables = group->tree.schema.tables;
    if (is_tree && group->tree.schema.notice) {
        schema->notice = group->tree.schema.notice;
        schema->leaves_out_many = group->tree.schema.leaves_out_many;
    } else if (group->keyless_image) {
        schema->notice = md_arena_printf(
            &group->arena, "left out images whose names give no WebDataset key, such as %s",
            group->keyless_image);
    }
    return MD_OK;
}

/* A sample for each image, with the other kinds of member that have its key. */
static md_status write_tree(const grouping *group, md_byte_writer *blob, md_error *error) {
    const md_member *members = group->members->all.items;
    md_sample_index_builder builder = {0};
    for (size_t i = 0; i < group->tree.images.count; i++) {
        const md_class_tree_image *image = &group->tree.images.items[i];
        const chain_link *own = &group->links[image->member - members];
        if (own->row == NONE)
            continue;
        const sample *row = &group->samples.items[own->row];
        md_sample_index_add(&builder, image->key, strlen(image->key), image->label,
                            row->count - row->images + 1U);
        for (uint32_t at = row->first; at != NONE; at = group->links[at].next) {
            uint32_t field = group->links[at].field;
            if (field == own->field || !group->schema.fields.items[field].is_image)
                md_sample_index_add_part(&builder, field, &members[at].extent);
        }
    }
    return md_sample_index_save(&builder, &group->schema, blob, error);
}

static md_status write_index(const grouping *group, md_byte_writer *blob, md_error *error) {
    const md_member *members = group->members->all.items;
    md_sample_index_builder builder = {0};
    char keys[2][MD_MAX_PATH + MD_MAX_KEY_SUFFIX];
    for (size_t i = 0; i < group->samples.count; i++) {
        const sample *row = &group->samples.items[i];
        const char *name = members[row->first].name;
        size_t size = group->key_sizes[row->first];
        if (group->own_fields.count) {
            size = md_member_key_decode(name, size, group->own_fields.key_suffix, keys[i % 2]);
            name = keys[i % 2];
        }
        md_sample_index_add(&builder, name, MD_MIN(size, MD_MAX_PATH - 1), 0,
                            row->count - has_field(group, row, NOTHING));
        for (uint32_t at = row->first; at != NONE; at = group->links[at].next) {
            if (group->links[at].field != NOTHING)
                md_sample_index_add_part(&builder, group->links[at].field, &members[at].extent);
        }
    }
    return md_sample_index_save(&builder, &group->schema, blob, error);
}

static md_status arrange(grouping *group, md_byte_writer *blob, bool *is_tree, md_error *error) {
    const char *url = group->ahead.object->url;
    size_t count = group->members->all.count;
    group->links = count < NONE ? md_arena_zeroed(&group->arena, count, sizeof(chain_link)) : NULL;
    group->key_sizes = md_arena_zeroed(&group->arena, count, sizeof *group->key_sizes);
    if (!group->links || !group->key_sizes)
        return md_fail_memory(error);
    MD_TRY(md_key_sizes(group->members, group->key_sizes, error));
    MD_TRY(add_own_fields(group, error));
    for (size_t i = 0; i < count; i++)
        MD_TRY(add_member(group, (uint32_t)i, error));
    sample_counts counts = count_samples(group);
    *is_tree = looks_like_tree(group, &counts);
    if (*is_tree)
        return MD_OK;
    if (group->excess_field)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its members make over %d fields, such as that of %s; name them "
                       "KEY.FIELD, with no dot in the key",
                       url, MD_MAX_ARCHIVE_FIELDS, group->excess_field);
    if (group->samples.count == 0 && count > 0 && !group->members->is_ours)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: no samples among its members, such as \"%s\"; they should be images "
                       "in class folders, or be named KEY.FIELD",
                       url, group->members->all.items[count - 1].name);
    MD_TRY(complete_schema(group, &counts, error));
    return (group->tree.images.count ? write_tree : write_index)(group, blob, error);
}

/* If the members look more like image files than like samples, it sets `is_tree` instead. */
static md_status group_members(const md_scan *source, const md_members *members,
                               md_byte_writer *blob, bool *is_tree, md_error *error) {
    grouping group = {.members = members,
                      .ahead = {.object = source->object, .limit = source->object->size},
                      .watch = source->watch};
    md_status status = arrange(&group, blob, is_tree, error);
    md_readahead_free(&group.ahead);
    md_class_tree_free(&group.tree);
    free(group.samples.items);
    free(group.latest.items);
    md_names_free(&group.keys);
    md_names_free(&group.field_names);
    md_index_schema_free(&group.schema);
    md_arena_free(&group.arena);
    return status;
}

static md_status drop_ignored(md_members *members, const char *url, md_error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < members->all.count; i++) {
        md_member member = members->all.items[i];
        if (member.name[0] &&
            !md_path_is_ignored(member.name, member.extent.kind == MD_EXTENT_FOLDER))
            members->all.items[kept++] = member;
    }
    if (kept == 0 && members->all.count > 1)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: all its members are hidden, such as %s; make the archive from inside "
                       "the data's folder",
                       url, members->all.items[members->all.count - 1].name);
    members->all.count = kept;
    return MD_OK;
}

md_status md_archive_index(const md_scan *source, md_members *members, md_byte_writer *blob,
                           md_error *error) {
    for (size_t i = 0; i < members->all.count; i++)
        members->is_ours |= strcmp(members->all.items[i].name, MD_FIELDS_MEMBER) == 0;
    /* A key of ours may look like anything. */
    if (!members->is_ours)
        MD_TRY(drop_ignored(members, source->object->url, error));
    bool is_tree = false;
    MD_TRY(group_members(source, members, blob, &is_tree, error));
    return is_tree ? md_class_tree_index(members, true, blob, error) : MD_OK;
}

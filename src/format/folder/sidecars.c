#include "format/folder/sidecars.h"

#include "base/numbers.h"
#include "base/text.h"
#include "format/archive/class_tree.h"
#include "format/archive/contents.h"
#include "format/archive/field_list.h"
#include "format/archive/json_fields.h"

enum {
    /* On remote storage, where each is a request, so many JSON files stand for all. */
    REMOTE_JSON_FILES = 128
};

/* Those with one owner form a chain. */
typedef struct sidecar {
    const char *name;
    size_t field;
    const struct sidecar *next;
} sidecar;

typedef struct grouping {
    md_class_tree tree;
    md_names owners;       /* each image's stem, and its whole name */
    const sidecar **first; /* of each owner */
    md_names endings;      /* numbered like the fields */
} grouping;

static void free_grouping(grouping *group) {
    md_class_tree_free(&group->tree);
    md_names_free(&group->owners);
    md_names_free(&group->endings);
}

/* Sets `field` to 0, the image's, where it cannot have one. */
static md_status find_field(grouping *group, const char *ending, size_t *field, md_error *error) {
    md_index_schema *schema = &group->tree.schema;
    char name[MD_MAX_PATH];
    size_t size = 0;
    for (; ending[size]; size++)
        name[size] =
            (char)(ending[size] >= 'A' && ending[size] <= 'Z' ? ending[size] | ' ' : ending[size]);
    int64_t number = md_names_find(&group->endings, name, size);
    if (number < 0 && size && schema->fields.count < MD_MAX_ARCHIVE_FIELDS) {
        MD_TRY(md_names_add(&group->endings, name, size, &number, error));
        md_field made = {.name = group->endings.texts.items[number]};
        const char *extension = md_last_extension(made.name);
        made.type = strcmp(extension, "caption") == 0 ? MD_TYPE_TEXT : md_extension_type(extension);
        MD_TRY(md_index_schema_add(schema, made, (md_origin){.kind = MD_ORIGIN_MEMBER}, error));
    }
    *field =
        number > 0 && schema->origins.items[number].kind == MD_ORIGIN_MEMBER ? (size_t)number : 0;
    return MD_OK;
}

/* Its owner is the longest that its name begins with, before a dot. */
static md_status add_file(grouping *group, const char *name, md_error *error) {
    const char *base = md_path_base(name), *dot = base + strlen(base);
    int64_t owner = -1;
    while (owner < 0 && (dot = memrchr(base, '.', (size_t)(dot - base))))
        owner = md_names_find(&group->owners, name, (size_t)(dot - name));
    if (owner < 0)
        return MD_OK;
    sidecar *file = md_arena_alloc(&group->tree.arena, sizeof *file);
    if (!file)
        return md_fail_memory(error);
    *file = (sidecar){name, .next = group->first[owner]};
    MD_TRY(find_field(group, dot + 1, &file->field, error));
    group->first[owner] = file->field ? file : file->next;
    return MD_OK;
}

static md_status group_files(grouping *group, const md_members *members, md_error *error) {
    const md_class_tree *tree = &group->tree;
    for (size_t i = 0; i < tree->schema.fields.count; i++) {
        const char *name = tree->schema.fields.items[i].name;
        MD_TRY(md_names_add(&group->endings, name, strlen(name), NULL, error));
    }
    for (size_t i = 0; i < tree->images.count; i++) {
        const char *key = tree->images.items[i].key;
        MD_TRY(md_names_add(&group->owners, key, md_stem_size(key), NULL, error));
        MD_TRY(md_names_add(&group->owners, key, strlen(key), NULL, error));
    }
    group->first = md_arena_zeroed(&group->tree.arena, group->owners.texts.count, sizeof(void *));
    if (!group->first)
        return md_fail_memory(error);
    for (size_t i = 0; i < members->all.count; i++) {
        const md_member *member = &members->all.items[i];
        if (member->extent.kind == MD_EXTENT_FILE && !md_path_is_image(member->name))
            MD_TRY(add_file(group, member->name, error));
    }
    return MD_OK;
}

/* An image's file for a field, or NULL. One that has its whole name comes first. */
static const char *file_of(const grouping *group, const char *key, size_t field) {
    const size_t sizes[] = {strlen(key), md_stem_size(key)};
    const char *found = NULL;
    for (size_t i = 0; i < MD_COUNT_OF(sizes) && !found; i++)
        for (const sidecar *at = group->first[md_names_find(&group->owners, key, sizes[i])]; at;
             at = at->next)
            found =
                at->field == field && (!found || strcmp(at->name, found) > 0) ? at->name : found;
    return found;
}

static md_status add_json_fields(grouping *group, const md_open_context *context, const char *root,
                                 size_t field, md_error *error) {
    md_class_tree *tree = &group->tree;
    MD_SCOPED_BY(md_json_keys_free) md_json_keys keys = {0};
    size_t step = 1 + (strstr(root, "://") ? tree->images.count / REMOTE_JSON_FILES : 0);
    md_watch_expect(context->watch, "reading JSON files", tree->images.count);
    for (size_t i = 0; i < tree->images.count; i += step) {
        MD_TRY(md_watch_advance(context->watch, step, error));
        const char *name = file_of(group, tree->images.items[i].key, field);
        char url[2 * MD_MAX_PATH];
        if (!name || strlen(root) >= MD_MAX_PATH)
            continue;
        stpcpy(stpcpy(url, root), name);
        MD_SCOPED_BUFFER *text = NULL;
        md_status status = md_storage_read_whole(context->storage, url, &text, error);
        if (status == MD_ERROR_SAMPLE ||
            (status == MD_ERROR_STORAGE && error->system_code == ENOENT))
            continue;
        MD_TRY(status);
        MD_TRY(md_json_keys_add(&keys, tree->schema.fields.items[field].name,
                                md_value_bytes(text->data, text->size), error));
    }
    return md_json_keys_to_fields(&keys, &tree->schema, field, &tree->arena, error);
}

static void add_sample(const grouping *group, const md_class_tree_image *image,
                       md_sample_index_builder *builder) {
    const char *files[MD_MAX_ARCHIVE_FIELDS];
    size_t parts = 1, fields = group->endings.texts.count;
    for (size_t field = 1; field < fields; field++)
        parts += (files[field] = file_of(group, image->key, field)) != NULL;
    md_sample_index_add(builder, image->key, strlen(image->key), image->label, parts);
    md_sample_index_add_part(builder, MD_CLASS_TREE_IMAGE, &image->member->extent);
    for (size_t field = 1; field < fields; field++) {
        const char *ending = files[field] ? files[field] + md_stem_size(image->key) : NULL;
        if (ending)
            md_sample_index_add_part(builder, field,
                                     &(md_extent){.kind = MD_EXTENT_INLINE,
                                                  .size = strlen(ending),
                                                  .data = (const uint8_t *)ending});
    }
}

md_status md_sidecars_index(const md_open_context *context, const char *root,
                            const md_members *members, md_byte_writer *blob, md_error *error) {
    MD_SCOPED_BY(free_grouping) grouping group = {0};
    md_class_tree *tree = &group.tree;
    MD_TRY(md_class_tree_arrange(tree, members, false, error));
    MD_TRY(md_class_tree_schema(&tree->schema, tree->label, error));
    MD_TRY(group_files(&group, members, error));
    for (size_t field = 0; field < group.endings.texts.count; field++)
        if (md_field_holds_json(&tree->schema.fields.items[field]))
            MD_TRY(add_json_fields(&group, context, root, field, error));
    md_sample_index_builder builder = {0};
    for (size_t i = 0; i < tree->images.count; i++)
        add_sample(&group, &tree->images.items[i], &builder);
    return md_sample_index_save(&builder, &tree->schema, blob, error);
}

#include "format/archive/class_tree.h"

#include "base/names.h"
#include "base/numbers.h"

#include <stdlib.h>

enum {
    /* Pictures this many are data, and not illustrations. */
    MANY_IMAGES = 16
};

typedef struct wrapper {
    const char *name;
    size_t size; /* with its slash */
} wrapper;

static bool is_image(const md_member *member) {
    return member->extent.kind != MD_EXTENT_FOLDER && md_path_is_image(member->name);
}

static int compare_prefixes(const char *left, size_t left_size, const char *right,
                            size_t right_size) {
    int order = memcmp(left, right, MD_MIN(left_size, right_size));
    return order ? order : (left_size > right_size) - (left_size < right_size);
}

/* torchvision sorts classes, then the paths of a class's folders, then a folder's names. */
static int compare_images(const void *left_image, const void *right_image) {
    const md_class_tree_image *left = left_image, *right = right_image;
    const char *a = left->key, *b = right->key;
    int order = compare_prefixes(a, left->class_size, b, right->class_size);
    if (!order)
        order = compare_prefixes(a, left->folder_size, b, right->folder_size);
    if (!order)
        order = strcmp(a + left->folder_size, b + right->folder_size);
    return order ? order : (left->member > right->member) - (left->member < right->member);
}

/* An image outside the wrapper is a loose one. */
static const char *name_inside(const md_member *member, wrapper outer) {
    return strncmp(member->name, outer.name, outer.size) == 0 ? member->name + outer.size
           : is_image(member)                                 ? md_path_base(member->name)
                                                              : "";
}

/* A wrapper is the only folder with images, most of which lie in folders of its own. */
static bool find_wrapper(const md_members *members, wrapper *outer) {
    wrapper inner = {0};
    size_t direct = 0, deeper = 0;
    for (size_t i = 0; i < members->all.count; i++) {
        const md_member *member = &members->all.items[i];
        const char *slash = strchr(name_inside(member, *outer), '/');
        if (!slash || !is_image(member))
            continue;
        if (!inner.name)
            inner = (wrapper){member->name, (size_t)(slash + 1 - member->name)};
        if (strncmp(member->name, inner.name, inner.size) != 0)
            return false;
        *(strchr(slash + 1, '/') ? &deeper : &direct) += 1;
    }
    if (deeper > direct)
        *outer = inner;
    return deeper > direct;
}

static md_status note_tables(md_class_tree *tree, const md_members *members, wrapper outer,
                             md_error *error) {
    MD_SCOPED md_byte_writer lines = {0};
    for (size_t i = 0, count = 0; i < members->all.count; i++) {
        const md_member *member = &members->all.items[i];
        /* It may lie in the wrapper, or beside it. */
        const char *name = strncmp(member->name, outer.name, outer.size)
                               ? member->name
                               : member->name + outer.size;
        if (member->extent.kind == MD_EXTENT_FOLDER || !md_path_may_be_table(name) ||
            strchr(name, '\n') ||
            !(md_path_is_metadata(name) || (!strchr(name, '/') && count++ < MD_MOST_TABLES)))
            continue;
        md_put_bytes(&lines, name, strlen(name));
        md_put_bytes(&lines, "\n", 1);
    }
    tree->schema.tables = md_arena_text(&tree->arena, lines.bytes.items, lines.bytes.count);
    return tree->schema.tables ? md_byte_writer_status(&lines, error) : md_fail_memory(error);
}

static md_status collect(md_class_tree *tree, const md_members *members, wrapper outer,
                         md_names *folders, md_error *error) {
    for (size_t i = 0; i < members->all.count; i++) {
        const md_member *member = &members->all.items[i];
        const char *name = name_inside(member, outer), *last_slash = strrchr(name, '/');
        size_t first_size = strcspn(name, "/");
        if (first_size > 0 && (last_slash || member->extent.kind == MD_EXTENT_FOLDER))
            MD_TRY(md_names_add(folders, name, first_size, NULL, error));
        if (!is_image(member))
            continue;
        md_class_tree_image entry = {.member = member, .key = name};
        if (last_slash) {
            entry.class_size = (uint16_t)first_size;
            entry.folder_size = (uint16_t)(last_slash - name);
        }
        MD_TRY(md_vector_push(&tree->images, entry, error));
    }
    if (tree->images.count)
        qsort(tree->images.items, tree->images.count, sizeof(md_class_tree_image), compare_images);
    return MD_OK;
}

bool md_class_tree_takes_label(const md_field *label) {
    return !label->is_list && (label->type == MD_TYPE_INT64 || label->type == MD_TYPE_TEXT);
}

md_status md_class_tree_schema(md_index_schema *schema, md_field label, md_error *error) {
    md_field picture = {.name = "image", .type = MD_TYPE_BYTES, .is_image = true};
    MD_TRY(md_index_schema_add(schema, picture, (md_origin){.kind = MD_ORIGIN_MEMBER}, error));
    if (label.type == MD_TYPE_UNSUPPORTED)
        return MD_OK;
    label.name = "label";
    return md_index_schema_add(schema, label, (md_origin){.kind = MD_ORIGIN_LABEL}, error);
}

void md_class_tree_add_image(md_sample_index_builder *builder, const char *key, int64_t label,
                             const md_extent *image) {
    md_sample_index_add(builder, key, strlen(key), label, 1);
    md_sample_index_add_part(builder, MD_CLASS_TREE_IMAGE, image);
}

/* Loose images sort first, and are samples only where there are no others. */
static md_status find_classes(md_class_tree *tree, const md_names *folders, bool keeps_loose,
                              size_t *first, md_error *error) {
    size_t loose = 0;
    while (loose < tree->images.count && !tree->images.items[loose].class_size)
        loose++;
    if (loose == tree->images.count)
        return MD_OK;
    loose = keeps_loose ? 0 : loose;
    *first = loose;
    tree->label = (md_field){.name = "label",
                             .type = MD_TYPE_TEXT,
                             .classes = md_names_sorted(folders, &tree->arena),
                             .class_count = folders->texts.count};
    tree->schema.leaves_out_many = loose >= MANY_IMAGES || 2 * loose > tree->images.count;
    if (loose > 0)
        tree->schema.notice = md_arena_printf(
            &tree->arena,
            "left out %zu image%s outside the class folders, such as %s, as torchvision does",
            loose, loose == 1 ? "" : "s", tree->images.items[0].member->name);
    return tree->label.classes && (!loose || tree->schema.notice) ? MD_OK : md_fail_memory(error);
}

static void number_classes(md_class_tree *tree, size_t first) {
    const md_field *label = &tree->label;
    size_t kept = 0;
    uint32_t number = 0;
    for (size_t i = first; i < tree->images.count; i++) {
        md_class_tree_image *entry = &tree->images.items[i];
        if (i + 1 < tree->images.count && strcmp(entry->key, entry[1].key) == 0)
            continue;
        while (number < label->class_count &&
               compare_prefixes(label->classes[number], strlen(label->classes[number]), entry->key,
                                entry->class_size) < 0)
            number++;
        entry->label = entry->class_size || !label->class_count ? number : UINT32_MAX;
        tree->images.items[kept++] = *entry;
    }
    tree->images.count = kept;
}

md_status md_class_tree_arrange(md_class_tree *tree, const md_members *members, bool unwraps,
                                md_error *error) {
    wrapper outer = {.name = ""};
    uint64_t depth = unwraps ? md_limit_get(MD_LIMIT_NESTING) : 0;
    while (depth > 0 && find_wrapper(members, &outer))
        depth--;
    tree->schema.wrapper = md_arena_text(&tree->arena, outer.name, outer.size);
    if (!tree->schema.wrapper)
        return md_fail_memory(error);
    MD_SCOPED_NAMES folders = {0};
    size_t first = 0;
    MD_TRY(collect(tree, members, outer, &folders, error));
    MD_TRY(find_classes(tree, &folders, members->keeps_loose, &first, error));
    MD_TRY(note_tables(tree, members, outer, error));
    number_classes(tree, first);
    return MD_OK;
}

void md_class_tree_free(md_class_tree *tree) {
    free(tree->images.items);
    md_index_schema_free(&tree->schema);
    md_arena_free(&tree->arena);
}

md_status md_class_tree_index(const md_members *members, bool unwraps, md_byte_writer *blob,
                              md_error *error) {
    MD_SCOPED_BY(md_class_tree_free) md_class_tree tree = {0};
    MD_TRY(md_class_tree_arrange(&tree, members, unwraps, error));
    MD_TRY(md_class_tree_schema(&tree.schema, tree.label, error));
    tree.schema.notice = tree.schema.notice ? tree.schema.notice : members->notice;
    md_sample_index_builder builder = {0};
    for (size_t i = 0; i < tree.images.count; i++) {
        const md_class_tree_image *image = &tree.images.items[i];
        md_class_tree_add_image(&builder, image->key, image->label, &image->member->extent);
    }
    return md_sample_index_save(&builder, &tree.schema, blob, error);
}

#include "format/members/tree.h"

#include "base/names.h"
#include "base/numbers.h"

#include <stdlib.h>

typedef struct image {
    const md_member *member;
    uint16_t class_size, folder_size; /* of the name's first part, and of all before its last */
} image;

typedef struct tree {
    MD_VECTOR(image) images;
    size_t loose_count; /* of images in no folder */
    md_names folders;   /* at the top */
    md_schema schema;
    md_arena arena;
} tree;

static bool is_image(const md_member *member) {
    return member->place.kind != MD_PLACE_FOLDER && md_path_is_image(member->name);
}

static int compare_prefixes(const char *left, size_t left_size, const char *right,
                            size_t right_size) {
    int order = memcmp(left, right, MD_MIN(left_size, right_size));
    return order ? order : (left_size > right_size) - (left_size < right_size);
}

/* torchvision sorts classes, then the paths of a class's folders, then a folder's names. */
static int compare_images(const void *left_image, const void *right_image) {
    const image *left = left_image, *right = right_image;
    const char *a = left->member->name, *b = right->member->name;
    int order = compare_prefixes(a, left->class_size, b, right->class_size);
    if (!order)
        order = compare_prefixes(a, left->folder_size, b, right->folder_size);
    if (!order)
        order = strcmp(a + left->folder_size, b + right->folder_size);
    return order ? order : (left->member > right->member) - (left->member < right->member);
}

static md_status collect(tree *found, const md_members *members, md_error *error) {
    for (size_t i = 0; i < members->all.count; i++) {
        const md_member *member = &members->all.items[i];
        const char *name = member->name, *last_slash = strrchr(name, '/');
        size_t first_size = strcspn(name, "/");
        if (first_size > 0 && (last_slash || member->place.kind == MD_PLACE_FOLDER))
            MD_TRY(md_names_add(&found->folders, name, first_size, NULL, error));
        if (!is_image(member))
            continue;
        image entry = {.member = member};
        if (last_slash) {
            entry.class_size = (uint16_t)first_size;
            entry.folder_size = (uint16_t)(last_slash - name);
        }
        found->loose_count += !last_slash;
        MD_TRY(md_vector_push(&found->images, entry, error));
    }
    if (found->images.count)
        qsort(found->images.items, found->images.count, sizeof(image), compare_images);
    return MD_OK;
}

bool md_tree_takes_label(const md_field *label) {
    return !label->is_list && (label->type == MD_TYPE_INT64 || label->type == MD_TYPE_TEXT);
}

md_status md_tree_schema(md_schema *schema, md_field label, md_error *error) {
    md_field picture = {.name = "image", .type = MD_TYPE_BYTES, .is_image = true};
    MD_TRY(md_schema_add(schema, picture, (md_origin){.kind = MD_ORIGIN_MEMBER}, error));
    if (label.type == MD_TYPE_UNSUPPORTED)
        return MD_OK;
    label.name = "label";
    return md_schema_add(schema, label, (md_origin){.kind = MD_ORIGIN_LABEL}, error);
}

/* Loose images sort first, and are samples only where there are no others. */
static md_status find_classes(tree *found, md_field *label, size_t *first, md_error *error) {
    if (found->loose_count == found->images.count)
        return MD_OK;
    *first = found->loose_count;
    *label = (md_field){.type = MD_TYPE_TEXT,
                        .classes = md_names_sorted(&found->folders, &found->arena),
                        .class_count = found->folders.texts.count};
    if (found->loose_count > 0) {
        const char *other = found->schema.notice;
        found->schema.notice = md_arena_printf(
            &found->arena,
            "left out %zu image%s outside the class folders, such as %s, as torchvision does%s%s",
            found->loose_count, found->loose_count == 1 ? "" : "s",
            found->images.items[0].member->name, other ? "; " : "", other ? other : "");
        if (!found->schema.notice)
            return md_fail_memory(error);
    }
    return label->classes ? MD_OK : md_fail_memory(error);
}

static md_status write_catalog(tree *found, md_wire *blob, md_error *error) {
    md_field label = {0};
    size_t first = 0, number = 0;
    MD_TRY(find_classes(found, &label, &first, error));
    MD_TRY(md_tree_schema(&found->schema, label, error));
    md_catalog_writer writer = {0};
    for (size_t i = first; i < found->images.count; i++) {
        const image *entry = &found->images.items[i];
        const char *name = entry->member->name;
        if (i + 1 < found->images.count && strcmp(name, entry[1].member->name) == 0)
            continue;
        while (number < label.class_count &&
               compare_prefixes(label.classes[number], strlen(label.classes[number]), name,
                                entry->class_size) < 0)
            number++;
        md_catalog_put_sample(&writer, name, strlen(name), (int64_t)number, 1);
        md_catalog_put_member(&writer, MD_TREE_IMAGE, &entry->member->place);
    }
    return md_catalog_finish(&writer, &found->schema, blob, error);
}

md_status md_tree_catalog(const md_members *members, const char *notice, md_wire *blob,
                          md_error *error) {
    tree found = {.schema.notice = notice};
    md_status status = collect(&found, members, error);
    if (status == MD_OK)
        status = write_catalog(&found, blob, error);
    free(found.images.items);
    md_names_free(&found.folders);
    md_schema_free(&found.schema);
    md_arena_free(&found.arena);
    return status;
}

/* A wrapper is the only folder at the top with images, most of which lie in folders of its own.
 * Gives a name that begins with it and the wrapper's size with its slash; or NULL. */
static const char *find_wrapper(const md_members *members, size_t *size) {
    const char *wrapper = NULL;
    size_t direct = 0, deeper = 0;
    for (size_t i = 0; i < members->all.count; i++) {
        const char *name = members->all.items[i].name, *slash = strchr(name, '/');
        if (!slash || !is_image(&members->all.items[i]))
            continue;
        if (!wrapper) {
            wrapper = name;
            *size = (size_t)(slash + 1 - name);
        }
        if (strncmp(name, wrapper, *size) != 0)
            return NULL;
        *(strchr(slash + 1, '/') ? &deeper : &direct) += 1;
    }
    return deeper > direct ? wrapper : NULL;
}

void md_tree_unwrap(md_members *members) {
    size_t size = 0;
    const char *wrapper;
    for (uint64_t depth = 0;
         depth < md_limit_get(MD_LIMIT_NESTING) && (wrapper = find_wrapper(members, &size));
         depth++) {
        size_t kept = 0;
        for (size_t i = 0; i < members->all.count; i++) {
            md_member member = members->all.items[i];
            bool is_inside = strncmp(member.name, wrapper, size) == 0;
            member.name += is_inside ? size : 0;
            /* An image outside is a loose one, and stays for the notice. */
            if (is_inside || is_image(&member))
                members->all.items[kept++] = member;
        }
        members->all.count = kept;
    }
}

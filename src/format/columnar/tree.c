#include "format/columnar/tree.h"

#include "base/numbers.h"

enum {
    /* Whatever the limit is set to: Parquet's levels, two for each, must fit a byte. */
    DEEPEST = 120,
};

md_status md_schema_add(md_schema_tree *tree, size_t parent, const void *name, size_t size,
                        md_arena *arena, md_error *error) {
    const md_schema_node *above = parent == MD_NO_PARENT ? NULL : &tree->items[parent];
    if (size + (above ? strlen(above->path) : 0) > MD_LONGEST_FIELD_NAME ||
        arena->bytes > md_limit_get(MD_LIMIT_PAGE_BYTES))
        return md_fail(error, MD_ERROR_FORMAT, "its schema is damaged, or has too long a name");
    md_schema_node node = {.name = md_arena_text(arena, name, size), .end = tree->count + 1};
    node.path = !above || !node.name ? node.name
                : above->kind == MD_SCHEMA_LIST
                    ? above->path
                    : md_arena_printf(arena, "%s.%s", above->path, node.name);
    return node.path ? md_vector_push(tree, node, error) : md_fail_memory(error);
}

bool md_schema_allows_depth(uint64_t depth) {
    return depth < MD_MIN(md_limit_get(MD_LIMIT_NESTING), DEEPEST);
}

size_t md_schema_descend(const md_schema_tree *tree, size_t node, size_t target) {
    while (node < target && tree->items[node].kind != MD_SCHEMA_LIST)
        for (node++; tree->items[node].end <= target;)
            node = tree->items[node].end;
    return node;
}

size_t md_schema_innermost(const md_schema_tree *tree, size_t node, size_t target) {
    node = md_schema_descend(tree, node, target);
    while (tree->items[node].kind == MD_SCHEMA_LIST)
        node = md_schema_descend(tree, node + 1, target);
    return node;
}

size_t md_schema_count_members(const md_schema_tree *tree, size_t node) {
    size_t count = 0;
    for (size_t i = node + 1; i < tree->items[node].end; i = tree->items[i].end)
        count++;
    return count;
}

const char *md_schema_member_key(const md_schema_tree *tree, size_t node, size_t member) {
    if (tree->items[node].kind != MD_SCHEMA_ENTRY)
        return tree->items[member].name;
    return member == node + 1 ? MD_ENTRY_KEY : MD_ENTRY_VALUE;
}

md_status md_schema_finish_value(md_byte_writer *packed, const md_field *field, md_arena *arena,
                                 md_value *value, md_error *error) {
    if (arena->bytes + packed->bytes.count > md_limit_get(MD_LIMIT_PAGE_BYTES))
        return md_fail(error, MD_ERROR_FORMAT, "its values expand to over the page_bytes limit");
    MD_TRY(md_pack_finish(packed, arena, value, error));
    if (field->is_list && value->state == MD_VALUE_PRESENT)
        value->state = MD_VALUE_NESTED;
    return MD_OK;
}

typedef struct field_walk {
    const md_schema_tree *tree;
    md_schema_field_fn *take;
    void *context;
    size_t top;
    md_error *error;
} field_walk;

/* `lists` counts those above the node. */
static md_status add_fields(const field_walk *walk, size_t target, size_t lists) {
    const md_schema_node *nodes = walk->tree->items;
    size_t inner = target;
    while (nodes[inner].kind == MD_SCHEMA_LIST)
        inner++;
    bool is_leaf = nodes[inner].kind == MD_SCHEMA_LEAF;
    md_field field = {.name = nodes[target].path};
    field.is_redundant = lists > 0 || (!is_leaf && inner == target);
    lists += inner - target;
    for (size_t i = target; i < nodes[target].end && !field.reason; i++)
        field.reason = nodes[i].refusal;
    if (field.reason) {
        field.is_redundant &= !nodes[inner].refusal;
    } else if (is_leaf && lists <= md_type_is_number(nodes[inner].type)) {
        field.type = nodes[inner].type;
        field.is_list = lists > 0;
    } else {
        field.type = MD_TYPE_NESTED;
        field.item_type = is_leaf ? nodes[inner].type : MD_TYPE_DICT;
    }
    MD_TRY(walk->take(walk->context, field, (md_schema_selection){walk->top, target}, walk->error));
    for (size_t i = inner + 1; i < nodes[inner].end && !nodes[inner].refusal; i = nodes[i].end)
        MD_TRY(add_fields(walk, i, lists));
    return MD_OK;
}

md_status md_schema_fields(const md_schema_tree *tree, md_schema_field_fn *take, void *context,
                           md_error *error) {
    for (size_t top = 0; top < tree->count; top = tree->items[top].end)
        MD_TRY(add_fields(&(field_walk){tree, take, context, top, error}, top, 0));
    return MD_OK;
}

void md_field_set_shape(md_field *field, const int64_t *shape, size_t dims) {
    md_type type = field->is_list ? field->type : field->item_type;
    if (md_type_is_number(type) && dims > 0 && !strchr(field->name, '.'))
        *field = (md_field){field->name, type, .is_list = true, .shape = shape, .dims = dims};
}

int md_fields_find(const md_field *fields, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            return (int)i;
    return MD_COLUMN_ABSENT;
}

static int find_text(const md_field *fields, size_t count, const char *name) {
    int found = md_fields_find(fields, count, name);
    return found >= 0 && fields[found].type == MD_TYPE_TEXT ? found : MD_COLUMN_ABSENT;
}

/* The `path` beside `bytes` in a struct, of one that is known to be an image if there is any. */
static int find_image_path(const md_field *fields, size_t count) {
    int found = MD_COLUMN_ABSENT;
    for (size_t i = 0; i < count; i++) {
        const md_field *image = &fields[i];
        const char *dot = strrchr(image->name, '.');
        if (image->type != MD_TYPE_BYTES || !dot || strcmp(dot, ".bytes") != 0)
            continue;
        size_t stem = (size_t)(dot - image->name);
        for (size_t j = i ? i - 1 : 0; j < MD_MIN(i + 2, count); j++) {
            const md_field *path = &fields[j];
            if (path->type != MD_TYPE_TEXT || strncmp(path->name, image->name, stem) != 0 ||
                strcmp(path->name + stem, ".path") != 0)
                continue;
            if (image->is_image)
                return (int)j;
            found = found < 0 ? (int)j : found;
        }
    }
    return found;
}

int md_fields_find_key(const md_field *fields, size_t count) {
    static const char *const usual[] = {"key", "file_name", "filename", "path"};
    int found = find_text(fields, count, MD_KEY_COLUMN);
    if (found < 0)
        found = find_image_path(fields, count);
    for (size_t i = 0; found < 0 && i < MD_COUNT_OF(usual); i++)
        found = find_text(fields, count, usual[i]);
    return found;
}

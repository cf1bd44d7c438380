/* Fields that are put together from their leaves' levels, as in the Dremel paper. A read takes
 * those leaves as further columns. */
#include "format/parquet/file.h"

/* One leaf's entries in one row. */
typedef struct entry_cursor {
    const md_pq_leaf *leaf;
    md_cursor rest;
    bool has_levels; /* in `rest`; otherwise that is a list's elements */
    bool is_done;
    uint32_t repetition, definition;
    md_value value;
} entry_cursor;

typedef struct assembly {
    const md_pq_file *file;
    size_t target;
    md_pq_node leaves;     /* the target's */
    entry_cursor *cursors; /* for those */
    bool is_damaged;
    md_byte_writer packed;
} assembly;

static void advance(entry_cursor *at) {
    const md_pq_leaf *leaf = at->leaf;
    at->is_done = !at->rest.left;
    at->repetition = at->has_levels ? md_cursor_byte(&at->rest) : !at->is_done;
    at->definition = at->has_levels ? md_cursor_byte(&at->rest) : leaf->present_level;
    at->value = (md_value){0};
    if (at->is_done || at->definition != leaf->present_level)
        return;
    size_t size = md_pq_leaf_is_bytes(leaf) ? md_cursor_le(&at->rest, sizeof(uint32_t))
                                            : md_type_size(leaf->type);
    const uint8_t *data = md_cursor_take(&at->rest, size);
    if (data)
        at->value = md_pq_leaf_is_bytes(leaf) ? md_value_bytes(data, size)
                                              : md_value_of_element(leaf->type, data);
}

static entry_cursor cursor_over(const md_pq_leaf *leaf, md_value row) {
    entry_cursor at = {leaf, .has_levels = row.state == MD_VALUE_NESTED, .value = row};
    at.definition = md_pq_row_level(leaf);
    if (row.state == MD_VALUE_NULL) {
        at.definition -= 1 + (uint32_t)row.integer;
    } else if (leaf->is_list && row.state != MD_VALUE_BAD && row.size) {
        at.rest = md_cursor_over(row.data, row.size);
        advance(&at);
        at.repetition = 0;
    }
    return at;
}

/* The cursor of a node's first leaf that the target has too. */
static entry_cursor *first_cursor(assembly *state, size_t node) {
    int leaf = state->file->nodes.items[node < state->target ? state->target : node].first_leaf;
    return &state->cursors[leaf - state->leaves.first_leaf];
}

/* A null, an empty list and a leaf's value each take one entry of every leaf below. */
static void pass_over(assembly *state, size_t node) {
    const md_pq_node *range =
        &state->file->nodes.items[node < state->target ? state->target : node];
    entry_cursor *cursors = first_cursor(state, node);
    for (int i = range->end_leaf - range->first_leaf; i-- > 0;) {
        state->is_damaged |= cursors[i].is_done || cursors[i].definition != cursors->definition;
        advance(&cursors[i]);
    }
}

static void pack(assembly *state, size_t node) {
    const md_schema_tree *tree = &state->file->tree;
    node = md_schema_descend(tree, node, state->target);
    const md_schema_node *shape = &tree->items[node];
    const md_pq_node *levels = &state->file->nodes.items[node];
    const entry_cursor *first = first_cursor(state, node);
    md_byte_writer *out = &state->packed;
    if (first->definition < levels->present_level || shape->kind == MD_SCHEMA_LEAF) {
        md_pack_value(out, shape->type, first->value);
        pass_over(state, node);
    } else if (shape->kind != MD_SCHEMA_LIST) {
        md_pack_map(out, md_schema_count_members(tree, node));
        for (size_t child = node + 1; child < shape->end; child = tree->items[child].end) {
            md_pack_text(out, md_schema_member_key(tree, node, child));
            pack(state, child);
        }
    } else if (first->definition == levels->present_level) {
        md_pack_empty(out, tree->items[md_schema_innermost(tree, node, state->target)].type);
        pass_over(state, node);
    } else {
        size_t start = md_pack_list_begin(out), count = 0;
        do {
            pack(state, node + 1);
            count++;
        } while (first->repetition == levels->repetition && !first->is_done &&
                 !md_pack_is_full(out));
        md_pack_list_end(out, start, count);
    }
}

/* Gives a list of numbers its usual form, unless it has a null in it. */
static md_status unpack_numbers(entry_cursor at, size_t size, md_arena *arena, md_value *value,
                                md_error *error) {
    uint8_t *elements = md_arena_alloc(arena, size), *next = elements;
    if (!elements)
        return md_fail_memory(error);
    for (; !at.is_done && at.definition >= at.leaf->element_level; advance(&at)) {
        if (at.value.state != MD_VALUE_PRESENT)
            return MD_OK;
        md_value_to_element(at.value, at.leaf->type, next);
        next += md_type_size(at.leaf->type);
    }
    *value = md_value_bytes(elements, (size_t)(next - elements));
    return MD_OK;
}

/* `stored` has the row's value of each leaf, and may be `value` itself. */
static md_status assemble(assembly *state, int column, const md_value *stored, md_arena *arena,
                          md_value *value, md_error *error) {
    const md_pq_file *file = state->file;
    const md_field *field = &file->fields.items[column];
    size_t top = file->origins.items[column].selection.top, size = stored->size;
    int count = state->leaves.end_leaf - state->leaves.first_leaf;
    for (int i = 0; i < count; i++)
        state->cursors[i] =
            cursor_over(&file->leaves.items[state->leaves.first_leaf + i], stored[i]);
    *value = (md_value){0};
    size_t node = md_schema_descend(&file->tree, top, state->target);
    if (state->cursors->definition < file->nodes.items[node].present_level)
        return MD_OK;
    if (field->is_list)
        MD_TRY(unpack_numbers(*state->cursors, size, arena, value, error));
    if (value->state != MD_VALUE_NULL)
        return MD_OK;
    pack(state, node);
    for (int i = 0; i < count; i++)
        state->is_damaged |= !state->cursors[i].is_done;
    if (state->is_damaged && !md_pack_is_full(&state->packed))
        return md_fail(error, MD_ERROR_FORMAT, "its levels are damaged");
    state->is_damaged = false;
    return md_schema_finish_value(&state->packed, field, arena, value, error);
}

/* Fills column `index` of `rows` from those of `stored` that begin at `first`. */
static md_status assemble_column(const md_pq_file *file, int column, md_rows *stored, size_t first,
                                 md_rows *rows, size_t index, md_error *error) {
    size_t target = file->origins.items[column].selection.target;
    assembly state = {file, target, .leaves = file->nodes.items[target]};
    MD_SCOPED_ARENA scratch = {0};
    state.cursors = md_arena_zeroed(
        &scratch, (size_t)(state.leaves.end_leaf - state.leaves.first_leaf), sizeof(entry_cursor));
    md_status status = state.cursors ? MD_OK : md_fail_memory(error);
    bool is_list = file->fields.items[column].is_list;
    for (int64_t row = 0; row < rows->count && status == MD_OK; row++) {
        const md_value *values = md_rows_at(stored, row, first);
        if (!is_list || values->state == MD_VALUE_NESTED)
            status =
                assemble(&state, column, values, &rows->arena, md_rows_at(rows, row, index), error);
    }
    free(state.packed.bytes.items);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s: column \"%s\"", file->object->url,
                        file->fields.items[column].name);
    return status;
}

typedef MD_VECTOR(int) column_list;

static bool is_assembled(const md_pq_file *file, int column) {
    return column >= 0 && file->origins.items[column].is_assembled;
}

/* The columns, and after them the leaves of those that need any. It stays empty if none does. */
static md_status add_leaves(const md_pq_file *file, const int *columns, size_t width,
                            column_list *all, md_error *error) {
    for (size_t i = 0; i < width; i++) {
        if (!is_assembled(file, columns[i]))
            continue;
        while (all->count < width)
            MD_TRY(md_vector_push(all, 0, error));
        memcpy(all->items, columns, width * sizeof *columns);
        const md_pq_node *node =
            &file->nodes.items[file->origins.items[columns[i]].selection.target];
        for (int leaf = node->first_leaf; leaf < node->end_leaf; leaf++)
            MD_TRY(md_vector_push(all, (int)file->origins.count + leaf, error));
    }
    return MD_OK;
}

md_status md_pq_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                       md_error *error) {
    const md_pq_file *file = (md_pq_file *)shard;
    MD_SCOPED column_list all = {0};
    MD_TRY(add_leaves(file, columns, width, &all, error));
    MD_TRY(md_pq_lay_out_leaves(file, all.count ? all.items : columns,
                                all.count ? all.count : width, layout, error));
    for (size_t i = 0; all.count && i < layout->blocks.count; i++)
        layout->blocks.items[i].bytes *= 2; /* the leaves' values, and what is made of them */
    return MD_OK;
}

static md_status assemble_rows(const md_pq_file *file, const int *columns, md_rows *stored,
                               md_rows *rows, md_error *error) {
    for (size_t i = 0, next = rows->width; i < rows->width; i++) {
        for (int64_t row = 0; stored != rows && row < rows->count; row++)
            *md_rows_at(rows, row, i) = *md_rows_at(stored, row, i);
        if (is_assembled(file, columns[i])) {
            const md_pq_node *node =
                &file->nodes.items[file->origins.items[columns[i]].selection.target];
            MD_TRY(assemble_column(file, columns[i], stored, next, rows, i, error));
            next += (size_t)(node->end_leaf - node->first_leaf);
        } else if (columns[i] >= 0 && file->fields.items[columns[i]].is_list) {
            MD_TRY(assemble_column(file, columns[i], stored, i, rows, i, error));
        }
    }
    return stored == rows ? MD_OK : md_arena_hold_all(&rows->arena, &stored->arena, error);
}

md_status md_pq_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                     md_error *error) {
    const md_pq_file *file = (md_pq_file *)shard;
    MD_SCOPED column_list all = {0};
    MD_TRY(add_leaves(file, columns, rows->width, &all, error));
    md_rows *stored = all.count ? md_rows_new(rows->count, all.count) : md_rows_retain(rows);
    if (!stored)
        return md_fail_memory(error);
    md_status status =
        md_pq_read_leaves(file, all.count ? all.items : columns, first, stored, error);
    if (status == MD_OK)
        status = assemble_rows(file, columns, stored, rows, error);
    md_rows_release(stored);
    return status;
}

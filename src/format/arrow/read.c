/* Reading rows: of each buffer that a field needs, only the part that they lie in. */
#include "format/arrow/read.h"

#include "base/codec.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "format/columnar/decimal.h"
#include "format/value/packer.h"

#include <inttypes.h>

enum {
    VIEW_BYTES = 16,
    LONGEST_INLINE = 12,
};

/* Some of an array's values, in memory. */
typedef struct slice {
    int64_t first, count;
    const uint8_t *validity; /* or NULL */
    uint64_t first_bit;
    /* Of a leaf, one of these two. A list has its offsets in the first, unless its size is fixed.
     */
    const uint8_t *numbers;
    md_value *values;
    int64_t base; /* in the children, of its first value */
} slice;

/* One field of one batch. */
typedef struct column_reader {
    const md_arrow_shard *shard;
    const md_arrow_array *arrays;
    md_schema_selection selection;
    slice *slices;  /* for each node from the top one on */
    md_arena *kept; /* for what values point to */
    md_arena scratch;
    const md_arrow_buffer *expanded; /* the last compressed one */
    md_cursor plain;                 /* what that holds */
    md_byte_writer packed;
    md_error *error;
} column_reader;

static md_status fail_damaged(column_reader *reader) {
    return md_fail(reader->error, MD_ERROR_FORMAT, "it is damaged; copy or download it again");
}

static md_status allocate(column_reader *reader, md_arena *arena, uint64_t count, uint64_t size,
                          void *memory) {
    uint64_t limit = md_limit_get(MD_LIMIT_PAGE_BYTES);
    if (__builtin_mul_overflow(count, size, &size) || size > limit - MD_MIN(arena->bytes, limit))
        return md_fail(reader->error, MD_ERROR_FORMAT,
                       "it is damaged, or its values are over the page_bytes limit of %" PRIu64,
                       limit);
    void *made = md_arena_alloc(arena, size);
    memcpy(memory, &made, sizeof made);
    return made ? MD_OK : md_fail_memory(reader->error);
}

static md_status expand(column_reader *reader, const md_arrow_buffer *buffer, int codec) {
    MD_SCOPED_BUFFER *stored = NULL;
    MD_TRY(md_object_fetch(reader->shard->object, buffer->offset, buffer->size, &stored,
                           reader->error));
    md_cursor input = md_cursor_over(stored->data, stored->size);
    uint64_t size = md_cursor_le(&input, MD_ARROW_SIZE_BYTES);
    codec = size == UINT64_MAX ? MD_CODEC_NONE : codec;
    size = size == UINT64_MAX ? input.left : size;
    if (input.failed || input.left > UINT32_MAX ||
        size > md_codec_bound(codec, (uint32_t)input.left))
        return fail_damaged(reader);
    if (md_expands_too_far(input.left, size))
        return md_fail(reader->error, MD_ERROR_FORMAT, "it is over the expansion limit");
    uint8_t *plain;
    MD_TRY(allocate(reader, reader->kept, size, 1, &plain));
    reader->expanded = buffer;
    reader->plain = md_cursor_over(plain, size);
    return md_decompress(codec, input, plain, size, reader->error);
}

/* Items `first` to `first + count - 1` of a buffer. Memory is copied too: it may be a file's. */
static md_status fetch(column_reader *reader, const md_arrow_array *array, size_t number,
                       uint64_t first, uint64_t count, uint64_t width, const uint8_t **items) {
    uint64_t start, size;
    *items = (const uint8_t *)"";
    if (__builtin_mul_overflow(first, width, &start) ||
        __builtin_mul_overflow(count, width, &size) || number >= array->buffer_count)
        return fail_damaged(reader);
    const md_arrow_buffer *buffer = &array->buffers[number];
    if (!size)
        return MD_OK;
    if (array->codec != MD_CODEC_NONE && reader->expanded != buffer)
        MD_TRY(expand(reader, buffer, array->codec));
    uint64_t whole = array->codec == MD_CODEC_NONE ? buffer->size : reader->plain.left;
    if (start > whole || size > whole - start)
        return fail_damaged(reader);
    if (array->codec != MD_CODEC_NONE) {
        *items = reader->plain.at + start;
        return MD_OK;
    }
    uint8_t *copy;
    MD_TRY(allocate(reader, reader->kept, size, 1, &copy));
    *items = buffer->data ? memcpy(copy, buffer->data + start, size) : copy;
    return buffer->data ? MD_OK
                        : md_object_read(reader->shard->object, buffer->offset + start, size, copy,
                                         reader->error);
}

static md_status fetch_bits(column_reader *reader, const md_arrow_array *array, size_t number,
                            const slice *part, const uint8_t **bits) {
    uint64_t first = (uint64_t)(array->offset + part->first);
    return fetch(reader, array, number, first / 8, (first % 8 + (uint64_t)part->count + 7) / 8, 1,
                 bits);
}

/* From here on, an index counts from a slice's first value. */
static bool bit_at(const slice *part, const uint8_t *bits, int64_t index) {
    uint64_t bit = part->first_bit + (uint64_t)index;
    return bits[bit / 8] >> bit % 8 & 1;
}

static bool is_null(const slice *part, int64_t index) {
    return part->validity && !bit_at(part, part->validity, index);
}

static int64_t offset_at(const uint8_t *offsets, uint32_t width, int64_t index) {
    return md_value_of_element(width == sizeof(int32_t) ? MD_TYPE_INT32 : MD_TYPE_INT64,
                               offsets + index * width)
        .integer;
}

static md_status fetch_offsets(column_reader *reader, const md_arrow_array *array, uint32_t width,
                               slice *part) {
    MD_TRY(fetch(reader, array, MD_ARROW_VALUES, (uint64_t)(array->offset + part->first),
                 (uint64_t)part->count + 1, width, &part->numbers));
    for (int64_t i = 0, last = 0; i <= part->count; last = offset_at(part->numbers, width, i++))
        if (offset_at(part->numbers, width, i) < last)
            return fail_damaged(reader);
    part->base = offset_at(part->numbers, width, 0);
    return MD_OK;
}

static md_value leaf_at(const slice *part, md_type type, int64_t index) {
    if (is_null(part, index))
        return (md_value){0};
    return part->values
               ? part->values[index]
               : md_value_of_element(type, part->numbers + (size_t)index * md_type_size(type));
}

static md_status load_strings(column_reader *reader, const md_arrow_array *array, uint32_t width,
                              slice *part) {
    const uint8_t *contents;
    MD_TRY(fetch_offsets(reader, array, width, part));
    MD_TRY(fetch(reader, array, MD_ARROW_CONTENTS, (uint64_t)part->base,
                 (uint64_t)(offset_at(part->numbers, width, part->count) - part->base), 1,
                 &contents));
    for (int64_t i = 0; i < part->count; i++) {
        int64_t start = offset_at(part->numbers, width, i);
        part->values[i] = md_value_bytes(contents + (start - part->base),
                                         (size_t)(offset_at(part->numbers, width, i + 1) - start));
    }
    return MD_OK;
}

typedef struct view {
    uint32_t size, prefix, buffer, offset;
} view;

static view view_at(const slice *part, int64_t index) {
    view found = {0};
    if (!is_null(part, index))
        memcpy(&found, part->numbers + index * VIEW_BYTES, sizeof found);
    return found;
}

/* Long values that lie end to end are fetched together. */
static md_status load_views(column_reader *reader, const md_arrow_array *array, slice *part) {
    const uint8_t *next = NULL;
    for (int64_t i = 0, run_end = 0; i < part->count; i++) {
        view own = view_at(part, i);
        if (own.size <= LONGEST_INLINE) {
            part->values[i] =
                md_value_bytes(part->numbers + i * VIEW_BYTES + sizeof own.size, own.size);
            continue;
        }
        if (!next || i >= run_end) {
            uint64_t size = 0;
            for (run_end = i; run_end < part->count; run_end++) {
                view other = view_at(part, run_end);
                if (other.size > LONGEST_INLINE &&
                    (other.buffer != own.buffer || other.offset != own.offset + size))
                    break;
                size += other.size > LONGEST_INLINE ? other.size : 0;
            }
            MD_TRY(fetch(reader, array, MD_ARROW_CONTENTS + (size_t)own.buffer, own.offset, size, 1,
                         &next));
        }
        part->values[i] = md_value_bytes(next, own.size);
        next += own.size;
    }
    return MD_OK;
}

static md_status load_values(column_reader *reader, const md_arrow_array *array,
                             const md_arrow_type *type, md_type value_type, slice *part) {
    uint32_t width = type->width;
    if (type->layout == MD_ARROW_BITS)
        MD_TRY(fetch_bits(reader, array, MD_ARROW_VALUES, part, &part->numbers));
    else if (type->layout != MD_ARROW_NULLS && type->layout != MD_ARROW_STRINGS)
        MD_TRY(fetch(reader, array, MD_ARROW_VALUES, (uint64_t)(array->offset + part->first),
                     (uint64_t)part->count, width, &part->numbers));
    if (type->layout == MD_ARROW_FIXED && md_type_is_number(value_type))
        return MD_OK;
    MD_TRY(
        allocate(reader, &reader->scratch, (uint64_t)part->count, sizeof(md_value), &part->values));
    if (type->layout == MD_ARROW_STRINGS)
        return load_strings(reader, array, width, part);
    if (type->layout == MD_ARROW_VIEWS)
        return load_views(reader, array, part);
    for (int64_t i = 0; i < part->count; i++) {
        md_value *value = &part->values[i];
        *value = type->layout == MD_ARROW_NULLS   ? (md_value){0}
                 : type->layout == MD_ARROW_BITS  ? md_value_integer(bit_at(part, part->numbers, i))
                 : type->layout == MD_ARROW_FIXED ? md_value_bytes(part->numbers + i * width, width)
                                                  : md_value_integer(0);
        if (type->layout == MD_ARROW_DECIMALS && !is_null(part, i))
            MD_TRY(md_decimal_read(part->numbers + i * width, width, false, type->scale,
                                   &value->integer, reader->error));
    }
    return MD_OK;
}

static md_status begin_slice(column_reader *reader, const md_arrow_array *array, int64_t first,
                             int64_t count, slice *part) {
    if (!array || first < 0 || first > array->length || count > array->length - first)
        return fail_damaged(reader);
    *part = (slice){first, count, .first_bit = (uint64_t)(array->offset + first) % 8};
    bool has_nulls = array->buffer_count && array->buffers[MD_ARROW_VALIDITY].size;
    return has_nulls ? fetch_bits(reader, array, MD_ARROW_VALIDITY, part, &part->validity) : MD_OK;
}

/* Takes the stretch of the dictionary that the slice's indices span. */
static md_status load_indexed(column_reader *reader, const md_arrow_array *array,
                              const md_arrow_type *type, md_type value_type, slice *part) {
    md_type index_type = type->index_type;
    md_arrow_type indices = {MD_ARROW_FIXED, .width = (uint32_t)md_type_size(index_type)};
    MD_TRY(load_values(reader, array, &indices, index_type, part));
    int64_t lowest = INT64_MAX, highest = -1;
    for (int64_t i = 0; i < part->count; i++) {
        md_value index = leaf_at(part, index_type, i);
        if (index.state == MD_VALUE_PRESENT && (uint64_t)index.integer >= INT64_MAX)
            return fail_damaged(reader);
        lowest = index.state == MD_VALUE_PRESENT ? MD_MIN(lowest, index.integer) : lowest;
        highest = index.state == MD_VALUE_PRESENT ? MD_MAX(highest, index.integer) : highest;
    }
    if (highest < 0)
        return MD_OK;
    slice entries;
    md_value *values;
    MD_TRY(begin_slice(reader, array->dictionary, lowest, highest - lowest + 1, &entries));
    MD_TRY(load_values(reader, array->dictionary, type, value_type, &entries));
    MD_TRY(allocate(reader, &reader->scratch, (uint64_t)part->count, sizeof *values, &values));
    for (int64_t i = 0; i < part->count; i++)
        if (!is_null(part, i))
            values[i] =
                leaf_at(&entries, value_type, leaf_at(part, index_type, i).integer - lowest);
    part->values = values;
    return MD_OK;
}

static slice *slice_of(const column_reader *reader, size_t node) {
    return &reader->slices[node - reader->selection.top];
}

/* Where the items of a list begin in its child's slice. */
static int64_t items_start(const column_reader *reader, size_t node, int64_t index) {
    const slice *part = slice_of(reader, node);
    uint32_t width = reader->shard->schema.types.items[node].width;
    return part->numbers ? offset_at(part->numbers, width, index) - part->base : index * width;
}

static md_status load(column_reader *reader, size_t node, int64_t first, int64_t count) {
    const md_schema_node *nodes = reader->shard->schema.tree.items;
    const md_arrow_type *type = &reader->shard->schema.types.items[node];
    const md_arrow_array *array = &reader->arrays[node];
    slice *part = slice_of(reader, node);
    if (!count) /* of which there need be no buffers */
        return MD_OK;
    MD_TRY(begin_slice(reader, array, first, count, part));
    if (nodes[node].kind == MD_SCHEMA_LEAF)
        return (type->index_type ? load_indexed : load_values)(reader, array, type,
                                                               nodes[node].type, part);
    int64_t each = type->layout == MD_ARROW_FIXED_LISTS ? type->width : 1, end;
    if (type->layout == MD_ARROW_LISTS)
        MD_TRY(fetch_offsets(reader, array, type->width, part));
    else if (__builtin_mul_overflow(array->offset + first + count, each, &end))
        return fail_damaged(reader);
    else
        part->base = end - count * each;
    count = nodes[node].kind == MD_SCHEMA_LIST ? items_start(reader, node, count) : count;
    size_t target = reader->selection.target;
    for (size_t child = node + 1; child < nodes[node].end; child = nodes[child].end)
        if (node >= target || (child <= target && target < nodes[child].end))
            MD_TRY(load(reader, child, part->base, count));
    return MD_OK;
}

/* Passes the structs on the way to the target. False if one of them is null. */
static bool descend(const column_reader *reader, size_t *node, int64_t index) {
    const md_schema_tree *tree = &reader->shard->schema.tree;
    size_t end = md_schema_descend(tree, *node, reader->selection.target);
    for (; *node < end; ++*node)
        if (tree->items[*node].end > end && is_null(slice_of(reader, *node), index))
            return false;
    return !is_null(slice_of(reader, end), index);
}

static void pack(column_reader *reader, size_t node, int64_t index) {
    const md_schema_tree *tree = &reader->shard->schema.tree;
    const md_schema_node *nodes = tree->items;
    md_byte_writer *out = &reader->packed;
    if (!descend(reader, &node, index)) {
        md_pack_value(out, MD_TYPE_UNSUPPORTED, (md_value){0});
    } else if (nodes[node].kind == MD_SCHEMA_LEAF) {
        md_pack_value(out, nodes[node].type,
                      leaf_at(slice_of(reader, node), nodes[node].type, index));
    } else if (nodes[node].kind == MD_SCHEMA_LIST) {
        int64_t start = items_start(reader, node, index),
                end = items_start(reader, node, index + 1);
        if (start == end)
            md_pack_empty(out,
                          nodes[md_schema_innermost(tree, node, reader->selection.target)].type);
        else
            md_pack_list(out, (size_t)MD_MIN(end - start, UINT32_MAX));
        for (int64_t i = start; i < end && !md_pack_is_full(out); i++)
            pack(reader, node + 1, i);
    } else {
        md_pack_map(out, md_schema_count_members(tree, node));
        for (size_t child = node + 1; child < nodes[node].end && !md_pack_is_full(out);
             child = nodes[child].end) {
            md_pack_text(out, md_schema_member_key(tree, node, child));
            pack(reader, child, index);
        }
    }
}

/* The numbers under a list, end to end; or null, if any of them is. */
static md_status flatten(column_reader *reader, size_t node, int64_t index, md_value *value) {
    const md_schema_node *nodes = reader->shard->schema.tree.items;
    size_t leaf = md_schema_innermost(&reader->shard->schema.tree, node, reader->selection.target);
    int64_t start = index, end = index + 1;
    for (; node <= leaf && start < end; node++) {
        const slice *part = slice_of(reader, node);
        for (int64_t i = start; nodes[node].end > leaf && part->validity && i < end; i++)
            if (is_null(part, i))
                return MD_OK;
        if (nodes[node].end > leaf && nodes[node].kind == MD_SCHEMA_LIST) {
            start = items_start(reader, node, start);
            end = items_start(reader, node, end);
        }
    }
    const slice *part = slice_of(reader, leaf);
    size_t size = md_type_size(nodes[leaf].type);
    uint8_t *elements = start < end && !part->values
                            ? (uint8_t *)part->numbers + (size_t)start * size
                            : (uint8_t *)"";
    if (start < end && part->values)
        MD_TRY(allocate(reader, reader->kept, (uint64_t)(end - start), size, &elements));
    for (int64_t i = start; part->values && i < end; i++) {
        if (part->values[i].state != MD_VALUE_PRESENT)
            return MD_OK;
        md_value_to_element(part->values[i], nodes[leaf].type,
                            elements + (size_t)(i - start) * size);
    }
    *value = md_value_bytes(elements, (size_t)(end - start) * size);
    return MD_OK;
}

static md_status fill_value(column_reader *reader, const md_field *field, int64_t index,
                            md_arena *arena, md_value *value) {
    size_t node = reader->selection.top;
    if (!descend(reader, &node, index))
        return MD_OK;
    if (field->is_list)
        MD_TRY(flatten(reader, node, index, value));
    else if (field->type != MD_TYPE_NESTED)
        *value = leaf_at(slice_of(reader, node), field->type, index);
    if (field->is_list ? value->state != MD_VALUE_NULL : field->type != MD_TYPE_NESTED)
        return MD_OK;
    if (field->dims) {
        *value = md_value_bad(MD_NULL_IN_ARRAY);
        return MD_OK;
    }
    pack(reader, node, index);
    return md_schema_finish_value(&reader->packed, field, arena, value, reader->error);
}

static void free_reader(column_reader *reader) {
    md_arena_free(&reader->scratch);
    free(reader->packed.bytes.items);
}

/* `count` rows of one batch, from its row `first`, which becomes `*values`. */
static md_status read_column(const md_arrow_shard *shard, size_t batch, int number, int64_t first,
                             int64_t count, md_rows *rows, md_value *values, md_error *error) {
    const md_field *field = &shard->base.fields[number];
    MD_SCOPED_BY(free_reader)
    column_reader reader = {shard, shard->batches.items[batch],
                            shard->schema.selections.items[number], .error = error};
    reader.kept =
        field->type != MD_TYPE_NESTED && md_field_has_data(field) ? &rows->arena : &reader.scratch;
    size_t top = reader.selection.top;
    reader.slices =
        md_arena_zeroed(&reader.scratch, shard->schema.tree.items[top].end - top, sizeof(slice));
    md_status status = reader.slices ? load(&reader, top, first, count) : md_fail_memory(error);
    for (int64_t i = 0; i < count && status == MD_OK; i++)
        status = fill_value(&reader, field, i, &rows->arena, values + (size_t)i * rows->width);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s: column \"%s\" of batch %zu", shard->base.info.url, field->name,
                        batch);
    return status;
}

md_status md_arrow_read(md_shard *base, const int *columns, int64_t first, md_rows *rows,
                        md_error *error) {
    const md_arrow_shard *shard = (md_arrow_shard *)base;
    for (int64_t done = 0, count; done < rows->count; done += count) {
        size_t batch = md_find_run(shard->starts.items, shard->starts.count, first + done);
        int64_t end =
            batch + 1 < shard->starts.count ? shard->starts.items[batch + 1] : base->info.rows;
        count = MD_MIN(end - first, rows->count) - done;
        for (size_t i = 0; i < rows->width; i++) {
            int field = md_arrow_field_of(shard, columns[i]);
            if (field >= 0)
                MD_TRY(read_column(shard, batch, field, first + done - shard->starts.items[batch],
                                   count, rows, md_rows_at(rows, done, i), error));
        }
    }
    return MD_OK;
}

/* Reading rows from a file of records: neighbours together, and only the parts that are wanted. */
#include "format/records/read.h"

#include "base/numbers.h"
#include "format/value/convert.h"
#include "format/value/encoding.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>

enum {
    WIDEST_GAP = 32 << 10, /* between records that are read together */
    LONGEST_RUN = 2 * MD_BLOCK_BYTES,
    /* Records with gaps between them are copied out, from pieces that stay in the CPU's cache. */
    SPARSE_PIECE = 512 << 10,
    /* A label lies before or after its image, so the two ends of a large record will do for it. */
    END_BYTES = 1024,
    LARGE_RECORD = 32 << 10,
    NODE_SPACE = 2048,                      /* enough for most records, without asking for memory */
    VALUE_OVERHEAD = sizeof(md_value) + 16, /* with an arena's padding */
    KEY_BYTES = 64,
};

/* Its parts are records and keys. The range of each takes in the page header before it, if any. */
typedef struct record_reader {
    md_row_reader base;
    const md_index_schema *schema;
    size_t first_part, end_part; /* those that this pass reads */
    bool wants_only_small;       /* no bytes, arrays or nested values */
    /* A run is the parts that lie near enough for one read. */
    const md_row_range *run;
    size_t run_used; /* by the records that are wanted */
    bool run_is_dense, run_is_kept;
    md_buffer *in_hand; /* the run's bytes, or a piece of them */
} record_reader;

/* NULL unless the column's values are in records. */
static const md_origin *record_origin(const md_index_schema *schema, int column) {
    const md_origin *origin = column < 0 ? NULL : &schema->origins.items[column];
    return origin && origin->kind >= MD_ORIGIN_RECORD ? origin : NULL;
}

/* The path of a column that the part has to fill, or NULL. */
static const char *path_in(const record_reader *reader, const md_row_range *part, size_t i) {
    if (md_rows_at(reader->base.rows, part->row, i)->state != MD_VALUE_NULL)
        return NULL;
    if (reader->base.columns[i] == MD_COLUMN_KEY)
        return part->number == reader->schema->records.part_count ? ""
               : part->number == 0                                ? reader->schema->key_path
                                                                  : NULL;
    const md_origin *origin = record_origin(reader->schema, reader->base.columns[i]);
    return origin && origin->part == part->number ? origin->path : NULL;
}

/* Makes a value outlive the run: by holding that where the value is most of it, or by a copy. */
static md_status keep(record_reader *reader, const md_row_range *part, md_value *value) {
    md_arena *arena = &reader->base.rows->arena;
    if ((uintptr_t)value->data - (uintptr_t)reader->in_hand->data > reader->in_hand->size)
        return MD_OK;
    if (value->size >= part->extent.range.size / 8 * 7) {
        bool is_first = !reader->run_is_kept;
        reader->run_is_kept = true;
        if (reader->run_is_dense)
            return is_first ? md_arena_hold(arena, reader->in_hand, reader->base.error) : MD_OK;
        if (is_first)
            md_arena_expect(arena, reader->run_used);
    }
    value->data = (const uint8_t *)md_arena_text(arena, value->data, value->size);
    return value->data ? MD_OK : md_fail_memory(reader->base.error);
}

static md_status fill_value(record_reader *reader, const md_row_range *part, size_t i,
                            const md_node *node) {
    md_rows *rows = reader->base.rows;
    md_value *value = md_rows_at(rows, part->row, i);
    if (reader->base.columns[i] == MD_COLUMN_KEY) {
        char digits[MD_NODE_DIGITS];
        md_cursor name = node ? md_node_name(node, digits) : (md_cursor){0};
        if (name.left)
            *value = md_key_value(name, &rows->arena);
        return MD_OK;
    }
    const md_field *field = &reader->schema->fields.items[reader->base.columns[i]];
    MD_TRY(md_node_value(node, field, &rows->arena, value, reader->base.error));
    bool has_data = value->state == MD_VALUE_PRESENT && field->type >= MD_TYPE_TEXT;
    return has_data ? keep(reader, part, value) : MD_OK;
}

/* Gives the fields of a record the cause that is in the reader's error. */
static void mark_bad(record_reader *reader, const md_row_range *part) {
    md_rows *rows = reader->base.rows;
    const char *reason = md_arena_printf(&rows->arena, "%s", reader->base.error->message);
    for (size_t i = 0; i < rows->width; i++)
        if (reader->base.columns[i] >= 0 && path_in(reader, part, i))
            *md_rows_at(rows, part->row, i) = md_value_bad(reason);
}

static md_status decode(const record_reader *reader, const md_row_range *part, md_cursor bytes,
                        md_record *record) {
    const md_record_coding *coding = &reader->schema->records;
    uint64_t start = part->extent.range.offset, page_size = coding->paging.page_size;
    md_cursor header = md_cursor_split(&bytes, bytes.left - part->extent.size);
    if (page_size && header.left && md_cursor_le(&header, sizeof(uint64_t)) != start / page_size)
        return md_fail(reader->base.error, MD_ERROR_FORMAT,
                       "%s: damaged: the page at byte %" PRIu64 ", which holds sample %" PRId64
                       ", has another's number",
                       reader->base.shard->object->url, start, reader->base.first + part->row);
    bool is_key = part->number == coding->part_count;
    if (is_key && coding->key_form == MD_KEYS_INTEGER && bytes.left <= sizeof(uint64_t)) {
        record->root = md_node_integer((int64_t)md_cursor_le(&bytes, bytes.left));
        return MD_OK;
    }
    return md_record_decode(record, is_key ? MD_ENCODING_BYTES : coding->encodings[part->number],
                            bytes, reader->base.error);
}

/* Whether the bytes between a record's ends lie inside one string, which no column wants. */
static bool ends_suffice(const record_reader *reader, const md_row_range *part, md_cursor bytes,
                         const md_record *record) {
    md_cursor longest = record->longest;
    if (!longest.left || longest.at > bytes.at + END_BYTES ||
        longest.at + longest.left < bytes.at + bytes.left - END_BYTES)
        return false;
    for (size_t i = 0; i < reader->base.rows->width; i++) {
        const char *path = path_in(reader, part, i);
        const md_node *node = path ? md_node_find(&record->root, path) : NULL;
        if (node && node->size >= longest.left)
            return false;
    }
    return true;
}

/* With `has_only_ends`, an MD_ERROR_SAMPLE asks for the whole record; otherwise there is none. */
static md_status fill_row(record_reader *reader, const md_row_range *part, bool has_only_ends,
                          md_cursor bytes) {
    alignas(16) uint8_t space[NODE_SPACE];
    MD_SCOPED_ARENA arena = {.spare = space, .spare_size = sizeof space};
    md_record record = {.arena = &arena};
    md_status status = decode(reader, part, bytes, &record);
    if (status == MD_OK && has_only_ends && !ends_suffice(reader, part, bytes, &record))
        status = MD_ERROR_SAMPLE;
    for (size_t i = 0; status == MD_OK && i < reader->base.rows->width; i++) {
        const char *path = path_in(reader, part, i);
        if (path)
            status = fill_value(reader, part, i, md_node_find(&record.root, path));
    }
    if (status != MD_ERROR_SAMPLE || has_only_ends)
        return status;
    mark_bad(reader, part);
    return MD_OK;
}

/* MD_ERROR_SAMPLE if they do not suffice. */
static md_status read_ends(record_reader *reader, const md_row_range *part) {
    md_range range = part->extent.range;
    md_error *error = reader->base.error;
    md_buffer sparse = {.data = calloc(1, range.size), .size = range.size};
    if (!sparse.data)
        return md_fail_memory(error);
    reader->in_hand = &sparse;
    reader->run_used = 0;
    reader->run_is_dense = false;
    md_object *object = reader->base.shard->object;
    size_t last = range.size - END_BYTES;
    md_status status = md_object_read(object, range.offset, END_BYTES, sparse.data, error);
    if (status == MD_OK)
        status = md_object_read(object, range.offset + last, END_BYTES, sparse.data + last, error);
    if (status == MD_OK)
        status = fill_row(reader, part, true, md_cursor_over(sparse.data, range.size));
    reader->in_hand = NULL;
    free(sparse.data);
    return status;
}

static md_status plan_record(md_row_reader *base, const md_sample_cursor *sample,
                             md_row_range *part, bool *is_wanted) {
    (void)sample;
    record_reader *reader = (record_reader *)base;
    if (part->number < reader->first_part || part->number >= reader->end_part ||
        part->extent.kind != MD_EXTENT_RANGE)
        return MD_OK;
    for (size_t i = 0; !*is_wanted && i < base->rows->width; i++)
        *is_wanted = path_in(reader, part, i) != NULL;
    if (!*is_wanted)
        return MD_OK;
    md_range *range = &part->extent.range;
    if (range->size > md_limit_get(MD_LIMIT_VALUE_BYTES)) {
        md_error_set(base->error, MD_ERROR_SAMPLE,
                     "its %" PRIu64 " bytes are over the value_bytes limit", range->size);
        mark_bad(reader, part);
        *is_wanted = false;
        return MD_OK;
    }
    md_paging paging = reader->schema->records.paging;
    if (paging.page_size && range->offset % paging.page_size == paging.page_header)
        *range = (md_range){range->offset - paging.page_header, range->size + paging.page_header};
    /* A remote read costs more than the bytes that the ends would save. */
    if (!reader->wants_only_small || base->shard->is_remote || range->size < LARGE_RECORD)
        return MD_OK;
    md_status status = read_ends(reader, part);
    *is_wanted = status == MD_ERROR_SAMPLE;
    return *is_wanted ? MD_OK : status;
}

static md_status take_read(void *context, const md_joined_read *read, md_error *error) {
    (void)error;
    record_reader *reader = context;
    reader->in_hand = read->buffer;
    for (const md_row_range *part = reader->run + read->first; part < reader->run + read->end;
         part++)
        MD_TRY(fill_row(reader, part, false, md_joined_bytes(read, part->extent.range)));
    return MD_OK;
}

static md_status read_records(md_row_reader *base, md_row_range *parts, size_t count) {
    static const md_join_rule whole = {.free_gap = WIDEST_GAP, .longest = LONGEST_RUN};
    static const md_join_rule in_pieces = {.free_gap = WIDEST_GAP, .longest = SPARSE_PIECE};
    record_reader *reader = (record_reader *)base;
    md_ranges_sort(MD_RANGES(parts, count));
    for (md_joined_read run = {0}; run.end < count;) {
        run = md_ranges_join(MD_RANGES(parts, count), run.end, &whole);
        reader->run = parts + run.first;
        reader->run_used = run.wanted;
        reader->run_is_dense = run.wanted >= run.size / 16 * 15;
        reader->run_is_kept = false;
        MD_TRY(md_ranges_read(base->shard->object,
                              MD_RANGES(parts + run.first, run.end - run.first),
                              reader->run_is_dense || base->shard->is_remote ? &whole : &in_pieces,
                              take_read, reader, base->error));
    }
    return MD_OK;
}

md_status md_record_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                         md_error *error) {
    const md_indexed_shard *self = (md_indexed_shard *)shard;
    const md_index_schema *schema = &self->index.schema;
    record_reader reader = {{self, columns, first, rows, error}, schema, .wants_only_small = true};
    bool wants_key = false;
    for (size_t i = 0; i < rows->width; i++) {
        md_type type = columns[i] < 0 ? MD_TYPE_TEXT : shard->fields[columns[i]].type;
        reader.wants_only_small &= type < MD_TYPE_BYTES;
        wants_key |= columns[i] == MD_COLUMN_KEY;
    }
    /* A name inside the record comes before the file's own key, which then takes a second pass. */
    size_t key_part = schema->records.part_count;
    reader.end_part = schema->key_path ? key_part : key_part + 1;
    MD_TRY(md_indexed_read(&reader.base, plan_record, read_records));
    if (!wants_key || !schema->key_path || schema->records.key_form == MD_KEYS_ABSENT)
        return MD_OK;
    reader.first_part = reader.end_part++;
    return md_indexed_read(&reader.base, plan_record, read_records);
}

typedef struct record_costs {
    size_t part_count;
    uint64_t overhead;                    /* of a row */
    uint64_t shares[MD_RECORD_MAX_PARTS]; /* of each part, that the columns take */
} record_costs;

static bool add_cost(void *context, md_sample_cursor *sample, md_block *block) {
    const record_costs *costs = context;
    block->bytes += costs->overhead;
    size_t part;
    for (md_extent extent; md_sample_next_part(sample, &part, &extent);) {
        if (part >= costs->part_count)
            continue;
        /* A quarter more, for values that keep the rest of their record alive. */
        block->bytes += extent.size * costs->shares[part] / MD_SHARE_UNIT * 5 / 4;
        block->scratch_bytes += extent.size;
    }
    return MD_MAX(block->bytes, block->scratch_bytes) >= MD_BLOCK_BYTES;
}

md_status md_record_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                           md_error *error) {
    const md_indexed_shard *self = (md_indexed_shard *)shard;
    record_costs costs = {self->index.schema.records.part_count,
                          .overhead = width * VALUE_OVERHEAD};
    for (size_t i = 0; i < width; i++) {
        const md_origin *origin = record_origin(&self->index.schema, columns[i]);
        if (origin)
            costs.shares[origin->part] += origin->share;
        costs.overhead += columns[i] == MD_COLUMN_KEY ? KEY_BYTES : 0;
    }
    layout->access = MD_ACCESS_RANGES;
    return md_indexed_blocks(self, add_cost, &costs, layout, error);
}

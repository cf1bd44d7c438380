/* Reading an archive's rows: which members the columns need, in as few reads as is sensible. */
#include "base/numbers.h"
#include "base/type.h"
#include "format/archive/archive.h"
#include "format/archive/contents.h"
#include "format/archive/json_fields.h"

enum {
    /* Bytes between two members that are cheaper to read than to skip. */
    LOCAL_GAP = 16 << 10,
    REMOTE_GAP = 256 << 10,
    REMOTE_HEADS_GAP = 32 << 10, /* where little is wanted, reading through is nearly all waste */
    LONGEST_RUN = 2 * MD_BLOCK_BYTES,
    /* Rows keep the bytes as they were read if no more than one in this many is unwanted. */
    WASTE_RATIO = 8,
    /* What an allocation in an arena may cost beyond its size. */
    ALLOCATION_BYTES = 64,
};

static bool is_made_from(const md_index_schema *schema, int column, size_t part) {
    if (column < 0)
        return false;
    const md_origin *origin = &schema->origins.items[column];
    if (origin->kind == MD_ORIGIN_IMAGE)
        return part < schema->fields.count && schema->fields.items[part].is_image;
    return origin->kind == MD_ORIGIN_MEMBER
               ? (size_t)column == part
               : origin->kind == MD_ORIGIN_JSON && origin->part == part;
}

bool md_member_is_needed(const md_index_schema *schema, const int *columns, size_t width,
                         size_t part) {
    for (size_t i = 0; i < width; i++) {
        if (is_made_from(schema, columns[i], part))
            return true;
    }
    return false;
}

md_status md_member_fill_columns(const md_row_reader *reader, const md_row_range *member,
                                 md_value contents, bool lasts) {
    const md_index_schema *schema = &reader->shard->index.schema;
    md_arena *arena = &reader->rows->arena;
    md_error *error = reader->error;
    md_json document = {0};
    for (size_t i = 0; i < reader->rows->width; i++) {
        int column = reader->columns[i];
        if (!is_made_from(schema, column, member->number))
            continue;
        const md_field *field = &schema->fields.items[column];
        md_value *value = md_rows_at(reader->rows, member->row, i);
        if (contents.state != MD_VALUE_PRESENT) {
            *value = contents;
        } else if (schema->origins.items[column].kind == MD_ORIGIN_JSON) {
            const char *path = field->name + strlen(schema->fields.items[member->number].name) + 1;
            if (document.data || md_json_parse(contents.data, contents.size, &document)) {
                MD_TRY(md_json_field_read(document, path, field, arena, value, error));
            } else {
                document = (md_json){0};
                *value = md_value_bad("its member is not valid JSON, or is past the nesting limit");
            }
        } else if (md_field_is_decimal(field)) {
            *value = md_contents_integer(contents);
        } else {
            if (!lasts)
                contents.data = (uint8_t *)md_arena_text(arena, contents.data, contents.size);
            if (!contents.data)
                return md_fail_memory(error);
            lasts = true;
            *value = contents;
            if (md_type_is_number(field->type))
                MD_TRY(md_contents_numbers(contents, field, arena, value, error));
        }
    }
    return MD_OK;
}

static md_status fill_columns(const md_row_reader *reader, const md_row_range *member,
                              const uint8_t *bytes, bool lasts) {
    md_value contents;
    MD_TRY(
        md_extent_contents(&member->extent, bytes, &reader->rows->arena, &contents, reader->error));
    return md_member_fill_columns(reader, member, contents,
                                  lasts || member->extent.kind == MD_EXTENT_ZIP_DEFLATED);
}

static md_status plan_member(md_row_reader *reader, const md_sample_cursor *sample,
                             md_row_range *member, bool *is_wanted) {
    (void)sample;
    if (!md_member_is_needed(&reader->shard->index.schema, reader->columns, reader->rows->width,
                             member->number))
        return MD_OK;
    *is_wanted = md_extent_needs_reading(&member->extent);
    uint32_t head = reader->rows->head;
    if (*is_wanted && head && member->extent.kind == MD_EXTENT_RANGE)
        member->extent.range.size = member->extent.size = MD_MIN(member->extent.size, head);
    return *is_wanted ? MD_OK : fill_columns(reader, member, NULL, true);
}

typedef struct member_reader {
    const md_row_reader *reader;
    const md_row_range *members;
} member_reader;

static md_status take_read(void *context, const md_joined_read *read, md_error *error) {
    const member_reader *job = context;
    const md_row_range *first = job->members + read->first, *end = job->members + read->end;
    uint64_t useful = 0;
    for (const md_row_range *at = first; at < end; at++)
        useful += at->extent.kind == MD_EXTENT_ZIP_DEFLATED ? 0 : at->extent.size;
    bool is_kept = useful + useful / WASTE_RATIO >= read->size;
    if (is_kept)
        MD_TRY(md_arena_hold(&job->reader->rows->arena, read->buffer, error));
    for (const md_row_range *at = first; at < end; at++)
        MD_TRY(fill_columns(job->reader, at, md_joined_bytes(read, at->extent.range).at, is_kept));
    return MD_OK;
}

static md_status read_members(md_row_reader *reader, md_row_range *members, size_t count) {
    uint64_t remote_gap = reader->rows->head ? REMOTE_HEADS_GAP : REMOTE_GAP;
    md_join_rule rule = {.free_gap = reader->shard->is_remote ? remote_gap : LOCAL_GAP,
                         .longest = LONGEST_RUN};
    return md_ranges_read(reader->shard->object, MD_RANGES(members, count), &rule, take_read,
                          &(member_reader){reader, members}, reader->error);
}

md_status md_archive_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                          md_error *error) {
    md_row_reader reader = {(md_indexed_shard *)shard, columns, first, rows, error};
    return md_indexed_read(&reader, plan_member, read_members);
}

typedef struct block_cutter {
    const md_indexed_shard *shard;
    const int *columns;
    size_t width;
    uint64_t span;         /* of the file, that the block's reads cover */
    uint64_t previous_end; /* of the first member that the last row reads */
    int64_t leaps;         /* rows that lie far from the one before */
} block_cutter;

/* `range` is that of the first member that a row reads. */
static void advance_to(block_cutter *cutter, md_range range) {
    uint64_t last = cutter->previous_end;
    uint64_t gap = MD_MAX(range.offset, last) - MD_MIN(range.offset, last);
    cutter->leaps += last > 0 && gap > MD_BLOCK_BYTES;
    cutter->span += range.offset >= last && gap <= REMOTE_GAP ? gap + range.size : 0;
    cutter->previous_end = range.offset + range.size;
}

static bool add_cost(void *context, md_sample_cursor *sample, md_block *block) {
    block_cutter *cutter = context;
    const md_index_schema *schema = &cutter->shard->index.schema;
    const int *columns = cutter->columns;
    block->bytes += cutter->width * sizeof(md_value);
    for (size_t i = 0; i < cutter->width; i++)
        block->bytes += columns[i] == MD_COLUMN_KEY ? sample->key_size + ALLOCATION_BYTES : 0;
    uint64_t longest_run = MD_MIN(LONGEST_RUN, cutter->shard->object->size);
    size_t part, reads = 0;
    for (md_extent extent; md_sample_next_part(sample, &part, &extent);) {
        if (!md_extent_needs_reading(&extent) ||
            !md_member_is_needed(schema, columns, cutter->width, part))
            continue;
        if (reads++ == 0)
            advance_to(cutter, extent.range);
        block->scratch_bytes = MD_MAX(block->scratch_bytes, MD_MAX(extent.range.size, longest_run));
        block->bytes += extent.size + extent.size / WASTE_RATIO + ALLOCATION_BYTES;
        /* In a list, "0," becomes eight bytes. */
        for (size_t i = 0; i < cutter->width; i++) {
            if (is_made_from(schema, columns[i], part) &&
                (schema->fields.items[columns[i]].is_list ||
                 schema->fields.items[columns[i]].type == MD_TYPE_NESTED) &&
                schema->origins.items[columns[i]].kind == MD_ORIGIN_JSON)
                block->bytes += extent.size * sizeof(int64_t) / 2;
        }
    }
    if (MD_MAX(block->bytes, cutter->span) < MD_BLOCK_BYTES)
        return false;
    cutter->span = 0;
    return true;
}

md_status md_archive_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                            md_error *error) {
    block_cutter cutter = {.shard = (md_indexed_shard *)shard, .columns = columns, .width = width};
    MD_TRY(md_indexed_blocks(cutter.shard, add_cost, &cutter, layout, error));
    /* Class folders are read in sorted order, which need not be the order they were stored in. */
    layout->access = cutter.leaps > shard->info.rows / 2 ? MD_ACCESS_FILES : MD_ACCESS_RANGES;
    return MD_OK;
}

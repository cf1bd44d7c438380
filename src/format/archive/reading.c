/* Reading an archive's rows: which members the columns need, in as few reads as is sensible. */
#include "base/numbers.h"
#include "base/type.h"
#include "format/archive/archive.h"
#include "format/archive/contents.h"
#include "format/archive/json_fields.h"

#include <stdlib.h>

enum {
    /* Bytes between two members that are cheaper to read than to skip. */
    LOCAL_GAP = 16 << 10,
    REMOTE_GAP = 256 << 10,
    LONGEST_RUN = 2 * MD_BLOCK_BYTES,
    /* Rows keep the bytes as they were read if no more than one in this many is unwanted. */
    WASTE_RATIO = 8,
    FEW_PIECES = 8,
    /* What an allocation in an arena may cost beyond its size. */
    ALLOCATION_BYTES = 64,
};

/* A member that some column needs. */
typedef struct piece {
    md_place place;
    size_t field;
    md_value *row;
} piece;

typedef struct request {
    const md_archive *archive;
    const int *columns;
    size_t width;
    md_arena *arena;
    piece *pieces; /* `few`, until there are more */
    size_t count, capacity;
    piece few[FEW_PIECES];
} request;

static bool is_made_from(const md_schema *schema, int column, size_t field) {
    if (column < 0)
        return false;
    md_origin origin = schema->origins.items[column];
    return origin.kind == MD_ORIGIN_MEMBER ? (size_t)column == field
           : origin.kind == MD_ORIGIN_IMAGE
               ? schema->fields.items[field].is_image
               : origin.kind == MD_ORIGIN_JSON && origin.parent == field;
}

static bool is_wanted(const md_schema *schema, const int *columns, size_t width, size_t field) {
    for (size_t i = 0; i < width; i++) {
        if (is_made_from(schema, columns[i], field))
            return true;
    }
    return false;
}

/* Fills the columns that are made from one member. Unless `lasts`, its bytes must be copied. */
static md_status deliver(const request *job, const piece *member, md_value contents, bool lasts,
                         md_error *error) {
    const md_schema *schema = &job->archive->catalog.schema;
    md_json document = {0};
    for (size_t i = 0; i < job->width; i++) {
        if (!is_made_from(schema, job->columns[i], member->field))
            continue;
        const md_field *field = &schema->fields.items[job->columns[i]];
        md_value *value = &member->row[i];
        if (contents.state != MD_VALUE_PRESENT) {
            *value = contents;
        } else if (schema->origins.items[job->columns[i]].kind == MD_ORIGIN_JSON) {
            const char *path = field->name + strlen(schema->fields.items[member->field].name) + 1;
            if (document.data || md_json_parse(contents.data, contents.size, &document)) {
                MD_TRY(md_json_field_read(document, path, field, job->arena, value, error));
            } else {
                document = (md_json){0};
                *value = md_value_bad("its member is not valid JSON, or is past the nesting limit");
            }
        } else if (!field->is_list && md_type_is_number(field->type) &&
                   !md_type_is_float(field->type)) {
            *value = md_contents_integer(contents);
        } else {
            if (!lasts)
                contents.data = (uint8_t *)md_arena_text(job->arena, contents.data, contents.size);
            if (!contents.data)
                return md_fail_memory(error);
            lasts = true;
            *value = contents;
            if (md_type_is_number(field->type))
                MD_TRY(md_contents_numbers(contents, field, job->arena, value, error));
        }
    }
    return MD_OK;
}

static md_status unpack(const request *job, const piece *member, const uint8_t *bytes, bool lasts,
                        md_error *error) {
    md_value contents;
    MD_TRY(md_place_contents(&member->place, bytes, job->arena, &contents, error));
    return deliver(job, member, contents, lasts || member->place.kind == MD_PLACE_ZIP_DEFLATED,
                   error);
}

static md_status add_piece(request *job, const piece *member, md_error *error) {
    if (!md_place_needs_reading(&member->place))
        return unpack(job, member, NULL, true, error);
    if (job->count == job->capacity) {
        piece *more = malloc(2 * job->capacity * sizeof *more);
        if (!more)
            return md_fail_memory(error);
        memcpy(more, job->pieces, job->count * sizeof *more);
        if (job->pieces != job->few)
            free(job->pieces);
        job->pieces = more;
        job->capacity *= 2;
    }
    job->pieces[job->count++] = *member;
    return MD_OK;
}

/* Fills what the catalog alone can tell, and notes the rest. */
static md_status plan_row(request *job, md_walk *walk, md_value *row, md_error *error) {
    const md_schema *schema = &job->archive->catalog.schema;
    md_walk_sample(walk);
    for (size_t i = 0; i < job->width; i++) {
        int column = job->columns[i];
        if (column == MD_COLUMN_KEY)
            MD_TRY(md_walk_key(walk, "", job->arena, &row[i], error));
        else if (column >= 0 && schema->origins.items[column].kind == MD_ORIGIN_LABEL)
            row[i] = md_walk_label(walk, &schema->fields.items[column]);
    }
    for (piece member = {.row = row}; md_walk_member(walk, &member.field, &member.place);) {
        if (is_wanted(schema, job->columns, job->width, member.field))
            MD_TRY(add_piece(job, &member, error));
    }
    return MD_OK;
}

static int compare_pieces(const void *left, const void *right) {
    uint64_t a = ((const piece *)left)->place.offset, b = ((const piece *)right)->place.offset;
    return (a > b) - (a < b);
}

static void sort_pieces(request *job) {
    for (size_t i = 1; i < job->count; i++) {
        if (compare_pieces(&job->pieces[i - 1], &job->pieces[i]) > 0) {
            qsort(job->pieces, job->count, sizeof(piece), compare_pieces);
            return;
        }
    }
}

static md_status read_run(const request *job, const piece *first, const piece *after, uint64_t end,
                          md_error *error) {
    uint64_t start = first->place.offset, useful = 0;
    for (const piece *at = first; at < after; at++)
        useful += at->place.kind == MD_PLACE_ZIP_DEFLATED ? 0 : at->place.size;
    bool is_kept = useful + useful / WASTE_RATIO >= end - start;
    md_buffer *bytes;
    MD_TRY(md_object_fetch(job->archive->object, start, end - start, &bytes, error));
    md_status status = is_kept ? md_arena_hold(job->arena, bytes, error) : MD_OK;
    for (const piece *at = first; at < after && status == MD_OK; at++)
        status = unpack(job, at, bytes->data + (at->place.offset - start), is_kept, error);
    md_buffer_release(bytes);
    return status;
}

static md_status read_pieces(request *job, md_error *error) {
    sort_pieces(job);
    uint64_t gap = job->archive->is_remote ? REMOTE_GAP : LOCAL_GAP;
    const piece *last = job->pieces + job->count;
    for (const piece *first = job->pieces, *after; first < last; first = after) {
        uint64_t end = first->place.offset + first->place.extent;
        for (after = first + 1; after < last && after->place.offset <= end + gap; after++) {
            uint64_t its_end = after->place.offset + after->place.extent;
            if (its_end - first->place.offset > LONGEST_RUN)
                break;
            end = MD_MAX(end, its_end);
        }
        MD_TRY(read_run(job, first, after, end, error));
    }
    return MD_OK;
}

md_status md_archive_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                          md_error *error) {
    const md_archive *archive = (md_archive *)shard;
    request job = {.archive = archive,
                   .columns = columns,
                   .width = rows->width,
                   .arena = &rows->arena,
                   .capacity = FEW_PIECES};
    job.pieces = job.few;
    md_walk walk;
    md_walk_start(&walk, &archive->catalog, first);
    md_status status = MD_OK;
    for (int64_t row = 0; row < rows->count && status == MD_OK; row++)
        status = plan_row(&job, &walk, md_rows_at(rows, row, 0), error);
    if (status == MD_OK)
        status = read_pieces(&job, error);
    if (job.pieces != job.few)
        free(job.pieces);
    return status;
}

/* What reading one row takes. */
typedef struct row_cost {
    uint64_t kept, read;
    uint64_t start, end; /* of the first member that is read; 0 if none is */
    uint64_t widest;     /* extent */
} row_cost;

static row_cost cost_of_row(const md_schema *schema, const int *columns, size_t width,
                            md_walk *walk) {
    md_walk_sample(walk);
    row_cost cost = {.kept = width * sizeof(md_value)};
    for (size_t i = 0; i < width; i++)
        cost.kept += columns[i] == MD_COLUMN_KEY ? walk->key_size + ALLOCATION_BYTES : 0;
    size_t field;
    for (md_place place; md_walk_member(walk, &field, &place);) {
        if (!md_place_needs_reading(&place) || !is_wanted(schema, columns, width, field))
            continue;
        if (cost.read == 0) {
            cost.start = place.offset;
            cost.end = place.offset + place.extent;
        }
        cost.read += place.extent;
        cost.widest = MD_MAX(cost.widest, place.extent);
        cost.kept += place.size + place.size / WASTE_RATIO + ALLOCATION_BYTES;
        /* In a list, "0," becomes eight bytes. */
        for (size_t i = 0; i < width; i++) {
            if (is_made_from(schema, columns[i], field) &&
                schema->fields.items[columns[i]].is_list &&
                schema->origins.items[columns[i]].kind == MD_ORIGIN_JSON)
                cost.kept += place.size * sizeof(int64_t) / 2;
        }
    }
    return cost;
}

md_status md_archive_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                            md_error *error) {
    const md_catalog *catalog = &((md_archive *)shard)->catalog;
    md_block block = {0};
    uint64_t span = 0, previous_end = 0;
    int64_t leaps = 0;
    md_walk walk;
    md_walk_start(&walk, catalog, 0);
    for (int64_t row = 0; row < catalog->rows; row++) {
        row_cost cost = cost_of_row(&catalog->schema, columns, width, &walk);
        if (cost.read > 0) {
            uint64_t gap = MD_MAX(cost.start, previous_end) - MD_MIN(cost.start, previous_end);
            leaps += previous_end > 0 && gap > MD_BLOCK_BYTES;
            span +=
                cost.start >= previous_end && gap <= REMOTE_GAP ? gap + cost.end - cost.start : 0;
            previous_end = cost.end;
        }
        block.rows++;
        block.bytes += cost.kept;
        if (cost.read > 0)
            block.scratch_bytes = MD_MAX(
                block.scratch_bytes, MD_MAX(cost.widest, MD_MIN(LONGEST_RUN, shard->info.size)));
        if (MD_MAX(block.bytes, span) >= MD_BLOCK_BYTES || row + 1 == catalog->rows) {
            MD_TRY(md_vector_push(&layout->blocks, block, error));
            block = (md_block){0};
            span = 0;
        }
    }
    /* Class folders are read in sorted order, which need not be the order they were stored in. */
    layout->access = leaps > catalog->rows / 2 ? MD_ACCESS_FILES : MD_ACCESS_RANGES;
    return MD_OK;
}

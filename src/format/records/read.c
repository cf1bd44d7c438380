/* Reading rows from a file of records: neighbours together, and only the parts that are wanted. */
#include "base/numbers.h"
#include "format/records/shard.h"
#include "format/records/value.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WIDEST_GAP = 32 << 10, /* between records that are read together */
    LONGEST_RUN = 2 * MD_BLOCK_BYTES,
    /* Records with gaps between them are copied out, from pieces that stay in the CPU's cache. */
    SPARSE_PIECE = 512 << 10,
    /* A label lies before or after its image, so the two ends of a large record will do for it. */
    END_BYTES = 1024,
    LARGE_RECORD = 32 << 10,
    NODE_SPACE = 2048, /* enough for most records, without asking for memory */
};

/* One record or key to be read, with the page header before it if it has one. */
typedef struct request {
    uint64_t start, end;
    int64_t row;
    uint32_t part; /* the part count stands for the key */
    uint32_t header;
} request;

typedef struct reader {
    const md_record_shard *shard;
    const md_ledger *ledger;
    const int *columns;
    int64_t first;
    md_rows *rows;
    bool wants_only_small; /* no bytes or arrays */
    md_buffer *run;        /* the bytes in hand */
    size_t run_used;       /* by the records that are wanted */
    bool run_is_dense, run_is_kept;
    md_error *error;
} reader;

/* The path of a column that a record of `part` has to fill, or NULL. */
static const char *path_in(const reader *state, int64_t row, size_t i, uint32_t part) {
    int column = state->columns[i];
    if (md_rows_at(state->rows, row, i)->state != MD_VALUE_NULL)
        return NULL;
    if (column >= 0)
        return state->ledger->fields[column].part == part ? state->ledger->fields[column].path
                                                          : NULL;
    if (column != MD_COLUMN_KEY)
        return NULL;
    if (part == state->ledger->summary.part_count)
        return "";
    return part == 0 ? state->ledger->key_path : NULL;
}

/* Makes a value outlive the run: by holding that where the value is most of it, or by a copy. */
static md_status keep(reader *state, const request *wanted, md_value *value) {
    if ((uintptr_t)value->data - (uintptr_t)state->run->data > state->run->size)
        return MD_OK;
    if (value->size >= (wanted->end - wanted->start) / 8 * 7) {
        bool is_first = !state->run_is_kept;
        state->run_is_kept = true;
        if (state->run_is_dense)
            return is_first ? md_arena_hold(&state->rows->arena, state->run, state->error) : MD_OK;
        if (is_first)
            md_arena_expect(&state->rows->arena, state->run_used);
    }
    value->data = (const uint8_t *)md_arena_text(&state->rows->arena, value->data, value->size);
    return value->data ? MD_OK : md_fail_memory(state->error);
}

static md_status fill_value(reader *state, const request *wanted, size_t i, const md_node *node) {
    md_value *value = md_rows_at(state->rows, wanted->row, i);
    if (state->columns[i] == MD_COLUMN_KEY) {
        char digits[MD_NODE_DIGITS];
        md_cursor name = node ? md_node_name(node, digits) : (md_cursor){0};
        if (name.left)
            *value = md_key_value(name, &state->rows->arena);
        return MD_OK;
    }
    const md_field *field = &state->ledger->fields[state->columns[i]].field;
    MD_TRY(md_node_value(node, field, &state->rows->arena, value, state->error));
    bool has_data = value->state == MD_VALUE_PRESENT && field->type >= MD_TYPE_TEXT;
    return has_data ? keep(state, wanted, value) : MD_OK;
}

/* Marks the fields of a record with the cause that is in the reader's error. */
static void spoil(reader *state, const request *wanted) {
    const char *reason = md_arena_printf(&state->rows->arena, "%s", state->error->message);
    for (size_t i = 0; i < state->rows->width; i++)
        if (state->columns[i] >= 0 && path_in(state, wanted->row, i, wanted->part))
            *md_rows_at(state->rows, wanted->row, i) = md_value_bad(reason);
}

static md_status decode(const reader *state, const request *wanted, md_cursor bytes,
                        md_record *record) {
    const md_ledger_summary *summary = &state->ledger->summary;
    md_cursor header = md_cursor_split(&bytes, wanted->header);
    if (wanted->header &&
        md_cursor_le(&header, sizeof(uint64_t)) != wanted->start / summary->paging.page_size)
        return md_fail(state->error, MD_ERROR_FORMAT,
                       "%s: damaged: the page at byte %" PRIu64 ", which holds sample %" PRId64
                       ", has another's number",
                       state->shard->object->url, wanted->start, state->first + wanted->row);
    bool is_key = wanted->part == summary->part_count;
    if (is_key && summary->key_form == MD_KEYS_INTEGER && bytes.left <= sizeof(uint64_t)) {
        record->root = md_node_integer((int64_t)md_cursor_le(&bytes, bytes.left));
        return MD_OK;
    }
    return md_record_decode(record, is_key ? MD_ENCODING_BYTES : summary->encodings[wanted->part],
                            bytes, state->error);
}

/* Whether the bytes between a record's ends lie inside one string, which no column wants. */
static bool ends_suffice(const reader *state, const request *wanted, md_cursor bytes,
                         const md_record *record) {
    md_cursor longest = record->longest;
    if (!longest.left || longest.at > bytes.at + END_BYTES ||
        longest.at + longest.left < bytes.at + bytes.left - END_BYTES)
        return false;
    for (size_t i = 0; i < state->rows->width; i++) {
        const char *path = path_in(state, wanted->row, i, wanted->part);
        const md_node *node = path ? md_node_find(&record->root, path) : NULL;
        if (node && node->size >= longest.left)
            return false;
    }
    return true;
}

/* With `has_only_ends`, an MD_ERROR_SAMPLE asks for the whole record; otherwise there is none. */
static md_status fill_row(reader *state, const request *wanted, bool has_only_ends,
                          md_cursor bytes) {
    alignas(16) uint8_t space[NODE_SPACE];
    md_arena arena = {.spare = space, .spare_size = sizeof space};
    md_record record = {.arena = &arena};
    md_status status = decode(state, wanted, bytes, &record);
    if (status == MD_OK && has_only_ends && !ends_suffice(state, wanted, bytes, &record))
        status = MD_ERROR_SAMPLE;
    for (size_t i = 0; status == MD_OK && i < state->rows->width; i++) {
        const char *path = path_in(state, wanted->row, i, wanted->part);
        if (path)
            status = fill_value(state, wanted, i, md_node_find(&record.root, path));
    }
    md_arena_free(&arena);
    if (status != MD_ERROR_SAMPLE || has_only_ends)
        return status;
    spoil(state, wanted);
    return MD_OK;
}

static md_status read_piece(reader *state, const request *run, size_t count, uint64_t end) {
    uint64_t start = run[0].start;
    MD_TRY(md_object_fetch(state->shard->object, start, end - start, &state->run, state->error));
    md_status status = MD_OK;
    for (size_t i = 0; status == MD_OK && i < count; i++)
        status = fill_row(
            state, &run[i], false,
            md_cursor_over(state->run->data + (run[i].start - start), run[i].end - run[i].start));
    md_buffer_release(state->run);
    return status;
}

static md_status read_run(reader *state, const request *run, size_t count, uint64_t end) {
    uint64_t used = 0;
    for (size_t i = 0; i < count; i++)
        used += run[i].end - run[i].start;
    state->run_is_dense = used >= (end - run[0].start) / 16 * 15;
    state->run_used = used;
    state->run_is_kept = false;
    if (state->run_is_dense || state->shard->is_remote)
        return read_piece(state, run, count, end);
    for (size_t first = 0, next; first < count; first = next) {
        end = run[first].end;
        for (next = first + 1; next < count && run[next].end - run[first].start <= SPARSE_PIECE;
             next++)
            end = MD_MAX(end, run[next].end);
        MD_TRY(read_piece(state, &run[first], next - first, end));
    }
    return MD_OK;
}

static md_status read_ends(reader *state, const request *wanted) {
    size_t size = wanted->end - wanted->start;
    md_buffer sparse = {.data = calloc(1, size), .size = size};
    if (!sparse.data)
        return md_fail_memory(state->error);
    state->run = &sparse;
    state->run_used = 0;
    state->run_is_dense = false;
    md_object *object = state->shard->object;
    md_status status = md_object_read(object, wanted->start, END_BYTES, sparse.data, state->error);
    if (status == MD_OK)
        status = md_object_read(object, wanted->end - END_BYTES, END_BYTES,
                                sparse.data + size - END_BYTES, state->error);
    if (status == MD_OK)
        status = fill_row(state, wanted, true, md_cursor_over(sparse.data, size));
    state->run = NULL;
    free(sparse.data);
    return status == MD_ERROR_SAMPLE ? read_run(state, wanted, 1, wanted->end) : status;
}

/* A remote read costs more than the bytes that this would save. */
static bool prefers_ends(const reader *state, const request *wanted) {
    return state->wants_only_small && !state->shard->is_remote &&
           wanted->end - wanted->start >= LARGE_RECORD;
}

/* `requests` are in the order of their starts. */
static md_status serve(reader *state, const request *requests, size_t count) {
    for (size_t first = 0, next; first < count; first = next) {
        uint64_t end = requests[first].end;
        next = first + 1;
        if (prefers_ends(state, &requests[first])) {
            MD_TRY(read_ends(state, &requests[first]));
            continue;
        }
        for (; next < count && requests[next].start <= end + WIDEST_GAP &&
               requests[next].end - requests[first].start <= LONGEST_RUN &&
               !prefers_ends(state, &requests[next]);
             next++)
            end = MD_MAX(end, requests[next].end);
        MD_TRY(read_run(state, &requests[first], next - first, end));
    }
    return MD_OK;
}

/* False if there is nothing to read. */
static bool make_request(reader *state, int64_t row, uint32_t part, request *made) {
    const md_ledger_summary *summary = &state->ledger->summary;
    md_extent place =
        state->ledger->places[(size_t)(state->first + row) * md_ledger_width(summary) + part];
    bool is_wanted = false;
    for (size_t i = 0; !is_wanted && i < state->rows->width; i++)
        is_wanted = path_in(state, row, i, part) != NULL;
    if (!is_wanted || (!place.offset && !place.size))
        return false;
    md_paging paging = summary->paging;
    bool has_header = paging.page_size && place.offset % paging.page_size == paging.page_header;
    uint32_t header = has_header ? paging.page_header : 0;
    *made = (request){place.offset - header, place.offset + place.size, row, part, header};
    if (place.size <= md_limit_get(MD_LIMIT_VALUE_BYTES))
        return true;
    md_error_set(state->error, MD_ERROR_SAMPLE,
                 "its %" PRIu32 " bytes are over the value_bytes limit", place.size);
    spoil(state, made);
    return false;
}

static int compare_starts(const void *left, const void *right) {
    uint64_t a = ((const request *)left)->start, b = ((const request *)right)->start;
    return (a > b) - (a < b);
}

/* Reads what is still wanted of the parts from `first_part` to just before `end_part`. */
static md_status read_parts(reader *state, uint32_t first_part, uint32_t end_part) {
    request few[MD_RECORD_MAX_PARTS + 1];
    size_t most = (size_t)state->rows->count * (end_part - first_part), count = 0;
    request *requests = most <= MD_COUNT_OF(few) ? few : malloc(most * sizeof *requests);
    if (!requests)
        return md_fail_memory(state->error);
    bool is_sorted = true;
    for (int64_t row = 0; row < state->rows->count; row++) {
        for (uint32_t part = first_part; part < end_part; part++) {
            if (!make_request(state, row, part, &requests[count]))
                continue;
            is_sorted &= count == 0 || requests[count - 1].start <= requests[count].start;
            count++;
        }
    }
    if (!is_sorted)
        qsort(requests, count, sizeof *requests, compare_starts);
    md_status status = serve(state, requests, count);
    if (requests != few)
        free(requests);
    return status;
}

md_status md_record_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                         md_error *error) {
    const md_record_shard *self = (md_record_shard *)shard;
    const md_ledger *ledger = &self->ledger;
    reader state = {self, ledger, columns, first, rows, .wants_only_small = true, .error = error};
    for (size_t i = 0; i < rows->width; i++) {
        if (columns[i] < 0)
            continue;
        md_type type = ledger->fields[columns[i]].field.type;
        state.wants_only_small &= type != MD_TYPE_BYTES && type != MD_TYPE_NPY;
        for (int64_t row = 0; columns[i] == ledger->label_field && row < rows->count; row++)
            if (ledger->labels[first + row] != MD_LABEL_UNKNOWN)
                *md_rows_at(rows, row, i) = md_value_integer(ledger->labels[first + row]);
    }
    /* A name inside the record comes before the file's own key for it. */
    uint32_t width = (uint32_t)md_ledger_width(&ledger->summary);
    uint32_t split = ledger->key_path ? ledger->summary.part_count : width;
    MD_TRY(read_parts(&state, 0, split));
    return split < width ? read_parts(&state, split, width) : MD_OK;
}

/* Nothing marks where a record begins, so the scan parses the file from its start. */
#include "format/msgpack/msgpack.h"

#include "base/numbers.h"
#include "format/records/content.h"
#include "format/records/reserved.h"
#include "format/records/shard.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>

enum {
    LOCAL_WINDOW = 1 << 20,
    /* A remote window is filled by several requests at once. */
    REMOTE_REQUESTS = 8,
    REMOTE_WINDOW = REMOTE_REQUESTS * MD_BLOCK_BYTES,
    LONGEST_ARRAY_HEADER = 5,
    NODE_SPACE = 16 << 10,
};

typedef struct scanner {
    const md_record_source *source;
    md_ledger_draft *draft;
    md_bytes window;
    uint64_t window_offset;
    uint64_t offset; /* of the next record; inside the window, or at its end */
    md_node_kind record_kind;
    int64_t declared_rows; /* or -1 */
    md_error *error;
} scanner;

typedef struct window_fill {
    md_object *object;
    uint64_t offset;
    size_t size;
    uint8_t *destination;
} window_fill;

static md_status read_piece(void *context, size_t index, md_error *error) {
    const window_fill *fill = context;
    size_t start = index * MD_BLOCK_BYTES;
    return md_object_read(fill->object, fill->offset + start,
                          MD_MIN(fill->size - start, MD_BLOCK_BYTES), fill->destination + start,
                          error);
}

static md_cursor ahead(const scanner *scan) {
    size_t used = scan->offset - scan->window_offset;
    return md_cursor_over(scan->window.items + used, scan->window.count - used);
}

/* Has at least `size` bytes ahead in the window, or all that are left. */
static md_status look_ahead(scanner *scan, uint64_t size) {
    const md_record_source *source = scan->source;
    uint64_t left = source->object->size - scan->offset;
    size_t kept = scan->window.items ? ahead(scan).left : 0;
    if (kept >= MD_MIN(size, left))
        return MD_OK;
    if (kept)
        memmove(scan->window.items, ahead(scan).at, kept);
    scan->window.count = kept;
    scan->window_offset = scan->offset;
    size = MD_MAX(size, kept + (source->is_remote ? REMOTE_WINDOW : LOCAL_WINDOW));
    window_fill fill = {source->object, scan->offset + kept, MD_MIN(size, left) - kept, NULL};
    MD_TRY(md_vector_reserve(&scan->window, fill.size, scan->error));
    fill.destination = scan->window.items + kept;
    MD_TRY(md_parallel_run(read_piece, &fill,
                           (size_t)md_divide_up((int64_t)fill.size, MD_BLOCK_BYTES),
                           source->is_remote ? REMOTE_REQUESTS : 1, NULL, scan->error));
    scan->window.count += fill.size;
    return md_watch_advance(source->watch, fill.size, scan->error);
}

/* Adds the place to a cause that is already in the error. */
static md_status fail_here(const scanner *scan, const char *verdict) {
    md_error_locate(scan->error, "%s: %s at sample %" PRIu64 ", byte %" PRIu64,
                    scan->source->object->url, verdict, scan->draft->summary.rows, scan->offset);
    return scan->error->status = MD_ERROR_FORMAT;
}

/* The integer field that is likeliest to be asked for alone. */
static md_status choose_label(scanner *scan) {
    md_record_fields fields = {0};
    md_status status = md_census_fields(&scan->draft->census, NULL, &fields, scan->error);
    for (size_t i = 0; status == MD_OK && i < fields.count; i++) {
        const md_field *field = &fields.items[i].field;
        bool is_usual = strstr(field->name, "label") || strstr(field->name, "class") ||
                        strcmp(field->name, "cls") == 0 || strcmp(field->name, "target") == 0;
        if (field->type != MD_TYPE_INT64 || field->is_list)
            continue;
        if (is_usual || !scan->draft->label_path)
            scan->draft->label_path = fields.items[i].path;
        if (is_usual)
            break;
    }
    free(fields.items);
    return status;
}

static md_status take_first_record(scanner *scan, const md_node *root) {
    scan->record_kind = root->kind;
    const md_node *length = md_node_get(root, MD_RECORD_LENGTH);
    if (length && length->kind == MD_NODE_INTEGER)
        scan->declared_rows = length->integer;
    scan->draft->exif_rotate = md_node_get(root, MD_RECORD_EXIF_ROTATE);
    const md_node *classes = md_node_get(root, MD_RECORD_CLASSES);
    md_status status = classes ? md_ledger_add_classes(scan->draft, classes, scan->error) : MD_OK;
    if (status == MD_ERROR_FORMAT)
        return fail_here(scan, "unreadable");
    return status == MD_OK ? choose_label(scan) : status;
}

static md_status add_record(scanner *scan, const md_record *record, size_t size) {
    md_ledger_draft *draft = scan->draft;
    const md_node *root = &record->root;
    bool is_first = draft->summary.rows == 0;
    /* Almost any bytes are a run of small integers, so this is where damage shows. */
    if (is_first ? root->kind < MD_NODE_LIST || root->kind > MD_NODE_ARRAY
                 : root->kind != scan->record_kind)
        return md_fail(scan->error, MD_ERROR_SAMPLE, "it is %s, but samples are %s",
                       md_node_describe(root),
                       is_first ? "MessagePack maps or arrays" : "all of the first one's kind");
    MD_TRY(md_census_add(&draft->census, 0, record, size, scan->error));
    if (is_first)
        MD_TRY(take_first_record(scan, root));
    if (draft->label_path) {
        const md_node *label = md_node_find(root, draft->label_path);
        bool is_known = label && label->kind == MD_NODE_INTEGER;
        MD_TRY(md_vector_push(&draft->labels, is_known ? label->integer : MD_LABEL_UNKNOWN,
                              scan->error));
    }
    MD_TRY(
        md_vector_push(&draft->places, ((md_extent){scan->offset, (uint32_t)size}), scan->error));
    draft->summary.rows++;
    scan->offset += size;
    return MD_OK;
}

static md_status scan_record(scanner *scan) {
    uint64_t limit = MD_MIN(md_limit_get(MD_LIMIT_VALUE_BYTES), UINT32_MAX / 2);
    for (;;) {
        alignas(16) uint8_t space[NODE_SPACE];
        md_arena arena = {.spare = space, .spare_size = sizeof space};
        md_record record = {.arena = &arena};
        md_cursor bytes = ahead(scan), cursor = bytes;
        md_status status = md_msgpack_decode(&record, &cursor, scan->error);
        if (status == MD_OK)
            status = add_record(scan, &record, bytes.left - cursor.left);
        md_arena_free(&arena);
        if (status != MD_ERROR_SAMPLE)
            return status;
        uint64_t needed = bytes.left + record.missing;
        if (!record.missing)
            return fail_here(scan, "damaged");
        if (needed > scan->source->object->size - scan->offset)
            return fail_here(scan, "truncated or damaged");
        if (needed > limit) {
            md_error_set(scan->error, MD_ERROR_FORMAT, "it is over the value_bytes limit");
            return fail_here(scan, "too large or damaged");
        }
        MD_TRY(look_ahead(scan, MD_MAX(needed, 2 * bytes.left)));
    }
}

/* Whether a file begins with an array of records, and not with a record that is a tuple. The
 * first item of a tuple is an image, a number, a list of numbers or a NumPy array. */
static bool begins_with_batch(md_cursor head, md_arena *arena) {
    uint64_t count;
    if (md_msgpack_container(&head, &count) != MD_NODE_LIST)
        return false;
    if (count == 0)
        return true;
    md_node_kind kind = md_msgpack_container(&head, &count);
    md_record first = {.arena = arena};
    md_error ignored;
    bool is_whole = md_msgpack_decode(&first, &head, &ignored) == MD_OK;
    return kind == MD_NODE_MAP ? !is_whole || !md_node_reads(&first.root, "nd")
                               : kind == MD_NODE_LIST && count > 0 &&
                                     (!is_whole || !md_node_is_number(&first.root));
}

static md_status scan_batch(scanner *scan) {
    MD_TRY(look_ahead(scan, LONGEST_ARRAY_HEADER));
    md_cursor cursor = ahead(scan);
    uint64_t count;
    if (md_msgpack_container(&cursor, &count) != MD_NODE_LIST || cursor.failed) {
        md_error_set(scan->error, MD_ERROR_FORMAT, "an array of samples should begin there");
        return fail_here(scan, "truncated or damaged");
    }
    scan->offset += ahead(scan).left - cursor.left;
    while (count--)
        MD_TRY(scan_record(scan));
    return MD_OK;
}

static md_status scan_all(scanner *scan) {
    const md_object *object = scan->source->object;
    if (object->size == 0)
        return md_fail(scan->error, MD_ERROR_FORMAT, "%s: the file is empty", object->url);
    md_watch_expect(scan->source->watch, "indexing", object->size);
    MD_TRY(look_ahead(scan, 1));
    md_arena arena = {0};
    bool has_batches = begins_with_batch(ahead(scan), &arena), ran_short = arena.ran_short;
    md_arena_free(&arena);
    if (ran_short)
        return md_fail_memory(scan->error);
    while (scan->offset < object->size)
        MD_TRY(has_batches ? scan_batch(scan) : scan_record(scan));
    /* More than that is fine: files can be joined end to end. */
    if ((int64_t)scan->draft->summary.rows >= scan->declared_rows)
        return MD_OK;
    md_error_set(scan->error, MD_ERROR_FORMAT, "it was written with %" PRId64 " samples",
                 scan->declared_rows);
    return fail_here(scan, "truncated");
}

static md_status scan_file(const md_record_source *source, md_ledger_draft *draft,
                           md_error *error) {
    scanner scan = {.source = source, .draft = draft, .declared_rows = -1, .error = error};
    draft->summary.encodings[0] = MD_ENCODING_MSGPACK;
    md_status status = scan_all(&scan);
    free(scan.window.items);
    return status;
}

/* There is no signature. A file passes if its first map has a name for its first key, or its first
 * tuple begins with an image. */
static bool msgpack_recognise(const char *url, const uint8_t *head, size_t size) {
    (void)url;
    md_cursor cursor = md_cursor_over(head, size);
    md_node_kind kind = MD_NODE_OTHER;
    uint64_t count = 1;
    for (int depth = 0; depth < 3 && kind != MD_NODE_MAP && count; depth++) {
        md_node_kind inner = md_msgpack_container(&cursor, &count);
        kind = inner == MD_NODE_OTHER ? kind : inner;
    }
    if (kind == MD_NODE_LIST) {
        /* After a tag and a length of 1, 2 or 4 bytes. */
        for (size_t skipped = 2; skipped <= 5 && skipped < cursor.left; skipped += skipped - 1)
            if (md_content_is_image(md_cursor_over(cursor.at + skipped, cursor.left - skipped)))
                return true;
    }
    md_arena arena = {0};
    md_record key = {.arena = &arena};
    md_error ignored;
    bool is_name = kind == MD_NODE_MAP && count &&
                   md_msgpack_decode(&key, &cursor, &ignored) == MD_OK &&
                   md_node_is_string(&key.root) && key.root.size &&
                   md_content_is_printable(md_node_bytes(&key.root));
    md_arena_free(&arena);
    return is_name;
}

static md_status msgpack_open(const md_open_context *context, const char *url, md_shard **shard,
                              md_error *error) {
    return md_record_open(&md_msgpack_format, scan_file, context, url, shard, error);
}

const md_format md_msgpack_format = {
    .name = "msgpack",
    .recognise = msgpack_recognise,
    .open = msgpack_open,
    .layout = md_record_layout,
    .read = md_record_read,
    .close = md_record_close,
};

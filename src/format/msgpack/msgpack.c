/* Files of MessagePack maps or tuples: one after another, or inside top-level arrays. Nothing marks
 * where a record begins, so the scan parses the file from its start. */
#include "base/magic.h"
#include "base/numbers.h"
#include "format/records/builder.h"
#include "format/records/read.h"
#include "format/records/reserved.h"
#include "format/value/encoding.h"
#include "format/value/text.h"
#include "storage/readahead.h"

#include <inttypes.h>
#include <stdalign.h>

enum {
    LONGEST_ARRAY_HEADER = 5,
    NODE_SPACE = 16 << 10,
};

typedef struct file_scan {
    const md_scan *source;
    md_record_builder *builder;
    md_readahead ahead;
    uint64_t offset; /* of the next record */
    md_node_kind record_kind;
    int64_t declared_rows; /* or -1 */
    md_error *error;
} file_scan;

static md_cursor in_hand(const file_scan *scan) {
    return md_readahead_peek(&scan->ahead, scan->offset);
}

/* Has at least `size` bytes in hand, or all that are left. */
static md_status look_ahead(file_scan *scan, uint64_t size) {
    size_t before = in_hand(scan).left;
    MD_TRY(md_readahead_stream(&scan->ahead, scan->offset, size, scan->error));
    return md_watch_advance(scan->source->watch, in_hand(scan).left - before, scan->error);
}

/* Adds the position to a cause that is already in the error. */
static md_status fail_here(const file_scan *scan, const char *verdict) {
    md_error_locate(scan->error, "%s: %s at sample %" PRIu64 ", byte %" PRIu64,
                    scan->source->object->url, verdict, scan->builder->rows, scan->offset);
    return scan->error->status = MD_ERROR_FORMAT;
}

/* The integer field that is likeliest to be asked for alone. */
static md_status choose_label(file_scan *scan) {
    MD_SCOPED_BY(md_index_schema_free) md_index_schema seen = {0};
    MD_TRY(md_record_fields_list(&scan->builder->fields, NULL, &seen, scan->error));
    for (size_t i = 0; i < seen.fields.count; i++) {
        const md_field *field = &seen.fields.items[i];
        bool is_usual = strstr(field->name, "label") || strstr(field->name, "class") ||
                        strcmp(field->name, "cls") == 0 || strcmp(field->name, "target") == 0;
        if (field->type != MD_TYPE_INT64 || field->is_list)
            continue;
        if (is_usual || !scan->builder->label_path)
            scan->builder->label_path = seen.origins.items[i].path;
        if (is_usual)
            break;
    }
    return MD_OK;
}

static md_status take_first_record(file_scan *scan, const md_node *root) {
    scan->record_kind = root->kind;
    const md_node *length = md_node_get(root, MD_RECORD_LENGTH);
    if (length && length->kind == MD_NODE_INTEGER)
        scan->declared_rows = length->integer;
    scan->builder->exif_rotate = md_node_get(root, MD_RECORD_EXIF_ROTATE);
    const md_node *classes = md_node_get(root, MD_RECORD_CLASSES);
    md_status status =
        classes ? md_record_builder_add_classes(scan->builder, classes, scan->error) : MD_OK;
    if (status == MD_ERROR_FORMAT)
        return fail_here(scan, "unreadable");
    return status == MD_OK ? choose_label(scan) : status;
}

static md_status add_record(file_scan *scan, const md_record *record, size_t size) {
    md_record_builder *builder = scan->builder;
    const md_node *root = &record->root;
    bool is_first = builder->rows == 0;
    /* Almost any bytes are a run of small integers, so this is where damage shows. */
    if (is_first ? root->kind < MD_NODE_LIST || root->kind > MD_NODE_ARRAY
                 : root->kind != scan->record_kind)
        return md_fail(scan->error, MD_ERROR_SAMPLE, "it is %s, but samples are %s",
                       md_node_describe(root),
                       is_first ? "MessagePack maps or arrays" : "all of the first one's kind");
    MD_TRY(md_record_fields_add(&builder->fields, 0, record, size, scan->error));
    if (is_first)
        MD_TRY(take_first_record(scan, root));
    if (builder->label_path) {
        const md_node *label = md_node_find(root, builder->label_path);
        bool is_known = label && label->kind == MD_NODE_INTEGER;
        MD_TRY(md_vector_push(&builder->labels, is_known ? label->integer : MD_LABEL_UNKNOWN,
                              scan->error));
    }
    MD_TRY(md_vector_push(&builder->ranges, ((md_record_range){scan->offset, (uint32_t)size}),
                          scan->error));
    builder->rows++;
    scan->offset += size;
    return MD_OK;
}

static md_status scan_record(file_scan *scan) {
    uint64_t limit = MD_MIN(md_limit_get(MD_LIMIT_VALUE_BYTES), UINT32_MAX / 2);
    for (;;) {
        alignas(16) uint8_t space[NODE_SPACE];
        md_arena arena = {.spare = space, .spare_size = sizeof space};
        md_record record = {.arena = &arena};
        md_cursor bytes = in_hand(scan), cursor = bytes;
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

static md_status scan_batch(file_scan *scan) {
    MD_TRY(look_ahead(scan, LONGEST_ARRAY_HEADER));
    md_cursor cursor = in_hand(scan);
    uint64_t count;
    if (md_msgpack_container(&cursor, &count) != MD_NODE_LIST || cursor.failed) {
        md_error_set(scan->error, MD_ERROR_FORMAT, "an array of samples should begin there");
        return fail_here(scan, "truncated or damaged");
    }
    scan->offset += in_hand(scan).left - cursor.left;
    while (count--)
        MD_TRY(scan_record(scan));
    return MD_OK;
}

static md_status scan_all(file_scan *scan) {
    const md_object *object = scan->source->object;
    if (object->size == 0)
        return md_fail(scan->error, MD_ERROR_FORMAT, "%s: the file is empty", object->url);
    md_watch_expect(scan->source->watch, "indexing", object->size);
    MD_TRY(look_ahead(scan, 1));
    md_arena arena = {0};
    bool has_batches = begins_with_batch(in_hand(scan), &arena), ran_short = arena.ran_short;
    md_arena_free(&arena);
    if (ran_short)
        return md_fail_memory(scan->error);
    while (scan->offset < object->size)
        MD_TRY(has_batches ? scan_batch(scan) : scan_record(scan));
    /* More than that is fine: files can be joined end to end. */
    if ((int64_t)scan->builder->rows >= scan->declared_rows)
        return MD_OK;
    md_error_set(scan->error, MD_ERROR_FORMAT, "it was written with %" PRId64 " samples",
                 scan->declared_rows);
    return fail_here(scan, "truncated");
}

static md_status scan_file(const md_scan *source, md_byte_writer *blob, md_error *error) {
    MD_SCOPED_BY(md_record_builder_free) md_record_builder builder = {.coding.part_count = 1};
    builder.coding.encodings[0] = MD_ENCODING_MSGPACK;
    file_scan scan = {.source = source,
                      .builder = &builder,
                      .ahead = {.object = source->object, .limit = source->object->size},
                      .declared_rows = -1,
                      .error = error};
    md_status status = scan_all(&scan);
    md_readahead_free(&scan.ahead);
    return status == MD_OK ? md_record_builder_save(&builder, blob, error) : status;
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
            if (md_is_common_image(cursor.at + skipped, cursor.left - skipped))
                return true;
    }
    MD_SCOPED_ARENA arena = {0};
    md_record key = {.arena = &arena};
    md_error ignored;
    return kind == MD_NODE_MAP && count && md_msgpack_decode(&key, &cursor, &ignored) == MD_OK &&
           md_node_is_string(&key.root) && key.root.size &&
           md_is_printable(md_node_bytes(&key.root));
}

static md_status msgpack_open(const md_open_context *context, const char *url, md_shard **shard,
                              md_error *error) {
    return md_indexed_open(context, &md_msgpack_format, url, url, scan_file, shard, error);
}

const md_format md_msgpack_format = {
    .name = "msgpack",
    .recognise = msgpack_recognise,
    .open = msgpack_open,
    .layout = md_record_layout,
    .read = md_record_read,
    .close = md_indexed_close,
};

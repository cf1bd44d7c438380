/* Arrow's IPC stream and file formats ("Serialization and Interprocess Communication" in its
 * columnar specification). The index is the flatbuffers: the schema's, and then each message's. */
#include "base/codec.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/arrow/read.h"
#include "format/index/cache.h"
#include "storage/readahead.h"

#include <inttypes.h>

#define MAGIC "ARROW1"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    TRAILER_BYTES = sizeof(uint32_t) + MAGIC_BYTES,
    PREFIX_BYTES = 8,
    USUAL_MESSAGE_BYTES = 4096,
    MOST_ROWS_PER_BYTE = 1 << 16,

    KIND_SCHEMA = 1,
    KIND_DICTIONARY,
    KIND_BATCH,

    FOOTER_SCHEMA = 1,
    FOOTER_DICTIONARIES,
    FOOTER_BATCHES,
    BLOCK_BYTES = 24,

    BATCH_LENGTH = 0,
    BATCH_NODES,
    BATCH_BUFFERS,
    BATCH_COMPRESSION,
    BATCH_VIEW_BUFFERS,
    PAIR_BYTES = 16, /* of a node, or a buffer */

    DICTIONARY_ID = 0,
    DICTIONARY_BATCH,
    DICTIONARY_IS_DELTA,
};

static md_status fail_damaged(md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT,
                   "truncated or damaged, or not Arrow; copy or download it again");
}

/* ---- Building the index ---- */

typedef struct message_scan {
    md_readahead ahead;
    md_watch *watch;
    md_byte_writer *blob;
} message_scan;

static md_status see(message_scan *scan, uint64_t at, uint64_t size, md_cursor *bytes,
                     md_error *error) {
    uint64_t end = scan->ahead.limit;
    if (at > end || size > end - at)
        return fail_damaged(error);
    if (md_readahead_peek(&scan->ahead, at).left < size)
        MD_TRY(md_readahead_fill(&scan->ahead, at,
                                 MD_MIN(MD_MAX(size, USUAL_MESSAGE_BYTES), end - at), error));
    md_cursor held = md_readahead_peek(&scan->ahead, at);
    *bytes = md_cursor_split(&held, size);
    return MD_OK;
}

/* Moves `at` past the message there, or to the file's end from the marker that ends a stream. */
static md_status add_message(message_scan *scan, uint64_t *at, md_error *error) {
    md_cursor prefix, message;
    uint64_t left = scan->ahead.limit - MD_MIN(*at, scan->ahead.limit);
    MD_TRY(md_watch_advance(scan->watch, 0, error));
    MD_TRY(see(scan, *at, MD_CLAMP(left, sizeof(uint32_t), PREFIX_BYTES), &prefix, error));
    *at += prefix.left;
    uint64_t size = md_arrow_message_size(&prefix);
    *at = size ? *at - prefix.left : scan->ahead.limit;
    if (!size)
        return prefix.failed ? fail_damaged(error) : MD_OK;
    MD_TRY(see(scan, *at, size, &message, error));
    *at += size;
    md_put_varint(scan->blob, *at);
    md_put_sized(scan->blob, message.at, size);
    uint64_t body =
        md_flat_number(md_flat_root(&message), MD_ARROW_MESSAGE_BODY_SIZE, sizeof body, 0);
    /* A footer could list one message any number of times. */
    if (message.failed || body > scan->ahead.limit - *at ||
        scan->blob->bytes.count / 2 > scan->ahead.limit)
        return fail_damaged(error);
    *at += body;
    return MD_OK;
}

/* A file has a stream inside, but Polars leaves out the start of that. */
static md_status scan_file(message_scan *scan, md_error *error) {
    md_cursor trailer, footer;
    uint64_t end = scan->ahead.limit - TRAILER_BYTES;
    MD_TRY(see(scan, end, TRAILER_BYTES, &trailer, error));
    uint64_t size = md_cursor_le(&trailer, sizeof(uint32_t));
    if (!md_cursor_equals(trailer, MAGIC) || !size)
        return fail_damaged(error);
    MD_TRY(see(scan, end - size, size, &footer, error));
    MD_SCOPED_ARENA arena = {0};
    footer.at = (const uint8_t *)md_arena_text(&arena, footer.at, size);
    MD_TRY(md_texts_status(&arena, error));
    md_put_varint(scan->blob, 0); /* in place of a body's offset */
    md_put_sized(scan->blob, footer.at, size);
    for (unsigned id = FOOTER_DICTIONARIES; id <= FOOTER_BATCHES; id++) {
        md_cursor blocks = md_flat_bytes(md_flat_root(&footer), id, BLOCK_BYTES);
        while (blocks.left) {
            uint64_t at = md_cursor_le(&blocks, sizeof at), before = scan->blob->bytes.count;
            md_cursor_take(&blocks, BLOCK_BYTES - sizeof at);
            MD_TRY(add_message(scan, &at, error));
            footer.failed |= !scan->blob->failed && scan->blob->bytes.count == before;
        }
    }
    return footer.failed ? fail_damaged(error) : MD_OK;
}

static md_status scan_messages(message_scan *scan, md_error *error) {
    md_cursor head;
    MD_TRY(see(scan, 0, MAGIC_BYTES, &head, error));
    if (md_cursor_equals(head, MAGIC))
        return scan_file(scan, error);
    for (uint64_t at = 0; at < scan->ahead.limit;)
        MD_TRY(add_message(scan, &at, error));
    return MD_OK;
}

typedef struct opening {
    md_arrow_shard *shard;
    md_watch *watch;
} opening;

static md_status build_index(void *context, md_index_output *output, md_error *error) {
    const opening *open = context;
    md_object *object = open->shard->object;
    message_scan scan = {{.object = object, .limit = object->size}, open->watch, &output->blob};
    md_status status = scan_messages(&scan, error);
    md_readahead_free(&scan.ahead);
    return status == MD_OK ? md_byte_writer_status(&output->blob, error) : status;
}

/* ---- Loading it ---- */

/* What is left of a RecordBatch. */
typedef struct batch_parser {
    md_cursor nodes, buffers, view_buffers;
    uint64_t body_offset, body_size;
    int codec;
    md_arena *arena;
} batch_parser;

static md_status begin_batch(batch_parser *parser, md_flat batch, md_error *error) {
    parser->nodes = md_flat_bytes(batch, BATCH_NODES, PAIR_BYTES);
    parser->buffers = md_flat_bytes(batch, BATCH_BUFFERS, PAIR_BYTES);
    parser->view_buffers = md_flat_bytes(batch, BATCH_VIEW_BUFFERS, sizeof(int64_t));
    md_flat compression = md_flat_table(batch, BATCH_COMPRESSION);
    uint64_t codec = md_flat_number(compression, 0, 1, 0);
    parser->codec = !compression.at ? MD_CODEC_NONE
                    : !codec        ? MD_CODEC_LZ4_FRAME
                    : codec == 1    ? MD_CODEC_ZSTD
                                    : -1;
    const char *refusal = md_codec_refusal(parser->codec);
    return refusal ? md_fail(error, MD_ERROR_FORMAT, "it is %s", refusal) : MD_OK;
}

static md_status take_array(batch_parser *parser, const md_arrow_type *type, md_arrow_array *array,
                            md_error *error) {
    array->length = (int64_t)md_cursor_le(&parser->nodes, sizeof(int64_t));
    bool has_nulls = md_cursor_le(&parser->nodes, sizeof(int64_t));
    uint64_t more =
        type->layout == MD_ARROW_VIEWS ? md_cursor_le(&parser->view_buffers, sizeof more) : 0;
    if (parser->nodes.failed || array->length < 0 || more > parser->buffers.left / PAIR_BYTES)
        return fail_damaged(error);
    array->codec = parser->codec;
    array->buffer_count = type->buffers + more;
    array->buffers = md_arena_zeroed(parser->arena, array->buffer_count, sizeof *array->buffers);
    if (!array->buffers)
        return md_fail_memory(error);
    for (size_t i = 0; i < array->buffer_count; i++) {
        uint64_t offset = md_cursor_le(&parser->buffers, sizeof offset);
        uint64_t size = md_cursor_le(&parser->buffers, sizeof size);
        if (parser->buffers.failed || offset > parser->body_size ||
            size > parser->body_size - offset ||
            (i == MD_ARROW_VALIDITY && has_nulls && !size && type->layout != MD_ARROW_OTHER))
            return fail_damaged(error);
        if (i != MD_ARROW_VALIDITY || has_nulls)
            array->buffers[i] =
                (md_arrow_buffer){.offset = parser->body_offset + offset, .size = size};
        array->bytes += array->buffers[i].size;
    }
    return MD_OK;
}

/* `latest` has each node's dictionary. */
static md_status take_dictionary(md_arrow_schema *schema, batch_parser parser, md_flat header,
                                 const md_arrow_array **latest, md_error *error) {
    if (md_flat_number(header, DICTIONARY_IS_DELTA, 1, 0))
        return md_fail(error, MD_ERROR_FORMAT,
                       "it has dictionary deltas; write it again with whole dictionaries");
    MD_TRY(begin_batch(&parser, md_flat_table(header, DICTIONARY_BATCH), error));
    int64_t id = (int64_t)md_flat_number(header, DICTIONARY_ID, sizeof id, 0);
    for (size_t node = 0; node < schema->tree.count; node++) {
        const md_arrow_type *type = &schema->types.items[node];
        if (!type->index_type || type->dictionary_id != id || schema->tree.items[node].refusal)
            continue;
        batch_parser own = parser;
        md_arrow_array *array = md_arena_zeroed(parser.arena, 1, sizeof *array);
        MD_TRY(array ? take_array(&own, type, array, error) : md_fail_memory(error));
        latest[node] = array;
    }
    return MD_OK;
}

static md_status take_batch(md_arrow_shard *shard, batch_parser parser, md_flat header,
                            const md_arrow_array **latest, md_error *error) {
    static const md_arrow_type indices = {MD_ARROW_FIXED, .buffers = 2};
    const md_arrow_schema *schema = &shard->schema;
    MD_TRY(begin_batch(&parser, header, error));
    uint64_t rows = md_flat_number(header, BATCH_LENGTH, sizeof rows, 0);
    if (parser.nodes.left != schema->tree.count * PAIR_BYTES ||
        (rows + (uint64_t)shard->base.info.rows) / MOST_ROWS_PER_BYTE > shard->object->size)
        return fail_damaged(error);
    md_arrow_array *arrays = md_arena_zeroed(parser.arena, schema->tree.count, sizeof *arrays);
    if (!arrays)
        return md_fail_memory(error);
    for (size_t node = 0; node < schema->tree.count; node++) {
        const md_arrow_type *type = &schema->types.items[node];
        MD_TRY(take_array(&parser, type->index_type ? &indices : type, &arrays[node], error));
        arrays[node].dictionary = latest[node];
    }
    return md_arrow_add_batch(shard, arrays, (int64_t)rows, error);
}

static md_status parse_index(md_arrow_shard *shard, md_cursor index, md_error *error) {
    bool is_footer = md_cursor_varint(&index) == 0;
    md_cursor first = md_cursor_split(&index, md_cursor_varint(&index));
    md_flat root = md_flat_root(&first);
    if (first.failed ||
        (!is_footer && md_flat_number(root, MD_ARROW_MESSAGE_KIND, 1, 0) != KIND_SCHEMA))
        return fail_damaged(error);
    md_arrow_schema *schema = &shard->schema;
    MD_TRY(md_arrow_schema_parse(
        schema, md_flat_table(root, is_footer ? FOOTER_SCHEMA : MD_ARROW_MESSAGE_HEADER), error));
    const md_arrow_array **latest =
        md_arena_zeroed(&schema->arena, schema->tree.count, sizeof(void *));
    if (!latest)
        return md_fail_memory(error);
    while (index.left) {
        batch_parser parser = {.body_offset = md_cursor_varint(&index), .arena = &schema->arena};
        md_cursor message = md_cursor_split(&index, md_cursor_varint(&index));
        root = md_flat_root(&message);
        parser.body_size = md_flat_number(root, MD_ARROW_MESSAGE_BODY_SIZE, sizeof(int64_t), 0);
        uint64_t kind = md_flat_number(root, MD_ARROW_MESSAGE_KIND, 1, 0);
        md_flat header = md_flat_table(root, MD_ARROW_MESSAGE_HEADER);
        if (message.failed || !header.at || (kind != KIND_BATCH && kind != KIND_DICTIONARY) ||
            schema->arena.bytes > md_limit_get(MD_LIMIT_PAGE_BYTES))
            return fail_damaged(error);
        MD_TRY(kind == KIND_BATCH ? take_batch(shard, parser, header, latest, error)
                                  : take_dictionary(schema, parser, header, latest, error));
        if (message.failed)
            return fail_damaged(error);
    }
    return MD_OK;
}

static md_status load_index(void *context, md_buffer *blob, md_error *error) {
    md_arrow_shard *shard = ((const opening *)context)->shard;
    md_arrow_schema_free(&shard->schema); /* of a cached index that was damaged */
    shard->schema = (md_arrow_schema){0};
    shard->batches.count = shard->starts.count = 0;
    shard->base.info.rows = 0;
    return parse_index(shard, md_cursor_over(blob->data, blob->size), error);
}

static md_status arrow_open(const md_open_context *context, const char *url, md_shard **result,
                            md_error *error) {
    MD_SCOPED_BY(md_arrow_abandon) md_arrow_shard *shard = calloc(1, sizeof *shard);
    if (!shard)
        return md_fail_memory(error);
    MD_TRY(md_object_open(context->storage, url, &shard->object, error));
    md_index_job job = {
        "arrow1",    url,       shard->object->version, &(opening){shard, context->watch},
        build_index, load_index};
    shard->object->is_scanning = true;
    md_status status = md_index_open(context, &job, error);
    shard->object->is_scanning = false;
    if (status == MD_ERROR_FORMAT && !md_text_starts(error->message, shard->object->url))
        md_error_locate(error, "%s", shard->object->url);
    MD_TRY(status);
    md_arrow_finish(shard);
    shard->base.format = &md_arrow_format;
    shard->base.info.url = shard->object->url;
    shard->base.info.size = shard->object->size;
    *result = &shard->base;
    shard = NULL;
    return MD_OK;
}

static bool arrow_recognise(const char *url, const uint8_t *head, size_t size) {
    (void)url;
    md_cursor cursor = md_cursor_over(head, size);
    if (md_cursor_match(&cursor, MAGIC, MAGIC_BYTES))
        return true;
    /* A stream's schema is padded to eight bytes. */
    uint64_t first = md_arrow_message_size(&cursor);
    return size - cursor.left == PREFIX_BYTES && first > 0 && first % 8 == 0;
}

const md_format md_arrow_format = {
    .name = "arrow",
    .recognise = arrow_recognise,
    .open = arrow_open,
    .layout = md_arrow_lay_out,
    .read = md_arrow_read,
    .close = md_arrow_close,
};

#include "base/numbers.h"
#include "format/parquet/cache.h"
#include "format/parquet/metadata.h"
#include "format/parquet/page_index.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* The first read is of this share of the file, within these sizes, which holds most footers. */
    TAIL_SHARE = 1024,
    SHORTEST_TAIL = 64 << 10,
    LONGEST_TAIL = 1 << 20,
    TRAILER_BYTES = MD_PQ_LENGTH_BYTES + MD_PQ_MAGIC_BYTES,
};

static bool parquet_recognise(const char *url, const uint8_t *head, size_t size) {
    (void)url;
    md_cursor cursor = md_cursor_over(head, size);
    return md_cursor_match(&cursor, MD_PQ_MAGIC, MD_PQ_MAGIC_BYTES) ||
           md_cursor_match(&cursor, MD_PQ_ENCRYPTED_MAGIC, MD_PQ_MAGIC_BYTES);
}

static md_status parse_trailer(const md_object *object, const md_buffer *tail,
                               uint64_t *footer_size, md_error *error) {
    md_cursor cursor = md_cursor_over(tail->data, tail->size);
    md_cursor_take(&cursor, tail->size - TRAILER_BYTES);
    *footer_size = md_cursor_le(&cursor, MD_PQ_LENGTH_BYTES);
    if (md_cursor_match(&cursor, MD_PQ_ENCRYPTED_MAGIC, MD_PQ_MAGIC_BYTES))
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: its footer is encrypted; write the file again without encryption",
                       object->url);
    if (!md_cursor_match(&cursor, MD_PQ_MAGIC, MD_PQ_MAGIC_BYTES))
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: truncated, or not Parquet: its %" PRIu64
                       " bytes do not end with a footer; copy or download it again",
                       object->url, object->size);
    if (*footer_size + TRAILER_BYTES + MD_PQ_MAGIC_BYTES > object->size)
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: truncated or damaged: its footer of %" PRIu64
                       " bytes does not fit the file",
                       object->url, *footer_size);
    return MD_OK;
}

static md_status load_footer(md_pq_file *file, md_error *error) {
    md_object *object = file->object;
    uint64_t guess = MD_CLAMP(object->size / TAIL_SHARE, SHORTEST_TAIL, LONGEST_TAIL);
    uint64_t tail_size = MD_MIN(object->size, guess), footer_size;
    MD_SCOPED_BUFFER *tail = NULL;
    MD_TRY(md_object_fetch(object, object->size - tail_size, tail_size, &tail, error));
    MD_TRY(parse_trailer(object, tail, &footer_size, error));
    uint64_t needed = footer_size + TRAILER_BYTES, data_end = object->size - needed;
    if (needed > tail_size) {
        md_buffer_release(tail);
        tail = NULL;
        MD_TRY(md_object_fetch(object, data_end, needed, &tail, error));
    }
    md_cursor footer = md_cursor_over(tail->data + tail->size - needed, footer_size);
    md_status status = md_pq_footer_parse(file, footer, data_end, error);
    if (status != MD_OK)
        md_error_locate(error, "%s", object->url);
    return status;
}

static void parquet_close(md_shard *shard) {
    md_pq_file *file = (md_pq_file *)shard;
    for (size_t i = 0; i < file->chunks.count; i++) {
        md_pq_cache_drop(&file->chunks.items[i].cached);
        md_pq_index_free(file->chunks.items[i].page_index);
    }
    if (shard->format)
        md_pq_cache_allow(-shard->info.rows);
    md_features_release(file->features);
    md_object_close(file->object);
    free(file->fields.items);
    free(file->origins.items);
    free(file->tree.items);
    free(file->nodes.items);
    free(file->leaves.items);
    free(file->chunks.items);
    free(file->starts.items);
    md_arena_free(&file->arena);
    free(file);
}

static md_status open_file(md_pq_file *file, const md_open_context *context, const char *url,
                           md_error *error) {
    MD_TRY(md_object_open(context->storage, url, &file->object, error));
    if (md_storage_is_remote(context->storage, url))
        file->context =
            (md_open_context){context->storage, context->cache_dir, .indexes = context->indexes};
    MD_TRY(load_footer(file, error));
    return md_pq_partitions_add(file, file->object->url, error);
}

static md_status parquet_open(const md_open_context *context, const char *url, md_shard **shard,
                              md_error *error) {
    md_pq_file *file = calloc(1, sizeof *file);
    if (!file)
        return md_fail_memory(error);
    md_status status = open_file(file, context, url, error);
    if (status != MD_OK) {
        parquet_close(&file->shard);
        return status;
    }
    file->shard.format = &md_parquet_format;
    file->shard.object = file->object;
    file->shard.info.url = file->object->url;
    file->shard.info.size = file->object->size;
    file->shard.fields = file->fields.items;
    file->shard.field_count = file->fields.count;
    md_pq_cache_allow(file->shard.info.rows);
    *shard = &file->shard;
    return MD_OK;
}

const md_format md_parquet_format = {
    .name = "parquet",
    .recognise = parquet_recognise,
    .open = parquet_open,
    .layout = md_pq_layout,
    .read = md_pq_read,
    .close = parquet_close,
};

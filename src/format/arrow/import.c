#include "format/arrow/import.h"

#include "base/random.h"
#include "base/text.h"
#include "format/arrow/shard.h"

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

typedef struct imported_batch {
    md_arrow_import base;
    struct ArrowArray array;
} imported_batch;

static void release_batch(md_arrow_import *import) {
    struct ArrowArray *array = &((imported_batch *)import)->array;
    if (array->release)
        array->release(array);
}

static uint64_t offset_at(const struct ArrowArray *given, size_t width, int64_t index) {
    const uint8_t *offsets = given->buffers[MD_ARROW_VALUES];
    uint64_t offset = 0;
    if (given->length)
        memcpy(&offset, offsets + (size_t)(given->offset + index) * width, width);
    return offset;
}

/* The interface gives no sizes: a buffer is as large as its array needs. */
static md_status import_array(const struct ArrowArray *given, md_arrow_type type, md_arena *arena,
                              md_arrow_array *array, md_error *error) {
    if (type.index_type) {
        md_arrow_array *dictionary = md_arena_zeroed(arena, 1, sizeof *dictionary);
        md_arrow_type indices = {MD_ARROW_FIXED, .width = (uint32_t)md_type_size(type.index_type)};
        type.index_type = MD_TYPE_UNSUPPORTED;
        MD_TRY(dictionary ? import_array(given->dictionary, type, arena, dictionary, error)
                          : md_fail_memory(error));
        array->dictionary = dictionary;
        type = indices;
    }
    array->length = given->length;
    array->offset = given->offset;
    array->buffer_count = (size_t)given->n_buffers;
    array->buffers = md_arena_zeroed(arena, array->buffer_count, sizeof *array->buffers);
    if (!array->buffers)
        return md_fail_memory(error);
    for (size_t i = 0; i < array->buffer_count; i++)
        if (given->buffers[i] && (i != MD_ARROW_VALIDITY || given->null_count))
            array->buffers[i] = (md_arrow_buffer){given->buffers[i], .size = INT64_MAX};
    array->bytes = type.layout == MD_ARROW_FIXED_LISTS ? 0 : (uint64_t)given->length * type.width;
    if (type.layout == MD_ARROW_STRINGS)
        array->bytes +=
            offset_at(given, type.width, given->length) - offset_at(given, type.width, 0);
    for (size_t i = MD_ARROW_CONTENTS; type.layout == MD_ARROW_VIEWS && i + 1 < array->buffer_count;
         i++)
        array->bytes +=
            ((const uint64_t *)given->buffers[given->n_buffers - 1])[i - MD_ARROW_CONTENTS];
    return MD_OK;
}

/* `node` is that of the first child. */
static md_status import_children(md_arrow_shard *shard, const struct ArrowArray *owner, size_t node,
                                 md_arrow_array *arrays, md_error *error) {
    md_arrow_schema *schema = &shard->schema;
    for (int64_t i = 0; i < owner->n_children; i++, node = schema->tree.items[node].end) {
        MD_TRY(import_array(owner->children[i], schema->types.items[node], &schema->arena,
                            &arrays[node], error));
        shard->base.info.size += arrays[node].bytes;
        MD_TRY(import_children(shard, owner->children[i], node + 1, arrays, error));
    }
    return MD_OK;
}

static md_status fail_stream(struct ArrowArrayStream *stream, md_error *error) {
    return md_fail(error, MD_ERROR_STORAGE, "it cannot be read: %s",
                   md_text_or_empty(stream->get_last_error(stream)));
}

static md_status import_all(md_arrow_shard *shard, struct ArrowArrayStream *stream,
                            md_error *error) {
    md_arrow_schema *schema = &shard->schema;
    struct ArrowSchema given;
    if (stream->get_schema(stream, &given))
        return fail_stream(stream, error);
    md_status status = md_arrow_schema_import(schema, &given, error);
    given.release(&given);
    MD_TRY(status);
    for (;;) {
        imported_batch *batch = md_arena_zeroed(&schema->arena, 1, sizeof *batch);
        md_arrow_array *arrays =
            md_arena_zeroed(&schema->arena, schema->tree.count, sizeof *arrays);
        if (!batch || !arrays)
            return md_fail_memory(error);
        batch->base.release = release_batch;
        MD_TRY(md_vector_push(&shard->imports, &batch->base, error));
        if (stream->get_next(stream, &batch->array))
            return fail_stream(stream, error);
        if (!batch->array.release)
            return MD_OK;
        MD_TRY(import_children(shard, &batch->array, 0, arrays, error));
        for (size_t top = 0; top < schema->tree.count; top = schema->tree.items[top].end) {
            arrays[top].offset += batch->array.offset;
            arrays[top].length -= batch->array.offset;
        }
        MD_TRY(md_arrow_add_batch(shard, arrays, batch->array.length, error));
    }
}

md_status md_arrow_import_stream(struct ArrowArrayStream *stream, const char *name,
                                 md_shard **result, md_error *error) {
    MD_SCOPED_BY(md_arrow_abandon) md_arrow_shard *shard = calloc(1, sizeof *shard);
    md_status status = shard ? import_all(shard, stream, error) : md_fail_memory(error);
    stream->release(stream);
    if (status != MD_OK) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the shard is scoped */
        md_error_locate(error, "%s", name);
        return status;
    }
    md_arrow_finish(shard);
    shard->base.format = &md_arrow_format;
    shard->base.identity = md_key_hash(0, name, strlen(name));
    shard->base.info.url = md_text(&shard->schema.arena, "%s", name);
    MD_TRY(md_texts_status(&shard->schema.arena, error));
    *result = &shard->base;
    shard = NULL;
    return MD_OK;
}
